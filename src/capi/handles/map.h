/* The table from strings to items that is behind both kinds of map handle, and behind GGUF objects. */
#pragma once

#include "capi/handles/vector.h"
#include "io/formats.h"

/* Entries in insertion order, found through an open-addressed table that is at most half full. Zero-initialised is
 * empty, and assignment moves it. */
typedef struct {
  Vector keys, values;
  int *table;        /* One more than an entry's number, or 0 where free. */
  size_t table_size; /* A power of two, or 0. */
} Map;

static inline String bz_map_key(Map *map, int entry) { return *(String *)bz_item(&map->keys, &bz_text_items, entry); }

/* The entry's number, or -1. */
int bz_map_find(Map *map, String key);
/* Adds a key that the map lacks. */
void bz_map_add(Scope *s, Map *map, const ItemKind *values, String key, const void *host_value);
/* Adds the key, or replaces its value. */
void bz_map_set(Scope *s, Map *map, const ItemKind *values, String key, const void *host_value);
/* Copies the keys, in order, into the handle at `res`. */
void bz_map_store_keys(Scope *s, mlx_vector_string *res, Map *map);
/* Copies `source` into an empty map. */
void bz_map_copy(Scope *s, Map *map, const ItemKind *values, Map *source);
void bz_map_destroy(Map *map, const ItemKind *values);

/* Whole entry points, for handles whose box holds a Map. */
void *bz_new_map(const char *name);
int bz_free_map(void *ctx, const ItemKind *values);

/* Conversions to and from a file's entries, for maps to arrays or to strings. If a name repeats, bz_map_add_entries
 * keeps the last. bz_map_entries takes a null map, and makes copies in the scope, since a host's callback may change
 * the map while the entries are in use. */
void bz_map_add_entries(Scope *s, Map *map, Entries entries);
Entries bz_map_entries(Scope *s, Map *map, const ItemKind *values);

/* A map's slot holds a Map. An iterator's holds the number of the next entry, so inserting cannot invalidate it. */
#include "capi/vector.h"

/* Entries in insertion order, found through an open-addressed table that is at most half full. */
typedef struct {
  Vector keys, values;
  int *table;        /* One more than an entry's number, or 0 where free. */
  size_t table_size; /* A power of two, or 0. */
} Map;

_Static_assert(sizeof(Map) <= MAX_SLOT_SIZE, "a map must fit a slot");

typedef struct {
  const char *type, *iterator_type;
  const ItemKind *values;
  void (*give)(Scope *s, void *res, void *value); /* Hands a value to the host. */
} MapKind;

/* ---- The table ---- */

static const char *key_at(Map *map, int entry) { return *(char **)bz_item(&map->keys, &bz_string_items, entry); }

/* FNV-1a. */
static size_t hash(const char *key) {
  uint64_t h = 0xcbf29ce484222325;
  for (; *key; key++) h = (h ^ (unsigned char)*key) * 0x100000001b3;
  return (size_t)(h ^ h >> 32);
}

/* The place that holds `key`, or the free one where it belongs. */
static int *place_of(Map *map, const char *key) {
  for (size_t i = hash(key);; i++) {
    int *place = &map->table[i & (map->table_size - 1)];
    if (!*place || strcmp(key_at(map, *place - 1), key) == 0) return place;
  }
}

/* The entry's number, or -1. */
static int find(Map *map, const char *key) { return map->table ? *place_of(map, key) - 1 : -1; }

static void make_room(Scope *s, Map *map, size_t entries) {
  if (2 * entries <= map->table_size) return;
  size_t size = 16;
  while (size < 2 * entries) size *= 2;
  int *table = calloc(size, sizeof *table);
  if (!table) {
    bz_out_of_memory(s);
    return;
  }
  free(map->table);
  map->table = table;
  map->table_size = size;
  for (int i = 0; i < map->keys.count; i++) *place_of(map, key_at(map, i)) = i + 1;
}

static void add_entry(Scope *s, const MapKind *kind, Map *map, const char *key, const void *host_value) {
  int count = map->keys.count;
  make_room(s, map, (size_t)count + 1);
  bz_vector_import(s, &map->keys, &bz_string_items, &key, 1);
  bz_vector_import(s, &map->values, kind->values, host_value, 1);
  if (bz_failed(s))
    bz_vector_truncate(&map->keys, &bz_string_items, count);
  else
    *place_of(map, key) = count + 1;
}

/* The new value is appended, swapped with the old one, and the old one then dropped from the end. */
static void replace_value(Scope *s, const MapKind *kind, Map *map, int entry, const void *host_value) {
  int count = map->values.count;
  bz_vector_import(s, &map->values, kind->values, host_value, 1);
  if (bz_failed(s)) return;
  void *slot = bz_item(&map->values, kind->values, entry);
  bz_exchange(s, &slot, bz_item(&map->values, kind->values, count), sizeof(void *));
  bz_vector_truncate(&map->values, kind->values, count);
}

static void destroy(const MapKind *kind, Map *map) {
  bz_vector_destroy(&map->keys, &bz_string_items);
  bz_vector_destroy(&map->values, kind->values);
  free(map->table);
}

/* ---- What both kinds of handle do ---- */

static void *new_map(const char *name) {
  Scope s = bz_scope(name);
  void *ctx = NULL;
  bz_exchange(&s, &ctx, &(Map){0}, sizeof(Map));
  bz_finish(&s);
  return ctx;
}

static int set_map(const char *name, const MapKind *kind, void *res, void *ctx) {
  Scope s = bz_scope(name);
  Map *source = bz_slot(&s, ctx, kind->type);
  if (!source) return bz_finish(&s);
  Map copy = {0};
  int count = source->keys.count;
  bz_vector_copy(&s, &copy.keys, &bz_string_items, bz_item(&source->keys, &bz_string_items, 0), count);
  bz_vector_copy(&s, &copy.values, kind->values, bz_item(&source->values, kind->values, 0), count);
  make_room(&s, &copy, (size_t)count);
  bz_exchange(&s, res, &copy, sizeof copy);
  destroy(kind, &copy);
  return bz_finish(&s);
}

static int free_map(const MapKind *kind, void *ctx) {
  if (ctx) destroy(kind, ctx);
  free(ctx);
  return 0;
}

static int insert(const char *name, const MapKind *kind, void *ctx, const char *key, const void *host_value) {
  Scope s = bz_scope(name);
  Map *map = bz_slot(&s, ctx, kind->type);
  if (!bz_require(&s, key, "key")) return bz_finish(&s);
  int entry = find(map, key);
  if (entry < 0)
    add_entry(&s, kind, map, key, host_value);
  else
    replace_value(&s, kind, map, entry, host_value);
  return bz_finish(&s);
}

static int get(const char *name, const MapKind *kind, void *res, void *ctx, const char *key) {
  Scope s = bz_scope(name);
  Map *map = bz_slot(&s, ctx, kind->type);
  if (!bz_require(&s, key, "key")) return bz_finish(&s);
  int entry = find(map, key);
  if (entry < 0) return NOT_FOUND;
  kind->give(&s, res, bz_item(&map->values, kind->values, entry));
  return bz_finish(&s);
}

static void *new_position(const char *name, const MapKind *kind, void *map) {
  Scope s = bz_scope(name);
  void *ctx = NULL;
  if (bz_slot(&s, map, kind->type)) bz_exchange(&s, &ctx, &(int){0}, sizeof(int));
  bz_finish(&s);
  return ctx;
}

static int next(const char *name, const MapKind *kind, const char **key, void *value, void *ctx, void *map_ctx) {
  Scope s = bz_scope(name);
  int *position = bz_slot(&s, ctx, kind->iterator_type);
  Map *map = bz_slot(&s, map_ctx, kind->type);
  if (!bz_require(&s, key, "key")) return bz_finish(&s);
  if (*position >= map->keys.count) return NOT_FOUND;
  kind->give(&s, value, bz_item(&map->values, kind->values, *position));
  if (!bz_failed(&s)) *key = key_at(map, (*position)++);
  return bz_finish(&s);
}

/* ---- Maps to arrays ---- */

static void give_array(Scope *s, void *res, void *value) { bz_store(s, res, *(Node **)value); }

static const MapKind array_map = {"mlx_map_string_to_array", "mlx_map_string_to_array_iterator", &bz_array_items,
                                  give_array};

mlx_map_string_to_array mlx_map_string_to_array_new(void) { return (mlx_map_string_to_array){new_map(__func__)}; }

int mlx_map_string_to_array_set(mlx_map_string_to_array *map, const mlx_map_string_to_array src) {
  return set_map(__func__, &array_map, map, src.ctx);
}

int mlx_map_string_to_array_free(mlx_map_string_to_array map) { return free_map(&array_map, map.ctx); }

int mlx_map_string_to_array_insert(mlx_map_string_to_array map, const char *key, const mlx_array value) {
  return insert(__func__, &array_map, map.ctx, key, &value);
}

int mlx_map_string_to_array_get(mlx_array *value, const mlx_map_string_to_array map, const char *key) {
  return get(__func__, &array_map, value, map.ctx, key);
}

mlx_map_string_to_array_iterator mlx_map_string_to_array_iterator_new(mlx_map_string_to_array map) {
  return (mlx_map_string_to_array_iterator){new_position(__func__, &array_map, map.ctx), map.ctx};
}

int mlx_map_string_to_array_iterator_next(const char **key, mlx_array *value, mlx_map_string_to_array_iterator it) {
  return next(__func__, &array_map, key, value, it.ctx, it.map_ctx);
}

int mlx_map_string_to_array_iterator_free(mlx_map_string_to_array_iterator it) {
  free(it.ctx);
  return 0;
}

/* ---- Maps to strings ---- */

static void give_string(Scope *s, void *res, void *value) {
  if (bz_require(s, res, "result")) *(const char **)res = *(char **)value;
}

static const MapKind string_map = {"mlx_map_string_to_string", "mlx_map_string_to_string_iterator", &bz_string_items,
                                   give_string};

mlx_map_string_to_string mlx_map_string_to_string_new(void) { return (mlx_map_string_to_string){new_map(__func__)}; }

int mlx_map_string_to_string_set(mlx_map_string_to_string *map, const mlx_map_string_to_string src) {
  return set_map(__func__, &string_map, map, src.ctx);
}

int mlx_map_string_to_string_free(mlx_map_string_to_string map) { return free_map(&string_map, map.ctx); }

int mlx_map_string_to_string_insert(mlx_map_string_to_string map, const char *key, const char *value) {
  return insert(__func__, &string_map, map.ctx, key, &value);
}

int mlx_map_string_to_string_get(const char **value, const mlx_map_string_to_string map, const char *key) {
  return get(__func__, &string_map, value, map.ctx, key);
}

mlx_map_string_to_string_iterator mlx_map_string_to_string_iterator_new(mlx_map_string_to_string map) {
  return (mlx_map_string_to_string_iterator){new_position(__func__, &string_map, map.ctx), map.ctx};
}

int mlx_map_string_to_string_iterator_next(const char **key, const char **value, mlx_map_string_to_string_iterator it) {
  return next(__func__, &string_map, key, value, it.ctx, it.map_ctx);
}

int mlx_map_string_to_string_iterator_free(mlx_map_string_to_string_iterator it) {
  free(it.ctx);
  return 0;
}

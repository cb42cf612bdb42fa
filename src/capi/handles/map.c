#include "capi/handles/map.h"

/* ---- The table ---- */

/* FNV-1a. */
static size_t hash(String key) {
  uint64_t h = 0xcbf29ce484222325;
  for (size_t i = 0; i < key.size; i++) h = (h ^ (unsigned char)key.data[i]) * 0x100000001b3;
  return (size_t)(h ^ h >> 32);
}

/* The place that holds `key`, or the free one where it belongs. */
static int *place_of(Map *map, String key) {
  for (size_t i = hash(key);; i++) {
    int *place = &map->table[i & (map->table_size - 1)];
    if (!*place || bz_compare_texts(bz_map_key(map, *place - 1), key) == 0) return place;
  }
}

int bz_map_find(Map *map, String key) { return map->table ? *place_of(map, key) - 1 : -1; }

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
  for (int i = 0; i < map->keys.count; i++) *place_of(map, bz_map_key(map, i)) = i + 1;
}

void bz_map_add(Scope *s, Map *map, const ItemKind *values, String key, const void *host_value) {
  int count = map->keys.count;
  make_room(s, map, (size_t)count + 1);
  bz_vector_import(s, &map->keys, &bz_text_items, &key, 1);
  bz_vector_import(s, &map->values, values, host_value, 1);
  if (bz_failed(s))
    bz_vector_truncate(&map->keys, &bz_text_items, count);
  else
    *place_of(map, key) = count + 1;
}

/* The new value is appended, swapped with the old one, and the old one then dropped from the end. */
static void replace(Scope *s, Map *map, const ItemKind *values, int entry, const void *host_value) {
  int count = map->values.count;
  bz_vector_import(s, &map->values, values, host_value, 1);
  if (bz_failed(s)) return;
  void *box = bz_item(&map->values, values, entry);
  bz_exchange(s, &box, bz_item(&map->values, values, count), values->size);
  bz_vector_truncate(&map->values, values, count);
}

void bz_map_set(Scope *s, Map *map, const ItemKind *values, String key, const void *host_value) {
  int entry = bz_map_find(map, key);
  if (entry < 0)
    bz_map_add(s, map, values, key, host_value);
  else
    replace(s, map, values, entry, host_value);
}

void bz_map_store_keys(Scope *s, mlx_vector_string *res, Map *map) {
  bz_vector_store(s, &bz_text_items, res, bz_item(&map->keys, &bz_text_items, 0), map->keys.count);
}

void bz_map_copy(Scope *s, Map *map, const ItemKind *values, Map *source) {
  int count = source->keys.count;
  bz_vector_copy(s, &map->keys, &bz_text_items, bz_item(&source->keys, &bz_text_items, 0), count);
  bz_vector_copy(s, &map->values, values, bz_item(&source->values, values, 0), count);
  make_room(s, map, (size_t)count);
}

void bz_map_destroy(Map *map, const ItemKind *values) {
  bz_vector_destroy(&map->keys, &bz_text_items);
  bz_vector_destroy(&map->values, values);
  free(map->table);
}

/* ---- To and from a file's entries ---- */

void bz_map_add_entries(Scope *s, Map *map, Entries entries) {
  for (int i = 0; i < entries.n && !bz_failed(s); i++) {
    Entry *entry = &entries.v[i];
    if (entry->kind == ENTRY_ARRAY)
      bz_map_set(s, map, &bz_array_items, entry->name, &(mlx_array){&entry->array});
    else
      bz_map_set(s, map, &bz_text_items, entry->name, &entry->text);
  }
}

static String copy_of(Scope *s, String text) { return bz_copy_text(s, text.data, text.size); }

Entries bz_map_entries(Scope *s, Map *map, const ItemKind *values) {
  Entries entries = bz_entries(s, map ? map->keys.count : 0);
  for (int i = 0; i < entries.n; i++) {
    void *value = bz_item(&map->values, values, i);
    entries.v[i] = values == &bz_array_items ? (Entry){.kind = ENTRY_ARRAY, .array = bz_keep(s, *(Node **)value)}
                                             : (Entry){.kind = ENTRY_TEXT, .text = copy_of(s, *(String *)value)};
    entries.v[i].name = copy_of(s, bz_map_key(map, i));
  }
  return entries;
}

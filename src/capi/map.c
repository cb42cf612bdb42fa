/* A map's slot holds a Map. An iterator's holds the number of the next entry, so inserting cannot invalidate it. */
#include "capi/map.h"

#include "io/text.h"

_Static_assert(sizeof(Map) <= MAX_SLOT_SIZE, "a map must fit a slot");

typedef struct {
  const char *type, *iterator_type;
  const ItemKind *values;
  void (*give)(Scope *s, void *res, void *value); /* Hands a value to the host. */
} MapKind;

/* ---- The table ---- */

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
    if (!*place || strcmp(bz_map_key(map, *place - 1), key) == 0) return place;
  }
}

int bz_map_find(Map *map, const char *key) { return map->table ? *place_of(map, key) - 1 : -1; }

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

void bz_map_add(Scope *s, Map *map, const ItemKind *values, const char *key, const void *host_value) {
  int count = map->keys.count;
  make_room(s, map, (size_t)count + 1);
  bz_vector_import(s, &map->keys, &bz_string_items, &key, 1);
  bz_vector_import(s, &map->values, values, host_value, 1);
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

void bz_map_destroy(Map *map, const ItemKind *values) {
  bz_vector_destroy(&map->keys, &bz_string_items);
  bz_vector_destroy(&map->values, values);
  free(map->table);
}

/* ---- To and from a file's entries ---- */

void bz_map_add_entries(Scope *s, Map *map, Entries entries) {
  for (int i = 0; i < entries.n && !bz_failed(s); i++) {
    Entry *entry = &entries.v[i];
    if (entry->kind == ENTRY_ARRAY)
      bz_map_add(s, map, &bz_array_items, entry->name, &(mlx_array){&entry->array});
    else
      bz_map_add(s, map, &bz_string_items, entry->name, &entry->text);
  }
}

Entries bz_map_entries(Scope *s, Map *map, const ItemKind *values) {
  Entries entries = bz_entries(s, map ? map->keys.count : 0);
  for (int i = 0; i < entries.n; i++) {
    void *value = bz_item(&map->values, values, i);
    entries.v[i] = values == &bz_array_items ? (Entry){.kind = ENTRY_ARRAY, .array = bz_keep(s, *(Node **)value)}
                                             : (Entry){.kind = ENTRY_TEXT, .text = bz_format(s, "%s", *(char **)value)};
    entries.v[i].name = bz_format(s, "%s", bz_map_key(map, i));
  }
  return entries;
}

/* ---- What both kinds of handle do ---- */

void *bz_new_map(const char *name) {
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
  bz_map_destroy(&copy, kind->values);
  return bz_finish(&s);
}

int bz_free_map(void *ctx, const ItemKind *values) {
  if (ctx) bz_map_destroy(ctx, values);
  free(ctx);
  return 0;
}

static int insert(const char *name, const MapKind *kind, void *ctx, const char *key, const void *host_value) {
  Scope s = bz_scope(name);
  Map *map = bz_slot(&s, ctx, kind->type);
  if (!bz_require(&s, key, "key")) return bz_finish(&s);
  int entry = bz_map_find(map, key);
  if (entry < 0)
    bz_map_add(&s, map, kind->values, key, host_value);
  else
    replace_value(&s, kind, map, entry, host_value);
  return bz_finish(&s);
}

static int get(const char *name, const MapKind *kind, void *res, void *ctx, const char *key) {
  Scope s = bz_scope(name);
  Map *map = bz_slot(&s, ctx, kind->type);
  if (!bz_require(&s, key, "key")) return bz_finish(&s);
  int entry = bz_map_find(map, key);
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
  if (!bz_failed(&s)) *key = bz_map_key(map, (*position)++);
  return bz_finish(&s);
}

/* ---- Maps to arrays ---- */

static void give_array(Scope *s, void *res, void *value) { bz_store(s, res, *(Node **)value); }

static const MapKind array_map = {"mlx_map_string_to_array", "mlx_map_string_to_array_iterator", &bz_array_items,
                                  give_array};

mlx_map_string_to_array mlx_map_string_to_array_new(void) { return (mlx_map_string_to_array){bz_new_map(__func__)}; }

int mlx_map_string_to_array_set(mlx_map_string_to_array *map, const mlx_map_string_to_array src) {
  return set_map(__func__, &array_map, map, src.ctx);
}

int mlx_map_string_to_array_free(mlx_map_string_to_array map) { return bz_free_map(map.ctx, &bz_array_items); }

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

mlx_map_string_to_string mlx_map_string_to_string_new(void) { return (mlx_map_string_to_string){bz_new_map(__func__)}; }

int mlx_map_string_to_string_set(mlx_map_string_to_string *map, const mlx_map_string_to_string src) {
  return set_map(__func__, &string_map, map, src.ctx);
}

int mlx_map_string_to_string_free(mlx_map_string_to_string map) { return bz_free_map(map.ctx, &bz_string_items); }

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

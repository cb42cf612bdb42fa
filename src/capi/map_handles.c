/* The entry points of the two kinds of map. A map's slot holds a Map. An iterator's holds the number of the next entry,
 * so inserting cannot invalidate it. */
#include "capi/map.h"

_Static_assert(sizeof(Map) <= MAX_SLOT_SIZE, "a map must fit a slot");

typedef struct {
  const char *type, *iterator_type;
  const ItemKind *values;
  void (*give)(Scope *s, void *res, void *value); /* Hands a value to the host. */
} MapKind;

/* ---- What both kinds of handle do ---- */

void *bz_new_map(const char *name) {
  Scope s = bz_scope(name);
  void *ctx = NULL;
  bz_exchange(&s, &ctx, &(Map){0}, sizeof(Map));
  bz_finish(&s);
  return ctx;
}

int bz_free_map(void *ctx, const ItemKind *values) {
  if (ctx) bz_map_destroy(ctx, values);
  free(ctx);
  return 0;
}

static int set_map(const char *name, const MapKind *kind, void *res, void *ctx) {
  Scope s = bz_scope(name);
  Map *source = bz_slot(&s, ctx, kind->type);
  if (!source) return bz_finish(&s);
  Map copy = {0};
  bz_map_copy(&s, &copy, kind->values, source);
  bz_exchange(&s, res, &copy, sizeof copy);
  bz_map_destroy(&copy, kind->values);
  return bz_finish(&s);
}

static int insert(const char *name, const MapKind *kind, void *ctx, const char *key, const void *host_value) {
  Scope s = bz_scope(name);
  Map *map = bz_slot(&s, ctx, kind->type);
  if (!bz_require(&s, key, "key")) return bz_finish(&s);
  int entry = bz_map_find(map, key);
  if (entry < 0)
    bz_map_add(&s, map, kind->values, key, host_value);
  else
    bz_map_replace(&s, map, kind->values, entry, host_value);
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

/* Defines every function of mlx/c/map.h for one type of handle. */
#define MAP_HANDLE(Handle, kind, Value)                                                                \
  Handle Handle##_new(void) { return (Handle){bz_new_map(__func__)}; }                                 \
  int Handle##_set(Handle *map, const Handle src) { return set_map(__func__, &(kind), map, src.ctx); } \
  int Handle##_free(Handle map) { return bz_free_map(map.ctx, (kind).values); }                        \
  int Handle##_insert(Handle map, const char *key, Value value) {                                      \
    return insert(__func__, &(kind), map.ctx, key, &value);                                            \
  }                                                                                                    \
  int Handle##_get(Value *value, const Handle map, const char *key) {                                  \
    return get(__func__, &(kind), value, map.ctx, key);                                                \
  }                                                                                                    \
  Handle##_iterator Handle##_iterator_new(Handle map) {                                                \
    return (Handle##_iterator){new_position(__func__, &(kind), map.ctx), map.ctx};                     \
  }                                                                                                    \
  int Handle##_iterator_next(const char **key, Value *value, Handle##_iterator it) {                   \
    return next(__func__, &(kind), key, value, it.ctx, it.map_ctx);                                    \
  }                                                                                                    \
  int Handle##_iterator_free(Handle##_iterator it) {                                                   \
    free(it.ctx);                                                                                      \
    return 0;                                                                                          \
  }

/* ---- Maps to arrays ---- */

static void give_array(Scope *s, void *res, void *value) { bz_store(s, res, *(Node **)value); }

static const MapKind array_map = {"mlx_map_string_to_array", "mlx_map_string_to_array_iterator", &bz_array_items,
                                  give_array};

MAP_HANDLE(mlx_map_string_to_array, array_map, mlx_array)

/* ---- Maps to strings ---- */

static void give_string(Scope *s, void *res, void *value) {
  if (bz_require(s, res, "result")) *(const char **)res = *(char **)value;
}

static const MapKind string_map = {"mlx_map_string_to_string", "mlx_map_string_to_string_iterator", &bz_string_items,
                                   give_string};

MAP_HANDLE(mlx_map_string_to_string, string_map, const char *)

/* The entry points of the two kinds of map. A map's box holds a Map. An iterator's holds the number of the next entry,
 * so inserting cannot invalidate it. */
#include "braze/io.h"
#include "capi/handles/map.h"

_Static_assert(sizeof(Map) <= MAX_BOX_SIZE, "a map must fit a box");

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
  Map *source = bz_box(&s, ctx, kind->type);
  if (!source) return bz_finish(&s);
  Map copy = {0};
  bz_map_copy(&s, &copy, kind->values, source);
  bz_exchange(&s, res, &copy, sizeof copy);
  bz_map_destroy(&copy, kind->values);
  return bz_finish(&s);
}

static int insert(const char *name, const MapKind *kind, void *ctx, const char *key, const void *host_value) {
  Scope s = bz_scope(name);
  Map *map = bz_box(&s, ctx, kind->type);
  if (bz_require(&s, key, "key")) bz_map_set(&s, map, kind->values, bz_text(key), host_value);
  return bz_finish(&s);
}

static int get(const char *name, const MapKind *kind, void *res, void *ctx, const char *key) {
  Scope s = bz_scope(name);
  Map *map = bz_box(&s, ctx, kind->type);
  if (!bz_require(&s, key, "key")) return bz_finish(&s);
  int entry = bz_map_find(map, bz_text(key));
  if (entry < 0) return NOT_FOUND;
  kind->give(&s, res, bz_item(&map->values, kind->values, entry));
  return bz_finish(&s);
}

static void *new_position(const char *name, const MapKind *kind, void *map) {
  Scope s = bz_scope(name);
  void *ctx = NULL;
  if (bz_box(&s, map, kind->type)) bz_exchange(&s, &ctx, &(int){0}, sizeof(int));
  bz_finish(&s);
  return ctx;
}

/* Refuses a text with a zero byte, at which the host would cut it short. */
static const char *as_c_string(Scope *s, String text) {
  if (bz_holds_zero(text))
    bz_fail(s, "%s holds a zero byte, so it needs the counted strings of braze/io.h", bz_quoted_text(s, text));
  return text.data;
}

static int next(const char *name, const MapKind *kind, const char **key, void *value, void *ctx, void *map_ctx) {
  Scope s = bz_scope(name);
  int *position = bz_box(&s, ctx, kind->iterator_type);
  Map *map = bz_box(&s, map_ctx, kind->type);
  if (!bz_require(&s, key, "key")) return bz_finish(&s);
  if (*position >= map->keys.count) return NOT_FOUND;
  int entry = *position;
  const char *text = as_c_string(&s, bz_map_key(map, entry));
  kind->give(&s, value, bz_item(&map->values, kind->values, entry));
  if (bz_failed(&s)) return bz_finish(&s);
  *key = text;
  ++*position;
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
  const char *text = as_c_string(s, *(String *)value);
  if (bz_require(s, res, "result")) *(const char **)res = text;
}

static const MapKind string_map = {"mlx_map_string_to_string", "mlx_map_string_to_string_iterator", &bz_string_items,
                                   give_string};

MAP_HANDLE(mlx_map_string_to_string, string_map, const char *)

/* ---- Both, with counted strings ---- */

static int leave_items(Scope *s, const MapKind *kind, mlx_vector_string *keys, void *values, void *ctx) {
  Map *map = bz_box(s, ctx, kind->type), copy = {0};
  if (map) bz_map_copy(s, &copy, kind->values, map);
  bz_exchange_pair(s, keys, &copy.keys, values, &copy.values, sizeof(Vector));
  bz_map_destroy(&copy, kind->values);
  return bz_finish(s);
}

int braze_map_string_to_array_items(mlx_vector_string *keys, mlx_vector_array *values,
                                    const mlx_map_string_to_array map) {
  Scope s = bz_scope(__func__);
  return leave_items(&s, &array_map, keys, values, map.ctx);
}

int braze_map_string_to_string_items(mlx_vector_string *keys, mlx_vector_string *values,
                                     const mlx_map_string_to_string map) {
  Scope s = bz_scope(__func__);
  return leave_items(&s, &string_map, keys, values, map.ctx);
}

int braze_map_string_to_array_insert(mlx_map_string_to_array map, const mlx_string key, const mlx_array value) {
  Scope s = bz_scope(__func__);
  String name = bz_arg_text(&s, key);
  if (bz_box(&s, map.ctx, array_map.type)) bz_map_set(&s, map.ctx, &bz_array_items, name, &value);
  return bz_finish(&s);
}

int braze_map_string_to_string_insert(mlx_map_string_to_string map, const mlx_string key, const mlx_string value) {
  Scope s = bz_scope(__func__);
  String name = bz_arg_text(&s, key), text = bz_arg_text(&s, value);
  if (bz_box(&s, map.ctx, string_map.type)) bz_map_set(&s, map.ctx, &bz_text_items, name, &text);
  return bz_finish(&s);
}

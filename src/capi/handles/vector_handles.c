/* The entry points of every kind of vector. A handle's box holds a Vector. */
#include "braze/io.h"
#include "capi/handles/vector.h"

_Static_assert(sizeof(Vector) <= MAX_BOX_SIZE, "a vector must fit a box");

/* ---- What every kind of handle does ---- */

static void store_copy(Scope *s, const ItemKind *kind, void *res, Vector *source) {
  if (source) bz_vector_store(s, kind, res, bz_item(source, kind, 0), source->count);
}

static int set_from_vector(const char *name, const ItemKind *kind, void *res, void *source) {
  Scope s = bz_scope(name);
  store_copy(&s, kind, res, bz_arg_vector(&s, kind, source));
  return bz_finish(&s);
}

static int set_from_host(const char *name, const ItemKind *kind, void *res, const void *data, size_t size) {
  Scope s = bz_scope(name);
  bz_vector_store_host(&s, kind, res, data, bz_arg_count(&s, data, size));
  return bz_finish(&s);
}

static void *new_from_host(const char *name, const ItemKind *kind, const void *data, size_t size) {
  void *ctx = NULL;
  set_from_host(name, kind, &ctx, data, size);
  return ctx;
}

static int append(const char *name, const ItemKind *kind, void *ctx, const void *data, size_t size) {
  Scope s = bz_scope(name);
  Vector *vector = bz_arg_vector(&s, kind, ctx);
  if (vector) bz_vector_import(&s, vector, kind, data, bz_arg_count(&s, data, size));
  return bz_finish(&s);
}

static size_t length(const char *name, const ItemKind *kind, void *ctx) {
  Scope s = bz_scope(name);
  Vector *vector = bz_arg_vector(&s, kind, ctx);
  bz_finish(&s);
  return vector ? (size_t)vector->count : 0;
}

static int free_box(const ItemKind *kind, void *ctx) {
  if (ctx) bz_vector_destroy(ctx, kind);
  if (ctx) bz_give_block(ctx, sizeof(Vector));
  return 0;
}

/* Null on failure. */
static void *item_at(Scope *s, const ItemKind *kind, void *ctx, size_t index) {
  Vector *vector = bz_arg_vector(s, kind, ctx);
  if (!vector) return NULL;
  if (index < (size_t)vector->count) return bz_item(vector, kind, (int)index);
  bz_fail_as(s, ERROR_INDEX, "index %zu is out of range for a vector of %d items", index, vector->count);
  return NULL;
}

/* Defines every function of mlx/c/vector.h for one type of handle, except its `get`. */
#define VECTOR_HANDLE(Handle, kind, Item, Items)                                                                       \
  Handle Handle##_new(void) { return (Handle){new_from_host(__func__, &(kind), NULL, 0)}; }                            \
  Handle Handle##_new_data(Items data, size_t size) { return (Handle){new_from_host(__func__, &(kind), data, size)}; } \
  Handle Handle##_new_value(Item val) { return (Handle){new_from_host(__func__, &(kind), &val, 1)}; }                  \
  int Handle##_set(Handle *vec, const Handle src) { return set_from_vector(__func__, &(kind), vec, src.ctx); }         \
  int Handle##_set_data(Handle *vec, Items data, size_t size) {                                                        \
    return set_from_host(__func__, &(kind), vec, data, size);                                                          \
  }                                                                                                                    \
  int Handle##_set_value(Handle *vec, Item val) { return set_from_host(__func__, &(kind), vec, &val, 1); }             \
  int Handle##_append_data(Handle vec, Items data, size_t size) {                                                      \
    return append(__func__, &(kind), vec.ctx, data, size);                                                             \
  }                                                                                                                    \
  int Handle##_append_value(Handle vec, Item val) { return append(__func__, &(kind), vec.ctx, &val, 1); }              \
  size_t Handle##_size(Handle vec) { return length(__func__, &(kind), vec.ctx); }                                      \
  int Handle##_free(Handle vec) { return free_box(&(kind), vec.ctx); }

/* ---- Vectors of arrays ---- */

VECTOR_HANDLE(mlx_vector_array, bz_array_items, const mlx_array, const mlx_array *)

int mlx_vector_array_get(mlx_array *res, const mlx_vector_array vec, size_t idx) {
  Scope s = bz_scope(__func__);
  Node **item = item_at(&s, &bz_array_items, vec.ctx, idx);
  return bz_leave(&s, res, item ? *item : bz_poison());
}

/* ---- Vectors of vectors ---- */

static void copy_vector(Scope *s, void *item, const void *from) {
  void *box = NULL;
  store_copy(s, &bz_array_items, &box, *(Vector *const *)from);
  *(Vector **)item = box;
}

static void import_vector(Scope *s, void *item, const void *from) {
  Vector *source = bz_arg_vector(s, &bz_array_items, ((const mlx_vector_array *)from)->ctx);
  copy_vector(s, item, &source);
}

static void drop_vector(void *item) { free_box(&bz_array_items, *(Vector **)item); }

static const ItemKind vector_items = {
    "mlx_vector_vector_array", sizeof(Vector *), sizeof(mlx_vector_array), import_vector, copy_vector, drop_vector};

VECTOR_HANDLE(mlx_vector_vector_array, vector_items, const mlx_vector_array, const mlx_vector_array *)

int mlx_vector_vector_array_get(mlx_vector_array *res, const mlx_vector_vector_array vec, size_t idx) {
  Scope s = bz_scope(__func__);
  Vector **item = item_at(&s, &vector_items, vec.ctx, idx);
  if (item) store_copy(&s, &bz_array_items, res, *item);
  return bz_finish(&s);
}

/* ---- Vectors of integers ---- */

VECTOR_HANDLE(mlx_vector_int, bz_int_items, int, int *)

int mlx_vector_int_get(int *res, const mlx_vector_int vec, size_t idx) {
  Scope s = bz_scope(__func__);
  const int *item = item_at(&s, &bz_int_items, vec.ctx, idx);
  return LEAVE_VALUE(&s, res, item ? *item : 0);
}

/* ---- Vectors of streams ---- */

VECTOR_HANDLE(mlx_vector_stream, bz_stream_items, const mlx_stream, const mlx_stream *)

int mlx_vector_stream_get(mlx_stream *res, const mlx_vector_stream vec, size_t idx) {
  Scope s = bz_scope(__func__);
  const Stream *item = item_at(&s, &bz_stream_items, vec.ctx, idx);
  Stream stream = item ? *item : (Stream){0};
  bz_exchange(&s, res, &stream, sizeof stream);
  return bz_finish(&s);
}

/* ---- Vectors of strings ---- */

VECTOR_HANDLE(mlx_vector_string, bz_string_items, const char *, const char **)

int mlx_vector_string_get(char **res, const mlx_vector_string vec, size_t idx) {
  Scope s = bz_scope(__func__);
  const String *item = item_at(&s, &bz_string_items, vec.ctx, idx);
  return LEAVE_VALUE(&s, res, item ? (char *)item->data : NULL);
}

int braze_vector_string_get(mlx_string *res, const mlx_vector_string vec, size_t idx) {
  Scope s = bz_scope(__func__);
  const String *item = item_at(&s, &bz_text_items, vec.ctx, idx);
  return item ? bz_leave_counted(&s, res, *item) : bz_finish(&s);
}

int braze_vector_string_append(mlx_vector_string vec, const mlx_string value) {
  Scope s = bz_scope(__func__);
  String text = bz_arg_text(&s, value);
  bz_vector_import(&s, bz_arg_vector(&s, &bz_text_items, vec.ctx), &bz_text_items, &text, 1);
  return bz_finish(&s);
}

/* The entry points of the four kinds of vector. A handle's slot holds a Vector. */
#include "capi/vector.h"

_Static_assert(sizeof(Vector) <= MAX_SLOT_SIZE, "a vector must fit a slot");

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
  Vector vector = {0};
  bz_vector_import(&s, &vector, kind, data, bz_arg_count(&s, data, size));
  bz_exchange(&s, res, &vector, sizeof vector);
  bz_vector_destroy(&vector, kind);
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

static int free_slot(const ItemKind *kind, void *ctx) {
  if (ctx) bz_vector_destroy(ctx, kind);
  if (ctx) bz_give_block(ctx, sizeof(Vector));
  return 0;
}

/* Null on failure. */
static void *item_at(Scope *s, const ItemKind *kind, void *ctx, size_t index) {
  Vector *vector = bz_arg_vector(s, kind, ctx);
  if (!vector) return NULL;
  if (index < (size_t)vector->count) return bz_item(vector, kind, (int)index);
  bz_fail(s, "index %zu is out of range for a vector of %d items", index, vector->count);
  return NULL;
}

/* For items that the host receives just as they are held. */
static int get_plain(const char *name, const ItemKind *kind, void *res, void *ctx, size_t index) {
  Scope s = bz_scope(name);
  return bz_leave_bytes(&s, res, (Bytes){item_at(&s, kind, ctx, index), kind->size});
}

/* ---- Vectors of arrays ---- */

mlx_vector_array mlx_vector_array_new(void) {
  return (mlx_vector_array){new_from_host(__func__, &bz_array_items, NULL, 0)};
}

mlx_vector_array mlx_vector_array_new_data(const mlx_array *data, size_t size) {
  return (mlx_vector_array){new_from_host(__func__, &bz_array_items, data, size)};
}

mlx_vector_array mlx_vector_array_new_value(const mlx_array val) {
  return (mlx_vector_array){new_from_host(__func__, &bz_array_items, &val, 1)};
}

int mlx_vector_array_set(mlx_vector_array *vec, const mlx_vector_array src) {
  return set_from_vector(__func__, &bz_array_items, vec, src.ctx);
}

int mlx_vector_array_set_data(mlx_vector_array *vec, const mlx_array *data, size_t size) {
  return set_from_host(__func__, &bz_array_items, vec, data, size);
}

int mlx_vector_array_set_value(mlx_vector_array *vec, const mlx_array val) {
  return set_from_host(__func__, &bz_array_items, vec, &val, 1);
}

int mlx_vector_array_append_data(mlx_vector_array vec, const mlx_array *data, size_t size) {
  return append(__func__, &bz_array_items, vec.ctx, data, size);
}

int mlx_vector_array_append_value(mlx_vector_array vec, const mlx_array val) {
  return append(__func__, &bz_array_items, vec.ctx, &val, 1);
}

int mlx_vector_array_get(mlx_array *res, const mlx_vector_array vec, size_t idx) {
  Scope s = bz_scope(__func__);
  Node **item = item_at(&s, &bz_array_items, vec.ctx, idx);
  return bz_leave(&s, res, item ? *item : bz_poison());
}

size_t mlx_vector_array_size(mlx_vector_array vec) { return length(__func__, &bz_array_items, vec.ctx); }

int mlx_vector_array_free(mlx_vector_array vec) { return free_slot(&bz_array_items, vec.ctx); }

/* ---- Vectors of vectors ---- */

static void copy_vector(Scope *s, void *item, const void *from) {
  void *slot = NULL;
  store_copy(s, &bz_array_items, &slot, *(Vector *const *)from);
  *(Vector **)item = slot;
}

static void import_vector(Scope *s, void *item, const void *from) {
  Vector *source = bz_arg_vector(s, &bz_array_items, ((const mlx_vector_array *)from)->ctx);
  copy_vector(s, item, &source);
}

static void drop_vector(void *item) { free_slot(&bz_array_items, *(Vector **)item); }

static const ItemKind vector_items = {"mlx_vector_vector_array", sizeof(Vector *), import_vector, copy_vector,
                                      drop_vector};

mlx_vector_vector_array mlx_vector_vector_array_new(void) {
  return (mlx_vector_vector_array){new_from_host(__func__, &vector_items, NULL, 0)};
}

mlx_vector_vector_array mlx_vector_vector_array_new_data(const mlx_vector_array *data, size_t size) {
  return (mlx_vector_vector_array){new_from_host(__func__, &vector_items, data, size)};
}

mlx_vector_vector_array mlx_vector_vector_array_new_value(const mlx_vector_array val) {
  return (mlx_vector_vector_array){new_from_host(__func__, &vector_items, &val, 1)};
}

int mlx_vector_vector_array_set(mlx_vector_vector_array *vec, const mlx_vector_vector_array src) {
  return set_from_vector(__func__, &vector_items, vec, src.ctx);
}

int mlx_vector_vector_array_set_data(mlx_vector_vector_array *vec, const mlx_vector_array *data, size_t size) {
  return set_from_host(__func__, &vector_items, vec, data, size);
}

int mlx_vector_vector_array_set_value(mlx_vector_vector_array *vec, const mlx_vector_array val) {
  return set_from_host(__func__, &vector_items, vec, &val, 1);
}

int mlx_vector_vector_array_append_data(mlx_vector_vector_array vec, const mlx_vector_array *data, size_t size) {
  return append(__func__, &vector_items, vec.ctx, data, size);
}

int mlx_vector_vector_array_append_value(mlx_vector_vector_array vec, const mlx_vector_array val) {
  return append(__func__, &vector_items, vec.ctx, &val, 1);
}

int mlx_vector_vector_array_get(mlx_vector_array *res, const mlx_vector_vector_array vec, size_t idx) {
  Scope s = bz_scope(__func__);
  Vector **item = item_at(&s, &vector_items, vec.ctx, idx);
  if (item) store_copy(&s, &bz_array_items, res, *item);
  return bz_finish(&s);
}

size_t mlx_vector_vector_array_size(mlx_vector_vector_array vec) { return length(__func__, &vector_items, vec.ctx); }

int mlx_vector_vector_array_free(mlx_vector_vector_array vec) { return free_slot(&vector_items, vec.ctx); }

/* ---- Vectors of integers ---- */

mlx_vector_int mlx_vector_int_new(void) { return (mlx_vector_int){new_from_host(__func__, &bz_int_items, NULL, 0)}; }

mlx_vector_int mlx_vector_int_new_data(int *data, size_t size) {
  return (mlx_vector_int){new_from_host(__func__, &bz_int_items, data, size)};
}

mlx_vector_int mlx_vector_int_new_value(int val) {
  return (mlx_vector_int){new_from_host(__func__, &bz_int_items, &val, 1)};
}

int mlx_vector_int_set(mlx_vector_int *vec, const mlx_vector_int src) {
  return set_from_vector(__func__, &bz_int_items, vec, src.ctx);
}

int mlx_vector_int_set_data(mlx_vector_int *vec, int *data, size_t size) {
  return set_from_host(__func__, &bz_int_items, vec, data, size);
}

int mlx_vector_int_set_value(mlx_vector_int *vec, int val) {
  return set_from_host(__func__, &bz_int_items, vec, &val, 1);
}

int mlx_vector_int_append_data(mlx_vector_int vec, int *data, size_t size) {
  return append(__func__, &bz_int_items, vec.ctx, data, size);
}

int mlx_vector_int_append_value(mlx_vector_int vec, int val) {
  return append(__func__, &bz_int_items, vec.ctx, &val, 1);
}

int mlx_vector_int_get(int *res, const mlx_vector_int vec, size_t idx) {
  return get_plain(__func__, &bz_int_items, res, vec.ctx, idx);
}

size_t mlx_vector_int_size(mlx_vector_int vec) { return length(__func__, &bz_int_items, vec.ctx); }

int mlx_vector_int_free(mlx_vector_int vec) { return free_slot(&bz_int_items, vec.ctx); }

/* ---- Vectors of strings ---- */

mlx_vector_string mlx_vector_string_new(void) {
  return (mlx_vector_string){new_from_host(__func__, &bz_string_items, NULL, 0)};
}

mlx_vector_string mlx_vector_string_new_data(const char **data, size_t size) {
  return (mlx_vector_string){new_from_host(__func__, &bz_string_items, data, size)};
}

mlx_vector_string mlx_vector_string_new_value(const char *val) {
  return (mlx_vector_string){new_from_host(__func__, &bz_string_items, &val, 1)};
}

int mlx_vector_string_set(mlx_vector_string *vec, const mlx_vector_string src) {
  return set_from_vector(__func__, &bz_string_items, vec, src.ctx);
}

int mlx_vector_string_set_data(mlx_vector_string *vec, const char **data, size_t size) {
  return set_from_host(__func__, &bz_string_items, vec, data, size);
}

int mlx_vector_string_set_value(mlx_vector_string *vec, const char *val) {
  return set_from_host(__func__, &bz_string_items, vec, &val, 1);
}

int mlx_vector_string_append_data(mlx_vector_string vec, const char **data, size_t size) {
  return append(__func__, &bz_string_items, vec.ctx, data, size);
}

int mlx_vector_string_append_value(mlx_vector_string vec, const char *val) {
  return append(__func__, &bz_string_items, vec.ctx, &val, 1);
}

int mlx_vector_string_get(char **res, const mlx_vector_string vec, size_t idx) {
  return get_plain(__func__, &bz_string_items, res, vec.ctx, idx);
}

size_t mlx_vector_string_size(mlx_vector_string vec) { return length(__func__, &bz_string_items, vec.ctx); }

int mlx_vector_string_free(mlx_vector_string vec) { return free_slot(&bz_string_items, vec.ctx); }

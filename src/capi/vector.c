/* A vector's slot holds a Vector. */
#include "capi/vector.h"

#include <limits.h>

_Static_assert(sizeof(Vector) <= MAX_SLOT_SIZE, "a vector must fit a slot");

/* ---- The list ---- */

static bool reserve(Scope *s, Vector *vector, const ItemKind *kind, int extra) {
  int64_t needed = (int64_t)vector->count + extra;
  if (vector->heap ? needed <= vector->heap_room : needed * kind->size <= sizeof vector->local) return true;
  if (needed > INT_MAX) {
    bz_fail(s, "a vector of %lld items is too long", (long long)needed);
    return false;
  }
  int room = (int)MIN(MAX(needed, 2 * (int64_t)vector->count), INT_MAX);
  void *heap = realloc(vector->heap, (size_t)room * kind->size);
  if (!heap) {
    bz_out_of_memory(s);
    return false;
  }
  if (!vector->heap) memcpy(heap, &vector->local, (size_t)vector->count * kind->size);
  vector->heap = heap;
  vector->heap_room = room;
  return true;
}

static void extend(Scope *s, Vector *vector, const ItemKind *kind, void (*make)(Scope *, void *, const void *),
                   const char *from, int count) {
  if (bz_failed(s) || !reserve(s, vector, kind, count)) return;
  int before = vector->count;
  for (int i = 0; i < count; i++) {
    make(s, bz_item(vector, kind, vector->count), from + (size_t)i * kind->size);
    if (bz_failed(s)) {
      bz_vector_truncate(vector, kind, before);
      return;
    }
    vector->count++;
  }
}

void bz_vector_import(Scope *s, Vector *vector, const ItemKind *kind, const void *host_items, int count) {
  extend(s, vector, kind, kind->import, host_items, count);
}

void bz_vector_copy(Scope *s, Vector *vector, const ItemKind *kind, const void *items, int count) {
  extend(s, vector, kind, kind->copy, items, count);
}

void bz_vector_truncate(Vector *vector, const ItemKind *kind, int count) {
  while (vector->count > count) kind->drop(bz_item(vector, kind, --vector->count));
}

void bz_vector_destroy(Vector *vector, const ItemKind *kind) {
  bz_vector_truncate(vector, kind, 0);
  if (vector->heap) free(vector->heap);
}

/* ---- What every kind of handle does ---- */

static Vector *vector_of(Scope *s, const ItemKind *kind, void *ctx) { return bz_slot(s, ctx, kind->type); }

static void store_items(Scope *s, const ItemKind *kind, void *res, const void *items, int count) {
  Vector vector = {0};
  bz_vector_copy(s, &vector, kind, items, count);
  bz_exchange(s, res, &vector, sizeof vector);
  bz_vector_destroy(&vector, kind);
}

static void store_copy(Scope *s, const ItemKind *kind, void *res, Vector *source) {
  if (source) store_items(s, kind, res, bz_item(source, kind, 0), source->count);
}

static int set_from_vector(const char *name, const ItemKind *kind, void *res, void *source) {
  Scope s = bz_scope(name);
  store_copy(&s, kind, res, vector_of(&s, kind, source));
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
  Vector *vector = vector_of(&s, kind, ctx);
  if (vector) bz_vector_import(&s, vector, kind, data, bz_arg_count(&s, data, size));
  return bz_finish(&s);
}

static size_t length(const char *name, const ItemKind *kind, void *ctx) {
  Scope s = bz_scope(name);
  Vector *vector = vector_of(&s, kind, ctx);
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
  Vector *vector = vector_of(s, kind, ctx);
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

/* ---- The kinds of item ---- */

static void import_array(Scope *s, void *item, const void *from) {
  Node *x = bz_arg(s, *(const mlx_array *)from);
  if (!bz_failed(s)) *(Node **)item = bz_retain(x);
}

static void copy_array(Scope *s, void *item, const void *from) { *(Node **)item = bz_retain(*(Node *const *)from); }
static void drop_array(void *item) { bz_release(*(Node **)item); }

const ItemKind bz_array_items = {"mlx_vector_array", sizeof(Node *), import_array, copy_array, drop_array};

static void copy_vector(Scope *s, void *item, const void *from) {
  void *slot = NULL;
  store_copy(s, &bz_array_items, &slot, *(Vector *const *)from);
  *(Vector **)item = slot;
}

static void import_vector(Scope *s, void *item, const void *from) {
  Vector *source = vector_of(s, &bz_array_items, ((const mlx_vector_array *)from)->ctx);
  copy_vector(s, item, &source);
}

static void drop_vector(void *item) { free_slot(&bz_array_items, *(Vector **)item); }

static const ItemKind vector_items = {"mlx_vector_vector_array", sizeof(Vector *), import_vector, copy_vector,
                                      drop_vector};

static void copy_int(Scope *s, void *item, const void *from) { *(int *)item = *(const int *)from; }
static void drop_int(void *item) {}

const ItemKind bz_int_items = {"mlx_vector_int", sizeof(int), copy_int, copy_int, drop_int};

static void copy_string(Scope *s, void *item, const void *from) {
  const char *text = bz_require(s, *(const char *const *)from, "text");
  if (text && !(*(char **)item = strdup(text))) bz_out_of_memory(s);
}

static void drop_string(void *item) { free(*(char **)item); }

const ItemKind bz_string_items = {"mlx_vector_string", sizeof(char *), copy_string, copy_string, drop_string};

/* ---- Vectors as arguments and results ---- */

Nodes bz_arg_list(Scope *s, mlx_vector_array handle) {
  Vector *vector = vector_of(s, &bz_array_items, handle.ctx);
  return vector ? (Nodes){bz_item(vector, &bz_array_items, 0), vector->count} : NO_NODES;
}

Nodes bz_copy_list(Scope *s, mlx_vector_array handle) {
  Nodes borrowed = bz_arg_list(s, handle);
  Nodes list = bz_nodes(s, borrowed.n);
  for (int i = 0; i < list.n; i++) list.v[i] = bz_keep(s, borrowed.v[i]);
  return bz_failed(s) ? NO_NODES : list;
}

Ints bz_copy_ints(Scope *s, mlx_vector_int handle) {
  Vector *vector = vector_of(s, &bz_int_items, handle.ctx);
  if (!vector || vector->count == 0) return NO_INTS;
  size_t size = (size_t)vector->count * sizeof(int);
  int *copy = bz_alloc(s, size);
  return copy ? (Ints){memcpy(copy, bz_item(vector, &bz_int_items, 0), size), vector->count} : NO_INTS;
}

void bz_store_list(Scope *s, mlx_vector_array *res, Nodes list) {
  store_items(s, &bz_array_items, res, list.v, list.n);
}

int bz_leave_list(Scope *s, mlx_vector_array *res, Nodes list) {
  bz_store_list(s, res, list);
  return bz_finish(s);
}

static int leave_pair(Scope *s, mlx_vector_array *res_0, Nodes list, void *res_1, const ItemKind *kind,
                      const void *items, int count) {
  Vector first = {0}, second = {0};
  bz_vector_copy(s, &first, &bz_array_items, list.v, list.n);
  bz_vector_copy(s, &second, kind, items, count);
  bz_exchange_pair(s, res_0, &first, res_1, &second, sizeof(Vector));
  bz_vector_destroy(&first, &bz_array_items);
  bz_vector_destroy(&second, kind);
  return bz_finish(s);
}

int bz_leave_lists(Scope *s, mlx_vector_array *res_0, Nodes list_0, mlx_vector_array *res_1, Nodes list_1) {
  return leave_pair(s, res_0, list_0, res_1, &bz_array_items, list_1.v, list_1.n);
}

int bz_leave_list_and_ints(Scope *s, mlx_vector_array *res_0, Nodes list, mlx_vector_int *res_1, Ints ints) {
  return leave_pair(s, res_0, list, res_1, &bz_int_items, ints.v, ints.n);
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

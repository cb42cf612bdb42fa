#include "capi/handles/vector.h"

#include <limits.h>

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
                   const char *from, size_t stride, int count) {
  if (count <= 0 || bz_failed(s) || !reserve(s, vector, kind, count)) return;
  int before = vector->count;
  for (int i = 0; i < count; i++) {
    make(s, bz_item(vector, kind, vector->count), from + (size_t)i * stride);
    if (bz_failed(s)) {
      bz_vector_truncate(vector, kind, before);
      return;
    }
    vector->count++;
  }
}

void bz_vector_import(Scope *s, Vector *vector, const ItemKind *kind, const void *host_items, int count) {
  extend(s, vector, kind, kind->import, host_items, kind->host_size, count);
}

void bz_vector_copy(Scope *s, Vector *vector, const ItemKind *kind, const void *items, int count) {
  extend(s, vector, kind, kind->copy, items, kind->size, count);
}

void bz_vector_truncate(Vector *vector, const ItemKind *kind, int count) {
  while (vector->count > count) kind->drop(bz_item(vector, kind, --vector->count));
}

void bz_vector_destroy(Vector *vector, const ItemKind *kind) {
  bz_vector_truncate(vector, kind, 0);
  if (vector->heap) free(vector->heap);
}

/* Takes over the vector. */
static void store(Scope *s, const ItemKind *kind, void *res, Vector *vector) {
  bz_exchange(s, res, vector, sizeof *vector);
  bz_vector_destroy(vector, kind);
}

void bz_vector_store(Scope *s, const ItemKind *kind, void *res, const void *items, int count) {
  Vector vector = {0};
  bz_vector_copy(s, &vector, kind, items, count);
  store(s, kind, res, &vector);
}

void bz_vector_store_host(Scope *s, const ItemKind *kind, void *res, const void *host_items, int count) {
  Vector vector = {0};
  bz_vector_import(s, &vector, kind, host_items, count);
  store(s, kind, res, &vector);
}

/* ---- The kinds of item ---- */

static void import_array(Scope *s, void *item, const void *from) {
  Node *x = bz_arg(s, *(const mlx_array *)from);
  if (!bz_failed(s)) *(Node **)item = bz_retain(x);
}

static void copy_array(Scope *s, void *item, const void *from) { *(Node **)item = bz_retain(*(Node *const *)from); }
static void drop_array(void *item) { bz_release(*(Node **)item); }

const ItemKind bz_array_items = {"mlx_vector_array", sizeof(Node *), sizeof(mlx_array),
                                 import_array,       copy_array,     drop_array};

static void copy_int(Scope *s, void *item, const void *from) { *(int *)item = *(const int *)from; }
static void drop_nothing(void *item) {}

const ItemKind bz_int_items = {"mlx_vector_int", sizeof(int), sizeof(int), copy_int, copy_int, drop_nothing};

static void import_stream(Scope *s, void *item, const void *from) {
  *(Stream *)item = bz_arg_stream(s, *(const mlx_stream *)from);
}

static void copy_stream(Scope *s, void *item, const void *from) { *(Stream *)item = *(const Stream *)from; }

const ItemKind bz_stream_items = {"mlx_vector_stream", sizeof(Stream), sizeof(mlx_stream),
                                  import_stream,       copy_stream,    drop_nothing};

static void copy_text(Scope *s, void *item, const void *from) {
  const String *text = from;
  char *data = malloc(text->size + 1);
  if (!data) {
    bz_out_of_memory(s);
    return;
  }
  data[text->size] = 0;
  *(String *)item = (String){memcpy(data, text->data, text->size), text->size};
}

static void import_string(Scope *s, void *item, const void *from) {
  String text = bz_text(bz_require(s, *(const char *const *)from, "text"));
  if (!bz_failed(s)) copy_text(s, item, &text);
}

static void drop_text(void *item) { free((char *)((String *)item)->data); }

const ItemKind bz_string_items = {"mlx_vector_string", sizeof(String), sizeof(char *),
                                  import_string,       copy_text,      drop_text};
const ItemKind bz_text_items = {"mlx_vector_string", sizeof(String), sizeof(String), copy_text, copy_text, drop_text};

/* ---- Vectors as arguments and results ---- */

Nodes bz_arg_list(Scope *s, mlx_vector_array handle) {
  Vector *vector = bz_arg_vector(s, &bz_array_items, handle.ctx);
  return vector ? (Nodes){bz_item(vector, &bz_array_items, 0), vector->count} : NO_NODES;
}

Nodes bz_copy_list(Scope *s, mlx_vector_array handle) {
  Nodes borrowed = bz_arg_list(s, handle);
  Nodes list = bz_nodes(s, borrowed.n);
  for (int i = 0; i < list.n; i++) list.v[i] = bz_keep(s, borrowed.v[i]);
  return bz_failed(s) ? NO_NODES : list;
}

Ints bz_copy_ints(Scope *s, mlx_vector_int handle) {
  Vector *vector = bz_arg_vector(s, &bz_int_items, handle.ctx);
  if (!vector || vector->count == 0) return NO_INTS;
  size_t size = (size_t)vector->count * sizeof(int);
  int *copy = bz_alloc(s, size);
  return copy ? (Ints){memcpy(copy, bz_item(vector, &bz_int_items, 0), size), vector->count} : NO_INTS;
}

void bz_store_list(Scope *s, mlx_vector_array *res, Nodes list) {
  bz_vector_store(s, &bz_array_items, res, list.v, list.n);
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

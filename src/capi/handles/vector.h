/* The growing list behind every kind of vector handle, and behind maps. */
#pragma once

#include "capi/call.h"
#include "io/text.h"

typedef struct Vector Vector;

/* How a vector holds its items. */
typedef struct {
  const char *type;       /* Of the vector's handle. */
  size_t size, host_size; /* Of an item, and of the host's form of it. */
  /* These make an item, from the host's form or from another item. If they fail the scope, the item owns nothing. */
  void (*import)(Scope *s, void *item, const void *from);
  void (*copy)(Scope *s, void *item, const void *from);
  void (*drop)(void *item);
} ItemKind;

extern const ItemKind bz_array_items, bz_int_items, bz_stream_items;
/* Both kinds hold a String from malloc. The host's form is a C string for the first kind, and a String for the
 * second. */
extern const ItemKind bz_string_items, bz_text_items;

/* Zero-initialised is empty. It holds no pointer into itself, so assignment moves it. */
struct Vector {
  int count, heap_room;
  void *heap;
  union { /* Holds the items until they outgrow it, so most argument lists need no second allocation. */
    Node *arrays[6];
    Vector *vectors[6];
    String texts[3];
    int ints[12];
  } local;
};

static inline void *bz_item(Vector *vector, const ItemKind *kind, int index) {
  return (char *)(vector->heap ? vector->heap : &vector->local) + (size_t)index * kind->size;
}

/* Both append everything or, on failure, nothing. */
void bz_vector_import(Scope *s, Vector *vector, const ItemKind *kind, const void *host_items, int count);
void bz_vector_copy(Scope *s, Vector *vector, const ItemKind *kind, const void *items, int count);
void bz_vector_truncate(Vector *vector, const ItemKind *kind, int count);
void bz_vector_destroy(Vector *vector, const ItemKind *kind);

/* ---- Vectors as arguments and results ---- */

/* Borrowed. Null on failure. */
static inline Vector *bz_arg_vector(Scope *s, const ItemKind *kind, void *ctx) { return bz_box(s, ctx, kind->type); }
String bz_arg_text(Scope *s, mlx_string string); /* Empty on failure. */
Nodes bz_arg_list(Scope *s, mlx_vector_array vector);
/* Copies in the scope, for when a host's callback may change or free the vector while the list is in use. */
Nodes bz_copy_list(Scope *s, mlx_vector_array vector);
Ints bz_copy_ints(Scope *s, mlx_vector_int vector);

/* Copies the items into the handle at `res`, in place of what it held. */
void bz_vector_store(Scope *s, const ItemKind *kind, void *res, const void *items, int count);
/* The same from the host's form of the items. */
void bz_vector_store_host(Scope *s, const ItemKind *kind, void *res, const void *host_items, int count);
void bz_store_list(Scope *s, mlx_vector_array *res, Nodes list);
int bz_leave_counted(Scope *s, mlx_string *res, String text);
int bz_leave_list(Scope *s, mlx_vector_array *res, Nodes list);
int bz_leave_lists(Scope *s, mlx_vector_array *res_0, Nodes list_0, mlx_vector_array *res_1, Nodes list_1);
int bz_leave_list_and_ints(Scope *s, mlx_vector_array *res_0, Nodes list, mlx_vector_int *res_1, Ints ints);

/* Sorting and searching. */
#include "ops.h"

#define LAST_AXIS "axis: int | None = -1, " TO_ARRAY
#define OR_FLAT " With axis None, the array is flattened first."

#define SORT(name, doc)                                                                                             \
  OP(#name "(a: array, /, " LAST_AXIS, doc OR_FLAT) {                                                               \
    return give(c, a[1].object ? CALL(mlx_##name##_axis, a[0].array, a[1].integer) : CALL(mlx_##name, a[0].array)); \
  }

SORT(sort, "The elements in ascending order along an axis, with NaN last.")
SORT(argsort, "The positions that would sort an axis. Equal elements keep their order.")

#define SELECTION(name, count, doc)                                                  \
  OP(#name "(a: array, /, " count ": int, " LAST_AXIS, doc OR_FLAT) {                \
    if (!a[2].object) return give(c, CALL(mlx_##name, a[0].array, a[1].integer));    \
    return give(c, CALL(mlx_##name##_axis, a[0].array, a[1].integer, a[2].integer)); \
  }

SELECTION(partition, "kth",
          "Put the element that sorts to `kth` there, with none larger before it and none smaller after.")
SELECTION(argpartition, "kth", "The positions that would partition an axis at `kth`.")
SELECTION(topk, "k", "The `k` largest elements along an axis, in no particular order.")

OP("searchsorted(sorted_sequence: array, values: array, /, side: str = 'left', " TO_ARRAY,
   "Where each value would go in a sorted vector: on the 'left' or the 'right' of the elements that equal it.") {
  bool right = !strcmp(a[2].text, "right");
  if (!right && strcmp(a[2].text, "left") != 0)
    return fail(c, PyExc_ValueError, "the side must be 'left' or 'right', got %R", a[2].object);
  return give(c, CALL(braze_searchsorted, a[0].array, a[1].array, right));
}

/* These two read their argument, to learn the shape of the result. */
static PyObject *give_found(Call *c, int (*find)(mlx_vector_array *, mlx_array, mlx_stream), mlx_array x) {
  mlx_vector_array found = {NULL};
  x = own_array(c, detach(c, x)); /* Another thread may assign to the argument. */
  UNLOCKED(find(&found, x, c->stream));
  return give_tuple(c, own_vector(c, found));
}

OP("nonzero(a: array, /, " TO_TUPLE,
   "For each axis, the positions of the elements that are not zero. It evaluates `a`. Not in MLX.") {
  return give_found(c, braze_nonzero, a[0].array);
}

OP("_unique(a: array, /) -> tuple[array, ...]",
   "The distinct values, their first positions, the inverse and the counts.") {
  return give_found(c, braze_unique, a[0].array);
}

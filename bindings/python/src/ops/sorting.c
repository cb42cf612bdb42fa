/* Sorting and searching. */
#include "ops.h"

#define LAST_AXIS "axis: int | None = -1, " TO_ARRAY
#define OR_FLAT " With axis None, the array is flattened first."

#define SORT(name, doc)                                                                                             \
  OP(#name "(a: array, /, " LAST_AXIS, doc OR_FLAT) {                                                               \
    return give(c, a[1].object ? CALL(mlx_##name##_axis, a[0].array, a[1].integer) : CALL(mlx_##name, a[0].array)); \
  }

SORT(sort, "The elements in ascending order along an axis, with NaN last.")
SORT(argsort, "The indices that would sort an axis. Equal elements keep their order.")

#define SELECTION(name, count, doc)                                                  \
  OP(#name "(a: array, /, " count ": int, " LAST_AXIS, doc OR_FLAT) {                \
    if (!a[2].object) return give(c, CALL(mlx_##name, a[0].array, a[1].integer));    \
    return give(c, CALL(mlx_##name##_axis, a[0].array, a[1].integer, a[2].integer)); \
  }

SELECTION(partition, "kth",
          "Partly sort an axis: the element at index `kth` is the one that a full sort would put there, with nothing "
          "larger before it and nothing smaller after it.")
SELECTION(argpartition, "kth", "The indices that would partition an axis at `kth`, as `partition` does.")
SELECTION(topk, "k", "The `k` largest elements along an axis, in no particular order.")

ROW("searchsorted(sorted_sequence: array, values: array, /, side: str = 'left', " TO_ARRAY,
    "The index at which each value would be inserted to keep a sorted vector sorted. `side` puts it to the 'left' "
    "or the 'right' of equal elements.",
    mlx_searchsorted, a[0].array, a[1].array, a[2].text)

/* For the ops that read their argument, to learn the shape of the result. */
static mlx_vector_array found_by(Call *c, int (*find)(mlx_vector_array *, mlx_array, mlx_stream), mlx_array x) {
  mlx_vector_array found = {NULL};
  x = own_array(c, detach(c, x)); /* Another thread may assign to the argument. */
  UNLOCKED(find(&found, x, c->stream));
  return own_vector(c, found);
}

OP("nonzero(a: array, /, " TO_TUPLE,
   "The indices of the nonzero elements, as one array for each axis. This evaluates `a`. Not in MLX.") {
  return give_tuple(c, found_by(c, braze_nonzero, a[0].array));
}

OP("where(condition: Operand, x: Operand | None = None, y: Operand | None = None, /, *, " STREAM ") -> Any",
   "`x` where `condition` is true, and `y` elsewhere. `where(condition)` alone, which MLX does not allow, is "
   "`nonzero(condition)`.") {
  if (!a[1].object != !a[2].object) return fail(c, PyExc_TypeError, "needs both x and y, or neither");
  mlx_array condition = operand(c, a[0].object);
  if (!a[1].object) return give_tuple(c, found_by(c, braze_nonzero, condition));
  Pair pair = operand_pair(c, a[1].object, a[2].object);
  return give(c, CALL(mlx_where, condition, pair.a, pair.b));
}

OP("unique(a: array, /, size: int | None = None, return_index: bool = False, return_inverse: bool = False, "
   "return_counts: bool = False, fill_value: Operand | None = None, *, " STREAM ") -> Any",
   "The distinct elements in ascending order.\n\n"
   "If a `return_` flag is set, the result is a tuple that also has, in this order: the first index of each "
   "distinct element in the flattened array, the index of each element of `a` among the distinct ones, and the "
   "count of each distinct element.\n\n"
   "With a `size`, the result has exactly that length. The largest elements are dropped, or the result is padded "
   "with `fill_value` (by default the smallest element) and counts of 0. Every NaN is then distinct. Without a "
   "`size`, which MLX does not allow, `a` is evaluated and all NaNs count as one.") {
  mlx_array x = a[0].array, fill = operand_like(c, a[5].object, dtype_of(x));
  mlx_vector_array all =
      a[1].object ? CALL_VECTOR(braze_unique_sized, x, a[1].integer, fill) : found_by(c, braze_unique, x);
  mlx_array wanted[4] = {item_of(c, all, 0)};
  size_t count = 1;
  for (size_t i = 1; i < 4; i++)
    if (a[1 + i].flag) wanted[count++] = item_of(c, all, i);
  if (count == 1 || c->failed) return give(c, wanted[0]);
  return give_tuple(c, own_vector(c, mlx_vector_array_new_data(wanted, count)));
}

/* Ops that read or replace elements by position. */
#include "ops.h"

OP("take(a: array, /, indices: SupportsIndex | array, axis: int | None = None, " TO_ARRAY,
   "The entries at `indices` along an axis, or in the flattened array.") {
  mlx_array indices = is_array(a[1].object) ? handle_of(a[1].object) : int_scalar(c, to_int(c, a[1].object));
  return give(c, a[2].object ? CALL(mlx_take_axis, a[0].array, indices, a[2].integer)
                             : CALL(mlx_take, a[0].array, indices));
}

OP("take_along_axis(a: array, /, indices: array, axis: int | None = -1, " TO_ARRAY,
   "Select elements along an axis, with separate indices for each position on the other axes.\n\n"
   "`indices` has as many axes as `a`, like the result of `argsort`. With `axis=None`, `a` is flattened first.") {
  mlx_array x = a[2].object ? a[0].array : CALL(mlx_flatten, a[0].array, 0, -1);
  return give(c, CALL(mlx_take_along_axis, x, a[1].array, a[2].integer));
}

OP("put_along_axis(a: array, /, indices: array, values: array, axis: int | None = None, " TO_ARRAY,
   "A copy of `a` with `values` in the places that take_along_axis would read.") {
  if (a[3].object) return give(c, CALL(mlx_put_along_axis, a[0].array, a[1].array, a[2].array, a[3].integer));
  mlx_array flat = CALL(mlx_put_along_axis, CALL(mlx_flatten, a[0].array, 0, -1), a[1].array, a[2].array, 0);
  Ints shape = shape_of(a[0].array);
  return give(c, CALL(mlx_reshape, flat, SPREAD(shape)));
}

ROW("slice(a: array, start_indices: array, axes: Sequence[int], slice_size: Sequence[int], " TO_ARRAY,
    "A block of shape `slice_size`, whose position may be computed at run time.\n\n"
    "`start_indices` is an integer array with the block's start on each of `axes`. On the other axes it starts at "
    "0.",
    mlx_slice_dynamic, a[0].array, a[1].array, SPREAD(a[2].ints), SPREAD(a[3].ints))

ROW("slice_update(a: array, update: array, start_indices: array, axes: Sequence[int], " TO_ARRAY,
    "A copy of `a` with a block replaced by `update`. `start_indices` and `axes` place the block, as in `slice`.",
    mlx_slice_update_dynamic, a[0].array, a[1].array, a[2].array, SPREAD(a[3].ints))

OP("as_strided(a: array, /, shape: Sequence[int] | None = None, strides: Sequence[int] | None = None, offset: int = "
   "0, " TO_ARRAY,
   "Read the flattened array with any shape and strides. Strides and the offset are in elements, not bytes. "
   "Reaching outside the array is an error.") {
  if (a[3].integer < 0) return fail(c, PyExc_TypeError, "the offset must not be negative, got %d", a[3].integer);
  Ints shape = a[1].object ? a[1].ints : shape_of(a[0].array);
  size_t count = a[2].object ? a[2].ints.n : shape.n;
  int64_t *strides = allocate(c, count * sizeof *strides);
  if (!strides) return NULL;
  uint64_t dense = 1; /* It wraps only for a shape that the library refuses. */
  for (size_t i = count; i--;) {
    strides[i] = a[2].object ? a[2].ints.v[i] : (int64_t)dense;
    if (!a[2].object) dense *= (uint64_t)shape.v[i];
  }
  return give(c, CALL(mlx_as_strided, a[0].array, SPREAD(shape), strides, count, (size_t)a[3].integer));
}

/* Ops that make arrays, or rearrange their elements. */
#include "op.h"

ROW("zeros(shape: Ints, dtype: Dtype | None = float32, " TO_ARRAY, "An array of zeros.", mlx_zeros, SPREAD(a[0].ints),
    dtype_or(a[1], MLX_FLOAT32))

ROW("reshape(a: array, /, shape: Sequence[int], " TO_ARRAY, "The same elements in another shape. One extent may be -1.",
    mlx_reshape, a[0].array, SPREAD(a[1].ints))

OP("concatenate(arrays: Sequence[array], axis: int | None = 0, " TO_ARRAY,
   "Join arrays along an axis. With None, they are flattened first.") {
  return give(c,
              a[1].object ? CALL(mlx_concatenate_axis, a[0].arrays, a[1].integer) : CALL(mlx_concatenate, a[0].arrays));
}

OP("split(a: array, /, indices_or_sections: Ints, axis: int = 0, *, " STREAM ") -> list[array]",
   "Cut along an axis: into that many equal parts, or at those positions.") {
  if (a[1].is_single) return give_list(c, CALL_VECTOR(mlx_split, a[0].array, a[1].ints.v[0], a[2].integer));
  return give_list(c, CALL_VECTOR(mlx_split_sections, a[0].array, SPREAD(a[1].ints), a[2].integer));
}

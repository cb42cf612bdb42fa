/* Products beyond matmul, diagonals, and the Hadamard transform. */
#include "capi/handles/vector.h"
#include "ops/ops.h"

int mlx_tensordot(mlx_array *res, const mlx_array a, const mlx_array b, const int *axes_a, size_t axes_a_num,
                  const int *axes_b, size_t axes_b_num, const mlx_stream stream) {
  Scope s = bz_enter("tensordot", stream);
  Ints left = bz_arg_ints(&s, axes_a, axes_a_num), right = bz_arg_ints(&s, axes_b, axes_b_num);
  return bz_leave(&s, res, bz_tensordot(&s, bz_arg(&s, a), bz_arg(&s, b), left, right));
}

int mlx_tensordot_axis(mlx_array *res, const mlx_array a, const mlx_array b, int axis, const mlx_stream stream) {
  Scope s = bz_enter("tensordot", stream);
  return bz_leave(&s, res, bz_tensordot_last(&s, bz_arg(&s, a), bz_arg(&s, b), axis));
}

int mlx_vecdot(mlx_array *res, const mlx_array a, const mlx_array b, int axis, const mlx_stream stream) {
  Scope s = bz_enter("vecdot", stream);
  return bz_leave(&s, res, bz_vecdot(&s, bz_arg(&s, a), bz_arg(&s, b), axis));
}

int mlx_einsum(mlx_array *res, const char *subscripts, const mlx_vector_array operands, const mlx_stream stream) {
  Scope s = bz_enter("einsum", stream);
  const char *text = bz_require(&s, subscripts, "subscripts");
  return bz_leave(&s, res, bz_einsum(&s, text ? text : "", bz_arg_list(&s, operands)));
}

int mlx_block_masked_mm(mlx_array *res, const mlx_array a, const mlx_array b, int block_size, const mlx_array mask_out,
                        const mlx_array mask_lhs, const mlx_array mask_rhs, const mlx_stream stream) {
  Scope s = bz_enter("block_masked_mm", stream);
  BlockMasks masks = {bz_optional_arg(mask_out), bz_optional_arg(mask_lhs), bz_optional_arg(mask_rhs)};
  return bz_leave(&s, res, bz_block_masked_matmul(&s, bz_arg(&s, a), bz_arg(&s, b), block_size, masks));
}

int mlx_segmented_mm(mlx_array *res, const mlx_array a, const mlx_array b, const mlx_array segments,
                     const mlx_stream stream) {
  Scope s = bz_enter("segmented_mm", stream);
  return bz_leave(&s, res, bz_segmented_matmul(&s, bz_arg(&s, a), bz_arg(&s, b), bz_arg(&s, segments)));
}

int mlx_hadamard_transform(mlx_array *res, const mlx_array a, mlx_optional_float scale, const mlx_stream stream) {
  Scope s = bz_enter("hadamard_transform", stream);
  return bz_leave(&s, res, bz_hadamard(&s, bz_arg(&s, a), scale.has_value ? &scale.value : NULL));
}

int mlx_diagonal(mlx_array *res, const mlx_array a, int offset, int axis1, int axis2, const mlx_stream stream) {
  Scope s = bz_enter("diagonal", stream);
  return bz_leave(&s, res, bz_diagonal(&s, bz_arg(&s, a), offset, axis1, axis2));
}

int mlx_diag(mlx_array *res, const mlx_array a, int k, const mlx_stream stream) {
  Scope s = bz_enter("diag", stream);
  return bz_leave(&s, res, bz_diag(&s, bz_arg(&s, a), k));
}

int mlx_trace(mlx_array *res, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("trace", stream);
  Node *x = bz_arg(&s, a);
  return bz_leave(&s, res, bz_diagonal_sum(&s, x, 0, 0, 1, x->dtype));
}

int mlx_trace_axes(mlx_array *res, const mlx_array a, int offset, int axis1, int axis2, mlx_dtype dtype,
                   const mlx_stream stream) {
  Scope s = bz_enter("trace", stream);
  return bz_leave(&s, res, bz_diagonal_sum(&s, bz_arg(&s, a), offset, axis1, axis2, bz_arg_dtype(&s, dtype)));
}

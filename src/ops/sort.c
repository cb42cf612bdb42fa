/* Ops that rest on the order of the elements. */
#include "ops/ops.h"

#include <math.h>

Node *bz_arg_reduce_all(Scope *s, Combine combine, Node *x, bool keepdims) {
  Node *position = bz_arg_reduce(s, combine, bz_ravel(s, x), 0, DROP_DIMS);
  return keepdims ? bz_with_rank(s, position, x->rank) : position;
}

Node *bz_topk(Scope *s, Node *x, int k, int axis) {
  int extent = bz_dim(s, x, axis);
  if (k < 0 || k > extent) return bz_fail(s, "cannot take the top %d of %d elements", k, extent);
  return bz_slice_axis(s, k == 0 || k == extent ? x : bz_partition(s, x, -k, axis), axis, extent - k, extent);
}

/* Halving first keeps the mean of two large values finite. */
static Node *midpoint(Scope *s, Node *a, Node *b) {
  Node *half = bz_scalar_like(s, a, 0.5), *mean = bz_mul(s, bz_add(s, a, b), half);
  return bz_where(s, bz_isinf(s, mean), bz_add(s, bz_mul(s, a, half), bz_mul(s, b, half)), mean);
}

/* Along the last axis. */
static Node *middle_value(Scope *s, Node *x, int count) {
  int half = count / 2;
  Node *split = bz_partition(s, x, half, -1);
  Node *middle = bz_squeeze(s, bz_slice_axis(s, split, -1, half, half + 1), INTS(-1));
  if (count % 2 == 0)
    middle = midpoint(s, bz_max(s, bz_slice_axis(s, split, -1, 0, half), INTS(-1), DROP_DIMS), middle);
  Node *has_nan = bz_any(s, bz_isnan(s, bz_slice_axis(s, split, -1, half, count)), INTS(-1), DROP_DIMS);
  return bz_where(s, has_nan, bz_scalar_like(s, x, NAN), middle);
}

Node *bz_median(Scope *s, Node *x, Ints axes, bool keepdims) {
  if (axes.n == 0 && x->rank > 0) return bz_fail(s, "needs at least one axis of shape %s", bz_shape_text(s, x));
  Node *lines = bz_flatten(s, bz_move_axes(s, x, axes, TO_BACK), x->rank - axes.n, -1);
  int count = bz_dim(s, lines, -1);
  if (count == 0)
    return bz_fail(s, "the axes %s of shape %s have no elements", bz_ints_text(s, axes), bz_shape_text(s, x));
  Dtype dtype = bz_inexact_of(x->dtype);
  Node *median = bz_astype(s, middle_value(s, bz_astype(s, lines, bz_wide(dtype)), count), dtype);
  return keepdims ? bz_expand_dims(s, median, axes) : median;
}

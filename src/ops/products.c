/* Products of arrays of any rank: contractions, and outer and Kronecker products. */
#include "ops/ops.h"

/* ---- Contractions ---- */

static Node *with_unit_axes(Scope *s, Node *x, int first, int count) {
  Shape added = bz_axis_range(first, first + count);
  return bz_expand_dims(s, x, bz_ints(&added));
}

/* Makes one axis of those from `first` up to `end`, even if there are none. */
static Node *merge_axes(Scope *s, Node *x, int first, int end) {
  return first == end ? bz_expand_dims(s, x, INTS(first)) : bz_flatten(s, x, first, end - 1);
}

/* Broadcasts `x` with `other` on the given axes alone. The reduction only lends its shape, and is never computed. */
static Node *broadcast_along(Scope *s, Node *x, Node *other, Ints axes) {
  Shape rest = {0};
  uint32_t along = bz_axes(s, axes, other->rank);
  for (int axis = 0; axis < other->rank; axis++)
    if (!bz_has_axis(along, axis)) bz_shape_append(s, &rest, axis);
  return bz_broadcast_like(s, x, bz_any(s, other, bz_ints(&rest), KEEP_DIMS));
}

/* One fused loop, in which half types are rounded once. */
static Node *sum_of_products(Scope *s, Node *a, Node *b, Ints summed) {
  Dtype dtype = bz_promote(a->dtype, b->dtype), wide = bz_is_float(dtype) ? bz_wide(dtype) : dtype;
  Node *products = bz_mul(s, bz_astype(s, a, wide), bz_astype(s, b, wide));
  Node *total = summed.n ? bz_sum(s, products, summed, DROP_DIMS) : products;
  return wide == dtype ? total : bz_astype(s, total, dtype);
}

Node *bz_contract(Scope *s, Node *a, Node *b, int batch_rank, int summed_rank) {
  int left = a->rank - batch_rank - summed_rank, right = b->rank - batch_rank - summed_rank;
  if (bz_failed(s) || !bz_check_rank(s, a->rank + right)) return bz_poison();
  /* Both get the axes (batch, left, summed, right). */
  int first = batch_rank + left, end = first + summed_rank, rank = end + right;
  a = with_unit_axes(s, a, end, right);
  b = with_unit_axes(s, b, batch_rank, left);
  Shape axes = bz_axis_range(first, end);
  Ints summed = bz_ints(&axes);
  if (summed_rank == 0 || left + right == 0 || !bz_is_inexact(bz_promote(a->dtype, b->dtype)))
    return sum_of_products(s, a, b, summed);
  Node *rows = merge_axes(s, merge_axes(s, broadcast_along(s, a, b, summed), first, rank), batch_rank, first);
  Node *columns = merge_axes(s, merge_axes(s, broadcast_along(s, b, a, summed), end, rank), batch_rank, end);
  Node *outline = bz_any(s, bz_broadcast_like(s, a, b), summed, DROP_DIMS);
  return bz_reshape_like(s, bz_matmul(s, rows, columns), outline);
}

Node *bz_tensordot(Scope *s, Node *a, Node *b, Ints a_axes, Ints b_axes) {
  if (a_axes.n != b_axes.n)
    return bz_fail(s, "cannot pair the axes %s with %s", bz_ints_text(s, a_axes), bz_ints_text(s, b_axes));
  for (int i = 0; i < a_axes.n; i++)
    if (bz_dim(s, a, a_axes.v[i]) != bz_dim(s, b, b_axes.v[i]))
      return bz_fail(s, "axis %d of shape %s and axis %d of shape %s differ in extent", a_axes.v[i],
                     bz_shape_text(s, a), b_axes.v[i], bz_shape_text(s, b));
  return bz_contract(s, bz_move_axes(s, a, a_axes, TO_BACK), bz_move_axes(s, b, b_axes, TO_FRONT), 0, a_axes.n);
}

Node *bz_tensordot_last(Scope *s, Node *a, Node *b, int count) {
  if (count < 0 || count > MIN(a->rank, b->rank))
    return bz_fail(s, "cannot sum over %d axes of shapes %s and %s", count, bz_shape_text(s, a), bz_shape_text(s, b));
  Shape last = bz_axis_range(a->rank - count, a->rank), first = bz_all_axes(count);
  return bz_tensordot(s, a, b, bz_ints(&last), bz_ints(&first));
}

Node *bz_inner(Scope *s, Node *a, Node *b) {
  return a->rank && b->rank ? bz_tensordot(s, a, b, INTS(-1), INTS(-1)) : bz_mul(s, a, b);
}

Node *bz_vecdot(Scope *s, Node *a, Node *b, int axis) {
  if (!a->rank || !b->rank)
    return bz_fail(s, "needs vectors, got shapes %s and %s", bz_shape_text(s, a), bz_shape_text(s, b));
  int a_length = bz_dim(s, a, axis), b_length = bz_dim(s, b, axis);
  if (a_length != b_length) return bz_fail(s, "the vectors must have one length, got %d and %d", a_length, b_length);
  return sum_of_products(s, bz_conjugate(s, bz_moveaxis(s, a, axis, -1)), bz_moveaxis(s, b, axis, -1), INTS(-1));
}

/* ---- Every element times every other ---- */

Node *bz_outer(Scope *s, Node *a, Node *b) {
  return bz_mul(s, bz_expand_dims(s, bz_ravel(s, a), INTS(1)), bz_ravel(s, b));
}

Node *bz_kron(Scope *s, Node *a, Node *b) {
  int rank = MAX(a->rank, b->rank);
  Shape even = {.rank = rank}, odd = {.rank = rank};
  for (int i = 0; i < rank; i++) odd.dim[i] = (even.dim[i] = 2 * i) + 1;
  Node *out = bz_mul(s, bz_expand_dims(s, bz_with_rank(s, a, rank), bz_ints(&odd)),
                     bz_expand_dims(s, bz_with_rank(s, b, rank), bz_ints(&even)));
  for (int i = 0; i < rank; i++) out = bz_flatten(s, out, i, i + 1);
  return out;
}

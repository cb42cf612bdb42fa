/* Ops that rest on the order of the elements. */
#include "ops/ops.h"

#include "prims/sort.h"

#include <limits.h>
#include <math.h>

Node *bz_arg_reduce_all(Scope *s, Combine combine, Node *x, bool keepdims) {
  Node *position = bz_arg_reduce(s, combine, bz_ravel(s, x), 0, DROP_DIMS);
  return keepdims ? bz_with_rank(s, position, x->rank) : position;
}

Node *bz_topk(Scope *s, Node *x, int k, int axis) {
  int extent = bz_dim(s, x, axis);
  if (k < 0 || k > extent) return bz_fail(s, "cannot take the top %d of %d elements", k, extent);
  if (k > 0 && k < extent && k <= MOST_TOP) return bz_sorted_top(s, x, k, axis);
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

/* ---- Distinct values ---- */

/* For each element of a sorted vector, the int32 place of its value among the distinct ones. */
static Node *places_in(Scope *s, Node *sorted) {
  Node *first = bz_full_like(s, bz_slice_axis(s, sorted, 0, 0, 1), bz_scalar(s, BZ_BOOL, 0), BZ_BOOL);
  Node *differs = bz_not_equal(s, bz_slice_axis(s, sorted, 0, 1, INT_MAX), bz_slice_axis(s, sorted, 0, 0, -1));
  Node *starts_run = bz_concatenate(s, NODES(first, differs), 0);
  return bz_accumulate(s, COMBINE_SUM, starts_run, 0, false, true);
}

Nodes bz_unique_sized(Scope *s, Node *x, int size, Node *fill) {
  bool is_empty = bz_size(s, x) == 0;
  if (size < 0 || size == INT_MAX) bz_fail(s, "the size must be from 0 to %d, got %d", INT_MAX - 1, size);
  if (fill && bz_size(s, fill) != 1)
    bz_fail(s, "the fill_value must be one element, got shape %s", bz_shape_text(s, fill));
  if (is_empty && size && !fill) bz_fail(s, "needs a fill_value to make %d entries from an empty array", size);
  if (bz_failed(s)) return NO_NODES;

  Node *flat = bz_ravel(s, x), *order = bz_argsort(s, flat, 0), *places = places_in(s, bz_take(s, flat, order, 0));
  Node *kept_places = bz_astype(s, bz_minimum(s, places, bz_int_scalar(s, BZ_I32, MAX(size - 1, 0))), BZ_U32);
  Node *inverse = bz_scatter_along_axis(s, COMBINE_REPLACE, bz_zeros_like(s, order), order, kept_places, 0);
  /* Entry i covers the sorted positions from bounds[i] up to bounds[i + 1]. */
  Node *bounds = bz_astype(s, bz_searchsorted(s, places, bz_sequence(s, BZ_I32, 0, 1, size + 1), false), BZ_I32);
  Node *counts = bz_diff(s, bounds, 1, 0), *zero = bz_scalar_like(s, counts, 0);
  Node *starts = bz_where(s, counts, bz_slice_axis(s, bounds, 0, 0, size), zero);
  Node *first = is_empty ? bz_astype(s, starts, BZ_U32) : bz_take(s, order, starts, 0);
  Node *values = is_empty ? bz_astype(s, starts, x->dtype) : bz_take(s, flat, first, 0);
  if (fill) values = bz_where(s, counts, values, bz_astype(s, bz_with_rank(s, fill, 0), x->dtype));
  return bz_join(s, NODES(values, first), NODES(bz_reshape_like(s, inverse, x), counts));
}

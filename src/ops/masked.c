/* Writes to the places that a boolean mask selects. */
#include "ops/ops.h"

bool bz_check_mask(Scope *s, Node *x, Node *mask) {
  if (mask->dtype != BZ_BOOL) bz_fail(s, "the mask must be bool, got %s", bz_dtype_name(mask->dtype));
  for (int axis = 0; axis < mask->rank && !bz_failed(s); axis++)
    if (axis >= x->rank || bz_dim(s, mask, axis) != bz_dim(s, x, axis))
      bz_fail(s, "a mask of shape %s does not match the leading axes of shape %s", bz_shape_text(s, mask),
              bz_shape_text(s, x));
  return !bz_failed(s);
}

/* Puts the items of `source`, in order, at the places where `mask` is set. If they run out, the take fails. */
static Node *spread_over_mask(Scope *s, Node *source, Node *mask) {
  Node *counts = bz_astype(s, bz_ravel(s, mask), BZ_I32);
  Node *positions = bz_mul(s, counts, bz_scan(s, COMBINE_SUM, counts, 0, false, false));
  if (bz_dim(s, source, 0) == 0) { /* Unset places need a dummy item, and set ones must index past it. */
    source = bz_astype(s, bz_sum(s, source, INTS(0), KEEP_DIMS), source->dtype);
    positions = counts;
  }
  return bz_take(s, source, bz_reshape_like(s, positions, mask), 0);
}

Node *bz_masked_scatter(Scope *s, Node *x, Node *mask, Node *source) {
  if (!bz_check_mask(s, x, mask)) return bz_poison();
  int item_rank = x->rank - mask->rank;
  if (source->rank > item_rank + 1)
    return bz_fail(s, "a source of shape %s has too many axes for items with %d", bz_shape_text(s, source), item_rank);
  source = bz_astype(s, source, x->dtype);
  Node *items = source->rank > item_rank ? spread_over_mask(s, source, mask) : source;
  Shape item_axes = bz_axis_range(mask->rank, x->rank);
  return bz_where(s, bz_expand_dims(s, mask, bz_ints(&item_axes)), bz_broadcast_onto(s, items, x), x);
}

/* Writes and matrix products that cover only part of their operands. */
#include "ops/ops.h"

/* ---- Masks of elements ---- */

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

/* ---- Matrix products ---- */

/* Clears or scales each block of `x`. The mask's batch axes broadcast to those of `product`. */
static Node *mask_blocks(Scope *s, Node *x, Node *mask, int block_size, Node *product) {
  if (!mask || bz_failed(s)) return x;
  int rows = bz_dim(s, x, -2), columns = bz_dim(s, x, -1);
  Shape grid = bz_shape(s, product);
  grid.dim[grid.rank - 2] = (int)bz_ceil_div(rows, block_size);
  grid.dim[grid.rank - 1] = (int)bz_ceil_div(columns, block_size);
  bz_broadcast_to(s, mask, bz_ints(&grid)); /* Only a check: a mask that the batch shares is applied once. */
  mask = bz_atleast_2d(s, mask);
  for (int axis = -1; axis >= -2; axis--)
    if (bz_dim(s, mask, axis) != 1)
      mask = bz_slice_axis(s, bz_repeat(s, mask, block_size, axis), axis, 0, axis == -1 ? columns : rows);
  if (mask->dtype == BZ_BOOL) return bz_zero_unless(s, mask, x);
  return bz_mul(s, x, bz_astype(s, mask, x->dtype));
}

Node *bz_block_masked_matmul(Scope *s, Node *a, Node *b, int block_size, BlockMasks masks) {
  Node *plain = bz_matmul(s, a, b);
  if (!masks.out && !masks.left && !masks.right) return plain;
  if (block_size != 32 && block_size != 64) return bz_fail(s, "the block size must be 32 or 64, got %d", block_size);
  Dtype dtype = plain->dtype;
  if (dtype == BZ_C64) return bz_fail(s, "needs real operands, got complex64");
  Node *left = bz_astype(s, bz_atleast_2d(s, a), dtype);
  Node *right = bz_astype(s, b->rank == 1 ? bz_expand_dims(s, b, INTS(1)) : b, dtype);
  Node *outline = bz_matmul(s, left, right);
  left = mask_blocks(s, left, masks.left, block_size, outline);
  right = mask_blocks(s, right, masks.right, block_size, outline);
  return bz_reshape_like(s, mask_blocks(s, bz_matmul(s, left, right), masks.out, block_size, outline), plain);
}

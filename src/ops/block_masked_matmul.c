/* A matrix product with a mask over the blocks of each factor and of the result. */
#include "ops/ops.h"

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

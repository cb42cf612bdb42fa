/* Reading and building the diagonals of matrices. */
#include "ops/ops.h"

#include <limits.h>
#include <stdlib.h>

/* The rows and the columns of the first `count` places on diagonal `k`. */
static Nodes places_on(Scope *s, int k, int count) {
  Node *rows = bz_sequence(s, BZ_I32, k < 0 ? -(double)k : 0, 1, count);
  Node *columns = k == 0 ? rows : bz_sequence(s, BZ_I32, MAX(k, 0), 1, count);
  return bz_join(s, NODES(rows), NODES(columns));
}

Node *bz_diagonal(Scope *s, Node *x, int k, int row_axis, int column_axis) {
  if (x->rank < 2) return bz_fail(s, "needs at least 2 axes, got shape %s", bz_shape_text(s, x));
  row_axis = bz_axis(s, row_axis, x->rank);
  column_axis = bz_axis(s, column_axis, x->rank);
  if (row_axis == column_axis) return bz_fail(s, "needs two different axes, got %d twice", row_axis);
  int64_t rows = (int64_t)bz_dim(s, x, row_axis) + MIN(k, 0), columns = (int64_t)bz_dim(s, x, column_axis) - MAX(k, 0);
  Shape block = {.rank = x->rank};
  for (int i = 0; i < x->rank; i++) block.dim[i] = i == row_axis || i == column_axis ? 1 : WHOLE_AXIS;
  Nodes places = places_on(s, k, (int)MAX(MIN(rows, columns), 0));
  Node *blocks = bz_gather(s, x, places, INTS(row_axis, column_axis), bz_ints(&block));
  return bz_moveaxis(s, bz_squeeze(s, blocks, INTS(1 + row_axis, 1 + column_axis)), 0, -1);
}

Node *bz_diag(Scope *s, Node *x, int k) {
  if (x->rank == 2) return bz_diagonal(s, x, k, 0, 1);
  if (x->rank != 1) return bz_fail(s, "needs a vector or a matrix, got shape %s", bz_shape_text(s, x));
  int count = bz_dim(s, x, 0);
  int64_t side = count + llabs(k);
  if (side > INT_MAX) return bz_fail(s, "diagonal %d needs a matrix that is too large", k);
  Node *zeros = bz_full(s, INTS((int)side, (int)side), bz_scalar_like(s, x, 0), x->dtype);
  return bz_scatter(s, COMBINE_REPLACE, zeros, places_on(s, k, count), INTS(0, 1), bz_expand_dims(s, x, INTS(1, 2)));
}

Node *bz_diagonal_sum(Scope *s, Node *x, int k, int row_axis, int column_axis, Dtype dtype) {
  return bz_sum(s, bz_astype(s, bz_diagonal(s, x, k, row_axis, column_axis), dtype), INTS(-1), DROP_DIMS);
}

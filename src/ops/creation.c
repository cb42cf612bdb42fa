/* Arrays made from a description: constants, ranges, and diagonal and triangular patterns. */
#include "ops/ops.h"

#include <limits.h>
#include <math.h>

Node *bz_full(Scope *s, Ints shape, Node *fill, Dtype dtype) {
  return bz_broadcast_to(s, bz_astype(s, fill, dtype), shape);
}

Node *bz_full_like(Scope *s, Node *like, Node *fill, Dtype dtype) {
  return bz_broadcast_onto(s, bz_astype(s, fill, dtype), like);
}

Node *bz_ones_like(Scope *s, Node *like) { return bz_broadcast_like(s, bz_scalar_like(s, like, 1), like); }

Node *bz_arange(Scope *s, double start, double stop, double step, Dtype dtype) {
  if (dtype == BZ_BOOL) return bz_fail(s, "cannot count in bool");
  if (!isfinite(start) || !isfinite(stop) || !isfinite(step))
    return bz_fail(s, "start, stop and step must be finite, got %g, %g and %g", start, stop, step);
  if (step == 0) return bz_fail(s, "the step cannot be 0");
  double count = fmax(ceil((stop - start) / step), 0);
  if (count > INT_MAX) return bz_fail(s, "%g to %g in steps of %g is too long: %g elements", start, stop, step, count);
  return bz_astype(s, bz_sequence(s, dtype == BZ_C64 ? BZ_F32 : dtype, start, step, (int)count), dtype);
}

/* The diagonal that each position of the last two axes lies on. */
static Node *diagonals_like(Scope *s, Node *like) {
  if (like->rank < 2) return bz_fail(s, "needs at least 2 axes, got shape %s", bz_shape_text(s, like));
  return bz_sub(s, bz_iota_like(s, like, -1), bz_iota_like(s, like, -2));
}

static Node *diagonals(Scope *s, int rows, int columns) {
  return diagonals_like(s, bz_broadcast_to(s, bz_scalar(s, BZ_BOOL, 0), INTS(rows, columns)));
}

Node *bz_eye(Scope *s, int rows, int columns, int k, Dtype dtype) {
  return bz_astype(s, bz_equal(s, diagonals(s, rows, columns), bz_int_scalar(s, BZ_I32, k)), dtype);
}

Node *bz_tri(Scope *s, int rows, int columns, int k, Dtype dtype) {
  return bz_astype(s, bz_less_equal(s, diagonals(s, rows, columns), bz_int_scalar(s, BZ_I32, k)), dtype);
}

Node *bz_tril(Scope *s, Node *x, int k) {
  Node *kept = bz_less_equal(s, diagonals_like(s, x), bz_int_scalar(s, BZ_I32, k));
  return bz_where(s, kept, x, bz_scalar_like(s, x, 0));
}

Node *bz_triu(Scope *s, Node *x, int k) {
  Node *kept = bz_greater_equal(s, diagonals_like(s, x), bz_int_scalar(s, BZ_I32, k));
  return bz_where(s, kept, x, bz_scalar_like(s, x, 0));
}

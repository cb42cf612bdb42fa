/* Running sums, products, extremes and log-sums, and the differences that undo a running sum. */
#include "ops/ops.h"

#include <math.h>

static Node *complex_identity(Scope *s, Combine combine) {
  static const float identities[][2] = {
      [COMBINE_PROD] = {1, 0},
      [COMBINE_MAX] = {-INFINITY, -INFINITY},
      [COMBINE_MIN] = {INFINITY, INFINITY},
      [COMBINE_LOGADDEXP] = {-INFINITY, 0},
  };
  return bz_from_data(s, BZ_C64, NO_INTS, identities[combine]);
}

/* An axis cut in two, in the order that a scan visits it. */
typedef struct {
  Node *early, *late;
} Cut;

static Cut cut(Scope *s, Node *z, int axis, int early_count, bool reverse) {
  int extent = bz_dim(s, z, axis), at = reverse ? extent - early_count : early_count;
  Node *low = bz_slice_axis(s, z, axis, 0, at), *high = bz_slice_axis(s, z, axis, at, extent);
  return reverse ? (Cut){high, low} : (Cut){low, high};
}

static Node *join(Scope *s, Node *early, Node *late, int axis, bool reverse) {
  return bz_concatenate(s, reverse ? NODES(late, early) : NODES(early, late), axis);
}

/* Hillis and Steele's scan: each round merges every element with the one `reach` before it, then doubles the reach. */
static Node *complex_scan(Scope *s, Combine combine, Node *z, int axis, bool reverse, bool inclusive) {
  int extent = bz_dim(s, z, axis);
  for (int64_t reach = 1; reach < extent; reach *= 2) {
    Cut own = cut(s, z, axis, (int)reach, reverse);
    Node *earlier = cut(s, z, axis, extent - (int)reach, reverse).early;
    z = join(s, own.early, bz_combine(s, combine, earlier, own.late), axis, reverse);
  }
  if (inclusive || extent == 0) return z;
  Cut last = cut(s, z, axis, extent - 1, reverse);
  return join(s, bz_broadcast_like(s, complex_identity(s, combine), last.late), last.early, axis, reverse);
}

Node *bz_accumulate(Scope *s, Combine combine, Node *x, int axis, bool reverse, bool inclusive) {
  if (combine == COMBINE_LOGADDEXP) x = bz_to_float(s, x);
  if (combine == COMBINE_SUM && x->dtype == BZ_BOOL) x = bz_astype(s, x, BZ_I32);
  if (x->dtype != BZ_C64) return bz_scan(s, combine, x, axis, reverse, inclusive);
  if (combine != COMBINE_SUM) return complex_scan(s, combine, x, axis, reverse, inclusive);
  return bz_complex(s, bz_scan(s, combine, bz_real(s, x), axis, reverse, inclusive),
                    bz_scan(s, combine, bz_imag(s, x), axis, reverse, inclusive));
}

Node *bz_diff(Scope *s, Node *x, int order, int axis) {
  axis = bz_axis(s, axis, x->rank);
  if (order < 0) return bz_fail(s, "the order cannot be negative, got %d", order);
  if (order == 0) return x;
  int extent = bz_dim(s, x, axis);
  if (order >= extent) return bz_slice_axis(s, x, axis, 0, 0);
  for (; order > 0 && !bz_failed(s); order--, extent--)
    x = bz_sub(s, bz_slice_axis(s, x, axis, 1, extent), bz_slice_axis(s, x, axis, 0, extent - 1));
  return x;
}

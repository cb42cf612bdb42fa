/* Arrays made from a description: constants, ranges, windows, grids, and diagonal and triangular patterns. */
#include "ops/ops.h"

#include <limits.h>
#include <math.h>
#include <string.h>

Node *bz_full(Scope *s, Ints shape, Node *fill, Dtype dtype) {
  return bz_broadcast_to(s, bz_astype(s, fill, dtype), shape);
}

Node *bz_full_like(Scope *s, Node *like, Node *fill, Dtype dtype) {
  return bz_broadcast_onto(s, bz_astype(s, fill, dtype), like);
}

Node *bz_ones_like(Scope *s, Node *like) { return bz_broadcast_like(s, bz_scalar_like(s, like, 1), like); }

Node *bz_arange(Scope *s, double start, double stop, double step, Dtype dtype) {
  if (dtype == BZ_BOOL) return bz_fail(s, "cannot count in bool");
  if (!isfinite(start) || !isfinite(stop))
    return bz_fail(s, "start and stop must be finite, got %g and %g", start, stop);
  if (step == 0 || isnan(step)) return bz_fail(s, "the step cannot be %g", fabs(step));
  if (isinf(step)) /* The first step passes the limit. */
    return bz_full(s, INTS(step > 0 ? start < stop : start > stop), bz_scalar(s, BZ_F64, start), dtype);
  double count = fmax(ceil((stop - start) / step), 0);
  if (count > INT_MAX) return bz_fail(s, "%g to %g in steps of %g is too long: %g elements", start, stop, step, count);
  return bz_astype(s, bz_sequence(s, dtype == BZ_C64 ? BZ_F32 : dtype, start, step, (int)count), dtype);
}

Node *bz_linspace(Scope *s, double start, double stop, int count, bool endpoint, Dtype dtype) {
  if (count < 0) return bz_fail(s, "the number of samples cannot be negative, got %d", count);
  if (count < 2) return bz_full(s, INTS(count), bz_scalar(s, BZ_F64, start), dtype);
  int intervals = count - endpoint;
  double unit = isinf(stop - start) ? 2 : 1; /* Counting in twos keeps the distance from the start finite. */
  Node *steps = bz_sequence(s, BZ_F64, start / unit, (stop / unit - start / unit) / intervals, intervals);
  /* The ends are exact, whatever the step's rounding. */
  Node *first = bz_full(s, INTS(1), bz_scalar(s, BZ_F64, start), dtype);
  Node *last = bz_full(s, INTS(endpoint), bz_scalar(s, BZ_F64, stop), dtype);
  Node *between = bz_slice_axis(s, unit == 1 ? steps : bz_times(s, steps, unit), 0, 1, intervals);
  return bz_concatenate(s, NODES(first, bz_astype(s, between, dtype), last), 0);
}

/* The window's value for t from -1 to 1. With c = cos(pi t), each sum of cosines is edge + (1 + c)(a + b c), which is
 * exact at the ends. */
static Node *window_at(Scope *s, Taper taper, Node *t) {
  static const struct {
    double edge, a, b;
  } sums[] = {[WINDOW_BLACKMAN] = {0, 0.34, 0.16}, [WINDOW_HAMMING] = {0.08, 0.46, 0}, [WINDOW_HANNING] = {0, 0.5, 0}};
  Node *one = bz_scalar_like(s, t, 1);
  if (taper == WINDOW_BARTLETT) return bz_sub(s, one, bz_abs(s, t));
  Node *c = bz_cos(s, bz_times(s, t, M_PI));
  Node *slope = bz_add(s, bz_scalar_like(s, t, sums[taper].a), bz_mul(s, bz_scalar_like(s, t, sums[taper].b), c));
  return bz_add(s, bz_scalar_like(s, t, sums[taper].edge), bz_mul(s, bz_add(s, one, c), slope));
}

Node *bz_window(Scope *s, Taper taper, int count) {
  count = MAX(count, 0);
  Node *t = bz_div(s, bz_sequence(s, BZ_F64, 1 - count, 2, count), bz_scalar(s, BZ_F64, MAX(count - 1, 1)));
  return bz_astype(s, window_at(s, taper, t), BZ_F32);
}

Nodes bz_meshgrid(Scope *s, Nodes coordinates, bool sparse, const char *indexing) {
  bool swaps = strcmp(indexing, "xy") == 0;
  if (!swaps && strcmp(indexing, "ij") != 0) bz_fail(s, "the indexing must be \"xy\" or \"ij\", got \"%s\"", indexing);
  Nodes grids = bz_nodes(s, coordinates.n);
  for (int i = 0; i < grids.n; i++) {
    int axis = swaps && i < 2 && grids.n > 1 ? 1 - i : i;
    grids.v[i] = bz_moveaxis(s, bz_with_rank(s, bz_ravel(s, coordinates.v[i]), grids.n), -1, axis);
  }
  return sparse ? grids : bz_broadcast_arrays(s, grids);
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
  return bz_zero_unless(s, kept, x);
}

Node *bz_triu(Scope *s, Node *x, int k) {
  Node *kept = bz_greater_equal(s, diagonals_like(s, x), bz_int_scalar(s, BZ_I32, k));
  return bz_zero_unless(s, kept, x);
}

/* The normal distribution between two bounds, by inverting its distribution function. */
#include "ops/random/parts.h"

#include <math.h>

/* Away from 0, erf's values are 2^-24 apart in float32. An interval is in the tail if it begins at least TAIL_START
 * from 0, and erf changes across it by less than LEAST_RISE. */
static const double TAIL_START = 1, LEAST_RISE = 0x1p-10;

/* ---- The body of the distribution: MLX's method ---- */

static Node *erf_of_bound(Scope *s, Node *x) { return bz_erf(s, bz_div(s, x, bz_scalar_like(s, x, M_SQRT2))); }

/* The clip keeps a draw that rounds to 1 from becoming infinite, and so landing on a distant bound. */
static Node *from_body(Scope *s, Node *from, Node *to, Node *u) {
  double most = bz_below_one(u->dtype);
  Node *v = bz_clip(s, bz_interpolate(s, from, to, u), bz_scalar_like(s, u, -most), bz_scalar_like(s, u, most));
  return bz_mul(s, bz_scalar_like(s, u, M_SQRT2), bz_erfinv(s, v));
}

/* ---- The upper tail, in terms that do not underflow: the hazard is the density over the mass beyond x ---- */

/* Laplace's continued fraction. It is right to 6 digits from x = 3.3 on, where an interval may first be wide. Nearer
 * to 0 its error is larger, but is all but constant across the narrow intervals that count as tail there. */
static Node *hazard(Scope *s, Node *x) {
  Node *fraction = x;
  for (int term = x->dtype == BZ_F64 ? 24 : 10; term > 0; term--)
    fraction = bz_add(s, x, bz_div(s, bz_scalar_like(s, x, term), fraction));
  return fraction;
}

static Node *halved(Scope *s, Node *x) { return bz_times(s, x, 0.5); }

/* The hazard's integral over a step from `start`: the logarithm of the factor by which the mass beyond falls. */
static Node *cumulative_hazard(Scope *s, Node *start, Node *step, Node *hazard_before, Node *hazard_after) {
  Node *of_density = bz_mul(s, step, bz_add(s, start, halved(s, step)));
  return bz_add(s, of_density, bz_log(s, bz_div(s, hazard_after, hazard_before)));
}

/* The point that has the share `u` of the interval's mass below it. */
static Node *from_tail(Scope *s, Node *start, Node *end, Node *u) {
  /* What lies further is under e^-128 of the mass. A finite width keeps the derivatives finite. */
  Node *width = bz_minimum(s, bz_sub(s, end, start), bz_scalar_like(s, u, 16)), *initial = hazard(s, start);
  Node *total = cumulative_hazard(s, start, width, initial, hazard(s, bz_add(s, start, width)));
  Node *target = bz_neg(s, bz_log1p(s, bz_mul(s, u, bz_expm1(s, bz_neg(s, total)))));
  /* The first guess takes the hazard's slope to be 1. Newton's method then doubles its digits at each round. */
  Node *linear = bz_div(s, target, initial), *half = bz_scalar_like(s, u, 0.5);
  Node *root = bz_sqrt(s, halved(s, bz_add(s, half, bz_div(s, linear, initial))));
  Node *step = bz_div(s, linear, bz_add(s, half, root));
  for (int round = 0; round < 2; round++) {
    Node *slope = hazard(s, bz_add(s, start, step));
    step = bz_sub(s, step, bz_div(s, bz_sub(s, cumulative_hazard(s, start, step, initial, slope), target), slope));
  }
  return bz_add(s, start, step);
}

/* ---- Choosing ---- */

/* Whether constant bounds show that no draw is in a tail. The test has a margin, so that rounding cannot matter. */
static bool is_known_body(const Node *low, const Node *high) {
  double from = bz_known_value(low), to = bz_known_value(high), near = TAIL_START / 2;
  return (from < near && to > -near) || erf(to / M_SQRT2) - erf(from / M_SQRT2) > 2 * LEAST_RISE;
}

/* Replaces the draws `x` whose interval is in a tail. The lower tail is the upper one's mirror image. */
static Node *with_tails(Scope *s, Node *x, Node *low, Node *high, Node *rise, Node *u) {
  Node *is_lower = bz_less(s, high, bz_scalar_like(s, u, 0)), *nearest = bz_scalar_like(s, u, TAIL_START);
  Node *start = bz_where(s, is_lower, bz_neg(s, high), low), *end = bz_where(s, is_lower, bz_neg(s, low), high);
  Node *is_tail = bz_logical_and(s, bz_logical_and(s, bz_less_equal(s, nearest, start), bz_less(s, start, end)),
                                 bz_less(s, rise, bz_scalar_like(s, u, LEAST_RISE)));
  Node *mirrored = bz_sub(s, bz_scalar_like(s, u, bz_below_one(u->dtype)), u);
  /* The other intervals get harmless bounds, so that no NaN reaches their derivatives. */
  Node *y = from_tail(s, bz_where(s, is_tail, start, nearest), bz_where(s, is_tail, end, nearest),
                      bz_where(s, is_lower, mirrored, u));
  return bz_where(s, is_tail, bz_where(s, is_lower, bz_neg(s, y), y), x);
}

/* Half types are drawn in float32, and rounded last. */
Node *bz_random_truncated_normal(Scope *s, Node *key, Ints shape, Dtype dtype, Node *low, Node *high) {
  if (!bz_is_float(dtype)) return bz_fail(s, "draws real floats, not %s", bz_dtype_name(dtype));
  bool is_body = is_known_body(low, high);
  Node *u = bz_unit_uniform(s, key, shape, bz_wide(dtype));
  low = bz_astype(s, low, u->dtype);
  high = bz_astype(s, high, u->dtype);
  Node *from = erf_of_bound(s, low), *to = erf_of_bound(s, high), *x = from_body(s, from, to, u);
  if (!is_body) x = with_tails(s, x, low, high, bz_sub(s, to, from), u);
  return bz_fitted(s, bz_astype(s, bz_maximum(s, bz_minimum(s, x, high), low), dtype), shape);
}

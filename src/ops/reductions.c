/* Reductions, the statistics built on them, and softmax. Half types are rounded once, at the end. */
#include "ops/ops.h"

#include <float.h>
#include <math.h>

/* ---- Complex numbers ---- */

static Node *complex_sum(Scope *s, Node *z, Ints axes, bool keepdims) {
  return bz_complex(s, bz_sum(s, bz_real(s, z), axes, keepdims), bz_sum(s, bz_imag(s, z), axes, keepdims));
}

/* Multiplies the two halves of the axis together until one element is left. */
static Node *complex_prod_axis(Scope *s, Node *z, int axis) {
  int extent = bz_dim(s, z, axis);
  if (extent == 0) return bz_ones_like(s, bz_sum(s, z, INTS(axis), KEEP_DIMS));
  for (; extent > 1; extent -= extent / 2) {
    int half = extent / 2;
    Node *pairs = bz_mul(s, bz_slice_axis(s, z, axis, 0, half), bz_slice_axis(s, z, axis, half, 2 * half));
    z = extent % 2 ? bz_concatenate(s, NODES(pairs, bz_slice_axis(s, z, axis, extent - 1, extent)), axis) : pairs;
  }
  return z;
}

static Node *complex_prod(Scope *s, Node *z, Ints axes, bool keepdims) {
  Shape list = bz_axis_list(bz_axes(s, axes, z->rank));
  for (int i = 0; i < list.rank; i++) z = complex_prod_axis(s, z, list.dim[i]);
  return keepdims ? z : bz_squeeze(s, z, axes);
}

/* The real parts decide, and the imaginary parts break their ties. A NaN in either part spreads. */
static Node *complex_extreme(Scope *s, Combine combine, Node *z, Ints axes, bool keepdims) {
  Node *im = bz_imag(s, z);
  Node *re = bz_where(s, bz_isnan(s, im), im, bz_real(s, z));
  Node *best = bz_reduce(s, combine, re, axes, KEEP_DIMS);
  Node *tied = bz_logical_or(s, bz_equal(s, re, best), bz_isnan(s, re));
  Node *loser = bz_scalar_like(s, im, combine == COMBINE_MAX ? -INFINITY : INFINITY);
  Node *out = bz_complex(s, best, bz_reduce(s, combine, bz_where(s, tied, im, loser), axes, KEEP_DIMS));
  return keepdims ? out : bz_squeeze(s, out, axes);
}

/* ---- Plain reductions ---- */

/* Bool and the narrow integers are summed and multiplied in 32 bits. With no axis to reduce, they stay as they are. */
static Node *widen_integers(Scope *s, Node *x, Ints axes) {
  if (axes.n == 0 || bz_is_inexact(x->dtype) || bz_itemsize(x->dtype) >= 4) return x;
  return bz_astype(s, x, bz_is_unsigned(x->dtype) ? BZ_U32 : BZ_I32);
}

Node *bz_sum(Scope *s, Node *x, Ints axes, bool keepdims) {
  if (x->dtype == BZ_C64) return complex_sum(s, x, axes, keepdims);
  return bz_reduce(s, COMBINE_SUM, widen_integers(s, x, axes), axes, keepdims);
}

Node *bz_prod(Scope *s, Node *x, Ints axes, bool keepdims) {
  if (x->dtype == BZ_C64) return complex_prod(s, x, axes, keepdims);
  return bz_reduce(s, COMBINE_PROD, widen_integers(s, x, axes), axes, keepdims);
}

Node *bz_max(Scope *s, Node *x, Ints axes, bool keepdims) {
  if (x->dtype == BZ_C64) return complex_extreme(s, COMBINE_MAX, x, axes, keepdims);
  return bz_reduce(s, COMBINE_MAX, x, axes, keepdims);
}

Node *bz_min(Scope *s, Node *x, Ints axes, bool keepdims) {
  if (x->dtype == BZ_C64) return complex_extreme(s, COMBINE_MIN, x, axes, keepdims);
  return bz_reduce(s, COMBINE_MIN, x, axes, keepdims);
}

Node *bz_all(Scope *s, Node *x, Ints axes, bool keepdims) {
  return bz_reduce(s, COMBINE_PROD, bz_astype(s, x, BZ_BOOL), axes, keepdims);
}

Node *bz_any(Scope *s, Node *x, Ints axes, bool keepdims) {
  return bz_reduce(s, COMBINE_SUM, bz_astype(s, x, BZ_BOOL), axes, keepdims);
}

Node *bz_count_nonzero(Scope *s, Node *x, Ints axes, bool keepdims) {
  return bz_sum(s, bz_astype(s, bz_astype(s, x, BZ_BOOL), BZ_I32), axes, keepdims);
}

/* ---- Statistics ---- */

/* Undoes `bz_to_wide_float` for the half types. */
static Node *narrow(Scope *s, Node *result, const Node *input) {
  return bz_is_float(input->dtype) ? bz_astype(s, result, input->dtype) : result;
}

Node *bz_plain_mean(Scope *s, Node *x, Ints axes, bool keepdims) {
  return bz_mul(s, bz_sum(s, x, axes, keepdims), bz_number_of_elements(s, x, axes, true, x->dtype));
}

/* Integers and float16 are summed in float32, whose range is far beyond theirs. */
static bool sums_may_overflow(const Node *x) { return bz_is_inexact(x->dtype) && x->dtype != BZ_F16; }

/* Where the sum overflows, a second sum of scaled-down terms is used, which fuses into the same loop. The second sum
 * cannot serve everywhere, since it loses tiny terms to underflow. */
Node *bz_mean(Scope *s, Node *x, Ints axes, bool keepdims) {
  if (x->dtype == BZ_C64)
    return bz_complex(s, bz_mean(s, bz_real(s, x), axes, keepdims), bz_mean(s, bz_imag(s, x), axes, keepdims));
  Node *wide = bz_to_wide_float(s, x), *share = bz_number_of_elements(s, x, axes, true, wide->dtype);
  Node *mean = bz_mul(s, bz_sum(s, wide, axes, KEEP_DIMS), share);
  if (sums_may_overflow(x))
    mean = bz_finite_or(s, mean, bz_mul(s, bz_sum(s, bz_times(s, wide, 0x1p-32), axes, KEEP_DIMS), share));
  return narrow(s, keepdims ? mean : bz_squeeze(s, mean, axes), x);
}

/* ---- Sums of squares ---- */

Node *bz_excess(Scope *s, Node *size, double power) {
  double largest = size->dtype == BZ_F64 ? DBL_MAX : FLT_MAX, limit = pow(largest, 0.75 / power);
  size = bz_minimum(s, bz_stop_gradient(s, size), bz_scalar_like(s, size, largest));
  size = bz_replaced_where(s, bz_is_zero(s, size), 1, size);
  return bz_div(s, size, bz_clip(s, size, bz_scalar_like(s, size, 1 / limit), bz_scalar_like(s, size, limit)));
}

/* An array as real parts, which have been divided by `scale`. The last two may be null. */
typedef struct {
  Node *re, *im, *scale;
} ScaledParts;

static ScaledParts parts_in(Scope *s, Node *x, Dtype dtype) {
  return (ScaledParts){bz_astype(s, x, dtype), x->dtype == BZ_C64 ? bz_astype(s, bz_imag(s, x), dtype) : NULL, NULL};
}

/* `x` as parts whose squares neither overflow nor underflow. A wider dtype does that without a second pass, but float64
 * has no wider dtype, so it is scaled. */
static ScaledParts squarable(Scope *s, Node *x, Ints axes) {
  if (x->dtype != BZ_F64) return parts_in(s, x, x->dtype == BZ_F16 ? BZ_F32 : BZ_F64);
  Node *scale = bz_excess(s, bz_sum(s, bz_abs(s, x), axes, KEEP_DIMS), 2);
  return (ScaledParts){bz_mul(s, x, bz_reciprocal(s, scale)), NULL, scale};
}

static Node *sum_of_squares(Scope *s, ScaledParts x, Ints axes) {
  Node *squares = bz_square(s, x.re);
  return bz_sum(s, x.im ? bz_add(s, squares, bz_square(s, x.im)) : squares, axes, KEEP_DIMS);
}

/* The sum of the squares of deviations from a rounded mean, less what that rounding adds (the corrected two-pass method
 * of Chan, Golub and LeVeque). The correction makes the variance of equal elements 0. */
static Node *squared_deviations(Scope *s, Node *deviations, Ints axes, Node *count) {
  Node *squares = bz_sum(s, bz_square(s, deviations), axes, KEEP_DIMS), *total = bz_sum(s, deviations, axes, KEEP_DIMS);
  Node *excess = bz_minimum(s, bz_mul(s, total, bz_div(s, total, count)), squares);
  return bz_sub(s, squares, bz_stop_gradient(s, bz_zero_unless(s, bz_isfinite(s, excess), excess)));
}

static Node *spread_of(Scope *s, Node *x, Ints axes, Node *count) {
  return squared_deviations(s, bz_sub(s, x, bz_div(s, bz_sum(s, x, axes, KEEP_DIMS), count)), axes, count);
}

static Node *degrees_of_freedom(Scope *s, Node *count, int ddof) {
  return ddof ? bz_maximum(s, bz_plus(s, count, -(double)ddof), bz_scalar_like(s, count, 0)) : count;
}

static Node *variance(Scope *s, ScaledParts x, Ints axes, int ddof) {
  Node *count = bz_number_of_elements(s, x.re, axes, false, x.re->dtype);
  Node *of_real = spread_of(s, x.re, axes, count);
  return bz_div(s, x.im ? bz_add(s, of_real, spread_of(s, x.im, axes, count)) : of_real,
                degrees_of_freedom(s, count, ddof));
}

/* The variance of real floats of any size. The pass that finds the mean also finds the peak. Under a large peak the
 * deviations are shrunk, so that the sum of their squares fits. Beyond `coarse` the square of a single rounding error
 * overflows, so only equal elements have a finite variance, and the peak is their exact mean. */
static Node *variance_at_any_size(Scope *s, Node *x, Ints axes, int ddof) {
  double large = x->dtype == BZ_F64 ? 0x1p480 : 0x1p40, coarse = x->dtype == BZ_F64 ? 0x1p564 : 0x1p87;
  Node *count = bz_number_of_elements(s, x, axes, false, x->dtype);
  Node *mean = bz_div(s, bz_sum(s, x, axes, KEEP_DIMS), count);
  Node *peak = bz_stop_gradient(s, bz_max(s, bz_abs(s, x), axes, KEEP_DIMS));
  Node *signed_peak = bz_copysign(s, peak, bz_stop_gradient(s, mean));
  Node *centre = bz_where(s, bz_less(s, bz_abs(s, mean), bz_scalar_like(s, x, coarse)), mean, signed_peak);
  Node *is_large = bz_greater(s, peak, bz_scalar_like(s, x, large));
  Node *factor = bz_replaced_where(s, is_large, 0x1p-32, bz_scalar_like(s, x, 1));
  Node *total = squared_deviations(s, bz_mul(s, bz_sub(s, x, centre), factor), axes, count);
  Node *freedom = degrees_of_freedom(s, count, ddof);
  /* Derivatives through the shrinking would overflow. Halved, a deviation cannot. */
  Node *half_deviations = bz_sub(s, bz_times(s, x, 0.5), bz_times(s, bz_mean(s, x, axes, KEEP_DIMS), 0.5));
  Node *slopes = bz_mul(s, half_deviations, bz_div(s, bz_scalar_like(s, x, 4), freedom));
  return bz_with_slopes(s, bz_div(s, bz_div(s, total, freedom), bz_square(s, factor)), x, slopes);
}

/* sqrt(square) times any scale. Like abs, it has the slope 0 at the origin, where the root's infinite slope would make
 * the gradient NaN. */
static Node *scaled_root(Scope *s, Node *square, Node *scale) {
  Node *origin = bz_is_zero(s, square);
  Node *root = bz_sqrt(s, bz_replaced_where(s, origin, 1, square));
  return bz_where(s, origin, bz_scalar_like(s, square, 0), scale ? bz_mul(s, root, scale) : root);
}

static Node *real_result(Scope *s, Node *result, const Node *input, Ints axes, bool keepdims) {
  result = bz_astype(s, result, bz_is_float(input->dtype) ? input->dtype : BZ_F32);
  return keepdims ? result : bz_squeeze(s, result, axes);
}

/* An empty axis has no peak, so needs a shortcut. Only an empty array is pinned: a trace of the general case fails on
 * an empty axis, and compile then traces again. */
static bool is_empty(Scope *s, Node *x) { return x->size == 0 && bz_size(s, x) == 0; }

Node *bz_var(Scope *s, Node *x, Ints axes, bool keepdims, int ddof) {
  bool needs_float64 = x->dtype == BZ_F64 || (bz_is_integer(x->dtype) && bz_itemsize(x->dtype) >= 4);
  ScaledParts parts = parts_in(s, x, needs_float64 ? BZ_F64 : BZ_F32);
  if (!sums_may_overflow(x) || is_empty(s, x)) return real_result(s, variance(s, parts, axes, ddof), x, axes, keepdims);
  Node *of_real = variance_at_any_size(s, parts.re, axes, ddof);
  return real_result(s, parts.im ? bz_add(s, of_real, variance_at_any_size(s, parts.im, axes, ddof)) : of_real, x, axes,
                     keepdims);
}

Node *bz_std(Scope *s, Node *x, Ints axes, bool keepdims, int ddof) {
  ScaledParts parts = squarable(s, x, axes);
  return real_result(s, scaled_root(s, variance(s, parts, axes, ddof), parts.scale), x, axes, keepdims);
}

Node *bz_euclidean_norm(Scope *s, Node *x, Ints axes, bool keepdims) {
  ScaledParts parts = squarable(s, x, axes);
  return real_result(s, scaled_root(s, sum_of_squares(s, parts, axes), parts.scale), x, axes, keepdims);
}

/* ---- Exponentials ---- */

/* Shifting by the peak keeps exp in range. The result does not depend on the shift, so neither does its gradient. */
static Node *peak_of(Scope *s, Node *x, Ints axes) {
  return bz_stop_gradient(s, bz_max(s, bz_real(s, x), axes, KEEP_DIMS));
}

static Node *shares_of(Scope *s, Node *weights, Node *total, Ints axes) {
  return bz_probabilities(s, bz_mul(s, weights, bz_reciprocal(s, total)), axes);
}

Node *bz_logsumexp(Scope *s, Node *x, Ints axes, bool keepdims) {
  Node *wide = bz_to_wide_float(s, x);
  /* An infinite peak would give inf - inf, so it shifts by 0. */
  Node *peak = peak_of(s, wide, axes), *one = bz_scalar_like(s, peak, 1);
  Node *shift = bz_zero_unless(s, bz_isfinite(s, peak), peak);
  Node *weights = bz_exp(s, bz_sub(s, wide, shift));
  /* A fully masked row gets its -inf from the peak: its total, 0, would make the gradient NaN. */
  Node *total = bz_where(s, bz_isneginf(s, peak), one, bz_sum(s, weights, axes, KEEP_DIMS));
  Node *out = bz_add(s, peak, bz_log(s, total));
  /* A row with inf has no gradient. Dividing by its total would leave a false 0. */
  total = bz_replaced_where(s, bz_isposinf(s, peak), NAN, total);
  out = narrow(s, bz_with_slopes(s, out, wide, shares_of(s, weights, total, axes)), x);
  return keepdims ? out : bz_squeeze(s, out, axes);
}

Node *bz_softmax(Scope *s, Node *x, Ints axes) {
  bz_axes(s, axes, x->rank);
  if (is_empty(s, x)) return bz_to_float(s, x);
  Node *wide = bz_to_wide_float(s, x);
  Node *weights = bz_exp(s, bz_sub(s, wide, peak_of(s, wide, axes)));
  return narrow(s, shares_of(s, weights, bz_sum(s, weights, axes, KEEP_DIMS), axes), x);
}

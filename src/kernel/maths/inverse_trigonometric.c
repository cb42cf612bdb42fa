/* The inverse sine, cosine and tangent. Each is a multiple of pi / 4 plus the series of an argument up to 1/2. */
#include "kernel/maths/maths.h"

/* |m pi / 4 + angle|, for a whole m up to 4. The leading part of pi is cut short, so that its product with m is exact.
 */
static V from_octant(V m, DoubleWord angle) {
  DoubleWord octant = v_shortened(m, (Irrational){bz_pi.nearest / 4, bz_pi.rest / 4}, (int)v_fraction_bits(m) - 2);
  DoubleWord sum = v_fast_two_sum(angle.high, v_mul(m, octant.high));
  return v_abs(v_add(sum.high, v_add(sum.low, v_fma(m, octant.low, angle.low))));
}

/* ---- The inverse sine and cosine ---- */

static V is_outer(V x) { return v_less(v_const(x, 0.5), v_abs(x)); }

/* asin |x| up to 1/2. Beyond, acos |x|, which is 2 asin sqrt((1 - |x|) / 2). */
static DoubleWord angle_from_nearer_axis(V x) {
  /* (asin s - s) / s^3, in s^2 <= 1/4; relative error of asin. */
  static const float narrow[] = {0.166666597f,  0.0750051811f, 0.044514589f,
                                 0.0318256803f, 0.0143758226f, 0.0375988483f};
  static const double wide[] = {
      0.16666666666666763,  0.07499999999970208,   0.04464285717513622,  0.030381942683934623, 0.022372215631509342,
      0.01735160085918606,  0.013980950075723095,  0.011397882311502485, 0.010785876882763,    0.0036856684686099785,
      0.021756800792056746, -0.021067472413200353, 0.03267058145596786};
  V a = v_abs(x), outer = is_outer(x), two = v_const(x, 2), chord_squared = v_fma(a, v_const(x, -2), two);
  DoubleWord chord = v_precise_sqrt((DoubleWord){chord_squared, v_const(x, 0)});
  V lead = v_select(outer, chord.high, a);
  V square = v_select(outer, v_mul(chord_squared, v_const(x, 0.25)), v_mul(a, a));
  V tail = SERIES(square, narrow, wide);
  return (DoubleWord){lead, v_fma(v_mul(lead, square), tail, v_and(chord.low, outer))};
}

V v_asin(V x) {
  DoubleWord angle = angle_from_nearer_axis(x);
  return v_or(from_octant(v_and(v_const(x, -2), is_outer(x)), angle), v_sign_bit(x));
}

V v_acos(V x) {
  DoubleWord angle = angle_from_nearer_axis(x);
  V sign = v_sign_bit(x), outer_octant = v_and(v_const(x, 4), v_less(x, v_const(x, 0)));
  V octant = v_select(is_outer(x), outer_octant, v_const(x, -2));
  return from_octant(octant, (DoubleWord){v_xor(angle.high, sign), v_xor(angle.low, sign)});
}

/* ---- The inverse tangent ---- */

/* |m pi / 4 + atan(rise / run)|, for 0 <= rise <= run. A ratio above 1/2 is measured from the diagonal instead. The
 * ratio counts as 0 where `vanishes` is set. */
static V arctangent(V m, V rise, V run, V vanishes) {
  /* (atan t - t) / t^3, in t^2 <= 1/4; relative error of atan. */
  static const float narrow[] = {-0.33333236f, 0.199942932f, -0.141758248f, 0.101639278f, -0.0513906218f};
  static const double wide[] = {-0.3333333333333299,  0.19999999999904614, -0.14285714276516243, 0.11111110665102406,
                                -0.09090896375955428, 0.07692075877181587, -0.06663829790302485, 0.05858422942481446,
                                -0.05122533372876647, 0.04187923021550163, -0.02745681410396505, 0.010131563816378482};
  V steep = v_less(run, v_add(rise, rise)), across = v_sub(rise, v_and(run, steep)); /* Exact. */
  DoubleWord along = v_fast_two_sum(v_and(rise, steep), run);
  V inverse = v_zero_where(vanishes, v_div(v_const(run, 1), along.high));
  V t = v_mul(across, inverse), minus_t = v_neg(t), square = v_mul(t, t);
  V missed = v_mul(v_fma(minus_t, along.low, v_fma(minus_t, along.high, across)), inverse);
  V tail = v_fma(t, SERIES(square, narrow, wide), v_neg(missed)); /* The slope of atan is 1 - t^2 + ... */
  return from_octant(v_add(m, v_and(v_const(m, 1), steep)), (DoubleWord){t, v_fma(square, tail, missed)});
}

V v_atan(V x) {
  V one = v_const(x, 1), a = v_at_most(v_abs(x), 0x1p60), m = v_and(v_const(x, -2), v_less(one, a));
  V never = v_int(v_as_bits(x), 0);
  return v_or(arctangent(m, v_binary(IR_MIN, one, a), v_binary(IR_MAX, one, a), never), v_sign_bit(x));
}

/* Both sides are scaled toward the middle of the range, where their sum, its reciprocal and the remainder of their
 * ratio are all normal numbers. A side that underflows there is too small for the result to show it. */
V v_atan2(V y, V x) {
  int bias = v_exponent_bias(x), shift = (int)v_fraction_bits(x) + 17;
  V a = v_abs(y), b = v_abs(x);
  V larger = v_binary(IR_MAX, a, b), smaller = v_binary(IR_MIN, b, a); /* A NaN goes to one or the other. */
  V is_low = v_less(larger, v_const(x, ldexp(1, bias / 2 + 1)));
  V scale = v_select(is_low, v_const(x, ldexp(1, shift)), v_const(x, ldexp(1, -shift)));
  V rise = v_at_most(v_mul(smaller, scale), ldexp(1, bias - 2));
  V run = v_at_least(v_at_most(v_mul(larger, scale), ldexp(1, bias - 2)), ldexp(1, 1 - bias));
  V minus_two = v_const(x, -2), from_y_axis = v_xor(minus_two, v_sign_bit(x));
  V m = v_select(v_less(b, a), from_y_axis, v_sub(minus_two, from_y_axis));
  return v_or(arctangent(m, rise, run, v_equal(larger, v_const(x, INFINITY))), v_sign_bit(y));
}

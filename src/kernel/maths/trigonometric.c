/* The sine, the cosine and the tangent. For the same angle the first two have all but their last few instructions in
 * common. */
#include "kernel/maths/maths.h"

/* Up to this angle, three floats hold enough digits of pi. Larger angles are left to the maths library. */
static double largest_reduced_angle(V x) { return v_is_single(x) ? 0x1p17 : 0x1p40; }

/* a = n pi / 2 + r, with |r| <= pi / 4 or a little more. The low bits of `quadrant` hold n. */
static DoubleWord reduce_by_right_angles(V a, V *quadrant) {
  static const double narrow[] = {-0x1.921fb6p0, 0x1.777a5cp-25, 0x1.ee59dap-50};
  static const double wide[] = {-0x1.921fb54442d18p0, -0x1.1a62633145c07p-54, 0x1.f1976b7ed8fbcp-110};
  const double *step = v_is_single(a) ? narrow : wide; /* -pi / 2, in three parts. */
  V rounder = v_rounder(a, 0), rounded = v_fma(a, v_const(a, M_2_PI), rounder), n = v_sub(rounded, rounder);
  *quadrant = v_as_bits(rounded);
  V first = v_fma(n, v_const(a, step[0]), a); /* Exact. */
  DoubleWord second = v_two_product(n, v_const(a, step[1]));
  DoubleWord r = v_fast_two_sum(second.high, first);
  return (DoubleWord){r.high, v_add(r.low, v_fma(n, v_const(a, step[2]), second.low))};
}

static V is_odd(V quadrant) {
  V one = v_int(quadrant, 1);
  return v_equal(v_and(quadrant, one), one);
}

static V small_sin(DoubleWord r) {
  /* (sin r - r) / r^3, in r^2 <= 0.63. */
  static const float narrow[] = {-0.166666672f, 0.00833333191f, -0.000198400361f, 2.7243409e-06f};
  static const double wide[] = {-0.16666666666666666,  0.008333333333333097,    -0.00019841269841052085,
                                2.755731912659137e-06, -2.5052085297746076e-08, 1.6056168663507088e-10,
                                -7.481211435835317e-13};
  V square = v_mul(r.high, r.high), tail = SERIES(square, narrow, wide);
  V low = v_is_single(square) ? r.low : v_fma(v_mul(square, v_const(square, -0.5)), r.low, r.low); /* Times cos r. */
  return v_add(r.high, v_fma(v_mul(square, r.high), tail, low));
}

static V small_cos(DoubleWord r) {
  /* (cos r - 1 + r^2 / 2) / r^4, in r^2 <= 0.63. */
  static const float narrow[] = {0.0416666642f, -0.0013888278f, 2.45425636e-05f};
  static const double wide[] = {0.041666666666666595,   -0.0013888888888873387, 2.4801587289039552e-05,
                                -2.755731422764759e-07, 2.08757066041993e-09,   -1.1358793934981925e-11};
  V square = v_mul(r.high, r.high), tail = SERIES(square, narrow, wide);
  V slope = v_mul(r.high, v_const(square, -0.5));
  DoubleWord lead = v_exact_fma(slope, r.high, v_const(square, 1));
  V low = v_fma(slope, v_add(r.low, r.low), lead.low);
  return v_add(lead.high, v_fma(v_mul(square, square), tail, low));
}

/* The sine of |x| plus some right angles. */
static V shifted_sin(V x, unsigned right_angles) {
  V quadrant;
  DoubleWord r = reduce_by_right_angles(v_abs(x), &quadrant);
  V sine = small_sin(r), cosine = small_cos(r), odd = is_odd(quadrant);
  V y = right_angles % 2 ? v_select(odd, sine, cosine) : v_select(odd, cosine, sine);
  if (right_angles) quadrant = v_add(quadrant, v_int(quadrant, right_angles));
  return v_xor(y, v_sign_bit(v_as(v_shl(quadrant, 8 * (unsigned)bz_lane_size(x.type) - 2), x.type)));
}

/* tan r, or -1 / tan r where `turned` is set, which is the tangent a right angle further on. */
static V small_tan(DoubleWord r, V turned) {
  /* (tan r - r) / r^3, in r^2 <= 0.63 and 0.618; relative error of tan. */
  static const float narrow[] = {0.333333552f,  0.133324832f,    0.0540798306f, 0.0211811643f,
                                 0.0110942526f, -0.00023481762f, 0.00453502871f};
  static const double wide[] = {0.33333333333333387,    0.13333333333324612,    0.053968253973251744,
                                0.021869488390764958,   0.008863238047830227,   0.0035920996843635256,
                                0.0014560533616409476,  0.0005888285334156359,  0.00024387058850795987,
                                8.327328589338992e-05,  6.770943761855985e-05,  -2.6213242398505657e-05,
                                4.9091413201966134e-05, -2.448671840875603e-05, 9.84377174155909e-06};
  DoubleWord square = v_two_product(r.high, r.high), cube = v_two_product(square.high, r.high);
  V tail = SERIES(square.high, narrow, wide);
  DoubleWord y = v_exact_fma(cube.high, tail, r.high);
  V low = v_fma(v_fma(square.low, r.high, cube.low), tail, y.low);
  low = v_add(low, v_fma(v_mul(y.high, y.high), r.low, r.low)); /* The slope is 1 + tan^2. */
  V q = v_div(v_const(low, -1), y.high), excess = v_fma(q, low, v_fma(q, y.high, v_const(low, 1)));
  return v_select(turned, v_fma(q, excess, q), v_add(y.high, low));
}

/* ---- Huge angles, by Payne and Hanek's reduction, in float64 so that results round as the CPU's library's do ---- */

/* 64 bits of 2 / pi, from `place` on, counting from 32 before its point. A shift by a negative count gives 0. */
static V bits_of_two_over_pi(V place) {
  static const uint64_t words[] = {0xA2F9836E, 0x4E441529FC2757D1, 0xF534DDC0DB629599, 0x3C439041FE5163AB};
  V bits = v_int(place, 0);
  for (uint64_t k = 0; k < COUNT(words); k++) {
    V word = v_int(place, words[k]), start = v_int(place, 64 * k);
    bits = v_or(bits, v_or(v_binary(IR_SHL, word, v_sub(place, start)), v_binary(IR_SHR, word, v_sub(start, place))));
  }
  return bits;
}

/* |x| in 2^64ths of a turn. Earlier bits of 2 / pi would add whole turns, and later ones nothing. */
static V part_of_turn(V x) {
  V bits = v_convert(v_as_bits(v_abs(x)), LANE_U64);
  V digits = v_or(v_and(bits, v_int(bits, 0x7fffff)), v_int(bits, 0x800000));
  V place = v_sub(v_shr(bits, 23), v_int(bits, 120));
  V low = v_shr(bits_of_two_over_pi(v_add(place, v_int(place, 64))), 32);
  return v_add(v_mul(digits, bits_of_two_over_pi(place)), v_shr(v_mul(digits, low), 32));
}

/* Taylor's series for cos r, with `first` 0, or for sin r / r, with 1. */
static V circle_series(V square, int first) {
  double series[9] = {1};
  for (int k = 1; k < (int)COUNT(series); k++) series[k] = -series[k - 1] / ((2 * k + first) * (2 * k + first - 1));
  return POLYNOMIAL(square, series);
}

V v_of_huge_angle(MathFunction function, V x) {
  V part = part_of_turn(x), rest = v_convert(v_as(v_shl(part, 2), LANE_I64), LANE_F64);
  V quadrant = v_shr(v_add(part, v_int(part, (uint64_t)(function == MATH_cos ? 3 : 1) << 61)), 62);
  V r = v_mul(rest, v_const(rest, 0x1p-64 * M_PI_2)), square = v_mul(r, r);
  V y = v_select(is_odd(quadrant), circle_series(square, 0), v_mul(r, circle_series(square, 1)));
  y = v_convert(v_xor(y, v_sign_bit(v_as(v_shl(quadrant, 62), LANE_F64))), LANE_F32);
  return v_add(function == MATH_sin ? v_xor(y, v_sign_bit(x)) : y, v_sub(x, x)); /* NaN for an infinity. */
}

static V unless_huge(MathFunction function, V x, V y) {
  return v_call_where(v_less(v_const(x, largest_reduced_angle(x)), v_abs(x)), function, x, y);
}

V v_sin(V x) {
  V of_magnitude = shifted_sin(x, 0);
  return unless_huge(MATH_sin, x, v_xor(of_magnitude, v_sign_bit(x)));
}

V v_cos(V x) { return unless_huge(MATH_cos, x, shifted_sin(x, 1)); }

V v_tan(V x) {
  V quadrant;
  DoubleWord r = reduce_by_right_angles(v_abs(x), &quadrant);
  return unless_huge(MATH_tan, x, v_xor(small_tan(r, is_odd(quadrant)), v_sign_bit(x)));
}

/* cot(pi x) = -tan(pi x + pi / 2). Whole and half turns come off x exactly. */
V v_cot_pi(V x) {
  V part = v_sub(x, v_unary(IR_RINT, x)), halves = v_unary(IR_RINT, v_add(part, part));
  V rest = v_fma(halves, v_const(x, -0.5), part);
  DoubleWord pi = v_irrational(x, bz_pi), r = v_two_product(rest, pi.high);
  r.low = v_fma(rest, pi.low, r.low);
  return v_neg(small_tan(r, v_equal(halves, v_const(x, 0))));
}

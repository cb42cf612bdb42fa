/* Powers. Common exponents have formulas, which the general power uses too, so that the two give the same bits. */
#include "kernel/maths/maths.h"

/* a b + correction, rounded once. At zeros and infinities a correction is not finite, and is not needed. */
static V corrected(V a, V b, V correction) {
  V finite = v_less(v_abs(correction), v_const(a, INFINITY));
  return v_fma(a, b, v_and(correction, finite));
}

static V cube(V x) {
  if (!v_is_float(x)) return v_mul(v_mul(x, x), x);
  DoubleWord square = v_two_product(x, x);
  return corrected(square.high, x, v_mul(square.low, x));
}

static V fourth_power(V x) {
  if (!v_is_float(x)) return v_mul(v_mul(x, x), v_mul(x, x));
  DoubleWord square = v_two_product(x, x);
  return corrected(square.high, square.high, v_mul(square.low, v_add(square.high, square.high)));
}

static V reciprocal(V x) { return v_div(v_const(x, 1), x); }
/* The relative error of reciprocal(x). */
static V reciprocal_error(V x) {
  V r = reciprocal(x);
  return v_fma(r, v_neg(x), v_const(x, 1));
}

static V inverse_square(V x) {
  V r = reciprocal(x), error = v_mul(r, reciprocal_error(x));
  return corrected(r, r, v_mul(error, v_add(r, r)));
}

/* As in C's pow, -0 and -infinity count as positive when the exponent is a fraction. */
static V radicand(V x) {
  V sum = v_add(x, v_const(x, 0)), infinity = v_const(x, INFINITY);
  return v_select(v_equal(v_abs(x), infinity), infinity, sum);
}

static V root(V x) { return v_unary(IR_SQRT, radicand(x)); }

/* The relative error of r = 1 / root(x), which is half of 1 - x r^2. */
static V inverse_root_error(V x) {
  V r = reciprocal(root(x));
  DoubleWord product = v_two_product(x, r);
  V excess = v_fma(product.low, r, v_fma(product.high, r, v_const(x, -1)));
  return v_mul(excess, v_const(x, -0.5));
}

static V inverse_root(V x) {
  V r = reciprocal(root(x)), correction = v_mul(r, inverse_root_error(x));
  return corrected(r, v_const(x, 1), correction);
}

static V inverse_root_cubed(V x) {
  V a = v_abs(reciprocal(x)), b = reciprocal(root(x)), error = reciprocal_error(x);
  error = v_add(error, inverse_root_error(x));
  return corrected(a, b, v_mul(a, v_mul(b, error)));
}

V v_common_power(V x, int halves) {
  switch (halves) {
  case -4: return inverse_square(x);
  case -3: return inverse_root_cubed(x);
  case -2: return reciprocal(x);
  case -1: return inverse_root(x);
  case 0: return v_const(x, 1);
  case 1: return root(x);
  case 2: return x;
  case 4: return v_mul(x, x);
  case 6: return cube(x);
  default: return fourth_power(x);
  }
}

static V is_whole(V x) { return v_equal(v_unary(IR_RINT, x), x); }

/* e^(y log |x|), with the signs and the special values of C's pow. */
V v_uncommon_power(V x, V y) {
  V zero = v_const(x, 0), a = v_abs(x);
  DoubleWord log = v_precise_log(a), product = v_two_product(y, log.high);
  product.low = v_fma(y, log.low, product.low);
  V magnitude = v_precise_exp(product), one = v_const(x, 1);
  magnitude = v_select(v_equal(a, one), one, magnitude);
  V whole = is_whole(y), odd = v_zero_where(is_whole(v_mul(y, v_const(y, 0.5))), whole);
  V negative = v_less(x, zero), finite = v_less(a, v_const(a, INFINITY));
  V undefined = v_zero_where(whole, v_and(negative, finite));
  return v_select(undefined, v_const(x, NAN), v_or(magnitude, v_and(v_sign_bit(x), odd)));
}

/* By squaring, for the exponents below the width. A larger one overflows unless the base is 0, 1 or -1, so it is rare.
 */
static V integer_power(V x, V exponent) {
  Lane bits = bz_lane_bits(x.type);
  unsigned width = 8 * (unsigned)bz_lane_size(x.type);
  V power = v_int(x, 1), square = x;
  for (unsigned bit = 1; bit < width; bit *= 2, square = v_mul(square, square))
    power = v_select(v_equal(v_and(exponent, v_int(x, bit)), v_int(x, 0)), power, v_mul(power, square));
  V is_rare = v_less(v_bits(x.ir, bits, width - 1), v_as(exponent, bits));
  return v_select(is_rare, v_add_inst(x.ir, (Inst){IR_POW, x.type, x.type, {x.id, exponent.id, is_rare.id}, .bits = 0}),
                  power);
}

V v_power(V x, V exponent) {
#define LIST_HALVES(name, halves) halves,
  static const int common[] = {BZ_COMMON_POWERS(LIST_HALVES)};
  if (!v_is_float(x)) return integer_power(x, exponent);
  V y = v_uncommon_power(x, exponent);
  for (size_t i = 0; i < COUNT(common); i++) {
    V formula = v_common_power(x, common[i]);
    y = v_select(v_equal(exponent, v_const(x, common[i] / 2.0)), formula, y);
  }
  return y;
}

/* Both sides are divided by a power of two near the larger, so that no square that matters leaves the range. */
static V double_hypot(V x, V y) {
  V a = v_abs(x), b = v_abs(y), infinity = v_const(x, INFINITY);
  V larger = v_binary(IR_MAX, a, b), smaller = v_binary(IR_MIN, b, a); /* A NaN goes to one or the other. */
  V unit = v_and(v_at_least(v_at_most(larger, 0x1p1022), 0x1p-1022), infinity);
  V inverse = v_as(v_sub(v_as_bits(v_const(x, 0x1p1023)), v_as_bits(unit)), LANE_F64);
  larger = v_mul(larger, inverse);
  smaller = v_mul(smaller, inverse);
  DoubleWord square = v_two_product(larger, larger), sum = v_exact_fma(smaller, smaller, square.high);
  V root = v_rounded(v_precise_sqrt((DoubleWord){sum.high, v_add(sum.low, square.low)}));
  return v_mul(root, unit);
}

/* In float64 the squares are exact and in range. */
static V single_hypot(V x, V y) {
  V a = v_convert(x, LANE_F64), b = v_convert(y, LANE_F64);
  return v_convert(v_unary(IR_SQRT, v_fma(a, a, v_mul(b, b))), LANE_F32);
}

/* An infinite side wins over a NaN. */
V v_hypot(V x, V y) {
  V infinity = v_const(x, INFINITY), length = v_is_single(x) ? single_hypot(x, y) : double_hypot(x, y);
  V is_infinite = v_equal(v_abs(x), infinity);
  return v_select(v_or(is_infinite, v_equal(v_abs(y), infinity)), infinity, length);
}

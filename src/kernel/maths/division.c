/* Integers are divided by multiplying with a float's reciprocal. The reciprocal depends on the divisor alone, so it
 * leaves the loop when the divisor is invariant. */
#include "kernel/maths/division.h"

#include "kernel/maths/series.h"

#include <float.h>

static V is_zero(V x) { return v_equal(x, v_const(x, 0)); }
static V is_negative(V x) { return v_less(x, v_const(x, 0)); }

/* ---- Unsigned integers as float64, by way of their bits, since few processors convert them ---- */

static V two_to_the(V like, int exponent) { return v_const(v_as(like, LANE_F64), ldexp(1, exponent)); }

/* n 2^scale, for n < 2^52. */
static V scaled_double(V n, int scale) {
  V base = two_to_the(n, 52 + scale);
  return v_sub(v_or(base, n), base);
}

static V nearest_double(V n) {
  return v_add(scaled_double(v_shr(n, 32), 32), scaled_double(v_and(n, v_int(n, UINT32_MAX)), 0));
}

/* The whole part of 0 <= x < 2^52, in the low 52 bits. */
static V whole_bits(V x) { return v_as_bits(v_add(v_unary(IR_FLOOR, x), two_to_the(x, 52))); }

/* ---- Integers ---- */

/* numerator / b, and 0 for a divisor of 0. */
static V reciprocal(double numerator, V b) { return v_zero_where(is_zero(b), v_div(v_const(b, numerator), b)); }

/* A ratio of integers is either whole or at least 1 / |b| from a whole number. So where floats have bits to spare, a
 * bias that outweighs the rounding errors but stays below 1 / |b| makes the rounded product exact. */
static V small_quotient(V a, V b, Lane real, QuotientRounding rounding) {
  V x = v_convert(v_as(a, LANE_I32), real), y = v_convert(v_as(b, LANE_I32), real);
  if (rounding == TOWARD_ZERO)
    return v_convert(v_mul(x, reciprocal(1 + ldexp(4, -(int)v_fraction_bits(x)), y)), LANE_I32);
  V inverse = reciprocal(1, y), bias = v_mul(v_abs(inverse), v_const(y, 0.5));
  return v_convert(v_unary(IR_FLOOR, v_fma(x, inverse, bias)), LANE_I32);
}

/* Biased as in small_quotient. */
static V uint32_quotient(V a, V b) {
  V inverse = reciprocal(1 + 0x1p-50, scaled_double(v_convert(b, LANE_U64), 0));
  return v_convert(whole_bits(v_mul(scaled_double(v_convert(a, LANE_U64), 0), inverse)), LANE_U32);
}

/* Long division in two digits of 32 bits. The reciprocal is biased down, so neither digit is too large and no remainder
 * wraps. The second digit makes up what the first lacks, and itself lacks at most 1. */
static V uint64_quotient(V a, V b) {
  V inverse = reciprocal(1 - 0x1p-50, nearest_double(b));
  V high = v_shl(whole_bits(v_mul(scaled_double(v_shr(a, 12), 12 - 32), inverse)), 32);
  V rest = v_sub(a, v_mul(high, b));
  V low = v_xor(whole_bits(v_mul(nearest_double(rest), inverse)), two_to_the(a, 52));
  V short_by_one = v_less(v_sub(b, v_int(b, 1)), v_sub(rest, v_mul(low, b))); /* Never for a divisor of 0. */
  return v_sub(v_add(high, low), short_by_one);
}

/* A negative ratio rounds down to ~((|a| - 1) / |b|). A set mask is -1. */
static V int64_quotient(V a, V b, QuotientRounding rounding) {
  V negative = is_negative(v_xor(a, b)), x = v_as_bits(v_abs(a)), y = v_as_bits(v_abs(b));
  if (rounding == TOWARD_ZERO) return v_sub(v_xor(uint64_quotient(x, y), negative), negative);
  negative = v_zero_where(v_or(is_zero(a), is_zero(b)), negative);
  return v_xor(uint64_quotient(v_add(x, negative), y), negative);
}

static V integer_quotient(V a, V b, Dtype dtype, QuotientRounding rounding) {
  switch (dtype) {
  case BZ_U64: return uint64_quotient(a, b);
  case BZ_I64: return int64_quotient(a, b, rounding);
  case BZ_U32: return uint32_quotient(a, b);
  case BZ_I32: return small_quotient(a, b, LANE_F64, rounding);
  default: return small_quotient(a, b, LANE_F32, bz_is_signed(dtype) ? rounding : TOWARD_ZERO);
  }
}

/* ---- Floats ---- */

/* Rounding the ratio to a float may overshoot by one. What is left over then opposes the divisor. */
static V float_quotient(V a, V b, QuotientRounding rounding) {
  V ratio = v_div(a, b), zero = v_const(a, 0);
  if (rounding == TOWARD_ZERO) return v_or(v_unary(IR_FLOOR, v_abs(ratio)), v_sign_bit(ratio));
  V whole = v_unary(IR_FLOOR, ratio), rest = v_fma(v_neg(whole), b, a);
  V overshoots = v_less(v_xor(rest, v_sign_bit(b)), zero);
  return v_select(overshoots, v_sub(whole, v_const(a, 1)), whole);
}

/* C's fmod. While floats hold every whole number up to the ratio, its floor is the quotient or one more, and either
 * leaves a remainder that a float holds exactly. Larger ratios are left to the maths library. */
static V truncated_remainder(V a, V b) {
  V x = v_abs(a), y = v_abs(b), ratio = v_div(x, y);
  V finite_y = v_at_most(y, v_is_single(y) ? FLT_MAX : DBL_MAX);
  V rest = v_fma(v_unary(IR_FLOOR, ratio), v_neg(finite_y), x);
  rest = v_add(rest, v_and(y, is_negative(rest)));
  V huge = v_less_equal(v_const(x, ldexp(2, (int)v_fraction_bits(x))), ratio);
  return v_call2_where(huge, MATH_fmod, a, b, v_or(rest, v_sign_bit(a)));
}

static V float_remainder(V a, V b, QuotientRounding rounding) {
  V rest = truncated_remainder(a, b);
  if (rounding == TOWARD_ZERO) return rest;
  return v_select(is_negative(v_xor(rest, v_sign_bit(b))), v_add(rest, b), rest);
}

V v_quotient(V a, V b, Dtype dtype, QuotientRounding rounding) {
  return v_is_float(a) ? float_quotient(a, b, rounding) : v_as(integer_quotient(a, b, dtype, rounding), a.type);
}

V v_remainder(V a, V b, Dtype dtype, QuotientRounding rounding) {
  if (v_is_float(a)) return float_remainder(a, b, rounding);
  return v_zero_where(is_zero(b), v_sub(a, v_mul(v_quotient(a, b, dtype, rounding), b)));
}

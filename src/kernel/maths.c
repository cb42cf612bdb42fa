/* Each polynomial is a weighted minimax fit, lowest power first, whose coefficients were rounded to float32 one at a
 * time with the rest fitted again. The comment above it gives the function, the interval and what error it minimises.
 */
#include "kernel/maths.h"

#include <math.h>

/* Adding this rounds to an integer, and leaves that integer in the low bits. */
static const double rounder = 0x1.8p23;

static V horner(V x, const float *coefficients, int last, int step) {
  V sum = v_const(x, coefficients[last]);
  while ((last -= step) >= 0) sum = v_fma(sum, x, v_const(x, coefficients[last]));
  return sum;
}

/* A long polynomial's higher terms run as two chains in x^2, which halves their latency. */
static V polynomial(V x, const float *coefficients, int count) {
  if (count < 8) return horner(x, coefficients, count - 1, 1);
  V square = v_mul(x, x);
  V odd = horner(square, coefficients + 1, (count - 2) / 2 * 2, 2);
  V even = horner(square, coefficients + 2, (count - 3) / 2 * 2, 2);
  return v_fma(v_fma(even, x, odd), x, v_const(x, coefficients[0]));
}

#define POLYNOMIAL(x, coefficients) polynomial(x, coefficients, COUNT(coefficients))

/* Keeps NaN. */
static V at_most(V x, double limit) { return v_binary(IR_MIN, v_const(x, limit), x); }

/* 2^n, from a float whose low bits hold n + 127. */
static V power_of_two(V rounded) { return v_as(v_shl(v_as(rounded, LANE_U32), 23), LANE_F32); }

/* x = n ln 2 + r, with |r| <= ln 2 / 2. The low bits of `rounded` hold n + bias. */
static V reduce_by_ln2(V x, int bias, V *rounded) {
  *rounded = v_fma(x, v_const(x, M_LOG2E), v_const(x, rounder + bias));
  V n = v_sub(*rounded, v_const(x, rounder + bias));
  return v_fma(n, v_const(x, (double)(float)M_LN2 - M_LN2), v_fma(n, v_const(x, -M_LN2), x));
}

V v_exp(V x) {
  if (x.type != LANE_F32) return v_call(MATH_exp, x);
  V rounded, r = reduce_by_ln2(at_most(x, 89), 2 * 127, &rounded);
  V y = POLYNOMIAL(r, bz_exp_series);
  /* 2^n goes on in two halves, so that results overflow and turn subnormal where they should. */
  V n = v_as(rounded, LANE_U32);
  V half = v_and(v_shl(n, 22), v_int(n, 0x7f800000));
  y = v_mul(y, v_as(half, LANE_F32));
  y = v_mul(y, v_as(v_sub(v_shl(n, 23), half), LANE_F32));
  return v_zero_where(v_less(x, v_const(x, -104)), y);
}

/* tanh x = t / (t + 2) with t = e^2x - 1, which is accurate near 0 and near 1 alike. */
V v_tanh(V x) {
  /* (e^r - 1 - r) / r^2 on |r| <= ln 2 / 2; relative error of e^r - 1. */
  static const float series[] = {0.49999997f, 0.166665465f, 0.0416674353f, 0.00836625788f, 0.00138706458f};
  if (x.type != LANE_F32) return v_call(MATH_tanh, x);
  V a = at_most(v_abs(x), 10);
  V rounded, r = reduce_by_ln2(v_add(a, a), 127, &rounded);
  V tail = POLYNOMIAL(r, series);
  V small = v_fma(v_mul(r, r), tail, r);
  V scale = power_of_two(rounded);
  V t = v_fma(small, scale, v_sub(scale, v_const(x, 1)));
  V magnitude = v_div(t, v_add(t, v_const(x, 2)));
  return v_or(magnitude, v_sign_bit(x));
}

/* erf a = 1 - 2^(a P(a)), with the subtraction done inside the exponential so that one formula serves every a. */
V v_erf(V x) {
  /* log2(erfc a) / a on 0 <= a <= 4; relative error of erf. */
  static const float exponent[] = {-1.62790704f,    -0.918447435f,   -0.14827919f,     0.0276402682f,  0.000217376015f,
                                   -0.00239391159f, 0.000909300812f, -0.000169504143f, 1.34295924e-05f};
  /* (1 - 2^r) / r on |r| <= 1/2; relative error. */
  static const float series[] = {-0.693147182f,   -0.240226492f,   -0.0555036739f,
                                 -0.00961831119f, -0.00133873767f, -0.000153822315f};
  if (x.type != LANE_F32) return v_call(MATH_erf, x);
  V a = at_most(v_abs(x), 4), shift = v_const(x, rounder + 127);
  V slope = POLYNOMIAL(a, exponent);
  V rounded = v_fma(a, slope, shift);
  V r = v_fma(a, slope, v_sub(shift, rounded));
  V small = POLYNOMIAL(r, series);
  V scale = power_of_two(rounded);
  V scaled = v_mul(r, scale);
  V magnitude = v_fma(scaled, small, v_sub(v_const(x, 1), scale));
  return v_or(magnitude, v_sign_bit(x));
}

/* For finite x > 0: x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). */
static V log_of_positive(V x) {
  /* (log(1 + f) - f) / f^2 on that interval; relative error of log(1 + f). */
  static const float series[] = {-0.499999881f, 0.333333254f,  -0.250016093f, 0.200020134f,  -0.166084304f,
                                 0.141805962f,  -0.132475004f, 0.129147291f,  -0.0762317032f};
  V subnormal = v_less(x, v_const(x, 0x1p-126));
  V bits = v_as(v_select(subnormal, v_mul(x, v_const(x, 0x1p24)), x), LANE_I32);
  V low_end = v_as(v_const(x, M_SQRT1_2), LANE_I32), above = v_sub(bits, low_end);
  V f = v_sub(v_as(v_add(v_and(above, v_int(above, 0x7fffff)), low_end), LANE_F32), v_const(x, 1));
  V exponent = v_shr(above, 23);
  V n = v_convert(v_sub(exponent, v_and(subnormal, v_int(above, 24))), LANE_F32);
  V tail = POLYNOMIAL(f, series);
  return v_fma(n, v_const(x, M_LN2), v_fma(v_mul(f, f), tail, f));
}

V v_log(V x) {
  if (x.type != LANE_F32) return v_call(MATH_log, x);
  V zero = v_const(x, 0), y = log_of_positive(x);
  y = v_select(v_less(x, v_const(x, INFINITY)), y, x);
  y = v_select(v_equal(x, zero), v_const(x, -INFINITY), y);
  return v_select(v_less(x, zero), v_const(x, NAN), y);
}

/* erfinv(x) / x is smooth in w = -log(1 - x^2) near the centre, and in sqrt(w) in the tails (Giles, 2011). */
V v_erfinv(V x) {
  /* Relative error: in w - 2 on w <= 4, and in sqrt(w) - 3 on 4 <= w <= 16. */
  static const float centre[] = {1.37721527f,    0.249768078f,    -0.00196851627f, -0.00169226842f, 0.000216341476f,
                                 7.7673094e-06f, -5.0156159e-06f, 2.31129562e-07f, 8.34876914e-08f};
  static const float tails[] = {2.83297682f,      1.00167513f,     0.00944617204f, -0.00763925351f,
                                0.00567552075f,   -0.00358874141f, 0.00152357435f, -7.48206949e-05f,
                                -0.000354287768f, 0.000130069981f, 1.36716299e-05f};
  if (x.type != LANE_F32) return v_call(MATH_erfinv, x);
  V w = v_neg(v_log(v_fma(v_neg(x), x, v_const(x, 1))));
  V near = POLYNOMIAL(v_sub(w, v_const(x, 2)), centre);
  V far = POLYNOMIAL(v_sub(v_unary(IR_SQRT, w), v_const(x, 3)), tails);
  return v_mul(x, v_select(v_less(w, v_const(x, 4)), near, far));
}

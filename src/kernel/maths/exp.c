/* The exponential, and the functions built on it: expm1, sinh, cosh and tanh. */
#include "kernel/maths/maths.h"

/* x = n ln 2 + r, with |r| <= ln 2 / 2. The low bits of `rounded` hold n + bias. */
static DoubleWord reduce_by_ln2(V x, int bias, V *rounded) {
  DoubleWord ln2 = v_irrational(x, (Irrational){-bz_ln2.nearest, -bz_ln2.rest});
  V rounder = v_rounder(x, bias);
  *rounded = v_fma(x, v_const(x, M_LOG2E), rounder);
  V n = v_sub(*rounded, rounder);
  return v_exact_fma(n, ln2.low, v_fma(n, ln2.high, x));
}

/* e^r - 1, for a reduced r. */
static DoubleWord small_expm1(DoubleWord r) {
  /* (e^r - 1 - r - r^2 / 2) / r^3 on |r| <= ln 2 / 2. */
  static const float narrow[] = {0.166666672f, 0.0416665524f, 0.00833332073f, 0.00139262679f, 0.000198827925f};
  static const double wide[] = {0.16666666666666669,    0.041666666666666664,   0.008333333333330032,
                                0.0013888888888886532,  0.00019841269863201828, 2.480158731725034e-05,
                                2.7557268229963227e-06, 2.755728280527787e-07,  2.5100494788905042e-08,
                                2.0911314678813155e-09};
  V x = r.high;
  DoubleWord lead = v_exact_fma(v_mul(x, v_const(x, 0.5)), x, x);
  V rest = v_add(lead.low, v_fma(r.low, lead.high, r.low));
  V series = SERIES(x, narrow, wide);
  return (DoubleWord){lead.high, v_fma(v_mul(v_mul(x, x), x), series, rest)};
}

static DoubleWord small_exp(DoubleWord r) {
  DoubleWord rise = small_expm1(r), sum = v_fast_two_sum(rise.high, v_const(r.high, 1));
  return (DoubleWord){sum.high, v_add(sum.low, rise.low)};
}

/* Clamps x to just above where e^x overflows. */
static V at_most_overflow(V x) { return v_at_most(x, v_is_single(x) ? 89 : 710); }

/* Finishes e^x = 2^n y, where y = e^r. The factor 2^n is applied in two halves, so that results overflow and turn
 * subnormal where they should. The low bits of `rounded` must hold n plus twice the exponent's bias. */
static V restore_scale(V x, V y, V rounded) {
  V n = v_shl(v_as_bits(rounded), v_fraction_bits(x) - 1);
  V half = v_and(n, v_const(x, INFINITY));
  y = v_mul(y, v_as(half, x.type));
  y = v_mul(y, v_as(v_sub(v_add(n, n), half), x.type));
  return v_zero_where(v_less(x, v_const(x, v_is_single(x) ? -104 : -746)), y);
}

V v_exp(V x) {
  V rounded;
  DoubleWord r = reduce_by_ln2(at_most_overflow(x), 2 * v_exponent_bias(x), &rounded);
  return restore_scale(x, v_is_single(x) ? POLYNOMIAL(r.high, bz_exp_series) : v_rounded(small_exp(r)), rounded);
}

/* e^x / 2^n, where `rounded` holds n as restore_scale wants it. */
static DoubleWord unscaled_exp(DoubleWord x, V *rounded) {
  DoubleWord r = reduce_by_ln2(at_most_overflow(x.high), 2 * v_exponent_bias(x.high), rounded);
  V in_range = v_less(v_abs(x.high), v_const(x.high, 1000)); /* Beyond, the low part may be large or NaN. */
  r.low = v_add(r.low, v_and(x.low, in_range));
  return small_exp(v_renormalize(r));
}

V v_precise_exp(DoubleWord x) {
  V rounded, y = v_rounded(unscaled_exp(x, &rounded));
  return restore_scale(x.high, y, rounded);
}

V v_exp_over(DoubleWord x, DoubleWord divisor) {
  V rounded, y = v_rounded(v_precise_quotient(unscaled_exp(x, &rounded), divisor));
  return restore_scale(x.high, y, rounded);
}

/* (e^x - 1) / 2^halvings, for an x at which e^x / 2^halvings is a normal number. */
static DoubleWord scaled_expm1(V x, int halvings) {
  V rounded;
  DoubleWord rise = small_expm1(reduce_by_ln2(x, v_exponent_bias(x) - halvings, &rounded));
  V scale = v_power_of_two(rounded);
  DoubleWord base = v_fast_two_sum(v_const(x, -ldexp(1, -halvings)), scale);
  DoubleWord sum = v_exact_fma(scale, rise.high, base.high);
  return (DoubleWord){sum.high, v_add(sum.low, v_fma(scale, rise.low, base.low))};
}

/* Returns 2 * half, for a function that equals x near 0. Near 0 it returns x itself, since the halving would have lost
 * a subnormal's last bit or a zero's sign. */
static V from_half(V x, V half) {
  V tiny = v_less(v_abs(x), v_const(x, 0x1p-60));
  return v_select(tiny, x, v_add(half, half));
}

V v_expm1(V x) { return from_half(x, v_rounded(scaled_expm1(v_at_least(at_most_overflow(x), -40), 1))); }

/* t / (t + k), for a power of two k. A first quotient q is corrected by its remainder, (t - k q) - q t. */
static DoubleWord ratio(DoubleWord t, double k) {
  V one = v_const(t.high, 1), inverse = v_div(one, v_add(t.high, v_const(one, k))), q = v_mul(t.high, inverse);
  DoubleWord lead = v_exact_fma(q, v_const(q, -k), t.high);
  V low = v_fma(t.low, v_sub(one, q), lead.low);
  return (DoubleWord){q, v_mul(v_add(v_fma(v_neg(q), t.high, lead.high), low), inverse)};
}

/* (e^|x| - 1) / 4, which is finite wherever sinh and cosh are. */
static DoubleWord quarter_expm1(V x) {
  return v_renormalize(scaled_expm1(v_at_most(v_abs(x), v_is_single(x) ? 89.5 : 710.6), 2));
}

/* 2 sinh x = t + t / (t + 1), with t = e^x - 1. */
V v_sinh(V x) {
  DoubleWord t = quarter_expm1(x), q = ratio(t, 0.25);
  V quarter = v_const(x, 0.25);
  DoubleWord sum = v_exact_fma(q.high, quarter, t.high);
  V half = v_add(sum.high, v_add(sum.low, v_fma(q.low, quarter, t.low)));
  return from_half(x, v_or(half, v_sign_bit(x)));
}

/* 2 cosh x = 2 + t - t / (t + 1). */
V v_cosh(V x) {
  DoubleWord t = quarter_expm1(x), q = ratio(t, 0.25);
  V quarter = v_const(x, -0.25), base = v_const(x, 0.5);
  DoubleWord rise = v_exact_fma(q.high, quarter, t.high);
  V smaller = v_binary(IR_MIN, base, rise.high);
  DoubleWord sum = v_fast_two_sum(smaller, v_binary(IR_MAX, base, rise.high));
  V half = v_add(sum.high, v_add(sum.low, v_add(rise.low, v_fma(q.low, quarter, t.low))));
  return v_add(half, half);
}

/* (e^2a - 1) / 2, with a short dependency chain, since in a recurrence the latency is the cost. The reduction a = n ln
 * 2 / 2 + r uses only a float's worth of ln 2: where n is large enough for the error to show, tanh is flat. */
static V half_expm1_of_twice(V a) {
  /* ((e^2r - 1) / 2 - r) / r^2 on |r| <= ln 2 / 4; relative error of e^2r - 1. */
  static const float series[] = {0.99999994f, 0.66666186f, 0.333339483f, 0.133860126f, 0.0443860665f};
  V rounder = v_rounder(a, v_exponent_bias(a)), rounded = v_fma(a, v_const(a, 2 * M_LOG2E), rounder);
  V r = v_fma(v_sub(rounded, rounder), v_const(a, -M_LN2 / 2), a), square = v_mul(r, r);
  V upper = v_fma(square, v_const(a, series[4]), v_polynomial(r, series + 2, 2));
  V tail = v_fma(upper, square, v_polynomial(r, series, 2)), scale = v_power_of_two(rounded);
  V lead = v_fma(r, scale, v_fma(scale, v_const(a, 0.5), v_const(a, -0.5)));
  return v_fma(tail, v_mul(square, scale), lead);
}

/* tanh x = t / (t + 2) with t = e^2x - 1, which is accurate near 0 and near 1 alike. */
V v_tanh(V x) {
  V a = v_at_most(v_abs(x), v_is_single(x) ? 10 : 20);
  if (!v_is_single(x)) return v_or(v_rounded(ratio(v_renormalize(scaled_expm1(v_add(a, a), 0)), 2)), v_sign_bit(x));
  V half = half_expm1_of_twice(a);
  return v_div(v_or(half, v_sign_bit(x)), v_add(half, v_const(x, 1)));
}

/* Logarithms, and the inverse hyperbolic functions, which are logarithms too. */
#include "kernel/maths/maths.h"

/* x = 2^n (1 + f), with 1 + f between sqrt(1/2) and sqrt(2). */
typedef struct {
  V n, f;
} Split;

/* For a normal x > 0. The exponent is converted to a float by putting it in the low bits of v_rounder, which is fast at
 * either width. */
static Split split_normal(V x) {
  V one = v_const(x, 1), low_end = v_as_bits(v_const(x, M_SQRT1_2));
  V above = v_add(v_as_bits(x), v_sub(v_as_bits(one), low_end));
  V fraction = v_and(above, v_int(above, (UINT64_C(1) << v_fraction_bits(x)) - 1));
  V exponent = v_shr(above, v_fraction_bits(x));
  V biased = v_or(v_rounder(x, 0), exponent);
  V n = v_sub(biased, v_rounder(x, v_exponent_bias(x)));
  return (Split){n, v_sub(v_as(v_add(fraction, low_end), x.type), one)};
}

static Split split(V x) {
  V subnormal = v_less(x, v_const(x, ldexp(1, 1 - v_exponent_bias(x))));
  Split parts = split_normal(v_select(subnormal, v_mul(x, v_const(x, 0x1p54)), x));
  return (Split){v_sub(parts.n, v_and(v_const(x, 54), subnormal)), parts.f};
}

/* Corrects `y`, a logarithm of x, wherever x is not finite and positive. */
static V with_special_cases(V x, V y) {
  V zero = v_const(x, 0);
  y = v_select(v_less(x, v_const(x, INFINITY)), y, x);
  y = v_select(v_equal(x, zero), v_const(x, -INFINITY), y);
  return v_select(v_less(x, zero), v_const(x, NAN), y);
}

/* log(1 + f) = 2 atanh s = f - f^2 / 2 + s (f^2 / 2 + s^2 P(s^2)), where s = f / (2 + f). Only the last term rounds. */
static DoubleWord small_log1p(V f) {
  /* P(s^2) = (2 atanh s - 2 s) / s^3 on |s| <= 3 - sqrt(8). */
  static const float narrow[] = {0.666666865f, 0.39988777f, 0.295800447f};
  static const double wide[] = {0.666666666666667,   0.3999999999989945,  0.28571428626001427, 0.22222211130560726,
                                0.18182889433757515, 0.15331711346672997, 0.14616576421644387};
  V s = v_div(f, v_add(f, v_const(f, 2))), square = v_mul(s, s);
  DoubleWord lead = v_exact_fma(v_mul(f, v_const(f, -0.5)), f, f);
  V series = SERIES(square, narrow, wide);
  V half_square = v_sub(v_sub(f, lead.high), lead.low);
  return (DoubleWord){lead.high, v_fma(s, v_fma(square, series, half_square), lead.low)};
}

/* n log 2 + rest, in any base. The leading part of log 2 is cut short, so that its product with n is exact. */
static DoubleWord add_exponent(V n, Irrational log_of_two, DoubleWord rest) {
  DoubleWord unit = v_shortened(n, log_of_two, v_is_single(n) ? 16 : 42);
  DoubleWord sum = v_fast_two_sum(rest.high, v_mul(n, unit.high));
  return (DoubleWord){sum.high, v_add(sum.low, v_fma(n, unit.low, rest.low))};
}

static V single_log(Split x) {
  /* (log(1 + f) - f) / f^2; relative error of log(1 + f). */
  static const float series[] = {-0.499999881f, 0.333333254f,  -0.250016093f, 0.200020134f,  -0.166084304f,
                                 0.141805962f,  -0.132475004f, 0.129147291f,  -0.0762317032f};
  V tail = POLYNOMIAL(x.f, series);
  V small = v_fma(v_mul(x.f, x.f), tail, x.f);
  return v_fma(x.n, v_const(x.n, M_LN2), small);
}

V v_log(V x) {
  Split parts = split(x);
  if (v_is_single(x)) return with_special_cases(x, single_log(parts));
  return with_special_cases(x, v_rounded(add_exponent(parts.n, bz_ln2, small_log1p(parts.f))));
}

/* `of_e` and `of_two` are the logarithms of e and of 2 in the wanted base. */
static V log_in_base(V x, Irrational of_e, Irrational of_two) {
  Split parts = split(x);
  DoubleWord natural = small_log1p(parts.f), factor = v_irrational(x, of_e);
  DoubleWord rest = v_two_product(natural.high, factor.high);
  rest.low = v_fma(natural.low, factor.high, v_fma(v_rounded(natural), factor.low, rest.low));
  return with_special_cases(x, v_rounded(add_exponent(parts.n, of_two, rest)));
}

V v_log2(V x) { return log_in_base(x, (Irrational){M_LOG2E, 2.0355273740931033e-17}, (Irrational){1, 0}); }

V v_log10(V x) {
  return log_in_base(x, (Irrational){M_LOG10E, 1.098319650216765e-17},
                     (Irrational){0.3010299956639812, -2.8037281277851704e-18});
}

/* 1 + x loses the low bits of x. Where n = 0, f is x itself; elsewhere a first-order term adds back what was lost. */
V v_log1p(V x) {
  DoubleWord sum = v_fast_two_sum(x, v_const(x, 1));
  Split parts = split_normal(sum.high);
  V near = v_equal(parts.n, v_const(x, 0));
  DoubleWord rest = small_log1p(v_select(near, x, parts.f));
  rest.low = v_add(rest.low, v_zero_where(near, v_div(sum.low, sum.high)));
  V y = with_special_cases(sum.high, v_rounded(add_exponent(parts.n, bz_ln2, rest)));
  return v_or(y, v_sign_bit(x));
}

/* The same series as small_log1p, 2 s + s^3 (2 / 3 + s^2 Q(s^2)), where only the term in Q rounds. */
static DoubleWord precise_log1p(V f) {
  /* Q(s^2) = (2 atanh s - 2 s - 2 s^3 / 3) / s^5. */
  static const float narrow[] = {0.400000006f, 0.285715312f, 0.222047627f, 0.191204488f};
  static const double wide[] = {0.4,
                                0.28571428571429364,
                                0.22222222221655907,
                                0.181818183353876,
                                0.15384594963074136,
                                0.13334804663624336,
                                0.11706237148816372,
                                0.11723170160799075};
  V inverse = v_div(v_const(f, 1), v_add(f, v_const(f, 2))), s = v_mul(f, inverse);
  V missed = v_mul(v_fma(v_neg(s), f, v_fma(s, v_const(f, -2), f)), inverse);
  DoubleWord square = v_two_product(s, s), cube = v_two_product(square.high, s);
  V z = square.high, cube_low = v_fma(square.low, s, cube.low);
  DoubleWord third = v_irrational(f, (Irrational){2.0 / 3, 0x1p-53 / 3});
  V series = SERIES(z, narrow, wide);
  DoubleWord factor = v_exact_fma(z, series, third.high);
  V low = v_fma(missed, v_fma(z, z, z), missed); /* The slope of atanh is 1 + s^2 + s^4 + ... */
  low = v_fma(cube_low, factor.high, v_add(low, low));
  low = v_fma(cube.high, v_add(factor.low, third.low), low);
  DoubleWord sum = v_exact_fma(cube.high, factor.high, v_add(s, s));
  return (DoubleWord){sum.high, v_add(sum.low, low)};
}

DoubleWord v_precise_log(V x) {
  Split parts = split(x);
  DoubleWord y = v_renormalize(add_exponent(parts.n, bz_ln2, precise_log1p(parts.f)));
  return (DoubleWord){with_special_cases(x, y.high), y.low};
}

/* ---- Inverse hyperbolic functions ---- */

/* log(2^doublings x), for a normal x > 0. */
static V log_of_double_word(DoubleWord x, V doublings) {
  Split parts = split_normal(x.high);
  DoubleWord rest = small_log1p(parts.f);
  rest.low = v_add(rest.low, v_div(x.low, x.high));
  return v_rounded(add_exponent(v_add(parts.n, doublings), bz_ln2, rest));
}

/* log(a + sqrt(a^2 + offset)). Long before the square overflows, that is log 2a. */
static V log_of_sum_with_root(V a, double offset) {
  DoubleWord square = v_two_product(a, a), radicand = v_two_sum(square.high, v_const(a, offset));
  radicand.low = v_add(radicand.low, square.low);
  DoubleWord root = v_precise_sqrt(offset < 0 ? v_renormalize(radicand) : radicand);
  DoubleWord sum = offset < 0 ? v_fast_two_sum(root.high, a) : v_fast_two_sum(a, root.high);
  V huge = v_less(v_const(a, 0x1p30), a);
  sum = (DoubleWord){v_select(huge, a, sum.high), v_zero_where(huge, v_add(sum.low, root.low))};
  V y = log_of_double_word(sum, v_and(v_const(a, 1), huge));
  return v_select(v_less(a, v_const(a, INFINITY)), y, a);
}

/* An odd function, from its value at |x|. Very near 0 it rounds to x, of which a sum with 1 keeps too few digits. */
static V odd_with_unit_slope(V x, V y) {
  V tiny = v_less(v_abs(x), v_const(x, v_is_single(x) ? 0x1p-12 : 0x1p-26));
  return v_select(tiny, x, v_or(y, v_sign_bit(x)));
}

V v_asinh(V x) { return odd_with_unit_slope(x, log_of_sum_with_root(v_abs(x), 1)); }

V v_acosh(V x) { return v_select(v_less(x, v_const(x, 1)), v_const(x, NAN), log_of_sum_with_root(x, -1)); }

/* 2 atanh a = log((1 + a) / (1 - a)). */
V v_atanh(V x) {
  V a = v_abs(x), one = v_const(x, 1);
  DoubleWord above = v_fast_two_sum(a, one), ratio = v_precise_quotient(above, v_fast_two_sum(v_neg(a), one));
  V y = v_mul(log_of_double_word(v_renormalize(ratio), v_const(x, 0)), v_const(x, 0.5));
  V beyond = v_select(v_equal(a, one), v_const(x, INFINITY), v_const(x, NAN));
  return odd_with_unit_slope(x, v_select(v_less(a, one), y, beyond));
}

/* The logarithm of the gamma function, and its first two derivatives. */
#include "kernel/maths/maths.h"

/* lgamma(2 + f), for |f| <= 1/2. The two leading terms keep their rounding errors, since a logarithm may cancel them.
 */
static DoubleWord lgamma_near_two(V f) {
  /* (lgamma(2 + f) / f - digamma(2)) / f; absolute error of lgamma. */
  static const float narrow[] = {0.322466999f,   -0.06735228f,    0.0205820687f,   -0.00738624949f,
                                 0.00287585426f, -0.00118527107f, 0.000576470804f, -0.000255096849f};
  static const double wide[] = {0.32246703342411326,     -0.06735230105319819,    0.02058080842777709,
                                -0.0073855510286626085,  0.0028905103311891423,   -0.0011927539122272165,
                                0.0005096695119538768,   -0.00022315474621778744, 9.945771578727153e-05,
                                -4.4926401882954625e-05, 2.05052923359295e-05,    -9.43812355983174e-06,
                                4.385921812795372e-06,   -2.0462129402591043e-06, 9.173917657397961e-07,
                                -4.276593573861652e-07,  2.811532979345113e-07,   -1.364775572653758e-07};
  DoubleWord first = v_irrational(f, (Irrational){0.42278433509846713, 4.942915152430645e-18});
  V tail = v_is_single(f) ? v_polynomial(f, narrow + 1, COUNT(narrow) - 1) : v_polynomial(f, wide + 1, COUNT(wide) - 1);
  DoubleWord curve = v_exact_fma(f, tail, v_const(f, v_is_single(f) ? narrow[0] : wide[0]));
  DoubleWord slope = v_exact_fma(f, curve.high, first.high), y = v_two_product(f, slope.high);
  return (DoubleWord){y.high, v_fma(f, v_add(slope.low, v_fma(f, curve.low, first.low)), y.low)};
}

/* lgamma x - (x - 1/2) (log x - 1), for x >= 3.5, from 1 / x. */
static DoubleWord stirling_remainder(V inverse) {
  /* Stirling's series times x, in 1 / x^2; absolute error of lgamma. */
  static const float narrow[] = {0.083333306f, -0.00277493987f, 0.000719793024f};
  static const double wide[] = {0.08333333333333331,   -0.0027777777777578242, 0.0007936507870987913,
                                -0.000595237085902592, 0.0008416630524630018,  -0.0019127601926167575,
                                0.00623840552159966,   -0.02525396237336591,   0.10199180775332377,
                                -0.31350821596213946,  0.49588562509324446};
  DoubleWord limit = v_irrational(inverse, (Irrational){0.4189385332046727, 1.6728209650585413e-17});
  V square = v_mul(inverse, inverse);
  return (DoubleWord){limit.high, v_fma(inverse, SERIES(square, narrow, wide), limit.low)};
}

/* With x = n + f, every case is a weighted logarithm plus a series, so that one logarithm serves them all:
 *
 *   n = 0   -log(x + x^2) + lgamma(2 + f)      n = 2   lgamma(2 + f)
 *   n = 1   -log x + lgamma(2 + f)             n = 3   log(x - 1) + lgamma(2 + f)
 *   n > 3   (x - 1/2) (log x - 1) + Stirling's remainder
 *
 * Arguments that are not positive are left to the maths library. */
V v_lgamma(V x) {
  V zero = v_const(x, 0), half = v_const(x, 0.5), one = v_const(x, 1), three = v_const(x, 3);
  V n = v_unary(IR_RINT, x), large = v_less(three, n);
  V small = v_and(x, v_equal(n, zero));
  DoubleWord argument = v_exact_fma(small, small, v_sub(x, v_and(one, v_equal(n, three))));
  DoubleWord log = v_precise_log(argument.high);
  V inverse = v_div(one, v_at_least(argument.high, 0x1p-126));
  log = (DoubleWord){v_sub(log.high, v_and(one, large)), v_fma(argument.low, inverse, log.low)};

  DoubleWord lowered = v_fast_two_sum(v_neg(half), x);
  V weight = v_select(large, lowered.high, v_at_least(v_sub(n, v_const(x, 2)), -1));
  DoubleWord term = v_two_product(weight, log.high);
  term.low = v_fma(v_and(lowered.low, large), log.high, v_fma(weight, log.low, term.low));

  DoubleWord near = lgamma_near_two(v_sub(x, n)), far = stirling_remainder(inverse);
  DoubleWord sum = v_fast_two_sum(v_select(large, far.high, near.high), term.high);
  V y = v_add(sum.high, v_add(v_add(sum.low, term.low), v_select(large, far.low, near.low)));
  y = v_select(v_less(term.high, v_const(x, INFINITY)), y, term.high); /* An overflow makes the low parts NaN. */
  return v_call_where(v_less_equal(x, zero), MATH_lgamma, x, y);
}

/* digamma x = log(1 + g / 2) + R(x) g / x, where g is the distance from the root. Both terms have the sign of g, so
 * nothing cancels, and R is nearly constant. */
static V positive_digamma(V x) {
  /* R - 11/16 on x >= 0. */
  static const double numerator[] = {-0.041952541620450125, -0.7915250684082632,  -3.4507067590070135,
                                     -6.83733883854094,     -7.417576638699179,   -4.6312584474935585,
                                     -1.5162773057494479,   -0.08290827605391046, 0.12570810843038746,
                                     0.045572057311556044,  0.005647180559945311};
  static const double denominator[] = {12.58578181941704,
                                       105.76956391277898,
                                       387.44243781484823,
                                       816.8986997628973,
                                       1102.2483110897467,
                                       999.7828666099412,
                                       621.5728205020583,
                                       263.7911073124609,
                                       73.93728454828953,
                                       12.539657850656008,
                                       1};
  static const Irrational root = {1.4616321449683622, 9.549995429965697e-17};
  V bounded = v_at_most(x, 0x1p60), minus_root = v_const(x, -root.nearest);
  V lost = v_sub(v_two_sum(bounded, minus_root).low, v_const(x, root.rest));
  V gap = v_add(v_add(x, minus_root), lost), bounded_gap = v_at_most(gap, 0x1p60);
  V variation = v_mul(bounded_gap, RATIONAL(bounded, numerator, denominator));
  V pole = v_div(v_fma(bounded_gap, v_const(x, 11.0 / 16), variation), bounded);
  return v_add(v_log1p(v_mul(gap, v_const(x, 0.5))), pole);
}

/* trigamma x = 1 / x^2 + 1 / (x + 1/2 + R(x)), where R is small. */
static V positive_trigamma(V x) {
  /* R on x >= 0; relative error of the second term. */
  static const double numerator[] = {276.0727134845226,  701.7436073806733,  818.1355042762206,
                                     565.9143174883468,  252.89460997002953, 74.6773145298128,
                                     14.248952886797506, 1.6121187075727452, 0.08333333333334834};
  static const double denominator[] = {
      2557.9554045462646, 9144.621473166195, 14691.565281147781, 13891.772081084677, 8523.011666944882,
      3525.7288444108076, 986.6469383140234, 180.92681355104477, 19.84542449090898,  1.0};
  V one = v_const(x, 1), inverse = v_div(one, x), bounded = v_at_most(x, 0x1p60);
  V offset = v_add(RATIONAL(bounded, numerator, denominator), v_const(x, 0.5));
  return v_fma(inverse, inverse, v_div(one, v_add(x, offset)));
}

/* Negative arguments are reflected to 1 - x, except just below 0, where the pole is all that shows and the cotangent
 * could overflow. Both functions work in float64 for every type. */
static V is_reflected(V x) { return v_less(x, v_const(x, -0x1p-60)); }
static V reflected(V x) { return v_select(is_reflected(x), v_sub(v_const(x, 1), x), x); }

/* digamma x = digamma(1 - x) - pi cot(pi x). */
V v_digamma(V argument) {
  V x = v_convert(argument, LANE_F64), y = positive_digamma(reflected(x));
  return v_convert(v_fma(v_and(v_cot_pi(x), is_reflected(x)), v_const(x, -M_PI), y), argument.type);
}

/* trigamma x = pi^2 (1 + cot^2(pi x)) - trigamma(1 - x). */
V v_trigamma(V argument) {
  V x = v_convert(argument, LANE_F64), y = positive_trigamma(reflected(x)), cot = v_cot_pi(x);
  V mirrored = v_fma(v_fma(cot, cot, v_const(x, 1)), v_const(x, M_PI * M_PI), v_neg(y));
  V at_pole = v_equal(v_sub(x, v_unary(IR_RINT, x)), v_const(x, 0));
  return v_convert(v_select(is_reflected(x), v_select(at_pole, v_const(x, INFINITY), mirrored), y), argument.type);
}

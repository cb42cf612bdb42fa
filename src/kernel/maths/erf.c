/* The error function, its complement and its inverse. */
#include "kernel/maths/maths.h"

/* erf a = 1 - 2^(a P(a)), with the subtraction done inside the exponential so that one formula serves every a. */
static V single_erf(V x) {
  /* log2(erfc a) / a on 0 <= a <= 4; relative error of erf. */
  static const float exponent[] = {-1.62790704f,    -0.918447435f,   -0.14827919f,     0.0276402682f,  0.000217376015f,
                                   -0.00239391159f, 0.000909300812f, -0.000169504143f, 1.34295924e-05f};
  /* (1 - 2^r) / r on |r| <= 1/2; relative error. */
  static const float series[] = {-0.693147182f,   -0.240226492f,   -0.0555036739f,
                                 -0.00961831119f, -0.00133873767f, -0.000153822315f};
  V a = v_at_most(v_abs(x), 4), shift = v_rounder(x, v_exponent_bias(x));
  V slope = POLYNOMIAL(a, exponent);
  V rounded = v_fma(a, slope, shift);
  V r = v_fma(a, slope, v_sub(shift, rounded));
  V small = POLYNOMIAL(r, series);
  V scale = v_power_of_two(rounded);
  V scaled = v_mul(r, scale);
  V magnitude = v_fma(scaled, small, v_sub(v_const(x, 1), scale));
  return v_or(magnitude, v_sign_bit(x));
}

/* A series up to 1, and beyond that 1 - e^(-a^2) R(a), where the second term is too small for its errors to show. */
static V double_erf(V x) {
  /* erf a / a - 1, in a^2 <= 1. */
  static const double centre[] = {0.12837916709551256,     -0.3761263890318347,     0.11283791670943219,
                                  -0.026866170643026575,   0.005223977605729029,    -0.000854832591965114,
                                  0.0001205529346521502,   -1.4924712509522804e-05, 1.6447154868122808e-06,
                                  -1.6206608356867929e-07, 1.3712628814674872e-08,  -7.783072047256754e-10};
  /* R, in a - 1 on 1 <= a <= 6; absolute error of erf. */
  static const double tails[] = {0.427583576155807,       -0.2732120147838898,    0.15437156137121158,
                                 -0.07922696892136508,    0.037572295923961344,   -0.01666186655194459,
                                 0.006970127898298192,    -0.0027690074169688236, 0.0010501048214568934,
                                 -0.0003816021370381988,  0.00013308716556756803, -4.441352942112766e-05,
                                 1.4024236828132566e-05,  -4.096677228701222e-06, 1.070159167989529e-06,
                                 -2.3961494174571917e-07, 4.380096560365096e-08,  -6.173344366413561e-09,
                                 6.216674184531146e-10,   -3.946319595606108e-11, 1.1791635967979336e-12};
  V one = v_const(x, 1), a = v_at_most(v_abs(x), 6), square = v_mul(a, a);
  DoubleWord curve = v_exact_fma(square, v_polynomial(square, centre + 2, COUNT(centre) - 2), v_const(x, centre[1]));
  V constant = v_fma(square, curve.low, v_const(x, centre[0]));
  V near = v_fma(a, v_fma(square, curve.high, constant), a), gaussian = v_exp(v_neg(square));
  V far = v_fma(v_neg(gaussian), POLYNOMIAL(v_sub(a, one), tails), one);
  return v_or(v_select(v_less(a, one), near, far), v_sign_bit(x));
}

V v_erf(V x) { return v_is_single(x) ? single_erf(x) : double_erf(x); }

/* erfc a = e^(-a^2) / (1 + a (3/2 + R(a))), where R is small, so that its rounding errors hardly show. */
V v_erfc(V x) {
  /* R, up to where erfc underflows; relative error of erfc. */
  static const float narrow_above[] = {-11.3937283f, -5.7171669f, -0.0326305851f, 0.909059823f, 0.272432178f};
  static const float narrow_below[] = {30.659586f, 37.9267006f, 22.3832378f, 7.0039072f, 1};
  static const double wide_above[] = {-26180.1717360106,   -42003.951624630434, -30789.873572167555,
                                      -11792.496859684803, -1230.9093735808049, 1165.7873683477014,
                                      739.5797995790185,   229.8185428004605,   43.81324440091906,
                                      5.005581903947062,   0.272453850905079};
  static const double wide_below[] = {70448.61164373781,
                                      164827.4067916206,
                                      191190.08574286097,
                                      142056.5484857432,
                                      74174.14609062311,
                                      28309.42723795544,
                                      7987.349264058985,
                                      1647.048477900502,
                                      238.46087308648364,
                                      22.042565681915605,
                                      1};
  V a = v_at_most(v_abs(x), v_is_single(x) ? 10.5 : 27.5);
  V r = v_is_single(x) ? RATIONAL(a, narrow_above, narrow_below) : RATIONAL(a, wide_above, wide_below);
  DoubleWord slope = v_fast_two_sum(r, v_const(x, 1.5)), rise = v_two_product(a, slope.high);
  DoubleWord divisor = v_two_sum(rise.high, v_const(x, 1));
  divisor.low = v_add(divisor.low, v_fma(a, slope.low, rise.low));
  V y = v_exp_over(v_two_product(v_neg(a), a), divisor);
  return v_select(v_less(x, v_const(x, 0)), v_sub(v_const(x, 2), y), y);
}

/* erfinv(x) / x is smooth in w = -log(1 - x^2) near the centre, and in sqrt(w) in the tails (Giles, 2011). */
static V single_erfinv(V x) {
  /* Relative error: in w - 2 on w <= 4, and in sqrt(w) - 3 on 4 <= w <= 16. */
  static const float centre[] = {1.37721527f,    0.249768078f,    -0.00196851627f, -0.00169226842f, 0.000216341476f,
                                 7.7673094e-06f, -5.0156159e-06f, 2.31129562e-07f, 8.34876914e-08f};
  static const float tails[] = {2.83297682f,      1.00167513f,     0.00944617204f, -0.00763925351f,
                                0.00567552075f,   -0.00358874141f, 0.00152357435f, -7.48206949e-05f,
                                -0.000354287768f, 0.000130069981f, 1.36716299e-05f};
  V w = v_neg(v_log(v_fma(v_neg(x), x, v_const(x, 1))));
  V near = POLYNOMIAL(v_sub(w, v_const(x, 2)), centre);
  V far = POLYNOMIAL(v_sub(v_unary(IR_SQRT, w), v_const(x, 3)), tails);
  return v_mul(x, v_select(v_less(w, v_const(x, 4)), near, far));
}

/* (erfinv(x) / x)^2 = pi / 4 + w (3/4 + R(w)), with the same w. R is small, and the root halves its errors. */
static V double_erfinv(V x) {
  /* R on w <= 36.1; relative error of erfinv. */
  static const double above[] = {-1.3777369319138602e+16, 1270283230930283.0, -480172676394213.56, 61215226699959.08,
                                 -3915323383192.07,       955379497671.1606,  23549155710.951763,  6949381027.034783,
                                 333802672.7435383,       27319891.504300244, 1157698.235548762,   56763.330902249356,
                                 1431.5971483617877,      54.493991084649885, 0.2493931040507922};
  static const double below[] = {
      4.066922201222642e+16, 5170173027547326.0, 2697883473115306.0, 288332394681451.0, 62860858715076.92,
      5488136890744.431,     634912672704.9526,  44127927380.27455,  3154963018.650347, 165693644.2473008,
      7865485.349456028,     298738.7303004738,  8417.534340591448,  233.878995716835,  1};
  V one = v_const(x, 1), w = v_neg(v_log(v_fma(v_neg(x), x, one)));
  DoubleWord slope = v_fast_two_sum(RATIONAL(w, above, below), v_const(x, 0.75)), rise = v_two_product(w, slope.high);
  DoubleWord square = v_two_sum(rise.high, v_const(x, bz_pi.nearest / 4));
  square.low = v_add(square.low, v_add(v_fma(w, slope.low, rise.low), v_const(x, bz_pi.rest / 4)));
  DoubleWord factor = v_precise_sqrt(square);
  V a = v_abs(x), y = v_fma(a, factor.high, v_mul(a, factor.low));
  return v_or(v_select(v_equal(a, one), w, y), v_sign_bit(x));
}

V v_erfinv(V x) { return v_is_single(x) ? single_erfinv(x) : double_erfinv(x); }

/* The error function and its inverse. */
#include "kernel/maths/maths.h"

/* erf a = 1 - 2^(a P(a)), with the subtraction done inside the exponential so that one formula serves every a. */
V v_erf(V x) {
  /* log2(erfc a) / a on 0 <= a <= 4; relative error of erf. */
  static const float exponent[] = {-1.62790704f,    -0.918447435f,   -0.14827919f,     0.0276402682f,  0.000217376015f,
                                   -0.00239391159f, 0.000909300812f, -0.000169504143f, 1.34295924e-05f};
  /* (1 - 2^r) / r on |r| <= 1/2; relative error. */
  static const float series[] = {-0.693147182f,   -0.240226492f,   -0.0555036739f,
                                 -0.00961831119f, -0.00133873767f, -0.000153822315f};
  if (x.type != LANE_F32) return v_call(MATH_erf, x);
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

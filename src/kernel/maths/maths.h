/* The common maths functions, written in the IR so that they fuse with their neighbours and need no call. */
#pragma once

#include "kernel/maths/series.h"

V v_exp(V x);
V v_expm1(V x);
V v_sinh(V x);
V v_cosh(V x);
V v_tanh(V x);
V v_log(V x);
V v_log2(V x);
V v_log10(V x);
V v_log1p(V x);
V v_asinh(V x);
V v_acosh(V x);
V v_atanh(V x);

/* With the ten or so extra bits that a power needs. */
DoubleWord v_precise_log(V x);
V v_precise_exp(DoubleWord x);
V v_exp_over(DoubleWord x, DoubleWord divisor); /* e^x / divisor, rounded once. */

/* Sine or cosine of a float32 angle too large for the usual reduction, for a back end that cannot call the maths
 * library. */
V v_of_huge_angle(MathFunction function, V x);
/* For huge angles these three call the maths library. */
V v_sin(V x);
V v_cos(V x);
V v_tan(V x);
V v_cot_pi(V x); /* cot(pi x), and NaN for a whole x. */
V v_asin(V x);
V v_acos(V x);
V v_atan(V x);
V v_atan2(V y, V x);
V v_hypot(V x, V y);

V v_erf(V x);
V v_erfc(V x);
V v_erfinv(V x);
V v_lgamma(V x); /* Calls the maths library where x <= 0. */
V v_digamma(V x);
V v_trigamma(V x);

/* The exponents that have formulas of their own, each given as twice its value. Integer bases use only the whole ones
 * from 0 up. */
/* clang-format off */
#define BZ_COMMON_POWERS(X) \
  X(inverse_square, -4) X(inverse_root_cubed, -3) X(reciprocal, -2) X(inverse_root, -1) X(zeroth, 0) X(root, 1) \
  X(first, 2) X(second, 4) X(third, 6) X(fourth, 8)
/* clang-format on */

V v_common_power(V x, int halves);
V v_uncommon_power(V x, V y); /* Of floats, for any other exponent. */
V v_power(V x, V exponent);

/* e^r on |r| <= ln 2 / 2, lowest power first, fitted for relative error. Attention's kernels use it too. */
static const float bz_exp_series[] = {1, 1, 0.49999994f, 0.166665211f, 0.0416682586f, 0.00836866628f, 0.00138211728f};

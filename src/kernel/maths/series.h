/* Building blocks of the maths functions: polynomials, and double-word arithmetic, which keeps rounding errors.
 *
 * Each polynomial is a minimax or Chebyshev fit, lowest power first. The comment above it gives the function and the
 * interval, and the kind of error that it minimises where that is not absolute. */
#pragma once

#include "kernel/ir.h"

#include <math.h>

static inline bool v_is_single(V x) { return x.type == LANE_F32; }
static inline unsigned v_fraction_bits(V x) { return v_is_single(x) ? 23 : 52; }
static inline int v_exponent_bias(V x) { return v_is_single(x) ? 127 : 1023; }
static inline V v_as_bits(V x) { return v_as(x, bz_lane_bits(x.type)); }

/* The constant that, added to a float, rounds it to an integer and leaves that integer plus `offset` in the low
 * bits. */
static inline V v_rounder(V like, int offset) { return v_const(like, ldexp(1.5, (int)v_fraction_bits(like)) + offset); }
/* 2^n, from a float whose low bits hold n plus the exponent's bias. */
static inline V v_power_of_two(V rounded) {
  return v_as(v_shl(v_as_bits(rounded), v_fraction_bits(rounded)), rounded.type);
}

/* Clamps that propagate NaN. */
static inline V v_at_most(V x, double limit) { return v_binary(IR_MIN, v_const(x, limit), x); }
static inline V v_at_least(V x, double limit) { return v_binary(IR_MAX, v_const(x, limit), x); }

/* The coefficients have the type of x. */
V v_polynomial(V x, const void *coefficients, int count);
#define POLYNOMIAL(x, coefficients) v_polynomial(x, coefficients, COUNT(coefficients))
/* With whichever of the two sets of coefficients has the type of x. */
#define SERIES(x, narrow, wide) (v_is_single(x) ? POLYNOMIAL(x, narrow) : POLYNOMIAL(x, wide))
#define RATIONAL(x, numerator, denominator) v_div(POLYNOMIAL(x, numerator), POLYNOMIAL(x, denominator))

/* A number with about twice a lane's precision: the unevaluated sum of `high` and a much smaller `low`. */
typedef struct {
  V high, low;
} DoubleWord;

/* A constant to more than double precision: the nearest double, and the remainder. */
typedef struct {
  double nearest, rest;
} Irrational;

static const Irrational bz_ln2 = {M_LN2, 2.3190468138462996e-17};
static const Irrational bz_pi = {M_PI, 1.2246467991473532e-16};

DoubleWord v_irrational(V like, Irrational value);
/* The high part keeps only `places` binary places, so that its products with small whole numbers are exact. */
DoubleWord v_shortened(V like, Irrational value, int places);
/* Error-free transformations: the rounded result, and its rounding error. */
DoubleWord v_two_product(V a, V b);
DoubleWord v_two_sum(V a, V b);
/* These two need `larger` to be the term of larger magnitude, or else the sum to be exact. */
DoubleWord v_fast_two_sum(V smaller, V larger);
DoubleWord v_exact_fma(V a, V b, V larger);
/* The same number, with `low` no more than a rounding error of `high`. */
static inline DoubleWord v_renormalize(DoubleWord x) { return v_fast_two_sum(x.low, x.high); }
static inline V v_rounded(DoubleWord x) { return v_add(x.high, x.low); }
/* For operands whose low parts are no more than a few rounding errors. */
DoubleWord v_precise_sqrt(DoubleWord x);
DoubleWord v_precise_quotient(DoubleWord a, DoubleWord b);

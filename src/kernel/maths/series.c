#include "kernel/maths/series.h"

static V coefficient(V x, const void *all, int i) {
  return v_const(x, v_is_single(x) ? ((const float *)all)[i] : ((const double *)all)[i]);
}

static V horner(V x, const void *coefficients, int first, int last, int step) {
  V sum = coefficient(x, coefficients, last);
  while ((last -= step) >= first) sum = v_fma(sum, x, coefficient(x, coefficients, last));
  return sum;
}

/* A long polynomial's higher terms run as two chains in x^2, which halves their latency. */
V v_polynomial(V x, const void *coefficients, int count) {
  if (count < 8) return horner(x, coefficients, 0, count - 1, 1);
  V square = v_mul(x, x);
  V odd = horner(square, coefficients, 1, (count - 2) | 1, 2);
  V even = horner(square, coefficients, 2, (count - 1) & ~1, 2);
  return v_fma(v_fma(even, x, odd), x, coefficient(x, coefficients, 0));
}

DoubleWord v_irrational(V like, Irrational value) {
  double high = v_is_single(like) ? (float)value.nearest : value.nearest;
  V first = v_const(like, high);
  return (DoubleWord){first, v_const(like, value.nearest - high + value.rest)};
}

DoubleWord v_shortened(V like, Irrational value, int places) {
  double high = ldexp(rint(ldexp(value.nearest, places)), -places);
  V first = v_const(like, high);
  return (DoubleWord){first, v_const(like, value.nearest - high + value.rest)};
}

DoubleWord v_two_product(V a, V b) {
  V product = v_mul(a, b);
  return (DoubleWord){product, v_fma(a, b, v_neg(product))};
}

DoubleWord v_two_sum(V a, V b) {
  V sum = v_add(a, b), kept_of_b = v_sub(sum, a), lost_of_a = v_sub(a, v_sub(sum, kept_of_b));
  return (DoubleWord){sum, v_add(lost_of_a, v_sub(b, kept_of_b))};
}

DoubleWord v_fast_two_sum(V smaller, V larger) {
  V sum = v_add(smaller, larger);
  return (DoubleWord){sum, v_add(smaller, v_sub(larger, sum))};
}

DoubleWord v_exact_fma(V a, V b, V larger) {
  V sum = v_fma(a, b, larger);
  return (DoubleWord){sum, v_fma(a, b, v_sub(larger, sum))};
}

/* One step of Newton's method. The clamp keeps the root of 0 from dividing by 0. */
DoubleWord v_precise_sqrt(DoubleWord x) {
  V root = v_unary(IR_SQRT, x.high), residual = v_add(v_fma(v_neg(root), root, x.high), x.low);
  return (DoubleWord){root, v_div(residual, v_at_least(v_add(root, root), 0x1p-126))};
}

DoubleWord v_precise_quotient(DoubleWord a, DoubleWord b) {
  V inverse = v_div(v_const(b.high, 1), b.high), q = v_mul(a.high, inverse), minus_q = v_neg(q);
  V remainder = v_fma(minus_q, b.high, a.high);
  return (DoubleWord){q, v_mul(v_add(remainder, v_fma(minus_q, b.low, a.low)), inverse)};
}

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

DoubleWord v_two_product(V a, V b) {
  V product = v_mul(a, b);
  return (DoubleWord){product, v_fma(a, b, v_neg(product))};
}

DoubleWord v_fast_two_sum(V smaller, V larger) {
  V sum = v_add(smaller, larger);
  return (DoubleWord){sum, v_add(smaller, v_sub(larger, sum))};
}

DoubleWord v_exact_fma(V a, V b, V larger) {
  V sum = v_fma(a, b, larger);
  return (DoubleWord){sum, v_fma(a, b, v_sub(larger, sum))};
}

/* The derivatives of the digamma function: a recurrence up to large arguments, and Stirling's series there. */
#include "cpu/jit/polygamma.h"

#include "base/common.h"

#include <math.h>

/* From LARGE on, plus twice the order, the series below reach full precision. */
enum { LARGE = 10, MAX_ORDER = 64 };

/* B_2k / 2k, for k from 1. */
static const double stirling[] = {1.0 / 12,       -1.0 / 120, 1.0 / 252,      -1.0 / 240,      1.0 / 132,
                                  -691.0 / 32760, 1.0 / 12,   -3617.0 / 8160, 43867.0 / 14364, -174611.0 / 6600};

static double inverse_power(double x, int exponent) {
  double inverse = 1 / x, power = inverse;
  while (--exponent) power *= inverse;
  return power;
}

/* (-1)^(n + 1) n! times the sum of (x + k)^-(n + 1) over k from 0. */
static double positive_polygamma(int n, double x) {
  int steps = x < LARGE + 2 * n ? LARGE + 2 * n - (int)x : 0;
  double far = x + steps, u = 1 / (far * far), tail = 1.0 / n + 0.5 / far, factor = (n + 1) * u;
  for (int k = 0; k < (int)COUNT(stirling); k++) {
    tail += stirling[k] * factor;
    factor *= u * (n + 2 * k + 2) * (n + 2 * k + 3) / ((2 * k + 2) * (2 * k + 3));
  }
  double sum = tail * inverse_power(far, n);
  while (steps--) sum += inverse_power(x + steps, n + 1);
  for (int k = 2; k <= n; k++) sum *= -k;
  return sum;
}

/* The nth derivative of pi cot(pi x). As cot' = -1 - cot^2, it is a polynomial in the cotangent. */
static double cotangent_derivative(int n, double x) {
  double r = x - rint(x), scale = M_PI, c[MAX_ORDER + 3];
  double cot = fabs(r) < 0.25 ? 1 / tan(M_PI * r) : tan(M_PI * (copysign(0.5, r) - r));
  for (int k = 0; k < n + 3; k++) c[k] = k == 1;
  for (int order = 1; order <= n; order++) {
    scale *= M_PI;
    double below = 0;
    for (int k = 0; k <= order + 1; k++) {
      double old = c[k];
      c[k] = -(k - 1) * below - (k + 1) * c[k + 1];
      below = old;
    }
  }
  double value = 0;
  for (int k = n + 1; k >= 0; k--) value = value * cot + c[k];
  return scale * value;
}

double bz_polygamma(int order, double x) {
  if (isnan(x) || x == -INFINITY || order < 1 || order > MAX_ORDER) return NAN;
  if (x > 0) return positive_polygamma(order, x);
  if (x == rint(x)) return order % 2 ? INFINITY : x == 0 ? -1 / x : NAN;
  double mirrored = positive_polygamma(order, 1 - x);
  return (order % 2 ? -mirrored : mirrored) - cotangent_derivative(order, x);
}

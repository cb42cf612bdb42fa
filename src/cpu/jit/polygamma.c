/* The digamma function and its derivatives: a recurrence up to large arguments, and Stirling's series there. */
#include "cpu/jit/polygamma.h"

#include "base/common.h"

#include <math.h>

/* From LARGE on, plus twice the order, the series below reach full precision. */
enum { LARGE = 10, MAX_ORDER = 64 };

/* B_2k / 2k, for k from 1. */
static const double stirling[] = {1.0 / 12,       -1.0 / 120, 1.0 / 252,      -1.0 / 240,      1.0 / 132,
                                  -691.0 / 32760, 1.0 / 12,   -3617.0 / 8160, 43867.0 / 14364, -174611.0 / 6600};

/* Stirling's series is a polynomial P in 1 / x^2, without a constant term. Returns (P(u) - P(v)) / (u - v). */
static double series_slope(double u, double v) {
  double value = 0, slope = 0;
  for (int k = (int)COUNT(stirling) - 1; k >= 0; k--) {
    value = value * u + stirling[k];
    slope = slope * v + value;
  }
  return slope;
}

/* Small arguments use digamma(x) - digamma(root), in which every term has the factor x - root, so nothing cancels. */
static double positive_digamma(double x) {
  static const double root = 1.4616321449683622, root_rest = 9.549995429965697e-17;
  if (x >= LARGE) return log(x) - 0.5 / x - series_slope(1 / (x * x), 0) / (x * x);
  double gap = x - root - root_rest, a = x + LARGE, b = root + LARGE, u = 1 / (a * a), v = 1 / (b * b);
  double sum = 0.5 / (a * b) + series_slope(u, v) * (a + b) * u * v;
  for (int k = LARGE - 1; k > 0; k--) sum += 1 / ((x + k) * (root + k));
  return log1p(gap / b) + gap * sum + gap / root / x;
}

static double inverse_power(double x, int exponent) {
  double inverse = 1 / x, power = inverse;
  while (--exponent) power *= inverse;
  return power;
}

/* (-1)^(n + 1) n! times the sum of (x + k)^-(n + 1) over k from 0. */
static double positive_polygamma(int n, double x) {
  if (n == 0) return positive_digamma(x);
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
  if (isnan(x) || x == -INFINITY || order < 0 || order > MAX_ORDER) return NAN;
  if (x > 0) return positive_polygamma(order, x);
  if (x == rint(x)) return order % 2 ? INFINITY : x == 0 ? -1 / x : NAN;
  double mirrored = positive_polygamma(order, 1 - x);
  return (order % 2 ? -mirrored : mirrored) - cotangent_derivative(order, x);
}

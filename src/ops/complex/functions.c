/* The maths functions of complex numbers. They work on float64 parts, which have the range to square any float32 and
 * digits to spare, so the textbook forms need no rescaling. Branch cuts, signed zeros, infinities and NaNs follow
 * Annex G of the C standard. */
#include "ops/complex/complex.h"
#include "ops/complex/parts.h"

static Node *clipped(Scope *s, Node *x, double limit) {
  return bz_clip(s, x, bz_scalar_like(s, x, -limit), bz_scalar_like(s, x, limit));
}

/* exp(300) is infinite as a float32 but its square is finite as a float64, so a factor of 0 still gives 0. */
static Node *tamed(Scope *s, Node *x) { return clipped(s, x, 300); }

/* ---- Special values. These replace nothing at a finite point, so they leave derivatives alone. ---- */

/* A magnitude that grows without bound in every direction. */
static Node *unbounded(Scope *s, Parts z, Node *x) { return bz_replaced_where(s, is_infinite(s, z), INFINITY, x); }

/* Beside any float32 this is as good as infinity, and the formulas give their limits for it. */
static const double FAR = 1e100;

static Parts bounded(Scope *s, Parts z) { return (Parts){clipped(s, z.re, FAR), clipped(s, z.im, FAR)}; }

/* Whether the coordinate is 0, and the other coordinate has made the value NaN. */
static Node *is_lost_on_axis(Scope *s, Node *coordinate, Node *value) {
  return bz_logical_and(s, bz_is_zero(s, coordinate), bz_isnan(s, value));
}

/* A value that is an odd function of a coordinate is 0 where that coordinate is, whatever the other may be. */
static Node *odd_in(Scope *s, Node *coordinate, Node *value) {
  return bz_where(s, is_lost_on_axis(s, coordinate, value), coordinate, value);
}

/* The angle, or a signed 0 where it is not finite and `at_limit` says that the result does not depend on it. */
static Node *settled(Scope *s, Node *at_limit, Node *angle) {
  Node *lost = bz_logical_and(s, at_limit, bz_logical_not(s, bz_isfinite(s, angle)));
  return bz_where(s, lost, bz_times(s, side(s, angle), 0), angle);
}

/* ---- Roots ---- */

static Parts inverse(Scope *s, Parts z) {
  return ratio(s, (Parts){bz_scalar_like(s, z.re, 1), bz_scalar_like(s, z.re, 0)}, z);
}

/* |z|, but 1 at the origin, so that dividing by it is safe there, in the gradient too. */
static Node *safe_modulus(Scope *s, Parts z) {
  Node *squared = norm(s, z);
  return bz_sqrt(s, bz_replaced_where(s, bz_is_zero(s, squared), 1, squared));
}

static Parts sign_of(Scope *s, Parts z) {
  z = bounded(s, z);
  return divided(s, z, safe_modulus(s, z));
}

/* The larger part of the root comes from a sum of magnitudes, and the smaller from 2 re im = y. */
static Parts finite_sqrt_of(Scope *s, Parts z) {
  Node *magnitudes = bz_add(s, safe_modulus(s, z), bz_mul(s, z.re, side(s, z.re)));
  Node *larger = bz_sqrt(s, bz_times(s, magnitudes, 0.5));
  Node *smaller = bz_div(s, z.im, bz_times(s, larger, 2));
  Node *left = below(s, z.re, 0), *upper = side(s, z.im);
  Node *re = bz_where(s, left, bz_mul(s, smaller, upper), larger);
  return (Parts){bz_replaced_where(s, bz_is_zero(s, norm(s, z)), 0, re),
                 bz_where(s, left, bz_mul(s, larger, upper), smaller)};
}

/* An infinite real part puts the root on an axis, and an infinite imaginary part on a diagonal. */
static Parts sqrt_of(Scope *s, Parts z) {
  Parts root = finite_sqrt_of(s, z);
  Node *diagonal = bz_isinf(s, z.im);
  Node *re = bz_replaced_where(s, bz_logical_or(s, diagonal, bz_isposinf(s, z.re)), INFINITY, root.re);
  Node *vertical = bz_logical_or(s, diagonal, bz_isneginf(s, z.re));
  return (Parts){re, bz_where(s, vertical, bz_times(s, side(s, z.im), INFINITY), root.im)};
}

static Parts rsqrt_of(Scope *s, Parts z) { return inverse(s, sqrt_of(s, z)); }

/* ---- Exponentials and logarithms ---- */

/* The imaginary part as an angle, for a function that has a limit as the real part goes to either infinity. */
static Node *far_angle(Scope *s, Parts z) { return settled(s, bz_isinf(s, z.re), z.im); }

static Parts exp_of(Scope *s, Parts z) {
  Node *modulus = bz_exp(s, tamed(s, z.re));
  Node *sine = bz_sin(s, settled(s, bz_isneginf(s, z.re), z.im));
  return (Parts){bz_mul(s, modulus, bz_cos(s, far_angle(s, z))), odd_in(s, z.im, bz_mul(s, modulus, sine))};
}

/* cos y - 1 = -2 sin^2 (y / 2), which does not cancel. */
static Parts expm1_of(Scope *s, Parts z) {
  Node *y = far_angle(s, z), *growth = bz_mul(s, bz_expm1(s, tamed(s, z.re)), bz_cos(s, y));
  Node *turn = bz_times(s, bz_square(s, bz_sin(s, bz_times(s, y, 0.5))), 2);
  return (Parts){bz_sub(s, growth, turn), exp_of(s, z).im};
}

/* Near the unit circle, what rounding drops from |z|^2 may be all of its logarithm. */
static Node *log_of_norm(Scope *s, Parts z) {
  Node *a = bz_square(s, z.re), *b = bz_square(s, z.im), *total = bz_add(s, a, b);
  Node *dropped = bz_sub(s, bz_minimum(s, a, b), bz_sub(s, total, bz_maximum(s, a, b)));
  Node *near = below(s, bz_abs(s, bz_plus(s, total, -1)), 0x1p-20);
  return bz_add(s, bz_log(s, total), bz_stop_gradient(s, bz_replaced_where(s, bz_logical_not(s, near), 0, dropped)));
}

static Parts log_of(Scope *s, Parts z) {
  return (Parts){unbounded(s, z, bz_times(s, log_of_norm(s, z), 0.5)), bz_arctan2(s, z.im, z.re)};
}

static Parts log2_of(Scope *s, Parts z) { return scaled(s, log_of(s, z), M_LOG2E); }
static Parts log10_of(Scope *s, Parts z) { return scaled(s, log_of(s, z), M_LOG10E); }

/* Near 0, adding 1 would lose z, so the real part comes from |1 + z|^2 - 1 = |z|^2 + 2x. */
static Parts log1p_of(Scope *s, Parts z) {
  Node *small = below(s, norm(s, z), 0.25);
  Node *excess = bz_replaced_where(s, bz_logical_not(s, small), 0, bz_add(s, norm(s, z), bz_times(s, z.re, 2)));
  Parts direct = log_of(s, shifted(s, z, 1));
  return (Parts){bz_where(s, small, bz_times(s, bz_log1p(s, excess), 0.5), direct.re), direct.im};
}

static Parts sigmoid_of(Scope *s, Parts z) {
  z.im = far_angle(s, z);
  return inverse(s, shifted(s, exp_of(s, negated(s, z)), 1));
}

/* 0 has no logarithm. Its powers are 1 for an exponent of 0, and otherwise 0, infinite or NaN, as the exponent's real
 * part is positive, negative or neither. */
static Parts power_of(Scope *s, Parts base, Parts exponent) {
  Node *origin = bz_is_zero(s, norm(s, base)), *zeroth = bz_is_zero(s, norm(s, exponent));
  Node *undefined = bz_logical_and(s, zeroth, bz_logical_not(s, bz_isfinite(s, norm(s, base))));
  Parts safe_base = {bz_replaced_where(s, bz_logical_or(s, origin, undefined), 1, base.re),
                     bz_replaced_where(s, undefined, 0, base.im)};
  Parts power = exp_of(s, product(s, exponent, log_of(s, safe_base)));
  Node *special = bz_logical_and(s, origin, bz_logical_not(s, zeroth));
  Node *limit = bz_replaced_where(s, below(s, bz_neg(s, exponent.re), 0), 0, bz_scalar_like(s, power.re, NAN));
  return (Parts){bz_where(s, special, bz_replaced_where(s, below(s, exponent.re, 0), INFINITY, limit), power.re),
                 bz_where(s, special, limit, power.im)};
}

/* ---- Hyperbolic and circular functions ---- */

static Parts sinh_of(Scope *s, Parts z) {
  Node *x = tamed(s, z.re), *re = bz_mul(s, bz_sinh(s, x), bz_cos(s, far_angle(s, z)));
  return (Parts){odd_in(s, z.re, re), odd_in(s, z.im, bz_mul(s, bz_cosh(s, x), bz_sin(s, z.im)))};
}

static Parts cosh_of(Scope *s, Parts z) {
  Node *x = tamed(s, z.re), *im = bz_mul(s, bz_sinh(s, x), bz_sin(s, z.im));
  return (Parts){bz_mul(s, bz_cosh(s, x), bz_cos(s, far_angle(s, z))), odd_in(s, z.re, odd_in(s, z.im, im))};
}

/* (sinh x cosh x + i sin y cos y) / (sinh^2 x + cos^2 y), with both divided by cosh^2 x, so that the derivative does
 * not cancel where tanh is flat. */
static Parts tanh_of(Scope *s, Parts z) {
  Node *y = far_angle(s, z), *tanh_x = bz_tanh(s, z.re), *cos_y = bz_cos(s, y);
  Node *sech_squared = bz_times(s, bz_sigmoid_slope(s, bz_times(s, z.re, 2)), 4),
       *damped = bz_mul(s, sech_squared, cos_y);
  Node *size = bz_add(s, bz_square(s, tanh_x), bz_mul(s, damped, cos_y));
  Parts tanh = divided(s, (Parts){tanh_x, bz_mul(s, damped, bz_sin(s, y))}, size);
  return (Parts){odd_in(s, z.re, tanh.re), odd_in(s, z.im, tanh.im)};
}

static Parts sin_of(Scope *s, Parts z) { return over_i(s, sinh_of(s, times_i(s, z))); }
static Parts cos_of(Scope *s, Parts z) { return cosh_of(s, times_i(s, z)); }
static Parts tan_of(Scope *s, Parts z) { return over_i(s, tanh_of(s, times_i(s, z))); }

/* The inverses are Kahan's, from "Branch cuts for complex elementary functions" (1987). */

typedef struct {
  Parts minus, plus; /* The roots of 1 - z and 1 + z. */
} Roots;

static Roots roots_of(Scope *s, Parts z) {
  z = bounded(s, z);
  Parts minus = finite_sqrt_of(s, shifted(s, negated(s, z), 1));
  return (Roots){minus, finite_sqrt_of(s, shifted(s, z, 1))};
}

/* The magnitude of the imaginary part of arcsin z and arccos z, with the sign of z's own. */
static Node *height_of(Scope *s, Parts z, Roots r) {
  Node *height = bz_arcsinh(s, product(s, conjugated(s, r.minus), r.plus).im);
  return bz_where(s, is_infinite(s, z), bz_times(s, side(s, z.im), INFINITY), height);
}

static Parts arcsin_of(Scope *s, Parts z) {
  Roots r = roots_of(s, z);
  Node *angle = bz_arctan2(s, bounded(s, z).re, product(s, r.minus, r.plus).re);
  return (Parts){odd_in(s, z.re, angle), height_of(s, z, r)};
}

static Parts arccos_of(Scope *s, Parts z) {
  Roots r = roots_of(s, z);
  Node *angle = bz_times(s, bz_arctan2(s, r.minus.re, r.plus.re), 2);
  return (Parts){bz_replaced_where(s, is_lost_on_axis(s, z.re, angle), M_PI_2, angle), bz_neg(s, height_of(s, z, r))};
}

/* i or -i times arccos z, whichever has a positive real part. */
static Parts arccosh_of(Scope *s, Parts z) {
  Parts turned = times_i(s, arccos_of(s, z));
  Node *upper = side(s, z.im);
  return (Parts){bz_mul(s, turned.re, upper), bz_mul(s, turned.im, upper)};
}

/* Half of log((1 + z) / (1 - z)). The real part is odd in x, and is taken on the side where nothing cancels. */
static Parts arctanh_of(Scope *s, Parts z) {
  Node *infinite = is_infinite(s, z);
  Parts far = scaled(s, boxed(s, z, infinite), FAR);
  Parts d = {bz_where(s, infinite, far.re, z.re), bz_where(s, infinite, far.im, z.im)};
  Node *right = side(s, d.re), *x = bz_mul(s, d.re, right), *gap = bz_plus(s, bz_neg(s, x), 1);
  Node *rise = bz_log1p(s, bz_div(s, bz_times(s, x, 4), norm(s, (Parts){gap, d.im})));
  Node *across = bz_sub(s, bz_mul(s, gap, bz_plus(s, x, 1)), bz_square(s, d.im));
  Node *angle = bz_times(s, bz_arctan2(s, bz_times(s, d.im, 2), across), 0.5);
  return (Parts){odd_in(s, z.re, bz_mul(s, rise, bz_times(s, right, 0.25))),
                 bz_replaced_where(s, bz_isnan(s, z.im), NAN, angle)};
}

static Parts arcsinh_of(Scope *s, Parts z) { return over_i(s, arcsin_of(s, times_i(s, z))); }
static Parts arctan_of(Scope *s, Parts z) { return over_i(s, arctanh_of(s, times_i(s, z))); }

/* ---- The element ops ---- */

#define IN_FLOAT64(name, formula) \
  Node *name(Scope *s, Node *const *z) { return whole(s, formula(s, wide_parts(s, z[0]))); }

IN_FLOAT64(bz_complex_sign, sign_of)
IN_FLOAT64(bz_complex_sqrt, sqrt_of)
IN_FLOAT64(bz_complex_rsqrt, rsqrt_of)
IN_FLOAT64(bz_complex_exp, exp_of)
IN_FLOAT64(bz_complex_expm1, expm1_of)
IN_FLOAT64(bz_complex_log, log_of)
IN_FLOAT64(bz_complex_log2, log2_of)
IN_FLOAT64(bz_complex_log10, log10_of)
IN_FLOAT64(bz_complex_log1p, log1p_of)
IN_FLOAT64(bz_complex_sigmoid, sigmoid_of)
IN_FLOAT64(bz_complex_sin, sin_of)
IN_FLOAT64(bz_complex_cos, cos_of)
IN_FLOAT64(bz_complex_tan, tan_of)
IN_FLOAT64(bz_complex_arcsin, arcsin_of)
IN_FLOAT64(bz_complex_arccos, arccos_of)
IN_FLOAT64(bz_complex_arctan, arctan_of)
IN_FLOAT64(bz_complex_sinh, sinh_of)
IN_FLOAT64(bz_complex_cosh, cosh_of)
IN_FLOAT64(bz_complex_tanh, tanh_of)
IN_FLOAT64(bz_complex_arcsinh, arcsinh_of)
IN_FLOAT64(bz_complex_arccosh, arccosh_of)
IN_FLOAT64(bz_complex_arctanh, arctanh_of)

Node *bz_complex_power(Scope *s, Node *const *z) {
  return whole(s, power_of(s, wide_parts(s, z[0]), wide_parts(s, z[1])));
}

/* An infinite real part would give inf - inf, so the shift is then 0. */
Node *bz_complex_logaddexp(Scope *s, Node *const *z) {
  Parts a = wide_parts(s, z[0]), b = wide_parts(s, z[1]);
  Node *peak = bz_stop_gradient(s, bz_maximum(s, a.re, b.re));
  Node *shift = bz_replaced_where(s, bz_isinf(s, peak), 0, peak);
  Parts first = exp_of(s, (Parts){bz_sub(s, a.re, shift), a.im});
  Parts second = exp_of(s, (Parts){bz_sub(s, b.re, shift), b.im});
  Parts rest = log_of(s, sum(s, first, second));
  return whole(s, (Parts){bz_add(s, peak, rest.re), rest.im});
}

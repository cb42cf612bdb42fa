/* Complex element ops. Formulas that could overflow or cancel work on float64 parts, which have the range to square
 * any float32 and digits to spare, so the textbook forms need no rescaling. Branch cuts are those of C's library. */
#include "ops/complex.h"

#include "ops/ops.h"

#include <math.h>

typedef struct {
  Node *re, *im;
} Parts;

static Parts parts(Scope *s, Node *z) { return (Parts){bz_real(s, z), bz_imag(s, z)}; }

static Parts wide_parts(Scope *s, Node *z) {
  return (Parts){bz_astype(s, bz_real(s, z), BZ_F64), bz_astype(s, bz_imag(s, z), BZ_F64)};
}

static Node *whole(Scope *s, Parts z) { return bz_complex(s, bz_astype(s, z.re, BZ_F32), bz_astype(s, z.im, BZ_F32)); }

/* ---- Real helpers ---- */

static Node *plus(Scope *s, Node *x, double c) { return bz_add(s, x, bz_scalar_like(s, x, c)); }
static Node *times(Scope *s, Node *x, double c) { return bz_mul(s, x, bz_scalar_like(s, x, c)); }
static Node *below(Scope *s, Node *x, double c) { return bz_less(s, x, bz_scalar_like(s, x, c)); }
static Node *unless(Scope *s, Node *condition, double c, Node *x) {
  return bz_where(s, condition, bz_scalar_like(s, x, c), x);
}

/* 1 or -1, by the sign bit. Unlike abs(x), x * side(x) keeps a slope at 0. */
static Node *side(Scope *s, Node *x) { return bz_copysign(s, bz_scalar_like(s, x, 1), bz_stop_gradient(s, x)); }

/* exp(300) is infinite as a float32 but its square is finite as a float64, so a factor of 0 still gives 0. */
static Node *tamed(Scope *s, Node *x) { return bz_clip(s, x, bz_scalar_like(s, x, -300), bz_scalar_like(s, x, 300)); }

/* ---- Algebra ---- */

static Parts negated(Scope *s, Parts z) { return (Parts){bz_neg(s, z.re), bz_neg(s, z.im)}; }
static Parts conjugated(Scope *s, Parts z) { return (Parts){z.re, bz_neg(s, z.im)}; }
static Parts times_i(Scope *s, Parts z) { return (Parts){bz_neg(s, z.im), z.re}; }
static Parts over_i(Scope *s, Parts z) { return (Parts){z.im, bz_neg(s, z.re)}; }
static Parts shifted(Scope *s, Parts z, double c) { return (Parts){plus(s, z.re, c), z.im}; }
static Parts scaled(Scope *s, Parts z, double c) { return (Parts){times(s, z.re, c), times(s, z.im, c)}; }
static Parts divided(Scope *s, Parts z, Node *x) { return (Parts){bz_div(s, z.re, x), bz_div(s, z.im, x)}; }
static Parts sum(Scope *s, Parts a, Parts b) { return (Parts){bz_add(s, a.re, b.re), bz_add(s, a.im, b.im)}; }
static Parts difference(Scope *s, Parts a, Parts b) { return (Parts){bz_sub(s, a.re, b.re), bz_sub(s, a.im, b.im)}; }
static Node *norm(Scope *s, Parts z) { return bz_add(s, bz_square(s, z.re), bz_square(s, z.im)); }

static Parts product(Scope *s, Parts a, Parts b) {
  return (Parts){bz_sub(s, bz_mul(s, a.re, b.re), bz_mul(s, a.im, b.im)),
                 bz_add(s, bz_mul(s, a.re, b.im), bz_mul(s, a.im, b.re))};
}

/* A divisor of zero or infinity counts as real, since multiplying by it would give only NaN. */
static Parts ratio(Scope *s, Parts a, Parts b) {
  Node *size = norm(s, b);
  Node *is_extreme = bz_logical_or(s, bz_is_zero(s, size), bz_isinf(s, size));
  Parts direction = {unless(s, is_extreme, 1, b.re), unless(s, is_extreme, 0, b.im)};
  return divided(s, product(s, a, conjugated(s, direction)), size);
}

static Parts inverse(Scope *s, Parts z) { return divided(s, conjugated(s, z), norm(s, z)); }

/* |z|, but 1 at the origin, so that dividing by it is safe there, in the gradient too. */
static Node *safe_modulus(Scope *s, Parts z) {
  Node *squared = norm(s, z);
  return bz_sqrt(s, unless(s, bz_is_zero(s, squared), 1, squared));
}

static Parts sign_of(Scope *s, Parts z) { return divided(s, z, safe_modulus(s, z)); }

/* The larger part of the root comes from a sum of magnitudes, and the smaller from 2 re im = y. */
static Parts sqrt_of(Scope *s, Parts z) {
  Node *magnitudes = bz_add(s, safe_modulus(s, z), bz_mul(s, z.re, side(s, z.re)));
  Node *larger = bz_sqrt(s, times(s, magnitudes, 0.5));
  Node *smaller = bz_div(s, z.im, times(s, larger, 2));
  Node *left = below(s, z.re, 0), *upper = side(s, z.im);
  Node *re = bz_where(s, left, bz_mul(s, smaller, upper), larger);
  return (Parts){unless(s, bz_is_zero(s, norm(s, z)), 0, re), bz_where(s, left, bz_mul(s, larger, upper), smaller)};
}

static Parts rsqrt_of(Scope *s, Parts z) { return inverse(s, sqrt_of(s, z)); }

/* ---- Exponentials and logarithms ---- */

static Parts exp_of(Scope *s, Parts z) {
  Node *modulus = bz_exp(s, tamed(s, z.re));
  return (Parts){bz_mul(s, modulus, bz_cos(s, z.im)), bz_mul(s, modulus, bz_sin(s, z.im))};
}

/* cos y - 1 = -2 sin^2 (y / 2), which does not cancel. */
static Parts expm1_of(Scope *s, Parts z) {
  Node *growth = bz_mul(s, bz_expm1(s, tamed(s, z.re)), bz_cos(s, z.im));
  Node *turn = times(s, bz_square(s, bz_sin(s, times(s, z.im, 0.5))), 2);
  return (Parts){bz_sub(s, growth, turn), exp_of(s, z).im};
}

static Parts log_of(Scope *s, Parts z) {
  return (Parts){times(s, bz_log(s, norm(s, z)), 0.5), bz_arctan2(s, z.im, z.re)};
}

static Parts log2_of(Scope *s, Parts z) { return scaled(s, log_of(s, z), M_LOG2E); }
static Parts log10_of(Scope *s, Parts z) { return scaled(s, log_of(s, z), M_LOG10E); }

/* Near 0, adding 1 would lose z, so the real part comes from |1 + z|^2 - 1 = |z|^2 + 2x. */
static Parts log1p_of(Scope *s, Parts z) {
  Node *small = below(s, norm(s, z), 0.25);
  Node *excess = unless(s, bz_logical_not(s, small), 0, bz_add(s, norm(s, z), times(s, z.re, 2)));
  Parts direct = log_of(s, shifted(s, z, 1));
  return (Parts){bz_where(s, small, times(s, bz_log1p(s, excess), 0.5), direct.re), direct.im};
}

static Parts sigmoid_of(Scope *s, Parts z) { return inverse(s, shifted(s, exp_of(s, negated(s, z)), 1)); }

/* 0 has no logarithm. Its powers are 1 for an exponent of 0, 0 if the real part is positive, and otherwise NaN. */
static Parts power_of(Scope *s, Parts base, Parts exponent) {
  Node *origin = bz_is_zero(s, norm(s, base));
  Parts safe_base = {unless(s, origin, 1, base.re), base.im};
  Parts power = exp_of(s, product(s, exponent, log_of(s, safe_base)));
  Node *special = bz_logical_and(s, origin, bz_logical_not(s, bz_is_zero(s, norm(s, exponent))));
  Node *positive = below(s, bz_neg(s, exponent.re), 0);
  Node *limit = unless(s, positive, 0, bz_scalar_like(s, power.re, NAN));
  return (Parts){bz_where(s, special, limit, power.re), bz_where(s, special, limit, power.im)};
}

/* ---- Hyperbolic and circular functions ---- */

static Parts sinh_of(Scope *s, Parts z) {
  Node *x = tamed(s, z.re);
  return (Parts){bz_mul(s, bz_sinh(s, x), bz_cos(s, z.im)), bz_mul(s, bz_cosh(s, x), bz_sin(s, z.im))};
}

static Parts cosh_of(Scope *s, Parts z) {
  Node *x = tamed(s, z.re);
  return (Parts){bz_mul(s, bz_cosh(s, x), bz_cos(s, z.im)), bz_mul(s, bz_sinh(s, x), bz_sin(s, z.im))};
}

static Parts tanh_of(Scope *s, Parts z) {
  Node *x = tamed(s, z.re);
  Node *sinh_x = bz_sinh(s, x), *cos_y = bz_cos(s, z.im);
  Parts numerator = {bz_mul(s, sinh_x, bz_cosh(s, x)), bz_mul(s, bz_sin(s, z.im), cos_y)};
  return divided(s, numerator, norm(s, (Parts){sinh_x, cos_y}));
}

static Parts sin_of(Scope *s, Parts z) { return over_i(s, sinh_of(s, times_i(s, z))); }
static Parts cos_of(Scope *s, Parts z) { return cosh_of(s, times_i(s, z)); }
static Parts tan_of(Scope *s, Parts z) { return over_i(s, tanh_of(s, times_i(s, z))); }

/* The inverses are Kahan's, from "Branch cuts for complex elementary functions" (1987). */

static Parts arcsin_of(Scope *s, Parts z) {
  Parts a = sqrt_of(s, shifted(s, negated(s, z), 1)), b = sqrt_of(s, shifted(s, z, 1));
  return (Parts){bz_arctan2(s, z.re, product(s, a, b).re), bz_arcsinh(s, product(s, conjugated(s, a), b).im)};
}

static Parts arccos_of(Scope *s, Parts z) {
  Parts a = sqrt_of(s, shifted(s, negated(s, z), 1)), b = sqrt_of(s, shifted(s, z, 1));
  return (Parts){times(s, bz_arctan2(s, a.re, b.re), 2), bz_arcsinh(s, product(s, conjugated(s, b), a).im)};
}

static Parts arccosh_of(Scope *s, Parts z) {
  Parts a = sqrt_of(s, shifted(s, z, -1)), b = sqrt_of(s, shifted(s, z, 1));
  return (Parts){bz_arcsinh(s, product(s, conjugated(s, a), b).re), times(s, bz_arctan2(s, a.im, b.re), 2)};
}

static Parts arctanh_of(Scope *s, Parts z) {
  return scaled(s, difference(s, log1p_of(s, z), log1p_of(s, negated(s, z))), 0.5);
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

Node *bz_complex_abs(Scope *s, Node *const *z) { return bz_hypot(s, bz_real(s, z[0]), bz_imag(s, z[0])); }
Node *bz_complex_neg(Scope *s, Node *const *z) { return whole(s, negated(s, parts(s, z[0]))); }
Node *bz_complex_square(Scope *s, Node *const *z) { return bz_mul(s, z[0], z[0]); }

Node *bz_complex_rint(Scope *s, Node *const *z) {
  return bz_complex(s, bz_rint(s, bz_real(s, z[0])), bz_rint(s, bz_imag(s, z[0])));
}

Node *bz_complex_add(Scope *s, Node *const *z) { return whole(s, sum(s, parts(s, z[0]), parts(s, z[1]))); }
Node *bz_complex_sub(Scope *s, Node *const *z) { return whole(s, difference(s, parts(s, z[0]), parts(s, z[1]))); }
Node *bz_complex_mul(Scope *s, Node *const *z) { return whole(s, product(s, parts(s, z[0]), parts(s, z[1]))); }
Node *bz_complex_div(Scope *s, Node *const *z) { return whole(s, ratio(s, wide_parts(s, z[0]), wide_parts(s, z[1]))); }

Node *bz_complex_power(Scope *s, Node *const *z) {
  return whole(s, power_of(s, wide_parts(s, z[0]), wide_parts(s, z[1])));
}

/* An infinite real part would give inf - inf, so the shift is then 0. */
Node *bz_complex_logaddexp(Scope *s, Node *const *z) {
  Parts a = wide_parts(s, z[0]), b = wide_parts(s, z[1]);
  Node *peak = bz_stop_gradient(s, bz_maximum(s, a.re, b.re));
  Node *shift = unless(s, bz_isinf(s, peak), 0, peak);
  Parts first = exp_of(s, (Parts){bz_sub(s, a.re, shift), a.im});
  Parts second = exp_of(s, (Parts){bz_sub(s, b.re, shift), b.im});
  Parts rest = log_of(s, sum(s, first, second));
  return whole(s, (Parts){bz_add(s, peak, rest.re), rest.im});
}

/* ---- Order: by real part, then by imaginary part ---- */

Node *bz_complex_equal(Scope *s, Node *const *z) {
  Parts a = parts(s, z[0]), b = parts(s, z[1]);
  return bz_logical_and(s, bz_equal(s, a.re, b.re), bz_equal(s, a.im, b.im));
}

Node *bz_complex_not_equal(Scope *s, Node *const *z) { return bz_logical_not(s, bz_complex_equal(s, z)); }

Node *bz_complex_less(Scope *s, Node *const *z) {
  Parts a = parts(s, z[0]), b = parts(s, z[1]);
  return bz_where(s, bz_equal(s, a.re, b.re), bz_less(s, a.im, b.im), bz_less(s, a.re, b.re));
}

Node *bz_complex_less_equal(Scope *s, Node *const *z) {
  Parts a = parts(s, z[0]), b = parts(s, z[1]);
  return bz_where(s, bz_equal(s, a.re, b.re), bz_less_equal(s, a.im, b.im), bz_less(s, a.re, b.re));
}

/* A NaN in either part of either operand wins. */
static Node *choose(Scope *s, Node *first_wins, Node *const *z) {
  Node *by_order = bz_logical_and(s, first_wins, bz_logical_not(s, bz_isnan(s, z[1])));
  Node *first = bz_logical_or(s, bz_isnan(s, z[0]), by_order);
  Parts a = parts(s, z[0]), b = parts(s, z[1]);
  return bz_complex(s, bz_where(s, first, a.re, b.re), bz_where(s, first, a.im, b.im));
}

Node *bz_complex_maximum(Scope *s, Node *const *z) { return choose(s, bz_greater(s, z[0], z[1]), z); }
Node *bz_complex_minimum(Scope *s, Node *const *z) { return choose(s, bz_less(s, z[0], z[1]), z); }

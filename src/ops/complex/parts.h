/* The algebra of complex numbers as pairs of real arrays, for the two files that define the complex element ops. */
#pragma once

#include "ops/ops.h"

#include <math.h>

typedef struct {
  Node *re, *im;
} Parts;

static inline Parts parts(Scope *s, Node *z) { return (Parts){bz_real(s, z), bz_imag(s, z)}; }

static inline Parts widened(Scope *s, Parts z) {
  return (Parts){bz_astype(s, z.re, BZ_F64), bz_astype(s, z.im, BZ_F64)};
}
static inline Parts wide_parts(Scope *s, Node *z) { return widened(s, parts(s, z)); }

static inline Node *whole(Scope *s, Parts z) {
  return bz_complex(s, bz_astype(s, z.re, BZ_F32), bz_astype(s, z.im, BZ_F32));
}

/* ---- Real helpers ---- */

static inline Node *below(Scope *s, Node *x, double c) { return bz_less(s, x, bz_scalar_like(s, x, c)); }

/* 1 or -1, by the sign bit. Unlike abs(x), x * side(x) keeps a slope at 0. */
static inline Node *side(Scope *s, Node *x) { return bz_copysign(s, bz_scalar_like(s, x, 1), bz_stop_gradient(s, x)); }

/* ---- Infinities ---- */

/* A number with one infinite part is infinite, even if the other part is NaN. */
static inline Node *is_infinite(Scope *s, Parts z) { return bz_logical_or(s, bz_isinf(s, z.re), bz_isinf(s, z.im)); }

/* Only the direction of an infinity counts: 1 for each infinite part and 0 for the other, with their signs. */
static inline Parts boxed(Scope *s, Parts z, Node *infinite) {
  Node *re = bz_copysign(s, bz_isinf(s, z.re), z.re), *im = bz_copysign(s, bz_isinf(s, z.im), z.im);
  return (Parts){bz_where(s, infinite, re, z.re), bz_where(s, infinite, im, z.im)};
}

/* ---- Algebra ---- */

static inline Parts negated(Scope *s, Parts z) { return (Parts){bz_neg(s, z.re), bz_neg(s, z.im)}; }
static inline Parts conjugated(Scope *s, Parts z) { return (Parts){z.re, bz_neg(s, z.im)}; }
static inline Parts times_i(Scope *s, Parts z) { return (Parts){bz_neg(s, z.im), z.re}; }
static inline Parts over_i(Scope *s, Parts z) { return (Parts){z.im, bz_neg(s, z.re)}; }
static inline Parts shifted(Scope *s, Parts z, double c) { return (Parts){bz_plus(s, z.re, c), z.im}; }
static inline Parts scaled(Scope *s, Parts z, double c) { return (Parts){bz_times(s, z.re, c), bz_times(s, z.im, c)}; }
static inline Parts divided(Scope *s, Parts z, Node *x) { return (Parts){bz_div(s, z.re, x), bz_div(s, z.im, x)}; }
static inline Parts sum(Scope *s, Parts a, Parts b) { return (Parts){bz_add(s, a.re, b.re), bz_add(s, a.im, b.im)}; }
static inline Parts difference(Scope *s, Parts a, Parts b) {
  return (Parts){bz_sub(s, a.re, b.re), bz_sub(s, a.im, b.im)};
}
static inline Node *norm(Scope *s, Parts z) { return bz_add(s, bz_square(s, z.re), bz_square(s, z.im)); }

static inline Parts product(Scope *s, Parts a, Parts b) {
  return (Parts){bz_sub(s, bz_mul(s, a.re, b.re), bz_mul(s, a.im, b.im)),
                 bz_add(s, bz_mul(s, a.re, b.im), bz_mul(s, a.im, b.re))};
}

/* An operand that is infinite, or a divisor that is 0, keeps its direction, and its size goes in a separate factor. */
static inline Parts ratio(Scope *s, Parts a, Parts b) {
  Node *infinite_a = is_infinite(s, a), *infinite_b = is_infinite(s, b);
  Node *pole = bz_logical_and(s, bz_is_zero(s, b.re), bz_is_zero(s, b.im)), *one = bz_scalar_like(s, b.re, 1);
  Node *factor = bz_mul(s, bz_replaced_where(s, bz_logical_or(s, infinite_a, pole), 0, one),
                        bz_replaced_where(s, infinite_b, INFINITY, one));
  b.re = bz_where(s, pole, side(s, b.re), b.re);
  a = widened(s, boxed(s, a, infinite_a));
  b = widened(s, boxed(s, b, infinite_b));
  return divided(s, product(s, a, conjugated(s, b)), bz_mul(s, norm(s, b), factor));
}

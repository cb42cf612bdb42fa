/* Complex arithmetic and order. Division keeps zeros and infinities, as Annex G of the C standard asks. Multiplication
 * is the plain formula, and does not recover an infinity from NaNs. */
#include "ops/complex/complex.h"

#include "ops/complex/parts.h"

Node *bz_complex_abs(Scope *s, Node *const *z) { return bz_hypot(s, bz_real(s, z[0]), bz_imag(s, z[0])); }
Node *bz_complex_neg(Scope *s, Node *const *z) { return whole(s, negated(s, parts(s, z[0]))); }
Node *bz_complex_square(Scope *s, Node *const *z) { return bz_mul(s, z[0], z[0]); }

Node *bz_complex_rint(Scope *s, Node *const *z) {
  return bz_complex(s, bz_rint(s, bz_real(s, z[0])), bz_rint(s, bz_imag(s, z[0])));
}

Node *bz_complex_add(Scope *s, Node *const *z) { return whole(s, sum(s, parts(s, z[0]), parts(s, z[1]))); }
Node *bz_complex_sub(Scope *s, Node *const *z) { return whole(s, difference(s, parts(s, z[0]), parts(s, z[1]))); }
Node *bz_complex_mul(Scope *s, Node *const *z) { return whole(s, product(s, parts(s, z[0]), parts(s, z[1]))); }
Node *bz_complex_div(Scope *s, Node *const *z) { return whole(s, ratio(s, parts(s, z[0]), parts(s, z[1]))); }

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

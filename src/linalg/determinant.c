/* The determinant, which has derivatives at every matrix, and its logarithm, which has none at a singular one. */
#include "linalg/parts.h"

static Node *in_double(Scope *s, Node *x) { return x->dtype == BZ_C64 ? x : bz_astype(s, x, BZ_F64); }

/* trace(X Y) */
static Node *trace_of_product(Scope *s, Node *x, Node *y) {
  return bz_sum(s, bz_mul(s, bz_swapaxes(s, x, -1, -2), y), INTS(-2, -1), DROP_DIMS);
}

/* ---- slogdet ---- */

/* The logarithm of the determinant changes by trace(inv(A) dA), whose imaginary part rotates the sign. */
static void slogdet_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Node *sign = at.results[0], *singular = bz_is_zero(s, sign);
  Node *trace = trace_of_product(s, bz_inv(s, bz_regular(s, bz_expand_dims(s, singular, INTS(-2, -1)), at.a)), da);
  if (sign->dtype == BZ_C64) {
    Node *turn = bz_mul(s, sign, bz_complex(s, bz_scalar(s, BZ_F32, 0), bz_imag(s, trace)));
    tangents[0] = bz_undefined_where(s, singular, turn, SINGULAR_MATRIX, bz_needed(s, at, 0));
  }
  tangents[1] = bz_undefined_where(s, singular, bz_real(s, trace), SINGULAR_MATRIX, bz_needed(s, at, 1));
}
JVP_RULE(slogdet, bz_slogdet(s, a));

Nodes bz_slogdet(Scope *s, Node *a) {
  Node *wide = bz_to_wide_float(s, a);
  Nodes parts = bz_factorize(s, wide, METHOD_SLOGDET, false);
  if (parts.n) parts = bz_with_jvp(s, &slogdet_rule, wide, parts, false);
  for (int i = 0; bz_is_float(a->dtype) && i < parts.n; i++) parts.v[i] = bz_astype(s, parts.v[i], a->dtype);
  return parts;
}

/* ---- The diagonal form X A Y = diag(d), which carries the third and later derivatives of det ---- */

/* The diagonal of X dA Y is the change in d, and the changes in X and Y eliminate the rest. Elimination divides by
 * every pivot but the last, so pivots that may be only rounding error count as 0. */
static void diagonal_form_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Node *x = at.results[0], *y = at.results[2], *change = bz_product_of(s, x, da, y);
  Node *pivots = bz_as_row(s, at.results[1]), *sizes = bz_abs(s, pivots);
  Node *noise =
      bz_mul(s, bz_first_columns(s, sizes, 1), bz_scalar_like(s, sizes, da->dtype == BZ_F64 ? 0x1p-36 : 0x1p-14));
  pivots = bz_replaced_where(s, bz_less(s, sizes, noise), 0, pivots);
  Node *skipped = bz_less_equal(s, bz_iota_like(s, change, -2), bz_iota_like(s, change, -1));
  Node *always = bz_scalar(s, BZ_BOOL, 1);
  Node *of_rows = bz_over_gap(s, change, pivots, skipped, SINGULAR_MATRIX, always);
  Node *of_columns = bz_over_gap(s, bz_swapaxes(s, change, -1, -2), pivots, skipped, SINGULAR_MATRIX, always);
  tangents[0] = bz_neg(s, bz_matmul(s, of_rows, x));
  tangents[1] = bz_main_diagonal(s, change);
  tangents[2] = bz_neg(s, bz_matmul(s, y, bz_swapaxes(s, of_columns, -1, -2)));
}
static Nodes diagonal_form(Scope *s, Node *a);
JVP_RULE(diagonal_form, diagonal_form(s, a));

static Nodes diagonal_form(Scope *s, Node *a) {
  return bz_with_jvp(s, &diagonal_form_rule, a, bz_factorize(s, a, METHOD_DIAGONAL_FORM, false), false);
}

/* ---- The adjugate, which is the first derivative of det ---- */

/* Off the diagonal, entry (i, j) is the product of all the pivots but those two. */
static Node *products_without_pairs(Scope *s, Node *pivots, Node *diagonal) {
  Node *rows = bz_replaced_where(s, diagonal, 1, bz_as_row(s, pivots));
  Node *before = bz_accumulate(s, COMBINE_PROD, rows, -1, false, false);
  return bz_replaced_where(s, diagonal, 0, bz_mul(s, before, bz_accumulate(s, COMBINE_PROD, rows, -1, true, false)));
}

/* adj(A) = Y adj(X A Y) X, and the adjugate's change at a diagonal matrix needs no division. */
static void adjugate_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Nodes form = bz_size(s, da) ? diagonal_form(s, in_double(s, at.a)) : NO_NODES;
  if (form.n == 0) return;
  Node *change = bz_product_of(s, form.v[0], in_double(s, da), form.v[2]), *diagonal = bz_on_diagonal(s, change);
  Node *products = products_without_pairs(s, form.v[1], diagonal);
  Node *along = bz_matmul(s, products, bz_as_column(s, bz_main_diagonal(s, change)));
  Node *inner = bz_where(s, diagonal, along, bz_neg(s, bz_mul(s, products, change)));
  tangents[0] = bz_astype(s, bz_product_of(s, form.v[2], inner, form.v[0]), da->dtype);
}
static Node *adjugate(Scope *s, Node *a);
JVP_RULE(adjugate, NODES(adjugate(s, a)));

static Node *adjugate(Scope *s, Node *a) {
  return bz_only(bz_with_jvp(s, &adjugate_rule, a, bz_factorize(s, a, METHOD_ADJUGATE, false), false));
}

/* ---- Up to 3 by 3: expansion by minors, which is exact on small integers ---- */

static bool is_small(int n) { return n >= 1 && n <= 3; }

static Node *row_of(Scope *s, Node *a, int row) { return bz_slice_axis(s, a, -2, row, row + 1); }

/* No product of three float32 overflows float64. */
static Node *entry(Scope *s, Node *a, int row, int column) {
  return in_double(s, bz_squeeze(s, bz_slice_axis(s, row_of(s, a, row), -1, column, column + 1), INTS(-2, -1)));
}

/* The determinant of rows `top` and `top + 1`, in columns `left` and `right`. */
static Node *minor_of(Scope *s, Node *a, int top, int left, int right) {
  Node *falling = bz_mul(s, entry(s, a, top, left), entry(s, a, top + 1, right));
  return bz_sub(s, falling, bz_mul(s, entry(s, a, top, right), entry(s, a, top + 1, left)));
}

static Node *small_det(Scope *s, Node *a, int n) {
  if (n < 3) return n == 1 ? entry(s, a, 0, 0) : minor_of(s, a, 0, 0, 1);
  Node *total = NULL;
  for (int j = 0; j < 3; j++)
    total = bz_add_or_keep(s, total, bz_mul(s, entry(s, a, 0, j), minor_of(s, a, 1, (j + 1) % 3, (j + 2) % 3)));
  return total;
}

static Node *small_cofactors(Scope *s, Node *a, int n) {
  if (n == 1) return bz_ones_like(s, a);
  if (n == 2) {
    Node *opposite = bz_flip(s, bz_flip(s, a, -1), -2);
    return bz_where(s, bz_on_diagonal(s, a), opposite, bz_neg(s, opposite));
  }
  Node *rows[3];
  for (int i = 0; i < 3; i++) rows[i] = bz_cross(s, row_of(s, a, (i + 1) % 3), row_of(s, a, (i + 2) % 3), -1);
  return bz_concatenate(s, (Nodes){rows, 3}, -2);
}

/* ---- det ---- */

static void det_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  int n = bz_dim(s, da, -1);
  Node *adjugates = is_small(n) ? bz_swapaxes(s, small_cofactors(s, at.a, n), -1, -2) : adjugate(s, at.a);
  tangents[0] = trace_of_product(s, adjugates, da);
}
JVP_RULE(det, NODES(bz_det(s, a)));

Node *bz_det(Scope *s, Node *a) {
  Node *wide = bz_to_wide_float(s, a);
  if (!bz_check_matrices(s, wide, METHOD_DET)) return bz_poison();
  bz_size(s, a); /* Pins every extent. */
  int n = bz_dim(s, a, -1);
  Node *value =
      bz_stop_gradient(s, is_small(n) ? small_det(s, wide, n) : bz_only(bz_factorize(s, wide, METHOD_DET, false)));
  value = bz_only(bz_with_jvp(s, &det_rule, wide, NODES(bz_astype(s, value, wide->dtype)), false));
  return bz_astype(s, value, bz_inexact_of(a->dtype));
}

/* Triangular factors: Cholesky, LU and QR. */
#include "linalg/parts.h"

static int smaller_side(Scope *s, Node *a) {
  int rows = bz_dim(s, a, -2), columns = bz_dim(s, a, -1);
  return MIN(rows, columns);
}

/* For each matrix, whether its triangular factor has a zero on the diagonal. It broadcasts against the matrices. */
static Node *is_singular(Scope *s, Node *factor) {
  return bz_as_row(s, bz_any(s, bz_is_zero(s, bz_main_diagonal(s, factor)), INTS(-1), KEEP_DIMS));
}

/* ---- Cholesky ---- */

/* inv(L) dA inv(L)' is X + X', where X = inv(L) dL is lower triangular. */
static void cholesky_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Node *lower = at.upper ? bz_adjoint(s, at.results[0]) : at.results[0];
  Node *half = bz_solve_triangular(s, lower, bz_hermitian(s, da, at.upper), false);
  Node *whole = bz_solve_triangular(s, lower, bz_adjoint(s, half), false);
  Node *change = bz_matmul(s, lower, bz_half_triangle(s, whole, false));
  tangents[0] = at.upper ? bz_adjoint(s, change) : change;
}
JVP_RULE(cholesky, NODES(bz_cholesky(s, a, upper)));

Node *bz_cholesky(Scope *s, Node *a, bool upper) {
  return bz_only(bz_with_jvp(s, &cholesky_rule, a, bz_factorize(s, a, METHOD_CHOLESKY, upper), upper));
}

/* ---- LU ---- */

static Node *unit_lower(Scope *s, Node *lu) {
  return bz_replaced_where(s, bz_on_diagonal(s, lu), 1, bz_tril(s, lu, 0));
}

/* On the leading square, inv(L) dA inv(U) splits at its diagonal into inv(L) dL and dU inv(U). The rows or the columns
 * beyond the square then follow from dA = dL U + L dU. */
static void lu_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Node *lu = at.results[0], *singular = is_singular(s, lu);
  int rows = bz_dim(s, lu, -2), columns = bz_dim(s, lu, -1), k = MIN(rows, columns);
  da = bz_take_along_axis(s, da, bz_as_column(s, bz_argsort(s, at.results[2], -1)), -2);
  Node *square = bz_regular(s, singular, bz_first_rows(s, bz_first_columns(s, lu, k), k)),
       *lower = unit_lower(s, square);
  Node *over_u = bz_solve_from_right(s, bz_first_columns(s, da, k), square, true);
  Node *both = bz_solve_triangular(s, lower, bz_first_rows(s, over_u, k), false);
  Node *of_l = bz_tril(s, both, -1), *of_u = bz_triu(s, both, 0);
  Node *change = bz_add(s, bz_matmul(s, lower, of_l), bz_matmul(s, of_u, bz_triu(s, square, 0)));
  if (rows > k) {
    Node *rest = bz_matmul(s, bz_slice_axis(s, lu, -2, k, rows), of_u);
    change = bz_concatenate(s, NODES(change, bz_sub(s, bz_slice_axis(s, over_u, -2, k, rows), rest)), -2);
  } else if (columns > k) {
    Node *over_l = bz_solve_triangular(s, lower, bz_slice_axis(s, da, -1, k, columns), false);
    Node *rest = bz_matmul(s, of_l, bz_slice_axis(s, lu, -1, k, columns));
    change = bz_concatenate(s, NODES(change, bz_sub(s, over_l, rest)), -1);
  }
  /* Strict, since one result holds both factors. */
  tangents[0] = bz_undefined_where(s, singular, change, SINGULAR_MATRIX, singular);
}
static Nodes lu_parts(Scope *s, Node *a);
JVP_RULE(lu, lu_parts(s, a));

static Nodes lu_parts(Scope *s, Node *a) {
  return bz_with_jvp(s, &lu_rule, a, bz_factorize(s, a, METHOD_LU, false), false);
}

Nodes bz_lu_factor(Scope *s, Node *a) {
  Nodes parts = lu_parts(s, a);
  return (Nodes){parts.v, MIN(parts.n, 2)};
}

Nodes bz_lu(Scope *s, Node *a) {
  Nodes parts = lu_parts(s, a);
  if (parts.n == 0) return NO_NODES;
  Node *lu = parts.v[0];
  int k = smaller_side(s, a);
  return bz_listed(
      s, NODES(parts.v[2], unit_lower(s, bz_first_columns(s, lu, k)), bz_triu(s, bz_first_rows(s, lu, k), 0)));
}

/* ---- QR ---- */

/* On the leading columns, Q' dA inv(R) is the sum of Q' dQ, which is skew, and dR inv(R), which is upper triangular
 * with a real diagonal. */
static void qr_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Node *q = at.results[0], *r = at.results[1], *singular = is_singular(s, r);
  int k = smaller_side(s, da);
  Node *square = bz_regular(s, singular, bz_first_columns(s, r, k));
  Node *over_r = bz_solve_from_right(s, bz_first_columns(s, da, k), square, true);
  Node *both = bz_matmul(s, bz_adjoint(s, q), over_r), *of_r = bz_half_triangle(s, bz_plus_adjoint(s, both), true);
  Node *dq = bz_sub(s, over_r, bz_matmul(s, q, of_r));
  Node *dr = k == bz_dim(s, r, -1)
                 ? bz_matmul(s, of_r, r)
                 : bz_sub(s, bz_matmul(s, bz_adjoint(s, q), da), bz_matmul(s, bz_sub(s, both, of_r), r));
  tangents[0] = bz_undefined_where(s, singular, dq, SINGULAR_MATRIX, bz_needed(s, at, 0));
  tangents[1] = bz_triu(s, bz_undefined_where(s, singular, dr, SINGULAR_MATRIX, bz_needed(s, at, 1)), 0);
}
JVP_RULE(qr, bz_qr(s, a));

Nodes bz_qr(Scope *s, Node *a) { return bz_with_jvp(s, &qr_rule, a, bz_factorize(s, a, METHOD_QR, false), false); }

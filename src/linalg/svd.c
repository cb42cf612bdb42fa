/* The singular value decomposition, and what is built on it. Here A = U S V', and the routines give V'. */
#include "linalg/parts.h"
#include "ops/random/random.h"

#include <float.h>

/* ---- The decomposition ---- */

static Node *skew_part(Scope *s, Node *x) { return bz_halved(s, bz_sub(s, x, bz_adjoint(s, x))); }
static Node *hermitian_part(Scope *s, Node *x) { return bz_halved(s, bz_plus_adjoint(s, x)); }
static Node *pair_sums(Scope *s, Node *x) { return bz_add(s, bz_as_row(s, x), bz_as_column(s, x)); }

/* The tangent of the spare vectors, which are those beyond the first k. A single one tilts against the others. Several
 * are one basis among many, so have no derivative. Their tangent is then marked undefined, and depends on `tilt` only
 * so that a cotangent reaches the mark. */
static Node *spare_change(Scope *s, Node *leading, Node *spare, Node *tilt) {
  if (bz_dim(s, spare, -1) == 1) return bz_neg(s, bz_matmul(s, leading, bz_matmul(s, bz_adjoint(s, tilt), spare)));
  Node *anything = bz_broadcast_like(s, bz_sum(s, tilt, INTS(-1), KEEP_DIMS), spare);
  return bz_undefined_where(s, bz_scalar(s, BZ_BOOL, 1), anything, SPARE_SINGULAR_VECTORS, NULL);
}

/* The tangent of U, or of V. `moved` is dA V, or dA' U, and `turn` is how the first k vectors mix with each other.
 * The rest of `moved` tilts them out of their span. */
static Node *vectors_change(Scope *s, Node *values, Node *strict, Node *vectors, Node *moved, Node *turn) {
  int rows = bz_dim(s, vectors, -2), columns = bz_dim(s, vectors, -1), k = bz_dim(s, values, -1);
  Node *leading = bz_first_columns(s, vectors, k), *change = bz_matmul(s, leading, turn);
  if (rows == k) return change;
  Node *outside = bz_sub(s, moved, bz_matmul(s, leading, bz_matmul(s, bz_adjoint(s, leading), moved)));
  Node *tilt = bz_over_gap(s, outside, bz_as_row(s, values), NULL, REPEATED_SINGULAR_VALUE, strict);
  change = bz_add(s, change, tilt);
  if (columns == k) return change;
  Node *spare = bz_slice_axis(s, vectors, -1, k, columns);
  return bz_concatenate(s, NODES(change, spare_change(s, leading, spare, tilt)), -1);
}

/* The first k vectors that must have a derivative even if their cotangent is 0, as a row. Null for none. */
static Node *needed_vectors(Scope *s, Primals at, int k) {
  if (at.jointly || !at.cotangents || at.cotangents[1]) return at.jointly;
  if (at.cotangents[0]) return bz_first_columns(s, bz_needed_along(s, at, 0, -2), k);
  return bz_first_columns(s, bz_swapaxes(s, bz_needed_along(s, at, 2, -1), -1, -2), k);
}

/* Combines a row of phases for V with one for U. The first k vectors of V share U's phases, and spare ones keep their
 * own. */
static Node *shared_with_u(Scope *s, Node *of_v, Node *of_u, int k) {
  Node *spare = bz_slice_axis(s, of_v, -1, k, bz_dim(s, of_v, -1));
  return bz_concatenate(s, NODES(bz_first_columns(s, of_u, k), spare), -1);
}

static void fix_phases(Scope *s, Node **usv) {
  Node *v = bz_adjoint(s, usv[2]), *fix = bz_phase_fix(s, usv[0]);
  usv[0] = bz_mul(s, usv[0], fix);
  usv[2] = bz_adjoint(s, bz_mul(s, v, shared_with_u(s, bz_phase_fix(s, v), fix, bz_dim(s, usv[1], -1))));
}

/* The Hermitian part of U' dA V turns U and V together, and its skew part turns them apart. */
static void svd_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Node *values = at.results[1], *all_v = bz_adjoint(s, at.results[2]);
  int k = bz_dim(s, values, -1);
  Node *u = bz_first_columns(s, at.results[0], k), *moved = bz_matmul(s, da, bz_first_columns(s, all_v, k));
  Node *coupling = bz_matmul(s, bz_adjoint(s, u), moved), *diagonal = bz_on_diagonal(s, coupling);
  Node *gaps = bz_sub(s, bz_as_row(s, values), bz_as_column(s, values));
  Node *strict = needed_vectors(s, at, k);
  Node *together = bz_over_gap(s, hermitian_part(s, coupling), gaps, diagonal, REPEATED_SINGULAR_VALUE, strict);
  Node *apart = bz_over_gap(s, skew_part(s, coupling), pair_sums(s, values), da->dtype == BZ_C64 ? NULL : diagonal,
                            REPEATED_SINGULAR_VALUE, strict);
  tangents[0] = vectors_change(s, values, strict, at.results[0], moved, bz_add(s, together, apart));
  tangents[1] = bz_real(s, bz_column_dots(s, u, moved));
  Node *moved_back = bz_matmul(s, bz_adjoint(s, da), u);
  Node *dv = vectors_change(s, values, strict, all_v, moved_back, bz_sub(s, together, apart));
  if (bz_has_phases(s, da)) {
    Node *drift = bz_phase_drift(s, at.results[0], tangents[0]);
    tangents[0] = bz_sub(s, tangents[0], bz_mul(s, at.results[0], drift));
    dv = bz_sub(s, dv, bz_mul(s, all_v, shared_with_u(s, bz_phase_drift(s, all_v, dv), drift, k)));
  }
  tangents[2] = bz_adjoint(s, dv);
}
JVP_RULE(svd, bz_svd(s, a));

static void thin_svd_jvp(Scope *s, Primals at, Node *da, Node **tangents) { svd_jvp(s, at, da, tangents); }
static Nodes svd_by(Scope *s, Node *a, LapackMethod method);
JVP_RULE(thin_svd, svd_by(s, a, METHOD_THIN_SVD));

static Nodes svd_by(Scope *s, Node *a, LapackMethod method) {
  Nodes usv = bz_factorize(s, a, method, false);
  if (usv.n && bz_has_phases(s, a)) fix_phases(s, usv.v);
  return bz_with_jvp(s, method == METHOD_SVD ? &svd_rule : &thin_svd_rule, a, usv, false);
}

Nodes bz_svd(Scope *s, Node *a) { return svd_by(s, a, METHOD_SVD); }

static void singular_values_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Nodes usv = svd_by(s, at.a, METHOD_THIN_SVD);
  if (usv.n) tangents[0] = bz_real(s, bz_column_dots(s, usv.v[0], bz_matmul(s, da, bz_adjoint(s, usv.v[2]))));
}
JVP_RULE(singular_values, NODES(bz_singular_values(s, a)));

Node *bz_singular_values(Scope *s, Node *a) {
  return bz_only(bz_with_jvp(s, &singular_values_rule, a, bz_factorize(s, a, METHOD_SINGULAR_VALUES, false), false));
}

/* ---- The pseudo-inverse ---- */

/* Golub and Pereyra's formula, for changes that keep the rank: -X dA X + X X' dA' (I - A X) + (I - X A) dA' X' X.
 * It is written for a tall matrix, whose long side then never meets itself in a product. */
static Node *pinv_change(Scope *s, Node *a, Node *x, Node *da) {
  Node *x_da = bz_matmul(s, x, da), *gram = bz_matmul(s, x, bz_adjoint(s, x));
  Node *left = bz_matmul(s, gram, bz_adjoint(s, da)), *right = bz_adjoint(s, x_da);
  Node *outside = bz_sub(s, right, bz_product_of(s, x, a, right));
  return bz_add(s, left, bz_matmul(s, bz_sub(s, outside, bz_add(s, x_da, bz_matmul(s, left, a))), x));
}

static void pinv_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Node *x = at.results[0];
  if (bz_dim(s, da, -2) >= bz_dim(s, da, -1))
    tangents[0] = pinv_change(s, at.a, x, da);
  else
    tangents[0] = bz_adjoint(s, pinv_change(s, bz_adjoint(s, at.a), bz_adjoint(s, x), bz_adjoint(s, da)));
}
JVP_RULE(pinv, NODES(bz_pinv(s, a)));

/* Singular values count as 0 up to MLX's cutoff: the largest, times 10 epsilons for each row or column. */
Node *bz_pinv(Scope *s, Node *a) {
  Nodes usv = bz_factorize(s, a, METHOD_THIN_SVD, false);
  if (usv.n == 0) return bz_poison();
  Node *values = bz_as_row(s, usv.v[1]);
  double share = 10.0 * MAX(bz_dim(s, a, -2), bz_dim(s, a, -1)) * (a->dtype == BZ_F64 ? DBL_EPSILON : FLT_EPSILON);
  Node *cutoff = bz_mul(s, bz_first_columns(s, values, 1), bz_scalar_like(s, values, share));
  Node *scaled = bz_replaced_where(s, bz_less_equal(s, values, cutoff), 0, bz_div(s, bz_adjoint(s, usv.v[2]), values));
  return bz_only(bz_with_jvp(s, &pinv_rule, a, NODES(bz_matmul(s, scaled, bz_adjoint(s, usv.v[0]))), false));
}

/* ---- Correlated normal draws ---- */

/* U sqrt(S) V' has a derivative where singular values repeat, as in an identity, though U and V have none. */
static void root_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Nodes usv = bz_svd(s, at.a);
  if (usv.n == 0) return;
  Node *coupling = bz_product_of(s, bz_adjoint(s, usv.v[0]), da, bz_adjoint(s, usv.v[2]));
  Node *roots = pair_sums(s, bz_sqrt(s, usv.v[1])), *strict = bz_needed(s, at, 0);
  if (strict) strict = bz_any(s, strict, INTS(-2, -1), KEEP_DIMS);
  Node *together = bz_over_gap(s, hermitian_part(s, coupling), roots, NULL, SINGULAR_MATRIX, strict);
  Node *apart =
      bz_over_gap(s, bz_mul(s, skew_part(s, coupling), roots), pair_sums(s, usv.v[1]), NULL, SINGULAR_MATRIX, strict);
  tangents[0] = bz_product_of(s, usv.v[0], bz_add(s, together, apart), usv.v[2]);
}
static Node *square_root(Scope *s, Node *a);
JVP_RULE(root, NODES(square_root(s, a)));

static Node *square_root(Scope *s, Node *a) {
  Nodes usv = bz_factorize(s, a, METHOD_SVD, false);
  if (usv.n == 0) return bz_poison();
  Node *root = bz_matmul(s, bz_mul(s, usv.v[0], bz_as_row(s, bz_sqrt(s, usv.v[1]))), usv.v[2]);
  return bz_only(bz_with_jvp(s, &root_rule, a, NODES(root), false));
}

Node *bz_random_multivariate_normal(Scope *s, Node *key, Ints shape, Dtype dtype, Node *mean, Node *covariance) {
  if (dtype != BZ_F32) return bz_fail(s, "draws float32, not %s", bz_dtype_name(dtype));
  if (!bz_check_shape(s, shape)) return bz_poison();
  Shape means = bz_shape(s, mean), matrices = bz_shape(s, covariance), all = bz_shape_from(shape);
  int n = means.rank ? means.dim[means.rank - 1] : -1;
  if (matrices.rank < 2 || matrices.dim[matrices.rank - 1] != n || matrices.dim[matrices.rank - 2] != n)
    return bz_fail(s, "needs a mean of shape (...,n) and a covariance of shape (...,n,n), got %s and %s",
                   bz_shape_text(s, mean), bz_shape_text(s, covariance));
  if (!bz_broadcast_with(&all, (Ints){means.dim, means.rank - 1}) ||
      !bz_broadcast_with(&all, (Ints){matrices.dim, matrices.rank - 2}))
    return bz_fail(s, "shape %s does not broadcast with the batch axes of the mean %s and the covariance %s",
                   bz_ints_text(s, shape), bz_shape_text(s, mean), bz_shape_text(s, covariance));
  bz_shape_append(s, &all, n);
  Node *z = bz_random_normal(s, key, bz_ints(&all), dtype, NULL, NULL);
  /* In float32, the rounding of the largest variance would swamp the smallest. */
  Node *root = bz_astype(s, square_root(s, bz_astype(s, covariance, BZ_F64)), dtype);
  if (root->rank == 2) return bz_add(s, mean, bz_matmul(s, z, root));
  return bz_add(s, mean, bz_squeeze(s, bz_matmul(s, bz_as_row(s, z), root), INTS(-2)));
}

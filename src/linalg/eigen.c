/* Eigenvalues and eigenvectors. */
#include "linalg/parts.h"

#include <float.h>

/* The routines give the adjoint of the vectors. */
static Nodes eigenpairs(Scope *s, const JvpRule *rule, Node *a, LapackMethod method, bool upper) {
  Nodes pair = bz_factorize(s, a, method, upper);
  if (pair.n) pair.v[1] = bz_adjoint(s, pair.v[1]);
  if (pair.n && method == METHOD_EIGH && bz_has_phases(s, a))
    pair.v[1] = bz_mul(s, pair.v[1], bz_phase_fix(s, pair.v[1]));
  return bz_with_jvp(s, rule, a, pair, upper);
}

/* The tangent of the vectors, where `coupling` is inv(V) dA V. Each vector turns toward each other one by their
 * coupling over the gap between their values, and does not move along itself. */
static Node *turning(Scope *s, Primals at, Node *coupling) {
  Node *values = at.results[0], *vectors = at.results[1];
  Node *gaps = bz_sub(s, bz_as_row(s, values), bz_as_column(s, values));
  Node *strict = bz_needed_along(s, at, 1, -2);
  return bz_matmul(s, vectors, bz_over_gap(s, coupling, gaps, bz_on_diagonal(s, gaps), REPEATED_EIGENVALUE, strict));
}

/* The vectors, for use in the rule for the values. Adding 0 times the values makes a second derivative count as using
 * both results, so that it is refused at repeated values even if the vectors' cotangent is 0. */
static Node *vectors_with_values(Scope *s, Node *const *pair) {
  return bz_add(s, pair[1], bz_mul(s, bz_as_row(s, pair[0]), bz_scalar_like(s, pair[0], 0)));
}

/* ---- Hermitian matrices ---- */

static void eigh_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Node *vectors = vectors_with_values(s, at.results), *moved = bz_matmul(s, bz_hermitian(s, da, at.upper), vectors);
  tangents[0] = bz_real(s, bz_column_dots(s, vectors, moved));
  tangents[1] = turning(s, at, bz_matmul(s, bz_adjoint(s, vectors), moved));
  if (bz_has_phases(s, da))
    tangents[1] = bz_sub(s, tangents[1], bz_mul(s, vectors, bz_phase_drift(s, vectors, tangents[1])));
}
JVP_RULE(eigh, bz_eigh(s, a, upper));

Nodes bz_eigh(Scope *s, Node *a, bool upper) { return eigenpairs(s, &eigh_rule, a, METHOD_EIGH, upper); }

static void eigvalsh_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Nodes pair = bz_eigh(s, at.a, at.upper);
  Node *both[2] = {0};
  if (pair.n) eigh_jvp(s, (Primals){at.a, pair.v, at.upper, NULL, NULL}, da, both);
  tangents[0] = both[0];
}
JVP_RULE(eigvalsh, NODES(bz_eigvalsh(s, a, upper)));

Node *bz_eigvalsh(Scope *s, Node *a, bool upper) {
  return bz_only(bz_with_jvp(s, &eigvalsh_rule, a, bz_factorize(s, a, METHOD_EIGVALSH, upper), upper));
}

/* ---- Any square matrices ---- */

static Node *coupling_of(Scope *s, Node *vectors, Node *da) { return bz_solve(s, vectors, bz_matmul(s, da, vectors)); }

/* LAPACK gives each vector length 1 and makes its largest entry real. Moving it along itself keeps both true. */
static Node *normalized(Scope *s, Node *vectors, Node *change) {
  Node *stretch = bz_as_row(s, bz_real(s, bz_column_dots(s, vectors, change)));
  return bz_sub(s, change, bz_mul(s, vectors, bz_add(s, stretch, bz_phase_drift(s, vectors, change))));
}

static void eig_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  if (bz_size(s, da) == 0) return;
  Node *vectors = vectors_with_values(s, at.results), *coupling = coupling_of(s, vectors, bz_astype(s, da, BZ_C64));
  tangents[0] = bz_diagonal(s, coupling, 0, -2, -1);
  tangents[1] = normalized(s, vectors, turning(s, at, coupling));
}
JVP_RULE(eig, bz_eig(s, a));

Nodes bz_eig(Scope *s, Node *a) { return eigenpairs(s, &eig_rule, a, METHOD_EIG, false); }

/* For each of `values`, the place of the nearest of `others`. Its own place wins a tie, up to rounding. */
static Node *matching(Scope *s, Node *values, Node *others) {
  Node *distances = bz_abs(s, bz_sub(s, bz_as_column(s, values), bz_as_row(s, others)));
  Node *scale = bz_max(s, bz_as_row(s, bz_abs(s, values)), INTS(-1), KEEP_DIMS);
  Node *slack = bz_add(s, bz_times(s, scale, 0x1p-20), bz_scalar_like(s, scale, FLT_MIN));
  slack = bz_zero_unless(s, bz_on_diagonal(s, distances), slack);
  return bz_arg_reduce(s, COMBINE_MIN, bz_sub(s, distances, slack), -1, DROP_DIMS);
}

/* LAPACK may find the values in another order when it is asked for the vectors too. */
static void eigvals_jvp(Scope *s, Primals at, Node *da, Node **tangents) {
  Nodes pair = bz_size(s, da) ? bz_eig(s, at.a) : NO_NODES;
  if (pair.n == 0) return;
  Node *changes = bz_diagonal(s, coupling_of(s, vectors_with_values(s, pair.v), bz_astype(s, da, BZ_C64)), 0, -2, -1);
  tangents[0] = bz_take_along_axis(s, changes, matching(s, at.results[0], pair.v[0]), -1);
}
JVP_RULE(eigvals, NODES(bz_eigvals(s, a)));

Node *bz_eigvals(Scope *s, Node *a) {
  return bz_only(bz_with_jvp(s, &eigvals_rule, a, bz_factorize(s, a, METHOD_EIGVALS, false), false));
}

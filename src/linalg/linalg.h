/* Linear algebra on the last two axes, in float32, float64 and complex64. Every op but the norms and bz_cross pins its
 * inputs' extents. Where an op gives several results, the list is empty after a failure. */
#pragma once

#include "graph/scope.h"

/* ---- Inverses and systems. With `upper`, an op reads the upper triangle alone, and otherwise the lower. ---- */

Node *bz_inv(Scope *s, Node *a);
Node *bz_tri_inv(Scope *s, Node *a, bool upper);
Node *bz_cholesky_inv(Scope *s, Node *factor, bool upper);
Node *bz_pinv(Scope *s, Node *a);
/* `b` is one vector, or matrices. Batch axes broadcast. */
Node *bz_solve(Scope *s, Node *a, Node *b);
Node *bz_solve_triangular(Scope *s, Node *a, Node *b, bool upper);

/* ---- Factors ---- */

Node *bz_cholesky(Scope *s, Node *a, bool upper);
Nodes bz_lu_factor(Scope *s, Node *a); /* L and U in one matrix, and the row swaps. */
Nodes bz_lu(Scope *s, Node *a);        /* p, L and U, with A = L[p] U. */
Nodes bz_qr(Scope *s, Node *a);

/* ---- Determinants, in any dtype. Integers give float32. ---- */

Node *bz_det(Scope *s, Node *a);
Nodes bz_slogdet(Scope *s, Node *a);

/* ---- Spectra ---- */

Nodes bz_eigh(Scope *s, Node *a, bool upper);
Node *bz_eigvalsh(Scope *s, Node *a, bool upper);
Nodes bz_eig(Scope *s, Node *a);
Node *bz_eigvals(Scope *s, Node *a);
Nodes bz_svd(Scope *s, Node *a);
Node *bz_singular_values(Scope *s, Node *a);

/* ---- Norms, over one axis or two, and in any dtype ---- */

Node *bz_norm_of_order(Scope *s, Node *x, double order, Ints axes, bool keepdims);
Node *bz_named_norm(Scope *s, Node *x, const char *order, Ints axes, bool keepdims);
Node *bz_cross(Scope *s, Node *a, Node *b, int axis);

/* The batch axes of `mean` and `covariance` broadcast with `shape`. */
Node *bz_random_multivariate_normal(Scope *s, Node *key, Ints shape, Dtype dtype, Node *mean, Node *covariance);

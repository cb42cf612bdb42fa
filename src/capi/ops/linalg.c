/* Linear algebra. */
#include "linalg/linalg.h"
#include "ops/ops.h"

#include "capi/handles/vector.h"
#include "capi/ops/wrappers.h"

#include <strings.h>

/* ---- Inverses and systems ---- */

UNARY_AS(mlx_linalg_inv, "inv", bz_inv)

int mlx_linalg_tri_inv(mlx_array *res, const mlx_array a, bool upper, const mlx_stream stream) {
  Scope s = bz_enter("tri_inv", stream);
  return bz_leave(&s, res, bz_tri_inv(&s, bz_arg(&s, a), upper));
}

int mlx_linalg_cholesky_inv(mlx_array *res, const mlx_array a, bool upper, const mlx_stream stream) {
  Scope s = bz_enter("cholesky_inv", stream);
  return bz_leave(&s, res, bz_cholesky_inv(&s, bz_arg(&s, a), upper));
}

UNARY_AS(mlx_linalg_pinv, "pinv", bz_pinv)
BINARY_AS(mlx_linalg_solve, "solve", bz_solve)

int mlx_linalg_solve_triangular(mlx_array *res, const mlx_array a, const mlx_array b, bool upper,
                                const mlx_stream stream) {
  Scope s = bz_enter("solve_triangular", stream);
  return bz_leave(&s, res, bz_solve_triangular(&s, bz_arg(&s, a), bz_arg(&s, b), upper));
}

/* ---- Factors ---- */

int mlx_linalg_cholesky(mlx_array *res, const mlx_array a, bool upper, const mlx_stream stream) {
  Scope s = bz_enter("cholesky", stream);
  return bz_leave(&s, res, bz_cholesky(&s, bz_arg(&s, a), upper));
}

int mlx_linalg_lu(mlx_vector_array *res, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("lu", stream);
  return bz_leave_list(&s, res, bz_lu(&s, bz_arg(&s, a)));
}

int mlx_linalg_lu_factor(mlx_array *res_0, mlx_array *res_1, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("lu_factor", stream);
  return bz_leave_pair(&s, res_0, res_1, bz_lu_factor(&s, bz_arg(&s, a)));
}

int mlx_linalg_qr(mlx_array *res_0, mlx_array *res_1, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("qr", stream);
  return bz_leave_pair(&s, res_0, res_1, bz_qr(&s, bz_arg(&s, a)));
}

/* ---- Determinants ---- */

UNARY_AS(mlx_linalg_det, "det", bz_det)

int mlx_linalg_slogdet(mlx_array *res_0, mlx_array *res_1, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("slogdet", stream);
  return bz_leave_pair(&s, res_0, res_1, bz_slogdet(&s, bz_arg(&s, a)));
}

/* ---- Spectra ---- */

static bool is_upper(Scope *s, const char *triangle) {
  if (!bz_require(s, triangle, "triangle's name")) return false;
  if (strcasecmp(triangle, "U") == 0) return true;
  if (strcasecmp(triangle, "L") != 0) bz_fail(s, "UPLO is 'L' or 'U', got '%s'", triangle);
  return false;
}

int mlx_linalg_eigh(mlx_array *res_0, mlx_array *res_1, const mlx_array a, const char *UPLO, const mlx_stream stream) {
  Scope s = bz_enter("eigh", stream);
  return bz_leave_pair(&s, res_0, res_1, bz_eigh(&s, bz_arg(&s, a), is_upper(&s, UPLO)));
}

int mlx_linalg_eigvalsh(mlx_array *res, const mlx_array a, const char *UPLO, const mlx_stream stream) {
  Scope s = bz_enter("eigvalsh", stream);
  return bz_leave(&s, res, bz_eigvalsh(&s, bz_arg(&s, a), is_upper(&s, UPLO)));
}

int mlx_linalg_eig(mlx_array *res_0, mlx_array *res_1, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("eig", stream);
  return bz_leave_pair(&s, res_0, res_1, bz_eig(&s, bz_arg(&s, a)));
}

UNARY_AS(mlx_linalg_eigvals, "eigvals", bz_eigvals)

int mlx_linalg_svd(mlx_vector_array *res, const mlx_array a, bool compute_uv, const mlx_stream stream) {
  Scope s = bz_enter("svd", stream);
  Node *x = bz_arg(&s, a);
  return bz_leave_list(&s, res, compute_uv ? bz_svd(&s, x) : NODES(bz_singular_values(&s, x)));
}

/* ---- Norms and products ---- */

/* A null list stands for every axis. */
static Shape norm_axes(Scope *s, const Node *x, const int *axis, size_t count) {
  if (!axis) return bz_all_axes(x->rank);
  if (count > 2) bz_fail(s, "takes at most two axes, got %zu", count);
  return bz_shape_from(bz_arg_ints(s, axis, count));
}

int mlx_linalg_norm(mlx_array *res, const mlx_array a, double ord, const int *axis, size_t axis_num, bool keepdims,
                    const mlx_stream stream) {
  Scope s = bz_enter("norm", stream);
  Node *x = bz_arg(&s, a);
  Shape axes = norm_axes(&s, x, axis, axis_num);
  return bz_leave(&s, res, bz_norm_of_order(&s, x, ord, bz_ints(&axes), keepdims));
}

int mlx_linalg_norm_matrix(mlx_array *res, const mlx_array a, const char *ord, const int *axis, size_t axis_num,
                           bool keepdims, const mlx_stream stream) {
  Scope s = bz_enter("norm", stream);
  Node *x = bz_arg(&s, a);
  Shape axes = norm_axes(&s, x, axis, axis_num);
  return bz_leave(&s, res, bz_named_norm(&s, x, bz_require(&s, ord, "order") ? ord : "", bz_ints(&axes), keepdims));
}

int mlx_linalg_norm_l2(mlx_array *res, const mlx_array a, const int *axis, size_t axis_num, bool keepdims,
                       const mlx_stream stream) {
  Scope s = bz_enter("norm", stream);
  Node *x = bz_arg(&s, a);
  Shape axes = norm_axes(&s, x, axis, axis_num);
  return bz_leave(&s, res, bz_euclidean_norm(&s, x, bz_ints(&axes), keepdims));
}

int mlx_linalg_cross(mlx_array *res, const mlx_array a, const mlx_array b, int axis, const mlx_stream stream) {
  Scope s = bz_enter("cross", stream);
  return bz_leave(&s, res, bz_cross(&s, bz_arg(&s, a), bz_arg(&s, b), axis));
}

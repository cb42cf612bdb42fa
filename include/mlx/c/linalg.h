/* Linear algebra on the last two axes, for batches of float32, float64 or complex64 matrices. LAPACK is loaded if it is
 * needed. A matrix with a NaN or an infinity gives NaN, and leaves the rest of its batch alone.
 *
 * A function with `upper` or `UPLO` reads only that triangle of `a`. */
#ifndef MLX_LINALG_H
#define MLX_LINALG_H

#include <stdio.h>

#include "mlx/c/array.h"
#include "mlx/c/closure.h"
#include "mlx/c/distributed_group.h"
#include "mlx/c/io_types.h"
#include "mlx/c/map.h"
#include "mlx/c/stream.h"
#include "mlx/c/string.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Inverses. A singular matrix is an error at evaluation, except for pinv. ---- */

int mlx_linalg_inv(mlx_array *res, const mlx_array a, const mlx_stream s);
int mlx_linalg_tri_inv(mlx_array *res, const mlx_array a, bool upper, const mlx_stream s);
/* The inverse of the matrix whose Cholesky factor is `a`. */
int mlx_linalg_cholesky_inv(mlx_array *res, const mlx_array a, bool upper, const mlx_stream s);
int mlx_linalg_pinv(mlx_array *res, const mlx_array a, const mlx_stream s);

/* ---- Systems: x, where a x = b. `b` is one vector, or matrices. A singular matrix gives NaN. ---- */

int mlx_linalg_solve(mlx_array *res, const mlx_array a, const mlx_array b, const mlx_stream s);
int mlx_linalg_solve_triangular(mlx_array *res, const mlx_array a, const mlx_array b, bool upper, const mlx_stream s);

/* ---- Determinants, which take every dtype. Integers give float32. ---- */

int mlx_linalg_det(mlx_array *res, const mlx_array a, const mlx_stream s);
/* The sign, and the logarithm of the magnitude, which is real. A singular matrix gives 0 and -inf. */
int mlx_linalg_slogdet(mlx_array *res_0, mlx_array *res_1, const mlx_array a, const mlx_stream s);

/* ---- Factors ---- */

/* A matrix that is not positive definite gives NaN. */
int mlx_linalg_cholesky(mlx_array *res, const mlx_array a, bool upper, const mlx_stream s);
/* uint32 rows p, then L and U, where a = L[p] U. */
int mlx_linalg_lu(mlx_vector_array *res, const mlx_array a, const mlx_stream s);
/* L and U in one matrix, and the uint32 row that each row in turn was swapped with. */
int mlx_linalg_lu_factor(mlx_array *res_0, mlx_array *res_1, const mlx_array a, const mlx_stream s);
/* Q has min(rows, columns) columns. */
int mlx_linalg_qr(mlx_array *res_0, mlx_array *res_1, const mlx_array a, const mlx_stream s);

/* ---- Spectra: the values, and then the vectors as columns ---- */

/* For a Hermitian matrix, in rising order. `UPLO` is "L" or "U". */
int mlx_linalg_eigh(mlx_array *res_0, mlx_array *res_1, const mlx_array a, const char *UPLO, const mlx_stream s);
int mlx_linalg_eigvalsh(mlx_array *res, const mlx_array a, const char *UPLO, const mlx_stream s);
/* For any square matrix, as complex64, in no set order. */
int mlx_linalg_eig(mlx_array *res_0, mlx_array *res_1, const mlx_array a, const mlx_stream s);
int mlx_linalg_eigvals(mlx_array *res, const mlx_array a, const mlx_stream s);
/* Square U, the singular values in falling order, and the square adjoint of V. Or the values alone. */
int mlx_linalg_svd(mlx_vector_array *res, const mlx_array a, bool compute_uv, const mlx_stream s);

/* ---- Norms and products, for every dtype. A null `axis` stands for all the axes. ---- */

/* Over one axis `ord` is any number. Over two it is 1, 2 or infinity, or minus one of those. */
int mlx_linalg_norm(mlx_array *res, const mlx_array a, double ord, const int *axis, size_t axis_num, bool keepdims,
                    const mlx_stream s);
/* `ord` is "fro" or "nuc". */
int mlx_linalg_norm_matrix(mlx_array *res, const mlx_array a, const char *ord, const int *axis, size_t axis_num,
                           bool keepdims, const mlx_stream s);
int mlx_linalg_norm_l2(mlx_array *res, const mlx_array a, const int *axis, size_t axis_num, bool keepdims,
                       const mlx_stream s);

/* Vectors have 3 elements along `axis`, or 2 if the third is 0. The result always has 3. */
int mlx_linalg_cross(mlx_array *res, const mlx_array a, const mlx_array b, int axis, const mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif

/* braze.linalg. Each function of matrices takes the last two axes, and works on any batch of them. */
#include "ops.h"

#define PLAIN(name, doc) ROW("linalg." #name "(a: array, " TO_ARRAY, doc, mlx_linalg_##name, a[0].array)
#define TRIANGULAR(name, doc) \
  ROW("linalg." #name "(a: array, upper: bool = False, " TO_ARRAY, doc, mlx_linalg_##name, a[0].array, a[1].flag)
#define TWO_FACTORS(name, doc) \
  OP("linalg." #name "(a: array, " TO_PAIR, doc) { return GIVE_BOTH(mlx_linalg_##name, a[0].array); }

PLAIN(inv, "The inverse of each square matrix.")
PLAIN(pinv, "The Moore-Penrose pseudo-inverse of each matrix.")
PLAIN(det, "The determinant of each square matrix.")
PLAIN(eigvals, "The complex eigenvalues of each square matrix.")

TRIANGULAR(tri_inv, "The inverse of each lower triangular matrix, or upper triangular if `upper` is set.")
TRIANGULAR(
    cholesky,
    "The Cholesky factor: lower triangular L with a = L @ L.T, or with `upper`, upper triangular U with a = U.T @ "
    "U. The result is NaN if `a` is not positive definite.")
TRIANGULAR(
    cholesky_inv,
    "The inverse of the matrix whose Cholesky factor is `a`. The factor is lower triangular unless `upper` is set.")

TWO_FACTORS(qr, "The QR factorization: Q with orthonormal columns and upper triangular R, such that a = Q @ R.")
TWO_FACTORS(eig, "The complex eigenvalues of each square matrix, and its eigenvectors as columns.")
TWO_FACTORS(lu_factor,
            "The LU factorization in compact form: L and U in one matrix, and the pivots. Row i was swapped with row "
            "pivots[i].")
TWO_FACTORS(slogdet, "The sign of each determinant, and the logarithm of its magnitude.")

OP("linalg.lu(a: array, *, " STREAM ") -> tuple[array, array, array]",
   "The LU factorization: a row permutation p, lower triangular L and upper triangular U, such that a = L[p] @ U.") {
  return give_tuple(c, CALL_VECTOR(mlx_linalg_lu, a[0].array));
}

OP("linalg.svd(a: array, compute_uv: bool = True, *, " STREAM ") -> Any",
   "The singular value decomposition of each matrix: square U, the singular values in descending order, and square "
   "Vt. With `compute_uv=False`, only the values.") {
  mlx_vector_array parts = CALL_VECTOR(mlx_linalg_svd, a[0].array, a[1].flag);
  return a[1].flag ? give_tuple(c, parts) : give(c, item_of(c, parts, 0));
}

OP("linalg.eigh(a: array, UPLO: str = 'L', " TO_PAIR,
   "The eigenvalues of each symmetric or Hermitian matrix in ascending order, and its eigenvectors as columns. "
   "`UPLO` says which triangle to read: 'L' or 'U'.") {
  return GIVE_BOTH(mlx_linalg_eigh, a[0].array, a[1].text);
}

ROW("linalg.eigvalsh(a: array, UPLO: str = 'L', " TO_ARRAY,
    "The eigenvalues of each symmetric or Hermitian matrix, as `eigh` gives them.", mlx_linalg_eigvalsh, a[0].array,
    a[1].text)
ROW("linalg.solve(a: array, b: array, " TO_ARRAY, "Solve a @ x = b for x. A singular matrix gives NaN.",
    mlx_linalg_solve, a[0].array, a[1].array)

ROW("linalg.solve_triangular(a: array, b: array, *, upper: bool = False, " STREAM ") -> array",
    "Solve a @ x = b for x, where `a` is lower triangular, or upper triangular if `upper` is set.",
    mlx_linalg_solve_triangular, a[0].array, a[1].array, a[2].flag)

ROW("linalg.cross(a: array, b: array, axis: int = -1, " TO_ARRAY,
    "The cross products of vectors of 2 or 3 elements along an axis.", mlx_linalg_cross, a[0].array, a[1].array,
    a[2].integer)

OP("linalg.norm(a: array, /, ord: float | str | None = None, axis: Ints | None = None, keepdims: bool = "
   "False, " TO_ARRAY,
   "The norm of vectors along one axis, or of matrices along two.\n\n"
   "`ord` is as in NumPy: any number for vectors, and 'fro', 'nuc', 1, -1, 2, -2, inf or -inf for matrices. By "
   "default the norm is the square root of the sum of squares, and covers every axis.") {
  PyObject *order = to_plain(c, a[1].object ? a[1].object : Py_None);
  Ints axes = a[2].ints;
  if (!order || order == Py_None) return give(c, CALL(mlx_linalg_norm_l2, a[0].array, SPREAD(axes), a[3].flag));
  const char *name = "";
  double power = 0;
  if (!check(c, !(PyUnicode_Check(order) ? PyArg_Parse(order, "s", &name) : PyArg_Parse(order, "d", &power))))
    return NULL;
  if (PyUnicode_Check(order)) return give(c, CALL(mlx_linalg_norm_matrix, a[0].array, name, SPREAD(axes), a[3].flag));
  return give(c, CALL(mlx_linalg_norm, a[0].array, power, SPREAD(axes), a[3].flag));
}

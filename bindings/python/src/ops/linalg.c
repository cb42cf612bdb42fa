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

TRIANGULAR(tri_inv, "The inverse of each lower, or upper, triangular matrix.")
TRIANGULAR(cholesky,
           "The triangular L with a = L @ L.T, or U with a = U.T @ U. It is NaN unless `a` is positive definite.")
TRIANGULAR(cholesky_inv, "The inverse of a matrix, from its Cholesky factor.")

TWO_FACTORS(qr, "Q with orthonormal columns and upper triangular R, such that a = Q @ R.")
TWO_FACTORS(eig, "The complex eigenvalues of each square matrix, and its eigenvectors as columns.")
TWO_FACTORS(lu_factor, "L and U in one matrix, and the row that each step swapped in.")
TWO_FACTORS(slogdet, "The sign of each determinant, and the logarithm of its magnitude.")

OP("linalg.lu(a: array, *, " STREAM ") -> tuple[array, array, array]",
   "A row order p, and triangular L and U, such that a = L[p] @ U.") {
  return give_tuple(c, CALL_VECTOR(mlx_linalg_lu, a[0].array));
}

OP("linalg.svd(a: array, compute_uv: bool = True, *, " STREAM ") -> Any",
   "U, the singular values and Vt of each matrix, with U and Vt square. Without `compute_uv`, only the values.") {
  mlx_vector_array parts = CALL_VECTOR(mlx_linalg_svd, a[0].array, a[1].flag);
  return a[1].flag ? give_tuple(c, parts) : give(c, item_of(c, parts, 0));
}

OP("linalg.eigh(a: array, UPLO: str = 'L', " TO_PAIR, "The ascending eigenvalues of each Hermitian matrix, and its "
                                                      "eigenvectors as columns. It reads the triangle 'L' or 'U'.") {
  return GIVE_BOTH(mlx_linalg_eigh, a[0].array, a[1].text);
}

ROW("linalg.eigvalsh(a: array, UPLO: str = 'L', " TO_ARRAY, "The eigenvalues that eigh gives.", mlx_linalg_eigvalsh,
    a[0].array, a[1].text)
ROW("linalg.solve(a: array, b: array, " TO_ARRAY, "The x with a @ x = b.", mlx_linalg_solve, a[0].array, a[1].array)

ROW("linalg.solve_triangular(a: array, b: array, *, upper: bool = False, " STREAM ") -> array",
    "The x with a @ x = b, for a lower, or upper, triangular `a`.", mlx_linalg_solve_triangular, a[0].array, a[1].array,
    a[2].flag)

ROW("linalg.cross(a: array, b: array, axis: int = -1, " TO_ARRAY,
    "The cross products of vectors of 2 or 3 elements along an axis.", mlx_linalg_cross, a[0].array, a[1].array,
    a[2].integer)

OP("linalg.norm(a: array, /, ord: float | str | None = None, axis: Ints | None = None, keepdims: bool = "
   "False, " TO_ARRAY,
   "The norm of vectors along one axis, or of matrices along two.\n\n"
   "`ord` is as in NumPy: any number for vectors, and 'fro', 'nuc', or plus or minus 1, 2 or inf for matrices. The "
   "default is the root of the sum of squares.") {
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

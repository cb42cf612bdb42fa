/* Elimination for real matrices so small that a call to LAPACK would cost more than their arithmetic.
 * Include it once for each type, with Real defined and with NAME(x) giving that type's name for x. */

/* Partial pivoting, as getrf does it, with swaps counted from 0. A column of zeros is passed over. */
static void NAME(lu)(void *matrix, int m, int n, int *swaps) {
  Real(*a)[n] = matrix;
  for (int c = 0; c < MIN(m, n); c++) {
    int best = c;
    for (int i = c + 1; i < m; i++) best = fabs(a[i][c]) > fabs(a[best][c]) ? i : best;
    swaps[c] = best;
    for (int j = 0; j < n; j++) {
      Real item = a[c][j];
      a[c][j] = a[best][j];
      a[best][j] = item;
    }
    for (int i = c + 1; i < m && a[c][c] != 0; i++) {
      Real factor = a[i][c] /= a[c][c];
      for (int j = c + 1; j < n; j++) a[i][j] -= factor * a[c][j];
    }
  }
}

static void NAME(substitute)(Triangular t, void *sides, int columns) {
  const Real *a = (const Real *)t.data;
  Real *x = sides;
  int down = t.adjoint ? 1 : t.n, across = t.adjoint ? t.n : 1;
  bool forward = (t.triangle == LOWER) != t.adjoint;
  for (int step = 0; step < t.n; step++) {
    int i = forward ? step : t.n - 1 - step, first = forward ? 0 : i + 1;
    for (int c = 0; c < columns; c++) {
      Real rest = x[i * columns + c];
      for (int j = first; j < first + step; j++) rest -= a[i * down + j * across] * x[j * columns + c];
      x[i * columns + c] = t.unit ? rest : rest / a[i * (t.n + 1)];
    }
  }
}

/* False unless the matrix is positive definite. */
static bool NAME(cholesky)(void *matrix, int n, Triangle triangle) {
  Real *a = matrix;
  int down = triangle == LOWER ? n : 1, across = triangle == LOWER ? 1 : n;
  for (int i = 0; i < n; i++) {
    for (int j = 0; j <= i; j++) {
      Real rest = a[i * down + j * across];
      for (int p = 0; p < j; p++) rest -= a[i * down + p * across] * a[j * down + p * across];
      if (j == i && !(rest > 0)) return false;
      a[i * down + j * across] = j == i ? sqrt(rest) : rest / a[j * (n + 1)];
    }
  }
  return true;
}

#undef Real
#undef NAME

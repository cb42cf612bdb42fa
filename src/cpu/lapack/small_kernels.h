/* The routines of small.h. Include it once for each type, with Real defined and NAME(x) giving that type's x. */

/* Partial pivoting. A column of zeros is passed over. */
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

/* Applies the Householder reflector `v` to `x`. Both start at entry `first`, where `v` has an implicit 1. */
static void NAME(reflect)(Real *x, const Real *v, int first, int m, Real scale) {
  Real along = x[first];
  for (int i = first + 1; i < m; i++) along += v[i] * x[i];
  along *= scale;
  x[first] -= along;
  for (int i = first + 1; i < m; i++) x[i] -= along * v[i];
}

/* Each column is measured in units of its largest entry, so that no square overflows or vanishes. */
static void NAME(geqrf)(void *columns, int m, int n, void *scales) {
  Real(*a)[m] = columns, *tau = scales;
  for (int c = 0; c < MIN(m, n); c++) {
    Real *v = a[c], unit = 0, squares = 0;
    for (int i = c + 1; i < m; i++) unit = MAX(unit, fabs(v[i]));
    tau[c] = 0;
    if (unit == 0) continue;
    unit = MAX(unit, fabs(v[c]));
    for (int i = c; i < m; i++) v[i] /= unit;
    for (int i = c; i < m; i++) squares += v[i] * v[i];
    Real image = -copysign(sqrt(squares), v[c]);
    tau[c] = (image - v[c]) / image;
    for (int i = c + 1; i < m; i++) v[i] /= v[c] - image;
    v[c] = image * unit;
    for (int j = c + 1; j < n; j++) NAME(reflect)(a[j], v, c, m, tau[c]);
  }
}

static void NAME(orgqr)(void *columns, int m, int k, const void *scales) {
  Real(*a)[m] = columns;
  for (int c = k - 1; c >= 0; c--) {
    Real tau = ((const Real *)scales)[c];
    for (int j = c + 1; j < k; j++) NAME(reflect)(a[j], a[c], c, m, tau);
    for (int i = 0; i < m; i++) a[c][i] = i < c ? 0 : i == c ? 1 - tau : -tau * a[c][i];
  }
}

static const SmallRoutines NAME(routines) = {NAME(lu), NAME(substitute), NAME(cholesky), NAME(geqrf), NAME(orgqr)};

#undef Real
#undef NAME

/* The adjugate, which is det(A) inv(A) for an invertible matrix, and exists at every rank.
 *
 * For a singular matrix it comes from elimination with complete pivoting. A, reordered, is L diag(d) U, where L and U
 * are unit triangular with no entry above 1, so only d can be singular. LAPACK's routine for that would perturb the
 * zeros in d. */
#include "cpu/linalg/native/blocked.h"

#include <complex.h>
#include <math.h>

/* One type serves every dtype. Products of many pivots need the wider exponent. */
typedef double complex Entry;
typedef long double complex Product;

static Entry load(const char *items, Dtype dtype, int64_t i) {
  if (dtype == BZ_C64) return ((const float complex *)items)[i];
  return dtype == BZ_F64 ? ((const double *)items)[i] : ((const float *)items)[i];
}

static void store(char *items, Dtype dtype, int64_t i, Product value) {
  if (dtype == BZ_C64)
    ((float complex *)items)[i] = (float complex)value;
  else if (dtype == BZ_F64)
    ((double *)items)[i] = (double)creall(value);
  else
    ((float *)items)[i] = (float)creall(value);
}

Workspace bz_measure_adjugate(const Worker *w) {
  int64_t items = (int64_t)w->n * w->n, size = bz_itemsize(w->dtype);
  Workspace to_invert = w->lapack ? (Workspace){0} : bz_measure_blocked_inv(w);
  return (Workspace){.copy = items,
                     .spare = MAX(items * (int64_t)sizeof(Entry) / size, to_invert.spare),
                     .work = to_invert.work,
                     .rwork = w->n * (int64_t)sizeof(Product) / size,
                     .iwork = 2 * (int64_t)w->n};
}

/* ---- Elimination with complete pivoting ---- */

typedef struct {
  int64_t n;
  Entry *m;            /* In the end, inv(L) below the diagonal, d on it, and inv(U) above it. */
  int *rows, *columns; /* Where each row and each column of `m` lies in A. */
  int sign;            /* Of the two permutations together. */
} Elimination;

/* Exchanges two rows or two columns, whose entries are `along` apart. */
static void exchange(Elimination *e, int *order, int64_t across, int64_t along, int64_t a, int64_t b) {
  if (a == b) return;
  for (int64_t i = 0; i < e->n; i++) {
    Entry kept = e->m[a * across + i * along];
    e->m[a * across + i * along] = e->m[b * across + i * along];
    e->m[b * across + i * along] = kept;
  }
  bz_swap_rows((char *)order, BZ_I32, 1, a, b);
  e->sign = -e->sign;
}

/* Moves the largest remaining entry to (k, k). False if they are all 0. */
static bool find_pivot(Elimination *e, int64_t k) {
  int64_t n = e->n, row = k, column = k;
  double largest = 0;
  for (int64_t i = k; i < n; i++)
    for (int64_t j = k; j < n; j++) {
      double size = fabs(creal(e->m[i * n + j])) + fabs(cimag(e->m[i * n + j]));
      if (size <= largest) continue;
      largest = size;
      row = i;
      column = j;
    }
  exchange(e, e->rows, n, 1, k, row);
  exchange(e, e->columns, 1, n, k, column);
  return largest != 0;
}

/* Inverts in place the unit triangular matrix whose entry (i, j), for j < i, is at i * down + j * right. */
static void invert_triangle(Entry *m, int64_t n, int64_t down, int64_t right) {
  for (int64_t j = 0; j < n; j++)
    for (int64_t i = j + 1; i < n; i++) {
      Entry sum = m[i * down + j * right];
      for (int64_t k = j + 1; k < i; k++) sum += m[i * down + k * right] * m[k * down + j * right];
      m[i * down + j * right] = -sum;
    }
}

/* False if the matrix is not finite. */
static bool eliminate(const Worker *w, Elimination *e) {
  if (!bz_load_matrix(w->copy, w->in[0], WHOLE)) return false;
  int64_t n = w->n;
  Entry *m = (Entry *)w->spare;
  *e = (Elimination){n, m, w->iwork, w->iwork + n, 1};
  for (int64_t i = 0; i < n * n; i++) m[i] = load(w->copy, w->dtype, i);
  for (int i = 0; i < n; i++) e->rows[i] = e->columns[i] = i;
  for (int64_t k = 0; k < n && find_pivot(e, k); k++) {
    for (int64_t i = k + 1; i < n; i++) {
      Entry multiplier = m[i * n + k] /= m[k * n + k];
      for (int64_t j = k + 1; j < n; j++) m[i * n + j] -= multiplier * m[k * n + j];
    }
    for (int64_t j = k + 1; j < n; j++) m[k * n + j] /= m[k * n + k];
  }
  invert_triangle(m, n, n, 1);
  invert_triangle(m, n, 1, n);
  return true;
}

static Entry pivot(const Elimination *e, int64_t k) { return e->m[k * (e->n + 1)]; }
static Entry lower(const Elimination *e, int64_t i, int64_t j) { return j < i ? e->m[i * e->n + j] : i == j; }
static Entry upper(const Elimination *e, int64_t i, int64_t j) { return j > i ? e->m[i * e->n + j] : i == j; }

/* The permutations' sign goes to the first row of X, and so to the first pivot. */
Outcome bz_run_diagonal_form(const Worker *w) {
  Elimination e;
  if (!eliminate(w, &e)) return UNDEFINED;
  for (int64_t k = 0; k < e.n; k++) {
    int sign = k == 0 ? e.sign : 1;
    store(w->out[1], w->dtype, k, sign * pivot(&e, k));
    for (int64_t i = 0; i < e.n; i++) {
      store(w->out[0], w->dtype, k * e.n + e.rows[i], sign * lower(&e, k, i));
      store(w->out[2], w->dtype, e.columns[i] * e.n + k, upper(&e, i, k));
    }
  }
  return SOLVED;
}

/* ---- The adjugate ---- */

/* inv(U) adj(diag(d)) inv(L), where adj(diag(d)) has, in place of each pivot, the product of the others. */
static Outcome adjugate_by_elimination(const Worker *w) {
  Elimination e;
  if (!eliminate(w, &e)) return UNDEFINED;
  Product *others = (Product *)w->rwork, before = e.sign, after = 1;
  for (int64_t k = 0; k < e.n; before *= pivot(&e, k++)) others[k] = before;
  for (int64_t k = e.n - 1; k >= 0; after *= pivot(&e, k--)) others[k] *= after;
  int64_t first = 0;
  while (first < e.n && others[first] == 0) first++;
  for (int64_t i = 0; i < e.n; i++)
    for (int64_t j = 0; j < e.n; j++) {
      Product sum = 0;
      for (int64_t k = MAX(first, MAX(i, j)); k < e.n; k++) sum += others[k] * upper(&e, i, k) * lower(&e, k, j);
      store(w->out[0], w->dtype, e.columns[i] * e.n + e.rows[j], sum);
    }
  return SOLVED;
}

/* The determinant and the inverse come from the same factors, so a pivot that is only rounding error cancels. */
Outcome bz_run_adjugate(const Worker *w) {
  int64_t n = w->n;
  Outcome outcome = w->lapack ? bz_run_inv(w) : bz_blocked_inv(w);
  if (outcome != SOLVED || !bz_all_finite(w->out[0], w->dtype, n * n)) return adjugate_by_elimination(w);
  Product determinant = 1;
  for (int64_t k = 0; k < n; k++) determinant *= (w->iwork[k] == k ? 1 : -1) * load(w->copy, w->dtype, k * (n + 1));
  for (int64_t i = 0; i < n * n; i++) store(w->out[0], w->dtype, i, determinant * load(w->out[0], w->dtype, i));
  return SOLVED;
}

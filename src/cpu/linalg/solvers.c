/* Methods that eliminate, by LAPACK: LU, Cholesky, inverses and linear systems. All but LU are for complex matrices. */
#include "cpu/linalg/methods.h"

/* ---- Elimination and substitution ---- */

/* Elimination may overflow, so its result is checked too. */
Outcome bz_lapack_factor(const Worker *w, char *lu, int *swaps) {
  if (!bz_load_matrix(w->spare, bz_transposed(w->in[0]), WHOLE)) return UNDEFINED;
  int info = 0;
  w->lapack->getrf(&w->m, &w->n, w->spare, &w->m, swaps, &info);
  if (info < 0) return REJECTED;
  for (int i = 0; i < w->k; i++) swaps[i]--;
  bz_copy_matrix(lu, bz_transposed(bz_dense_matrix(w->spare, w->dtype, w->n, w->m)), WHOLE);
  return bz_all_finite(lu, w->dtype, (int64_t)w->m * w->n) ? SOLVED : UNDEFINED;
}

/* Solves T X = B in place. Transposed, that is a system with T on the right. */
static void substitute(const Worker *w, Triangular t, char *x, int columns) {
  const float one[] = {1, 0};
  w->lapack->trsm("R", bz_uplo(t.triangle), t.adjoint ? "C" : "N", t.unit ? "U" : "N", &columns, &t.n, one, t.data,
                  &t.n, x, &columns, 1, 1, 1, 1);
}

/* Solves in place, from the factors in `copy` and the swaps in `iwork`. */
static void solve_factored(const Worker *w, char *x, int columns) {
  bool adjoint = w->problem.adjoint;
  Triangular lower = {w->copy, w->n, LOWER, true, adjoint}, upper = {w->copy, w->n, UPPER, false, adjoint};
  for (int i = 0; !adjoint && i < w->n; i++) bz_swap_rows(x, w->dtype, columns, i, w->iwork[i]);
  substitute(w, adjoint ? upper : lower, x, columns);
  substitute(w, adjoint ? lower : upper, x, columns);
  for (int i = w->n - 1; adjoint && i >= 0; i--) bz_swap_rows(x, w->dtype, columns, i, w->iwork[i]);
}

static bool is_singular(const Worker *w) {
  return bz_has_zero_on_diagonal(bz_dense_matrix(w->copy, w->dtype, w->n, w->n));
}

/* ---- Factors ---- */

Workspace bz_measure_lu(const Worker *w) {
  int64_t items = (int64_t)w->m * w->n;
  return (Workspace){.copy = w->problem.method == METHOD_INV ? items : 0, .spare = items, .iwork = w->k};
}

Outcome bz_with_row_places(const Worker *w, Outcome outcome) {
  if (outcome == SOLVED) bz_find_row_places((int *)w->out[2], w->m, (int *)w->out[1], w->k);
  return outcome;
}

Outcome bz_run_lu(const Worker *w) { return bz_with_row_places(w, bz_lapack_factor(w, w->out[0], (int *)w->out[1])); }

Outcome bz_run_cholesky(const Worker *w) {
  Triangle triangle = bz_triangle_read(w);
  if (!bz_load_matrix(w->out[0], w->in[0], triangle)) return UNDEFINED;
  int info = 0;
  w->lapack->potrf(bz_uplo(triangle), &w->n, w->out[0], &w->n, &info, 1);
  return bz_outcome(info, UNDEFINED);
}

/* ---- Inverses ---- */

Outcome bz_run_inv(const Worker *w) {
  Outcome outcome = bz_lapack_factor(w, w->copy, w->iwork);
  if (outcome != SOLVED) return outcome;
  if (is_singular(w)) return SINGULAR;
  bz_fill_identity(w->out[0], w->dtype, w->n, w->n);
  solve_factored(w, w->out[0], w->n);
  return SOLVED;
}

Outcome bz_run_tri_inv(const Worker *w) {
  Triangle triangle = bz_triangle_read(w);
  if (!bz_load_matrix(w->out[0], w->in[0], triangle)) return UNDEFINED;
  int info = 0;
  w->lapack->trtri(bz_uplo(triangle), "N", &w->n, w->out[0], &w->n, &info, 1, 1);
  return bz_outcome(info, SINGULAR);
}

/* ---- Systems. A NaN in B needs no check: it spreads through its own column alone. ---- */

Workspace bz_measure_solve(const Worker *w) { return (Workspace){.copy = (int64_t)w->n * w->n, .iwork = w->n}; }

static bool load_system(const Worker *w, Matrix left, Triangle triangle) {
  bz_copy_matrix(w->out[0], w->in[1], WHOLE);
  return bz_load_matrix(w->copy, left, triangle) && !is_singular(w);
}

bool bz_load_swaps(const Worker *w) {
  bz_copy_matrix((char *)w->iwork, w->in[3], WHOLE);
  for (int i = 0; i < w->n; i++)
    if (w->iwork[i] < 0 || w->iwork[i] >= w->n) return false;
  return true;
}

Outcome bz_run_solve(const Worker *w) {
  if (!load_system(w, w->in[2], WHOLE)) return UNDEFINED;
  if (!bz_load_swaps(w)) return REJECTED;
  solve_factored(w, w->out[0], (int)w->in[1].columns);
  return SOLVED;
}

Outcome bz_run_solve_triangular(const Worker *w) {
  Triangular left = {w->copy, w->n, bz_triangle_read(w), false, w->problem.adjoint};
  if (!load_system(w, w->in[0], left.triangle)) return UNDEFINED;
  substitute(w, left, w->out[0], (int)w->in[1].columns);
  return SOLVED;
}

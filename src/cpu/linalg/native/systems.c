/* Blocked solvers and inverses. The left side is read where it lies. A task loads a few strips of the right side, takes
 * them through every triangle, and stores them. */
#include "cpu/linalg/native/blocked.h"
#include "cpu/linalg/native/strips.h"
#include "threads/pool.h"

#include <math.h>
#include <string.h>

typedef struct {
  const Worker *w;
  Matrix left;
  Triangle triangle;   /* WHOLE for LU factors. */
  const Matrix *right; /* Null for the identity. */
  const int *swaps;    /* Of the right side's rows, or null. */
  int64_t columns, task_columns;
  atomic_bool overflows;
} System;

static void substitute(const System *s, const Strips *x, Triangle triangle, const int64_t *identity_column) {
  bool adjoint = s->w->problem.adjoint, backwards = (triangle == LOWER) == adjoint;
  Matrix left = adjoint ? bz_transposed(s->left) : s->left;
  Sweep sweep = {bz_matrix_factor(x, backwards ? bz_reversed(left) : left), backwards, identity_column};
  bz_substitute_strips(x, sweep, s->triangle == WHOLE && triangle == LOWER ? UNIT_DIAGONAL : ANY_DIAGONAL, 0, 0,
                       x->rows);
}

static void swap_rows(const System *s, const Strips *x, bool backwards) {
  for (int64_t strip = 0; s->swaps && strip < x->count; strip++)
    x->kernels->swap_rows(bz_strip_row(x, strip, 0), s->swaps, 0, x->rows, backwards);
}

static void solve_columns(void *context, int64_t task, int worker) {
  System *s = context;
  const Worker *w = s->w;
  int64_t first = task * s->task_columns, share = bz_strips_size(w, w->n, s->task_columns) * bz_itemsize(w->dtype);
  Strips x = bz_strips(w, w->work + worker * share, w->n, MIN(s->columns - first, s->task_columns));
  const int64_t *identity_column = s->right ? NULL : &first;
  if (s->right)
    bz_load_strips(&x, bz_columns_of(*s->right, first, x.columns), WHOLE, 1);
  else
    bz_set_identity_strips(&x, first);
  if (s->triangle != WHOLE) {
    substitute(s, &x, s->triangle, identity_column);
  } else if (w->problem.adjoint) {
    substitute(s, &x, UPPER, NULL);
    substitute(s, &x, LOWER, NULL);
    swap_rows(s, &x, true);
  } else {
    swap_rows(s, &x, false);
    substitute(s, &x, LOWER, identity_column);
    substitute(s, &x, UPPER, NULL);
  }
  Matrix result = bz_dense_matrix(w->out[0], w->dtype, w->n, s->columns);
  if (!bz_store_strips(bz_columns_of(result, first, x.columns), &x, WHOLE, 1)) s->overflows = true;
}

static int64_t task_columns(const Worker *w, int64_t columns) {
  return bz_strips_in_task(bz_ceil_div(columns, w->native->width), w->threads) * w->native->width;
}

/* False if the solution is not finite. */
static bool solve(System *s) {
  const Worker *w = s->w;
  s->columns = s->right ? s->right->columns : w->n;
  s->task_columns = task_columns(w, s->columns);
  bz_parallel_for(w->threads, bz_ceil_div(s->columns, s->task_columns), solve_columns, s);
  return !s->overflows;
}

static Workspace measure(const Worker *w, int64_t columns) {
  int64_t each = task_columns(w, columns);
  return (Workspace){.work = MIN(w->threads, bz_ceil_div(columns, each)) * bz_strips_size(w, w->n, each),
                     .iwork = w->n};
}

/* Whether each entry of the triangle that is at most `reach` from the diagonal is finite. */
static bool is_finite_within(Matrix a, Triangle triangle, int64_t reach) {
  for (int64_t i = 0; i < a.rows; i++)
    for (int64_t j = triangle == UPPER ? i : MAX(i - reach, 0); j <= MIN(triangle == LOWER ? i : i + reach, a.rows - 1);
         j++)
      if (!isfinite(bz_real_at(a.data, a.dtype, i * a.row_stride + j * a.column_stride))) return false;
  return true;
}

/* ---- Systems ---- */

Workspace bz_measure_blocked_solve(const Worker *w) { return measure(w, w->in[1].columns); }

/* Off the diagonal, an entry that is not finite always shows in the solution. But a NaN in the right side does too, and
 * must spoil only its own column. */
static Outcome solve_system(System s) {
  if (!is_finite_within(s.left, s.triangle, 0) || bz_has_zero_on_diagonal(s.left)) return UNDEFINED;
  return solve(&s) || is_finite_within(s.left, s.triangle, s.left.rows) ? SOLVED : UNDEFINED;
}

Outcome bz_blocked_solve(const Worker *w) {
  if (!bz_load_swaps(w)) return REJECTED;
  return solve_system((System){w, w->in[2], WHOLE, &w->in[1], .swaps = w->iwork});
}

Outcome bz_blocked_solve_triangular(const Worker *w) {
  return solve_system((System){w, w->in[0], bz_triangle_read(w), .right = &w->in[1]});
}

/* ---- Inverses ---- */

Workspace bz_measure_blocked_inv(const Worker *w) {
  Workspace all = measure(w, w->n);
  if (w->problem.method == METHOD_TRI_INV || w->problem.method == METHOD_CHOLESKY_INV) return all;
  all.copy = (int64_t)w->n * w->n;
  all.spare = bz_measure_blocked_factors(w).spare;
  all.iwork = 2 * (int64_t)w->n;
  return all;
}

Outcome bz_blocked_tri_inv(const Worker *w) {
  System s = {w, w->in[0], .triangle = bz_triangle_read(w)};
  if (bz_has_zero_on_diagonal(s.left)) return is_finite_within(s.left, s.triangle, w->n) ? SINGULAR : UNDEFINED;
  if (!is_finite_within(s.left, s.triangle, 0) || !solve(&s)) return UNDEFINED;
  bz_clear_outside(bz_dense_matrix(w->out[0], w->dtype, w->n, w->n), s.triangle); /* A negative pivot leaves -0. */
  return SOLVED;
}

/* The row goes by way of `spare`, which the factors no longer need. */
static void reorder_row(void *context, int64_t row, int worker) {
  const Worker *w = context;
  int64_t n = w->n, bytes = n * bz_itemsize(w->dtype);
  char *to = w->out[0] + row * bytes, *from = memcpy(w->spare + worker * bytes, to, (size_t)bytes);
  const int *places = w->iwork + n;
  if (w->dtype == BZ_F64)
    for (int64_t j = 0; j < n; j++) ((double *)to)[j] = ((double *)from)[places[j]];
  else
    for (int64_t j = 0; j < n; j++) ((float *)to)[j] = ((float *)from)[places[j]];
}

/* inv(U) inv(L), with its columns reordered afterwards, so that the zeros of inv(L) can be skipped. */
Outcome bz_blocked_inv(const Worker *w) {
  Outcome outcome = bz_blocked_factor(w, w->copy, w->iwork);
  System s = {w, bz_dense_matrix(w->copy, w->dtype, w->n, w->n), .triangle = WHOLE};
  if (outcome != SOLVED) return outcome;
  if (bz_has_zero_on_diagonal(s.left)) return SINGULAR;
  if (!solve(&s)) return UNDEFINED;
  if (bz_find_row_places(w->iwork + w->n, w->n, w->iwork, w->n))
    bz_parallel_for(bz_threads_within(w, 8.0 * w->n * w->n), w->n, reorder_row, (void *)w);
  return SOLVED;
}

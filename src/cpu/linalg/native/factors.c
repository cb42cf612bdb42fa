/* Blocked LU, Cholesky and QR, and the SVD that starts with QR.
 *
 * A panel is a few strips. In each step, the threads bring the strips after a finished panel up to date with it. The
 * first task takes the next panel and goes on to finish it, so the serial part overlaps the rest (look-ahead). */
#include "cpu/linalg/native/blocked.h"
#include "cpu/linalg/native/strips.h"
#include "threads/pool.h"

#include <limits.h>
#include <string.h>

/* Wider panels make deeper, and so faster, updates, and leave more to one thread. */
enum { PANEL_COLUMNS = 48, LARGE_MATRIX = 640 };

typedef struct Factoring Factoring;
struct Factoring {
  const Worker *w;
  Strips a;
  /* Brings strips up to date with the finished strips from `first` to `end`. */
  void (*update)(const Factoring *f, const Strips *x, int64_t first, int64_t end);
  /* Finishes a strip that is up to date with all before it. Its panel starts at `first`. */
  void (*finish)(Factoring *f, int64_t strip, int64_t first);
  int *swaps;
  atomic_bool has_failed;
  int64_t panel;                   /* In strips, as are the rest. */
  int64_t first, end, task_strips; /* The finished panel of this step, and what each task but the first takes. */
};

/* The number of pivots in the strips before this one. */
static int64_t pivots_before(const Factoring *f, int64_t strip) { return MIN(strip * f->a.kernels->width, f->w->k); }
static int pivots_in(const Factoring *f, int64_t strip) {
  return (int)(pivots_before(f, strip + 1) - pivots_before(f, strip));
}
static char *diagonal_square(const Factoring *f, int64_t strip) {
  return bz_strip_row(&f->a, strip, pivots_before(f, strip));
}

static void run_step(void *context, int64_t task, int worker) {
  Factoring *f = context;
  Strips x = task == 0 ? bz_some_strips(&f->a, f->end, f->panel)
                       : bz_some_strips(&f->a, f->end + f->panel + (task - 1) * f->task_strips, f->task_strips);
  if (f->end > 0) f->update(f, &x, f->first, f->end);
  for (int64_t strip = f->end; task == 0 && strip < f->end + x.count && !f->has_failed; strip++) {
    Strips one = bz_some_strips(&f->a, strip, 1);
    if (strip > f->end) f->update(f, &one, f->end, strip);
    if (pivots_in(f, strip) > 0) f->finish(f, strip, f->end);
  }
}

static void factor_panels(Factoring *f) {
  int64_t width = f->a.kernels->width;
  f->panel = bz_ceil_div(f->w->k < LARGE_MATRIX ? PANEL_COLUMNS : 2 * PANEL_COLUMNS, width);
  run_step(f, 0, 0);
  for (f->end = f->panel; f->end < f->a.count && pivots_in(f, f->first) > 0 && !f->has_failed; f->end += f->panel) {
    int64_t others = MAX(f->a.count - f->end - f->panel, 0);
    int threads = bz_threads_within(f->w, (double)f->a.rows * (double)(others * width * f->panel * width));
    f->task_strips = bz_strips_in_task(others, threads);
    bz_parallel_for(threads, 1 + bz_ceil_div(others, f->task_strips), run_step, f);
    f->first = f->end;
  }
}

static Factoring load(const Worker *w, Matrix from, Triangle triangle) {
  Factoring f = {w, .a = bz_strips(w, w->spare, w->m, w->n)};
  bz_load_strips(&f.a, from, triangle, w->threads);
  return f;
}

Workspace bz_measure_blocked_factors(const Worker *w) { return (Workspace){.spare = bz_strips_size(w, w->m, w->n)}; }

/* ---- LU. An entry that is not finite stays so, so only the result is checked. ---- */

static void eliminate(const Factoring *f, const Strips *x, int64_t first, int64_t end) {
  int64_t top = pivots_before(f, first), bottom = pivots_before(f, end);
  Sweep lower = {.a = bz_strips_factor(&f->a)};
  for (int64_t strip = 0; strip < x->count; strip++)
    x->kernels->swap_rows(bz_strip_row(x, strip, 0), f->swaps, top, bottom, false);
  bz_substitute_strips(x, lower, UNIT_DIAGONAL, top, top, bottom);
  bz_subtract_products(x, lower, bottom, x->rows, top, bottom);
}

static void finish_lu(Factoring *f, int64_t strip, int64_t first) {
  int64_t top = pivots_before(f, strip), bottom = pivots_before(f, strip + 1);
  f->a.kernels->lu(diagonal_square(f, strip), f->a.rows - top, pivots_in(f, strip), f->swaps + top);
  for (int64_t i = top; i < bottom; i++) f->swaps[i] += (int)top;
  for (; first < strip; first++) f->a.kernels->swap_rows(bz_strip_row(&f->a, first, 0), f->swaps, top, bottom, false);
}

/* The swaps of later panels are left to the end, since other threads read a finished panel. */
static void swap_late(void *context, int64_t strip, int worker) {
  const Factoring *f = context;
  int64_t top = pivots_before(f, bz_round_up(strip + 1, f->panel));
  f->a.kernels->swap_rows(bz_strip_row(&f->a, strip, 0), f->swaps, top, f->w->k, false);
}

Outcome bz_blocked_factor(const Worker *w, char *lu, int *swaps) {
  Factoring f = load(w, w->in[0], WHOLE);
  f.update = eliminate;
  f.finish = finish_lu;
  f.swaps = swaps;
  factor_panels(&f);
  bz_parallel_for(bz_threads_within(w, 4.0 * w->k * w->k), bz_ceil_div(w->k, f.a.kernels->width), swap_late, &f);
  return bz_store_strips(bz_dense_matrix(lu, w->dtype, w->m, w->n), &f.a, WHOLE, w->threads) ? SOLVED : UNDEFINED;
}

Outcome bz_blocked_lu(const Worker *w) {
  return bz_with_row_places(w, bz_blocked_factor(w, w->out[0], (int *)w->out[1]));
}

/* ---- Cholesky, as U'U. A step solves for the finished panel's rows of U, from all the rows above them. ---- */

static void solve_rows(const Factoring *f, const Strips *x, int64_t first, int64_t end) {
  Sweep lower = {.a = bz_transposed_factor(bz_strips_factor(&f->a))};
  bz_substitute_strips(x, lower, ANY_DIAGONAL, 0, pivots_before(f, first), pivots_before(f, end));
}

static void finish_cholesky(Factoring *f, int64_t strip, int64_t first) {
  Strips x = bz_some_strips(&f->a, strip, 1);
  Sweep lower = {.a = bz_transposed_factor(bz_strips_factor(&f->a))};
  bz_subtract_products(&x, lower, pivots_before(f, strip), pivots_before(f, strip + 1), 0, pivots_before(f, strip));
  f->has_failed = !x.kernels->cholesky(diagonal_square(f, strip), pivots_in(f, strip));
}

Outcome bz_blocked_cholesky(const Worker *w) {
  Matrix result = bz_dense_matrix(w->out[0], w->dtype, w->n, w->n);
  Factoring f = load(w, w->problem.upper ? w->in[0] : bz_transposed(w->in[0]), UPPER);
  f.update = solve_rows;
  f.finish = finish_cholesky;
  factor_panels(&f);
  if (f.has_failed) return UNDEFINED;
  return bz_store_strips(w->problem.upper ? result : bz_transposed(result), &f.a, UPPER, w->threads) ? SOLVED
                                                                                                     : UNDEFINED;
}

/* ---- QR ----
 * A strip's reflectors V together are I + V inv(S) V', where S is the upper triangle of -V'V, with -1 / tau on its
 * diagonal. V's square on the diagonal is written out in full, so `copy` keeps R's for each strip, and then S. */

static char *kept_square(const Factoring *f, int64_t strip, bool is_s) {
  return f->w->copy + (2 * strip + is_s) * f->a.kernels->width * f->a.row_bytes;
}

/* sums = -V' x, where both `x` and V start at V's diagonal. */
static void project(const Factoring *f, int64_t strip, char *sums, const char *x, int64_t columns) {
  enum { LAYER_DEPTH = 256 };
  LeftFactor v = bz_transposed_factor(bz_strips_factor(&f->a));
  v.data = diagonal_square(f, strip);
  Update u = {v, x, sums, f->a.row_bytes, .end_row = pivots_in(f, strip), .columns = columns};
  memset(sums, 0, (size_t)(u.end_row * u.row_step));
  for (int64_t rows = f->a.rows - pivots_before(f, strip); u.first_depth < rows; u.first_depth = u.end_depth) {
    u.end_depth = MIN(u.first_depth + LAYER_DEPTH, rows);
    f->a.kernels->update(&u);
  }
}

/* Applies one strip's reflectors to a strip: in their order, or else backwards, which multiplies by Q. */
static void reflect(const Factoring *f, int64_t strip, const Strips *x, bool backwards) {
  _Alignas(CACHE_LINE) char sums[WIDEST_STRIP_BYTES * WIDEST_STRIP_BYTES / 4];
  int64_t top = pivots_before(f, strip), count = pivots_in(f, strip), width = x->kernels->width;
  project(f, strip, sums, bz_strip_row(x, 0, top), x->columns);
  Matrix s = {kept_square(f, strip, true), x->dtype, count, count, width, 1};
  Strips z = {x->kernels, x->dtype, sums, count, x->columns, 1, x->row_bytes, 0};
  Sweep sweep = {bz_matrix_factor(x, backwards ? bz_reversed(s) : bz_transposed(s)), backwards, NULL};
  bz_substitute_strips(&z, sweep, ANY_DIAGONAL, 0, 0, count);
  LeftFactor v = bz_strips_factor(&f->a);
  v.data = diagonal_square(f, strip);
  x->kernels->update(&(Update){v, sums, bz_strip_row(x, 0, top), x->row_bytes, .end_row = x->rows - top,
                               .end_depth = count, .columns = x->columns});
}

static void reflect_strips(const Factoring *f, const Strips *x, int64_t first, int64_t end) {
  for (int64_t i = 0; i < x->count; i++) {
    Strips one = bz_some_strips(x, i, 1);
    for (int64_t strip = first; strip < end && pivots_in(f, strip) > 0; strip++) reflect(f, strip, &one, false);
  }
}

static void finish_qr(Factoring *f, int64_t strip, int64_t first) {
  double scales[WIDEST_STRIP_BYTES / sizeof(double)];
  int count = pivots_in(f, strip), width = f->a.kernels->width;
  char *v = diagonal_square(f, strip), *s = kept_square(f, strip, true);
  f->a.kernels->qr(v, f->a.rows - pivots_before(f, strip), count, (char *)scales);
  memcpy(kept_square(f, strip, false), v, (size_t)(count * f->a.row_bytes));
  bz_clear_outside((Matrix){v, f->a.dtype, count, width, width, 1}, LOWER);
  for (int i = 0; i < count; i++) bz_set_real(v, f->a.dtype, i * (width + 1), 1);
  project(f, strip, s, v, count);
  for (int i = 0; i < count; i++)
    bz_set_real(s, f->a.dtype, i * (width + 1), -1 / bz_real_at((char *)scales, f->a.dtype, i));
}

static void exchange_squares(const Factoring *f) {
  for (int64_t strip = 0; pivots_in(f, strip) > 0; strip++)
    for (int64_t at = 0, bytes = f->a.row_bytes; at < pivots_in(f, strip) * bytes; at += bytes) {
      char row[WIDEST_STRIP_BYTES], *of_v = diagonal_square(f, strip) + at, *of_r = kept_square(f, strip, false) + at;
      memcpy(row, of_v, (size_t)bytes);
      memcpy(of_v, of_r, (size_t)bytes);
      memcpy(of_r, row, (size_t)bytes);
    }
}

/* The full SVD's result is as wide as it is tall, which strips suit. */
static bool is_thin(const Worker *w) { return w->n < THIN_COLUMNS && w->m >= w->n && w->problem.method != METHOD_SVD; }

/* False if R is not finite. */
static bool factor_qr(Factoring *f, const Worker *w, Matrix r) {
  *f = is_thin(w) ? (Factoring){.w = w} : load(w, w->in[0], WHOLE);
  if (is_thin(w)) return w->native->thin_qr(w, r);
  f->update = reflect_strips;
  f->finish = finish_qr;
  factor_panels(f);
  exchange_squares(f);
  bool is_finite = bz_store_strips(r, &f->a, UPPER, w->threads);
  exchange_squares(f);
  return is_finite;
}

/* result = Q times an identity matrix whose leading square is `corner`, if that has any columns. */
typedef struct {
  Factoring *f;
  Matrix result, corner;
} Expansion;

/* A strip of the result, in the thread's part of `work`. Without a corner, later reflectors would meet only zeros. */
static void expand_strip(void *context, int64_t task, int worker) {
  const Expansion *e = context;
  Factoring *f = e->f;
  int64_t width = f->a.kernels->width, first = (bz_ceil_div(e->result.columns, width) - 1 - task) * width;
  Strips x = bz_strips(f->w, f->w->work + worker * f->a.strip_bytes, f->w->m, MIN(e->result.columns - first, width));
  bz_set_identity_strips(&x, first);
  int64_t given = MIN(e->corner.columns - first, width);
  if (given > 0)
    bz_copy_items((Matrix){x.data, x.dtype, e->corner.rows, given, width, 1}, bz_columns_of(e->corner, first, given));
  for (int64_t strip = (e->corner.columns ? f->w->k - 1 : first) / width; strip >= 0; strip--)
    reflect(f, strip, &x, true);
  if (!bz_store_strips(bz_columns_of(e->result, first, x.columns), &x, WHOLE, 1)) f->has_failed = true;
}

/* False if the result is not finite. */
static bool multiply_by_q(Factoring *f, Matrix result, Matrix corner) {
  if (is_thin(f->w)) {
    f->w->native->thin_q(f->w, result, corner);
    return true;
  }
  int threads = bz_threads_within(f->w, (double)f->w->m * f->w->k * (double)result.columns);
  int64_t strips = bz_ceil_div(result.columns, f->w->native->width);
  bz_parallel_for((int)MIN(threads, strips), strips, expand_strip, &(Expansion){f, result, corner});
  return !f->has_failed;
}

static Workspace measure_qr(const Worker *w, int64_t q_columns) {
  int64_t width = w->native->width, by_columns = bz_round_up(w->m, width) * w->n;
  if (is_thin(w)) return (Workspace){.copy = 2 * THIN_COLUMNS, .spare = by_columns, .work = q_columns ? by_columns : 0};
  return (Workspace){.copy = 2 * bz_round_up(w->k, width) * width,
                     .spare = bz_strips_size(w, w->m, w->n),
                     .work = MIN(w->threads, bz_ceil_div(q_columns, width)) * bz_strips_size(w, w->m, 1)};
}

Workspace bz_measure_blocked_qr(const Worker *w) { return measure_qr(w, w->k); }

Outcome bz_blocked_qr(const Worker *w) {
  Factoring f;
  if (!factor_qr(&f, w, bz_dense_matrix(w->out[1], w->dtype, w->k, w->n))) return UNDEFINED;
  return multiply_by_q(&f, bz_dense_matrix(w->out[0], w->dtype, w->m, w->k), (Matrix){0}) ? SOLVED : UNDEFINED;
}

/* ---- The SVD of an oblong matrix, from LAPACK's of its R. A wide matrix is transposed on the way in and out. ---- */

static Matrix upright(const Worker *w, Matrix x) { return w->m < w->n ? bz_transposed(x) : x; }

static Worker tall_problem(const Worker *w) {
  Worker tall = *w;
  tall.in[0] = upright(w, w->in[0]);
  tall.m = MAX(w->m, w->n);
  tall.n = w->k;
  return tall;
}

static Worker square_problem(const Worker *w) {
  Worker square = *w;
  square.m = square.n = w->k;
  return square;
}

/* How many singular vectors are wanted along the longer side. */
static int64_t long_vectors(const Worker *w) {
  return w->problem.method == METHOD_SVD ? MAX(w->m, w->n) : w->problem.method == METHOD_THIN_SVD ? w->k : 0;
}

/* `rwork` holds R, LAPACK's copy of it, the corner for Q, and LAPACK's `work`. */
Workspace bz_measure_oblong_svd(const Worker *w) {
  Worker tall = tall_problem(w), square = square_problem(w);
  Workspace ours = measure_qr(&tall, long_vectors(w)), lapacks = bz_measure_svd(&square);
  if (lapacks.work > INT_MAX) return lapacks;
  ours.rwork = 3 * bz_round_up(lapacks.copy, CACHE_LINE) + lapacks.work;
  ours.iwork = lapacks.iwork;
  return ours;
}

Outcome bz_oblong_svd(const Worker *w) {
  Worker tall = tall_problem(w), square = square_problem(w);
  int64_t bytes = bz_round_up((int64_t)w->k * w->k, CACHE_LINE) * bz_itemsize(w->dtype), count = long_vectors(w);
  int side = w->m < w->n ? 2 : 0; /* The result that has the long vectors. */
  square.in[0] = bz_dense_matrix(w->rwork, w->dtype, w->k, w->k);
  square.copy = w->rwork + bytes;
  if (count) square.out[side] = square.copy + bytes;
  square.work = square.copy + 2 * bytes;
  square.lwork = (int)bz_measure_svd(&square).work;
  Factoring f;
  Outcome outcome = factor_qr(&f, &tall, upright(w, square.in[0])) ? bz_run_svd(&square) : UNDEFINED;
  if (outcome != SOLVED) return outcome;
  if (!bz_all_finite(w->out[count > 0], w->dtype, w->k)) return UNDEFINED;
  if (!count) return SOLVED;
  Matrix result = bz_dense_matrix(w->out[side], w->dtype, side ? count : w->m, side ? w->n : count);
  Matrix corner = bz_dense_matrix(square.out[side], w->dtype, w->k, w->k);
  return multiply_by_q(&f, upright(w, result), upright(w, corner)) ? SOLVED : UNDEFINED;
}

/* The table of methods, and the loop that shares a batch out among the pool's threads. */
#include "base/settings.h"
#include "cpu/lapack/methods.h"
#include "threads/pool.h"

#include <limits.h>
#include <stdio.h>

/* A result's dtype, from the input's. */
typedef enum { SAME, REAL, COMPLEX, INDEX } Kind;

typedef struct {
  const char *name;
  Solver *run;
  Measure *measure;
  bool square;
  struct {
    Kind kind;
    const char *axes; /* m for the rows, n for the columns, and k for the smaller of the two. */
  } results[MAX_RESULTS];
} MethodInfo;

static const MethodInfo methods[METHOD_COUNT] = {
    [METHOD_INV] = {"inv", bz_run_inv, bz_measure_lu, true, {{SAME, "nn"}}},
    [METHOD_TRI_INV] = {"tri_inv", bz_run_tri_inv, NULL, true, {{SAME, "nn"}}},
    [METHOD_CHOLESKY_INV] = {"cholesky_inv", bz_run_tri_inv, NULL, true, {{SAME, "nn"}}},
    [METHOD_CHOLESKY] = {"cholesky", bz_run_cholesky, NULL, true, {{SAME, "nn"}}},
    [METHOD_LU] = {"lu", bz_run_lu, bz_measure_lu, false, {{SAME, "mn"}, {INDEX, "k"}, {INDEX, "m"}}},
    [METHOD_SOLVE] = {"solve", bz_run_solve, bz_measure_solve, true, {{SAME, "mn"}}},
    [METHOD_SOLVE_TRIANGULAR] = {"solve_triangular", bz_run_solve_triangular, bz_measure_solve, true, {{SAME, "mn"}}},
    [METHOD_QR] = {"qr", bz_run_qr, bz_measure_qr, false, {{SAME, "mk"}, {SAME, "kn"}}},
    [METHOD_EIGVALSH] = {"eigvalsh", bz_run_eigh, bz_measure_eigh, true, {{REAL, "n"}}},
    [METHOD_EIGH] = {"eigh", bz_run_eigh, bz_measure_eigh, true, {{REAL, "n"}, {SAME, "nn"}}},
    [METHOD_EIGVALS] = {"eigvals", bz_run_eig, bz_measure_eig, true, {{COMPLEX, "n"}}},
    [METHOD_EIG] = {"eig", bz_run_eig, bz_measure_eig, true, {{COMPLEX, "n"}, {COMPLEX, "nn"}}},
    [METHOD_SINGULAR_VALUES] = {"svd", bz_run_svd, bz_measure_svd, false, {{REAL, "k"}}},
    [METHOD_THIN_SVD] = {"svd", bz_run_svd, bz_measure_svd, false, {{SAME, "mk"}, {REAL, "k"}, {SAME, "kn"}}},
    [METHOD_SVD] = {"svd", bz_run_svd, bz_measure_svd, false, {{SAME, "mm"}, {REAL, "k"}, {SAME, "nn"}}},
    [METHOD_ADJUGATE] = {"det", bz_run_adjugate, bz_measure_adjugate, true, {{SAME, "nn"}}},
    [METHOD_DIAGONAL_FORM] =
        {"det", bz_run_diagonal_form, bz_measure_adjugate, true, {{SAME, "nn"}, {SAME, "n"}, {SAME, "nn"}}},
};

bool bz_needs_square(LapackMethod method) { return methods[method].square; }

/* ---- Results ---- */

static Dtype dtype_of(Kind kind, Dtype input) {
  if (kind == INDEX) return BZ_U32;
  if (kind == COMPLEX) return BZ_C64;
  return kind == REAL && input == BZ_C64 ? BZ_F32 : input;
}

static int64_t items_in(const struct LapackResult *result) { return bz_product((Ints){result->extents, result->rank}); }

LapackResults bz_lapack_results(LapackMethod method, Dtype dtype, int rows, int columns) {
  LapackResults all = {0};
  for (; all.count < MAX_RESULTS && methods[method].results[all.count].axes; all.count++) {
    struct LapackResult *result = &all.v[all.count];
    result->dtype = dtype_of(methods[method].results[all.count].kind, dtype);
    for (const char *axis = methods[method].results[all.count].axes; *axis; axis++)
      result->extents[result->rank++] = *axis == 'm' ? rows : *axis == 'n' ? columns : MIN(rows, columns);
  }
  return all;
}

/* Fills the results with NaN if the matrix has no answer, or with identities if it is empty. Row orders are the
 * identity either way. */
static void fill_results(const LapackResults *results, char *const *out, bool is_empty) {
  for (int r = 0; r < results->count; r++) {
    const struct LapackResult *result = &results->v[r];
    if (result->dtype == BZ_U32)
      for (int i = 0; i < result->extents[0]; i++) ((int *)out[r])[i] = i;
    else if (is_empty)
      bz_fill_identity(out[r], result->dtype, result->extents[0], result->extents[1]);
    else
      bz_fill_nan(out[r], result->dtype, items_in(result));
  }
}

/* One entry that overflowed makes the finite entries beside it meaningless too. */
static bool are_finite(const LapackResults *results, char *const *out) {
  for (int r = 0; r < results->count; r++)
    if (results->v[r].dtype != BZ_U32 && !bz_all_finite(out[r], results->v[r].dtype, items_in(&results->v[r])))
      return false;
  return true;
}

/* ---- The loop ---- */

/* In multiplications: the least work that is worth a task of its own, and the fixed cost of a matrix. */
enum { TASK_COST = 1 << 16, MATRIX_COST = 200 };
enum { OUTCOME_BITS = 3 };

typedef struct {
  const HostCall *work;
  const MethodInfo *info;
  Worker model; /* All that the workers have in common. */
  LapackResults results;
  Ints shape;
  int input_count;
  int64_t strides[4][BZ_MAX_RANK]; /* Of each input, broadcast over the batch. */
  int64_t count, per_task;
  Workspace workspace;
  char *scratch;
  _Atomic int64_t failure; /* The number of the first matrix that failed, with its outcome in the low bits. */
} MatrixBatch;

/* Points the worker into `share`, unless that is null. Returns the size of a share. */
static int64_t place_scratch(Worker *w, Workspace workspace, char *share) {
  char **places[] = {&w->copy, &w->spare, &w->work, &w->rwork, (char **)&w->iwork};
  int64_t items[] = {workspace.copy, workspace.spare, workspace.work, workspace.rwork, workspace.iwork}, used = 0;
  for (size_t i = 0; i < COUNT(places); i++) {
    if (share) *places[i] = share + used;
    used += bz_round_up(items[i] * bz_itemsize(w->dtype), CACHE_LINE);
  }
  return used;
}

static void record_failure(MatrixBatch *batch, int64_t number, Outcome outcome) {
  int64_t failure = number << OUTCOME_BITS | outcome, first = batch->failure;
  while (failure < first && !atomic_compare_exchange_weak(&batch->failure, &first, failure)) continue;
}

static void run_matrix(MatrixBatch *batch, Worker *w, int64_t number) {
  const LapackResults *results = &batch->results;
  for (int r = 0; r < results->count; r++)
    w->out[r] = batch->work->out[r].data + number * items_in(&results->v[r]) * bz_itemsize(results->v[r].dtype);
  if (w->k == 0) {
    fill_results(results, w->out, true);
    return;
  }
  for (int i = 0; i < batch->input_count; i++)
    w->in[i].data =
        batch->work->in[i].data + bz_offset_of(batch->shape, batch->strides[i], number) * bz_itemsize(w->in[i].dtype);
  Outcome outcome = batch->info->run(w);
  if (outcome == SOLVED && (batch->input_count > 1 || are_finite(results, w->out))) return;
  fill_results(results, w->out, false);
  if (outcome > UNDEFINED) record_failure(batch, number, outcome);
}

static void run_task(void *context, int64_t task, int thread) {
  MatrixBatch *batch = context;
  Worker w = batch->model;
  place_scratch(&w, batch->workspace, batch->scratch + thread * place_scratch(&w, batch->workspace, NULL));
  bz_begin_lapack_turn();
  for (int64_t i = task * batch->per_task; i < MIN((task + 1) * batch->per_task, batch->count); i++)
    run_matrix(batch, &w, i);
  bz_end_lapack_turn();
}

/* ---- Setting up, and reporting ---- */

static Matrix matrix_of(const Tensor *x) {
  int last = x->shape.n - 1;
  return (Matrix){x->data, x->dtype, x->shape.v[last - 1], x->shape.v[last], x->strides[last - 1], x->strides[last]};
}

static void describe(MatrixBatch *batch, const HostCall *work) {
  Worker *w = &batch->model;
  LapackMethod method = w->problem.method;
  batch->input_count = method == METHOD_SOLVE ? 4 : method == METHOD_SOLVE_TRIANGULAR ? 2 : 1;
  int rank = batch->input_count > 1 ? work->out->shape.n : work->in[0].shape.n;
  batch->shape = bz_sublist(work->out->shape, 0, rank - 2);
  for (int i = 0; i < batch->input_count; i++) {
    w->in[i] = matrix_of(&work->in[i]);
    bz_broadcast_strides(work->in[i].shape, work->in[i].strides, rank, batch->strides[i]);
  }
  w->m = (int)w->in[0].rows;
  w->n = (int)w->in[0].columns;
  w->k = MIN(w->m, w->n);
  w->small = bz_small_routines(w->dtype, w->m, w->n);
  int columns = batch->input_count > 1 ? (int)w->in[1].columns : w->n;
  batch->results = bz_lapack_results(method, w->dtype, w->m, columns);
  batch->count = bz_product(batch->shape);
  batch->per_task = 1 + (int64_t)(TASK_COST / ((double)w->m * columns * w->k + MATRIX_COST));
}

static Error *report(const MatrixBatch *batch) {
  static const char *const causes[] = {
      [SINGULAR] = "is singular", [UNCONVERGED] = "did not converge", [REJECTED] = "was rejected by LAPACK"};
  if (batch->failure == INT64_MAX) return NULL;
  const char *cause = causes[batch->failure & ((1 << OUTCOME_BITS) - 1)];
  int m = batch->model.m, n = batch->model.n;
  if (batch->shape.n == 0) return bz_error(batch->info->name, "the %d by %d matrix %s", m, n, cause);
  int64_t number = batch->failure >> OUTCOME_BITS, strides[BZ_MAX_RANK];
  char place[BZ_MAX_RANK * 12], *end = place;
  bz_dense_strides(batch->shape, strides);
  for (int i = 0; i < batch->shape.n; i++)
    end += sprintf(end, "%s%d", i ? "," : "", (int)(number / strides[i] % batch->shape.v[i]));
  return bz_error(batch->info->name, "the %d by %d matrix at (%s) %s", m, n, place, cause);
}

static Error *run_batch(MatrixBatch *batch, int most_threads) {
  Worker *w = &batch->model;
  if (w->k && batch->info->measure) batch->workspace = batch->info->measure(w);
  if (batch->workspace.work > INT_MAX)
    return bz_error_of(ERROR_ARGUMENT, batch->info->name, "a %d by %d matrix is too large for LAPACK's 32-bit integers",
                       w->m, w->n);
  w->lwork = (int)batch->workspace.work;
  w->lrwork = (int)batch->workspace.rwork;
  w->liwork = (int)batch->workspace.iwork;
  int64_t tasks = bz_ceil_div(batch->count, batch->per_task);
  int threads = (int)MIN(MIN(bz_threads_for((double)tasks * THREAD_WORK), most_threads), tasks);
  int64_t bytes = threads * place_scratch(w, batch->workspace, NULL) + CACHE_LINE;
  Buffer *scratch = bz_buffer_new((size_t)bytes);
  if (!scratch)
    return bz_error_of(ERROR_MEMORY, batch->info->name, "out of memory: cannot allocate %lld bytes", (long long)bytes);
  batch->scratch = scratch->data;
  Error *no_room = bz_check_room_for_calling(batch->info->name, &threads);
  if (!no_room) bz_parallel_for(threads, tasks, run_task, batch);
  bz_unref(scratch);
  return no_room ? no_room : report(batch);
}

Error *bz_call_lapack(const HostCall *work, LapackProblem problem) {
  MatrixBatch batch = {work, &methods[problem.method], .failure = INT64_MAX};
  Error *error = bz_load_lapack(batch.info->name);
  if (error) return error;
  batch.model = (Worker){.lapack = bz_lapack(work->in[0].dtype), .problem = problem, .dtype = work->in[0].dtype};
  describe(&batch, work);
  Activity calling = {0};
  error = run_batch(&batch, bz_enter_lapack(&calling));
  bz_leave_lapack(&calling);
  return error;
}

/* The table of methods, and the loop that shares a batch out among the pool's threads. */
#include "base/settings.h"
#include "cpu/linalg/native/blocked.h"
#include "cpu/linalg/native/kernels.h"
#include "cpu/simd/isa.h"
#include "threads/pool.h"

#include <limits.h>
#include <stdio.h>

/* A result's dtype, from the input's. */
typedef enum { SAME, REAL, COMPLEX, INDEX } Kind;

typedef struct {
  Solver *run;
  Measure *measure;
} Implementation;

typedef struct {
  const char *name;
  Implementation usual;
  bool square;
  struct {
    Kind kind;
    const char *axes; /* m for the rows, n for the columns, and k for the smaller of the two. */
  } results[MAX_RESULTS];
} MethodInfo;

static const MethodInfo methods[METHOD_COUNT] = {
    [METHOD_INV] = {"inv", {bz_run_inv, bz_measure_lu}, true, {{SAME, "nn"}}},
    [METHOD_TRI_INV] = {"tri_inv", {bz_run_tri_inv, NULL}, true, {{SAME, "nn"}}},
    [METHOD_CHOLESKY_INV] = {"cholesky_inv", {bz_run_tri_inv, NULL}, true, {{SAME, "nn"}}},
    [METHOD_CHOLESKY] = {"cholesky", {bz_run_cholesky, NULL}, true, {{SAME, "nn"}}},
    [METHOD_LU] = {"lu", {bz_run_lu, bz_measure_lu}, false, {{SAME, "mn"}, {INDEX, "k"}, {INDEX, "m"}}},
    [METHOD_SOLVE] = {"solve", {bz_run_solve, bz_measure_solve}, true, {{SAME, "mn"}}},
    [METHOD_SOLVE_TRIANGULAR] = {"solve_triangular", {bz_run_solve_triangular, bz_measure_solve}, true, {{SAME, "mn"}}},
    [METHOD_QR] = {"qr", {bz_run_qr, bz_measure_qr}, false, {{SAME, "mk"}, {SAME, "kn"}}},
    [METHOD_EIGVALSH] = {"eigvalsh", {bz_run_eigh, bz_measure_eigh}, true, {{REAL, "n"}}},
    [METHOD_EIGH] = {"eigh", {bz_run_eigh, bz_measure_eigh}, true, {{REAL, "n"}, {SAME, "nn"}}},
    [METHOD_EIGVALS] = {"eigvals", {bz_run_eig, bz_measure_eig}, true, {{COMPLEX, "n"}}},
    [METHOD_EIG] = {"eig", {bz_run_eig, bz_measure_eig}, true, {{COMPLEX, "n"}, {COMPLEX, "nn"}}},
    [METHOD_SINGULAR_VALUES] = {"svd", {bz_run_svd, bz_measure_svd}, false, {{REAL, "k"}}},
    [METHOD_THIN_SVD] = {"svd", {bz_run_svd, bz_measure_svd}, false, {{SAME, "mk"}, {REAL, "k"}, {SAME, "kn"}}},
    [METHOD_SVD] = {"svd", {bz_run_svd, bz_measure_svd}, false, {{SAME, "mm"}, {REAL, "k"}, {SAME, "nn"}}},
    [METHOD_ADJUGATE] = {"det", {bz_run_adjugate, bz_measure_adjugate}, true, {{SAME, "nn"}}},
    [METHOD_DIAGONAL_FORM] = {"det",
                              {bz_run_diagonal_form, bz_measure_adjugate},
                              true,
                              {{SAME, "nn"}, {SAME, "n"}, {SAME, "nn"}}},
    [METHOD_DET] = {"det", {bz_run_determinant, bz_measure_determinant}, true, {{SAME, ""}}},
    [METHOD_SLOGDET] = {"slogdet", {bz_run_determinant, bz_measure_determinant}, true, {{SAME, ""}, {REAL, ""}}},
};

/* What real matrices use instead. */
static const Implementation blocked[METHOD_COUNT] = {
    [METHOD_INV] = {bz_blocked_inv, bz_measure_blocked_inv},
    [METHOD_TRI_INV] = {bz_blocked_tri_inv, bz_measure_blocked_inv},
    [METHOD_CHOLESKY_INV] = {bz_blocked_tri_inv, bz_measure_blocked_inv},
    [METHOD_CHOLESKY] = {bz_blocked_cholesky, bz_measure_blocked_factors},
    [METHOD_LU] = {bz_blocked_lu, bz_measure_blocked_factors},
    [METHOD_SOLVE] = {bz_blocked_solve, bz_measure_blocked_solve},
    [METHOD_SOLVE_TRIANGULAR] = {bz_blocked_solve_triangular, bz_measure_blocked_solve},
    [METHOD_QR] = {bz_blocked_qr, bz_measure_blocked_qr},
    [METHOD_ADJUGATE] = {bz_run_adjugate, bz_measure_adjugate},
    [METHOD_DET] = {bz_run_determinant, bz_measure_determinant},
    [METHOD_SLOGDET] = {bz_run_determinant, bz_measure_determinant},
};

bool bz_needs_square(LapackMethod method) { return methods[method].square; }

bool bz_needs_lapack(LapackMethod method, Dtype dtype, int rows, int columns) {
  return dtype == BZ_C64 || !blocked[method].run ||
         (method != METHOD_QR && columns < THIN_COLUMNS && rows > LANEWISE_EXTENT);
}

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
/* A thread that shares a matrix waits for many small steps, so it needs more work than a thread that streams. */
enum { SHARING_COST = 32 };
enum { OUTCOME_BITS = 3 };
/* Up to this extent, a lanewise method is the faster even for one matrix. */
enum { TINY_EXTENT = 8 };
/* Jacobi rotations take more arithmetic than other methods, by a factor that grows with the extent. So they need a
 * batch, and an extent that is small beside the number of lanes. */
enum { JACOBI_BATCH = 16 };
/* For a larger symmetric matrix, LAPACK's blocking and its divide and conquer are the faster. */
enum { UNBLOCKED_EXTENT = 224 };

typedef struct {
  const HostCall *work;
  const MethodInfo *info;
  Implementation implementation;
  LaneSolver *lanewise; /* If set, it is tried first. */
  Worker model;         /* All that the workers have in common. */
  LapackResults results;
  Ints shape;
  int input_count;
  int64_t strides[4][BZ_MAX_RANK]; /* Of each input, broadcast over the batch. */
  int64_t count, per_task;
  double cost; /* Of one matrix. */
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

static void find_results(const MatrixBatch *batch, Worker *w, int64_t number) {
  const LapackResults *results = &batch->results;
  for (int r = 0; r < results->count; r++)
    w->out[r] = batch->work->out[r].data + number * items_in(&results->v[r]) * bz_itemsize(results->v[r].dtype);
}

static const char *input_of(const MatrixBatch *batch, int input, int64_t number) {
  const Tensor *x = &batch->work->in[input];
  return x->data + bz_offset_of(batch->shape, batch->strides[input], number) * bz_itemsize(x->dtype);
}

static void fail_matrix(MatrixBatch *batch, Worker *w, int64_t number, Outcome outcome) {
  find_results(batch, w, number);
  fill_results(&batch->results, w->out, false);
  if (outcome > UNDEFINED) record_failure(batch, number, outcome);
}

static bool is_determinant(const MatrixBatch *batch) { return batch->implementation.run == bz_run_determinant; }

/* The blocked methods check their own results. A solution or a determinant need not be finite. */
static void run_matrix(MatrixBatch *batch, Worker *w, int64_t number) {
  find_results(batch, w, number);
  if (w->k == 0 && !is_determinant(batch)) {
    fill_results(&batch->results, w->out, true);
    return;
  }
  for (int i = 0; i < batch->input_count; i++) w->in[i].data = input_of(batch, i, number);
  Outcome outcome = batch->implementation.run(w);
  bool is_checked =
      batch->input_count > 1 || is_determinant(batch) || batch->implementation.run != batch->info->usual.run;
  if (outcome == SOLVED && !is_checked && !are_finite(&batch->results, w->out)) outcome = UNDEFINED;
  if (outcome != SOLVED) fail_matrix(batch, w, number, outcome);
}

/* Spare lanes repeat the last matrix. */
static void run_lanes(MatrixBatch *batch, Worker *w, int64_t first, int count) {
  LaneGroup group;
  group.shared = w;
  group.count = count;
  int last = batch->shape.n - 1;
  int64_t extent = last < 0 ? 1 : batch->shape.v[last], start = first < extent ? first : first % extent;
  for (int i = 0; i < batch->input_count; i++) {
    int64_t step = last < 0 ? 0 : batch->strides[i][last] * bz_itemsize(w->in[i].dtype), place = start;
    const char *matrix = input_of(batch, i, first);
    for (int lane = 0; lane < w->native->lanes; lane++) {
      group.in[i][lane] = matrix;
      group.outcomes[lane] = SOLVED;
      if (lane + 1 >= count) continue;
      matrix += step;
      if (++place == extent) place = 0, matrix = input_of(batch, i, first + lane + 1);
    }
  }
  find_results(batch, w, first);
  batch->lanewise(&group);
  for (int lane = 0; lane < count; lane++) {
    if (group.outcomes[lane] == DEFERRED) run_matrix(batch, w, first + lane);
    if (group.outcomes[lane] > DEFERRED) fail_matrix(batch, w, first + lane, group.outcomes[lane]);
  }
}

static void run_task(void *context, int64_t task, int thread) {
  MatrixBatch *batch = context;
  Worker w = batch->model;
  place_scratch(&w, batch->workspace, batch->scratch + thread * place_scratch(&w, batch->workspace, NULL));
  int64_t i = task * batch->per_task, end = MIN(i + batch->per_task, batch->count);
  if (w.lapack) bz_begin_lapack_turn();
  if (batch->lanewise)
    for (; i < end; i += w.native->lanes) run_lanes(batch, &w, i, (int)MIN(end - i, w.native->lanes));
  else
    for (; i < end; i++) run_matrix(batch, &w, i);
  if (w.lapack) bz_end_lapack_turn();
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
  int columns = batch->input_count > 1 ? (int)w->in[1].columns : w->n;
  batch->results = bz_lapack_results(method, w->dtype, w->m, columns);
  batch->count = bz_product(batch->shape);
  batch->cost = (double)w->m * columns * w->k + MATRIX_COST;
  batch->per_task = 1 + (int64_t)(TASK_COST / batch->cost);
}

static int largest_extent(const MatrixBatch *batch) {
  const Worker *w = &batch->model;
  return MAX(MAX(w->m, w->n), batch->input_count > 1 ? (int)w->in[1].columns : 0);
}

static void use_lanes(MatrixBatch *batch) {
  const Worker *w = &batch->model;
  batch->lanewise = w->native->lanewise[w->problem.method];
  batch->per_task = bz_round_up(batch->per_task, w->native->lanes);
}

/* Threads take whole matrices, unless more of them could share one. */
static void share_if_few(MatrixBatch *batch) {
  Worker *w = &batch->model;
  int threads = bz_threads_for(batch->cost * bz_itemsize(w->dtype) / SHARING_COST);
  if (threads <= batch->count) return;
  w->threads = threads;
  batch->per_task = batch->count;
}

static void choose_native(MatrixBatch *batch) {
  const Worker *w = &batch->model;
  batch->implementation = blocked[w->problem.method];
  if (w->k > 0 && largest_extent(batch) <= (batch->count < w->native->lanes ? TINY_EXTENT : LANEWISE_EXTENT))
    use_lanes(batch);
  else
    share_if_few(batch);
}

/* braze's own methods may give a vector another sign than LAPACK does, so they are kept for where they gain much. */
static void choose_eigh(MatrixBatch *batch) {
  const Worker *w = &batch->model;
  bool is_light = w->problem.method == METHOD_EIGVALSH && w->dtype == BZ_F32;
  if (w->n > TINY_EXTENT && w->n <= (is_light ? 2 * UNBLOCKED_EXTENT : UNBLOCKED_EXTENT))
    batch->implementation = (Implementation){w->native->eigh, bz_measure_symmetric};
  if (batch->count >= JACOBI_BATCH && w->n <= w->native->lanes) use_lanes(batch);
}

static void choose_svd(MatrixBatch *batch) {
  const Worker *w = &batch->model;
  int extent = largest_extent(batch);
  if (extent > LANEWISE_EXTENT && extent / 2 >= w->k) {
    batch->implementation = (Implementation){bz_oblong_svd, bz_measure_oblong_svd};
    share_if_few(batch);
  } else if (batch->count >= JACOBI_BATCH && extent <= 2 * w->native->lanes &&
             (w->problem.method != METHOD_SVD || w->m == w->n)) {
    use_lanes(batch);
  }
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
  if (w->k && batch->implementation.measure) batch->workspace = batch->implementation.measure(w);
  if (batch->lanewise)
    batch->workspace.spare = MAX(batch->workspace.spare, bz_lane_vectors(largest_extent(batch)) * w->native->lanes);
  if (w->lapack && batch->workspace.work > INT_MAX)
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
  Error *no_room = w->lapack ? bz_check_room_for_calling(batch->info->name, &threads) : NULL;
  if (!no_room) bz_parallel_for(threads, tasks, run_task, batch);
  bz_unref(scratch);
  return no_room ? no_room : report(batch);
}

Error *bz_call_lapack(const HostCall *work, LapackProblem problem) {
  MatrixBatch batch = {work, &methods[problem.method], .failure = INT64_MAX};
  Worker *w = &batch.model;
  *w = (Worker){.threads = 1, .problem = problem, .dtype = work->in[0].dtype};
  w->native =
      BY_ISA(bz_isa(), bz_native_portable, bz_native_avx2, bz_native_avx512, bz_native_neon)[w->dtype == BZ_F64];
  describe(&batch, work);
  if (!bz_needs_lapack(problem.method, w->dtype, w->m, w->n)) {
    choose_native(&batch);
    return run_batch(&batch, INT_MAX);
  }
  Error *error = bz_load_lapack(batch.info->name);
  if (error) return error;
  w->lapack = bz_lapack(w->dtype);
  batch.implementation = batch.info->usual;
  if (w->dtype != BZ_C64 && w->k > 0 && batch.info->usual.run == bz_run_eigh) choose_eigh(&batch);
  if (w->dtype != BZ_C64 && w->k > 0 && batch.info->usual.run == bz_run_svd) choose_svd(&batch);
  Activity calling = {0};
  error = run_batch(&batch, bz_enter_lapack(&calling));
  bz_leave_lapack(&calling);
  return error;
}

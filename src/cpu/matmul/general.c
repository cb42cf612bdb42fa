/* The projection routine. It sorts the rows of a batch by the matrix that each meets, so that every matrix is read
 * once, however its uses are broadcast or gathered. */
#include "cpu/matmul/linear.h"
#include "cpu/matmul/sharing.h"
#include "cpu/move/copy.h"
#include "cpu/routines.h"
#include "threads/pool.h"

#include <stdlib.h>

/* In multiply-adds. Reading a weight from memory counts as several. */
enum { PARALLEL_WORK = 1 << 18, READ_WORK = 4 };

typedef struct {
  GeneralMatmul how;
  Tensor x, y, stored[3], indices[2]; /* The weights, scales and biases; and the indices into x and into those. */
  int stored_count;
  Buffer *copies[3], *lists, *memory;
  int64_t matrices, *ends; /* Matrix m meets the listed rows from ends[m - 1] to ends[m]. */
  const char **x_rows;
  char **y_rows;
  Linear linear; /* With the most rows that any matrix meets. */
  Sharing sharing;
  size_t memory_each;
} Batch;

static Ints batch_of(Tensor t) { return bz_sublist(t.shape, 0, t.shape.n - 2); }
static int64_t from_end(const int64_t *strides, Tensor t, int back) { return strides[t.shape.n - back]; }
static int64_t extent(Tensor t, int back) { return t.shape.v[t.shape.n - back]; }

static char *matrix_at(Tensor t, int64_t index) {
  return t.data + bz_offset_of(batch_of(t), t.strides, index) * bz_itemsize(t.dtype);
}

static bool has_dense_matrices(Tensor t) {
  return bz_is_dense(bz_sublist(t.shape, t.shape.n - 2, t.shape.n), t.strides + t.shape.n - 2);
}

/* Codes and their scales are read as dense matrices. Any that are not are copied. */
static bool make_dense(Batch *b, int k, int64_t *strides) {
  Tensor *t = &b->stored[k];
  if (has_dense_matrices(*t)) return true;
  if (!(b->copies[k] = bz_scratch_new((size_t)(bz_product(t->shape) * bz_itemsize(t->dtype))))) return false;
  Copy copy;
  bz_prepare_copy(&copy, t->shape, bz_itemsize(t->dtype), NULL, t->strides);
  bz_copy_all(&copy, b->copies[k]->data, t->data);
  bz_dense_strides(t->shape, strides);
  *t = (Tensor){b->copies[k]->data, t->dtype, t->shape, strides};
  return true;
}

/* ---- Sorting the rows ---- */

static int64_t matrices_on(const Batch *b, int side) { return side ? b->matrices : bz_product(batch_of(b->x)); }

/* Which matrix of x (side 0) or of the weights (side 1) makes matrix `item` of the result. An index that is out of
 * range comes back as it is. */
static int64_t source_of(const Batch *b, int side, int64_t item) {
  Ints batch = batch_of(b->y), own = b->how.gathered ? b->indices[side].shape : batch_of(side ? b->stored[0] : b->x);
  int64_t dense[BZ_MAX_RANK], strides[BZ_MAX_RANK];
  bz_dense_strides(own, dense);
  bz_broadcast_strides(own, b->how.gathered ? b->indices[side].strides : dense, batch.n, strides);
  int64_t offset = bz_offset_of(batch, strides, item);
  if (!b->how.gathered) return offset;
  Dtype dtype = b->indices[side].dtype;
  int64_t index = bz_read_int(b->indices[side].data + offset * bz_itemsize(dtype), dtype);
  return index < 0 && dtype != BZ_U64 && index >= -matrices_on(b, side) ? index + matrices_on(b, side) : index;
}

static Error *check_indices(const Batch *b, int64_t items) {
  for (int64_t i = 0; b->how.gathered && i < 2 * items; i++) {
    int64_t index = source_of(b, (int)(i % 2), i / 2), count = matrices_on(b, (int)(i % 2));
    if (index < 0 || index >= count)
      return bz_error_of(ERROR_INDEX, "gather_mm", "index %lld is out of range for a batch of %lld matrices",
                         (long long)index, (long long)count);
  }
  return NULL;
}

static bool list_rows(Batch *b, int64_t items) {
  int64_t rows = extent(b->y, 2), total = items * rows;
  if (!(b->lists = bz_scratch_new((size_t)(b->matrices + 1 + 2 * total) * 8))) return false;
  int64_t *next = b->ends = memset(b->lists->data, 0, (size_t)(b->matrices + 1) * 8);
  b->x_rows = (const char **)(b->ends + b->matrices + 1);
  b->y_rows = (char **)b->x_rows + total;
  for (int64_t i = 0; i < items; i++) next[source_of(b, 1, i) + 1] += rows;
  for (int64_t m = 0; m < b->matrices; m++) {
    b->linear.rows = MAX(b->linear.rows, next[m + 1]);
    next[m + 1] += next[m];
  }
  int64_t x_step = from_end(b->x.strides, b->x, 2) * bz_itemsize(b->x.dtype),
          y_step = extent(b->y, 1) * bz_itemsize(b->y.dtype);
  for (int64_t i = 0; i < items; i++) {
    const char *x = matrix_at(b->x, source_of(b, 0, i));
    for (int64_t row = 0, *at = &next[source_of(b, 1, i)]; row < rows; row++, ++*at) {
      b->x_rows[*at] = x + row * x_step;
      b->y_rows[*at] = b->y.data + (i * rows + row) * y_step;
    }
  }
  return true;
}

/* ---- Multiplying ---- */

static void describe_weights(Linear *l, const Batch *b) {
  Tensor w = b->stored[0];
  int64_t down = from_end(w.strides, w, 2), across = from_end(w.strides, w, 1);
  if (b->how.format.coding != CODING_PLAIN) {
    l->w = (Rows){b->how.format, b->stored[1].dtype, .length = l->transposed ? l->depth : l->columns,
                  .row_bytes = extent(w, 1) * 4, .count = extent(w, 2)};
    return;
  }
  /* Plain weights are read along whichever axis lies closer together. */
  bool turned = extent(w, 1) == 1 || (extent(w, 2) > 1 && llabs(down) < llabs(across));
  l->transposed ^= turned;
  l->w = bz_plain_rows(NULL, w.dtype, extent(w, 1 + turned), turned ? across : down, turned ? down : across);
}

static void choose_matrix(Linear *l, const Batch *b, int64_t m) {
  l->w.data = matrix_at(b->stored[0], m);
  if (b->stored_count > 1) l->w.scales = matrix_at(b->stored[1], m);
  if (b->stored_count > 2) l->w.biases = matrix_at(b->stored[2], m);
}

static double work_of(double rows, int64_t columns, int64_t depth) {
  return (rows + READ_WORK) * (double)columns * (double)depth;
}

static void run_share(void *context, int64_t task, int worker) {
  const Batch *b = context;
  Linear l = b->linear;
  for (int64_t m = task * b->sharing.per_task; m < MIN((task + 1) * b->sharing.per_task, b->matrices); m++) {
    int64_t first = m ? b->ends[m - 1] : 0;
    if (!(l.rows = b->ends[m] - first)) continue;
    l.x = b->x_rows + first;
    l.y = b->y_rows + first;
    choose_matrix(&l, b, m);
    bz_linear(&l, b->sharing.threads_each, b->memory->data + (size_t)worker * b->memory_each);
  }
}

/* Matrices meet unequal numbers of rows, so it takes more of them to even out than in a plain batch. */
static bool multiply(Batch *b, int64_t items) {
  const Linear *l = &b->linear;
  int64_t used = MIN(items, b->matrices);
  double work = work_of((double)(items * extent(b->y, 2)) / (double)used, l->columns, l->depth);
  Sharing sharing = bz_share_batch(used, work, PARALLEL_WORK, 8);
  b->sharing = sharing;
  b->memory_each = bz_linear_memory(l, sharing.threads_each);
  if (!(b->memory = bz_scratch_new(b->memory_each * (size_t)sharing.workers))) return false;
  bz_parallel_for(sharing.workers, bz_ceil_div(b->matrices, sharing.per_task), run_share, b);
  return true;
}

static Linear describe(const Batch *b, Isa isa) {
  Linear l = {bz_row_kernels(isa),
              bz_gemm_kernels(isa, BZ_F32),
              bz_gemm_pair_kernels(isa),
              .transposed = b->how.transposed,
              .columns = extent(b->y, 1),
              .depth = extent(b->x, 1),
              .x_dtype = b->x.dtype,
              .y_dtype = b->y.dtype,
              .x_step = from_end(b->x.strides, b->x, 1),
              .rounds = bz_rounds_activations()};
  describe_weights(&l, b);
  return l;
}

static Error *no_memory(void) { return bz_no_memory("matmul"); }

static Error *run_batch(Batch *b, Isa isa) {
  int64_t items = bz_product(batch_of(b->y)), strides[3][BZ_MAX_RANK];
  Error *error = check_indices(b, items);
  if (error || extent(b->x, 1) == 0) {
    memset(b->y.data, 0, (size_t)(bz_product(b->y.shape) * bz_itemsize(b->y.dtype)));
    return error;
  }
  bool ready = true;
  for (int k = 0; b->stored_count > 1 && k < b->stored_count; k++) ready &= make_dense(b, k, strides[k]);
  b->linear = describe(b, isa);
  return ready && list_rows(b, items) && multiply(b, items) ? NULL : no_memory();
}

static void read_call(Batch *b, const Invocation *run, GeneralMatmul how) {
  *b = (Batch){how, bz_argument(run, 0), bz_output(run), .stored_count = bz_stored_count(how.format)};
  for (int k = 0; k < b->stored_count; k++) b->stored[k] = bz_argument(run, 1 + k);
  for (int k = 0; how.gathered && k < 2; k++) b->indices[k] = bz_argument(run, 1 + b->stored_count + k);
  b->matrices = bz_product(batch_of(b->stored[0]));
}

static Error *project_batch(const Invocation *run, GeneralMatmul how) {
  Batch b;
  read_call(&b, run, how);
  Error *error = run_batch(&b, run->isa);
  for (int k = 0; k < 3; k++) bz_unref(b.copies[k]);
  bz_unref(b.lists);
  bz_unref(b.memory);
  return error;
}

/* ---- A few rows that meet one matrix in each sibling, as when a model writes a token ---- */

typedef struct {
  Linear all[MOST_PRODUCTS];
  const char *x[FEW_ROWS];
  char *y[MOST_PRODUCTS][FEW_ROWS];
  int count;
} Job;

static bool add_to_job(Job *job, const Invocation *run, GeneralMatmul how) {
  Batch b;
  read_call(&b, run, how);
  int64_t each = extent(b.y, 2), rows = bz_product(batch_of(b.y)) * each;
  if (how.gathered || b.matrices > 1 || rows > FEW_ROWS || extent(b.x, 1) == 0) return false;
  for (int k = 0; b.stored_count > 1 && k < b.stored_count; k++)
    if (!has_dense_matrices(b.stored[k])) return false;
  Linear *l = &job->all[job->count];
  *l = describe(&b, run->isa);
  choose_matrix(l, &b, 0);
  l->rows = rows;
  l->x = job->x;
  l->y = job->y[job->count];
  for (int64_t i = 0; i < rows; i++) {
    job->x[i] = matrix_at(b.x, i / each) + i % each * from_end(b.x.strides, b.x, 2) * bz_itemsize(b.x.dtype);
    job->y[job->count][i] = b.y.data + i * l->columns * bz_itemsize(b.y.dtype);
  }
  return bz_can_share_job(job->all, ++job->count);
}

static Error *run_job(const Job *job) {
  int64_t columns = 0;
  for (int k = 0; k < job->count; k++) columns += job->all[k].columns;
  int threads = work_of((double)job->all->rows, columns, job->all->depth) < PARALLEL_WORK ? 1 : bz_thread_count();
  size_t bytes = bz_linear_memory(job->all, threads);
  Buffer *memory = bytes ? bz_scratch_new(bytes) : NULL;
  if (bytes && !memory) return no_memory();
  bz_linear_together(job->all, job->count, threads, memory ? memory->data : NULL);
  bz_unref(memory);
  return NULL;
}

Error *bz_project(const Invocation *run, GeneralMatmul how) {
  Job job;
  job.count = 0;
  return add_to_job(&job, run, how) ? run_job(&job) : project_batch(run, how);
}

Error *bz_run_general_matmul(const Invocation *run) { return bz_project(run, ATTR(GeneralMatmul, run->core)); }

/* The matmul routine: chooses a method, and shares a batch of products among threads. */
#include "cpu/matmul/row_product.h"
#include "cpu/matmul/sharing.h"
#include "cpu/move/copy.h"
#include "cpu/routines.h"
#include "threads/pool.h"

/* In multiply-adds. Reading an item of a factor from memory counts as several. */
enum { PARALLEL_WORK = 1 << 19, READ_WORK = 4, DEEP = 64 };

typedef struct {
  Product first;
  Ints shape;
  int64_t a_strides[BZ_MAX_RANK], b_strides[BZ_MAX_RANK];
  bool transposed; /* The factors have changed places. */
  int64_t count;
  Sharing sharing;
  char *memory;
  size_t memory_each, turned_bytes; /* A transposed result is made at the start of a thread's memory. */
} Batch;

const GemmKernels *bz_gemm_kernels(Isa isa, Dtype dtype) {
#ifdef __x86_64__
  if (isa == ISA_AVX512) return dtype == BZ_F64 ? &bz_gemm_avx512_double : &bz_gemm_avx512_float;
  if (isa == ISA_AVX2) return dtype == BZ_F64 ? &bz_gemm_avx2_double : &bz_gemm_avx2_float;
#elif defined(__aarch64__)
  if (isa == ISA_NEON) return dtype == BZ_F64 ? &bz_gemm_neon_double : &bz_gemm_neon_float;
#endif
  return dtype == BZ_F64 ? &bz_gemm_portable_double : &bz_gemm_portable_float;
}

/* It doubles the speed on AMD's processors. On Intel's it has not been timed. */
const GemmKernels *bz_gemm_pair_kernels(Isa isa) {
#ifdef __x86_64__
  if (isa == ISA_AVX512 && __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd"))
    return &bz_gemm_avx512_pairs;
#endif
  return NULL;
}

static Matrix matrix_of(Tensor t) { return (Matrix){t.data, t.strides[t.shape.n - 2], t.strides[t.shape.n - 1]}; }

/* Batch axes along which b stays the same, and a's rows go on evenly, are more rows of one product. */
static void merge_batch_into_rows(Batch *batch) {
  Product *p = &batch->first;
  for (; batch->shape.n > 0; batch->shape.n--) {
    int axis = batch->shape.n - 1, extent = batch->shape.v[axis];
    if (extent == 1) continue;
    if (batch->b_strides[axis] != 0 || (p->rows > 1 && batch->a_strides[axis] != p->rows * p->a.row_step)) return;
    if (p->rows == 1) p->a.row_step = batch->a_strides[axis];
    p->rows *= extent;
  }
}

/* Whether the transposed product would read the larger factor in place. Its result has to be turned back, which only a
 * deep product repays. */
static bool is_better_turned(const Product *p, const Product *turned) {
  if (p->columns == 1) return true;
  if (p->depth < DEEP || p->rows > INT32_MAX || bz_is_thin(p)) return false;
  if (p->columns < p->rows) return bz_is_thin(turned);
  /* Then a and the result are transposed in place of b. */
  return p->b.row_step == 1 &&
         1.5 * (double)p->rows * (double)(p->depth + p->columns) < (double)p->depth * (double)p->columns;
}

static void turn_back(char *to, const Product *p) {
  Copy copy;
  bz_prepare_copy(&copy, INTS((int)p->columns, (int)p->rows), bz_itemsize(p->dtype), NULL, (int64_t[]){1, p->columns});
  bz_copy_range(&copy, (CopyEnds){to, p->c, 0, 0}, 0, copy.size);
}

static void describe(Batch *batch, const Invocation *run) {
  Tensor a = bz_argument(run, 0), b = bz_argument(run, 1), c = bz_output(run);
  int rank = c.shape.n - 2;
  Product *p = &batch->first;
  *p = (Product){bz_gemm_kernels(run->isa, a.dtype), a.dtype,      c.shape.v[rank], c.shape.v[rank + 1],
                 a.shape.v[a.shape.n - 1],           matrix_of(a), matrix_of(b),    c.data};
  batch->shape = bz_sublist(c.shape, 0, rank);
  bz_broadcast_strides(bz_sublist(a.shape, 0, a.shape.n - 2), a.strides, rank, batch->a_strides);
  bz_broadcast_strides(bz_sublist(b.shape, 0, b.shape.n - 2), b.strides, rank, batch->b_strides);
  merge_batch_into_rows(batch);
  batch->count = bz_product(batch->shape);
  Product turned = {bz_fit_columns(p->kernels, p->rows),
                    p->dtype,
                    p->columns,
                    p->rows,
                    p->depth,
                    bz_transposed(p->b),
                    bz_transposed(p->a),
                    p->c};
  p->kernels = bz_fit_columns(p->kernels, p->columns);
  batch->transposed = is_better_turned(p, &turned);
  if (batch->transposed) *p = turned;
  /* One column lies in memory as one row does. */
  batch->turned_bytes =
      batch->transposed && p->rows > 1 ? (size_t)bz_round_up(p->rows * p->columns * bz_itemsize(p->dtype), 64) : 0;
}

static void run_share(void *context, int64_t task, int worker) {
  const Batch *batch = context;
  for (int64_t i = task * batch->sharing.per_task; i < MIN((task + 1) * batch->sharing.per_task, batch->count); i++) {
    Product p = batch->first;
    (batch->transposed ? &p.b : &p.a)->data += bz_offset_of(batch->shape, batch->a_strides, i) * bz_itemsize(p.dtype);
    (batch->transposed ? &p.a : &p.b)->data += bz_offset_of(batch->shape, batch->b_strides, i) * bz_itemsize(p.dtype);
    char *result = p.c + i * p.rows * p.columns * bz_itemsize(p.dtype),
         *memory = batch->memory + (size_t)worker * batch->memory_each;
    p.c = batch->turned_bytes ? memory : result;
    (bz_is_thin(&p) ? bz_thin : bz_gemm)(&p, batch->sharing.threads_each, memory + batch->turned_bytes);
    if (batch->turned_bytes) turn_back(result, &p);
  }
}

Error *bz_run_matmul(const Invocation *run) {
  /* Half types are decoded as they are read, like quantized weights. */
  if (bz_itemsize(bz_argument(run, 0).dtype) == 2) return bz_project(run, (GeneralMatmul){0});
  RowProduct row = bz_row_product(run->core, run->isa);
  if (row.multiply) {
    row.multiply(&row, bz_tensor(run->slots, row.vector).data, bz_tensor(run->slots, row.matrix).data,
                 bz_output(run).data);
    return NULL;
  }
  Batch batch;
  describe(&batch, run);
  const Product *p = &batch.first;
  if (p->depth == 0) {
    memset(p->c, 0, (size_t)(batch.count * p->rows * p->columns * bz_itemsize(p->dtype)));
    return NULL;
  }
  double work = (double)(p->rows + READ_WORK) * (double)(p->columns + READ_WORK) * (double)p->depth;
  batch.sharing = bz_share_batch(batch.count, work, PARALLEL_WORK, 4);
  batch.memory_each =
      batch.turned_bytes + (bz_is_thin(p) ? bz_thin_memory : bz_gemm_memory)(p, batch.sharing.threads_each);
  Buffer *memory = bz_scratch_new(batch.memory_each * (size_t)batch.sharing.workers);
  if (!memory) return bz_no_memory("matmul");
  batch.memory = memory->data;
  bz_parallel_for(batch.sharing.workers, bz_ceil_div(batch.count, batch.sharing.per_task), run_share, &batch);
  bz_unref(memory);
  return NULL;
}

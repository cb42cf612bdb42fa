/* The segmented matmul routine: a product for each range of the inner axis, clamped to that axis. */
#include "cpu/matmul/gemm.h"
#include "cpu/routines.h"

enum { PARALLEL_WORK = 1 << 19 }; /* In multiply-adds. */

static Error *multiply(const Product *p) {
  int threads = (double)p->rows * (double)p->columns * (double)p->depth < PARALLEL_WORK ? 1 : bz_thread_count();
  bool few_rows = bz_is_thin(p);
  Buffer *memory = bz_scratch_new((few_rows ? bz_thin_memory : bz_gemm_memory)(p, threads));
  if (!memory) return bz_no_memory("segmented_mm");
  (few_rows ? bz_thin : bz_gemm)(p, threads, memory->data);
  bz_unref(memory);
  return NULL;
}

Error *bz_run_segmented_matmul(const Invocation *run) {
  Tensor a = bz_argument(run, 0), b = bz_argument(run, 1), pairs = bz_argument(run, 2), c = bz_output(run);
  int64_t size = bz_itemsize(c.dtype), rows = c.shape.v[1], columns = c.shape.v[2], bytes = rows * columns * size;
  Error *error = NULL;
  for (int64_t i = 0; i < c.shape.v[0] && !error; i++) {
    const int64_t *pair = (const int64_t *)pairs.data + i * pairs.strides[0];
    int64_t first = MAX(pair[0], 0), end = MIN(pair[pairs.strides[1]], a.shape.v[1]);
    if (first >= end) {
      memset(c.data + i * bytes, 0, (size_t)bytes);
      continue;
    }
    Matrix left = {a.data + first * a.strides[1] * size, a.strides[0], a.strides[1]};
    Matrix right = {b.data + first * b.strides[0] * size, b.strides[0], b.strides[1]};
    error = multiply(&(Product){bz_fit_columns(bz_gemm_kernels(run->isa, c.dtype), columns), c.dtype, rows, columns,
                                end - first, left, right, c.data + i * bytes});
  }
  return error;
}

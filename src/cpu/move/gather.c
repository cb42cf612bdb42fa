/* The gather routine. */
#include "cpu/move/indices.h"
#include "threads/pool.h"

enum { TASK_BYTES = 64 << 10 };

typedef struct {
  Indexer x;
  char *out;
  int64_t block_bytes, per_task;
} Gather;

static void gather_task(void *context, int64_t task, int worker) {
  Gather *g = context;
  IndexBatch batch;
  int64_t end = MIN((task + 1) * g->per_task, g->x.position_count);
  for (int64_t first = task * g->per_task; first < end; first += batch.count) {
    bz_read_indices(&g->x, first, end, &batch);
    bz_gather_blocks(&g->x, g->out + first * g->block_bytes, g->block_bytes, batch.offsets, batch.count);
  }
}

Error *bz_run_gather(const Invocation *run) {
  Gather g;
  Indexer *x = &g.x;
  bz_begin_indexing(x, run, bz_argument(run, 0), bz_output(run));
  bz_prepare_copy(&x->block_copy, x->block, bz_itemsize(x->array.dtype), NULL, x->array.strides);
  g.out = bz_output(run).data;
  g.block_bytes = x->block_copy.size * x->block_copy.itemsize;
  int64_t work_each = g.block_bytes * WORK_PER_BYTE + (int64_t)x->index_count * WORK_PER_INDEX;
  g.per_task = bz_ceil_div((int64_t)TASK_BYTES * WORK_PER_BYTE, work_each);
  int threads = bz_threads_for((double)x->position_count * (double)work_each);
  bz_parallel_for(threads, bz_ceil_div(x->position_count, g.per_task), gather_task, &g);
  return bz_report_bad_index(x, "gather");
}

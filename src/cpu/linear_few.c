/* A linear product of a few rows. The work is bound by reading the weights, so they are multiplied in place. */
#include "base/pool.h"
#include "cpu/linear_methods.h"

#include <string.h>

enum {
  TASK_BYTES = 256 << 10, /* Of weights, at most. */
  SMALL_SCRATCH = 8208,
  SUM_COLUMNS = 1024,
  SUM_DEPTH = 16,
};

typedef struct {
  const Linear *l;
  float *inputs, *scratch;
  int64_t scratch_each, share;
} Work;

Room bz_room_for_few(const Linear *l) {
  return (Room){MIN(l->rows, FEW_ROWS) * bz_arranged_length(l->depth),
                l->transposed ? bz_dots_scratch(l->depth) : (FEW_ROWS + SUM_DEPTH) * (int64_t)SUM_COLUMNS};
}

static void take_dots(void *context, int64_t task, int worker) {
  const Work *work = context;
  const Linear *l = work->l;
  /* The shared scratch memory may have been another core's in the last product, and small products notice. */
  _Alignas(CACHE_LINE) float out[FEW_ROWS * DOT_STEP], own[SMALL_SCRATCH];
  float *scratch = bz_dots_scratch(l->depth) <= SMALL_SCRATCH ? own : work->scratch + worker * work->scratch_each;
  for (int64_t first = task * work->share, end = MIN(first + work->share, l->columns); first < end; first += DOT_ROWS) {
    Patch patch = {first, MIN(end - first, DOT_ROWS), 0, l->depth};
    (l->w.digits ? l->kernels->bytes->dots : l->kernels->dots)(out, &l->w, patch, work->inputs, l->rows, scratch);
    for (int64_t i = 0; i < l->rows; i++) write_output(l, i, first, out + i * DOT_STEP, patch.rows);
  }
}

static void sum_rows(void *context, int64_t task, int worker) {
  const Work *work = context;
  const Linear *l = work->l;
  float *out = work->scratch + worker * work->scratch_each, *decoded = out + l->rows * SUM_COLUMNS;
  Patch patch = {.column = task * work->share, .columns = MIN(l->columns - task * work->share, work->share)};
  for (int64_t i = 0; i < l->rows; i++) memset(out + i * SUM_COLUMNS, 0, (size_t)patch.columns * sizeof(float));
  for (; patch.row < l->depth; patch.row += SUM_DEPTH) {
    patch.rows = MIN(l->depth - patch.row, SUM_DEPTH);
    for (int64_t i = 0; i < l->rows; i++)
      l->kernels->add_rows(out + i * SUM_COLUMNS, &l->w, patch,
                           work->inputs + i * bz_arranged_length(l->depth) + patch.row, decoded);
  }
  for (int64_t i = 0; i < l->rows; i++) write_output(l, i, patch.column, out + i * SUM_COLUMNS, patch.columns);
}

void bz_multiply_few(const Linear *l, int threads, float *memory) {
  Room room = bz_room_for_few(l);
  Work work = {l, .inputs = memory, .scratch = memory + room.inputs, .scratch_each = room.scratch_each};
  for (int64_t i = 0; i < l->rows; i++) {
    float *input = work.inputs + i * bz_arranged_length(l->depth);
    read_input(l->transposed ? work.scratch : input, l, i, 0, l->depth);
    if (l->w.digits)
      l->kernels->bytes->arrange(input, work.scratch, &l->w);
    else if (l->transposed)
      l->kernels->arrange(input, work.scratch, &l->w);
  }
  /* Each thread's tasks are few and long, since every new one has to start memory streaming again. */
  int64_t longest = l->transposed ? MAX(TASK_BYTES / MAX(l->w.row_bytes, 1), 1) : SUM_COLUMNS;
  int64_t tasks = bz_round_up(bz_ceil_div(l->columns, longest), threads);
  work.share = bz_round_up(bz_ceil_div(l->columns, tasks), l->transposed ? DOT_ROWS : 64);
  bz_parallel_for(threads, bz_ceil_div(l->columns, work.share), l->transposed ? take_dots : sum_rows, &work);
}

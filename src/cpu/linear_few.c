/* A linear product of a few rows. The work is bound by reading the weights, so they are multiplied in place. */
#include "base/pool.h"
#include "cpu/linear_methods.h"

#include <string.h>

enum { SMALL_ROOM = 8400, SUM_COLUMNS = 1024, SUM_DEPTH = 16 };

typedef struct {
  Linear l;
  float *inputs, *scratch;
  int64_t scratch_each, share;
} Work;

static int64_t input_floats(const Linear *l) { return MIN(l->rows, FEW_ROWS) * bz_arranged_length(l->depth); }

Room bz_room_for_few(const Linear *l) {
  if (l->transposed) return (Room){0, input_floats(l) + bz_dots_scratch(l->depth)};
  return (Room){input_floats(l), (FEW_ROWS + SUM_DEPTH) * (int64_t)SUM_COLUMNS};
}

static void arrange_inputs(float *inputs, const Linear *l, float *scratch) {
  for (int64_t i = 0; i < l->rows; i++) {
    float *input = inputs + i * bz_arranged_length(l->depth);
    read_input(scratch, l, i, 0, l->depth);
    if (l->w.digits)
      l->kernels->bytes->arrange(input, scratch, &l->w);
    else
      l->kernels->arrange(input, scratch, &l->w);
  }
}

/* Each thread arranges the inputs for itself while its first weights arrive. That is sooner done than fetching them
 * from another core, as the shared scratch memory may have to be too. */
static void take_dots(void *context, Claims *claims, int worker) {
  const Work *work = context;
  const Linear *l = &work->l;
  bz_prefetch_bytes(l->x[0], MIN(l->depth * bz_itemsize(l->x_dtype), PREFETCH_BYTES / 2));
  int64_t task = bz_claim(claims);
  if (task < 0) return;
  bz_prefetch_rows(&l->w, task * DOT_ROWS);
  _Alignas(CACHE_LINE) float out[FEW_ROWS * DOT_STEP], own[SMALL_ROOM];
  float *inputs = work->scratch_each <= SMALL_ROOM ? own : work->scratch + worker * work->scratch_each;
  float *scratch = inputs + input_floats(l);
  arrange_inputs(inputs, l, scratch);
  while (task >= 0) {
    Patch patch = {task * DOT_ROWS, MIN(l->columns - task * DOT_ROWS, DOT_ROWS), 0, l->depth};
    __builtin_prefetch(l->y[0] + patch.row * bz_itemsize(l->y_dtype), 1);
    (l->w.digits ? l->kernels->bytes->dots : l->kernels->dots)(out, &l->w, patch, inputs, l->rows, scratch);
    task = bz_claim(claims); /* A claim waits for earlier stores, and the output may be in another core's cache. */
    for (int64_t i = 0; i < l->rows; i++) write_output(l, i, patch.row, out + i * DOT_STEP, patch.rows);
  }
}

static void sum_rows(void *context, int64_t task, int worker) {
  const Work *work = context;
  const Linear *l = &work->l;
  float *out = work->scratch + worker * work->scratch_each, *decoded = out + l->rows * SUM_COLUMNS;
  Patch patch = {.column = task * work->share, .columns = MIN(l->columns - task * work->share, work->share)};
  for (int64_t i = 0; i < l->rows; i++) memset(out + i * SUM_COLUMNS, 0, (size_t)patch.columns * sizeof(float));
  for (; patch.row < l->depth; patch.row += SUM_DEPTH) {
    patch.rows = MIN(l->depth - patch.row, SUM_DEPTH);
    RowSums sums = {out, work->inputs + patch.row, l->rows, SUM_COLUMNS, bz_arranged_length(l->depth)};
    l->kernels->add_rows(&sums, &l->w, patch, decoded);
  }
  for (int64_t i = 0; i < l->rows; i++) write_output(l, i, patch.column, out + i * SUM_COLUMNS, patch.columns);
}

void bz_multiply_few(const Linear *l, int threads, float *memory) {
  Room room = bz_room_for_few(l);
  Work work = {*l, .inputs = memory, .scratch = memory + room.inputs, .scratch_each = room.scratch_each};
  if (l->transposed) {
    bz_parallel_shares(threads, bz_ceil_div(l->columns, DOT_ROWS), take_dots, &work);
    return;
  }
  for (int64_t i = 0; i < l->rows; i++) read_input(work.inputs + i * bz_arranged_length(l->depth), l, i, 0, l->depth);
  /* Each thread's tasks are few and long, since every new one has to start memory streaming again. */
  int64_t tasks = bz_round_up(bz_ceil_div(l->columns, SUM_COLUMNS), threads);
  work.share = bz_round_up(bz_ceil_div(l->columns, tasks), 64);
  bz_parallel_for(threads, bz_ceil_div(l->columns, work.share), sum_rows, &work);
}

/* A linear product of a few rows. The work is bound by reading the weights, so they are multiplied in place. */
#include "cpu/matmul/linear_methods.h"
#include "threads/pool.h"

#include <string.h>

enum { TASK_ROWS = 32, SMALL_ROOM = 8400, SUM_COLUMNS = 1024, SUM_DEPTH = 16 };
/* One thread reads so many weights in the time that another takes to get under way. */
enum { SPARED_BYTES = 28 << 10 };

static int64_t input_floats(const Linear *l) { return MIN(l->rows, FEW_ROWS) * bz_arranged_length(l->depth); }

/* Dot products need none if theirs fits on the stack. */
Room bz_room_for_few(const Linear *l) {
  if (!l->transposed) return (Room){input_floats(l), (FEW_ROWS + SUM_DEPTH) * (int64_t)SUM_COLUMNS};
  int64_t floats = input_floats(l) + bz_dots_scratch(l->depth);
  return (Room){0, floats > SMALL_ROOM ? floats : 0};
}

/* ---- Dot products ---- */

/* It holds all that a thread needs to start, since each pointer that it follows is a trip between cores. */
typedef struct {
  DotKernels kernels;
  float *scratch;
  int64_t scratch_each;
  Doubts *doubts;
  const char *x[FEW_ROWS];
  Linear all[MOST_PRODUCTS];
} DotWork;

static int64_t task_count(const Linear *l) { return bz_ceil_div(l->columns, TASK_ROWS); }

/* Tasks are numbered on from one product to the next. Those in hand that follow `task` join its patch. */
static const Linear *find_patch(Patch *patch, const DotWork *work, int64_t task, Claims *claims) {
  const Linear *l = work->all;
  while (task >= task_count(l)) task -= task_count(l++);
  int64_t tasks = 1 + bz_claim_following(claims, MIN(task_count(l) - task, DOT_ROWS / TASK_ROWS) - 1);
  *patch = (Patch){task * TASK_ROWS, MIN(l->columns - task * TASK_ROWS, tasks * TASK_ROWS), 0, l->depth};
  return l;
}

static void arrange_inputs(float *inputs, const DotWork *work, float *scratch) {
  const Linear *l = work->all;
  for (int64_t i = 0; i < l->rows; i++) {
    read_input(scratch, l, i, 0, l->depth);
    if (has_codes(l)) prescale_input(scratch, l, i, work->doubts);
    work->kernels.arrange(inputs + i * bz_arranged_length(l->depth), scratch, &l->w);
  }
}

/* Each thread arranges the inputs for itself while its first weights arrive. That is sooner done than fetching them
 * from another core, as the shared scratch memory may have to be too. */
static void take_dots(void *context, Claims *claims, int worker) {
  const DotWork *work = context;
  bz_prefetch_bytes(work, sizeof *work);
  bz_prefetch_bytes(work->x[0], MIN(work->all->depth * bz_itemsize(work->all->x_dtype), PREFETCH_BYTES / 2));
  _Alignas(CACHE_LINE) float out[FEW_ROWS * DOT_STEP], own[SMALL_ROOM];
  float *inputs = work->scratch_each ? work->scratch + worker * work->scratch_each : own;
  float *scratch = inputs + input_floats(work->all);
  bz_claim_in_batches(claims, SPARED_BYTES / (TASK_ROWS * MAX(work->all->w.row_bytes, CACHE_LINE)));
  for (int64_t task = bz_claim(claims), last = -1; task >= 0;) {
    Patch patch;
    const Linear *l = find_patch(&patch, work, task, claims);
    if (last < 0 || task != last + 1 || patch.row == 0) bz_prefetch_rows(&l->w, patch.row);
    if (last < 0) {
      Stream stream = bz_stream_of(&l->w, patch.row, l->columns - patch.row);
      bz_note_stream(work->all->w.data, worker, &stream);
      arrange_inputs(inputs, work, scratch);
    }
    bz_prefetch_for_writing(l->y[0] + patch.row * bz_itemsize(l->y_dtype), patch.rows * bz_itemsize(l->y_dtype));
    work->kernels.dots(out, &l->w, patch, inputs, l->rows, scratch);
    for (int64_t i = 0; i < l->rows; i++) finish_sums(out + i * DOT_STEP, patch.rows, l, has_codes(l), work->doubts);
    last = task + (patch.rows - 1) / TASK_ROWS;
    task = bz_claim(claims); /* A claim waits for earlier stores, and the output may be in another core's cache. */
    for (int64_t i = 0; i < l->rows; i++) write_output(l, i, patch.row, out + i * DOT_STEP, patch.rows);
  }
  if (worker == 0) bz_read_ahead(PREFETCH_BYTES); /* The others do so while they wait. */
}

void bz_multiply_by_dots(const Linear *all, int count, Form form, int threads, float *memory) {
  Doubts doubts = {.outliers = (_Atomic float[FEW_ROWS]){0}};
  _Alignas(CACHE_LINE) DotWork work = {form.kernels ? form.kernels->few : all->kernels->in_floats, memory,
                                       .scratch_each = bz_room_for_few(all).scratch_each, .doubts = &doubts};
  int64_t tasks = 0;
  for (int k = 0; k < count; k++) {
    work.all[k] = all[k];
    work.all[k].w.digits = form.digits;
    tasks += task_count(&all[k]);
  }
  work.all->x = memcpy(work.x, all->x, (size_t)all->rows * sizeof *work.x);
  bz_parallel_shares(threads, tasks, take_dots, &work);
  for (int k = 0; k < count; k++) bz_refine(&all[k], 0, all->rows, &doubts, threads);
}

/* ---- Sums of rows ---- */

typedef struct {
  Linear l;
  float *inputs, *scratch;
  int64_t scratch_each, share;
  Doubts doubts;
} SumWork;

static void sum_rows(void *context, int64_t task, int worker) {
  SumWork *work = context;
  const Linear *l = &work->l;
  float *out = work->scratch + worker * work->scratch_each, *decoded = out + l->rows * SUM_COLUMNS;
  Patch patch = {.column = task * work->share, .columns = MIN(l->columns - task * work->share, work->share)};
  for (int64_t i = 0; i < l->rows; i++) memset(out + i * SUM_COLUMNS, 0, (size_t)patch.columns * sizeof(float));
  for (; patch.row < l->depth; patch.row += SUM_DEPTH) {
    patch.rows = MIN(l->depth - patch.row, SUM_DEPTH);
    RowSums sums = {out, work->inputs + patch.row, l->rows, SUM_COLUMNS, bz_arranged_length(l->depth)};
    l->kernels->add_rows(&sums, &l->w, patch, decoded);
  }
  for (int64_t i = 0; i < l->rows; i++) {
    finish_sums(out + i * SUM_COLUMNS, patch.columns, l, false, &work->doubts);
    write_output(l, i, patch.column, out + i * SUM_COLUMNS, patch.columns);
  }
}

void bz_multiply_by_sums(const Linear *l, int threads, float *memory) {
  Room room = bz_room_for_few(l);
  SumWork work = {*l, .inputs = memory, .scratch = memory + room.inputs, .scratch_each = room.scratch_each};
  for (int64_t i = 0; i < l->rows; i++) read_input(work.inputs + i * bz_arranged_length(l->depth), l, i, 0, l->depth);
  /* Each thread's tasks are few and long, since every new one has to start memory streaming again. */
  int64_t tasks = bz_round_up(bz_ceil_div(l->columns, SUM_COLUMNS), threads);
  work.share = bz_round_up(bz_ceil_div(l->columns, tasks), 64);
  bz_parallel_for(threads, bz_ceil_div(l->columns, work.share), sum_rows, &work);
  bz_refine(l, 0, l->rows, &work.doubts, threads);
}

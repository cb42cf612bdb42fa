/* Runs a kernel: divides it into chunks, and shares those among threads. */
#include "cpu/loops/fused.h"
#include "cpu/loops/pass.h"
#include "threads/pool.h"

enum {
  COLUMN_TILE = 2048, /* A column reduction's partial results stay in the first-level cache. */
  TASK_WORK = 1600000,
  TASKS_PER_THREAD = 4,
};

/* ---- Chunks of an ordinary kernel: blocks ---- */

static int64_t units_per_chunk(const Kernel *kernel) { return kernel->segment ? kernel->segment : kernel->block_units; }

/* Readies the partial results of a loop that reduces columns, or scatters. */
static void start_results(Pass *p, int64_t chunk, int64_t end_unit) {
  const Kernel *kernel = p->launch->kernel;
  int64_t results = results_of(p->loop);
  if (bz_has_segments(p->loop)) {
    p->segment = chunk;
    if (p->first_unit == chunk * kernel->segment) start_from_identity(p, 0, results);
  } else {
    start_from_identity(p, results / kernel->units * p->first_unit,
                        results / kernel->units * (end_unit - p->first_unit));
  }
}

static void run_block(Pass *p, int64_t chunk, int64_t end_unit) {
  const Kernel *kernel = p->launch->kernel;
  for (p->loop = kernel->loops; p->loop < kernel->loops + kernel->loop_count; p->loop++) {
    const Loop *loop = p->loop;
    int64_t unit = loop->size / kernel->units, begin = p->first_unit * unit, end = end_unit * unit;
    p->segment = 0;
    if (loop->segment && !bz_reduces_rows(loop)) start_results(p, chunk, end_unit);
    if (!bz_reduces_rows(loop) || !bz_has_segments(loop))
      bz_run_range(p, begin, end);
    else
      for (p->segment = begin / loop->segment; begin < end; begin += loop->segment, p->segment++)
        bz_run_range(p, begin, MIN(begin + loop->segment, end));
  }
}

static void run_blocks(Pass *p, int64_t chunk) {
  const Kernel *kernel = p->launch->kernel;
  int64_t end = MIN((chunk + 1) * units_per_chunk(kernel), kernel->units);
  for (p->first_unit = chunk * units_per_chunk(kernel); p->first_unit < end; p->first_unit += kernel->block_units)
    run_block(p, chunk, MIN(p->first_unit + kernel->block_units, end));
}

/* ---- Chunks of a lone reduction: one segment of one tile of columns ---- */

static int64_t segment_count(const Loop *loop) { return MAX(bz_ceil_div(loop->length, loop->segment), 1); }
static int64_t tile_count(const Loop *loop) { return bz_ceil_div(loop->inner, COLUMN_TILE); }

static void run_segment(Pass *p, int64_t chunk) {
  const Loop *loop = p->loop = p->launch->kernel->loops;
  int64_t tiles = tile_count(loop), segments = segment_count(loop), outer = chunk / tiles / segments;
  int64_t column = chunk % tiles * COLUMN_TILE, width = MIN(loop->inner - column, COLUMN_TILE);
  p->segment = chunk / tiles % segments;
  start_from_identity(p, outer * loop->inner + column, width);
  int64_t first = outer * loop->length + p->segment * loop->segment;
  int64_t end = MIN(first + loop->segment, (outer + 1) * loop->length);
  if (tiles == 1) bz_run_range(p, first * loop->inner, MIN(end * loop->inner, loop->size));
  for (int64_t row = first; tiles > 1 && row < end; row++)
    bz_run_range(p, row * loop->inner + column, row * loop->inner + column + width);
}

/* ---- Launching ---- */

static void run_task(void *context, int64_t task, int worker) {
  const Launch *launch = context;
  Pass pass = {.launch = launch, .memory = launch->memory + worker * launch->thread_bytes};
  int64_t first = task * launch->chunks_per_task, end = MIN(first + launch->chunks_per_task, launch->chunk_count);
  for (int64_t chunk = first; chunk < end; chunk++) (launch->kernel->units ? run_blocks : run_segment)(&pass, chunk);
}

static void lay_out_memory(Launch *launch) {
  const Kernel *kernel = launch->kernel;
  int64_t workspace = 0, cursors = 0, packing = 0;
  for (const Loop *loop = kernel->loops; loop < kernel->loops + kernel->loop_count; loop++) {
    workspace = MAX(workspace, loop->workspace_bytes);
    cursors = MAX(cursors, loop->operand_count * (int64_t)sizeof(Cursor));
    packing = MAX(packing, loop->packed_count * packing_bytes(loop));
  }
  launch->workspace_at = kernel->block_bytes;
  launch->cursors_at = launch->workspace_at + bz_round_up(workspace, 64);
  launch->packing_at = launch->cursors_at + bz_round_up(cursors, 64);
  launch->thread_bytes = launch->packing_at + packing;
}

static Error *launch_in_chunks(const Kernel *kernel, char *const *slots, char *on_stack) {
  const Loop *first = kernel->loops;
  Launch launch = {.kernel = kernel, .slots = slots};
  launch.chunk_count = kernel->units ? bz_ceil_div(kernel->units, units_per_chunk(kernel))
                                     : first->outer * segment_count(first) * tile_count(first);
  lay_out_memory(&launch);
  int threads = (int)MIN(bz_threads_for((double)kernel->work), launch.chunk_count);
  int64_t tasks = threads == 1 ? 1 : MAX(kernel->work / TASK_WORK, (int64_t)threads * TASKS_PER_THREAD);
  launch.chunks_per_task = bz_ceil_div(launch.chunk_count, tasks);

  Buffer *buffer = NULL;
  size_t bytes = (size_t)(threads * launch.thread_bytes);
  if (bytes > STACK_BYTES && !(buffer = bz_scratch_new(bytes)))
    return bz_error_of(ERROR_MEMORY, "eval", "out of memory for a kernel");
  launch.memory = buffer ? buffer->data : on_stack;
  bz_parallel_for(threads, bz_ceil_div(launch.chunk_count, launch.chunks_per_task), run_task, &launch);
  bz_unref(buffer);
  return NULL;
}

static bool fits_stack(const Kernel *kernel, int most_operands) {
  for (const Loop *loop = kernel->loops; loop < kernel->loops + kernel->loop_count; loop++)
    if (loop->operand_count > most_operands || kernel->block_bytes + loop->workspace_bytes > STACK_BYTES) return false;
  return true;
}

/* A tiny kernel is run directly, which takes less time than dividing it into chunks would. */
Error *bz_launch(const Kernel *kernel, char *const *slots) {
  _Alignas(64) char memory[STACK_BYTES];
  Cursor cursors[32];
  if (!kernel->in_one_go || !fits_stack(kernel, COUNT(cursors))) return launch_in_chunks(kernel, slots, memory);
  for (const Loop *loop = kernel->loops; loop < kernel->loops + kernel->loop_count; loop++) {
    for (int k = 0; k < loop->operand_count; k++) {
      const Operand *operand = &loop->operands[k];
      cursors[k] = (Cursor){(operand->slot == BLOCK_SLOT ? memory : slots[operand->slot]) + operand->offset,
                            operand->strides[0]};
    }
    bz_run_whole(loop, cursors, memory + kernel->block_bytes);
  }
  return NULL;
}

void bz_run_prologue(const Invocation *run, int64_t first_row, int64_t rows, char *to) {
  _Alignas(64) char on_stack[STACK_BYTES];
  const Kernel *kernel = run->step->kernel;
  Launch launch = {.kernel = kernel, .slots = run->slots};
  lay_out_memory(&launch);
  Buffer *buffer = NULL;
  if (launch.thread_bytes > STACK_BYTES && !(buffer = bz_scratch_new((size_t)launch.thread_bytes))) {
    *run->out_of_memory = true;
    return;
  }
  const Place *x = run->core->inputs;
  int64_t unit = bz_product(x->shape) / kernel->units, per_row = x->shape.v[x->shape.n - 1] / unit;
  int64_t first = first_row * per_row, end = first + rows * per_row;
  Pass pass = {.launch = &launch, .memory = buffer ? buffer->data : on_stack};
  for (pass.first_unit = first; pass.first_unit < end; pass.first_unit += kernel->block_units) {
    pass.result = to + (pass.first_unit - first) * unit * bz_itemsize(x->dtype);
    run_block(&pass, 0, MIN(pass.first_unit + kernel->block_units, end));
  }
  bz_unref(buffer);
}

/* Runs a kernel: divides it into chunks, shares those among threads, and calls each loop's code on each rectangle. */
#include "cpu/loops/fused.h"
#include "cpu/loops/grid.h"
#include "cpu/loops/loops.h"
#include "cpu/loops/positions.h"
#include "cpu/scan/scan.h"
#include "threads/pool.h"

enum {
  SMALL_PLANE = 512,
  COLUMN_TILE = 2048, /* A column reduction's partial results stay in the first-level cache. */
  TASK_WORK = 1600000,
  TASKS_PER_THREAD = 4,
};

typedef struct {
  const Kernel *kernel;
  char *const *slots;
  int64_t chunk_count, chunks_per_task;
  /* Each thread's memory: its block, the code's workspace, the cursors, then the packed operands. */
  char *memory;
  int64_t thread_bytes, workspace_at, cursors_at, packing_at;
} Launch;

/* One thread's progress through one loop. */
typedef struct {
  const Launch *launch;
  const Loop *loop;
  char *memory;
  int64_t first_unit; /* Of the block that is in this thread's memory. */
  char *result;       /* In a prologue: where that block of the core's input goes. */
  int64_t segment;    /* The segment of a reduction whose partial results are being made. */
} Pass;

static int64_t packing_bytes(const Loop *loop) { return bz_round_up(loop->packed_elements * 8, 64); }

/* How many partial results each segment of a loop gives. */
static int64_t results_of(const Loop *loop) { return loop->table_size ? loop->table_size : loop->outer * loop->inner; }

/* The address `offset` bytes from where the operand's first element would be. */
static char *address(const Pass *p, const Operand *operand, int64_t offset) {
  offset += operand->offset;
  if (operand->reduced) offset += p->segment * results_of(p->loop) * operand->itemsize;
  if (operand->slot >= 0) return p->launch->slots[operand->slot] + offset;
  return (operand->slot == BLOCK_SLOT ? p->memory : p->result) + (offset - p->first_unit * operand->unit_bytes);
}

/* How many of the operand's first bytes lie before the block that this thread has of it. */
static int64_t skipped(const Pass *p, const Operand *operand) { return p->first_unit * operand->unit_bytes; }

/* Copies elements `begin` to `end` of the packed operands to their tiles, or of the written ones from theirs. */
static void transfer_tiles(const Pass *p, int64_t begin, int64_t end, bool written) {
  char *tile = p->memory + p->launch->packing_at;
  for (const Operand *operand = p->loop->operands; operand < p->loop->operands + p->loop->operand_count; operand++) {
    if (!operand->copy) continue;
    int64_t in_tile = begin * operand->itemsize, in_array = skipped(p, operand);
    char *array = address(p, operand, in_array);
    if (operand->kind == TERM_POSITION && !written)
      bz_count_range(operand->copy, tile, operand->offset, begin, end);
    else if (operand->written == written)
      bz_copy_range(operand->copy,
                    written ? (CopyEnds){array, tile, in_array, in_tile} : (CopyEnds){tile, array, in_tile, in_array},
                    begin, end);
    tile += packing_bytes(p->loop);
  }
}

static void run_copies(const Pass *p, int64_t begin, int64_t end) {
  for (const Operand *to = p->loop->operands; to < p->loop->operands + p->loop->operand_count; to++) {
    if (!to->written) continue;
    const Operand *from = &p->loop->operands[to->source];
    CopyEnds ends = {address(p, to, skipped(p, to)), address(p, from, skipped(p, from)), skipped(p, to),
                     skipped(p, from)};
    bz_copy_range(to->copy, ends, begin, end);
  }
}

/* The range has whole rows. */
static void run_scan(const Pass *p, int64_t begin, int64_t end) {
  const Loop *loop = p->loop;
  const Operand *from = &loop->operands[0], *to = &loop->operands[1];
  int64_t length = loop->shape.v[loop->scan->axis], start = begin * to->itemsize;
  bz_scan_rows(p->launch->kernel->isa, *loop->scan, to->dtype, address(p, to, start), address(p, from, start),
               (end - begin) / length, length);
}

/* The piece's rows lie along axis `along`. `place` is where it starts in the tiles of packed operands, in items. */
static void run_piece(const Pass *p, const Piece *piece, int along, int64_t place) {
  const Loop *loop = p->loop;
  const Code *code = bz_code_of(loop);
  Cursor *cursors = (Cursor *)(p->memory + p->launch->cursors_at);
  char *tile = p->memory + p->launch->packing_at;
  for (int k = 0; k < loop->operand_count; k++) {
    const Operand *operand = &loop->operands[k];
    cursors[k].row_stride = operand->strides[along];
    if (operand->copy) {
      cursors[k].data = tile + place * operand->itemsize;
      tile += packing_bytes(loop);
    } else {
      cursors[k].data =
          address(p, operand, bz_piece_offset((Grid){loop->rank, loop->extents}, piece, operand->strides));
    }
  }
  code->run(cursors, piece->rows, piece->columns, p->memory + p->launch->workspace_at, code);
}

/* Whether the loop reduces or scatters both of the axes before the last, so that the order in which they are visited
 * affects rounding. */
static bool sums_planes(const Loop *loop) {
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++)
    if (operand->reduced) return !operand->strides[loop->rank - 2] && !operand->strides[loop->rank - 3];
  return false;
}

/* Runs elements `first` to `end` as rectangles. Many small planes are run across instead, with one row from each plane
 * in a call, which takes fewer calls. */
static void run_pieces(const Pass *p, int64_t first, int64_t end) {
  Grid grid = {p->loop->rank, p->loop->extents};
  int down = grid.rank > 2 ? grid.rank - 2 : 0;
  for (int64_t begin = first, planes, size; begin < end; begin += planes * size) {
    Piece piece;
    bz_next_piece(grid, begin, end, &piece);
    int64_t rows = piece.rows;
    size = rows * piece.columns;
    bool small_plane = grid.rank > 2 && size <= SMALL_PLANE && rows == grid.extents[down] && !sums_planes(p->loop);
    planes = small_plane ? MIN((end - begin) / size, grid.extents[down - 1] - piece.index[down - 1]) : 1;
    if (planes <= rows) {
      planes = 1;
      run_piece(p, &piece, down, begin - first);
      continue;
    }
    for (piece.rows = planes; piece.index[down] < rows; piece.index[down]++)
      run_piece(p, &piece, down - 1, begin - first + piece.index[down] * piece.columns);
  }
}

/* Runs the loop's elements `begin` to `end`. The range must not cut a row that the loop reduces. */
static void run_range(const Pass *p, int64_t begin, int64_t end) {
  const Loop *loop = p->loop;
  if (!loop->packed_count) {
    (loop->code ? run_pieces : loop->scan ? run_scan : run_copies)(p, begin, end);
    return;
  }
  int64_t row = bz_reduces_rows(loop) ? loop->segment : 1, step = MAX(loop->packed_elements / row, 1) * row;
  for (; begin < end; begin += step) {
    transfer_tiles(p, begin, MIN(begin + step, end), false);
    run_pieces(p, begin, MIN(begin + step, end));
    transfer_tiles(p, begin, MIN(begin + step, end), true);
  }
}

static void start_from_identity(const Pass *p, int64_t first, int64_t count) {
  for (const Operand *operand = p->loop->operands; operand < p->loop->operands + p->loop->operand_count; operand++) {
    if (!operand->reduced) continue;
    char *items = address(p, operand, first * operand->itemsize);
    for (int64_t i = 0; operand->itemsize == 4 && i < count; i++) ((uint32_t *)items)[i] = (uint32_t)operand->identity;
    for (int64_t i = 0; operand->itemsize == 8 && i < count; i++) ((uint64_t *)items)[i] = operand->identity;
  }
}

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
      run_range(p, begin, end);
    else
      for (p->segment = begin / loop->segment; begin < end; begin += loop->segment, p->segment++)
        run_range(p, begin, MIN(begin + loop->segment, end));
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
  if (tiles == 1) run_range(p, first * loop->inner, MIN(end * loop->inner, loop->size));
  for (int64_t row = first; tiles > 1 && row < end; row++)
    run_range(p, row * loop->inner + column, row * loop->inner + column + width);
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
    if (loop->code) workspace = MAX(workspace, (int64_t)bz_code_of(loop)->workspace_bytes);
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
    if (loop->operand_count > most_operands ||
        kernel->block_bytes + (int64_t)bz_code_of(loop)->workspace_bytes > STACK_BYTES)
      return false;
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

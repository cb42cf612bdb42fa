/* Loop interchange, for kernels that reduce short rows, such as a softmax over ten classes or the norms of 3-vectors.
 *
 * A row at a time would leave most lanes idle, and spend longer folding them together than filling them. So the code
 * runs on transposed tiles, with one of the loop's rows in each lane. What one loop passes to the next stays
 * transposed. A reduction stores its terms in a tile, whose rows are then folded in the order of REDUCE_LANES, so the
 * bits are those of an ordinary loop. */
#include "cpu/loops/grid.h"
#include "cpu/loops/layout.h"
#include "cpu/loops/pass.h"

#include <stdlib.h>

enum { FEWEST_ROWS = 128, TRANSPOSED_TILE = 4096 /* Elements: the block of a kernel with several loops. */ };

/* A loop's axes, divided into those that number its rows and those of one row. */
typedef struct {
  Ints rows, columns;
} Split;

/* False unless the last axes have exactly `width` elements. */
static bool split_axes(Ints shape, int64_t width, Split *split) {
  int axis = shape.n;
  int64_t covered = 1;
  while (axis > 0 && covered < width) covered *= shape.v[--axis];
  *split = (Split){bz_sublist(shape, 0, axis), bz_sublist(shape, axis, shape.n)};
  return covered == width;
}

/* Whether the axes merge into one, whose stride is then put in `step`. */
static bool find_step(Ints shape, const int64_t *strides, int64_t *step) {
  int64_t extents[BZ_MAX_RANK + 1], merged[BZ_MAX_RANK + 1];
  memcpy(merged, strides, (size_t)shape.n * sizeof *merged);
  bool is_one_axis = bz_merge_axes(shape, extents, (int64_t *[]){merged}, 1).rank == 1;
  *step = merged[0];
  return is_one_axis;
}

/* Whether the code can use the operand where it lies. If so, `steps` gets its strides for the code's two axes. */
static bool lies_transposed(const Operand *operand, Split split, int64_t steps[2]) {
  return find_step(split.columns, operand->strides + split.rows.n, &steps[0]) &&
         find_step(split.rows, operand->strides, &steps[1]) && (!steps[1] || steps[1] == operand->itemsize);
}

/* ---- Choosing ---- */

/* Transposing costs about as much as one reduction of rows that fill a vector, so longer rows need two to repay it. */
static bool repays(const Kernel *kernel, const Loop *loop) {
  int count = 0;
  for (const Loop *other = kernel->loops; other < kernel->loops + kernel->loop_count; other++)
    count += bz_reduces_whole_rows(other) && other->length == loop->length;
  return loop->length > 1 && loop->length < (int64_t)REDUCE_LANES * MIN(count, 2) && loop->outer >= FEWEST_ROWS;
}

static bool can_interchange(const Loop *loop, const Loop *reduction) {
  Split split;
  bool can = loop->size == reduction->size && !loop->scan && !bz_only_copies(loop) &&
             (!loop->segment || (bz_reduces_whole_rows(loop) && loop->length == reduction->length)) &&
             split_axes(loop->shape, reduction->length, &split);
  for (int k = 0; can && k < loop->operand_count; k++) /* Positions cannot be packed transposed. */
    can = loop->operands[k].kind != TERM_POSITION || lies_transposed(&loop->operands[k], split, (int64_t[2]){0});
  return can;
}

static bool is_whole_block(const Kernel *kernel, const Loop *loop, const Operand *operand) {
  return operand->slot == BLOCK_SLOT && !operand->reduced &&
         operand->unit_bytes * kernel->units == loop->size * operand->itemsize &&
         bz_is_one_row(loop->shape, operand->strides, operand->itemsize, loop->size) &&
         !bz_is_one_row(loop->shape, operand->strides, 0, loop->size);
}

/* Whether every loop that touches this value in the block would have all of it transposed in the same way. Each value
 * has memory of its own there, so an operand that starts within this one's first unit is a view of it. */
static bool can_stay_transposed(const Kernel *kernel, const Loop *loop, const Operand *operand) {
  bool can = is_whole_block(kernel, loop, operand);
  for (const Loop *other = kernel->loops; can && other < kernel->loops + kernel->loop_count; other++)
    for (const Operand *use = other->operands; use < other->operands + other->operand_count; use++)
      if (use->slot == BLOCK_SLOT && llabs(use->offset - operand->offset) < operand->unit_bytes)
        can &= other->interchanged == loop->interchanged && is_whole_block(kernel, other, use);
  return can;
}

void bz_choose_interchanges(Kernel *kernel) {
  Loop *end = kernel->loops + kernel->loop_count;
  for (const Loop *reduction = kernel->loops; kernel->units && reduction < end; reduction++) {
    if (reduction->interchanged || !bz_reduces_whole_rows(reduction) || !repays(kernel, reduction) ||
        !can_interchange(reduction, reduction))
      continue;
    for (Loop *loop = kernel->loops; loop < end; loop++)
      if (can_interchange(loop, reduction)) loop->interchanged = (int)reduction->length;
  }
  for (Loop *loop = kernel->loops; loop < end; loop++)
    for (int k = 0; loop->interchanged && k < loop->operand_count; k++)
      loop->operands[k].stays_transposed = can_stay_transposed(kernel, loop, &loop->operands[k]);
}

/* ---- Laying out ---- */

/* An operand that is the same throughout each row has only one row in its tile. */
static void pack_transposed(const Loop *loop, Operand *operand, Split split, int64_t steps[2], Arena *arena) {
  int64_t tile_rows = loop->packed_elements / loop->interchanged, in_tile[BZ_MAX_RANK + 1];
  bool varies = !find_step(split.columns, operand->strides + split.rows.n, &steps[0]) || steps[0];
  bz_dense_strides(split.rows, in_tile);
  bz_dense_strides(split.columns, in_tile + split.rows.n);
  for (int axis = split.rows.n; axis < loop->shape.n; axis++) in_tile[axis] *= tile_rows;
  bz_plan_packing(operand, varies ? loop->shape : split.rows, in_tile, arena);
  steps[0] = varies * tile_rows * operand->itemsize;
  steps[1] = operand->itemsize;
}

void bz_lay_out_interchanged(const Kernel *kernel, Loop *loop, Arena *arena) {
  int64_t width = loop->interchanged, block_rows = loop->size / width / kernel->units * kernel->block_units;
  int64_t tile_rows = bz_round_up(MIN(block_rows, bz_ceil_div(TRANSPOSED_TILE, width)), REDUCE_LANES);
  Split split;
  split_axes(loop->shape, width, &split);
  loop->packed_elements = tile_rows * width;
  for (Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++) {
    int64_t steps[2];
    if (operand->reduced || operand->stays_transposed || operand->kind == TERM_PREFETCH) {
      steps[0] = (operand->stays_transposed ? block_rows : tile_rows) * operand->itemsize;
      steps[1] = operand->itemsize;
    } else if (!lies_transposed(operand, split, steps)) {
      pack_transposed(loop, operand, split, steps, arena);
    }
    if (operand->stays_transposed) operand->unit_bytes /= width;
    loop->packed_count += operand->copy || operand->reduced;
    operand->strides = bz_arena_copy(arena, steps, sizeof steps);
  }
  loop->rank = 2;
  loop->extents = bz_arena_copy(arena, (int64_t[]){width, loop->size / width}, sizeof(int64_t[2]));
}

/* ---- Running ---- */

static void transfer_rows(const Pass *p, const Operand *operand, char *tile, int64_t row, int64_t rows) {
  int64_t width = operand->strides[0] ? p->loop->interchanged : 1;
  transfer(p, operand, tile, row * operand->itemsize, row * width, (row + rows) * width);
}

/* Folds the upper half of the tile's rows into the lower until one is left, and that into the results. */
static void fold_tile(const Pass *p, const Operand *operand, char *tile, int64_t row, int64_t rows) {
  const Code *fold = (const Code *)operand->fold;
  char *workspace = p->memory + p->launch->workspace_at;
  int64_t stride = operand->strides[0], left = p->loop->interchanged;
  for (int64_t half = REDUCE_LANES; half > 0; left = MIN(left, half), half /= 2)
    if (left > half)
      fold->run((Cursor[]){{tile + half * stride, stride}, {tile, stride}}, left - half, rows, workspace, fold);
  fold->run((Cursor[]){{tile, 0}, {address(p, operand, row * operand->itemsize), 0}}, 1, rows, workspace, fold);
}

static void run_tile(const Pass *p, int64_t row, int64_t rows) {
  const Loop *loop = p->loop;
  const Code *code = bz_code_of(loop);
  Cursor *cursors = (Cursor *)(p->memory + p->launch->cursors_at);
  char *tiles = p->memory + p->launch->packing_at, *tile = tiles;
  for (int k = 0; k < loop->operand_count; k++) {
    const Operand *operand = &loop->operands[k];
    bool has_tile = operand->copy || operand->reduced;
    int64_t place = operand->kind == TERM_PREFETCH ? row * loop->interchanged : row; /* It covers the same bytes. */
    cursors[k] = (Cursor){has_tile ? tile : address(p, operand, place * operand->strides[1]), operand->strides[0]};
    if (operand->copy && !operand->written) transfer_rows(p, operand, tile, row, rows);
    tile += has_tile * packing_bytes(loop);
  }
  code->run(cursors, loop->interchanged, rows, p->memory + p->launch->workspace_at, code);
  start_from_identity(p, row, rows);
  for (const Operand *operand = loop->operands; operand < loop->operands + loop->operand_count; operand++) {
    if (!operand->copy && !operand->reduced) continue;
    if (operand->written) (operand->reduced ? fold_tile : transfer_rows)(p, operand, tiles, row, rows);
    tiles += packing_bytes(loop);
  }
}

void bz_run_interchanged(const Pass *p, int64_t begin, int64_t end) {
  int64_t width = p->loop->interchanged, step = p->loop->packed_elements / width;
  for (int64_t row = begin / width; row < end / width; row += step) run_tile(p, row, MIN(step, end / width - row));
}

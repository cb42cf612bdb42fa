/* The scatter core, which updates a large array in place, or replaces items. A loop has checked the indices already,
 * and turned them into the offset of each block.
 *
 * Updates to one place must not race, and their order must not depend on the threads. So large blocks that cannot
 * overlap each have an owner. Every thread reads all the offsets, and applies only the updates to its own blocks. */
#include "cpu/jit/indexed.h"
#include "cpu/jit/lanes.h"
#include "cpu/loops/grid.h"
#include "cpu/move/copy.h"
#include "cpu/routines.h"
#include "cpu/simd/template.h"
#include "threads/pool.h"

enum { BATCH = 256, SHORT_BYTES = 128, PREFETCHED_BYTES = 1024, BLOCKS_AHEAD = 2 };
enum { WORK_PER_BLOCK = 24, WORK_PER_BYTE = 3 }; /* As bz_threads_for counts it. */

typedef struct {
  char *array;
  const int64_t *offsets;
  const char *updates;
  int64_t count;
  Grid grid; /* Of the blocks, with these strides in bytes through the updates. */
  int64_t extents[BZ_MAX_RANK + 1], strides[BZ_MAX_RANK + 1];
  Copy block;
  int64_t contiguous;      /* The bytes in a block, if it is contiguous on both sides. Otherwise 0. */
  LaneFn *fold;            /* Null if an update replaces the old value. */
  RowScatterFn *fold_rows; /* Null unless the blocks are short rows to fold, for which a call each costs too much. */
  int owners;
} Scatter;

/* ---- Blocks of one item ---- */

TEMPLATE void move_items(char *to, const int64_t *offsets, const char *from, int64_t step, int64_t count, int size) {
  for (int64_t i = 0; i < count; i++) memcpy(to + offsets[i] * size, from + i * step, (size_t)size);
}

static void replace_items(const Scatter *s, const int64_t *offsets, const char *updates, int64_t step, int64_t count) {
  switch (s->block.itemsize) {
  case 1: move_items(s->array, offsets, updates, step, count, 1); break;
  case 2: move_items(s->array, offsets, updates, step, count, 2); break;
  case 4: move_items(s->array, offsets, updates, step, count, 4); break;
  default: move_items(s->array, offsets, updates, step, count, 8);
  }
}

/* ---- Larger blocks ---- */

static void combine_strided_block(const Copy *copy, LaneFn *fold, char *to, const char *from) {
  Grid grid = {copy->rank, copy->extents};
  int64_t to_step = copy->to_strides[grid.rank - 1], from_step = copy->from_strides[grid.rank - 1];
  int64_t width = copy->extents[grid.rank - 1], run = to_step == copy->itemsize && from_step == to_step ? width : 1;
  for (int64_t begin = 0; begin < copy->size; begin += width) {
    Piece row;
    bz_next_piece(grid, begin, begin + width, &row);
    char *target = to + bz_piece_offset(grid, &row, copy->to_strides);
    const char *source = from + bz_piece_offset(grid, &row, copy->from_strides);
    for (int64_t c = 0; c < width; c += run)
      fold(target + c * to_step, target + c * to_step, source + c * from_step, NULL, run);
  }
}

static void update_block(const Scatter *s, char *to, const char *from) {
  if (s->fold && s->contiguous)
    s->fold(to, to, from, NULL, s->block.size);
  else if (s->fold)
    combine_strided_block(&s->block, s->fold, to, from);
  else if (s->contiguous)
    memcpy(to, from, (size_t)s->contiguous);
  else
    bz_copy_range(&s->block, (CopyEnds){to, from, 0, 0}, 0, s->block.size);
}

static int64_t owner_of(const Scatter *s, int64_t offset) {
  return (int64_t)(((uint64_t)offset * 0x9E3779B97F4A7C15u >> 32) * (uint64_t)s->owners >> 32);
}

static void update_own_blocks(const Scatter *s, int64_t owner, const int64_t *offsets, const char *updates,
                              int64_t step, int64_t count) {
  int own[BATCH], owned = 0, itemsize = s->block.itemsize;
  for (int i = 0; i < count; i++) {
    own[owned] = i;
    owned += owner_of(s, offsets[i]) == owner;
  }
  int64_t prefetched = MIN(s->block.size * itemsize, PREFETCHED_BYTES);
  for (int k = 0; k < owned; k++) {
    if (k + BLOCKS_AHEAD < owned)
      bz_prefetch_for_writing(s->array + offsets[own[k + BLOCKS_AHEAD]] * itemsize, prefetched);
    update_block(s, s->array + offsets[own[k]] * itemsize, updates + own[k] * step);
  }
}

/* ---- The whole ---- */

static void scatter_owned(void *context, int64_t owner, int worker) {
  const Scatter *s = context;
  int64_t step = s->strides[s->grid.rank - 1], row_step = bz_row_stride(s->grid, s->strides);
  for (int64_t first = 0; first < s->count;) {
    Piece piece;
    bz_next_piece(s->grid, first, MIN(first + BATCH, s->count), &piece);
    const char *updates = s->updates + bz_piece_offset(s->grid, &piece, s->strides);
    for (int64_t row = 0; row < piece.rows; row++, first += piece.columns, updates += row_step) {
      if (s->fold_rows)
        s->fold_rows(s->array, s->offsets + first, (UpdateRows){updates, piece.columns, s->block.size, step});
      else if (s->block.size > 1)
        update_own_blocks(s, owner, s->offsets + first, updates, step, piece.columns);
      else
        replace_items(s, s->offsets + first, updates, step, piece.columns);
    }
  }
}

static int count_owners(const Scatter *s, const Indexing *indexing, Ints block) {
  if (bz_blocks_may_overlap(indexing, block)) return 1;
  int64_t bytes = s->block.size * s->block.itemsize;
  int threads = bz_threads_for((double)s->count * ((double)bytes * WORK_PER_BYTE + WORK_PER_BLOCK));
  return (int)MAX(MIN(bytes / CACHE_LINE, threads), 1);
}

static int64_t contiguous_bytes(const Copy *c) {
  bool is_one_row = c->rank == 1 && c->to_strides[0] == c->itemsize && c->from_strides[0] == c->itemsize;
  return is_one_row ? c->size * c->itemsize : 0;
}

Error *bz_run_scatter(const Invocation *run) {
  bz_start_from_input(run);
  Tensor array = bz_output(run), offsets = bz_argument(run, 1), updates = bz_argument(run, 2);
  int leading = offsets.shape.n, itemsize = bz_itemsize(array.dtype);
  Ints block = bz_sublist(updates.shape, leading, updates.shape.n);
  Scatter s;
  s.array = array.data;
  s.offsets = (const int64_t *)offsets.data;
  s.updates = updates.data;
  s.count = bz_product(offsets.shape);
  bz_broadcast_strides(bz_sublist(updates.shape, 0, leading), updates.strides, leading, s.strides);
  for (int axis = 0; axis < leading; axis++) s.strides[axis] *= itemsize;
  s.grid = bz_merge_axes(offsets.shape, s.extents, (int64_t *[]){s.strides}, 1);
  bz_prepare_copy(&s.block, block, itemsize, array.strides, updates.strides + leading);
  s.contiguous = contiguous_bytes(&s.block);
  Combine how = ATTR(Combine, run->core);
  Lane lane = bz_lane_of(array.dtype);
  s.fold = how == COMBINE_REPLACE ? NULL : bz_lane_op(bz_fold_of(how), lane);
  s.fold_rows =
      s.fold && s.contiguous && s.contiguous <= SHORT_BYTES ? bz_row_scatter_function(bz_fold_of(how), lane) : NULL;
  s.owners = s.fold_rows ? 1 : count_owners(&s, run->core->attr.data, block);
  bz_parallel_for(s.owners, s.owners, scatter_owned, &s);
  return NULL;
}

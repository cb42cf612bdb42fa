/* Gather and scatter. The index arrays broadcast to a shape of positions, and at each position they select one block of
 * the array. Indices are read and checked a batch at a time, and turned into the offsets of their blocks. */
#include "cpu/jit/lanes.h"
#include "cpu/loops/grid.h"
#include "cpu/move/copy.h"
#include "cpu/routines.h"
#include "threads/pool.h"

enum { BATCH = 256, TASK_BYTES = 64 << 10, PREFETCHED_BYTES = 1024, WORK_PER_BYTE = 6 };

typedef struct {
  const Invocation *run;
  Tensor array;    /* What the indices point into. */
  Tensor blocks;   /* Gathered, or to scatter: the positions' shape, then a block's. */
  Shape positions; /* The shape that the indices broadcast to. */
  Ints block;
  Copy block_copy;  /* Of one block. */
  int64_t per_task; /* Positions in a task. */
  _Atomic int64_t first_bad;
} Indexer;

/* Reads `count` values of a tensor that is broadcast to the positions, from position `first` on. */
static void read_batch(const Indexer *x, Tensor t, int64_t first, int64_t count, void *items) {
  int64_t strides[BZ_MAX_RANK];
  Copy copy;
  bz_broadcast_strides(t.shape, t.strides, x->positions.rank, strides);
  bz_prepare_copy(&copy, bz_ints(&x->positions), bz_itemsize(t.dtype), NULL, strides);
  bz_copy_range(&copy, (CopyEnds){items, t.data, first * copy.itemsize, 0}, first, first + count);
}

static int64_t index_at(const void *items, Dtype dtype, int64_t i) {
  if (dtype == BZ_I32) return ((const int32_t *)items)[i];
  if (dtype == BZ_U32) return ((const uint32_t *)items)[i];
  int64_t value = bz_read_int((const char *)items + i * bz_itemsize(dtype), dtype);
  return dtype == BZ_U64 && value < 0 ? INT64_MAX : value;
}

/* Where the block starts along the axis, or -1 if the index is out of range. */
static int64_t start_of(const Indexer *x, int axis, int64_t index) {
  int64_t extent = x->array.shape.v[axis], start = index < 0 ? index + extent : index;
  return start >= 0 && start <= extent - x->block.v[axis] ? start : -1;
}

static void note_bad(Indexer *x, int64_t position) {
  int64_t known = x->first_bad;
  while (position < known && !atomic_compare_exchange_weak(&x->first_bad, &known, position)) continue;
}

/* Finds the byte offset of each position's block. A bad index counts as 0, and its position is recorded. */
static void find_offsets(Indexer *x, int64_t first, int64_t count, int64_t *offsets) {
  const Indexing *indexing = x->run->core->attr.data;
  memset(offsets, 0, (size_t)count * sizeof *offsets);
  for (int axis = 0; axis < x->array.shape.n; axis++) {
    if (indexing->axis[axis].index < 0) continue;
    Tensor indices = bz_argument(x->run, 1 + indexing->axis[axis].index);
    uint64_t items[BATCH];
    read_batch(x, indices, first, count, items);
    int64_t stride = x->array.strides[axis] * bz_itemsize(x->array.dtype);
    for (int64_t i = 0; i < count; i++) {
      int64_t start = start_of(x, axis, index_at(items, indices.dtype, i));
      if (start < 0)
        note_bad(x, first + i);
      else
        offsets[i] += start * stride;
    }
  }
}

/* Names the first bad index, so that the message does not depend on the threads. */
static Error *report(const Indexer *x, const char *op) {
  const Indexing *indexing = x->run->core->attr.data;
  for (int axis = 0; x->first_bad != INT64_MAX && axis < x->array.shape.n; axis++) {
    if (indexing->axis[axis].index < 0) continue;
    Tensor indices = bz_argument(x->run, 1 + indexing->axis[axis].index);
    uint64_t item = 0;
    read_batch(x, indices, x->first_bad, 1, &item);
    int64_t index = index_at(&item, indices.dtype, 0);
    if (start_of(x, axis, index) >= 0) continue;
    return bz_index_error(op, indices.dtype == BZ_U64 ? item : (uint64_t)index, indices.dtype, axis,
                          x->array.shape.v[axis], x->block.v[axis]);
  }
  return NULL;
}

static void begin(Indexer *x, const Invocation *run, Tensor array, Tensor blocks) {
  int leading = blocks.shape.n - array.shape.n;
  x->run = run;
  x->array = array;
  x->blocks = blocks;
  x->positions = bz_shape_from(bz_sublist(blocks.shape, 0, leading));
  x->block = bz_sublist(blocks.shape, leading, blocks.shape.n);
  x->first_bad = INT64_MAX;
}

static bool is_contiguous(const Copy *copy) {
  return copy->rank == 1 && copy->to_strides[0] == copy->itemsize && copy->from_strides[0] == copy->itemsize;
}

static void copy_block(const Copy *copy, char *to, const char *from) {
  if (copy->size == 1 && copy->itemsize == 4)
    memcpy(to, from, 4);
  else if (is_contiguous(copy))
    memcpy(to, from, (size_t)(copy->size * copy->itemsize));
  else
    bz_copy_range(copy, (CopyEnds){to, from, 0, 0}, 0, copy->size);
}

/* ---- Gather ---- */

static void gather_task(void *context, int64_t task, int worker) {
  Indexer *x = context;
  int64_t offsets[BATCH], block_bytes = x->block_copy.size * x->block_copy.itemsize;
  int64_t end = MIN((task + 1) * x->per_task, bz_product(bz_ints(&x->positions)));
  for (int64_t first = task * x->per_task; first < end; first += BATCH) {
    int64_t count = MIN(end - first, BATCH);
    find_offsets(x, first, count, offsets);
    for (int64_t i = 0; i < count; i++)
      copy_block(&x->block_copy, x->blocks.data + (first + i) * block_bytes, x->array.data + offsets[i]);
  }
}

Error *bz_run_gather(const Invocation *run) {
  Indexer x;
  begin(&x, run, bz_argument(run, 0), bz_output(run));
  bz_prepare_copy(&x.block_copy, x.block, bz_itemsize(x.array.dtype), NULL, x.array.strides);
  int64_t blocks = bz_product(bz_ints(&x.positions)), bytes_each = x.block_copy.size * x.block_copy.itemsize + 16;
  x.per_task = bz_ceil_div(TASK_BYTES, bytes_each);
  int threads = bz_threads_for((double)blocks * (double)bytes_each * WORK_PER_BYTE);
  bz_parallel_for(threads, bz_ceil_div(blocks, x.per_task), gather_task, &x);
  return report(&x, "gather");
}

/* ---- Scatter ---- */

static void combine_block(const Copy *copy, LaneFn *combine, char *to, const char *from) {
  if (is_contiguous(copy)) {
    combine(to, to, from, NULL, copy->size);
    return;
  }
  Grid grid = {copy->rank, copy->extents};
  int64_t to_step = copy->to_strides[grid.rank - 1], from_step = copy->from_strides[grid.rank - 1];
  int64_t width = copy->extents[grid.rank - 1], run = to_step == copy->itemsize && from_step == to_step ? width : 1;
  for (int64_t begin = 0; begin < copy->size; begin += width) {
    Piece row;
    bz_next_piece(grid, begin, begin + width, &row);
    char *target = to + bz_piece_offset(grid, &row, copy->to_strides);
    const char *source = from + bz_piece_offset(grid, &row, copy->from_strides);
    for (int64_t c = 0; c < width; c += run)
      combine(target + c * to_step, target + c * to_step, source + c * from_step, NULL, run);
  }
}

typedef struct {
  Indexer x;
  LaneFn *combine; /* Null if an update replaces the old value. */
  int64_t update_strides[BZ_MAX_RANK], total;
  int owners;
} Scatter;

static int64_t owner_of(const Scatter *s, int64_t offset) {
  return (int64_t)(((uint64_t)offset * 0x9E3779B97F4A7C15u >> 32) * (uint64_t)s->owners >> 32);
}

/* Updates to one block must apply in order. So a hash of its offset gives each block one owning task, and every task
 * reads all the indices and applies only its own updates. */
static void scatter_owned(void *context, int64_t owner, int worker) {
  Scatter *s = context;
  const Indexer *x = &s->x;
  const Copy *block = &x->block_copy;
  int64_t offsets[BATCH], positions[BATCH], prefetched = MIN(block->size * block->itemsize, PREFETCHED_BYTES);
  for (int64_t first = 0; first < s->total; first += BATCH) {
    int64_t count = MIN(s->total - first, BATCH), owned = 0;
    find_offsets(&s->x, first, count, offsets);
    for (int64_t i = 0; i < count; i++) {
      positions[owned] = first + i;
      offsets[owned] = offsets[i];
      owned += owner_of(s, offsets[i]) == owner;
    }
    for (int64_t i = 0; i < owned; i++) {
      for (int64_t at = 0; i + 2 < owned && at < prefetched; at += CACHE_LINE)
        __builtin_prefetch(x->array.data + offsets[i + 2] + at, 1);
      const char *update =
          x->blocks.data + bz_offset_of(bz_ints(&x->positions), s->update_strides, positions[i]) * block->itemsize;
      if (s->combine)
        combine_block(block, s->combine, x->array.data + offsets[i], update);
      else
        copy_block(block, x->array.data + offsets[i], update);
    }
  }
}

/* There are several owners only if blocks are large, and different blocks cannot overlap. */
static int count_owners(const Scatter *s) {
  const Indexing *indexing = s->x.run->core->attr.data;
  for (int axis = 0; axis < s->x.block.n; axis++)
    if (indexing->axis[axis].index >= 0 && s->x.block.v[axis] > 1) return 1;
  int64_t block_bytes = s->x.block_copy.size * s->x.block_copy.itemsize;
  int threads = bz_threads_for((double)s->total * (double)block_bytes * WORK_PER_BYTE / 2);
  return (int)MAX(MIN(block_bytes / CACHE_LINE, threads), 1);
}

Error *bz_run_scatter(const Invocation *run) {
  bz_start_from_input(run);
  Scatter s;
  Indexer *x = &s.x;
  begin(x, run, bz_output(run), bz_argument(run, run->core->input_count - 1));
  bz_broadcast_strides(bz_ints(&x->positions), x->blocks.strides, x->positions.rank, s.update_strides);
  for (int k = 1; k < run->core->input_count - 1; k++) bz_broadcast_with(&x->positions, bz_argument(run, k).shape);
  bz_prepare_copy(&x->block_copy, x->block, bz_itemsize(x->array.dtype), x->array.strides,
                  x->blocks.strides + x->positions.rank);
  Combine how = ATTR(Combine, run->core);
  s.combine = how == COMBINE_REPLACE ? NULL : bz_lane_op(bz_fold_of(how), bz_lane_of(x->array.dtype));
  s.total = x->block_copy.size ? bz_product(bz_ints(&x->positions)) : 0;
  s.owners = count_owners(&s);
  bz_parallel_for(s.owners, s.owners, scatter_owned, &s);
  return report(x, "scatter");
}

/* Cuts a copy into boxes that fit the L1 cache. */
#include "cpu/move/copy.h"

#include "threads/pool.h"

#include <stdlib.h>

enum { TILE_BYTES = 16 << 10, TASK_BYTES = 128 << 10, WORK_PER_BYTE = 3 };

static void order_axes(Copy *copy) {
  for (int axis = 0; axis < copy->rank; axis++) {
    int k = axis;
    for (; k > 0 && llabs(copy->to_strides[copy->order[k - 1]]) < llabs(copy->to_strides[axis]); k--)
      copy->order[k] = copy->order[k - 1];
    copy->order[k] = (uint8_t)axis;
  }
}

typedef struct {
  int64_t to, from;
} Offsets;

/* Sets all but the box's pointers. An axis along which the target descends is taken from its other end, so this gives
 * the offsets of the box's corner from its first element. */
static Offsets lay_out_box(Box *box, const Copy *copy, const int64_t *counts) {
  Offsets corner = {0, 0};
  box->itemsize = copy->itemsize;
  box->rank = copy->rank;
  for (int k = 0; k < copy->rank; k++) {
    int axis = copy->order[k];
    BoxAxis a = {counts[axis], copy->to_strides[axis], copy->from_strides[axis]};
    if (a.to < 0) {
      corner = (Offsets){corner.to + (a.count - 1) * a.to, corner.from + (a.count - 1) * a.from};
      a = (BoxAxis){a.count, -a.to, -a.from};
    }
    box->axes[k] = a;
  }
  return corner;
}

void bz_prepare_copy(Copy *copy, Ints shape, int itemsize, const int64_t *to_strides, const int64_t *from_strides) {
  int64_t dense[BZ_MAX_RANK + 1];
  bz_dense_strides(shape, dense);
  int rank = 0;
  for (int axis = 0; axis < shape.n; axis++) {
    int64_t extent = shape.v[axis], to = (to_strides ? to_strides : dense)[axis] * itemsize;
    int64_t from = (from_strides ? from_strides : dense)[axis] * itemsize;
    if (extent == 1) continue;
    if (rank && copy->to_strides[rank - 1] == to * extent && copy->from_strides[rank - 1] == from * extent)
      copy->extents[rank - 1] *= extent;
    else
      copy->extents[rank++] = extent;
    copy->to_strides[rank - 1] = to;
    copy->from_strides[rank - 1] = from;
  }
  if (rank == 0) {
    copy->extents[rank++] = 1;
    copy->to_strides[0] = copy->from_strides[0] = itemsize;
  }
  copy->rank = rank;
  copy->itemsize = itemsize;
  copy->size = bz_product(shape);
  order_axes(copy);
  Box whole;
  lay_out_box(&whole, copy, copy->extents);
  bz_plan_shuffle(&copy->shuffle, &whole);
}

/* ---- Tiles ---- */

typedef struct {
  const Box *box;
  const Shuffle *shuffle;
  int64_t count;
  int64_t extents[BZ_MAX_RANK + 1]; /* Of a tile. */
} Tiling;

/* Shortens the axis that spans most bytes on its denser side, until a tile is small enough. So a tile has long runs of
 * memory on both sides: that of a transpose is square, and that of an image has all the channels. */
static void cut_into_tiles(Tiling *t, int64_t most_bytes) {
  const Box *box = t->box;
  for (int k = 0; k < box->rank; k++) t->extents[k] = box->axes[k].count;
  for (;;) {
    int widest = -1;
    int64_t bytes = box->itemsize, widest_span = -1;
    for (int k = 0; k < box->rank; k++) {
      BoxAxis axis = box->axes[k];
      int64_t span = t->extents[k] * (axis.from ? MIN(llabs(axis.from), axis.to) : axis.to);
      if (t->extents[k] > 1 && span > widest_span) widest = k, widest_span = span;
      bytes *= t->extents[k];
    }
    if (widest < 0 || bytes <= most_bytes) break;
    t->extents[widest] = (int64_t)1 << (63 - __builtin_clzll((uint64_t)t->extents[widest] - 1));
  }
  t->count = 1;
  for (int k = 0; k < box->rank; k++) t->count *= bz_ceil_div(box->axes[k].count, t->extents[k]);
}

static void find_tile(Box *tile, const Tiling *t, int64_t number) {
  const Box *box = t->box;
  tile->to = box->to, tile->from = box->from, tile->itemsize = box->itemsize, tile->rank = box->rank;
  for (int k = box->rank - 1; k >= 0; k--) {
    BoxAxis axis = box->axes[k];
    int64_t across = bz_ceil_div(axis.count, t->extents[k]), first = number % across * t->extents[k];
    number /= across;
    tile->to += first * axis.to;
    tile->from += first * axis.from;
    tile->axes[k] = (BoxAxis){MIN(t->extents[k], axis.count - first), axis.to, axis.from};
  }
}

static void copy_in_tiles(const Box *box, const Shuffle *shuffle) {
  Tiling t;
  t.box = box;
  cut_into_tiles(&t, TILE_BYTES);
  for (int64_t number = 0; number < t.count; number++) {
    Box tile;
    find_tile(&tile, &t, number);
    bz_copy_box(&tile, shuffle);
  }
}

/* ---- Ranges ---- */

/* Copies `size` elements, which have these counts along the axes. */
static void copy_part(const Copy *copy, const int64_t *counts, int64_t size, CopyEnds ends, Offsets first) {
  Box box;
  Offsets corner = lay_out_box(&box, copy, counts);
  box.to = ends.to + (first.to + corner.to - ends.to_skipped);
  box.from = ends.from + (first.from + corner.from - ends.from_skipped);
  if (size * copy->itemsize <= TILE_BYTES)
    bz_copy_box(&box, &copy->shuffle);
  else
    copy_in_tiles(&box, &copy->shuffle);
}

/* A range is at most two boxes for each axis. Each is as many whole places of one axis as fit. */
void bz_copy_range(const Copy *copy, CopyEnds ends, int64_t begin, int64_t end) {
  int64_t index[BZ_MAX_RANK + 1], counts[BZ_MAX_RANK + 1];
  const int64_t *extents = copy->extents;
  if (begin >= end) return;
  for (int64_t axis = copy->rank - 1, rest = begin; axis >= 0; axis--) {
    bool is_within = rest < extents[axis];
    index[axis] = is_within ? rest : rest % extents[axis];
    rest = is_within ? 0 : rest / extents[axis];
  }
  for (int64_t left = end - begin; left > 0;) {
    int axis = copy->rank - 1;
    int64_t each = 1;
    for (; axis > 0 && index[axis] == 0 && each * extents[axis] <= left; each *= extents[axis--])
      counts[axis] = extents[axis];
    counts[axis] = extents[axis] - index[axis];
    if (counts[axis] * each > left) counts[axis] = left / each;
    Offsets first = {0, 0};
    for (int k = 0; k <= axis; k++) {
      first = (Offsets){first.to + index[k] * copy->to_strides[k], first.from + index[k] * copy->from_strides[k]};
      if (k < axis) counts[k] = 1;
    }
    copy_part(copy, counts, counts[axis] * each, ends, first);
    left -= counts[axis] * each;
    for (index[axis] += counts[axis]; axis > 0 && index[axis] == extents[axis]; index[--axis]++) index[axis] = 0;
  }
}

static void copy_task(void *context, int64_t task, int worker) {
  const Tiling *tasks = context;
  Box box;
  find_tile(&box, tasks, task);
  copy_in_tiles(&box, tasks->shuffle);
}

void bz_copy_all(const Copy *copy, char *to, const char *from) {
  if (copy->size * copy->itemsize <= TASK_BYTES) {
    bz_copy_range(copy, (CopyEnds){to, from, 0, 0}, 0, copy->size);
    return;
  }
  Box box;
  Offsets corner = lay_out_box(&box, copy, copy->extents);
  box.to = to + corner.to;
  box.from = from + corner.from;
  Tiling tasks = {.box = &box, .shuffle = &copy->shuffle};
  cut_into_tiles(&tasks, TASK_BYTES);
  bz_parallel_for(bz_threads_for((double)copy->size * copy->itemsize * WORK_PER_BYTE), tasks.count, copy_task, &tasks);
}

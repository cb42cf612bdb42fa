#include "cpu/move/indices.h"

#include "cpu/simd/template.h"

/* ---- Setting up ---- */

static void add_operand(Indexer *x, int number, Tensor t, int axis, int rank) {
  int64_t *strides = x->strides + (ptrdiff_t)number * (rank + 1);
  bz_broadcast_strides(t.shape, t.strides, rank, strides);
  for (int i = 0; i < rank; i++) strides[i] *= bz_itemsize(t.dtype);
  x->operands[number] = (PerPosition){t.data, t.dtype, axis, strides};
}

void bz_begin_indexing(Indexer *x, const Invocation *run, Tensor array, Tensor blocks) {
  const Indexing *indexing = run->core->attr.data;
  int rank = blocks.shape.n - array.shape.n;
  x->array = array;
  x->block = bz_sublist(blocks.shape, rank, blocks.shape.n);
  x->first_bad = INT64_MAX;
  x->index_count = 0;
  blocks.shape.n = rank;
  Shape positions = bz_shape_from(blocks.shape);
  for (int axis = 0; axis < array.shape.n; axis++) {
    if (indexing->axis[axis].index < 0) continue;
    Tensor indices = bz_argument(run, 1 + indexing->axis[axis].index);
    bz_broadcast_with(&positions, indices.shape);
    add_operand(x, x->index_count++, indices, axis, rank);
  }
  add_operand(x, x->index_count, blocks, -1, rank);
  x->position_count = bz_product(bz_ints(&positions));
  int64_t *strides[BZ_MAX_RANK + 1];
  for (int k = 0; k <= x->index_count; k++) strides[k] = x->operands[k].strides;
  x->grid = bz_merge_axes(bz_ints(&positions), x->extents, strides, x->index_count + 1);
}

/* ---- Reading indices ---- */

TEMPLATE int64_t index_at(const char *item, Dtype dtype) {
  if (dtype == BZ_I32) return *(const int32_t *)item;
  if (dtype == BZ_U32) return *(const uint32_t *)item;
  if (dtype == BZ_I64) return *(const int64_t *)item;
  int64_t value = bz_read_int(item, dtype);
  return dtype == BZ_U64 && value < 0 ? INT64_MAX : value;
}

/* Where the block starts along an axis. That is beyond `last` if the index is out of range, at either end. */
static inline uint64_t start_of(int64_t index, int64_t extent) { return (uint64_t)(index + (index < 0 ? extent : 0)); }
static uint64_t last_start(const Indexer *x, int axis) { return (uint64_t)(x->array.shape.v[axis] - x->block.v[axis]); }

__attribute__((cold)) static void note_bad(Indexer *x, int64_t position) {
  int64_t known = x->first_bad;
  while (position < known && !atomic_compare_exchange_weak(&x->first_bad, &known, position)) continue;
}

TEMPLATE void add_offsets(Indexer *x, const PerPosition *indices, Dtype dtype, int64_t first, IndexBatch *batch,
                          bool adds) {
  const int64_t extent = x->array.shape.v[indices->axis], columns = batch->piece.columns;
  const int64_t stride = x->array.strides[indices->axis] * bz_itemsize(x->array.dtype);
  const int64_t step = indices->strides[x->grid.rank - 1], row_step = bz_row_stride(x->grid, indices->strides);
  const uint64_t last = last_start(x, indices->axis);
  const char *row = bz_batch_row(x, indices, &batch->piece, 0);
  for (int64_t *offsets = batch->offsets, *end = offsets + batch->count; offsets < end;
       offsets += columns, row += row_step) {
    const char *item = row;
    _Pragma("GCC unroll 4") for (int64_t i = 0; i < columns; i++, item += step) {
      uint64_t start = start_of(index_at(item, dtype), extent);
      if (start > last) {
        note_bad(x, first + (offsets + i - batch->offsets));
        start = 0;
      }
      offsets[i] = (adds ? offsets[i] : 0) + (int64_t)start * stride;
    }
  }
}

TEMPLATE void add_offsets_of(Indexer *x, const PerPosition *indices, int64_t first, IndexBatch *batch, bool adds) {
  switch (indices->dtype) {
  case BZ_I32: add_offsets(x, indices, BZ_I32, first, batch, adds); break;
  case BZ_U32: add_offsets(x, indices, BZ_U32, first, batch, adds); break;
  case BZ_I64: add_offsets(x, indices, BZ_I64, first, batch, adds); break;
  default: add_offsets(x, indices, indices->dtype, first, batch, adds);
  }
}

void bz_read_indices(Indexer *x, int64_t first, int64_t end, IndexBatch *batch) {
  bz_next_piece(x->grid, first, MIN(end, first + INDEX_BATCH), &batch->piece);
  batch->count = batch->piece.rows * batch->piece.columns;
  if (x->index_count)
    add_offsets_of(x, x->operands, first, batch, false);
  else
    memset(batch->offsets, 0, (size_t)batch->count * sizeof *batch->offsets);
  for (int k = 1; k < x->index_count; k++) add_offsets_of(x, &x->operands[k], first, batch, true);
}

Error *bz_report_bad_index(const Indexer *x, const char *op) {
  if (x->first_bad == INT64_MAX) return NULL;
  Piece piece;
  bz_next_piece(x->grid, x->first_bad, x->first_bad + 1, &piece);
  for (const PerPosition *indices = x->operands;; indices++) {
    const char *item = bz_batch_row(x, indices, &piece, 0);
    int axis = indices->axis, extent = x->array.shape.v[axis];
    if (indices + 1 == x->operands + x->index_count ||
        start_of(index_at(item, indices->dtype), extent) > last_start(x, axis))
      return bz_index_error(op, (uint64_t)bz_read_int(item, indices->dtype), indices->dtype, axis, extent,
                            x->block.v[axis]);
  }
}

/* ---- Copying blocks ---- */

/* A size of 0 stands for a block that is not contiguous. */
TEMPLATE void copy_each(const Indexer *x, char *spaced, int64_t step, const int64_t *offsets, int64_t count,
                        bool gathers, int64_t size) {
  char *array = x->array.data;
  _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++, spaced += step) {
    char *to = gathers ? spaced : array + offsets[i], *from = gathers ? array + offsets[i] : spaced;
    if (size)
      memcpy(to, from, (size_t)size);
    else
      bz_copy_range(&x->block_copy, (CopyEnds){to, from, 0, 0}, 0, x->block_copy.size);
  }
}

/* A copy of a constant size is one or two instructions, and any other is a call. */
TEMPLATE void copy_blocks(const Indexer *x, char *spaced, int64_t step, const int64_t *offsets, int64_t count,
                          bool gathers) {
  int64_t size = bz_contiguous_block(x);
  switch (size) {
  case 1: copy_each(x, spaced, step, offsets, count, gathers, 1); break;
  case 2: copy_each(x, spaced, step, offsets, count, gathers, 2); break;
  case 4: copy_each(x, spaced, step, offsets, count, gathers, 4); break;
  case 8: copy_each(x, spaced, step, offsets, count, gathers, 8); break;
  case 12: copy_each(x, spaced, step, offsets, count, gathers, 12); break;
  case 16: copy_each(x, spaced, step, offsets, count, gathers, 16); break;
  default: copy_each(x, spaced, step, offsets, count, gathers, size);
  }
}

void bz_gather_blocks(const Indexer *x, char *to, int64_t step, const int64_t *offsets, int64_t count) {
  copy_blocks(x, to, step, offsets, count, true);
}

void bz_scatter_blocks(const Indexer *x, const char *from, int64_t step, const int64_t *offsets, int64_t count) {
  copy_blocks(x, (char *)from, step, offsets, count, false);
}

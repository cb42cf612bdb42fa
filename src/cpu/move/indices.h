/* What gather and scatter share: reading and checking indices.
 *
 * The index arrays broadcast to a shape of positions, and at each position they select one block of the array. They are
 * turned into the blocks' offsets a batch at a time, so that the loops which then move the blocks have no branches. */
#pragma once

#include "cpu/loops/grid.h"
#include "cpu/move/copy.h"
#include "cpu/routines.h"

/* Work is counted as for bz_threads_for. */
enum { INDEX_BATCH = 256, WORK_PER_INDEX = 24, WORK_PER_BYTE = 6 };

/* An array with an item for each position. */
typedef struct {
  const char *data;
  Dtype dtype;
  int axis;         /* Of indices: the axis that they index. */
  int64_t *strides; /* In bytes, along the merged axes of the positions. */
} PerPosition;

typedef struct {
  Tensor array; /* What the indices point into. */
  Ints block;
  Copy block_copy; /* Of one block. The caller prepares it. */
  int64_t position_count;
  Grid grid; /* The positions, with axes merged wherever the operands allow. */
  int index_count;
  PerPosition operands[BZ_MAX_RANK + 1]; /* The indices, and then the first item of each block that is moved. */
  _Atomic int64_t first_bad;             /* The first position with an index that is out of range. */
  /* A position's axes and a block's are at most BZ_MAX_RANK together, and there are no more indices than the latter. */
  int64_t extents[BZ_MAX_RANK + 1], strides[(BZ_MAX_RANK / 2 + 2) * (BZ_MAX_RANK / 2 + 2)];
} Indexer;

/* `blocks` are gathered, or to be scattered. They have the axes of the positions, and then those of a block. */
void bz_begin_indexing(Indexer *x, const Invocation *run, Tensor array, Tensor blocks);

/* A rectangle of consecutive positions. */
typedef struct {
  Piece piece;
  int64_t count;
  int64_t offsets[INDEX_BATCH]; /* Of their blocks in the array, in bytes. A bad index counts as 0. */
} IndexBatch;

/* Reads the next batch of the positions from `first` to `end`. Any thread may call it. */
void bz_read_indices(Indexer *x, int64_t first, int64_t end, IndexBatch *batch);
/* Null, or an error that names the first bad index, which does not depend on the threads. */
Error *bz_report_bad_index(const Indexer *x, const char *op);

/* Where one row of a batch starts in an operand. */
static inline const char *bz_batch_row(const Indexer *x, const PerPosition *operand, const Piece *piece, int64_t row) {
  return operand->data + bz_piece_offset(x->grid, piece, operand->strides) +
         row * bz_row_stride(x->grid, operand->strides);
}

/* The size of a block in bytes, if it is contiguous on both sides of its copy. Otherwise 0. */
static inline int64_t bz_contiguous_block(const Indexer *x) {
  const Copy *c = &x->block_copy;
  bool contiguous =
      c->size == 1 || (c->rank == 1 && c->to_strides[0] == c->itemsize && c->from_strides[0] == c->itemsize);
  return contiguous ? c->size * c->itemsize : 0;
}

/* Copies blocks from their offsets in the array to memory that has one every `step` bytes, or the other way. */
void bz_gather_blocks(const Indexer *x, char *to, int64_t step, const int64_t *offsets, int64_t count);
void bz_scatter_blocks(const Indexer *x, const char *from, int64_t step, const int64_t *offsets, int64_t count);

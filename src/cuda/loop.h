/* A fused kernel on the GPU. A block of threads takes a block of units, and runs each loop over its share in turn, with
 * the values between loops in shared memory.
 *
 * A loop that reduces leaves its terms in a tile of shared memory, and a few threads then fold them in the order that
 * the CPU uses. So all threads help to load and compute, and the bits are the CPU's. */
#pragma once

#include "cuda/ptx.h"

/* One block's share of one loop. */
typedef struct {
  const Kernel *kernel;
  const Loop *loop;
  Ir ir;
  int64_t most; /* Elements, in any block. */
  int threads;
  Reg first, count; /* The number of its first element, and how many it has. */
  int64_t grain;    /* Both are multiples of this. */
  /* If `column_bits` is not -1, the share is that many bits' worth of columns, from each of several rows of the
   * loop's `inner`. Only `columns` of them exist. */
  int column_bits;
  Reg columns;
  /* Where its results go: `result`, and `result_stride` more for each segment of a row. */
  Reg result;
  int64_t result_stride;
} Share;

int64_t bz_block_elements(int64_t largest);
/* Computes each element, and fills the tiles. */
void bz_write_elements(Ptx *p, const Share *share);
void bz_write_folds(Ptx *p, const Share *share);

/* The offset in shared memory of the tile of instruction `end`, which is where those before it end. */
int64_t bz_tile_at(const Share *share, int end);
/* Where the operand's first element would be. In shared memory, that is an offset. */
Reg bz_origin(Ptx *p, const Share *share, const Operand *operand);
static inline const char *bz_space_of(const Operand *operand) {
  return operand->slot == BLOCK_SLOT ? "shared" : "global";
}

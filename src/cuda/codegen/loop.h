/* A fused kernel on the GPU. A block of threads takes a block of units, and runs each loop over its share in turn, with
 * the values between loops in shared memory.
 *
 * A loop that reduces leaves its terms in a tile of shared memory, and a few threads then fold them in the order that
 * the CPU uses. So all threads help to load and compute, and the bits are the CPU's. */
#pragma once

#include "cuda/codegen/ptx.h"

enum { MOST_PACKS = 4, MOST_COPIES = 16 };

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

/* The elements that a thread has in hand: a few packs of neighbours, whose loads are in flight together. If it takes
 * all of its share at once, it keeps the same hand from loop to loop, with whatever it has loaded or stored. */
typedef struct {
  int width, packs;
  int64_t rounds; /* How many hands a share takes. */
  /* For each pack. One that does not exist loads another, and stores nothing. */
  Reg exists[MOST_PACKS], places[MOST_PACKS], numbers[MOST_PACKS];
  Index *indices[MOST_PACKS];
  LIST(struct Kept) kept;
} Hand;

/* The last axes, as far as an operand has one stride along them. */
typedef struct {
  int first;
  int64_t extent, stride;
} Row;

Row bz_row_of(const Loop *loop, const Operand *operand);

int64_t bz_block_elements(int64_t largest, int loop_count);
/* One that suits each of these shares that is as large as `like`. */
Hand bz_choose_hand(const Share *shares, int count, const Share *like);
/* The element with that number in the loop, which is one of the share's. */
Index *bz_index_in(Ptx *p, const Share *share, Reg number);
/* Finds the hand's elements, from place `start` in the share on. */
void bz_deal(Ptx *p, const Share *share, Hand *hand, Reg start);
/* Computes those elements, and fills in their part of the tiles. */
void bz_write_elements(Ptx *p, const Share *share, Hand *hand);
void bz_write_folds(Ptx *p, const Share *share);

/* The offset in shared memory of the tile of instruction `end`, which is where those before it end. */
int64_t bz_tile_at(const Share *share, int end);
/* Where the operand's first element would be. In shared memory, that is an offset. */
Reg bz_origin(Ptx *p, const Share *share, const Operand *operand);
static inline const char *bz_space_of(const Operand *operand) {
  return operand->slot == BLOCK_SLOT ? "shared" : "global";
}

/* How a fused kernel runs on the GPU. Each block of threads takes one block of the kernel's units (see Kernel), and
 * runs its part of each loop in turn, with the values between loops in shared memory.
 *
 * A loop that reduces stores its terms to a tile of shared memory, and a few threads then fold them in the CPU's order.
 * So all threads help to load and compute, and the bits are the same as the CPU's. */
#pragma once

#include "cuda/codegen/ptx.h"

enum { MOST_VECTORS = 4, MOST_COPIES = 16 };

/* The part of one loop that one block of threads runs. */
typedef struct {
  const Kernel *kernel;
  const Loop *loop;
  Ir ir;
  int64_t most; /* The most elements that any block has. */
  int threads;
  Reg first, count; /* The number of this block's first element, and how many elements it has. */
  int64_t grain;    /* `first` and `count` are multiples of this. */
  /* Unless `column_bits` is -1, the part is 2^column_bits columns from each of several rows that are loop->inner wide.
   * Only the first `columns` of those columns exist. */
  int column_bits;
  Reg columns;
  /* A reduction's results go to item `result`, and `result_stride` further for each segment of a row. */
  Reg result;
  int64_t result_stride;
} LoopPart;

/* The elements that one thread works on at a time: a few vectors of `width` neighbours, whose loads are in flight
 * together. If one fragment for each thread covers the whole part, the kernel's loops all use the same fragment, and
 * what one loop has loaded or stored stays in registers for the next. */
typedef struct {
  int width, vectors;
  int64_t rounds; /* How many fragments each thread takes to cover the part. */
  /* For each vector: whether it lies within the part, its position there, and its first element's number in the loop. A
   * vector outside the part loads a valid element instead, and stores nothing. */
  Reg exists[MOST_VECTORS], positions[MOST_VECTORS], numbers[MOST_VECTORS];
  Index *indices[MOST_VECTORS];
  LIST(struct Cached) cached;
} Fragment;

/* An operand's innermost run: the axes from `first` on, along which it has one constant stride. */
typedef struct {
  int first;
  int64_t extent, stride;
} Row;

Row bz_row_of(const Loop *loop, const Operand *operand);

int64_t bz_block_elements(int64_t largest, int loop_count);
/* A fragment's shape that suits all of `parts` whose loops are the same size as that of `like`. */
Fragment bz_choose_fragment(const LoopPart *parts, int count, const LoopPart *like);
/* The Index of an element of the part, given its number in the loop. */
Index *bz_index_in(Ptx *p, const LoopPart *part, Reg number);
/* Computes which elements the fragment holds, from position `start` in the part on. */
void bz_locate_fragment(Ptx *p, const LoopPart *part, Fragment *fragment, Reg start);
/* Runs the loop's body on the fragment's elements, and stores the terms of reductions to their tiles. */
void bz_write_body(Ptx *p, const LoopPart *part, Fragment *fragment);
void bz_write_reductions(Ptx *p, const LoopPart *part);

/* The offset in shared memory of the tile of instruction `end`, which follows the tiles of all earlier instructions. */
int64_t bz_tile_at(const LoopPart *part, int end);
/* The address that the operand's element 0 would have. In shared memory that is an offset, and may be negative. */
Reg bz_origin(Ptx *p, const LoopPart *part, const Operand *operand);
static inline const char *bz_space_of(const Operand *operand) {
  return operand->slot == BLOCK_SLOT ? "shared" : "global";
}

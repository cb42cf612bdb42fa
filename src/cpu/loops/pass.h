/* What a thread knows while it runs one loop of a kernel. */
#pragma once

#include "cpu/loops/loops.h"
#include "cpu/move/copy.h"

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

static inline int64_t packing_bytes(const Loop *loop) { return bz_round_up(loop->packed_elements * 8, 64); }

/* How many partial results each segment of a loop gives. */
static inline int64_t results_of(const Loop *loop) {
  return loop->table_size ? loop->table_size : loop->outer * loop->inner;
}

/* The address `offset` bytes from where the operand's first element would be. */
static inline char *address(const Pass *p, const Operand *operand, int64_t offset) {
  offset += operand->offset;
  if (operand->reduced) offset += p->segment * results_of(p->loop) * operand->itemsize;
  if (operand->slot >= 0) return p->launch->slots[operand->slot] + offset;
  return (operand->slot == BLOCK_SLOT ? p->memory : p->result) + (offset - p->first_unit * operand->unit_bytes);
}

/* How many of the operand's first bytes lie before the block that this thread has of it. */
static inline int64_t skipped(const Pass *p, const Operand *operand) { return p->first_unit * operand->unit_bytes; }

/* Packs elements `begin` to `end` of an operand, or unpacks them if it is written. Had the tile held all the elements
 * before those as well, it would have started `tile_skipped` bytes earlier. */
static inline void transfer(const Pass *p, const Operand *operand, char *tile, int64_t tile_skipped, int64_t begin,
                            int64_t end) {
  int64_t array_skipped = skipped(p, operand);
  char *array = address(p, operand, array_skipped);
  CopyEnds in = {tile, array, tile_skipped, array_skipped}, out = {array, tile, array_skipped, tile_skipped};
  bz_copy_range(operand->copy, operand->written ? out : in, begin, end);
}

/* Sets `count` results of each of the loop's reductions, from `first` on, to the identity. They take 4 or 8 bytes. */
static inline void start_from_identity(const Pass *p, int64_t first, int64_t count) {
  for (const Operand *operand = p->loop->operands; operand < p->loop->operands + p->loop->operand_count; operand++) {
    if (!operand->reduced) continue;
    char *items = address(p, operand, first * operand->itemsize);
    uint64_t identity = operand->identity;
    if (operand->itemsize == 4)
      for (int64_t i = 0; i < count; i++) ((uint32_t *)items)[i] = (uint32_t)identity;
    else
      for (int64_t i = 0; i < count; i++) ((uint64_t *)items)[i] = identity;
  }
}

/* These run the loop's elements `begin` to `end`. The range must not cut a row that the loop reduces. */
void bz_run_range(const Pass *p, int64_t begin, int64_t end);
void bz_run_interchanged(const Pass *p, int64_t begin, int64_t end);

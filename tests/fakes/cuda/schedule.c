/* Runs a launch. Each warp goes as far as it can before the next starts, so a missing barrier gives a wrong result. */
#include "ptx.h"
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void warp_fail(Warp *warp, const Instruction *in, int lane, Result fault, const char *why) {
  if (warp->fault) return;
  warp->fault = fault;
  fprintf(stderr, "simulated GPU: %s, in thread %u of block %u at: %s\n", why, (unsigned)warp->registers[TID][lane],
          (unsigned)warp->registers[CTAID][lane], in->line);
}

static uint32_t passing_guard(const Instruction *in, const Warp *warp, uint32_t lanes) {
  if (!in->guard) return lanes;
  uint32_t set = 0;
  for (int i = 0; i < LANES; i++) set |= (uint32_t)(warp->registers[in->guard][i] & 1) << i;
  return lanes & (in->guard_negated ? ~set : set);
}

static void set_pc(Warp *warp, uint32_t lanes, int pc) { EACH_LANE(i, lanes) warp->pc[i] = pc; }

/* Takes some lanes out of a group. Those that wait do so with their pc just past the instruction. */
static void divert(const Instruction *in, Warp *warp, uint32_t lanes) {
  if (in->flow == BRANCH) {
    set_pc(warp, lanes, in->operands[0]);
    return;
  }
  warp->ready &= ~lanes;
  if (in->flow == BLOCK_BARRIER) warp->at_block_barrier |= lanes;
  if (in->flow == WARP_BARRIER || in->flow == SHUFFLE) warp->meeting |= lanes;
}

/* Runs lanes that share a pc until they part, wait, or reach `limit`, where others may join them. */
static void run_group(const Instruction *code, Warp *warp, uint32_t lanes, int pc, int limit) {
  while (pc < limit && !warp->fault) {
    const Instruction *in = &code[pc++];
    uint32_t active = passing_guard(in, warp, lanes);
    if (!active) continue;
    if (in->flow == ONWARD || (in->flow == SHUFFLE && active == ALL_LANES)) {
      in->action(in, warp, active);
    } else if (in->flow == BRANCH && active == lanes) {
      pc = in->operands[0];
    } else {
      set_pc(warp, lanes, pc);
      divert(in, warp, active);
      return;
    }
  }
  set_pc(warp, lanes, pc);
}

/* Running the lanes that are furthest behind brings a divided warp together again. */
static void run_earliest(const Instruction *code, Warp *warp, uint32_t candidates) {
  int pc = INT_MAX, limit = INT_MAX;
  uint32_t lanes = 0;
  EACH_LANE(i, candidates) if (warp->pc[i] < pc) pc = warp->pc[i];
  EACH_LANE(i, candidates) {
    if (warp->pc[i] == pc)
      lanes |= 1u << i;
    else if (warp->pc[i] < limit)
      limit = warp->pc[i];
  }
  run_group(code, warp, lanes, pc, limit);
}

/* Releases the lanes at a shuffle or a warp barrier, once no other lane can arrive. */
static void meet(const Instruction *code, Warp *warp) {
  int first = __builtin_ctz(warp->meeting);
  const Instruction *in = &code[warp->pc[first] - 1];
  bool apart = warp->at_block_barrier;
  EACH_LANE(i, warp->meeting) {
    const Instruction *other = &code[warp->pc[i] - 1];
    apart |= other != in && (in->flow == SHUFFLE || other->flow == SHUFFLE);
  }
  if (apart)
    warp_fail(warp, in, first, LAUNCH_FAILED, "the warp's lanes wait in different places");
  else if (in->flow == SHUFFLE)
    in->action(in, warp, warp->meeting);
  warp->ready = warp->meeting;
  warp->meeting = 0;
}

typedef struct {
  const Launch *launch;
  Warp *warps;
  unsigned warp_count;
  bool serial;
  unsigned char *shared;
} Grid;

static void run_warp(const Grid *grid, Warp *warp) {
  const Instruction *code = grid->launch->kernel->code;
  while (!warp->fault && (warp->ready || warp->meeting)) {
    if (warp->ready)
      run_earliest(code, warp, grid->serial ? warp->ready & -warp->ready : warp->ready);
    else
      meet(code, warp);
  }
}

static void start_warp(const Grid *grid, unsigned block, unsigned index) {
  const Launch *launch = grid->launch;
  Warp *warp = &grid->warps[index];
  unsigned lanes = launch->threads - index * LANES;
  warp->ready = low_bits(lanes < LANES ? lanes : LANES);
  for (int i = 0; i < LANES; i++) {
    warp->pc[i] = 0;
    warp->registers[TID][i] = index * LANES + i;
    warp->registers[NTID][i] = launch->threads;
    warp->registers[CTAID][i] = block;
    warp->registers[NCTAID][i] = launch->blocks;
  }
}

/* Odd blocks take their warps backwards, since one order hides half of all races. */
static Result run_block(const Grid *grid, unsigned block) {
  memset(grid->shared, POISON, grid->launch->shared_size);
  for (bool first = true, waiting = true; waiting; first = false) {
    waiting = false;
    for (unsigned i = 0; i < grid->warp_count; i++) {
      unsigned index = block % 2 ? grid->warp_count - 1 - i : i;
      Warp *warp = &grid->warps[index];
      if (first) start_warp(grid, block, index);
      run_warp(grid, warp);
      if (warp->fault) return warp->fault;
      warp->ready = warp->at_block_barrier;
      warp->at_block_barrier = 0;
      waiting |= warp->ready != 0;
    }
  }
  return SUCCESS;
}

/* Kept between launches, so a register that is read before it is written holds rubbish. */
static Row *register_file(size_t count) {
  static Row *rows;
  static size_t capacity;
  if (count <= capacity) return rows;
  free(rows);
  rows = malloc(count * sizeof(Row));
  capacity = rows ? count : 0;
  return rows ? memset(rows, 0xa5, count * sizeof(Row)) : NULL;
}

Result kernel_run(const void *data) {
  static unsigned char shared[MAX_SHARED], local[MAX_THREADS][MAX_LOCAL];
  const Launch *launch = data;
  const Kernel *kernel = launch->kernel;
  if (!kernel->code) return INVALID_HANDLE;
  Warp warps[MAX_THREADS / LANES];
  Grid grid = {launch, warps, (launch->threads + LANES - 1) / LANES, getenv("FAKE_GPU_SERIAL") != NULL, shared};
  /* Without a barrier each warp ends before the next starts, and they can all use the same registers. */
  size_t stride = kernel->has_barrier ? kernel->register_count : 0;
  Row *rows = register_file((grid.warp_count - 1) * stride + kernel->register_count);
  if (!rows) return OUT_OF_MEMORY;
  for (unsigned i = 0; i < grid.warp_count; i++) {
    warps[i] = (Warp){.registers = rows + i * stride, .constants = kernel->constants};
    warps[i].spaces[PARAM] = (Span){0, kernel->argument_size, (unsigned char *)launch->arguments};
    warps[i].spaces[SHARED] = (Span){SHARED_BASE, launch->shared_size, shared};
    warps[i].spaces[LOCAL] = (Span){0, kernel->local_size, local[(size_t)i * LANES]};
  }
  Result result = SUCCESS;
  for (unsigned block = 0; block < launch->blocks && !result; block++) result = run_block(&grid, block);
  return result;
}

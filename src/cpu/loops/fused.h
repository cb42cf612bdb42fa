/* For a core that is run tile by tile: running its step's prologue and epilogues.
 *
 * An array is seen as a matrix, whose columns are its last axis and whose rows are all its other axes. Any thread may
 * call these functions, which find their own memory. */
#pragma once

#include "cpu/jit/code.h"
#include "cpu/routines.h"

typedef struct {
  int64_t row, rows, column, columns;
} Tile;

/* If so, the core's first input has no memory: its data is null, and its strides are dense. */
static inline bool bz_has_prologue(const Invocation *run) { return run->step->kernel != NULL; }

/* Computes some rows of the first input into `to`, dense and in its dtype. It may be asked for a row many times. */
void bz_run_prologue(const Invocation *run, int64_t first_row, int64_t rows, char *to);

/* Whether an output has to end up in its memory. If not, its data is null, or else memory to accumulate in, which the
 * epilogue will overwrite. */
static inline bool bz_must_store(const Invocation *run, int output) { return !(run->core->unsaved >> output & 1); }

/* `sums` has the tile's first element, in any memory, for each of the epilogue's outputs. The epilogue has a loop. It
 * must be given each element exactly once, since it may overwrite what it reads. */
void bz_run_epilogue(const Invocation *run, const Epilogue *epilogue, Tile tile, const Cursor *sums);

/* What the prologue and the epilogues add to the work of the core, as bz_threads_for counts it. */
static inline double bz_fused_work(const Invocation *run) {
  double work = bz_has_prologue(run) ? (double)run->step->kernel->work : 0;
  for (int i = 0; i < run->step->epilogue_count; i++) work += (double)run->step->epilogues[i].work;
  return work;
}

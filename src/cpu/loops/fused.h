/* What a core that is run tile by tile calls to run its step's prologue and epilogues.
 *
 * An array is seen as a matrix, whose columns are its last axis and whose rows are all its other axes. Any thread may
 * call these functions, which allocate their own workspace. */
#pragma once

#include "cpu/jit/code.h"
#include "cpu/routines.h"

typedef struct {
  int64_t row, rows, column, columns;
} Tile;

/* With a prologue, the core's first input has no memory: its data is null, and its strides are dense. */
static inline bool bz_has_prologue(const Invocation *run) { return run->step->kernel != NULL; }

/* Computes some rows of the core's first input into `to`, dense and in that input's dtype. A row may be asked for many
 * times. */
void bz_run_prologue(const Invocation *run, int64_t first_row, int64_t rows, char *to);

/* Whether the core must write an output to memory. If not, the output's data is either null, or memory that the core
 * may accumulate in and the epilogue will overwrite. */
static inline bool bz_must_store(const Invocation *run, int output) { return !(run->core->unsaved >> output & 1); }

/* Runs an epilogue, which must have a loop, on one tile. For each output that the epilogue reads, `sums` points at the
 * tile's first element, in any memory. Each element must be passed exactly once, since the epilogue may overwrite what
 * it reads. */
void bz_run_epilogue(const Invocation *run, const Epilogue *epilogue, Tile tile, const Cursor *sums);

/* An epilogue that waited for memory would be no faster than a pass of its own. So while a core computes a tile, it
 * prefetches that tile of the epilogue's other arrays. It must do so a little at a time, between pieces of its own
 * arithmetic, since a burst of prefetches stalls just as loads do. */
enum { MOST_PREFETCHED = 8 };

typedef struct {
  Cursor row; /* Points at the start of the tile's current row. */
  int64_t itemsize;
} PrefetchStream;

typedef struct {
  int64_t rows, columns; /* The rows that are left, and their width. */
  int64_t column;        /* How far the current row has been prefetched. */
  int count;
  PrefetchStream streams[MOST_PREFETCHED];
} TilePrefetcher;

/* False if nothing is worth prefetching. */
bool bz_start_prefetcher(TilePrefetcher *p, const Invocation *run, const Epilogue *epilogue, Tile tile);
/* Prefetches the next `count` elements of the tile, in row-major order, from each array. */
void bz_prefetch_elements(TilePrefetcher *p, int64_t count);

/* What the prologue and the epilogues add to the work of the core, as bz_threads_for counts it. */
static inline double bz_fused_work(const Invocation *run) {
  double work = bz_has_prologue(run) ? (double)run->step->kernel->work : 0;
  for (int i = 0; i < run->step->epilogue_count; i++) work += (double)run->step->epilogues[i].work;
  return work;
}

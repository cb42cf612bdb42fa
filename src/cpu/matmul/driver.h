/* The driver: it divides products into tiles, shares the tiles among threads, and finishes each while it is in cache.
 */
#pragma once

#include "cpu/loops/workspace.h"
#include "cpu/matmul/method.h"

/* A product, and where it goes. */
typedef struct {
  Product p;
  char *y; /* The whole output, which is dense. It is null if the output has no memory. */
  Dtype dtype;
  bool must_store;
  /* A group is consecutive outputs that one epilogue reads, and that are computed tile by tile together. Its first
   * output has its size and its epilogue, and the others have a size of 0. A lone output's epilogue may be null. */
  int group_size;
  const Epilogue *epilogue;

  /* Filled in by the driver. */
  int64_t first_task, row_tiles;
  int64_t accumulator_bytes;
  char *accumulator; /* The sums of the whole product, unless each tile's are kept in a thread's memory. */
} Output;

/* Products of one x that have one kernel and one blocking, and so run as one parallel job. Workers find here all that
 * they need, since each pointer that they follow is a trip between cores. */
typedef struct {
  const Invocation *run;
  int threads, count;
  int64_t first_row; /* Row i of x makes row first_row + i of the outputs, or else row output_rows[i]. */
  const int64_t *output_rows;
  Buffer *shared; /* These two are zero at first. The driver enlarges them, and the caller releases their buffers. */
  Workspaces own;

  /* Filled in by the driver. */
  const Method *method;
  Blocking blocking;
  int64_t tasks, spans; /* There are so many tasks for each span. */
  int64_t panel_bytes, sums_bytes;
  int64_t panels_at, x_rows_at, buffer_at, sums_at; /* Offsets in a thread's own memory. */
  int64_t row, start, end; /* The first row of a shared panel, and the depth that the threads are working on. */

  Output outputs[MOST_PRODUCTS];
} Matmul;

/* Takes the first row of the table that suits the product. It may swap the factors, to suit a better one. */
void bz_choose_kernel(Product *p);
/* Whether two products of one x can be in one job, with the same bits as each would have alone. */
bool bz_can_share_job(Product a, Product b);
/* Chooses the kernel and the blocking, and takes the memory that they need. False if there is none. */
bool bz_plan_matmul(Matmul *m);
/* After planning, it may be run many times, with the factors and `first_row` moved in between. */
void bz_drive_matmul(Matmul *m);
/* Takes the complete sums of a tile of a group of outputs to their destination. `own` is the thread's memory. */
void bz_finish_tile(const Matmul *m, const Output *group, Task *t, Cursor *sums, char *own);

static inline int64_t bz_sum_size(const Matmul *m) { return bz_itemsize(bz_sum_dtype(&m->outputs->p)); }
static inline bool bz_has_transposed_sums(const Matmul *m) { return m->method->transposes != m->outputs->p.swapped; }
static inline int64_t bz_output_width(const Output *o) { return o->p.swapped ? o->p.rows : o->p.columns; }

/* The task's rectangle of the output, even if the factors were swapped. */
static inline Tile bz_output_tile(const Task *t) {
  return t->p->swapped ? (Tile){t->tile.column, t->tile.columns, t->tile.row, t->tile.rows} : t->tile;
}

static inline char *bz_output_at(const Matmul *m, const Output *o, int64_t row, int64_t column) {
  row = m->output_rows ? m->output_rows[row] : m->first_row + row;
  return o->y + (row * bz_output_width(o) + column) * bz_itemsize(o->dtype);
}

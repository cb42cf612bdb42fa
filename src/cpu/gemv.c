/* Products with a few rows are bound by reading b, so packing it would double their cost. Each part of b serves every
 * row while it is in cache. */
#include "base/pool.h"
#include "cpu/gemm.h"

#include <string.h>

enum { FEW_ROWS = 4, TASK_ITEMS = 32768, ROWS_AT_A_TIME = 8, TASK_COLUMNS = 512, DEEPEST_IN_PLACE = 16384 };

/* Adding rows of b one after another is not blocked, so it is left to sums of moderate length. */
bool bz_suits_gemv(const Product *p) {
  if (p->rows > FEW_ROWS) return false;
  return p->b.row_step == 1 || (p->b.column_step == 1 && p->depth <= DEEPEST_IN_PLACE);
}

size_t bz_gemv_memory(const Product *p) { return (size_t)bz_round_up(p->rows * p->depth * bz_itemsize(p->dtype), 64); }

typedef struct {
  const Product *p;
  const char *a; /* Dense. */
  int64_t size, share;
} Gemv;

static void take_dots(void *context, int64_t task, int worker) {
  const Gemv *g = context;
  const Product *p = g->p;
  int64_t first = task * g->share, count = MIN(p->columns - first, g->share);
  for (int64_t i = 0; i < p->rows; i++)
    p->kernels->dots(p->depth, g->a + i * p->depth * g->size, p->b.data + first * p->b.column_step * g->size,
                     p->b.column_step, p->c + (i * p->columns + first) * g->size, count);
}

static void add_rows(void *context, int64_t task, int worker) {
  const Gemv *g = context;
  const Product *p = g->p;
  int64_t first = task * g->share, count = MIN(p->columns - first, g->share);
  for (int64_t i = 0; i < p->rows; i++) memset(p->c + (i * p->columns + first) * g->size, 0, (size_t)(count * g->size));
  for (int64_t k = 0; k < p->depth; k += ROWS_AT_A_TIME)
    for (int64_t i = 0; i < p->rows; i++)
      p->kernels->add_rows(MIN(p->depth - k, ROWS_AT_A_TIME), g->a + (i * p->depth + k) * g->size,
                           p->b.data + (k * p->b.row_step + first) * g->size, p->b.row_step,
                           p->c + (i * p->columns + first) * g->size, count);
}

void bz_gemv(const Product *p, int threads, char *memory) {
  bool by_dots = p->b.row_step == 1;
  Gemv g = {p, memory, bz_itemsize(p->dtype), by_dots ? bz_ceil_div(TASK_ITEMS, p->depth) : TASK_COLUMNS};
  for (int64_t i = 0; i < p->rows; i++)
    bz_pack(memory + i * p->depth * g.size, 1, (Matrix){p->a.data + i * p->a.row_step * g.size, 0, p->a.column_step},
            p->dtype, 1, p->depth);
  bz_parallel_for(threads, bz_ceil_div(p->columns, g.share), by_dots ? take_dots : add_rows, &g);
}

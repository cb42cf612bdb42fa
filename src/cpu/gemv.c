/* Products with a few rows are bound by reading b, so packing it would double their cost. Each part of b serves every
 * row while it is in cache. */
#include "base/pool.h"
#include "cpu/gemm.h"

enum {
  FEW_ROWS = 4,
  TASK_ITEMS = 32768,
  TASK_COLUMNS = 512,
  CACHED_BYTES = 256 << 10,
  ROWS_IN_STREAM = 8,  /* Of a b that comes from memory, added at a time. Prefetching follows no more. */
  ROWS_IN_CACHE = 512, /* Of any other. */
  DEEPEST_SEGMENT = 16384,
};

bool bz_suits_gemv(const Product *p) { return p->rows <= FEW_ROWS && (p->b.row_step == 1 || p->b.column_step == 1); }

static bool by_dots(const Product *p) { return p->b.row_step == 1 && (p->depth > 1 || p->b.column_step != 1); }

/* Rows of b are added in segments, whose sums are then added. That keeps long sums accurate, and gives threads work
 * when there are few columns. */
static int64_t segment_depth(const Product *p) {
  return p->columns > TASK_COLUMNS ? DEEPEST_SEGMENT : MIN(MAX(TASK_ITEMS / p->columns, 256), DEEPEST_SEGMENT);
}

static int64_t segment_count(const Product *p) {
  return by_dots(p) || p->depth <= 256 ? 1 : bz_ceil_div(p->depth, segment_depth(p));
}

static int64_t copy_bytes(const Product *p) {
  return p->a.column_step == 1 ? 0 : bz_round_up(p->rows * p->depth * bz_itemsize(p->dtype), 64);
}

size_t bz_gemv_memory(const Product *p) {
  int64_t segments = segment_count(p);
  return (
      size_t)(copy_bytes(p) +
              (segments > 1 ? bz_round_up((segments * (p->rows * p->columns + 1)) * bz_itemsize(p->dtype), 64) : 0));
}

typedef struct {
  const Product *p;
  Matrix a; /* With adjacent items. */
  int64_t size, share, column_tasks, segment;
  char *sums; /* A whole result for each segment. */
} Gemv;

static void take_dots(void *context, int64_t task, int worker) {
  const Gemv *g = context;
  const Product *p = g->p;
  int64_t first = task * g->share, count = MIN(p->columns - first, g->share);
  for (int64_t i = 0; i < p->rows; i++)
    p->kernels->dots(p->depth, g->a.data + i * g->a.row_step * g->size, p->b.data + first * p->b.column_step * g->size,
                     p->b.column_step, p->c + (i * p->columns + first) * g->size, count);
}

static void add_rows(void *context, int64_t task, int worker) {
  const Gemv *g = context;
  const Product *p = g->p;
  int64_t segment = task / g->column_tasks, first = task % g->column_tasks * TASK_COLUMNS;
  int64_t count = MIN(p->columns - first, TASK_COLUMNS), start = segment * g->segment,
          end = MIN(start + g->segment, p->depth);
  bool in_order = p->columns * g->size <= 256 || p->depth * p->columns * g->size <= CACHED_BYTES;
  for (int64_t k = start, step = in_order ? ROWS_IN_CACHE : ROWS_IN_STREAM; k < end; k += step)
    for (int64_t i = 0; i < p->rows; i++)
      p->kernels->add_rows(MIN(end - k, step), g->a.data + (i * g->a.row_step + k) * g->size,
                           p->b.data + (k * p->b.row_step + first) * g->size, p->b.row_step,
                           g->sums + ((segment * p->rows + i) * p->columns + first) * g->size, count, k > start);
}

static void add_segments(const Gemv *g, int64_t segments) {
  const Product *p = g->p;
  int64_t count = p->rows * p->columns;
  char *ones = g->sums + segments * count * g->size;
  for (int64_t i = 0; i < segments; i++) bz_write_double(ones + i * g->size, p->dtype, 1);
  for (int64_t i = 0; i < segments; i += ROWS_IN_CACHE)
    p->kernels->add_rows(MIN(segments - i, ROWS_IN_CACHE), ones, g->sums + i * count * g->size, count, p->c, count,
                         i > 0);
}

void bz_gemv(const Product *p, int threads, char *memory) {
  Gemv g = {p, p->a, .size = bz_itemsize(p->dtype)};
  if (p->a.column_step != 1) g.a = (Matrix){memory, p->depth, 1};
  for (int64_t i = 0; p->a.column_step != 1 && i < p->rows; i++)
    bz_pack(memory + i * p->depth * g.size, 1, (Matrix){p->a.data + i * p->a.row_step * g.size, 0, p->a.column_step},
            p->dtype, 1, p->depth);
  if (by_dots(p)) {
    g.share = bz_round_up(bz_ceil_div(TASK_ITEMS, p->depth), 4);
    bz_parallel_for(threads, bz_ceil_div(p->columns, g.share), take_dots, &g);
    return;
  }
  int64_t segments = segment_count(p);
  g.column_tasks = bz_ceil_div(p->columns, TASK_COLUMNS);
  g.segment = segments > 1 ? segment_depth(p) : p->depth;
  g.sums = segments > 1 ? memory + copy_bytes(p) : p->c;
  bz_parallel_for(threads, segments * g.column_tasks, add_rows, &g);
  if (segments > 1) add_segments(&g, segments);
}

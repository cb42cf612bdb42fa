/* Products with few rows are bound by reading b, so packing it would double their cost. It is read in place, and each
 * part of it serves every row while it is in cache. */
#include "cpu/matmul/gemm.h"
#include "threads/pool.h"

#include <string.h>

enum {
  TASK_ITEMS = 32768,
  TASK_COLUMNS = 512,
  CACHED_BYTES = 256 << 10,
  LONGEST_STEP = 256,
  DEEPEST_SEGMENT = 16384,
};

typedef enum { BY_DOTS, BY_ROWS, BY_TILES, NO_METHOD } Method;

static Method method_for(const Product *p) {
  bool by_rows = p->b.column_step == 1 || p->columns == 1;
  if (by_rows && p->rows > 1 && p->rows <= THIN_ROWS && p->columns >= p->kernels->tile_columns) return BY_TILES;
  if (p->rows > DOTTED_ROWS) return NO_METHOD;
  if (p->b.row_step == 1 && (p->depth > 1 || !by_rows)) return BY_DOTS;
  return by_rows ? BY_ROWS : NO_METHOD;
}

bool bz_is_thin(const Product *p) { return method_for(p) != NO_METHOD; }

/* How the work is divided, and where each part of the memory starts. */
typedef struct {
  const Product *p;
  Method method;
  int64_t size; /* Of an item. */
  int64_t share, column_tasks, segment, segments;
  int64_t step; /* Rows of b at a time. */
  int64_t sums_at, rooms_at, room_bytes;
  char *memory, *sums; /* `sums` has a whole result for each segment. */
  Matrix a;
} Thin;

/* Rows of b are added in segments, whose sums are then added. That keeps long sums accurate, and gives threads work
 * when there are few columns. It must not depend on the threads. */
static int64_t segment_for(const Product *p, Method method) {
  if (method == BY_DOTS || p->depth <= LONGEST_STEP) return p->depth;
  if (p->columns > (method == BY_ROWS ? TASK_COLUMNS : 64)) return MIN(p->depth, DEEPEST_SEGMENT);
  return MIN(MAX(TASK_ITEMS / p->columns, LONGEST_STEP), p->depth);
}

static int64_t share_for(const Product *p, Method method, int threads) {
  if (method == BY_DOTS) return bz_round_up(bz_ceil_div(TASK_ITEMS, p->depth), 4);
  if (method == BY_ROWS || p->columns <= 64) return TASK_COLUMNS;
  int64_t tasks = bz_round_up(bz_ceil_div(p->columns, TASK_COLUMNS), threads);
  return bz_round_up(bz_ceil_div(p->columns, tasks), p->kernels->tile_columns);
}

static Thin divide(const Product *p, int threads) {
  Method method = method_for(p);
  Thin t = {p,        method, bz_itemsize(p->dtype), share_for(p, method, threads), .segment = segment_for(p, method),
            .a = p->a};
  t.column_tasks = bz_ceil_div(p->columns, t.share);
  t.segments = bz_ceil_div(p->depth, t.segment);
  /* Prefetching follows only so many rows of a wide matrix, and the cache holds only so many of some strides. */
  bool wide = p->columns * t.size > 256 && p->depth * p->columns * t.size > CACHED_BYTES;
  t.step = !wide ? LONGEST_STEP : method == BY_ROWS ? 8 : p->rows <= 2 * (int64_t)TILE_ROWS ? 16 : 32;
  t.sums_at = method == BY_TILES || p->a.column_step == 1 ? 0 : bz_round_up(p->rows * p->depth * t.size, 64);
  t.rooms_at = t.sums_at + (t.segments > 1 ? bz_round_up(t.segments * (p->rows * p->columns + 1) * t.size, 64) : 0);
  if (method == BY_TILES && (p->depth > t.step || t.column_tasks > 1))
    t.room_bytes = p->rows * (bz_round_up(MIN(t.share, p->columns) * t.size, 128) + 64);
  return t;
}

size_t bz_thin_memory(const Product *p, int threads) {
  Thin t = divide(p, threads);
  return (size_t)(t.rooms_at + threads * t.room_bytes);
}

/* One task's columns and rows of b, and where their sums go. */
typedef struct {
  int64_t first, count, start, end;
  char *sums;
} Part;

static Part part_for(const Thin *t, int64_t task) {
  int64_t segment = t->segments > 1 ? task / t->column_tasks : 0, first = (task - segment * t->column_tasks) * t->share;
  return (Part){first, MIN(t->p->columns - first, t->share), segment * t->segment,
                MIN((segment + 1) * t->segment, t->p->depth),
                t->sums + (segment * t->p->rows * t->p->columns + first) * t->size};
}

static const char *item(const Thin *t, Matrix m, int64_t row, int64_t column) {
  return m.data + (row * m.row_step + column * m.column_step) * t->size;
}

static void take_dots(void *context, int64_t task, int worker) {
  const Thin *t = context;
  const Product *p = t->p;
  Part part = part_for(t, task);
  for (int64_t i = 0; i < p->rows; i++)
    p->kernels->dots(p->depth, item(t, t->a, i, 0), item(t, p->b, 0, part.first), p->b.column_step,
                     part.sums + i * p->columns * t->size, part.count);
}

static void add_rows(void *context, int64_t task, int worker) {
  const Thin *t = context;
  const Product *p = t->p;
  Part part = part_for(t, task);
  for (int64_t k = part.start; k < part.end; k += t->step)
    for (int64_t i = 0; i < p->rows; i++)
      p->kernels->add_rows(MIN(part.end - k, t->step), item(t, t->a, i, k), item(t, p->b, k, part.first), p->b.row_step,
                           part.sums + i * p->columns * t->size, part.count, k > part.start);
}

/* The last strip of the matrix may overlap the one before. With several steps or tasks, sums are therefore made in a
 * room of the thread's, where each strip has its own place. */
static void add_tiles(void *context, int64_t task, int worker) {
  const Thin *t = context;
  const Product *p = t->p;
  Part part = part_for(t, task);
  int64_t width = p->kernels->tile_columns, c_step = t->room_bytes ? t->room_bytes / p->rows / t->size : p->columns;
  char *c = t->room_bytes ? t->memory + t->rooms_at + worker * t->room_bytes : part.sums;
  for (int64_t k = part.start; k < part.end; k += t->step)
    for (int64_t j = 0; j < part.count; j += width) {
      int64_t column = MIN(j, part.count - width);
      for (int64_t i = 0; i < p->rows; i += TILE_ROWS)
        p->kernels->tile_in_place((int)MIN(p->rows - i, TILE_ROWS), MIN(part.end - k, t->step),
                                  &(Panel){item(t, p->a, i, k), p->a.row_step, p->a.column_step},
                                  item(t, p->b, k, part.first + column), p->b.row_step,
                                  c + (i * c_step + (t->room_bytes ? j : column)) * t->size, c_step, k > part.start);
    }
  int64_t rest = part.count % width * t->size, whole = part.count * t->size - rest;
  for (int64_t i = 0; t->room_bytes && i < p->rows; i++) {
    char *to = part.sums + i * p->columns * t->size, *from = c + i * c_step * t->size;
    memcpy(to, from, (size_t)whole);
    if (rest) memcpy(to + whole, from + whole + width * t->size - rest, (size_t)rest);
  }
}

static void add_segments(const Thin *t) {
  const Product *p = t->p;
  int64_t count = p->rows * p->columns;
  char *ones = t->sums + t->segments * count * t->size;
  for (int64_t i = 0; i < t->segments; i++) bz_write_double(ones + i * t->size, p->dtype, 1);
  for (int64_t i = 0; i < t->segments; i += LONGEST_STEP)
    p->kernels->add_rows(MIN(t->segments - i, LONGEST_STEP), ones, t->sums + i * count * t->size, count, p->c, count,
                         i > 0);
}

void bz_thin(const Product *p, int threads, char *memory) {
  Thin t = divide(p, threads);
  t.memory = memory;
  t.sums = t.segments > 1 ? memory + t.sums_at : p->c;
  if (t.sums_at) t.a = (Matrix){memory, p->depth, 1};
  for (int64_t i = 0; t.sums_at && i < p->rows; i++)
    bz_pack(memory + i * p->depth * t.size, 1, (Matrix){item(&t, p->a, i, 0), 0, p->a.column_step}, p->dtype, 1,
            p->depth);
  TaskFn *task = t.method == BY_DOTS ? take_dots : t.method == BY_ROWS ? add_rows : add_tiles;
  bz_parallel_for(threads, t.segments * t.column_tasks, task, &t);
  if (t.segments > 1) add_segments(&t);
}

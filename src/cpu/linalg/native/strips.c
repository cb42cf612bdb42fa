#include "cpu/linalg/native/strips.h"

#include "threads/pool.h"

#include <stdlib.h>
#include <string.h>

enum {
  BLOCK_ROWS = 96, /* Whole tiles and whole strips' widths. A layer of so many rows stays in the second cache. */
  LAYER_DEPTH = 256,
  SCATTERED_DEPTH = 32, /* For a factor that has each depth in another page. */
  MOST_STRIPS_IN_TASK = 8,
  TASKS_PER_THREAD = 6,
  MOVED_ITEMS = 16384, /* The fewest that repay a thread. */
};

/* Long strips get a spare row, so that a power of two does not put them all in the same sets of the cache. */
Strips bz_strips(const Worker *w, char *data, int64_t rows, int64_t columns) {
  int64_t width = w->native->width, row_bytes = width * bz_itemsize(w->dtype);
  return (Strips){w->native, w->dtype,
                  data,      rows,
                  columns,   bz_ceil_div(columns, width),
                  row_bytes, (rows < width ? rows : rows | 1) * row_bytes};
}

int64_t bz_strips_size(const Worker *w, int64_t rows, int64_t columns) {
  Strips x = bz_strips(w, NULL, rows, columns);
  return x.count * x.strip_bytes / bz_itemsize(w->dtype);
}

Strips bz_some_strips(const Strips *x, int64_t first, int64_t count) {
  Strips some = *x;
  some.data = bz_strip_row(x, first, 0);
  some.count = MIN(count, x->count - first);
  some.columns = MIN(x->columns - first * x->kernels->width, count * x->kernels->width);
  return some;
}

int64_t bz_strips_in_task(int64_t count, int threads) {
  return MIN(MAX(threads > 1 ? count / (threads * TASKS_PER_THREAD) : count, 1), MOST_STRIPS_IN_TASK);
}

int bz_threads_within(const Worker *w, double products) {
  return MIN(w->threads, bz_threads_for(products * bz_itemsize(w->dtype) / 4));
}

/* ---- Loading and storing. A task takes a row of squares, so that it reads or writes whole rows of the matrix. ---- */

typedef struct {
  const Strips *strips;
  Matrix matrix;
  Triangle triangle;
  atomic_bool overflows;
} Move;

/* The part of the matrix and the part of a strip that correspond. */
typedef struct {
  Matrix outer, inner;
  bool is_outside;
} Square;

static Square square_at(const Move *move, int64_t band, int64_t strip) {
  int64_t width = move->strips->kernels->width;
  Matrix m = move->matrix;
  m.data += (band * m.row_stride + strip * m.column_stride) * move->strips->row_bytes;
  m.rows = MIN(m.rows - band * width, width);
  m.columns = MIN(m.columns - strip * width, width);
  return (Square){m,
                  {bz_strip_row(move->strips, strip, band * width), m.dtype, m.rows, m.columns, width, 1},
                  move->triangle == UPPER ? strip < band : move->triangle == LOWER && strip > band};
}

static void load_band(void *context, int64_t band, int worker) {
  const Move *move = context;
  for (int64_t strip = 0; strip < move->strips->count; strip++) {
    Square s = square_at(move, band, strip);
    if (s.is_outside) continue;
    if (s.inner.columns < s.inner.row_stride)
      memset((char *)s.inner.data, 0, (size_t)(s.inner.rows * move->strips->row_bytes));
    bz_copy_items(s.inner, s.outer);
    if (strip == band) bz_clear_outside(s.inner, move->triangle);
  }
}

static void store_band(void *context, int64_t band, int worker) {
  static const char zeros[WIDEST_STRIP_BYTES];
  Move *move = context;
  for (int64_t strip = 0; strip < move->strips->count; strip++) {
    Square s = square_at(move, band, strip);
    if (s.is_outside) {
      bool by_rows = s.outer.column_stride == 1;
      s.inner = (Matrix){zeros, s.inner.dtype, s.inner.rows, s.inner.columns, !by_rows, by_rows};
    } else {
      if (strip == band) bz_clear_outside(s.inner, move->triangle);
      if (!move->strips->kernels->all_finite(s.inner.data, s.inner.rows)) move->overflows = true;
    }
    bz_copy_items(s.outer, s.inner);
  }
}

static void run_move(Move *move, TaskFn *task, int threads) {
  int64_t most = move->matrix.rows * move->matrix.columns / MOVED_ITEMS;
  bz_parallel_for((int)MIN(threads, most), bz_ceil_div(move->matrix.rows, move->strips->kernels->width), task, move);
}

void bz_load_strips(const Strips *to, Matrix from, Triangle triangle, int threads) {
  run_move(&(Move){to, from, triangle, false}, load_band, threads);
}

bool bz_store_strips(Matrix to, const Strips *from, Triangle triangle, int threads) {
  Move move = {from, to, triangle, false};
  run_move(&move, store_band, threads);
  return !move.overflows;
}

void bz_set_identity_strips(const Strips *x, int64_t first) {
  int64_t width = x->kernels->width;
  memset(x->data, 0, (size_t)(x->count * x->strip_bytes));
  for (int64_t strip = 0; strip < x->count; strip++)
    bz_fill_identity(bz_strip_row(x, strip, first + strip * width), x->dtype, MIN(x->columns - strip * width, width),
                     width);
}

/* ---- Updates ---- */

LeftFactor bz_strips_factor(const Strips *x) {
  return (LeftFactor){
      x->data, {x->row_bytes, x->row_bytes * x->kernels->width}, {bz_itemsize(x->dtype), x->strip_bytes}};
}

LeftFactor bz_matrix_factor(const Strips *like, Matrix a) {
  int64_t size = bz_itemsize(a.dtype);
  return (LeftFactor){a.data,
                      {a.row_stride * size, a.row_stride * like->row_bytes},
                      {a.column_stride * size, a.column_stride * like->row_bytes}};
}

/* How many leading rows of a strip are known to be 0, in whole tiles. */
static int64_t leading_zeros(const Strips *x, const Sweep *sweep, int64_t strip) {
  if (!sweep->identity_column) return 0;
  int64_t column = *sweep->identity_column + strip * x->kernels->width;
  return MAX(sweep->backwards ? x->rows - column - x->kernels->width : column, 0) / TILE_ROWS * TILE_ROWS;
}

static void update_strips(const Strips *x, const Sweep *sweep, Update u) {
  int64_t width = x->kernels->width;
  u.a = sweep->a;
  u.row_step = sweep->backwards ? -x->row_bytes : x->row_bytes;
  for (int64_t strip = 0, row = u.first_row, depth = u.first_depth; strip < x->count; strip++) {
    int64_t zeros = leading_zeros(x, sweep, strip);
    u.first_row = MAX(row, zeros);
    u.first_depth = MAX(depth, zeros);
    u.b = u.c = bz_strip_row(x, strip, sweep->backwards ? x->rows - 1 : 0);
    u.columns = MIN(x->columns - strip * width, width);
    if (u.first_depth < u.end_depth) x->kernels->update(&u);
  }
}

static bool is_scattered(const Sweep *sweep) { return llabs(sweep->a.depth.step) > 4 * WIDEST_STRIP_BYTES; }

void bz_subtract_products(const Strips *x, Sweep sweep, int64_t first_row, int64_t end_row, int64_t first_depth,
                          int64_t end_depth) {
  int64_t layer = is_scattered(&sweep) ? SCATTERED_DEPTH : LAYER_DEPTH;
  for (int64_t row = first_row; row < end_row; row += BLOCK_ROWS)
    for (int64_t depth = first_depth; depth < end_depth; depth += layer)
      update_strips(x, &sweep,
                    (Update){.first_row = row,
                             .end_row = MIN(row + BLOCK_ROWS, end_row),
                             .first_depth = depth,
                             .end_depth = MIN(depth + layer, end_depth)});
}

void bz_substitute_strips(const Strips *x, Sweep sweep, Substitution kind, int64_t first_depth, int64_t first_row,
                          int64_t end_row) {
  for (int64_t row = first_row; row < end_row; row += BLOCK_ROWS) {
    int64_t end = MIN(row + BLOCK_ROWS, end_row);
    int64_t depth = is_scattered(&sweep) ? row : row - (row - first_depth) % LAYER_DEPTH;
    bz_subtract_products(x, sweep, row, end, first_depth, depth);
    update_strips(
        x, &sweep,
        (Update){.first_row = row, .end_row = end, .first_depth = depth, .end_depth = end, .substitution = kind});
  }
}

/* The methods for small matrices: for a stack of small products, and for one shallow product with a small factor, such
 * as many points times a rotation. A tile is a run of whole products, or a part of the lone one. */
#include "cpu/matmul/method.h"
#include "cpu/simd/template.h"

#include <string.h>

enum {
  DEEPEST = 256,
  MATRIX_BYTES = 16 << 10, /* The most for a matrix in a stack, or for the weights of a tile. */
  TILE_BYTES = 24 << 10,
  SHALLOW = 32, /* A lone product is small if it has at most this depth, few rows or columns, and many of the other. */
  FEW = 16,
  MANY = 48,
};

static int64_t sum_size(const Product *p) { return bz_itemsize(bz_sum_dtype(p)); }
static int64_t rows_each(const Product *p) { return p->stack ? p->stack->rows_each : p->rows; }

/* The weights, with a row for each step of the depth. */
static Matrix weights_of(const Product *p) {
  return (Matrix){p->w.data, p->depth, p->columns, bz_depth_stride(p), bz_column_stride(p), .dtype = p->w.dtype};
}

/* ---- Choosing ---- */

static bool is_small_matrix(const Product *p, int64_t rows, int64_t columns) {
  return rows * columns <= MATRIX_BYTES / sum_size(p);
}

static bool has_small_weights(const Product *p) {
  return p->depth <= DEEPEST && is_small_matrix(p, p->depth, p->columns);
}

bool bz_can_stack(const Product *p) {
  return !bz_is_quantized(&p->w) && has_small_weights(p) && is_small_matrix(p, p->rows, MAX(p->depth, p->columns));
}

/* Half types gain over more shapes, since their other GEMM transposes both x and the sums. */
static bool is_small(const Product *p) {
  if (p->stack) return true;
  if (bz_is_quantized(&p->w) || p->x_offsets) return false;
  if (!p->native) return p->rows > MANY && (p->depth <= SHALLOW || has_small_weights(p));
  int64_t fewer = MIN(p->rows, p->columns);
  return p->depth <= SHALLOW && fewer > 1 && fewer < FEW && MAX(p->rows, p->columns) > MANY;
}

/* Dot products fill their vectors along the depth, and need no transposing, but each has to add up its lanes. */
static bool suits_dots(const Product *p) {
  if (!p->stack || !p->native || !bz_has_adjacent_items(&p->x) || bz_depth_stride(p) != sum_size(p)) return false;
  int64_t rows = rows_each(p);
  return p->depth > 8 && (p->depth >= 8 * MIN(rows, p->columns) || (rows < 4 && p->columns > 4));
}

/* The panel has the tile's weights, and the buffer its rows of x, unless they are read in place. */
static Blocking block_small(const Product *p, int threads) {
  int64_t size = sum_size(p), items = TILE_BYTES / size, each = rows_each(p), depth = p->depth, count = 1;
  Blocking b = {p->rows, p->columns, depth, .layer = depth};
  if (p->stack) {
    count = MIN(MAX(items / ((each + p->columns) * depth + each * p->columns), 1), p->rows / each);
    b.rows = count * each;
  } else {
    int64_t widest = MATRIX_BYTES / size / MAX(depth, MIN(p->rows, FEW));
    if (p->columns > widest) b.columns = widest & -(2 * WIDEST_STRIP);
    b.rows = MIN(bz_round_up(items / (depth + b.columns), 2 * (int64_t)MICRO_ROWS), p->rows);
  }
  b.panel_bytes = count * depth * b.columns * size;
  if (!p->native) b.buffer_bytes = b.rows * depth * size;
  return b;
}

static Blocking block_dots(const Product *p, int threads) {
  Blocking b = block_small(p, threads);
  b.panel_bytes = 0;
  return b;
}

/* ---- Runs of products ---- */

/* Products of a tile whose factors are evenly spaced. */
typedef struct {
  int64_t first, count; /* Counted from the start of the tile. */
  Matrix x, w;          /* Of the first product. */
  int64_t x_step, w_step;
} Run;

typedef void VisitFn(const Task *t, const Run *run);

static void visit_runs(const Task *t, VisitFn *visit) {
  const Product *p = t->p;
  const Stack *s = p->stack;
  Run run = {0, 1, p->x, .w = weights_of(p)};
  if (!s) {
    run.x.data = bz_x_row(t, 0).data;
    run.x.rows = t->tile.rows;
    run.w = bz_submatrix(&run.w, (Patch){0, p->depth, t->tile.column, t->tile.columns});
    visit(t, &run);
    return;
  }
  Grid grid = {s->rank, s->extents};
  run.x.rows = s->rows_each;
  run.x_step = s->x_strides[s->rank - 1];
  run.w_step = s->w_strides[s->rank - 1];
  int64_t first = t->tile.row / s->rows_each, count = t->tile.rows / s->rows_each;
  while (run.first < count) {
    Piece piece;
    bz_next_piece(grid, first + run.first, first + count, &piece);
    int64_t x_at = bz_piece_offset(grid, &piece, s->x_strides), w_at = bz_piece_offset(grid, &piece, s->w_strides);
    run.count = piece.columns;
    for (int64_t i = 0; i < piece.rows; i++, run.first += run.count) {
      run.x.data = p->x.data + x_at + i * bz_row_stride(grid, s->x_strides);
      run.w.data = p->w.data + w_at + i * bz_row_stride(grid, s->w_strides);
      visit(t, &run);
    }
  }
}

/* ---- Making factors dense, in the dtype of the sums ---- */

/* The innermost loop runs across the matrices, since its length has to repay starting it. */
TEMPLATE void gather_items(char *restrict to, const Matrix *m, int64_t count, int64_t step, int64_t size) {
  int64_t to_step = m->rows * m->columns * size;
  for (int64_t i = 0; i < m->rows; i++)
    for (int64_t j = 0; j < m->columns; j++, to += size) {
      const char *from = bz_item_at(m, i, j);
#pragma GCC unroll 4
      for (int64_t n = 0; n < count; n++) memcpy(to + n * to_step, from + n * step, (size_t)size);
    }
}

static void widen(const Product *p, char *to, Matrix m, int64_t count, int64_t step) {
  int64_t each = m.rows * m.columns;
  if (m.rows == 1 || m.row_stride == m.columns * m.column_stride) m.columns = each, m.rows = 1;
  if (m.rows == 1 && step == each * m.column_stride) m.columns *= count, count = 1;
  for (int64_t n = 0; n < count; n++, m.data += step)
    p->kernels->decode((float *)to + n * each, m.columns, &m, (Patch){0, m.rows, 0, m.columns});
}

/* Copies `count` matrices that are `step` bytes apart. */
static void make_dense(const Product *p, char *to, Matrix m, int64_t count, int64_t step) {
  int64_t size = sum_size(p), each = m.rows * m.columns;
  if (m.dtype != bz_sum_dtype(p))
    widen(p, to, m, count, step);
  else if (each > 2 * count || each >= 64)
    for (int64_t n = 0; n < count; n++, m.data += step)
      bz_transpose_into(to + n * each * size, m.columns, bz_transposed(&m));
  else if (size == 4)
    gather_items(to, &m, count, step, 4);
  else
    gather_items(to, &m, count, step, 8);
}

static bool needs_packing(const Product *p) {
  return p->w.dtype != bz_sum_dtype(p) || bz_column_stride(p) != sum_size(p);
}

static char *packed_weights(const Task *t, const Run *run) {
  return t->panel + run->first * run->w.rows * run->w.columns * sum_size(t->p);
}

static void pack_run(const Task *t, const Run *run) {
  make_dense(t->p, packed_weights(t, run), run->w, run->w_step ? run->count : 1, run->w_step);
}

static void pack_small(const Task *t) {
  if (needs_packing(t->p)) visit_runs(t, pack_run);
}

/* ---- Multiplying ---- */

static char *sums_of(const Task *t, const Run *run) {
  return t->sums.data + run->first * run->x.rows * t->sums.row_stride;
}

/* A column of sums that is made as a row, from the transposed factors, fills more of its vectors. */
static void swap_factors(SmallGemm *g, int64_t size) {
  SmallGemm old = *g;
  g->rows = 1;
  g->columns = old.rows;
  g->c_stride = old.rows * size;
  g->a = old.b, g->a_step = old.b_step, g->a_depth_stride = old.b_stride;
  g->b = old.a, g->b_step = old.a_step, g->b_stride = old.a_depth_stride;
}

static void multiply_run(const Task *t, const Run *run) {
  const Matrix *x = &run->x, *w = &run->w;
  int64_t size = sum_size(t->p), depth = w->rows;
  SmallGemm g = {run->count, x->rows, w->columns, depth, .c = sums_of(t, run), .c_stride = t->sums.row_stride};
  g.a = x->data, g.a_step = run->x_step, g.a_row_stride = x->row_stride, g.a_depth_stride = x->column_stride;
  g.b = w->data, g.b_step = run->w_step, g.b_stride = w->row_stride;
  if (x->dtype != bz_sum_dtype(t->p)) {
    widen(t->p, t->buffer, *x, run->x_step ? run->count : 1, run->x_step);
    g.a = t->buffer;
    g.a_depth_stride = size;
    g.a_row_stride = depth * size;
    g.a_step = run->x_step ? g.rows * g.a_row_stride : 0;
  }
  if (needs_packing(t->p)) {
    g.b = packed_weights(t, run);
    g.b_stride = g.columns * size;
    g.b_step = run->w_step ? depth * g.b_stride : 0;
  }
  if (g.c_stride == size && g.a_row_stride == size) swap_factors(&g, size);
  t->p->kernel->small_gemm[size == 8](&g);
}

static void multiply_small(const Task *t, int64_t k, int64_t depth, bool adds) { visit_runs(t, multiply_run); }

/* A call of the kernel makes a row of a product, or all of it if that is one column. */
static void multiply_run_by_dots(const Task *t, const Run *run) {
  bool swaps = run->w.columns == 1;
  int64_t size = sum_size(t->p), calls = swaps ? 1 : run->x.rows;
  Gemv g = {run->w.rows, swaps ? run->x.rows : run->w.columns, size, swaps ? run->x.row_stride : run->w.column_stride,
            .adds = false};
  GemvFn *dots = t->p->kernel->gemv[size == 8];
  char *sums = sums_of(t, run);
  for (int64_t n = 0; n < run->count; n++)
    for (int64_t i = 0; i < calls; i++, sums += g.columns * size) {
      const char *x = run->x.data + n * run->x_step + i * run->x.row_stride, *w = run->w.data + n * run->w_step;
      dots(&g, swaps ? w : x, swaps ? x : w, sums);
    }
}

static void multiply_by_dots(const Task *t, int64_t k, int64_t depth, bool adds) {
  visit_runs(t, multiply_run_by_dots);
}

const Method bz_small_dots = {suits_dots, block_dots, .multiply = multiply_by_dots};
const Method bz_small_gemm = {is_small, block_small, pack_small, multiply_small, .packing = PACKS_W};

/* The methods for small matrices: for a stack of small products, and for one shallow product with a small factor, such
 * as many points times a rotation. A tile is a run of whole products, or a part of the lone one. */
#include "cpu/matmul/method.h"
#include "cpu/simd/template.h"

#include <stdlib.h>
#include <string.h>

enum {
  DEEPEST = 256,
  MATRIX_BYTES = 16 << 10, /* The most for a matrix in a stack, or for the weights of a tile. */
  TILE_BYTES = 24 << 10,
  MOST_GEMV_WEIGHTS = 512,
  MOST_NATIVE_TERMS = 30000,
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

static bool has_adjacent_depth(const Product *p) {
  return p->native && bz_has_adjacent_items(&p->x) && bz_depth_stride(p) == sum_size(p);
}

/* A product that repays the driver's setting up is left to the other methods, above all if those read it in place. */
bool bz_can_stack(const Product *p) {
  if (bz_is_quantized(&p->w) || !has_small_weights(p) || !is_small_matrix(p, p->rows, MAX(p->depth, p->columns)))
    return false;
  int64_t weights = p->depth * p->columns;
  if (p->rows <= (p->native ? NATIVE_GEMV_ROWS : GEMV_ROWS))
    return weights <= MOST_GEMV_WEIGHTS && (p->depth <= DEEPEST / 4 || has_adjacent_depth(p));
  return !p->native || p->rows * weights <= MOST_NATIVE_TERMS;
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
  if (!p->stack || !has_adjacent_depth(p)) return false;
  int64_t rows = rows_each(p);
  return p->depth > 8 && (p->depth >= 8 * MIN(rows, p->columns) || (rows < 4 && p->columns > 4));
}

/* The panel has the tile's weights, unless they are read in place. The buffer is for widening either factor. */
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
  if (!p->native) b.buffer_bytes = MAX(b.rows * depth * size, b.panel_bytes);
  return b;
}

static Blocking block_dots(const Product *p, int threads) {
  Blocking b = block_small(p, threads);
  b.panel_bytes = 0;
  return b;
}

/* ---- Runs of products ---- */

/* Matrices of one shape that are `step` bytes apart. */
typedef struct {
  Matrix first;
  int64_t step;
} Matrices;

/* Products of a tile whose factors are evenly spaced. */
typedef struct {
  int64_t first, count; /* Counted from the start of the tile. */
  Matrices x, w;
} Run;

typedef void VisitFn(const Task *t, const Run *run);

static void visit_runs(const Task *t, VisitFn *visit) {
  const Product *p = t->p;
  const Stack *s = p->stack;
  Run run = {0, 1, .x.first = p->x, .w.first = weights_of(p)};
  Matrix *x = &run.x.first, *w = &run.w.first;
  if (!s) {
    x->data = bz_x_row(t, 0).data;
    x->rows = t->tile.rows;
    *w = bz_submatrix(w, (Patch){0, p->depth, t->tile.column, t->tile.columns});
    visit(t, &run);
    return;
  }
  Grid grid = {s->rank, s->extents};
  x->rows = s->rows_each;
  run.x.step = s->x_strides[s->rank - 1];
  run.w.step = s->w_strides[s->rank - 1];
  int64_t first = t->tile.row / s->rows_each, count = t->tile.rows / s->rows_each;
  while (run.first < count) {
    Piece piece;
    bz_next_piece(grid, first + run.first, first + count, &piece);
    int64_t x_at = bz_piece_offset(grid, &piece, s->x_strides), w_at = bz_piece_offset(grid, &piece, s->w_strides);
    run.count = piece.columns;
    for (int64_t i = 0; i < piece.rows; i++, run.first += run.count) {
      x->data = p->x.data + x_at + i * bz_row_stride(grid, s->x_strides);
      w->data = p->w.data + w_at + i * bz_row_stride(grid, s->w_strides);
      visit(t, &run);
    }
  }
}

/* ---- Copying factors. Matrices with a step of 0 are copied once. ---- */

static Matrices dense_like(const Matrices *m, const char *data, Dtype dtype) {
  int64_t rows = m->first.rows, columns = m->first.columns, size = bz_itemsize(dtype);
  return (Matrices){{data, rows, columns, columns * size, size, .dtype = dtype}, m->step ? rows * columns * size : 0};
}

static bool lies_by_columns(const Matrix *m) {
  return m->rows > 1 && m->columns > 1 && llabs(m->row_stride) < llabs(m->column_stride);
}

/* To float32, in the order in which the items lie, so that dense matrices take a single call. */
static Matrices widen(const Product *p, char *to, Matrices from, int64_t count) {
  bool turns = lies_by_columns(&from.first);
  if (turns) from.first = bz_transposed(&from.first);
  Matrices wide = dense_like(&from, to, BZ_F32);
  Matrix m = from.first;
  int64_t each = m.rows * m.columns;
  if (m.columns == 1) m = bz_transposed(&m);
  if (m.row_stride == m.columns * m.column_stride) m.columns = each, m.rows = 1;
  if (m.rows == 1 && from.step == each * m.column_stride) m.columns *= from.step ? count : 1, count = 1;
  for (int64_t n = 0; n < (from.step ? count : 1); n++, m.data += from.step)
    p->kernels->decode((float *)to + n * each, m.columns, &m, (Patch){0, m.rows, 0, m.columns});
  if (turns) wide.first = bz_transposed(&wide.first);
  return wide;
}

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

static void make_dense(char *to, Matrices from, int64_t count) {
  Matrix m = from.first;
  int64_t size = bz_itemsize(m.dtype), each = m.rows * m.columns;
  if (!from.step) count = 1;
  if (each > 2 * count || each >= 64)
    for (int64_t n = 0; n < count; n++, m.data += from.step)
      bz_transpose_into(to + n * each * size, m.columns, bz_transposed(&m));
  else if (size == 4)
    gather_items(to, &m, count, from.step, 4);
  else
    gather_items(to, &m, count, from.step, 8);
}

static bool needs_packing(const Product *p) {
  return p->w.dtype != bz_sum_dtype(p) || bz_column_stride(p) != sum_size(p);
}

static char *packed_weights(const Task *t, const Run *run) {
  return t->panel + run->first * run->w.first.rows * run->w.first.columns * sum_size(t->p);
}

static void pack_run(const Task *t, const Run *run) {
  char *to = packed_weights(t, run);
  if (run->w.first.dtype == bz_sum_dtype(t->p))
    make_dense(to, run->w, run->count);
  else if (lies_by_columns(&run->w.first))
    make_dense(to, widen(t->p, t->buffer, run->w, run->count), run->count);
  else
    widen(t->p, to, run->w, run->count);
}

static void pack_small(const Task *t) {
  if (needs_packing(t->p)) visit_runs(t, pack_run);
}

/* ---- Multiplying ---- */

static char *sums_of(const Task *t, const Run *run) {
  return t->sums.data + run->first * run->x.first.rows * t->sums.row_stride;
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
  const Product *p = t->p;
  Dtype dtype = bz_sum_dtype(p);
  Matrices x = run->x.first.dtype == dtype ? run->x : widen(p, t->buffer, run->x, run->count);
  Matrices w = needs_packing(p) ? dense_like(&run->w, packed_weights(t, run), dtype) : run->w;
  int64_t size = sum_size(p);
  SmallGemm g = {run->count, x.first.rows, w.first.columns, p->depth, x.first.data, w.first.data, .c = sums_of(t, run)};
  g.a_step = x.step, g.a_row_stride = x.first.row_stride, g.a_depth_stride = x.first.column_stride;
  g.b_step = w.step, g.b_stride = w.first.row_stride;
  g.c_stride = t->sums.row_stride;
  if (g.c_stride == size && g.a_row_stride == size) swap_factors(&g, size);
  t->p->kernel->small_gemm[size == 8](&g);
}

static void multiply_small(const Task *t, int64_t k, int64_t depth, bool adds) { visit_runs(t, multiply_run); }

/* A call of the kernel makes a row of a product, or all of it if that is one column. */
static void multiply_run_by_dots(const Task *t, const Run *run) {
  const Matrix *x = &run->x.first, *w = &run->w.first;
  bool swaps = w->columns == 1;
  int64_t size = sum_size(t->p), calls = swaps ? 1 : x->rows;
  Gemv g = {w->rows, swaps ? x->rows : w->columns, size, swaps ? x->row_stride : w->column_stride, .adds = false};
  GemvFn *dots = t->p->kernel->gemv[size == 8];
  char *sums = sums_of(t, run);
  for (int64_t n = 0; n < run->count; n++)
    for (int64_t i = 0; i < calls; i++, sums += g.columns * size) {
      const char *row = x->data + n * run->x.step + i * x->row_stride, *weights = w->data + n * run->w.step;
      dots(&g, swaps ? weights : row, swaps ? row : weights, sums);
    }
}

static void multiply_by_dots(const Task *t, int64_t k, int64_t depth, bool adds) {
  visit_runs(t, multiply_run_by_dots);
}

const Method bz_small_dots = {suits_dots, block_dots, .multiply = multiply_by_dots};
const Method bz_small_gemm = {is_small, block_small, pack_small, multiply_small, .packing = PACKS_W};

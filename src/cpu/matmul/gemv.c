/* The methods for a few rows. Their time is that of reading the weights, so they read them in place, once. Weights that
 * lie along the depth take dot products. Otherwise their rows are scaled and added up, as by BLAS's axpy. */
#include "cpu/matmul/method.h"

#include <string.h>

/* ---- No depth ---- */

static bool is_empty(const Product *p) { return p->depth == 0; }

static Blocking block_zeros(const Product *p, int threads) {
  return (Blocking){MIN(p->rows, 16), MIN(p->columns, 256), .span = 1, .layer = 1};
}

static void fill_zeros(const Task *t, int64_t k, int64_t depth, bool adds) {
  for (int64_t i = 0; i < t->tile.rows; i++)
    memset(t->sums.data + i * t->sums.row_stride, 0, (size_t)(t->tile.columns * bz_itemsize(bz_sum_dtype(t->p))));
}

const Method bz_zeros_method = {is_empty, block_zeros, .multiply = fill_zeros};

/* ---- Native factors ---- */

enum { TINY = 8, TASK_ITEMS = 32768, AXPY_COLUMNS = 512, LONGEST_LAYER = 256, DEEPEST_SPAN = 16384 };
enum { CACHED_BYTES = 256 << 10 };

/* The hardware prefetches only so many rows of a wide matrix, and a cache set holds only so many at some strides.
 * Splitting keeps long sums accurate, and gives the threads work. */
void bz_block_depth(Blocking *b, const Product *p, int64_t rows_at_once, int64_t few_columns) {
  int64_t row_bytes = p->columns * bz_itemsize(p->w.dtype);
  bool large = row_bytes > 256 && row_bytes * p->depth > CACHED_BYTES && MAX(p->columns, p->depth) > LONGEST_LAYER;
  b->layer = large ? rows_at_once : LONGEST_LAYER;
  b->span = p->columns > few_columns ? DEEPEST_SPAN : MAX(TASK_ITEMS / p->columns, LONGEST_LAYER);
  b->splits = true;
}

static bool is_native_gemv(const Product *p) { return p->native && p->rows <= NATIVE_GEMV_ROWS; }
static bool is_tiny(const Product *p) { return is_native_gemv(p) && MAX(p->depth, p->columns) < TINY; }

static bool suits_dots(const Product *p) {
  return is_native_gemv(p) && p->depth > 1 && bz_depth_stride(p) == bz_itemsize(p->w.dtype);
}

static bool suits_axpy(const Product *p) { return is_native_gemv(p) && bz_column_stride(p) == bz_itemsize(p->w.dtype); }

/* x is packed only if it is strided. */
static Blocking with_panel(Blocking b, const Product *p) {
  if (!bz_has_adjacent_items(&p->x)) b.panel_bytes = p->rows * MIN(b.span, p->depth) * bz_itemsize(p->x.dtype);
  return b;
}

static Blocking block_tiny(const Product *p, int threads) {
  return with_panel((Blocking){p->rows, TINY, .span = TINY, .layer = TINY}, p);
}

static Blocking block_dots(const Product *p, int threads) {
  int64_t span = MIN(p->depth, TASK_ITEMS), columns = bz_round_up(bz_ceil_div(TASK_ITEMS, span), 4);
  return with_panel((Blocking){p->rows, MIN(columns, p->columns), span, span, .splits = true}, p);
}

static Blocking block_axpy(const Product *p, int threads) {
  Blocking b = {.rows = p->rows, .columns = MIN(p->columns, AXPY_COLUMNS)};
  bz_block_depth(&b, p, 8, AXPY_COLUMNS);
  return with_panel(b, p);
}

static void pack_native(const Task *t) {
  int64_t depth = t->end - t->start;
  for (int64_t i = 0; i < t->tile.rows; i++)
    bz_transpose_into(t->panel + i * depth * bz_itemsize(t->p->x.dtype), 1,
                      bz_submatrix(&t->p->x, (Patch){i, 1, t->start, depth}));
}

static Gemv gemv_of(const Product *p, int64_t depth, int64_t columns, bool adds) {
  return (Gemv){depth, columns, bz_depth_stride(p), bz_column_stride(p), adds};
}

static void multiply_native(const Task *t, int64_t k, int64_t depth, bool adds) {
  const Product *p = t->p;
  Gemv g = gemv_of(p, depth, t->tile.columns, adds);
  const char *w = p->w.data + k * g.depth_stride + t->tile.column * g.column_stride;
  for (int64_t i = 0, size = bz_itemsize(p->x.dtype); i < t->tile.rows; i++) {
    const char *x =
        t->blocking->panel_bytes ? t->panel + (i * (t->end - t->start) + k - t->start) * size : bz_item_at(&p->x, i, k);
    t->p->kernel->gemv[size == 8](&g, x, w, t->sums.data + i * t->sums.row_stride);
  }
}

/* No method here cuts the depth of so small a product, and it would not repay a second thread. */
GemvFn *bz_as_one_gemv(const Product *p, Gemv *call) {
  if (p->kernel->method->multiply != multiply_native || p->rows != 1 || !bz_has_adjacent_items(&p->x) ||
      MAX(p->depth, p->columns) > LONGEST_LAYER)
    return NULL;
  *call = gemv_of(p, p->depth, p->columns, false);
  return p->kernel->gemv[p->x.dtype == BZ_F64];
}

const Method bz_tiny_gemv = {is_tiny, block_tiny, pack_native, multiply_native, .packing = PACKS_X};
const Method bz_dot_gemv = {suits_dots, block_dots, pack_native, multiply_native, .packing = PACKS_X};
const Method bz_axpy_gemv = {suits_axpy, block_axpy, pack_native, multiply_native, .packing = PACKS_X};

/* ---- Weights that are decoded as they are read ---- */

enum { DOT_COLUMNS = 32, SUM_COLUMNS = 1024, SUM_DEPTH = 16 };

static bool suits_decoding_dots(const Product *p) { return !p->native && p->rows <= GEMV_ROWS && p->transposed; }
static bool suits_decoding_axpy(const Product *p) { return !p->native && p->rows <= GEMV_ROWS && !p->transposed; }

static Blocking block_decoding_dots(const Product *p, int threads) {
  Blocking b = {p->rows, DOT_COLUMNS, p->depth, p->depth, .sums_stride = sizeof(float[DOT_STEP])};
  b.panel_bytes = 4 * p->rows * bz_packed_length(p->depth);
  b.buffer_bytes = 4 * bz_dots_scratch(p->depth);
  b.prescales = bz_is_quantized(&p->w);
  return b;
}

static void pack_for_dots(const Task *t) {
  for (int64_t i = 0; i < t->tile.rows; i++) bz_pack_x_row((float *)t->panel + i * bz_packed_length(t->p->depth), t, i);
}

static void multiply_by_dots(const Task *t, int64_t k, int64_t depth, bool adds) {
  t->p->kernel->dots((float *)t->sums.data, &t->p->w, (Patch){t->tile.column, t->tile.columns, 0, depth},
                     (float *)t->panel, t->tile.rows, (float *)t->buffer);
}

/* Tiles are few and wide, since memory has to start streaming again for each. */
static Blocking block_decoding_axpy(const Product *p, int threads) {
  int64_t tiles = bz_round_up(bz_ceil_div(p->columns, SUM_COLUMNS), threads);
  int64_t columns = bz_round_up(bz_ceil_div(p->columns, tiles), 64);
  Blocking b = {p->rows, columns, p->depth, SUM_DEPTH, .sums_stride = 4 * columns};
  b.panel_bytes = 4 * p->rows * p->depth;
  b.buffer_bytes = 4 * columns * SUM_DEPTH;
  return b;
}

static void pack_for_axpy(const Task *t) {
  for (int64_t i = 0; i < t->tile.rows; i++) {
    Matrix row = bz_x_row(t, i);
    t->p->kernels->decode((float *)t->panel + i * row.columns, 0, &row, (Patch){0, 1, 0, row.columns});
  }
}

static void multiply_by_axpy(const Task *t, int64_t k, int64_t depth, bool adds) {
  if (!adds) fill_zeros(t, k, depth, adds);
  RowSums sums = {(float *)t->sums.data, (float *)t->panel + k, t->tile.rows, t->sums.row_stride / 4, t->p->depth};
  t->p->kernel->add_rows(&sums, &t->p->w, (Patch){k, depth, t->tile.column, t->tile.columns}, (float *)t->buffer);
}

const Method bz_decoding_dot_gemv = {suits_decoding_dots, block_decoding_dots, pack_for_dots, multiply_by_dots, PACKS_X,
                                     .streams = true};
const Method bz_decoding_axpy_gemv = {suits_decoding_axpy, block_decoding_axpy, pack_for_axpy, multiply_by_axpy,
                                      .packing = PACKS_X};

/* The methods for many rows, after BLIS. One factor is packed in strips. One layer of a strip stays in the first-level
 * cache while it meets a block of the other factor, which stays in the second. */
#include "cpu/matmul/method.h"

enum { BLOCK_ROWS = 8 * MICRO_ROWS };

/* The size of the parts when `total` is cut evenly into as few as have at most `limit`. */
static int64_t even_part(int64_t total, int64_t limit) { return bz_ceil_div(total, bz_ceil_div(total, limit)); }

/* ---- Native factors ---- */

enum {
  LAYER_DEPTH = 256,
  WIDEST_PANEL = 1024,
  NARROWEST_PANEL = 32,
  SMALLEST_PANEL_BYTES = 256 << 10,
  LARGEST_PANEL_BYTES = 2 << 20,
  PANEL_BYTES_PER_ROW = 2 << 10,
  TASKS_PER_THREAD = 3,
  FEW_COLUMNS = 768, /* With no more in a panel, x is read too few times to be worth packing. */
  IN_PLACE_COLUMNS = 512,
  NARROW = 64,
};

/* With one block of rows, packing the weights would double the cost of reading them. A GEMV is better for the fewest
 * rows, if their sums are too few to hide the latency of a long chain of multiply-adds. */
static bool suits_in_place(const Product *p) {
  bool suits_gemv = p->columns < 16 && p->depth > 16 && bz_has_adjacent_items(&p->x);
  return p->native && p->rows <= BLOCK_ROWS && p->rows > (suits_gemv ? NATIVE_GEMV_ROWS : 1) &&
         bz_column_stride(p) == bz_itemsize(p->w.dtype);
}

/* Sums that take several layers are kept in scratch memory, at a stride that spreads them over the cache's sets. */
static Blocking block_in_place(const Product *p, int threads) {
  int64_t size = bz_itemsize(p->w.dtype);
  int64_t tiles = p->columns <= NARROW ? 1 : bz_round_up(bz_ceil_div(p->columns, IN_PLACE_COLUMNS), threads);
  Blocking b = {p->rows, .strip = p->kernels->strip_bytes / size};
  b.columns = bz_round_up(bz_ceil_div(p->columns, tiles), b.strip);
  bz_block_depth(&b, p, p->rows <= 2 * (int64_t)MICRO_ROWS ? 16 : 32, NARROW);
  if (p->depth > b.layer && p->depth <= b.span)
    b.sums_stride = bz_round_up(b.columns * size, 2 * CACHE_LINE) + CACHE_LINE;
  return b;
}

/* A layer of the tile, with x where it lies. */
static Gemm native_layer(const Task *t, int64_t k, int64_t depth, bool adds) {
  const Matrix *x = &t->p->x;
  Gemm g = {t->tile.rows, .depth = depth, .c = t->sums.data, .c_stride = t->sums.row_stride, .adds = adds};
  g.a = bz_item_at(x, t->tile.row, k);
  g.a_row_stride = x->row_stride;
  g.a_depth_stride = x->column_stride;
  return g;
}

/* Calls the microkernel, on a few rows at a time if there is prefetching to do in between. */
static void multiply_strip(const Task *t, GemmFn *kernel, const Gemm *g) {
  if (!t->prefetcher) {
    kernel(g);
    return;
  }
  Gemm part = *g;
  for (int64_t left = g->rows; left > 0; left -= MICRO_ROWS) {
    part.rows = MIN(left, MICRO_ROWS);
    bz_prefetch_elements(t->prefetcher, part.rows * part.columns);
    kernel(&part);
    part.a += g->a_strip_stride ? g->a_strip_stride : MICRO_ROWS * g->a_row_stride;
    part.c += MICRO_ROWS * g->c_stride;
  }
}

static void multiply_strips(const Task *t, Gemm *g, int64_t strip_stride) {
  int64_t width = t->blocking->strip, size = bz_itemsize(t->p->w.dtype);
  for (int64_t left = t->tile.columns; left > 0; left -= width, g->b += strip_stride, g->c += width * size) {
    g->columns = MIN(left, width);
    multiply_strip(t, t->p->kernel->gemm[size == 8], g);
  }
}

static void multiply_in_place(const Task *t, int64_t k, int64_t depth, bool adds) {
  Gemm g = native_layer(t, k, depth, adds);
  g.b_in_place = true;
  g.b_stride = bz_depth_stride(t->p);
  g.b = t->p->w.data + k * g.b_stride + t->tile.column * bz_column_stride(t->p);
  multiply_strips(t, &g, t->p->kernels->strip_bytes);
}

const Method bz_in_place_gemm = {suits_in_place, block_in_place, .multiply = multiply_in_place};

static bool is_native(const Product *p) { return p->native; }

/* How many threads to set side by side. Each of those reads all of x, and each that is set below packs the weights
 * again, since reading what another core has just written costs more than packing it. An epilogue's arrays are best
 * shared out by rows, which are contiguous, and which other steps give to the same threads. */
static int64_t threads_across(const Product *p, int threads) {
  int64_t x_cost = p->has_epilogue ? 2 * p->rows : bz_has_adjacent_items(&p->x) ? p->rows / 2 : p->rows, best = 1;
  for (int64_t n = 2; n <= threads && n * NARROWEST_PANEL <= p->columns; n++)
    if (threads % n == 0 && n * x_cost + threads / n * p->columns <= best * x_cost + threads / best * p->columns)
      best = n;
  return best;
}

/* A panel that serves few rows is kept small, since it is soon done with. With very few columns, layers are deep, so
 * that x is read in long runs. */
static Blocking block_packed(const Product *p, int threads) {
  int64_t size = bz_itemsize(p->w.dtype), across = threads_across(p, threads);
  bool adjacent = bz_has_adjacent_items(&p->x);
  Blocking b = {.layer = even_part(p->depth, adjacent && p->columns <= BLOCK_ROWS ? 4 * LAYER_DEPTH : LAYER_DEPTH),
                .strip = bz_strip_width(p->kernels, p->columns, size)};
  int64_t budget =
      MIN(MAX(p->rows * across / threads * PANEL_BYTES_PER_ROW, SMALLEST_PANEL_BYTES), LARGEST_PANEL_BYTES);
  int64_t strips = bz_ceil_div(p->columns, b.strip), widest = MIN(budget / (b.layer * size), WIDEST_PANEL) / b.strip;
  int64_t panels = MIN(bz_round_up(bz_ceil_div(strips, widest), across), strips);
  b.columns = bz_ceil_div(strips, panels) * b.strip;
  b.span = MIN(budget / (b.columns * b.layer * size), bz_ceil_div(p->depth, b.layer)) * b.layer;
  b.panel_bytes = b.span * b.columns * size;
  int64_t blocks =
      MAX(bz_ceil_div(p->rows, BLOCK_ROWS), threads > 1 ? bz_ceil_div((int64_t)threads * TASKS_PER_THREAD, panels) : 1);
  b.rows = bz_round_up(bz_ceil_div(p->rows, blocks), MICRO_ROWS);
  if (!adjacent || b.columns > FEW_COLUMNS) b.buffer_bytes = b.rows * b.layer * size;
  return b;
}

static char *packed_layer(const Task *t, int64_t k) {
  return t->panel + (k - t->start) * t->blocking->columns * bz_itemsize(t->p->w.dtype);
}

static void pack_weights(const Task *t) {
  Matrix w = t->p->transposed ? t->p->w : bz_transposed(&t->p->w);
  for (int64_t k = t->start, layer = t->blocking->layer; k < t->end; k += layer)
    bz_pack_strips(packed_layer(t, k), t->blocking->strip,
                   bz_submatrix(&w, (Patch){t->tile.column, t->tile.columns, k, MIN(t->end - k, layer)}));
}

static void multiply_packed(const Task *t, int64_t k, int64_t depth, bool adds) {
  int64_t size = bz_itemsize(t->p->w.dtype);
  Gemm g = native_layer(t, k, depth, adds);
  if (t->blocking->buffer_bytes) {
    bz_pack_strips(t->buffer, MICRO_ROWS, bz_submatrix(&t->p->x, (Patch){t->tile.row, t->tile.rows, k, depth}));
    g.a = t->buffer;
    g.a_row_stride = size;
    g.a_depth_stride = MICRO_ROWS * size;
    g.a_strip_stride = depth * g.a_depth_stride;
  }
  g.b = packed_layer(t, k);
  g.b_stride = t->blocking->strip * size;
  multiply_strips(t, &g, depth * g.b_stride);
}

const Method bz_packed_gemm = {is_native, block_packed, pack_weights, multiply_packed, PACKS_W, .prefetches = true};

/* ---- Weights that need decoding ----
 * These methods make the transposed product, with the rows of x along the lanes. So x is packed in strips, and the
 * weights, which are far larger, are decoded a block at a time and never transposed. */

enum { SHARED_BYTES = 8 << 20, DECODED_DEPTH = 320, LARGEST_GROUP = 128 };
/* An epilogue's code takes four vectors at a time, and is far slower on any that are left over. */
enum { EPILOGUE_COLUMNS = 64 };

static bool needs_decoding(const Product *p) { return !p->native; }
static bool suits_codes(const Product *p) { return p->rows > GEMV_ROWS && p->transposed && bz_is_quantized(&p->w); }

/* For rows of x that take so many floats when packed. */
static Blocking block_shared(const Product *p, int64_t strip, int64_t row_floats) {
  int64_t fitting = MIN(MAX(SHARED_BYTES / (4 * row_floats * WIDEST_STRIP), 1) * WIDEST_STRIP, MOST_DECODING_ROWS);
  int64_t rows = MIN(bz_round_up(p->rows, strip), fitting);
  return (Blocking){
      rows, UNPACKED_ROWS, p->depth, .strip = strip, .panel_bytes = 4 * rows * row_floats, .sums_stride = 4 * rows};
}

static Blocking block_decoding(const Product *p, int threads) {
  int64_t items = p->kernel->decoded.lane_items, floats = bz_round_up(even_part(p->depth / items, DECODED_DEPTH), 16);
  Blocking b = block_shared(p, bz_strip_width(p->kernels, p->rows, 4), p->depth / items);
  if (p->has_epilogue && p->depth <= 2 * DECODED_DEPTH && p->columns >= 4 * EPILOGUE_COLUMNS * threads)
    b.columns = EPILOGUE_COLUMNS;
  b.layer = floats * items;
  b.buffer_bytes = 4 * floats * b.columns;
  b.prescales = items > 1;
  return b;
}

static void pack_decoded(const Task *t) {
  int64_t items = t->p->kernel->decoded.lane_items, layer = t->blocking->layer, width = t->blocking->strip;
  float *rows = (float *)t->buffer;
  for (int64_t k = 0; k < t->end; k += layer) {
    int64_t depth = MIN(t->end - k, layer), floats = depth / items;
    for (int64_t i = 0; i < t->tile.rows; i++) {
      Matrix row = bz_x_row(t, i);
      t->p->kernel->decoded.read_x(rows + i * floats, 0, &row, (Patch){0, 1, k, depth});
    }
    bz_pack_strips((float *)t->panel + k / items * width, width, bz_float_matrix(rows, t->tile.rows, floats, floats));
  }
}

static void multiply_decoded(const Task *t, int64_t k, int64_t depth, bool adds) {
  const Product *p = t->p;
  int64_t items = t->p->kernel->decoded.lane_items, width = t->blocking->strip, floats = depth / items;
  Patch by_column = {t->tile.column, t->tile.columns, k, depth}, by_step = {k, depth, t->tile.column, t->tile.columns};
  p->kernel->decoded.read_w((float *)t->buffer, p->transposed ? floats : t->blocking->columns, &p->w,
                            p->transposed ? by_column : by_step);
  Gemm g = {t->tile.columns, width, floats, .a = t->buffer, .c_stride = t->sums.row_stride, .adds = adds};
  g.a_row_stride = p->transposed ? 4 * floats : 4;
  g.a_depth_stride = p->transposed ? 4 : 4 * t->blocking->columns;
  g.b_stride = 4 * width;
  for (int64_t row = 0; row < t->tile.rows; row += width) {
    g.b = t->panel + 4 * (row * p->depth + k * width) / items;
    g.c = t->sums.data + 4 * row;
    p->kernel->decoded.gemm(&g);
  }
}

const Method bz_decoding_gemm = {needs_decoding,   block_decoding, pack_decoded,
                                 multiply_decoded, PACKS_X_SHARED, .transposes = true};

static int64_t item_floats(const Product *p, int64_t items) { return items * p->kernel->codes.item_bytes / 4; }

static int64_t row_floats(const Product *p) { return item_floats(p, p->depth) + 2 * bz_groups_per_row(&p->w); }

static Blocking block_codes(const Product *p, int threads) {
  Blocking b = block_shared(p, p->kernels->strip_bytes / 4, row_floats(p));
  b.layer = bz_round_up(even_part(p->depth, UNPACKED_BYTES / p->kernel->codes.item_bytes), LARGEST_GROUP);
  b.buffer_bytes = MAX(4 * (p->depth + b.strip * row_floats(p)) + CACHE_LINE, (int64_t)sizeof(Unpacked));
  b.prescales = true;
  return b;
}

static void pack_for_codes(const Task *t) {
  int64_t floats = row_floats(t->p);
  float *rows = (float *)t->buffer + t->p->depth;
  for (int64_t i = 0; i < t->tile.rows; i++) bz_pack_x_row(rows + i * floats, t, i);
  bz_pack_strips(t->panel, t->blocking->strip, bz_float_matrix(rows, t->tile.rows, floats, floats));
}

/* The biases meet the sums of x's groups in an ordinary GEMM, which also starts the tile's sums. */
static void multiply_codes(const Task *t, int64_t k, int64_t depth, bool adds) {
  const Matrix *w = &t->p->w;
  const CodeKernel *codes = &t->p->kernel->codes;
  Unpacked *unpacked = (Unpacked *)t->buffer;
  int64_t width = t->blocking->strip, columns = bz_round_up(t->tile.columns, MICRO_ROWS);
  int shift = bz_group_shift(w);
  CodeGemm g = {unpacked, 0, depth, shift, .is_affine = w->biases, .sums_step = t->sums.row_stride / 4};
  Gemm biases = {columns, width, depth >> shift, (char *)unpacked->biases, .b_stride = 4 * width, .adds = adds};
  biases.a_row_stride = sizeof *unpacked->biases;
  biases.a_depth_stride = 4;
  biases.c_stride = t->sums.row_stride;
  for (int part = 0; part * codes->widest_code < w->format.bits; part++) {
    codes->unpack(unpacked, w, (Patch){t->tile.column, t->tile.columns, k, depth}, part);
    for (int64_t row = 0; row < t->tile.rows; row += width) {
      const float *strip = (float *)t->panel + row * row_floats(t->p);
      g.x = strip + item_floats(t->p, k) * width;
      g.x_scales = strip + (item_floats(t->p, w->columns) + (k >> shift)) * width;
      g.sums = (float *)t->sums.data + row;
      biases.b = (const char *)(g.x_scales + bz_groups_per_row(w) * width);
      biases.c = (char *)g.sums;
      if (part == 0) t->p->kernels->gemm(&biases);
      for (g.row = 0; g.row < columns; g.row += MICRO_ROWS, g.sums += MICRO_ROWS * g.sums_step) codes->multiply(&g);
    }
  }
}

const Method bz_code_gemm = {suits_codes,    block_codes,    pack_for_codes,
                             multiply_codes, PACKS_X_SHARED, .transposes = true};

/* The loop nest. The columns are cut into bands. A thread packs a slab of b, one band wide, and takes blocks of rows
 * down through it, a layer at a time. A block's part of a stays in the second-level cache; and one strip of the layer,
 * in the first, serves every tile of the block.
 *
 * Threads share nothing that they pack. Reading what another core has just written costs more than packing it again. */
#include "cpu/matmul/gemm.h"

#include "threads/pool.h"

#include <string.h>

enum {
  LAYER_DEPTH = 256,
  WIDEST_BAND = 1024,
  NARROWEST_BAND = 32,
  SMALLEST_SLAB = 256 << 10,
  LARGEST_SLAB = 2 << 20,
  SLAB_BYTES_A_ROW = 2 << 10,
  BLOCK_TILES = 8,
  TASKS_PER_THREAD = 3,
  FEW_COLUMNS = 768, /* With no more in a band, a is read too few times to be worth packing. */
};

typedef struct {
  const Product *p;
  int64_t size, width; /* Of an item, and of a strip. */
  int64_t layer_depth, slab_depth, strips, bands, block_rows, blocks;
  bool packs_a;
  int64_t slab_bytes, thread_bytes; /* A thread's memory is its slab, and then room for a layer of its block. */
  char *memory;
  int64_t k, depth; /* Of the slabs in hand. */
} Nest;

/* ---- Dividing the work ---- */

/* With very few columns, a is best read in long runs. */
static int64_t layer_depth(const Product *p) {
  int64_t deepest = p->a.column_step == 1 && p->columns <= THIN_ROWS ? 4 * LAYER_DEPTH : LAYER_DEPTH;
  return bz_ceil_div(p->depth, bz_ceil_div(p->depth, deepest));
}

/* How many threads to set side by side. Each of those reads all of a, and each that is set below packs b again. */
static int64_t threads_across(const Product *p, int threads) {
  int64_t a_cost = p->a.column_step == 1 ? p->rows / 2 : p->rows, best = 1;
  for (int64_t n = 2; n <= threads && n * NARROWEST_BAND <= p->columns; n++)
    if (threads % n == 0 && n * a_cost + threads / n * p->columns <= best * a_cost + threads / best * p->columns)
      best = n;
  return best;
}

/* A slab that serves few rows is kept small, since it is soon done with. */
static void choose_slabs(Nest *n, int threads) {
  const Product *p = n->p;
  int64_t across = threads_across(p, threads), strip_bytes = n->layer_depth * n->width * n->size;
  int64_t room = MIN(MAX(p->rows * across / threads * SLAB_BYTES_A_ROW, SMALLEST_SLAB), LARGEST_SLAB);
  int64_t widest = MIN(room / strip_bytes, WIDEST_BAND / n->width);
  n->bands = MIN(bz_round_up(bz_ceil_div(n->strips, widest), across), n->strips);
  int64_t band_strips = bz_ceil_div(n->strips, n->bands);
  int64_t layers = MIN(room / (band_strips * strip_bytes), bz_ceil_div(p->depth, n->layer_depth));
  n->slab_depth = layers * n->layer_depth;
  n->slab_bytes = bz_round_up(layers * band_strips * strip_bytes, 64);
  n->packs_a = p->a.column_step != 1 || band_strips * n->width > FEW_COLUMNS;
}

static Nest divide(const Product *p, int threads) {
  Nest n = {p, bz_itemsize(p->dtype), p->kernels->tile_columns, .layer_depth = layer_depth(p)};
  n.strips = bz_ceil_div(p->columns, n.width);
  choose_slabs(&n, threads);
  int64_t tiles = bz_ceil_div(p->rows, TILE_ROWS),
          wanted = threads > 1 ? bz_ceil_div((int64_t)threads * TASKS_PER_THREAD, n.bands) : 1;
  n.block_rows = bz_ceil_div(tiles, MAX(bz_ceil_div(tiles, BLOCK_TILES), wanted)) * TILE_ROWS;
  n.blocks = bz_ceil_div(p->rows, n.block_rows);
  n.thread_bytes = n.slab_bytes + (n.packs_a ? bz_round_up(n.layer_depth * n.block_rows * n.size, 64) : 0);
  return n;
}

size_t bz_gemm_memory(const Product *product, int threads) {
  return (size_t)(threads * divide(product, threads).thread_bytes);
}

/* ---- Multiplying ---- */

typedef struct {
  int64_t band, column, columns;
  char *memory;
} Slab;

/* Part of a slab's depth. */
typedef struct {
  int64_t k, depth;
  char *strips;
} Layer;

static Layer layer_at(const Nest *n, const Slab *slab, int64_t down) {
  return (Layer){n->k + down, MIN(n->depth - down, n->layer_depth),
                 slab->memory + down * bz_round_up(slab->columns, n->width) * n->size};
}

static Matrix from(const Nest *n, Matrix m, int64_t row, int64_t column) {
  m.data += (row * m.row_step + column * m.column_step) * n->size;
  return m;
}

static void pack_slab(const Nest *n, Slab *slab, int64_t band) {
  const Product *p = n->p;
  slab->band = band;
  slab->column = n->strips * band / n->bands * n->width;
  slab->columns = MIN(n->strips * (band + 1) / n->bands * n->width, p->columns) - slab->column;
  for (int64_t down = 0; down < n->depth; down += n->layer_depth) {
    Layer layer = layer_at(n, slab, down);
    bz_pack_strips(layer.strips, (int)n->width, bz_transposed(from(n, p->b, layer.k, slab->column)), p->dtype,
                   slab->columns, layer.depth);
  }
}

static void copy_rows(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t rows, int64_t bytes) {
  for (int64_t i = 0; i < rows; i++) memcpy(to + i * to_step, from + i * from_step, (size_t)bytes);
}

/* A tile with too few columns. */
static void run_edge(const Nest *n, Layer layer, const Panel *a, const char *strip, char *c, int rows,
                     int64_t columns) {
  int64_t bytes = columns * n->size, c_step = n->p->columns * n->size;
  _Alignas(64) char whole[LARGEST_TILE_BYTES] = {0};
  if (layer.k > 0) copy_rows(whole, n->width * n->size, c, c_step, rows, bytes);
  n->p->kernels->tile_in_place(rows, layer.depth, a, strip, n->width, whole, n->width, layer.k > 0);
  copy_rows(c, c_step, whole, n->width * n->size, rows, bytes);
}

static void find_panels(Panel *panels, const Nest *n, Matrix a, int64_t rows, int64_t depth, char *room) {
  if (n->packs_a) bz_pack_strips(room, TILE_ROWS, a, n->p->dtype, rows, depth);
  for (int64_t i = 0; i < rows; i += TILE_ROWS)
    *panels++ =
        n->packs_a ? (Panel){room + i * depth * n->size, 1, TILE_ROWS} : (Panel){from(n, a, i, 0).data, a.row_step, 1};
}

static void run_layer(const Nest *n, const Slab *slab, Layer layer, int64_t row) {
  const Product *p = n->p;
  int64_t rows = MIN(p->rows - row, n->block_rows);
  Panel panels[BLOCK_TILES];
  find_panels(panels, n, from(n, p->a, row, layer.k), rows, layer.depth, slab->memory + n->slab_bytes);
  for (int64_t j = 0; j < slab->columns; j += n->width) {
    char *strip = layer.strips + j * layer.depth * n->size, *c = p->c + (row * p->columns + slab->column + j) * n->size;
    const Panel *panel = panels;
    for (int64_t left = rows; left > 0; left -= TILE_ROWS, panel++, c += TILE_ROWS * p->columns * n->size) {
      if (j + n->width > slab->columns)
        run_edge(n, layer, panel, strip, c, (int)MIN(left, TILE_ROWS), slab->columns - j);
      else if (left < TILE_ROWS)
        p->kernels->tile_in_place((int)left, layer.depth, panel, strip, n->width, c, p->columns, layer.k > 0);
      else
        p->kernels->tile(layer.depth, panel, strip, c, p->columns, layer.k > 0);
    }
  }
}

static void run_blocks(void *context, Claims *claims, int worker) {
  const Nest *n = context;
  Slab slab = {.band = -1, .memory = n->memory + worker * n->thread_bytes};
  for (int64_t task; (task = bz_claim(claims)) >= 0;) {
    if (task / n->blocks != slab.band) pack_slab(n, &slab, task / n->blocks);
    for (int64_t down = 0; down < n->depth; down += n->layer_depth)
      run_layer(n, &slab, layer_at(n, &slab, down), task % n->blocks * n->block_rows);
  }
}

void bz_gemm(const Product *product, int threads, char *memory) {
  Nest n = divide(product, threads);
  n.memory = memory;
  for (; n.k < product->depth; n.k += n.depth) {
    n.depth = MIN(product->depth - n.k, n.slab_depth);
    bz_parallel_shares(threads, n.bands * n.blocks, run_blocks, &n);
  }
}

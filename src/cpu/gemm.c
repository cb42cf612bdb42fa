/* The loop nest. A slab of b is packed for all threads, and stays in the last-level cache. A task takes a block of
 * rows down through the slab, a layer at a time. Its part of a stays in the second-level cache; and one strip of the
 * layer, in the first, serves every tile of the block. */
#include "cpu/gemm.h"

#include "base/pool.h"

#include <string.h>

enum {
  LAYER_DEPTH = 256,
  SLAB_COLUMNS = 1024,
  SLAB_BYTES = 4 << 20,
  SLAB_BYTES_A_ROW = 4 << 10,
  BLOCK_TILES = 8,
  STRIPS_PER_PACKING_TASK = 16,
  TASKS_PER_THREAD = 4,
  LAST_PIECES = 4,   /* The last blocks are cut finer, so that the threads finish together. */
  FEW_COLUMNS = 768, /* With no more, a is read too few times to be worth packing. */
};

typedef struct {
  const Product *p;
  int64_t size, width; /* Of an item, and of a strip. */
  int64_t layer_depth, k, depth, column, columns, strips;
  int64_t block_rows, whole_blocks, pieces; /* Each later block is cut in pieces, by columns. */
  char *slab, *rooms;
} Slab;

/* With very few columns, a is best read in long runs. */
static int64_t layer_depth(const Product *p) {
  int64_t deepest = p->a.column_step == 1 && p->columns <= THIN_ROWS ? 4 * LAYER_DEPTH : LAYER_DEPTH;
  return bz_ceil_div(p->depth, bz_ceil_div(p->depth, deepest));
}

static int64_t layer_bytes(const Product *p) {
  return layer_depth(p) * bz_round_up(MIN(p->columns, SLAB_COLUMNS), p->kernels->tile_columns) * bz_itemsize(p->dtype);
}

/* A slab that serves few rows is kept small, since it is soon done with. */
static int64_t slab_layers(const Product *p) {
  int64_t fitting = MIN(p->rows * SLAB_BYTES_A_ROW, SLAB_BYTES) / layer_bytes(p);
  return MIN(MAX(fitting, 1), bz_ceil_div(p->depth, layer_depth(p)));
}
static int64_t slab_bytes(const Product *p) { return bz_round_up(slab_layers(p) * layer_bytes(p), 64); }

static int64_t room_bytes(const Product *p) {
  return bz_round_up(
      layer_depth(p) * MIN(bz_ceil_div(p->rows, TILE_ROWS), BLOCK_TILES) * TILE_ROWS * bz_itemsize(p->dtype), 64);
}

size_t bz_gemm_memory(const Product *product, int threads) {
  return (size_t)(slab_bytes(product) + threads * room_bytes(product));
}

/* Part of the slab's depth. */
typedef struct {
  int64_t k, depth;
  char *strips;
} Layer;

static Layer layer_at(const Slab *s, int64_t down) {
  return (Layer){s->k + down, MIN(s->depth - down, s->layer_depth), s->slab + down * s->strips * s->width * s->size};
}

static char *strip_at(const Slab *s, Layer layer, int64_t strip) {
  return layer.strips + strip * layer.depth * s->width * s->size;
}

/* Contiguous rows are taken a few at a time, across all the task's strips, so that they are read in order. */
static void pack_strips(void *context, int64_t task, int worker) {
  const Slab *s = context;
  const Matrix *b = &s->p->b;
  int64_t across = bz_ceil_div(s->strips, STRIPS_PER_PACKING_TASK), first = task % across * STRIPS_PER_PACKING_TASK;
  Layer layer = layer_at(s, task / across * s->layer_depth);
  for (int64_t k = 0, step = b->column_step == 1 ? 8 : layer.depth; k < layer.depth; k += step)
    for (int64_t strip = first; strip < MIN(first + STRIPS_PER_PACKING_TASK, s->strips); strip++) {
      const char *from =
          b->data + ((layer.k + k) * b->row_step + (s->column + strip * s->width) * b->column_step) * s->size;
      bz_pack(strip_at(s, layer, strip) + k * s->width * s->size, (int)s->width,
              (Matrix){from, b->column_step, b->row_step}, s->p->dtype, MIN(s->columns - strip * s->width, s->width),
              MIN(layer.depth - k, step));
    }
}

static Panel panel_for(const Slab *s, Layer layer, int64_t row, char *room) {
  const Product *p = s->p;
  Matrix a = {p->a.data + (row * p->a.row_step + layer.k * p->a.column_step) * s->size, p->a.row_step,
              p->a.column_step};
  if (p->columns <= FEW_COLUMNS && a.column_step == 1) return (Panel){a.data, a.row_step, 1};
  bz_pack(room, TILE_ROWS, a, p->dtype, MIN(p->rows - row, TILE_ROWS), layer.depth);
  return (Panel){room, 1, TILE_ROWS};
}

static void copy_rows(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t rows, int64_t bytes) {
  for (int64_t i = 0; i < rows; i++) memcpy(to + i * to_step, from + i * from_step, (size_t)bytes);
}

static void run_edge(const Slab *s, Layer layer, Panel a, int rows, int64_t strip, char *c) {
  int64_t bytes = MIN(s->columns - strip * s->width, s->width) * s->size, c_step = s->p->columns * s->size;
  _Alignas(64) char whole[LARGEST_TILE_BYTES] = {0};
  if (layer.k > 0) copy_rows(whole, s->width * s->size, c, c_step, rows, bytes);
  s->p->kernels->tile_in_place(rows, layer.depth, a, strip_at(s, layer, strip), s->width, whole, s->width, layer.k > 0);
  copy_rows(c, c_step, whole, s->width * s->size, rows, bytes);
}

static void run_layer(const Slab *s, Layer layer, int64_t row, int64_t first_strip, int64_t end_strip, char *room) {
  const Product *p = s->p;
  int64_t rows = MIN(p->rows - row, s->block_rows);
  Panel panels[BLOCK_TILES];
  for (int64_t i = 0; i < rows; i += TILE_ROWS)
    panels[i / TILE_ROWS] = panel_for(s, layer, row + i, room + i * layer.depth * s->size);
  for (int64_t strip = first_strip; strip < end_strip; strip++)
    for (int64_t i = 0; i < rows; i += TILE_ROWS) {
      char *c = p->c + ((row + i) * p->columns + s->column + strip * s->width) * s->size;
      if (i + TILE_ROWS <= rows && (strip + 1) * s->width <= s->columns)
        p->kernels->tile(layer.depth, panels[i / TILE_ROWS], strip_at(s, layer, strip), c, p->columns, layer.k > 0);
      else
        run_edge(s, layer, panels[i / TILE_ROWS], (int)MIN(rows - i, TILE_ROWS), strip, c);
    }
}

static void run_block(void *context, int64_t task, int worker) {
  const Slab *s = context;
  int64_t later = MAX(task - s->whole_blocks, 0), block = task - later + later / s->pieces;
  int64_t pieces = task < s->whole_blocks ? 1 : s->pieces, piece = later % pieces;
  for (int64_t down = 0; down < s->depth; down += s->layer_depth)
    run_layer(s, layer_at(s, down), block * s->block_rows, s->strips * piece / pieces, s->strips * (piece + 1) / pieces,
              s->rooms + worker * room_bytes(s->p));
}

/* Gives the number of tasks. */
static int64_t divide(Slab *s, int threads) {
  int64_t tiles = bz_ceil_div(s->p->rows, TILE_ROWS), wanted = threads > 1 ? (int64_t)threads * TASKS_PER_THREAD : 1;
  s->block_rows = MIN(MAX(tiles / wanted, BLOCK_TILES / 2), BLOCK_TILES) * TILE_ROWS;
  int64_t blocks = bz_ceil_div(s->p->rows, s->block_rows);
  s->whole_blocks = threads > 1 ? MAX(blocks - threads, 0) : blocks;
  s->pieces = MIN(MAX(bz_ceil_div(wanted, blocks), MIN(s->strips / 8, LAST_PIECES)), s->strips);
  return s->whole_blocks + (blocks - s->whole_blocks) * s->pieces;
}

void bz_gemm(const Product *product, int threads, char *memory) {
  Slab s = {product,        bz_itemsize(product->dtype),          product->kernels->tile_columns, layer_depth(product),
            .slab = memory, .rooms = memory + slab_bytes(product)};
  for (s.column = 0; s.column < product->columns; s.column += SLAB_COLUMNS) {
    s.columns = MIN(product->columns - s.column, SLAB_COLUMNS);
    s.strips = bz_ceil_div(s.columns, s.width);
    int64_t tasks = divide(&s, threads);
    for (s.k = 0; s.k < product->depth; s.k += s.depth) {
      s.depth = MIN(product->depth - s.k, slab_layers(product) * s.layer_depth);
      bz_parallel_for(threads, bz_ceil_div(s.strips, STRIPS_PER_PACKING_TASK) * bz_ceil_div(s.depth, s.layer_depth),
                      pack_strips, &s);
      bz_parallel_for(threads, tasks, run_block, &s);
    }
  }
}

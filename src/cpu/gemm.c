/* The loop nest. A slab of b is packed for all threads, and stays in the last-level cache. Each task packs a block of
 * a, which stays in the second; and one strip of the slab, in the first, serves every tile of that block. */
#include "cpu/gemm.h"

#include "base/pool.h"

#include <string.h>

enum {
  SLAB_DEPTH = 256,
  SLAB_COLUMNS = 2048,
  BLOCK_ROWS = 16 * TILE_ROWS,
  STRIPS_PER_PACKING_TASK = 8,
  TASKS_PER_THREAD = 4,
  FEW_COLUMNS = 256, /* With no more, a is read too few times to be worth packing. */
};

typedef struct {
  const Product *p;
  int64_t size; /* Of an item. */
  int64_t k, depth, column, columns, strips;
  int64_t block_rows, block_strips, column_blocks;
  char *slab, *blocks;
} Slab;

/* With very few columns, a is best read in long runs. */
static int64_t slab_depth(const Product *p) {
  int64_t deepest = p->a.column_step == 1 && p->columns <= THIN_ROWS ? 4 * SLAB_DEPTH : SLAB_DEPTH;
  return bz_ceil_div(p->depth, bz_ceil_div(p->depth, deepest));
}

static int64_t slab_bytes(const Product *p) {
  int64_t columns = bz_round_up(MIN(p->columns, SLAB_COLUMNS), p->kernels->tile_columns);
  return bz_round_up(slab_depth(p) * columns * bz_itemsize(p->dtype), 64);
}

static int64_t block_bytes(const Product *p) {
  int64_t rows = bz_round_up(MIN(p->rows, BLOCK_ROWS), TILE_ROWS);
  return bz_round_up(slab_depth(p) * rows * bz_itemsize(p->dtype), 64);
}

size_t bz_gemm_memory(const Product *product, int threads) {
  return (size_t)(slab_bytes(product) + threads * block_bytes(product));
}

static char *strip_at(const Slab *s, int64_t strip) {
  return s->slab + strip * s->depth * s->p->kernels->tile_columns * s->size;
}

/* Contiguous rows are taken a few at a time, across all the task's strips, so that they are read in order. */
static void pack_strips(void *context, int64_t task, int worker) {
  const Slab *s = context;
  const Matrix *b = &s->p->b;
  int width = s->p->kernels->tile_columns;
  int64_t end = MIN((task + 1) * STRIPS_PER_PACKING_TASK, s->strips), step = b->column_step == 1 ? 16 : s->depth;
  for (int64_t k = 0; k < s->depth; k += step)
    for (int64_t strip = task * STRIPS_PER_PACKING_TASK; strip < end; strip++) {
      const char *first = b->data + ((s->k + k) * b->row_step + (s->column + strip * width) * b->column_step) * s->size;
      bz_pack(strip_at(s, strip) + k * width * s->size, width, (Matrix){first, b->column_step, b->row_step}, s->p->dtype,
              MIN(s->columns - strip * width, width), MIN(s->depth - k, step));
    }
}

static Panel panel_for(const Slab *s, int64_t row, char *room) {
  const Product *p = s->p;
  Matrix a = {p->a.data + (row * p->a.row_step + s->k * p->a.column_step) * s->size, p->a.row_step, p->a.column_step};
  if (p->columns <= FEW_COLUMNS && a.column_step == 1 && row + TILE_ROWS <= p->rows)
    return (Panel){a.data, a.row_step, 1};
  bz_pack(room, TILE_ROWS, a, p->dtype, MIN(p->rows - row, TILE_ROWS), s->depth);
  return (Panel){room, 1, TILE_ROWS};
}

static void copy_rows(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t rows, int64_t bytes) {
  for (int64_t i = 0; i < rows; i++) memcpy(to + i * to_step, from + i * from_step, (size_t)bytes);
}

static void run_tile(const Slab *s, Panel a, int64_t row, int64_t strip) {
  const Product *p = s->p;
  int64_t width = p->kernels->tile_columns, rows = MIN(p->rows - row, TILE_ROWS),
          columns = MIN(s->columns - strip * width, width);
  char *c = p->c + (row * p->columns + s->column + strip * width) * s->size;
  if (rows == TILE_ROWS && columns == width) {
    p->kernels->tile(s->depth, a, strip_at(s, strip), c, p->columns, s->k > 0);
    return;
  }
  _Alignas(64) char whole[LARGEST_TILE_BYTES] = {0};
  if (s->k > 0) copy_rows(whole, width * s->size, c, p->columns * s->size, rows, columns * s->size);
  p->kernels->tile(s->depth, a, strip_at(s, strip), whole, width, s->k > 0);
  copy_rows(c, p->columns * s->size, whole, width * s->size, rows, columns * s->size);
}

static void run_block(void *context, int64_t task, int worker) {
  const Slab *s = context;
  int64_t row = task / s->column_blocks * s->block_rows, first_strip = task % s->column_blocks * s->block_strips;
  int64_t count = bz_ceil_div(MIN(s->p->rows - row, s->block_rows), TILE_ROWS);
  char *room = s->blocks + worker * block_bytes(s->p);
  Panel panels[BLOCK_ROWS / TILE_ROWS];
  for (int64_t i = 0; i < count; i++)
    panels[i] = panel_for(s, row + i * TILE_ROWS, room + i * TILE_ROWS * s->depth * s->size);
  for (int64_t strip = first_strip; strip < MIN(first_strip + s->block_strips, s->strips); strip++)
    for (int64_t i = 0; i < count; i++) run_tile(s, panels[i], row + i * TILE_ROWS, strip);
}

/* Splits rows first, and columns only if that leaves threads short of tasks. Gives the number of blocks. */
static int64_t divide(Slab *s, int threads) {
  int64_t wanted = threads > 1 ? (int64_t)threads * TASKS_PER_THREAD : 1, tiles = bz_ceil_div(s->p->rows, TILE_ROWS);
  int64_t row_blocks = MAX(bz_ceil_div(s->p->rows, BLOCK_ROWS), MIN(wanted, tiles / 4));
  s->block_rows = bz_ceil_div(tiles, bz_round_up(row_blocks, row_blocks > 1 ? threads : 1)) * TILE_ROWS;
  row_blocks = bz_ceil_div(s->p->rows, s->block_rows);
  s->block_strips = bz_ceil_div(s->strips, MAX(wanted / row_blocks, 1));
  s->column_blocks = bz_ceil_div(s->strips, s->block_strips);
  return row_blocks * s->column_blocks;
}

void bz_gemm(const Product *product, int threads, char *memory) {
  Slab s = {product, bz_itemsize(product->dtype), .slab = memory, .blocks = memory + slab_bytes(product)};
  for (s.column = 0; s.column < product->columns; s.column += SLAB_COLUMNS) {
    s.columns = MIN(product->columns - s.column, SLAB_COLUMNS);
    s.strips = bz_ceil_div(s.columns, product->kernels->tile_columns);
    int64_t blocks = divide(&s, threads);
    for (s.k = 0; s.k < product->depth; s.k += s.depth) {
      s.depth = MIN(product->depth - s.k, slab_depth(product));
      bz_parallel_for(threads, bz_ceil_div(s.strips, STRIPS_PER_PACKING_TASK), pack_strips, &s);
      bz_parallel_for(threads, blocks, run_block, &s);
    }
  }
}

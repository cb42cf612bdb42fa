/* A linear product of many rows. It is made transposed: the inputs are the factor that GEMM packs, and the weights, the
 * larger by far, need only decoding. */
#include "cpu/matmul/linear_methods.h"
#include "threads/pool.h"

#include <string.h>

enum { SLAB_ROWS = 256, SLAB_BYTES = 8 << 20, SLAB_DEPTH = 320, BLOCK_COLUMNS = UNPACKED_ROWS, LARGEST_GROUP = 128 };

typedef struct {
  const Linear *l;
  const CodeKernels *codes; /* Null if the inputs are floats. */
  int64_t first_row, rows;  /* Those that `inputs` holds. */
  float *inputs, *scratch;
  int64_t scratch_each;
  Doubts *doubts;
} Work;

static int64_t slab_rows(const Linear *l) {
  int64_t fitting = MIN(MAX(SLAB_BYTES / (l->depth * 4 * WIDEST_TILE), 1) * WIDEST_TILE, SLAB_ROWS);
  return MIN(bz_round_up(l->rows, WIDEST_TILE), fitting);
}

static int64_t slab_depth(const Linear *l) {
  return bz_round_up(bz_ceil_div(l->depth, bz_ceil_div(l->depth, SLAB_DEPTH)), 16);
}

/* ---- With inputs as floats ---- */

static void read_floats(float *to, const Linear *l, int64_t row, int64_t first, int64_t count) {
  if (l->unpaired)
    l->kernels->plain_pairs->copy_inputs(to, l->x[row] + first * bz_itemsize(l->x_dtype), count);
  else
    read_input(to, l, row, first, count);
}

static void pack_strip(void *context, int64_t strip, int worker) {
  const Work *work = context;
  const Linear *l = work->l;
  int width = l->gemm->tile_columns;
  int64_t count = MIN(work->rows - strip * width, width), step = slab_depth(l);
  float *widened = work->scratch + worker * work->scratch_each;
  for (int64_t k = 0; k < l->depth; k += step) {
    int64_t depth = MIN(l->depth - k, step);
    for (int64_t i = 0; i < count; i++)
      read_floats(widened + i * step, l, work->first_row + strip * width + i, k, depth);
    bz_pack((char *)(work->inputs + (strip * l->depth + k) * width), width, (Matrix){(char *)widened, step, 1}, BZ_F32,
            count, depth);
  }
}

/* Decodes the weights of some output columns, with zeros up to a whole number of tiles. */
static Panel decode_block(float *to, const Linear *l, int64_t column, int64_t columns, int64_t k, int64_t depth) {
  if (columns % TILE_ROWS) memset(to, 0, (size_t)(BLOCK_COLUMNS * depth) * sizeof(float));
  if (l->transposed) {
    (l->unpaired ? l->kernels->plain_pairs->copy_weights : l->kernels->decode)(to, depth, &l->w,
                                                                               (Patch){column, columns, k, depth});
    return (Panel){to, depth, 1};
  }
  l->kernels->decode(to, BLOCK_COLUMNS, &l->w, (Patch){k, depth, column, columns});
  return (Panel){to, 1, BLOCK_COLUMNS};
}

/* `sums` has a row for each column of the block, and a lane for each input. */
static void multiply_floats(float *sums, const Work *work, Patch block, float *weights) {
  const Linear *l = work->l;
  int64_t width = l->gemm->tile_columns, step = slab_depth(l), padded = bz_round_up(work->rows, width);
  for (int64_t k = 0; k < l->depth; k += step) {
    int64_t depth = MIN(l->depth - k, step);
    Panel all = decode_block(weights, l, block.column, block.columns, k, depth);
    for (int64_t row = 0; row < work->rows; row += width)
      for (int64_t i = 0; i < block.columns; i += TILE_ROWS)
        l->gemm->tile(depth, &(Panel){weights + i * all.row_step, all.row_step, all.depth_step},
                      work->inputs + row * l->depth + k * width, sums + i * padded + row, padded, k > 0);
  }
}

/* ---- With inputs as bytes or bfloat16, which meet the codes before those are scaled ---- */

static int64_t floats_for(const Work *work, int64_t items) { return items * work->codes->item_bytes / 4; }

static int64_t record_floats(const Work *work) {
  return floats_for(work, work->l->depth) + 2 * (work->l->depth / work->l->w.format.group);
}

static void record_strip(void *context, int64_t strip, int worker) {
  const Work *work = context;
  const Linear *l = work->l;
  int width = l->gemm->tile_columns;
  int64_t count = MIN(work->rows - strip * width, width), size = record_floats(work);
  float *widened = work->scratch + worker * work->scratch_each, *records = widened + l->depth;
  for (int64_t i = 0; i < count; i++) {
    read_input(widened, l, work->first_row + strip * width + i, 0, l->depth);
    prescale_input(widened, l, strip * width + i, work->doubts);
    work->codes->make_record(records + i * size, widened, &l->w);
  }
  bz_pack((char *)(work->inputs + strip * width * size), width, (Matrix){(char *)records, size, 1}, BZ_F32, count,
          size);
}

/* The biases meet the sums of the groups in an ordinary tile. */
static void multiply_unpacked(float *sums, const Work *work, Patch patch, const Unpacked *weights, int part) {
  const Linear *l = work->l;
  int shift = __builtin_ctz((unsigned)l->w.format.group);
  int64_t width = l->gemm->tile_columns, padded = bz_round_up(work->rows, width);
  for (int64_t row = 0; row < work->rows; row += width) {
    const float *strip = work->inputs + row * record_floats(work),
                *units = strip + (floats_for(work, l->depth) + (patch.column >> shift)) * width;
    for (int64_t i = 0; i < patch.rows; i += TILE_ROWS) {
      float *tile = sums + i * padded + row;
      if (part == 0)
        l->gemm->tile(patch.columns >> shift, &(Panel){weights->biases[i], UNPACKED_GROUPS, 1},
                      units + (l->depth >> shift) * width, tile, padded, patch.column > 0);
      work->codes->tile((CodeTile){weights, i, patch.columns, shift, strip + floats_for(work, patch.column) * width,
                                   units, tile, padded},
                        &l->w);
    }
  }
}

static void multiply_codes(float *sums, const Work *work, Patch block, float *room) {
  const Linear *l = work->l;
  int64_t passes = bz_ceil_div(l->depth * work->codes->item_bytes, UNPACKED_BYTES);
  int64_t step = bz_round_up(bz_ceil_div(l->depth, passes), LARGEST_GROUP);
  for (int64_t k = 0; k < l->depth; k += step) {
    Patch patch = {block.column, block.columns, k, MIN(l->depth - k, step)};
    for (int part = 0; part * work->codes->widest_codes < l->w.format.bits; part++) {
      work->codes->unpack((Unpacked *)room, &l->w, patch, part);
      multiply_unpacked(sums, work, patch, (Unpacked *)room, part);
    }
  }
}

/* ---- Either way ---- */

static void multiply_block(void *context, int64_t task, int worker) {
  const Work *work = context;
  const Linear *l = work->l;
  Patch block = {.column = task * BLOCK_COLUMNS, .columns = MIN(l->columns - task * BLOCK_COLUMNS, BLOCK_COLUMNS)};
  int64_t padded = bz_round_up(work->rows, l->gemm->tile_columns);
  float *sums = work->scratch + worker * work->scratch_each, *room = sums + BLOCK_COLUMNS * padded;
  (work->codes ? multiply_codes : multiply_floats)(sums, work, block, room);
  finish_sums(sums, block.columns * padded, l, work->codes || l->unpaired, work->doubts);
  bz_pack((char *)room, BLOCK_COLUMNS, (Matrix){(char *)sums, padded, 1}, BZ_F32, block.columns, work->rows);
  for (int64_t i = 0; i < work->rows; i++)
    write_output(l, work->first_row + i, block.column, room + i * BLOCK_COLUMNS, block.columns);
}

/* Scratch memory first holds a strip that is being packed, and later a block's sums and weights. */
Room bz_room_for_many(const Linear *l) {
  bool may_unpack = l->w.format.coding != CODING_PLAIN && (l->rounds || l->pairs);
  int64_t block = MAX(BLOCK_COLUMNS * MAX(slab_rows(l), slab_depth(l)), may_unpack ? (int64_t)sizeof(Unpacked) / 4 : 0);
  int64_t strip = may_unpack ? l->depth + WIDEST_TILE * l->depth * 5 / 8 + CACHE_LINE : 0;
  return (Room){slab_rows(l) * l->depth, bz_round_up(MAX(strip, BLOCK_COLUMNS * slab_rows(l) + block), 16)};
}

void bz_multiply_many(const Linear *l, const CodeKernels *codes, int threads, float *memory) {
  Room room = bz_room_for_many(l);
  Work work = {l, codes, .inputs = memory, .scratch = memory + room.inputs, .scratch_each = room.scratch_each};
  for (; work.first_row < l->rows; work.first_row += work.rows) {
    work.rows = MIN(l->rows - work.first_row, slab_rows(l));
    work.doubts = &(Doubts){.outliers = (_Atomic float[SLAB_ROWS]){0}};
    bz_parallel_for(threads, bz_ceil_div(work.rows, l->gemm->tile_columns), codes ? record_strip : pack_strip, &work);
    bz_parallel_for(threads, bz_ceil_div(l->columns, BLOCK_COLUMNS), multiply_block, &work);
    bz_refine(l->unpaired ? l->unpaired : l, work.first_row, work.rows, work.doubts, threads);
  }
}

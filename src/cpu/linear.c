/* With a few rows the work is bound by reading the weights, so they are multiplied in place. With many, the product is
 * made transposed: the inputs are the factor that GEMM packs, and the weights, the larger by far, need only decoding.
 */
#include "cpu/linear.h"

#include "base/pool.h"

#include <string.h>

enum {
  FEW_ROWS = 8,
  TASK_BYTES = 256 << 10, /* Of weights, at most, when there are few rows. */
  SMALL_SCRATCH = 8208,
  SUM_COLUMNS = 1024,
  SUM_DEPTH = 16,
  SLAB_ROWS = 256,
  SLAB_BYTES = 8 << 20,
  SLAB_DEPTH = 320,
  BLOCK_COLUMNS = UNPACKED_ROWS,
  WIDEST_STRIP = 16,
};

typedef struct {
  const Linear *l;
  int64_t first_row, rows; /* Those that `inputs` holds. */
  float *inputs, *scratch;
  int64_t scratch_each, share;
} Work;

static void read_input(float *to, const Linear *l, int64_t row, int64_t first, int64_t count) {
  Rows x = bz_plain_rows(l->x[row], l->x_dtype, l->depth, 0, l->x_step);
  l->kernels->decode(to, 0, &x, (Patch){0, 1, first, count});
}

static void write_output(const Linear *l, int64_t row, int64_t column, const float *from, int64_t count) {
  l->kernels->encode(l->y[row] + column * bz_itemsize(l->y_dtype), l->y_dtype, from, count);
}

/* ---- A few rows ---- */

static void take_dots(void *context, int64_t task, int worker) {
  const Work *work = context;
  const Linear *l = work->l;
  /* The shared scratch memory may have been another core's in the last product, and small products notice. */
  _Alignas(CACHE_LINE) float out[FEW_ROWS * DOT_STEP], own[SMALL_SCRATCH];
  float *scratch = bz_dots_scratch(l->depth) <= SMALL_SCRATCH ? own : work->scratch + worker * work->scratch_each;
  for (int64_t first = task * work->share, end = MIN(first + work->share, l->columns); first < end; first += DOT_ROWS) {
    Patch patch = {first, MIN(end - first, DOT_ROWS), 0, l->depth};
    (l->w.digits ? l->kernels->bytes->dots : l->kernels->dots)(out, &l->w, patch, work->inputs, l->rows, scratch);
    for (int64_t i = 0; i < l->rows; i++) write_output(l, i, first, out + i * DOT_STEP, patch.rows);
  }
}

static void sum_rows(void *context, int64_t task, int worker) {
  const Work *work = context;
  const Linear *l = work->l;
  float *out = work->scratch + worker * work->scratch_each, *decoded = out + l->rows * SUM_COLUMNS;
  Patch patch = {.column = task * work->share, .columns = MIN(l->columns - task * work->share, work->share)};
  for (int64_t i = 0; i < l->rows; i++) memset(out + i * SUM_COLUMNS, 0, (size_t)patch.columns * sizeof(float));
  for (; patch.row < l->depth; patch.row += SUM_DEPTH) {
    patch.rows = MIN(l->depth - patch.row, SUM_DEPTH);
    for (int64_t i = 0; i < l->rows; i++)
      l->kernels->add_rows(out + i * SUM_COLUMNS, &l->w, patch,
                           work->inputs + i * bz_arranged_length(l->depth) + patch.row, decoded);
  }
  for (int64_t i = 0; i < l->rows; i++) write_output(l, i, patch.column, out + i * SUM_COLUMNS, patch.columns);
}

static void multiply_few(Work *work, int threads) {
  const Linear *l = work->l;
  for (int64_t i = 0; i < l->rows; i++) {
    float *input = work->inputs + i * bz_arranged_length(l->depth);
    read_input(l->transposed ? work->scratch : input, l, i, 0, l->depth);
    if (l->w.digits)
      l->kernels->bytes->arrange(input, work->scratch, &l->w);
    else if (l->transposed)
      l->kernels->arrange(input, work->scratch, &l->w);
  }
  /* Each thread's tasks are few and long, since every new one has to start memory streaming again. */
  int64_t longest = l->transposed ? MAX(TASK_BYTES / MAX(l->w.row_bytes, 1), 1) : SUM_COLUMNS;
  int64_t tasks = bz_round_up(bz_ceil_div(l->columns, longest), threads);
  work->share = bz_round_up(bz_ceil_div(l->columns, tasks), l->transposed ? DOT_ROWS : 64);
  bz_parallel_for(threads, bz_ceil_div(l->columns, work->share), l->transposed ? take_dots : sum_rows, work);
}

/* ---- Many rows ---- */

static int64_t slab_rows(const Linear *l) {
  int64_t fitting = MIN(MAX(SLAB_BYTES / (l->depth * 4 * WIDEST_STRIP), 1) * WIDEST_STRIP, SLAB_ROWS);
  return MIN(bz_round_up(l->rows, WIDEST_STRIP), fitting);
}

static int64_t slab_depth(const Linear *l) {
  return bz_round_up(bz_ceil_div(l->depth, bz_ceil_div(l->depth, SLAB_DEPTH)), 16);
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
      read_input(widened + i * step, l, work->first_row + strip * width + i, k, depth);
    bz_pack((char *)(work->inputs + (strip * l->depth + k) * width), width, (Matrix){(char *)widened, step, 1}, BZ_F32,
            count, depth);
  }
}

/* Decodes the weights of some output columns, with zeros up to a whole number of tiles. */
static Panel decode_block(float *to, const Linear *l, int64_t column, int64_t columns, int64_t k, int64_t depth) {
  if (columns % TILE_ROWS) memset(to, 0, (size_t)(BLOCK_COLUMNS * depth) * sizeof(float));
  if (l->transposed) {
    l->kernels->decode(to, depth, &l->w, (Patch){column, columns, k, depth});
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
        l->gemm->tile(depth, (Panel){weights + i * all.row_step, all.row_step, all.depth_step},
                      work->inputs + row * l->depth + k * width, sums + i * padded + row, padded, k > 0);
  }
}

/* ---- The same, with inputs rounded to bytes ---- */

static int64_t record_floats(const Linear *l) { return l->depth / 4 + 2 * (l->depth / l->w.format.group); }

static void round_strip(void *context, int64_t strip, int worker) {
  const Work *work = context;
  const Linear *l = work->l;
  int64_t count = MIN(work->rows - strip * BYTE_STRIP, BYTE_STRIP), size = record_floats(l);
  float *widened = work->scratch + worker * work->scratch_each, *records = widened + l->depth;
  for (int64_t i = 0; i < count; i++) {
    read_input(widened, l, work->first_row + strip * BYTE_STRIP + i, 0, l->depth);
    l->kernels->bytes->round(records + i * size, widened, &l->w);
  }
  bz_pack((char *)(work->inputs + strip * BYTE_STRIP * size), BYTE_STRIP, (Matrix){(char *)records, size, 1}, BZ_F32,
          count, size);
}

/* The biases meet the sums of the groups in an ordinary tile. */
static void multiply_unpacked(float *sums, const Work *work, Patch patch, const Unpacked *weights, int part) {
  const Linear *l = work->l;
  int shift = __builtin_ctz((unsigned)l->w.format.group);
  int64_t padded = bz_round_up(work->rows, BYTE_STRIP);
  for (int64_t row = 0; row < work->rows; row += BYTE_STRIP) {
    const float *strip = work->inputs + row * record_floats(l),
                *units = strip + (l->depth / 4 + (patch.column >> shift)) * BYTE_STRIP;
    for (int64_t i = 0; i < patch.rows; i += TILE_ROWS) {
      float *tile = sums + i * padded + row;
      if (part == 0)
        l->gemm->tile(patch.columns >> shift, (Panel){weights->biases[i], UNPACKED_GROUPS, 1},
                      units + (l->depth >> shift) * BYTE_STRIP, tile, padded, patch.column > 0);
      l->kernels->bytes->tile(
          (ByteTile){weights, i, patch.columns, shift, strip + patch.column / 4 * BYTE_STRIP, units, tile, padded},
          &l->w);
    }
  }
}

static void multiply_bytes(float *sums, const Work *work, Patch block, float *room) {
  const Linear *l = work->l;
  for (int64_t k = 0; k < l->depth; k += UNPACKED_DEPTH) {
    Patch patch = {block.column, block.columns, k, MIN(l->depth - k, UNPACKED_DEPTH)};
    for (int part = 0; part < l->w.format.bits / 4; part++) {
      l->kernels->bytes->unpack((Unpacked *)room, &l->w, patch, part);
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
  (l->w.digits ? multiply_bytes : multiply_floats)(sums, work, block, room);
  bz_pack((char *)room, BLOCK_COLUMNS, (Matrix){(char *)sums, padded, 1}, BZ_F32, block.columns, work->rows);
  for (int64_t i = 0; i < work->rows; i++)
    write_output(l, work->first_row + i, block.column, room + i * BLOCK_COLUMNS, block.columns);
}

static void multiply_many(Work *work, int threads) {
  const Linear *l = work->l;
  for (; work->first_row < l->rows; work->first_row += work->rows) {
    work->rows = MIN(l->rows - work->first_row, slab_rows(l));
    bz_parallel_for(threads, bz_ceil_div(work->rows, l->gemm->tile_columns), l->w.digits ? round_strip : pack_strip,
                    work);
    bz_parallel_for(threads, bz_ceil_div(l->columns, BLOCK_COLUMNS), multiply_block, work);
  }
}

/* ---- Memory, in floats ---- */

static int64_t input_floats(const Linear *l) {
  return l->rows <= FEW_ROWS ? l->rows * bz_arranged_length(l->depth)
                             : MAX(slab_rows(l) * l->depth, FEW_ROWS * bz_arranged_length(l->depth));
}

static int64_t scratch_floats(const Linear *l) {
  int64_t few = l->transposed ? bz_dots_scratch(l->depth) : (FEW_ROWS + SUM_DEPTH) * (int64_t)SUM_COLUMNS;
  if (l->rows <= FEW_ROWS) return few;
  int64_t room = MAX(BLOCK_COLUMNS * MAX(slab_rows(l), slab_depth(l)), l->rounds ? (int64_t)sizeof(Unpacked) / 4 : 0);
  return MAX(MAX(few, l->rounds ? l->depth * (1 + BYTE_STRIP / 2) : 0), BLOCK_COLUMNS * slab_rows(l) + room);
}

size_t bz_linear_memory(const Linear *l, int threads) {
  return (size_t)(input_floats(l) + threads * scratch_floats(l)) * sizeof(float);
}

/* With few rows, 8-bit codes are bound by memory, and would gain nothing. */
static Digits choose_digits(const Linear *l) {
  Format f = l->w.format;
  bool few = l->rows <= FEW_ROWS, affine = f.coding == CODING_AFFINE;
  if (!l->kernels->bytes || !l->transposed || l->depth % 64 || !(f.bits == 4 || (affine && f.bits == 8 && !few)))
    return NO_DIGITS;
  return l->rounds ? ONE_BYTE : few && affine && l->x_dtype != BZ_F32 ? THREE_BYTES : NO_DIGITS;
}

void bz_linear(const Linear *linear, int threads, char *memory) {
  Linear chosen = *linear, *l = &chosen;
  l->w.digits = choose_digits(l);
  Work work = {l, .inputs = (float *)memory, .scratch = (float *)memory + input_floats(l),
               .scratch_each = scratch_floats(l)};
  (l->rows <= FEW_ROWS ? multiply_few : multiply_many)(&work, threads);
}

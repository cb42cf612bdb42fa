/* The dot products of a few packed rows of x with rows of weights, which are read in place. */
#pragma once

#include "cpu/matmul/kernels/encodings.h"

/* A kernel takes a batch of rows of weights at a time: usually AT_ONCE, and never more than MOST_AT_ONCE. */
enum { AT_ONCE = 4, MOST_AT_ONCE = DOT_SLACK };

/* Whole batches of rows. A whole vector may be read from any of their scales and biases. */
typedef struct {
  const Matrix *w;
  const char *data, *scales, *biases;
  int64_t batches, length, groups;
  int64_t row_stride, scale_stride;
} RowBlock;

/* Each case is a function of its own, so that it has all the registers to itself. */
typedef void BlockDotsFn(float *out, const RowBlock *b, const float *vectors, int64_t count);

/* ---- Plain items. Several rows of x share the widening of each. ---- */

enum { VECTORS_AT_ONCE = REGISTERS == 16 ? 3 : 4 }; /* Their sums must fit the registers. */

TEMPLATE void dot_tile(float *out, const RowBlock *b, const float *x, Encoding e, int count) {
  Floats totals[VECTORS_AT_ONCE][AT_ONCE];
  UNROLLED for (int v = 0; v < count; v++) UNROLLED for (int i = 0; i < AT_ONCE; i++) totals[v][i] = splat(0);
  int64_t x_step = bz_packed_length(b->length);
  const char *chunk = b->data, *ahead = chunk + (b->w->prefetch_offset ? b->w->prefetch_offset
                                                                       : AT_ONCE * b->row_stride + PREFETCH_BYTES);
  for (const float *end = x + b->length; x < end; chunk += chunk_bytes(e)) {
    UNROLLED for (int line = 0; line < AT_ONCE * chunk_bytes(e); line += CACHE_LINE) __builtin_prefetch(ahead + line);
    ahead += (ptrdiff_t)AT_ONCE * chunk_bytes(e);
    UNROLLED for (int j = 0; j < items_per_word(e); j++, x += LANES) UNROLLED for (int i = 0; i < AT_ONCE; i++) {
      Floats items = items_of(chunk + i * b->row_stride, j, e);
      UNROLLED for (int v = 0; v < count; v++) totals[v][i] = multiply_add(items, load(x + v * x_step), totals[v][i]);
    }
  }
  UNROLLED for (ptrdiff_t v = 0; v < count; v++) store_sums(out + v * DOT_STEP, totals[v]);
}

TEMPLATE void plain_dots_as(float *out, RowBlock b, const float *vectors, int64_t count, Encoding e) {
  int64_t x_step = bz_packed_length(b.length);
  for (const float *end = out + b.batches * AT_ONCE; out < end; out += AT_ONCE, b.data += AT_ONCE * b.row_stride) {
    int64_t v = 0;
    for (; v + VECTORS_AT_ONCE <= count; v += VECTORS_AT_ONCE)
      dot_tile(out + v * DOT_STEP, &b, vectors + v * x_step, e, VECTORS_AT_ONCE);
    if (VECTORS_AT_ONCE > 3 && count - v == 3) dot_tile(out + v * DOT_STEP, &b, vectors + v * x_step, e, 3);
    if (count - v == 2) dot_tile(out + v * DOT_STEP, &b, vectors + v * x_step, e, 2);
    if (count - v == 1) dot_tile(out + v * DOT_STEP, &b, vectors + v * x_step, e, 1);
  }
}

#define PLAIN_DOTS(name, encoding)                                                       \
  static void name(float *out, const RowBlock *b, const float *vectors, int64_t count) { \
    plain_dots_as(out, *b, vectors, count, encoding);                                    \
  }

PLAIN_DOTS(float32_dots, AS_FLOAT32)
PLAIN_DOTS(float16_dots, AS_FLOAT16)
PLAIN_DOTS(bfloat16_dots, AS_BFLOAT16)

/* ---- Codes. One loop serves every form of x, each of which has its own DotStep. ---- */

/* Between the widened scales of two rows. Each has one vector of scales, and room to read a vector from any of them. */
enum { SCALES_STEP = 2 * LANES };

/* How far a batch of rows has been read. */
typedef struct {
  const char *chunk, *ahead; /* In its first row, and where it prefetches. */
  int64_t row_stride;
  const float *x, *scales;
  int group; /* Among the widened scales. */
  const char *stored_scales;
  int64_t scale_stride;
} DotPosition;

typedef struct DotConfig DotConfig;

/* Adds the products of the next whole groups and whole chunks of each row to its total. */
typedef void DotStep(Floats *totals, DotPosition at, DotConfig m);

/* The constants of a kernel. */
struct DotConfig {
  Encoding encoding;
  int words; /* That the codes of one group fill. */
  int limbs; /* The bytes of each item of x, if those are integers (see int8.h). Otherwise 0. */
  DotStep *step;
  int rows;
  bool scales_in_place; /* The scales are bfloat16, and the step reads them as they are stored. */
  bool step_prefetches; /* The step itself prefetches the codes at `ahead`, a few lines at a time. */
  bool half;            /* The step has only half a chunk. */
};

TEMPLATE int chunks_per_step(DotConfig m) { return MAX(m.words / LANES, 1); }
TEMPLATE const float *scales_of(DotPosition at, ptrdiff_t row) { return at.scales + row * SCALES_STEP + at.group; }

TEMPLATE Floats load_groups(const Matrix *w, const char *from, Dtype dtype) {
  return dtype == BZ_U8 ? from_scale_bytes(load_extended(from), w->format.coding) : load_as(from, dtype);
}

/* For a vector of groups from `g` on, widens the batch's scales and adds its biases' terms to the totals. Doing so for
 * more rows at a time would leave memory idle meanwhile. */
TEMPLATE void begin_groups_as(Floats *totals, float *widened, const RowBlock *b, int64_t g, const float *x, DotConfig m,
                              Dtype dtype) {
  int64_t size = dtype == BZ_U8 ? 1 : size_of(dtype), step = b->scale_stride;
  const char *scales = b->scales + g * size, *biases = b->biases + g * size;
  int64_t ahead = m.rows * (step + g * size) + PREFETCH_BYTES / 8;
  Signed exists = first_lanes(b->groups - g);
  Floats sums = load(x + b->length + g),
         x_scales = m.limbs ? load(x + bz_x_scales_at(b->length) + g) * (m.encoding == AS_FP4 ? 0.5f : 1) : splat(1);
  UNROLLED for (int64_t at = 0; at < m.rows * size * LANES; at += CACHE_LINE) {
    __builtin_prefetch(b->scales + ahead + at);
    if (has_biases(m.encoding)) __builtin_prefetch(b->biases + ahead + at);
  }
  UNROLLED for (ptrdiff_t i = 0; i < m.rows; i++, scales += step, biases += step) {
    __asm__("" : "+r"(scales)); /* Or the compiler keeps a pointer for each row, and spills them. */
    __asm__("" : "+r"(biases));
    Floats scale = load_groups(b->w, scales, dtype), bias = scale * (-0.5f * FP4_OFFSET);
    if (has_biases(m.encoding)) bias = load_groups(b->w, biases, dtype);
    if (!m.scales_in_place) store(widened + i * SCALES_STEP, m.limbs ? scale * x_scales : scale);
    if (has_biases(m.encoding) || m.limbs) totals[i] = multiply_add((Floats)((Signed)bias & exists), sums, totals[i]);
  }
}

TEMPLATE void begin_groups(Floats *totals, float *widened, const RowBlock *b, int64_t g, const float *x, DotConfig m) {
  if (m.encoding == AS_FP4)
    begin_groups_as(totals, widened, b, g, x, m, BZ_U8);
  else if (m.scales_in_place || b->w->dtype == BZ_BF16)
    begin_groups_as(totals, widened, b, g, x, m, BZ_BF16);
  else if (b->w->dtype == BZ_F16)
    begin_groups_as(totals, widened, b, g, x, m, BZ_F16);
  else
    begin_groups_as(totals, widened, b, g, x, m, BZ_F32);
}

TEMPLATE void step_floats(Floats *totals, DotPosition at, DotConfig m) {
  Encoding e = m.encoding;
  Floats sums[AT_ONCE] = {{0}};
  UNROLLED for (int c = 0; c < chunks_per_step(m); c++, at.chunk += chunk_bytes(m.encoding))
      UNROLLED for (int j = 0; j < items_per_word(e); j++, at.x += LANES) UNROLLED for (int i = 0; i < AT_ONCE; i++) {
    Floats items = items_of(at.chunk + i * at.row_stride, j, e);
    sums[i] = c == 0 && j == 0 ? items * load(at.x) : multiply_add(items, load(at.x), sums[i]);
  }
  UNROLLED for (int i = 0; i < AT_ONCE; i++) totals[i] =
      multiply_add(sums[i], load_repeated(scales_of(at, i), m.words), totals[i]);
}

TEMPLATE void take_step(Floats *totals, DotPosition *at, DotConfig m) {
  int bytes = chunks_per_step(m) * chunk_bytes(m.encoding), all = m.rows * bytes / (m.half ? 2 : 1);
  if (!m.step_prefetches)
    UNROLLED for (int line = 0; line < all; line += CACHE_LINE) __builtin_prefetch(at->ahead + line);
  m.step(totals, *at, m);
  at->chunk += bytes;
  at->ahead += all;
  at->x += (ptrdiff_t)chunks_per_step(m) * LANES * items_per_word(m.encoding);
  at->group += MAX(LANES / m.words, 1);
  at->stored_scales += (ptrdiff_t)size_of(BZ_BF16) * MAX(LANES / m.words, 1);
}

TEMPLATE void take_steps(Floats *totals, DotPosition *at, const float *end, DotConfig m) {
  int items = chunks_per_step(m) * LANES * items_per_word(m.encoding);
  bool may_be_halved = m.step != step_floats && items > NARROW_RUN && m.words < LANES;
  while (end - at->x >= items) take_step(totals, at, m);
  m.half = true;
  if (may_be_halved && at->x < end) take_step(totals, at, m);
}

TEMPLATE void dot_rows(float *out, const RowBlock *b, const float *x, DotConfig m) {
  int64_t group = (int64_t)m.words * items_per_word(m.encoding);
  Floats totals[MOST_AT_ONCE], scales[MOST_AT_ONCE * SCALES_STEP / LANES];
  UNROLLED for (int i = 0; i < m.rows; i++) totals[i] = splat(0);
  DotPosition at = {.chunk = b->data,
                    .ahead = b->data + m.rows * b->row_stride + PREFETCH_BYTES,
                    .row_stride = b->row_stride,
                    .x = x,
                    .scales = (float *)scales,
                    .stored_scales = b->scales,
                    .scale_stride = b->scale_stride};
  for (int64_t g = 0; g < b->groups; g += LANES, at.group = 0) {
    begin_groups(totals, (float *)scales, b, g, x, m);
    if (!m.scales_in_place) take_steps(totals, &at, x + MIN((g + LANES) * group, b->length), m);
  }
  if (m.scales_in_place) take_steps(totals, &at, x + b->length, m);
  if (m.rows == 4) store_sums(out, totals);
#ifdef SIMD_AVX512
  if (m.rows == 8) store_eight_sums(out, totals);
#endif
}

TEMPLATE void dots_as(float *out, RowBlock b, const float *vectors, int64_t count, DotConfig m) {
  int64_t x_step = bz_packed_length(b.length);
  for (const float *end = out + b.batches * m.rows; out < end; out += m.rows) {
    for (int64_t v = 0; v < count; v++) dot_rows(out + v * DOT_STEP, &b, vectors + v * x_step, m);
    b.data += m.rows * b.row_stride;
    b.scales += m.rows * b.scale_stride;
    b.biases += m.rows * b.scale_stride;
  }
}

#define DOTS_BY(name, ...)                                                               \
  static void name(float *out, const RowBlock *b, const float *vectors, int64_t count) { \
    dots_as(out, *b, vectors, count, (DotConfig){__VA_ARGS__, .half = false});           \
  }
#define DOTS(name, encoding, words) DOTS_BY(name, encoding, words, 0, step_floats, AT_ONCE)

DOTS(affine4_by_32, AS_AFFINE4, 4)
DOTS(affine4_by_64, AS_AFFINE4, 8)
DOTS(affine4_by_128, AS_AFFINE4, 16)
DOTS(affine8_by_32, AS_AFFINE8, 8)
DOTS(affine8_by_64, AS_AFFINE8, 16)
DOTS(affine8_by_128, AS_AFFINE8, 32)
DOTS(fp4_by_16, AS_FP4, 2)
DOTS(fp4_by_32, AS_FP4, 4)

/* ---- Any patch ---- */

/* By encoding, and by the group size divided by 32. */
static BlockDotsFn *const all_dots[][5] = {
    [AS_FLOAT32] = {float32_dots},
    [AS_FLOAT16] = {float16_dots},
    [AS_BFLOAT16] = {bfloat16_dots},
    [AS_AFFINE4] = {[1] = affine4_by_32, [2] = affine4_by_64, [4] = affine4_by_128},
    [AS_AFFINE8] = {[1] = affine8_by_32, [2] = affine8_by_64, [4] = affine8_by_128},
    [AS_FP4] = {fp4_by_16, fp4_by_32},
};

/* Without biases, `biases` points at the scales, so that it is always safe to advance and to prefetch. */
static RowBlock block_at(const Matrix *w, int64_t row, int64_t batches) {
  RowBlock b = {w, w->data + row * w->row_stride, .batches = batches, .length = w->columns,
                .row_stride = w->row_stride};
  if (!bz_is_quantized(w)) return b;
  b.groups = bz_groups_per_row(w);
  b.scale_stride = bz_scale_stride(w);
  b.scales = w->scales + row * b.scale_stride;
  b.biases = (w->biases ? w->biases : w->scales) + row * b.scale_stride;
  return b;
}

static const char *padded_copy(float *to, const char *from, int64_t bytes) {
  memset((char *)to + bytes, 0, sizeof(Floats));
  return memcpy(to, from, (size_t)bytes);
}

/* A row that is left over runs as a batch of its own, with a stride of 0. The last rows of a matrix get padded copies
 * of their scales, since a kernel reads whole vectors of those. */
TEMPLATE void dots_by(BlockDotsFn *kernel, int at_once, float *out, const Matrix *w, Patch patch, const float *vectors,
                      int64_t count, float *scratch) {
  RowBlock b = block_at(w, patch.row, patch.rows / at_once);
  while (b.groups && b.batches && (w->rows - patch.row - b.batches * at_once) * b.groups < LANES) b.batches--;
  kernel(out, &b, vectors, count);
  for (int64_t row = b.batches * at_once, taken; row < patch.rows; row += taken) {
    taken = patch.rows - row < at_once ? 1 : at_once;
    b = block_at(w, patch.row + row, 1);
    if (b.groups) {
      b.scales = padded_copy(scratch, b.scales, taken * b.scale_stride);
      b.biases = padded_copy(scratch + 2 * w->columns, b.biases, taken * b.scale_stride);
    }
    if (taken == 1) b.row_stride = b.scale_stride = 0;
    kernel(out + row, &b, vectors, count);
  }
}

/* Decodes a batch of rows at a time. */
static void dots_of_decoded(float *out, const Matrix *w, Patch patch, const float *vectors, int64_t count,
                            float *scratch) {
  int64_t whole = w->columns - w->columns % LANES;
  Matrix decoded = bz_float_matrix(scratch, AT_ONCE, whole, w->columns);
  for (int64_t first = 0; first < patch.rows; first += AT_ONCE) {
    int64_t rows = MIN(patch.rows - first, AT_ONCE);
    decode(scratch, w->columns, w, (Patch){patch.row + first, rows, 0, w->columns});
    for (int64_t v = 0; v < count; v++) {
      const float *x = vectors + v * bz_packed_length(w->columns);
      float *sums = out + v * DOT_STEP + first;
      dots_by(float32_dots, AT_ONCE, sums, &decoded, (Patch){.rows = rows}, x, 1, scratch);
      for (int64_t i = 0; i < rows; i++)
        for (int64_t k = whole; k < w->columns; k++) sums[i] += scratch[i * w->columns + k] * x[k];
    }
  }
}

static void dots(float *out, const Matrix *w, Patch patch, const float *vectors, int64_t count, float *scratch) {
  Encoding e = encoding_of(w);
  if (e == AS_DECODED)
    dots_of_decoded(out, w, patch, vectors, count, scratch);
  else
    dots_by(all_dots[e][w->format.group / 32], AT_ONCE, out, w, patch, vectors, count, scratch);
}

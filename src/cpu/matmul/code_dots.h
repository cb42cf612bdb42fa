/* Dot products with rows of codes. One loop serves every form of the vector, each of which has its own Step. */
#pragma once

#include "cpu/matmul/digits.h"
#include "cpu/matmul/readings.h"

/* From one row's widened scales to the next's. Each has a vector of them, and a whole one may be read from any. */
enum { SCALES_STEP = 2 * LANES };

/* How far a turn has come. */
typedef struct {
  const char *chunk, *ahead; /* In its first row, and where it asks for memory. */
  int64_t row_bytes;
  const float *x, *scales;
  int group; /* Among the widened scales. */
  const char *stored_scales;
  int64_t scale_bytes;
} Progress;

typedef struct Method Method;

/* Adds the products of the next whole groups and whole chunks of each row to its total. */
typedef void Step(Floats *totals, Progress at, Method m);

/* The constants of a kernel. */
struct Method {
  Reading reading;
  int words; /* That a group spans. */
  Digits digits;
  Step *step;
  int rows;
  bool scales_in_place; /* They are bfloat16, and the step reads them as they are stored. */
  bool step_prefetches; /* The codes at `ahead`, a few lines at a time. */
  bool half;            /* The step has only half a chunk. */
};

TEMPLATE int chunks_per_step(Method m) { return MAX(m.words / LANES, 1); }
TEMPLATE const float *scales_of(Progress at, ptrdiff_t row) { return at.scales + row * SCALES_STEP + at.group; }

TEMPLATE Floats load_groups(const Rows *w, const char *from, Dtype dtype) {
  return dtype == BZ_U8 ? from_scale_bytes(load_extended(from), w->format.coding) : load_as(from, dtype);
}

/* Widens the scales of a vector of groups from `g` on, and adds what their biases give. Doing so for more rows at a
 * time would leave memory idle meanwhile. */
TEMPLATE void begin_groups_as(Floats *totals, float *widened, const Block *b, int64_t g, const float *x, Method m,
                              Dtype dtype) {
  int64_t size = dtype == BZ_U8 ? 1 : size_of(dtype), step = b->scale_bytes;
  const char *scales = b->scales + g * size, *biases = b->biases + g * size;
  int64_t ahead = m.rows * (step + g * size) + PREFETCH_BYTES / 8;
  Signed exists = (Signed)LANE_NUMBERS < (int32_t)(b->groups - g);
  Floats sums = load(x + b->length + g),
         units = m.digits ? load(x + bz_units_at(b->length) + g) * (m.reading == AS_FP4 ? 0.5f : 1) : splat(1);
  UNROLLED for (int64_t at = 0; at < m.rows * size * LANES; at += CACHE_LINE) {
    __builtin_prefetch(b->scales + ahead + at);
    if (has_biases(m.reading)) __builtin_prefetch(b->biases + ahead + at);
  }
  UNROLLED for (ptrdiff_t i = 0; i < m.rows; i++, scales += step, biases += step) {
    __asm__("" : "+r"(scales)); /* Or the compiler keeps a pointer for each row, and spills them. */
    __asm__("" : "+r"(biases));
    Floats scale = load_groups(b->w, scales, dtype), bias = scale * (-0.5f * FP4_OFFSET);
    if (has_biases(m.reading)) bias = load_groups(b->w, biases, dtype);
    if (!m.scales_in_place) store(widened + i * SCALES_STEP, m.digits ? scale * units : scale);
    if (has_biases(m.reading) || m.digits) totals[i] = multiply_add((Floats)((Signed)bias & exists), sums, totals[i]);
  }
}

TEMPLATE void begin_groups(Floats *totals, float *widened, const Block *b, int64_t g, const float *x, Method m) {
  if (m.reading == AS_FP4)
    begin_groups_as(totals, widened, b, g, x, m, BZ_U8);
  else if (m.scales_in_place || b->w->dtype == BZ_BF16)
    begin_groups_as(totals, widened, b, g, x, m, BZ_BF16);
  else if (b->w->dtype == BZ_F16)
    begin_groups_as(totals, widened, b, g, x, m, BZ_F16);
  else
    begin_groups_as(totals, widened, b, g, x, m, BZ_F32);
}

TEMPLATE void step_in_floats(Floats *totals, Progress at, Method m) {
  Reading r = m.reading;
  Floats sums[AT_ONCE] = {{0}};
  UNROLLED for (int c = 0; c < chunks_per_step(m); c++, at.chunk += chunk_bytes(m.reading))
      UNROLLED for (int j = 0; j < items_per_word(r); j++, at.x += LANES) UNROLLED for (int i = 0; i < AT_ONCE; i++) {
    Floats items = items_of(at.chunk + i * at.row_bytes, j, r);
    sums[i] = c == 0 && j == 0 ? items * load(at.x) : multiply_add(items, load(at.x), sums[i]);
  }
  UNROLLED for (int i = 0; i < AT_ONCE; i++) totals[i] =
      multiply_add(sums[i], load_repeated(scales_of(at, i), m.words), totals[i]);
}

TEMPLATE void take_step(Floats *totals, Progress *at, Method m) {
  int bytes = chunks_per_step(m) * chunk_bytes(m.reading), all = m.rows * bytes / (m.half ? 2 : 1);
  if (!m.step_prefetches)
    UNROLLED for (int line = 0; line < all; line += CACHE_LINE) __builtin_prefetch(at->ahead + line);
  m.step(totals, *at, m);
  at->chunk += bytes;
  at->ahead += all;
  at->x += (ptrdiff_t)chunks_per_step(m) * LANES * items_per_word(m.reading);
  at->group += MAX(LANES / m.words, 1);
  at->stored_scales += (ptrdiff_t)size_of(BZ_BF16) * MAX(LANES / m.words, 1);
}

TEMPLATE void take_steps(Floats *totals, Progress *at, const float *end, Method m) {
  int items = chunks_per_step(m) * LANES * items_per_word(m.reading);
  bool may_be_halved = m.step != step_in_floats && items > DIGIT_RUN && m.words < LANES;
  while (end - at->x >= items) take_step(totals, at, m);
  m.half = true;
  if (may_be_halved && at->x < end) take_step(totals, at, m);
}

TEMPLATE void dot_rows(float *out, const Block *b, const float *x, Method m) {
  int64_t group = (int64_t)m.words * items_per_word(m.reading);
  Floats totals[MOST_AT_ONCE], scales[MOST_AT_ONCE * SCALES_STEP / LANES];
  UNROLLED for (int i = 0; i < m.rows; i++) totals[i] = splat(0);
  Progress at = {.chunk = b->data,
                 .ahead = b->data + m.rows * b->row_bytes + PREFETCH_BYTES,
                 .row_bytes = b->row_bytes,
                 .x = x,
                 .scales = (float *)scales,
                 .stored_scales = b->scales,
                 .scale_bytes = b->scale_bytes};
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

TEMPLATE void dots_as(float *out, Block b, const float *vectors, int64_t count, Method m) {
  int64_t room = bz_arranged_length(b.length);
  for (const float *end = out + b.turns * m.rows; out < end; out += m.rows) {
    for (int64_t v = 0; v < count; v++) dot_rows(out + v * DOT_STEP, &b, vectors + v * room, m);
    b.data += m.rows * b.row_bytes;
    b.scales += m.rows * b.scale_bytes;
    b.biases += m.rows * b.scale_bytes;
  }
}

#define DOTS_BY(name, ...)                                                            \
  static void name(float *out, const Block *b, const float *vectors, int64_t count) { \
    dots_as(out, *b, vectors, count, (Method){__VA_ARGS__, .half = false});           \
  }
#define DOTS(name, reading, words) DOTS_BY(name, reading, words, NO_DIGITS, step_in_floats, AT_ONCE)

DOTS(affine4_by_32, AS_AFFINE4, 4)
DOTS(affine4_by_64, AS_AFFINE4, 8)
DOTS(affine4_by_128, AS_AFFINE4, 16)
DOTS(affine8_by_32, AS_AFFINE8, 8)
DOTS(affine8_by_64, AS_AFFINE8, 16)
DOTS(affine8_by_128, AS_AFFINE8, 32)
DOTS(fp4_by_16, AS_FP4, 2)
DOTS(fp4_by_32, AS_FP4, 4)

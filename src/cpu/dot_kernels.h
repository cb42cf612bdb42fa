/* The kernels that multiply a few vectors by stored rows, which they read in place.
 *
 * A chunk of a row is a vector of 32-bit words, and a word may hold several items. Putting those in order would cost
 * more than multiplying them. So the vector is rearranged instead, once: item j of every word comes out with one mask,
 * and whatever power of two that leaves on it has been divided out of the vector. */
#pragma once

#include "cpu/decode_kernels.h"
#include "cpu/digits.h"

typedef enum { AS_DECODED, AS_FLOAT32, AS_FLOAT16, AS_BFLOAT16, AS_AFFINE4, AS_AFFINE8, AS_FP4 } Reading;

/* How many rows most kernels take at a turn, and how many any does. */
enum { AT_ONCE = 4, MOST_AT_ONCE = DOT_STEP - DOT_ROWS };

TEMPLATE int items_per_word(Reading r) {
  return r == AS_AFFINE4 || r == AS_FP4 ? 8 : r == AS_AFFINE8 ? 4 : r == AS_BFLOAT16 ? 2 : 1;
}
TEMPLATE bool has_biases(Reading r) { return r == AS_AFFINE4 || r == AS_AFFINE8; }

/* Whatever the rows' length. */
static Reading reading_of_format(const Rows *w) {
  Format f = w->format;
  Reading r = AS_DECODED;
  if (f.coding == CODING_PLAIN && w->step == 1)
    r = w->dtype == BZ_BF16 ? AS_BFLOAT16 : w->dtype == BZ_F16 ? AS_FLOAT16 : AS_FLOAT32;
  if (f.coding != CODING_PLAIN && f.bits == 4) r = f.coding == CODING_AFFINE ? AS_AFFINE4 : AS_FP4;
  if (f.coding == CODING_AFFINE && f.bits == 8) r = AS_AFFINE8;
  return r;
}

static bool has_whole_chunks(const Rows *w) {
  return w->length % (LANES * (int64_t)items_per_word(reading_of_format(w))) == 0;
}
static Reading reading_of(const Rows *w) { return has_whole_chunks(w) ? reading_of_format(w) : AS_DECODED; }

/* ---- Items, and the vector that meets them ---- */

TEMPLATE Words raised_e2m1(Words codes) {
  static const int8_t raised[] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
  return look_up_bytes(codes, raised);
}

/* Item j of each word of a chunk, times `factor_of` it. */
TEMPLATE Floats items_of(const char *chunk, int j, Reading r) {
  static const int8_t doubled_e2m1[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  if (r == AS_FLOAT32 || r == AS_FLOAT16) return load_as(chunk, r == AS_FLOAT16 ? BZ_F16 : BZ_F32);
  Words w = load_words(chunk);
  if (r == AS_BFLOAT16) return (Floats)(j ? w & 0xffff0000 : w << 16);
  if (r == AS_FP4) return to_floats(byte_on_top(look_up_bytes(w >> j % 2 * 4 & 0x0f0f0f0f, doubled_e2m1), j / 2));
  int bits = 32 / items_per_word(r);
  return to_floats(j == items_per_word(r) - 1 ? w >> (32 - bits) : w & ((1u << bits) - 1) << j * bits);
}

TEMPLATE float factor_of(int j, Reading r) {
  if (r == AS_FP4) return 0x1p25f;
  return has_biases(r) && j < items_per_word(r) - 1 ? (float)(1 << j * (32 / items_per_word(r))) : 1;
}

TEMPLATE void arrange_as(float *to, const float *from, int64_t length, Reading r) {
  int64_t n = items_per_word(r);
  for (const float *end = from + length; from < end; from += LANES * n)
    UNROLLED for (int j = 0; j < n; j++, to += LANES) store(to, load_every(from + j, n) * (1 / factor_of(j, r)));
}

/* What the biases multiply, and then zeros up to a whole vector. */
static void sum_groups(float *to, const float *from, int64_t length, int group) {
  for (const float *end = from + length; from < end; to++) {
    Floats sums = {0};
    for (int i = 0; i < group; i += LANES, from += LANES) sums += load(from);
    store(to, (Floats){sum_lanes(sums)});
  }
}

static void arrange(float *to, float *from, const Rows *w) {
  Reading r = reading_of(w);
  switch (r) {
  case AS_BFLOAT16: arrange_as(to, from, w->length, AS_BFLOAT16); break;
  case AS_AFFINE4: arrange_as(to, from, w->length, AS_AFFINE4); break;
  case AS_AFFINE8: arrange_as(to, from, w->length, AS_AFFINE8); break;
  case AS_FP4: arrange_as(to, from, w->length, AS_FP4); break;
  default: memcpy(to, from, (size_t)w->length * sizeof(float));
  }
  if (has_biases(r)) sum_groups(to + w->length, from, w->length, w->format.group);
}

/* ---- Dot products ---- */

/* Rows, which are taken a few at a turn. A whole vector may be read from any of their scales and biases. */
typedef struct {
  const Rows *w;
  const char *data, *scales, *biases;
  int64_t turns, length, groups;
  int64_t row_bytes, scale_bytes; /* From one row to the next. */
} Block;

/* From one row's widened scales to the next's. Each has a vector of them, and a whole one may be read from any. */
enum { SCALES_STEP = 2 * LANES };

/* How far a turn has come. */
typedef struct {
  const char *chunk, *ahead; /* In its first row, and where it asks for memory. */
  int64_t row_bytes;
  const float *x, *scales;
  int group; /* Among the widened scales. */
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
  bool only_bfloat16; /* Of affine scales. */
  bool half;          /* The step has only half a chunk. */
};

TEMPLATE int chunk_bytes(Method m) { return LANES * (m.reading == AS_FLOAT16 ? 2 : 4); }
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
    __asm__("" : "+r"(scales), "+r"(biases)); /* Or the compiler keeps a pointer for each row, and spills them. */
    Floats scale = load_groups(b->w, scales, dtype), bias = scale * (-0.5f * FP4_OFFSET);
    if (has_biases(m.reading)) bias = load_groups(b->w, biases, dtype);
    store(widened + i * SCALES_STEP, m.digits ? scale * units : scale);
    if (has_biases(m.reading) || m.digits) totals[i] = multiply_add((Floats)((Signed)bias & exists), sums, totals[i]);
  }
}

TEMPLATE void begin_groups(Floats *totals, float *widened, const Block *b, int64_t g, const float *x, Method m) {
  if (m.reading == AS_FP4)
    begin_groups_as(totals, widened, b, g, x, m, BZ_U8);
  else if (m.only_bfloat16 || b->w->dtype == BZ_BF16)
    begin_groups_as(totals, widened, b, g, x, m, BZ_BF16);
  else if (b->w->dtype == BZ_F16)
    begin_groups_as(totals, widened, b, g, x, m, BZ_F16);
  else
    begin_groups_as(totals, widened, b, g, x, m, BZ_F32);
}

TEMPLATE void step_in_floats(Floats *totals, Progress at, Method m) {
  Reading r = m.reading;
  bool scaled = r >= AS_AFFINE4;
  Floats own[AT_ONCE], *sums = scaled ? own : totals;
  UNROLLED for (int c = 0; c < chunks_per_step(m); c++, at.chunk += chunk_bytes(m))
      UNROLLED for (int j = 0; j < items_per_word(r); j++, at.x += LANES) UNROLLED for (int i = 0; i < AT_ONCE; i++) {
    Floats items = items_of(at.chunk + i * at.row_bytes, j, r);
    sums[i] = scaled && c == 0 && j == 0 ? items * load(at.x) : multiply_add(items, load(at.x), sums[i]);
  }
  UNROLLED for (int i = 0; scaled && i < AT_ONCE; i++) totals[i] =
      multiply_add(sums[i], load_repeated(scales_of(at, i), m.words), totals[i]);
}

TEMPLATE void take_step(Floats *totals, Progress *at, Method m) {
  int bytes = chunks_per_step(m) * chunk_bytes(m), all = m.rows * bytes / (m.half ? 2 : 1);
  UNROLLED for (int line = 0; line < all; line += CACHE_LINE) __builtin_prefetch(at->ahead + line);
  m.step(totals, *at, m);
  at->chunk += bytes;
  at->ahead += all;
  at->x += (ptrdiff_t)chunks_per_step(m) * LANES * items_per_word(m.reading);
  at->group += MAX(LANES / m.words, 1);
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
  Progress at = {b->data, b->data + m.rows * b->row_bytes + PREFETCH_BYTES, b->row_bytes, x, (float *)scales, 0};
  if (m.reading < AS_AFFINE4) take_steps(totals, &at, x + b->length, m);
  for (int64_t g = 0; m.reading >= AS_AFFINE4 && g < b->groups; g += LANES, at.group = 0) {
    begin_groups(totals, (float *)scales, b, g, x, m);
    take_steps(totals, &at, x + MIN((g + LANES) * group, b->length), m);
  }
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
    if (m.reading >= AS_AFFINE4) b.scales += m.rows * b.scale_bytes, b.biases += m.rows * b.scale_bytes;
  }
}

/* A function for each case, so that each has all the registers to itself. */
typedef void Dots(float *out, const Block *b, const float *vectors, int64_t count);
#define DOTS_BY(name, ...)                                                            \
  static void name(float *out, const Block *b, const float *vectors, int64_t count) { \
    dots_as(out, *b, vectors, count, (Method){__VA_ARGS__, .half = false});           \
  }
#define DOTS(name, reading, words) DOTS_BY(name, reading, words, NO_DIGITS, step_in_floats, AT_ONCE)

DOTS(float32_dots, AS_FLOAT32, LANES)
DOTS(float16_dots, AS_FLOAT16, LANES)
DOTS(bfloat16_dots, AS_BFLOAT16, LANES)
DOTS(affine4_by_32, AS_AFFINE4, 4)
DOTS(affine4_by_64, AS_AFFINE4, 8)
DOTS(affine4_by_128, AS_AFFINE4, 16)
DOTS(affine8_by_32, AS_AFFINE8, 8)
DOTS(affine8_by_64, AS_AFFINE8, 16)
DOTS(affine8_by_128, AS_AFFINE8, 32)
DOTS(fp4_by_16, AS_FP4, 2)
DOTS(fp4_by_32, AS_FP4, 4)

/* By reading, and by the group size over 32. */
static Dots *const all_dots[][5] = {
    [AS_FLOAT32] = {float32_dots},
    [AS_FLOAT16] = {float16_dots},
    [AS_BFLOAT16] = {bfloat16_dots},
    [AS_AFFINE4] = {[1] = affine4_by_32, [2] = affine4_by_64, [4] = affine4_by_128},
    [AS_AFFINE8] = {[1] = affine8_by_32, [2] = affine8_by_64, [4] = affine8_by_128},
    [AS_FP4] = {fp4_by_16, fp4_by_32},
};

/* Without biases, the scales stand in for them. */
static Block block_at(const Rows *w, int64_t row, int64_t turns) {
  Block b = {w, w->data + row * w->row_bytes, .turns = turns, .length = w->length, .row_bytes = w->row_bytes};
  if (w->format.coding == CODING_PLAIN) return b;
  b.groups = w->length >> __builtin_ctz((unsigned)w->format.group);
  b.scale_bytes = bz_scale_bytes(w);
  b.scales = w->scales + row * b.scale_bytes;
  b.biases = (w->biases ? w->biases : w->scales) + row * b.scale_bytes;
  return b;
}

static const char *padded_copy(float *to, const char *from, int64_t bytes) {
  memset((char *)to + bytes, 0, sizeof(Floats));
  return memcpy(to, from, (size_t)bytes);
}

/* Rows that do not fill a turn each fill one with themselves. The last of a matrix need copies of their scales. */
TEMPLATE void dots_by(Dots *kernel, int at_once, float *out, const Rows *w, Patch patch, const float *vectors,
                      int64_t count, float *scratch) {
  Block b = block_at(w, patch.row, patch.rows / at_once);
  while (b.groups && b.turns && (w->count - patch.row - b.turns * at_once) * b.groups < LANES) b.turns--;
  kernel(out, &b, vectors, count);
  for (int64_t row = b.turns * at_once, taken; row < patch.rows; row += taken) {
    taken = patch.rows - row < at_once ? 1 : at_once;
    b = block_at(w, patch.row + row, 1);
    if (b.groups) {
      b.scales = padded_copy(scratch, b.scales, taken * b.scale_bytes);
      b.biases = padded_copy(scratch + 2 * w->length, b.biases, taken * b.scale_bytes);
    }
    if (taken == 1) b.row_bytes = b.scale_bytes = 0;
    kernel(out + row, &b, vectors, count);
  }
}

/* For any other rows: they are decoded a few at a time. */
static void dots_of_decoded(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count,
                            float *scratch) {
  int64_t whole = w->length - w->length % LANES;
  Rows decoded = bz_plain_rows(scratch, BZ_F32, whole, w->length, 1);
  for (int64_t first = 0; first < patch.rows; first += AT_ONCE) {
    int64_t rows = MIN(patch.rows - first, AT_ONCE);
    decode(scratch, w->length, w, (Patch){patch.row + first, rows, 0, w->length});
    for (int64_t v = 0; v < count; v++) {
      const float *x = vectors + v * bz_arranged_length(w->length);
      float *sums = out + v * DOT_STEP + first;
      dots_by(float32_dots, AT_ONCE, sums, &decoded, (Patch){.rows = rows}, x, 1, scratch);
      for (int64_t i = 0; i < rows; i++)
        for (int64_t k = whole; k < w->length; k++) sums[i] += scratch[i * w->length + k] * x[k];
    }
  }
}

static void dots(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count, float *scratch) {
  Reading r = reading_of(w);
  if (r == AS_DECODED)
    dots_of_decoded(out, w, patch, vectors, count, scratch);
  else
    dots_by(all_dots[r][w->format.group / 32], AT_ONCE, out, w, patch, vectors, count, scratch);
}

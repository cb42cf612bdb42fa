/* The kernels that multiply a few vectors by stored rows, which they read in place.
 *
 * A chunk of a row is a vector of 32-bit words, and a word may hold several items. Putting those in order would cost
 * more than multiplying them. So the vector is rearranged instead, once: item j of every word comes out with one mask,
 * and whatever power of two that leaves on it has been divided out of the vector. */
#pragma once

#include "cpu/decode_kernels.h"

typedef enum { AS_DECODED, AS_FLOAT32, AS_FLOAT16, AS_BFLOAT16, AS_AFFINE4, AS_AFFINE8, AS_FP4 } Reading;

enum { AT_ONCE = 4, PREFETCH_BYTES = 2048 };

TEMPLATE int items_per_word(Reading r) {
  return r == AS_AFFINE4 || r == AS_FP4 ? 8 : r == AS_AFFINE8 ? 4 : r == AS_BFLOAT16 ? 2 : 1;
}
TEMPLATE bool has_biases(Reading r) { return r == AS_AFFINE4 || r == AS_AFFINE8; }
TEMPLATE int chunk_bytes(Reading r) { return LANES * (r == AS_FLOAT16 ? 2 : 4); }

static Reading reading_of(const Rows *w) {
  Format f = w->format;
  Reading r = AS_DECODED;
  if (f.coding == CODING_PLAIN && w->step == 1)
    r = w->dtype == BZ_BF16 ? AS_BFLOAT16 : w->dtype == BZ_F16 ? AS_FLOAT16 : AS_FLOAT32;
  if (f.coding != CODING_PLAIN && f.bits == 4) r = f.coding == CODING_AFFINE ? AS_AFFINE4 : AS_FP4;
  if (f.coding == CODING_AFFINE && f.bits == 8) r = AS_AFFINE8;
  return w->length % (LANES * (int64_t)items_per_word(r)) ? AS_DECODED : r;
}

/* ---- Items, and the vector that meets them ---- */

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

static void arrange(float *to, const float *from, const Rows *w) {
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

/* The steps lead from one row to the next. */
typedef struct {
  const Rows *w;
  const char *data;
  int64_t rows, length, row_bytes;
  int64_t first_group, groups, group_step; /* Counted through all the rows. */
  float *scales;                           /* Room for those of AT_ONCE rows. */
} Block;

/* Adds the products of one chunk of each row to `sums`, or starts them. */
typedef void AddChunks(Floats *sums, bool starts, const char *chunk, int64_t row_bytes, const float *x, Reading r,
                       Digits digits);

/* The constants of a kernel. */
typedef struct {
  Reading reading;
  int words; /* That a group spans. */
  Digits digits;
  AddChunks *add_chunks;
} Method;

enum { FP4_OFFSET = 12 }; /* See raised_e2m1. */

/* A vector is followed by the sum of each group, and then by each group's unit, if it has digits. */
TEMPLATE int64_t units_at(int64_t length) { return length + length / 8 + LANES; }

/* A vector of scales or biases. They may run on into the next row, but not past the last. */
TEMPLATE Floats load_groups(const Rows *w, const char *all, int64_t first, int64_t total, Dtype dtype) {
  int size = dtype == BZ_U8 ? 1 : size_of(dtype);
  char last[sizeof(Floats)];
  const char *from = all + first * size;
  if (__builtin_expect(first + LANES > total, 0)) {
    for (int64_t i = 0; i < (int64_t)LANES * size; i++) last[i] = i < (total - first) * size ? from[i] : 0;
    from = last;
  }
  return dtype == BZ_U8 ? from_scale_bytes(load_extended(from), w->format.coding) : load_as(from, dtype);
}

/* Widens the rows' scales, and starts their totals from the biases. Doing so for more rows at a time would leave memory
 * idle meanwhile. */
TEMPLATE void begin_rows_as(Floats *totals, const Block *b, const float *x, Method m, Dtype dtype) {
  const Rows *w = b->w;
  const char *scales = w->scales, *biases = w->biases;
  int64_t total = w->count * b->groups,
          ahead = (b->first_group + 3 * AT_ONCE * b->groups + 64) * (dtype == BZ_U8 ? 1 : size_of(dtype));
  for (int64_t g = 0; g < b->groups; g += LANES, ahead += AT_ONCE * LANES * (dtype == BZ_U8 ? 1 : size_of(dtype))) {
    Words own = (Words)((Signed)LANE_NUMBERS < (int32_t)(b->groups - g));
    __builtin_prefetch(scales + ahead);
    if (has_biases(m.reading)) __builtin_prefetch(biases + ahead);
    UNROLLED for (int i = 0; i < AT_ONCE; i++) {
      int64_t first = b->first_group + i * b->group_step + g;
      Floats scale = load_groups(w, scales, first, total, dtype), bias = scale * (-0.5f * FP4_OFFSET);
      if (has_biases(m.reading)) bias = load_groups(w, biases, first, total, dtype);
      if (m.digits) scale *= load(x + units_at(b->length) + g) * (m.reading == AS_FP4 ? 0.5f : 1);
      store(b->scales + g * AT_ONCE + (ptrdiff_t)i * LANES, scale);
      if (has_biases(m.reading) || m.digits)
        totals[i] = multiply_add((Floats)((Words)bias & own), load(x + b->length + g), totals[i]);
    }
  }
}

TEMPLATE void begin_rows(Floats *totals, const Block *b, const float *x, Method m) {
  if (m.reading == AS_FP4)
    begin_rows_as(totals, b, x, m, BZ_U8);
  else if (b->w->dtype == BZ_BF16)
    begin_rows_as(totals, b, x, m, BZ_BF16);
  else if (b->w->dtype == BZ_F16)
    begin_rows_as(totals, b, x, m, BZ_F16);
  else
    begin_rows_as(totals, b, x, m, BZ_F32);
}

TEMPLATE void add_chunks(Floats *sums, bool starts, const char *chunk, int64_t row_bytes, const float *x, Reading r,
                         Digits digits) {
  UNROLLED for (int j = 0; j < items_per_word(r); j++) {
    UNROLLED for (int i = 0; i < AT_ONCE; i++) {
      Floats items = items_of(chunk + i * row_bytes, j, r), vector = load(x + (ptrdiff_t)j * LANES);
      sums[i] = starts && j == 0 ? items * vector : multiply_add(items, vector, sums[i]);
    }
  }
}

/* The block's first AT_ONCE rows. Each step takes whole groups and whole chunks. */
TEMPLATE void dot_rows(float *out, const Block *b, const float *x, Method m) {
  Reading r = m.reading;
  const char *chunk = b->data, *ahead = chunk + AT_ONCE * b->row_bytes + PREFETCH_BYTES;
  const float *end = x + b->length;
  int64_t row_bytes = b->row_bytes;
  int stride = MIN(AT_ONCE * chunk_bytes(r), CACHE_LINE);
  bool scaled = r >= AS_AFFINE4;
  Floats totals[AT_ONCE] = {{0}}, sums[AT_ONCE];
  if (scaled) begin_rows(totals, b, x, m);
  for (size_t g = 0; x < end; g += (size_t)MAX(LANES / m.words, 1)) {
    UNROLLED for (int word = 0; word < m.words; word += LANES) {
      for (int line = 0; line < AT_ONCE * chunk_bytes(r); line += stride, ahead += stride) __builtin_prefetch(ahead);
      m.add_chunks(scaled ? sums : totals, scaled && word == 0, chunk, row_bytes, x, r, m.digits);
      chunk += chunk_bytes(r);
      x += (ptrdiff_t)LANES * items_per_word(r);
    }
    if (!scaled) continue;
    const float *scales = b->scales + g / LANES * LANES * AT_ONCE + g % LANES;
    UNROLLED for (ptrdiff_t i = 0; i < AT_ONCE; i++) totals[i] =
        multiply_add(sums[i], load_repeated(scales + i * LANES, m.words), totals[i]);
  }
  store_sums(out, totals);
}

/* Rows that do not fill a turn are each taken AT_ONCE times over. */
TEMPLATE void dots_as(float *out, Block b, const float *vectors, int64_t count, Method m) {
  int64_t room = bz_arranged_length(b.length);
  for (int64_t row = 0, taken; row < b.rows; row += taken) {
    taken = b.rows - row < AT_ONCE ? 1 : AT_ONCE;
    Block turn = b;
    turn.data += row * b.row_bytes;
    turn.first_group += row * b.groups;
    if (taken == 1) turn.row_bytes = turn.group_step = 0;
    for (int64_t v = 0; v < count; v++) dot_rows(out + v * DOT_STEP + row, &turn, vectors + v * room, m);
  }
}

/* A function for each case, so that each has all the registers to itself. */
typedef void Dots(float *out, const Block *b, const float *vectors, int64_t count);
#define DOTS(name, reading, words)                                                     \
  static void name(float *out, const Block *b, const float *vectors, int64_t count) {  \
    dots_as(out, *b, vectors, count, (Method){reading, words, NO_DIGITS, add_chunks}); \
  }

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

/* For any other rows: they are decoded a few at a time. */
static void dots_of_decoded(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count,
                            float *scratch) {
  int64_t whole = w->length - w->length % LANES;
  for (int64_t first = 0; first < patch.rows; first += AT_ONCE) {
    Block b = {w, (char *)scratch, .rows = MIN(patch.rows - first, AT_ONCE), .row_bytes = w->length * 4,
               .length = whole};
    decode(scratch, w->length, w, (Patch){patch.row + first, b.rows, 0, w->length});
    for (int64_t v = 0; v < count; v++) {
      const float *x = vectors + v * bz_arranged_length(w->length);
      float *sums = out + v * DOT_STEP + first;
      float32_dots(sums, &b, x, 1);
      for (int64_t i = 0; i < b.rows; i++)
        for (int64_t k = whole; k < w->length; k++) sums[i] += scratch[i * w->length + k] * x[k];
    }
  }
}

static Block block_of(const Rows *w, Patch patch, float *scratch) {
  int64_t groups = w->format.group ? w->length >> __builtin_ctz((unsigned)w->format.group) : 0;
  return (Block){w,
                 w->data + patch.row * w->row_bytes,
                 patch.rows,
                 w->length,
                 w->row_bytes,
                 patch.row * groups,
                 groups,
                 groups,
                 scratch};
}

static void dots(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count, float *scratch) {
  Block b = block_of(w, patch, scratch);
  Reading r = reading_of(w);
  if (r == AS_DECODED)
    dots_of_decoded(out, w, patch, vectors, count, scratch);
  else
    all_dots[r][w->format.group / 32](out, &b, vectors, count);
}

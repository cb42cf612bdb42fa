/* How the kernels of dot products read stored rows, and the order that this asks of a vector.
 *
 * A chunk of a row is a vector of 32-bit words, and a word may hold several items. Putting those in order would cost
 * more than multiplying them. So the vector is rearranged instead, once: item j of every word comes out with one mask,
 * and whatever power of two that leaves on it has been divided out of the vector. */
#pragma once

#include "cpu/matmul/decode_kernels.h"

typedef enum { AS_DECODED, AS_FLOAT32, AS_FLOAT16, AS_BFLOAT16, AS_AFFINE4, AS_AFFINE8, AS_FP4 } Reading;

/* How many rows most kernels take at a turn, and how many any does. */
enum { AT_ONCE = 4, MOST_AT_ONCE = DOT_STEP - DOT_ROWS };

TEMPLATE int items_per_word(Reading r) {
  return r == AS_AFFINE4 || r == AS_FP4 ? 8 : r == AS_AFFINE8 ? 4 : r == AS_BFLOAT16 ? 2 : 1;
}
TEMPLATE int chunk_bytes(Reading r) { return LANES * (r == AS_FLOAT16 ? 2 : 4); }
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

/* ---- What a kernel is given ---- */

/* Rows, which are taken a few at a turn. A whole vector may be read from any of their scales and biases. */
typedef struct {
  const Rows *w;
  const char *data, *scales, *biases;
  int64_t turns, length, groups;
  int64_t row_bytes, scale_bytes; /* From one row to the next. */
} Block;

/* A function for each case, so that each has all the registers to itself. */
typedef void Dots(float *out, const Block *b, const float *vectors, int64_t count);

/* How the GEMV kernels read weights in place, and how they pack x to match.
 *
 * A chunk of a row is one vector of 32-bit words, and a word may hold several items. Putting those in order would cost
 * more than multiplying them. So x is reordered instead, once: item j of every word is extracted with one mask, and
 * whatever power of two that leaves on it has been divided out of x. */
#pragma once

#include "cpu/matmul/kernels/decode.h"

/* AS_DECODED is for every other format and layout, which goes through `decode`. */
typedef enum { AS_DECODED, AS_FLOAT32, AS_FLOAT16, AS_BFLOAT16, AS_AFFINE4, AS_AFFINE8, AS_FP4 } Encoding;

TEMPLATE int items_per_word(Encoding e) {
  return e == AS_AFFINE4 || e == AS_FP4 ? 8 : e == AS_AFFINE8 ? 4 : e == AS_BFLOAT16 ? 2 : 1;
}
TEMPLATE int chunk_bytes(Encoding e) { return LANES * (e == AS_FLOAT16 ? 2 : 4); }
TEMPLATE bool has_biases(Encoding e) { return e == AS_AFFINE4 || e == AS_AFFINE8; }

static Encoding encoding_of_format(const Matrix *w) {
  Format f = w->format;
  Encoding e = AS_DECODED;
  if (f.coding == CODING_PLAIN && bz_has_adjacent_items(w))
    e = w->dtype == BZ_BF16 ? AS_BFLOAT16 : w->dtype == BZ_F16 ? AS_FLOAT16 : AS_FLOAT32;
  if (f.coding != CODING_PLAIN && f.bits == 4) e = f.coding == CODING_AFFINE ? AS_AFFINE4 : AS_FP4;
  if (f.coding == CODING_AFFINE && f.bits == 8) e = AS_AFFINE8;
  return e;
}

static bool has_whole_chunks(const Matrix *w) {
  return w->columns % (LANES * (int64_t)items_per_word(encoding_of_format(w))) == 0;
}
static Encoding encoding_of(const Matrix *w) { return has_whole_chunks(w) ? encoding_of_format(w) : AS_DECODED; }

/* Integer instructions take unsigned codes. So they get each E2M1 value doubled, plus this offset. */
enum { FP4_OFFSET = 12 };

TEMPLATE Words raised_e2m1(Words codes) {
  static const int8_t raised[] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0};
  return look_up_bytes(codes, raised);
}

/* Item j of each word of a chunk, times `factor_of` it. */
TEMPLATE Floats items_of(const char *chunk, int j, Encoding e) {
  static const int8_t doubled_e2m1[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  if (e == AS_FLOAT32 || e == AS_FLOAT16) return load_as(chunk, e == AS_FLOAT16 ? BZ_F16 : BZ_F32);
  Words w = load_words(chunk);
  if (e == AS_BFLOAT16) return (Floats)(j ? w & 0xffff0000 : w << 16);
  if (e == AS_FP4) return to_floats(byte_on_top(look_up_bytes(w >> j % 2 * 4 & 0x0f0f0f0f, doubled_e2m1), j / 2));
  int bits = 32 / items_per_word(e);
  return to_floats(j == items_per_word(e) - 1 ? w >> (32 - bits) : w & ((1u << bits) - 1) << j * bits);
}

TEMPLATE float factor_of(int j, Encoding e) {
  if (e == AS_FP4) return 0x1p25f;
  return has_biases(e) && j < items_per_word(e) - 1 ? (float)(1 << j * (32 / items_per_word(e))) : 1;
}

TEMPLATE void pack_as(float *to, const float *from, int64_t length, Encoding e) {
  int64_t n = items_per_word(e);
  for (const float *end = from + length; from < end; from += LANES * n)
    UNROLLED for (int j = 0; j < n; j++, to += LANES) store(to, load_every(from + j, n) * (1 / factor_of(j, e)));
}

/* The sum of each group of x, which its bias multiplies, and then zeros up to a whole vector. */
static void sum_groups(float *to, const float *from, int64_t length, int group) {
  for (const float *end = from + length; from < end; to++) {
    Floats sums = {0};
    for (int i = 0; i < group; i += LANES, from += LANES) sums += load(from);
    store(to, (Floats){sum_lanes(sums)});
  }
}

static void pack_floats(float *to, float *from, const Matrix *w) {
  Encoding e = encoding_of(w);
  switch (e) {
  case AS_BFLOAT16: pack_as(to, from, w->columns, AS_BFLOAT16); break;
  case AS_AFFINE4: pack_as(to, from, w->columns, AS_AFFINE4); break;
  case AS_AFFINE8: pack_as(to, from, w->columns, AS_AFFINE8); break;
  case AS_FP4: pack_as(to, from, w->columns, AS_FP4); break;
  default: memcpy(to, from, (size_t)w->columns * sizeof(float));
  }
  if (has_biases(e)) sum_groups(to + w->columns, from, w->columns, w->format.group);
}

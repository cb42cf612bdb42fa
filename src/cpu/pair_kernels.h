/* Products of 4-bit codes and bfloat16 vectors, for rows_avx512.c. A table turns the codes into bfloat16 too, and one
 * instruction then multiplies 32 pairs exactly and adds them in float32. Subnormal numbers count as 0. */
#pragma once

#include "cpu/dot_kernels.h"

enum { PAIR_CHUNK = 8 * LANES };

/* A chunk's codes come out in four passes, of one from each 16 bits. The last chunk may be half as long. */
static void arrange_pairs(float *to, float *from, const Rows *w) {
  Words first = LANE_NUMBERS % 4 * 8 + LANE_NUMBERS / 4, upper_halves = (2 * first + 1) * 0x10001 + 0x80000;
  for (int64_t at = 0; at < w->length; at += PAIR_CHUNK) {
    int64_t items = MIN(w->length - at, PAIR_CHUNK);
    for (int64_t i = 0; i < items; i += PAIR_CHUNK / 4) {
      const float *x = from + at + i;
      __m512i sorted =
          _mm512_permutex2var_epi16(_mm512_loadu_si512(x), (__m512i)upper_halves, _mm512_loadu_si512(x + LANES));
      UNROLLED for (int pass = 0; pass < 4; pass++)
          memcpy(to + at + (pass * items + i) / 8, (char *)&sorted + 16 * pass, 16);
    }
  }
  if (w->biases) sum_groups(to + w->length, from, w->length, w->format.group);
}

/* The lookup reads five bits, so the table comes twice. */
TEMPLATE __m512i values_of_codes(Reading r) {
  static const uint16_t tables[][16] = {{0, 0x3f80, 0x4000, 0x4040, 0x4080, 0x40a0, 0x40c0, 0x40e0, 0x4100, 0x4110,
                                         0x4120, 0x4130, 0x4140, 0x4150, 0x4160, 0x4170},
                                        {0, 0x3f00, 0x3f80, 0x3fc0, 0x4000, 0x4040, 0x4080, 0x40c0, 0x8000, 0xbf00,
                                         0xbf80, 0xbfc0, 0xc000, 0xc040, 0xc080, 0xc0c0}};
  return _mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)tables[r == AS_FP4]));
}

/* Four rows from `first` on. */
TEMPLATE void add_pairs(Floats *totals, Progress at, ptrdiff_t first, Method m) {
  Words codes[4];
  Floats sums[4] = {{0}};
  const char *chunk = at.chunk + first * at.row_bytes;
  __asm__("" : "+r"(chunk)); /* Or the compiler keeps an offset for each row, and spills. */
  UNROLLED for (ptrdiff_t i = 0; i < 4; i++) {
    codes[i] = load_chunk(chunk + i * at.row_bytes, m);
    __asm__("" : "+v"(codes[i])); /* Or it loads them again for each pass. */
  }
  UNROLLED for (int shift = 0; shift < 16; shift += m.half ? 8 : 4, at.x += LANES)
      UNROLLED for (int i = 0; i < 4; i++) {
    __m512i values = _mm512_permutexvar_epi16((__m512i)(codes[i] >> shift), values_of_codes(m.reading));
    /* The intrinsic would need the whole file to be compiled for this instruction. */
    __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sums[i]) : "v"(values), "v"(load(at.x)));
  }
  UNROLLED for (ptrdiff_t i = 0; i < 4; i++) totals[first + i] =
      multiply_add(sums[i], scales_for_chunk(at, first + i, m), totals[first + i]);
}

TEMPLATE void step_in_pairs(Floats *totals, Progress at, Method m) {
  UNROLLED for (int first = 0; first < MOST_AT_ONCE; first += 4) add_pairs(totals, at, first, m);
}

#define PAIR_DOTS(name, reading, words) DOTS_BY(name, reading, words, NO_DIGITS, step_in_pairs, MOST_AT_ONCE, true)

PAIR_DOTS(pairs_by_32, AS_AFFINE4, 4)
PAIR_DOTS(pairs_by_64, AS_AFFINE4, 8)
PAIR_DOTS(pairs_by_128, AS_AFFINE4, 16)
PAIR_DOTS(fp4_pairs_by_16, AS_FP4, 2)
PAIR_DOTS(fp4_pairs_by_32, AS_FP4, 4)

static void pair_dots(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count, float *scratch) {
  static Dots *const kernels[][5] = {{fp4_pairs_by_16, fp4_pairs_by_32},
                                     {[1] = pairs_by_32, [2] = pairs_by_64, [4] = pairs_by_128}};
  dots_by(kernels[w->biases != NULL][w->format.group / 32], MOST_AT_ONCE, out, w, patch, vectors, count, scratch);
}

/* Products of codes and bfloat16 vectors. The codes become bfloat16 too, which is exact, and one instruction multiplies
 * 32 items and adds them in float32. It counts subnormal numbers as 0, but a prescaled vector has none. rows_avx512.c
 * includes this after defining load_chunk and scales_for_chunk. */
#pragma once

#include "cpu/matmul/dot_kernels.h"

enum { PAIR_ITEMS = 2 * LANES, PAIR_CHUNK = 4 * PAIR_ITEMS };

/* The intrinsic would need the whole file to be compiled for this instruction. */
TEMPLATE Floats add_pair_products(Floats sums, Words values, const float *x) {
  __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(values), "v"(load(x)));
  return sums;
}

/* Lane i gets the floats `first[i]` and `first[i] + gap` of the two vectors, which must be exact as bfloat16. */
TEMPLATE Words pair_up(Floats low, Floats high, Words first, uint32_t gap) {
  Words upper_halves = (2 * first + 1) * 0x10001 + (2 * gap << 16);
  return (Words)_mm512_permutex2var_epi16((__m512i)low, (__m512i)upper_halves, (__m512i)high);
}

/* Of the low four bits in each 16. The lookup reads five, so the table comes twice. */
TEMPLATE Words values_of(Words codes, Reading r) {
  static const uint16_t tables[][16] = {{0, 0x3f80, 0x4000, 0x4040, 0x4080, 0x40a0, 0x40c0, 0x40e0, 0x4100, 0x4110,
                                         0x4120, 0x4130, 0x4140, 0x4150, 0x4160, 0x4170},
                                        {0, 0x3f00, 0x3f80, 0x3fc0, 0x4000, 0x4040, 0x4080, 0x40c0, 0x8000, 0xbf00,
                                         0xbf80, 0xbfc0, 0xc000, 0xc040, 0xc080, 0xc0c0}};
  __m512i table = _mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)tables[r == AS_FP4]));
  return (Words)_mm512_permutexvar_epi16((__m512i)codes, table);
}

/* ---- Dot products ---- */

/* A chunk's codes come out in four passes, of one from each 16 bits. The last chunk may be half as long. */
static void arrange_pairs(float *to, float *from, const Rows *w) {
  for (int64_t at = 0; at < w->length; at += PAIR_CHUNK) {
    int64_t items = MIN(w->length - at, PAIR_CHUNK);
    for (int64_t i = 0; i < items; i += PAIR_ITEMS) {
      Words sorted =
          pair_up(load(from + at + i), load(from + at + i + LANES), LANE_NUMBERS % 4 * 8 + LANE_NUMBERS / 4, 4);
      UNROLLED for (ptrdiff_t pass = 0; pass < 4; pass++)
          memcpy(to + at + (pass * items + i) / 8, (char *)&sorted + 16 * pass, 16);
    }
  }
  if (w->biases) sum_groups(to + w->length, from, w->length, w->format.group);
}

/* One shuffle both widens the chunk's scales and spreads each over its group's lanes. A Block allows reading four
 * where there are fewer. */
TEMPLATE Floats stored_scales_for_chunk(Progress at, ptrdiff_t row, Method m) {
  Words groups = LANE_NUMBERS % (m.half ? LANES / 2 : LANES) / (uint32_t)m.words;
  __m512i four = _mm512_broadcastq_epi64(_mm_loadl_epi64((const void *)(at.stored_scales + row * at.scale_bytes)));
  return (Floats)shuffle_bytes((Words)four, groups * 0x02020000 + 0x01008080);
}

#define EACH_ROW(i) UNROLLED for (ptrdiff_t i = 0; i < MOST_AT_ONCE; i++)

TEMPLATE void step_in_pairs(Floats *totals, Progress at, Method m) {
  Words codes[MOST_AT_ONCE];
  Floats sums[MOST_AT_ONCE] = {{0}};
  __asm__("" : "+r"(at.chunk)); /* Or the compiler keeps an offset for each row, and spills. */
  __asm__("" : "+r"(at.stored_scales));
  EACH_ROW(i) {
    codes[i] = load_chunk(at.chunk + i * at.row_bytes, m);
    __asm__ volatile("" : "+v"(codes[i])); /* Or it loads them again for each pass. */
  }
  UNROLLED for (int shift = 0; shift < 16; shift += m.half ? 8 : 4, at.x += LANES) {
    EACH_ROW(i) {
      sums[i] = add_pair_products(sums[i], values_of(codes[i] >> shift, m.reading), at.x);
      if (i % 4 == 0) __builtin_prefetch(at.ahead + i / 4 * CACHE_LINE);
    }
    at.ahead += 2 * CACHE_LINE;
  }
  EACH_ROW(i) {
    Floats scales = m.scales_in_place ? stored_scales_for_chunk(at, i, m) : scales_for_chunk(at, i, m);
    totals[i] = multiply_add(sums[i], scales, totals[i]);
  }
}

#define PAIR_DOTS(name, reading, words)                                                                             \
  DOTS_BY(name, reading, words, NO_DIGITS, step_in_pairs, MOST_AT_ONCE, .scales_in_place = (reading) == AS_AFFINE4, \
          .step_prefetches = true)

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

/* ---- Many vectors ---- */

static void record_pairs(float *record, float *from, const Rows *w) {
  int64_t groups = w->length / w->format.group;
  for (int64_t i = 0; i < w->length; i += PAIR_ITEMS, record += LANES)
    store(record, (Floats)pair_up(load(from + i), load(from + i + LANES), 2 * LANE_NUMBERS, 1));
  memset(record, 0, 2 * (size_t)groups * sizeof(float));
  if (w->biases) sum_groups(record + groups, from, w->length, w->format.group);
}

TEMPLATE void unpack_pairs_as(float *to, const char *from, int64_t count, Reading r) {
  for (const float *end = to + count / 2; to < end; to += LANES, from += r == AS_AFFINE8 ? PAIR_ITEMS : LANES) {
    Words bytes = load_extended(from);
    if (r == AS_AFFINE8)
      store(to, (Floats)pair_up(to_floats(bytes), to_floats(load_extended(from + LANES)), 2 * LANE_NUMBERS, 1));
    else
      store(to, (Floats)values_of(bytes | bytes << 12, r));
  }
}

static void unpack_pairs(Unpacked *to, const Rows *w, Patch patch, int part) {
  for (int64_t i = 0; i < bz_round_up(patch.rows, TILE_ROWS); i++) {
    const char *from = unpack_groups(to, i, w, patch);
    if (w->format.bits == 8) {
      unpack_pairs_as((float *)to->codes[i], from, patch.columns, AS_AFFINE8);
    } else if (w->biases) {
      unpack_pairs_as((float *)to->codes[i], from, patch.columns, AS_AFFINE4);
    } else {
      unpack_pairs_as((float *)to->codes[i], from, patch.columns, AS_FP4);
      memset(to->biases[i], 0, sizeof to->biases[i]);
    }
  }
}

/* ---- Plain items ---- */

TEMPLATE __m512i subnormals_to_nan(__m512i items) {
  __mmask32 small = _mm512_testn_epi16_mask(items, _mm512_set1_epi16(0x7f80));
  __mmask32 subnormal = _mm512_mask_test_epi16_mask(small, items, _mm512_set1_epi16(0x7f));
  return _mm512_mask_mov_epi16(items, subnormal, _mm512_set1_epi16(0x7fc0));
}

TEMPLATE __m512i prescaled_pairs(__m512i items) {
  Floats low = (Floats)((Words)items << 16) * PRESCALE, high = (Floats)((Words)items & 0xffff0000) * PRESCALE;
  return (__m512i)((Words)low >> 16 | (Words)high);
}

TEMPLATE void copy_pairs(float *to, const char *from, int64_t count, __m512i change(__m512i)) {
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) store(to + i, (Floats)change((__m512i)load_words(from + 4 * i)));
  __mmask16 rest = (__mmask16)((1 << (count - i)) - 1);
  if (rest) _mm512_mask_storeu_epi32(to + i, rest, change(_mm512_maskz_loadu_epi32(rest, from + 4 * i)));
}

static void copy_weight_pairs(float *to, int64_t to_step, const Rows *w, Patch patch) {
  for (int64_t row = patch.row; row < patch.row + patch.rows; row++, to += to_step) {
    if (row + ROWS_AHEAD < patch.row + patch.rows) prefetch_row(w, row + ROWS_AHEAD, patch);
    copy_pairs(to, w->data + row * w->row_bytes + 4 * patch.column, patch.columns, subnormals_to_nan);
  }
}

static void copy_input_pairs(float *to, const char *from, int64_t count) {
  copy_pairs(to, from, count, prescaled_pairs);
}

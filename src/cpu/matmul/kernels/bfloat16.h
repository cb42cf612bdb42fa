/* Products with bfloat16 activations, by AVX-512's instruction that multiplies 16 pairs of items and adds them in
 * float32. Codes become bfloat16 too, which is exact. The instruction flushes subnormal numbers to 0, but a prescaled x
 * has none. */
#pragma once

#include "cpu/matmul/kernels/dense.h"
#include "cpu/matmul/kernels/vnni.h"
#include "cpu/simd/pairs.h"

static bool suits_bfloat16(const Product *p) { return p->x.dtype == BZ_BF16 && bz_has_fast_pairs(); }

static bool suits_bfloat16_codes(const Product *p) {
  return suits_bfloat16(p) && suits_narrow_x(p) && (!p->w.biases || p->w.dtype == BZ_BF16);
}

static bool suits_plain_bfloat16(const Product *p) {
  return suits_bfloat16(p) && !bz_is_quantized(&p->w) && p->w.dtype == BZ_BF16 && p->transposed &&
         p->rows > GEMV_ROWS && p->depth % 2 == 0 && bz_has_adjacent_items(&p->w) && bz_has_adjacent_items(&p->x);
}

enum { PAIR_ITEMS = 2 * LANES, PAIR_CHUNK = 4 * PAIR_ITEMS };

TEMPLATE Floats add_pair_products(Floats sums, Words values, const float *x) {
  return multiply_add_pairs((Floats)values, load(x), (Reals){.floats = sums}, 4).floats;
}

/* Lane i gets the floats `first[i]` and `first[i] + gap` of the two vectors, which must be exact as bfloat16. */
TEMPLATE Words pair_up(Floats low, Floats high, Words first, uint32_t gap) {
  Words upper_halves = (2 * first + 1) * 0x10001 + (2 * gap << 16);
  return (Words)_mm512_permutex2var_epi16((__m512i)low, (__m512i)upper_halves, (__m512i)high);
}

/* As bfloat16, the code in the low four bits of each 16. The lookup reads five bits, so its table comes twice. */
TEMPLATE Words values_of(Words codes, Encoding e) {
  static const uint16_t tables[][16] = {{0, 0x3f80, 0x4000, 0x4040, 0x4080, 0x40a0, 0x40c0, 0x40e0, 0x4100, 0x4110,
                                         0x4120, 0x4130, 0x4140, 0x4150, 0x4160, 0x4170},
                                        {0, 0x3f00, 0x3f80, 0x3fc0, 0x4000, 0x4040, 0x4080, 0x40c0, 0x8000, 0xbf00,
                                         0xbf80, 0xbfc0, 0xc000, 0xc040, 0xc080, 0xc0c0}};
  __m512i table = _mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)tables[e == AS_FP4]));
  return (Words)_mm512_permutexvar_epi16((__m512i)codes, table);
}

/* ---- Dot products ---- */

/* step_bfloat16 makes four passes over a chunk, and each takes one code from every 16 bits. So x is packed with every
 * fourth item together. The last chunk may be half as long. */
static void pack_bfloat16_for_dots(float *to, float *from, const Matrix *w) {
  for (int64_t at = 0; at < w->columns; at += PAIR_CHUNK) {
    int64_t items = MIN(w->columns - at, PAIR_CHUNK);
    for (int64_t i = 0; i < items; i += PAIR_ITEMS) {
      Words sorted =
          pair_up(load(from + at + i), load(from + at + i + LANES), LANE_NUMBERS % 4 * 8 + LANE_NUMBERS / 4, 4);
      UNROLLED for (ptrdiff_t pass = 0; pass < 4; pass++)
          memcpy(to + at + (pass * items + i) / 8, (char *)&sorted + 16 * pass, 16);
    }
  }
  if (w->biases) sum_groups(to + w->columns, from, w->columns, w->format.group);
}

/* One shuffle both widens the chunk's scales and spreads each over its group's lanes. It loads four scales even where
 * there are fewer, as a RowBlock allows. */
TEMPLATE Floats stored_scales_for_chunk(DotPosition at, ptrdiff_t row, DotConfig m) {
  Words groups = LANE_NUMBERS % (m.half ? LANES / 2 : LANES) / (uint32_t)m.words;
  __m512i four = _mm512_broadcastq_epi64(_mm_loadl_epi64((const void *)(at.stored_scales + row * at.scale_stride)));
  return (Floats)shuffle_bytes((Words)four, groups * 0x02020000 + 0x01008080);
}

#define EACH_ROW(i) UNROLLED for (ptrdiff_t i = 0; i < MOST_AT_ONCE; i++)

TEMPLATE void step_bfloat16(Floats *totals, DotPosition at, DotConfig m) {
  Words codes[MOST_AT_ONCE];
  Floats sums[MOST_AT_ONCE] = {{0}};
  __asm__("" : "+r"(at.chunk)); /* Or the compiler keeps an offset for each row, and spills. */
  __asm__("" : "+r"(at.stored_scales));
  EACH_ROW(i) {
    codes[i] = load_chunk(at.chunk + i * at.row_stride, m);
    __asm__ volatile("" : "+v"(codes[i])); /* Or it loads them again for each pass. */
  }
  UNROLLED for (int shift = 0; shift < 16; shift += m.half ? 8 : 4, at.x += LANES) {
    EACH_ROW(i) {
      sums[i] = add_pair_products(sums[i], values_of(codes[i] >> shift, m.encoding), at.x);
      if (i % 4 == 0) __builtin_prefetch(at.ahead + i / 4 * CACHE_LINE);
    }
    at.ahead += 2 * CACHE_LINE;
  }
  EACH_ROW(i) {
    Floats scales = m.scales_in_place ? stored_scales_for_chunk(at, i, m) : scales_for_chunk(at, i, m);
    totals[i] = multiply_add(sums[i], scales, totals[i]);
  }
}

#define PAIR_DOTS(name, encoding, words)                                                                      \
  DOTS_BY(name, encoding, words, 0, step_bfloat16, MOST_AT_ONCE, .scales_in_place = (encoding) == AS_AFFINE4, \
          .step_prefetches = true)

PAIR_DOTS(pairs_by_32, AS_AFFINE4, 4)
PAIR_DOTS(pairs_by_64, AS_AFFINE4, 8)
PAIR_DOTS(pairs_by_128, AS_AFFINE4, 16)
PAIR_DOTS(fp4_pairs_by_16, AS_FP4, 2)
PAIR_DOTS(fp4_pairs_by_32, AS_FP4, 4)

static void bfloat16_dots_of_codes(float *out, const Matrix *w, Patch patch, const float *vectors, int64_t count,
                                   float *scratch) {
  static BlockDotsFn *const kernels[][5] = {{fp4_pairs_by_16, fp4_pairs_by_32},
                                            {[1] = pairs_by_32, [2] = pairs_by_64, [4] = pairs_by_128}};
  dots_by(kernels[w->biases != NULL][w->format.group / 32], MOST_AT_ONCE, out, w, patch, vectors, count, scratch);
}

/* ---- GEMM on codes ---- */

static void pack_bfloat16_for_gemm(float *to, float *from, const Matrix *w) {
  int64_t groups = w->columns / w->format.group;
  for (int64_t i = 0; i < w->columns; i += PAIR_ITEMS, to += LANES)
    store(to, (Floats)pair_up(load(from + i), load(from + i + LANES), 2 * LANE_NUMBERS, 1));
  memset(to, 0, 2 * (size_t)groups * sizeof(float));
  if (w->biases) sum_groups(to + groups, from, w->columns, w->format.group);
}

TEMPLATE void unpack_pairs_as(float *to, const char *from, int64_t count, Encoding e) {
  for (const float *end = to + count / 2; to < end; to += LANES, from += e == AS_AFFINE8 ? PAIR_ITEMS : LANES) {
    Words bytes = load_extended(from);
    if (e == AS_AFFINE8)
      store(to, (Floats)pair_up(to_floats(bytes), to_floats(load_extended(from + LANES)), 2 * LANE_NUMBERS, 1));
    else
      store(to, (Floats)values_of(bytes | bytes << 12, e));
  }
}

static void unpack_bfloat16(Unpacked *to, const Matrix *w, Patch patch, int part) {
  for (int64_t i = 0; i < bz_round_up(patch.rows, MICRO_ROWS); i++) {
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

TEMPLATE void group_bfloat16(Floats products[][2], const CodeGemm *t, int64_t group) {
  EACH_SUM(i, half) products[i][half] = splat(0);
  const uint8_t *codes = &t->w->codes[t->row][2 * group << t->group_shift];
  const float *x = t->x + (group << t->group_shift) * (STRIP_LANES / 2);
  for (const uint8_t *end = codes + (2 << t->group_shift); codes < end; codes += 4, x += STRIP_LANES)
    EACH_SUM(i, half) products[i][half] = add_pair_products(products[i][half], splat_codes(codes, i), x + half * LANES);
}

static void bfloat16_code_gemm(const CodeGemm *g) { code_gemm_as(g, group_bfloat16); }

/* ---- GEMM on plain items, of which each pair is moved about as one float ---- */

/* A result that is NaN is computed again in float64, so subnormal weights still count. */
TEMPLATE __m512i subnormals_to_nan(__m512i items) {
  __mmask32 small = _mm512_testn_epi16_mask(items, _mm512_set1_epi16(0x7f80));
  __mmask32 subnormal = _mm512_mask_test_epi16_mask(small, items, _mm512_set1_epi16(0x7f));
  return _mm512_mask_mov_epi16(items, subnormal, _mm512_set1_epi16(0x7fc0));
}

TEMPLATE __m512i prescaled_pairs(__m512i items) {
  Floats low = (Floats)((Words)items << 16) * PRESCALE, high = (Floats)((Words)items & 0xffff0000) * PRESCALE;
  return (__m512i)((Words)low >> 16 | (Words)high);
}

TEMPLATE void copy_pairs(float *to, int64_t to_step, const Matrix *m, Patch patch, __m512i change(__m512i)) {
  for (int64_t row = patch.row, bytes = 2 * patch.columns; row < patch.row + patch.rows; row++, to += to_step) {
    if (row + ROWS_AHEAD < patch.row + patch.rows) prefetch_row(m, row + ROWS_AHEAD, patch);
    const char *from = bz_item_at(m, row, patch.column);
    int64_t at = 0;
    for (; at + VECTOR_BYTES <= bytes; at += VECTOR_BYTES)
      store(to + at / 4, (Floats)change((__m512i)load_words(from + at)));
    if (at < bytes) store_first(to + at / 4, (Floats)change((__m512i)load_first(from + at, bytes - at)), bytes - at);
  }
}

static void read_x_pairs(float *to, int64_t to_step, const Matrix *x, Patch patch) {
  copy_pairs(to, to_step, x, patch, prescaled_pairs);
}
static void read_w_pairs(float *to, int64_t to_step, const Matrix *w, Patch patch) {
  copy_pairs(to, to_step, w, patch, subnormals_to_nan);
}
static void bfloat16_gemm(const Gemm *g) { gemm_as(g, 4, multiply_add_pairs); }

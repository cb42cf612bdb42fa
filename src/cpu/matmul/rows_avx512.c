/* The row kernels for AVX-512 with VNNI. */
#include "cpu/matmul/rows.h"

#ifdef __x86_64__
#define SIMD_AVX512
#include "cpu/attention/softmax_kernels.h"
#include "cpu/matmul/dot_kernels.h"
#include "cpu/matmul/range_kernels.h"
#include "cpu/matmul/sum_kernels.h"

enum { WIDEST_CODES = 8, STRIP = 2 * LANES };

/* Adds the products of each lane's four unsigned codes and four signed digits. */
TEMPLATE Words add_products(Words sums, Words codes, const float *digits) {
  return (Words)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)codes, (__m512i)load_words(digits));
}

/* Half a chunk comes twice, the second time with its high codes in the place of the low. */
TEMPLATE Words load_chunk(const char *chunk, Method m) {
  if (!m.half) return load_words(chunk);
  return (Words)_mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)chunk)) >> LANE_NUMBERS / 8 * 4;
}

/* The chunk's low codes, and then its high ones: a vector of each, or of half a chunk, one of both. */
TEMPLATE void split_codes(Words codes[2], const char *chunk, Method m) {
  Words all = load_chunk(chunk, m);
  codes[0] = all & 0x0f0f0f0f;
  codes[1] = all >> 4 & 0x0f0f0f0f;
  if (m.reading == AS_FP4) codes[0] = raised_e2m1(codes[0]), codes[1] = raised_e2m1(codes[1]);
}

TEMPLATE Floats scales_for_chunk(Progress at, ptrdiff_t row, Method m) {
  uint32_t lanes = m.half ? LANES / 2 : LANES;
  if (m.words >= (int)lanes) return splat(*scales_of(at, row));
  Words groups = LANE_NUMBERS % lanes / (uint32_t)m.words + (uint32_t)at.group;
  return _mm512_permutexvar_ps((__m512i)groups, load(at.scales + row * SCALES_STEP));
}

TEMPLATE void step_in_bytes(Floats *totals, Progress at, Method m) {
  int vectors = m.half ? 1 : 2;
  UNROLLED for (ptrdiff_t i = 0; i < AT_ONCE; i++) {
    Words codes[2], sums = {0};
    split_codes(codes, at.chunk + i * at.row_bytes, m);
    UNROLLED for (ptrdiff_t digit = (int)m.digits - 1; digit >= 0; digit--) {
      UNROLLED for (int v = 0; v < vectors; v++) sums =
          add_products(sums, codes[v], at.x + (digit * vectors + v) * LANES);
      sums <<= (int[]){0, 7, 8}[digit];
    }
    totals[i] = multiply_add(to_floats(sums), scales_for_chunk(at, i, m), totals[i]);
  }
}

TEMPLATE Words load_nibbles(const char *from) {
  Words pairs = (Words)_mm512_cvtepu8_epi16(_mm256_loadu_si256((const void *)from));
  return (pairs | pairs << 4) & 0x0f0f0f0f;
}

#include "cpu/matmul/byte_kernels.h"
#include "cpu/matmul/pair_kernels.h"

#define EACH_SUM(i, half) \
  UNROLLED for (ptrdiff_t i = 0; i < TILE_ROWS; i++) UNROLLED for (ptrdiff_t half = 0; half < 2; half++)

/* Four bytes of each row, in every lane. */
TEMPLATE Words splat_codes(const uint8_t *first_row, ptrdiff_t row) {
  return (Words){0} + *(const uint32_t *)(first_row + row * (UNPACKED_BYTES + CACHE_LINE));
}

/* These give the products of one group, before the weights' scales. */
TEMPLATE void group_in_bytes(Floats products[][2], const CodeTile *t, int64_t group) {
  Words sums[TILE_ROWS][2] = {{{0}}};
  const uint8_t *codes = &t->weights->codes[t->row][group << t->group_shift];
  const float *x = t->codes + (group << t->group_shift) * (STRIP / 4);
  for (const uint8_t *end = codes + (1 << t->group_shift); codes < end; codes += 4, x += STRIP)
    EACH_SUM(i, half) sums[i][half] = add_products(sums[i][half], splat_codes(codes, i), x + half * LANES);
  EACH_SUM(i, half) products[i][half] = to_floats(sums[i][half]) * load(t->units + group * STRIP + half * LANES);
}

TEMPLATE void group_in_pairs(Floats products[][2], const CodeTile *t, int64_t group) {
  EACH_SUM(i, half) products[i][half] = splat(0);
  const uint8_t *codes = &t->weights->codes[t->row][2 * group << t->group_shift];
  const float *x = t->codes + (group << t->group_shift) * (STRIP / 2);
  for (const uint8_t *end = codes + (2 << t->group_shift); codes < end; codes += 4, x += STRIP)
    EACH_SUM(i, half) products[i][half] = add_pair_products(products[i][half], splat_codes(codes, i), x + half * LANES);
}

TEMPLATE void multiply_tile(const CodeTile *t, bool in_pairs) {
  Floats totals[TILE_ROWS][2], products[TILE_ROWS][2];
  EACH_SUM(i, half) totals[i][half] = load(t->sums + i * t->sums_step + half * LANES);
  const float *scales = t->weights->scales[t->row];
  for (int64_t group = 0; group < t->depth >> t->group_shift; group++, scales++) {
    if (in_pairs)
      group_in_pairs(products, t, group);
    else
      group_in_bytes(products, t, group);
    EACH_SUM(i, half)
    totals[i][half] = multiply_add(products[i][half], splat(scales[i * UNPACKED_GROUPS]), totals[i][half]);
  }
  EACH_SUM(i, half) store(t->sums + i * t->sums_step + half * LANES, totals[i][half]);
}

static void tile_in_bytes(CodeTile t, const Rows *w) { multiply_tile(&t, false); }
static void tile_in_pairs(CodeTile t, const Rows *w) { multiply_tile(&t, true); }

/* Rows that are not whole chunks may still be whole ones for AVX2. */
static void arrange_for_either(float *to, float *from, const Rows *w) {
  (has_whole_chunks(w) ? arrange : bz_row_kernels_avx2.in_floats.arrange)(to, from, w);
}

static void dots_by_either(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count,
                           float *scratch) {
  (has_whole_chunks(w) ? dots : bz_row_kernels_avx2.in_floats.dots)(out, w, patch, vectors, count, scratch);
}

static const CodeKernels in_digits = {
    {arrange_digits, byte_dots}, 1, bz_round_to_bytes, WIDEST_CODES, unpack, tile_in_bytes};
static const CodeKernels in_pairs = {
    {arrange_pairs, pair_dots}, 2, record_pairs, WIDEST_CODES, unpack_pairs, tile_in_pairs};
static const PairKernels plain_pairs = {copy_weight_pairs, copy_input_pairs};

const RowKernels bz_row_kernels_avx512 = {decode,
                                          encode,
                                          prescale,
                                          rescale,
                                          bound_terms,
                                          decode_exactly,
                                          {arrange_for_either, dots_by_either},
                                          add_rows,
                                          has_junk,
                                          apply_mask,
                                          exponentiate,
                                          exponentiate_strip,
                                          &in_digits,
                                          &in_pairs,
                                          &plain_pairs};
#endif

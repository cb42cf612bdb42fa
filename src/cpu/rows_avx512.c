/* The row kernels for AVX-512 with VNNI. */
#include "cpu/rows.h"

#ifdef __x86_64__
#define SIMD_AVX512
#include "cpu/dot_kernels.h"
#include "cpu/softmax_kernels.h"
#include "cpu/sum_kernels.h"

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

#include "cpu/byte_kernels.h"
#include "cpu/pair_kernels.h"

/* Adds the products of one group, from column k on, to the totals. */
TEMPLATE void add_group(Floats totals[][2], const ByteTile *t, int64_t k) {
  Words sums[TILE_ROWS][2] = {{{0}}};
  int64_t group = k >> t->group_shift;
  for (int64_t end = k + (1 << t->group_shift); k < end; k += 4) UNROLLED for (int i = 0; i < TILE_ROWS; i++) {
      Words codes = (Words){0} + *(const uint32_t *)&t->weights->codes[t->row + i][k];
      UNROLLED for (ptrdiff_t half = 0; half < 2; half++) sums[i][half] =
          add_products(sums[i][half], codes, t->codes + k / 4 * STRIP + half * LANES);
    }
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) UNROLLED for (ptrdiff_t half = 0; half < 2; half++) totals[i][half] =
      multiply_add(to_floats(sums[i][half]) * load(t->units + group * STRIP + half * LANES),
                   splat(t->weights->scales[t->row + i][group]), totals[i][half]);
}

static void multiply_tile(ByteTile t, const Rows *w) {
  Floats totals[TILE_ROWS][2];
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) UNROLLED for (ptrdiff_t half = 0; half < 2; half++) totals[i][half] =
      load(t.sums + i * t.sums_step + half * LANES);
  for (int64_t k = 0; k < t.depth; k += 1 << t.group_shift) add_group(totals, &t, k);
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) UNROLLED for (ptrdiff_t half = 0; half < 2; half++)
      store(t.sums + i * t.sums_step + half * LANES, totals[i][half]);
}

/* Rows that are not whole chunks may still be whole ones for AVX2. */
static void arrange_for_either(float *to, float *from, const Rows *w) {
  (has_whole_chunks(w) ? arrange : bz_row_kernels_avx2.in_floats.arrange)(to, from, w);
}

static void dots_by_either(float *out, const Rows *w, Patch patch, const float *vectors, int64_t count,
                           float *scratch) {
  (has_whole_chunks(w) ? dots : bz_row_kernels_avx2.in_floats.dots)(out, w, patch, vectors, count, scratch);
}

static const ByteKernels bytes = {{arrange_digits, byte_dots}, bz_round_to_bytes, WIDEST_CODES, unpack, multiply_tile};

static const DotKernels in_pairs = {arrange_pairs, pair_dots};

const RowKernels bz_row_kernels_avx512 = {decode,   encode,       {arrange_for_either, dots_by_either},
                                          add_rows, exponentiate, exponentiate_strip,
                                          &bytes,   &in_pairs};
#endif

/* Products of codes with integer activations (see int8.h), by AVX-512's VNNI instructions. */
#pragma once

#include "cpu/matmul/kernels/int8_kernels.h"

/* Adds the products of each lane's four unsigned codes and four signed bytes of x. */
TEMPLATE Words add_products(Words sums, Words codes, const float *limbs) {
  return (Words)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)codes, (__m512i)load_words(limbs));
}

/* Half a chunk is loaded into both halves of the vector, and the upper copy is shifted to bring down its high codes. */
TEMPLATE Words load_chunk(const char *chunk, DotConfig m) {
  if (!m.half) return load_words(chunk);
  return (Words)_mm512_broadcast_i64x4(_mm256_loadu_si256((const void *)chunk)) >> LANE_NUMBERS / 8 * 4;
}

/* Gives a vector of the low code of each byte, and one of the high. For half a chunk, the first vector has both. */
TEMPLATE void split_codes(Words codes[2], const char *chunk, DotConfig m) {
  Words all = load_chunk(chunk, m);
  codes[0] = all & 0x0f0f0f0f;
  codes[1] = all >> 4 & 0x0f0f0f0f;
  if (m.encoding == AS_FP4) codes[0] = raised_e2m1(codes[0]), codes[1] = raised_e2m1(codes[1]);
}

TEMPLATE Floats scales_for_chunk(DotPosition at, ptrdiff_t row, DotConfig m) {
  uint32_t lanes = m.half ? LANES / 2 : LANES;
  if (m.words >= (int)lanes) return splat(*scales_of(at, row));
  Words groups = LANE_NUMBERS % lanes / (uint32_t)m.words + (uint32_t)at.group;
  return _mm512_permutexvar_ps((__m512i)groups, load(at.scales + row * SCALES_STEP));
}

TEMPLATE void step_int8(Floats *totals, DotPosition at, DotConfig m) {
  int vectors = m.half ? 1 : 2;
  UNROLLED for (ptrdiff_t i = 0; i < AT_ONCE; i++) {
    Words codes[2], sums = {0};
    split_codes(codes, at.chunk + i * at.row_stride, m);
    UNROLLED for (ptrdiff_t limb = m.limbs - 1; limb >= 0; limb--) {
      UNROLLED for (int v = 0; v < vectors; v++) sums =
          add_products(sums, codes[v], at.x + (limb * vectors + v) * LANES);
      sums <<= (int[]){0, 7, 8}[limb];
    }
    totals[i] = multiply_add(to_floats(sums), scales_for_chunk(at, i, m), totals[i]);
  }
}

/* ---- GEMM ---- */

#define EACH_SUM(i, half) \
  UNROLLED for (ptrdiff_t i = 0; i < MICRO_ROWS; i++) UNROLLED for (ptrdiff_t half = 0; half < 2; half++)

/* Four bytes of each row, in every lane. */
TEMPLATE Words splat_codes(const uint8_t *first_row, ptrdiff_t row) {
  return (Words){0} + *(const uint32_t *)(first_row + row * (UNPACKED_BYTES + CACHE_LINE));
}

/* Gives the products of one group, before the weights' scales. */
typedef void GroupFn(Floats products[][2], const CodeGemm *t, int64_t group);

TEMPLATE void group_int8(Floats products[][2], const CodeGemm *t, int64_t group) {
  Words sums[MICRO_ROWS][2] = {{{0}}};
  const uint8_t *codes = &t->w->codes[t->row][group << t->group_shift];
  const float *x = t->x + (group << t->group_shift) * (STRIP_LANES / 4);
  for (const uint8_t *end = codes + (1 << t->group_shift); codes < end; codes += 4, x += STRIP_LANES)
    EACH_SUM(i, half) sums[i][half] = add_products(sums[i][half], splat_codes(codes, i), x + half * LANES);
  EACH_SUM(i, half)
  products[i][half] = to_floats(sums[i][half]) * load(t->x_scales + group * STRIP_LANES + half * LANES);
}

TEMPLATE void code_gemm_as(const CodeGemm *t, GroupFn *multiply_group) {
  Floats totals[MICRO_ROWS][2], products[MICRO_ROWS][2];
  EACH_SUM(i, half) totals[i][half] = load(t->sums + i * t->sums_step + half * LANES);
  const float *scales = t->w->scales[t->row];
  for (int64_t group = 0; group < t->depth >> t->group_shift; group++, scales++) {
    multiply_group(products, t, group);
    EACH_SUM(i, half)
    totals[i][half] = multiply_add(products[i][half], splat(scales[i * UNPACKED_GROUPS]), totals[i][half]);
  }
  EACH_SUM(i, half) store(t->sums + i * t->sums_step + half * LANES, totals[i][half]);
}

static void int8_gemm(const CodeGemm *g) { code_gemm_as(g, group_int8); }

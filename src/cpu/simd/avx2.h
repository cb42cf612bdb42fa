/* What simd.h needs of AVX2. simd_portable.h says what each function does. */
#pragma once

#include "cpu/simd/x86_sums.h"

TEMPLATE Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
TEMPLATE Floats larger(Floats a, Floats b) { return _mm256_max_ps(a, b); }
TEMPLATE float sum_lanes(Floats x) { return ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7])); }
TEMPLATE Words extend(Halves h) { return (Words)_mm256_cvtepu16_epi32((__m128i)h); }
TEMPLATE Halves narrow(Words w) {
  return (Halves)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)w), _mm256_extracti128_si256((__m256i)w, 1));
}
TEMPLATE Words load_extended(const char *from) {
  return (Words)_mm256_cvtepu8_epi32(_mm_loadl_epi64((const void *)from));
}
TEMPLATE Floats from_float16(Halves h) { return _mm256_cvtph_ps((__m128i)h); }
TEMPLATE Halves to_float16(Floats x) { return (Halves)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }

/* Loading into both halves is free, which leaves one shuffle. */
TEMPLATE Floats load_bfloat16(const void *from) {
  return (Floats)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(from)),
                                     (__m256i)(LANE_NUMBERS * 0x02020000 + 0x01008080));
}

TEMPLATE Floats load_repeated(const float *from, int times) {
  if (times == 4) return _mm256_blend_ps(splat(from[0]), splat(from[1]), 0xf0);
  return times == 2 ? (Floats)_mm256_permutevar8x32_ps(load(from), (__m256i)(Words){0, 0, 1, 1, 2, 2, 3, 3})
                    : splat(*from);
}

TEMPLATE void store_sums(float *to, const Floats *four) { sum_floats(to, four[0], four[1], four[2], four[3]); }

TEMPLATE Words look_up_bytes(Words bytes, const int8_t *table) {
  return (Words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)),
                                    (__m256i)bytes);
}

TEMPLATE Words byte_on_top(Words w, int which) {
  Words places = ((Words){0, 4, 8, 12, 0, 4, 8, 12} + (uint32_t)which) << 24 | 0x808080;
  return which == 0 ? w << 24 : which == 3 ? w & 0xff000000 : (Words)_mm256_shuffle_epi8((__m256i)w, (__m256i)places);
}

/* What simd.h needs of AVX2. portable.h says what each function does. */
#pragma once

#include "cpu/simd/vector.h"

#include <immintrin.h>

enum { REGISTERS = 16 };

TEMPLATE Doubles multiply_add_doubles(Doubles a, Doubles b, Doubles c) { return _mm256_fmadd_pd(a, b, c); }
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
/* x86 only: 16 bits for each byte of half a vector. */
TEMPLATE Words bytes_to_halves(Halves bytes) { return (Words)_mm256_cvtepu8_epi16((__m128i)bytes); }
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

TEMPLATE void store_sums(float *to, const Floats *four) {
  Floats first = _mm256_unpacklo_ps(four[0], four[1]) + _mm256_unpackhi_ps(four[0], four[1]);
  Floats second = _mm256_unpacklo_ps(four[2], four[3]) + _mm256_unpackhi_ps(four[2], four[3]);
  Floats halves = _mm256_shuffle_ps(first, second, 0x4e) + _mm256_blend_ps(first, second, 0xcc);
  _mm_storeu_ps(to, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
}

TEMPLATE void store_double_sums(double *to, const Doubles *four) {
  Doubles first = _mm256_hadd_pd(four[0], four[1]), second = _mm256_hadd_pd(four[2], four[3]);
  _mm256_storeu_pd(to, _mm256_permute2f128_pd(first, second, 0x21) + _mm256_blend_pd(first, second, 12));
}

TEMPLATE Words look_up_bytes(Words bytes, const int8_t *table) {
  return (Words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)),
                                    (__m256i)bytes);
}

TEMPLATE Words byte_on_top(Words w, int which) {
  Words places = ((Words){0, 4, 8, 12, 0, 4, 8, 12} + (uint32_t)which) << 24 | 0x808080;
  return which == 0 ? w << 24 : which == 3 ? w & 0xff000000 : (Words)_mm256_shuffle_epi8((__m256i)w, (__m256i)places);
}

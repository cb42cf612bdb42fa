/* What simd.h needs of AVX-512. portable.h says what each function does. */
#pragma once

#include "cpu/simd/vector.h"

#include <immintrin.h>

enum { REGISTERS = 32 };

TEMPLATE Doubles multiply_add_doubles(Doubles a, Doubles b, Doubles c) { return _mm512_fmadd_pd(a, b, c); }
TEMPLATE Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
TEMPLATE Floats larger(Floats a, Floats b) { return _mm512_max_ps(a, b); }
TEMPLATE float sum_lanes(Floats x) { return _mm512_reduce_add_ps(x); }
TEMPLATE Words extend(Halves h) { return (Words)_mm512_cvtepu16_epi32((__m256i)h); }
TEMPLATE Halves narrow(Words w) { return (Halves)_mm512_cvtepi32_epi16((__m512i)w); }
TEMPLATE Words load_extended(const char *from) {
  return (Words)_mm512_cvtepu8_epi32(_mm_loadu_si128((const void *)from));
}
TEMPLATE Floats load_bfloat16(const void *from) { return (Floats)(extend(load_halves(from)) << 16); }
/* x86 only: 16 bits for each byte of half a vector. */
TEMPLATE Words bytes_to_halves(Halves bytes) { return (Words)_mm512_cvtepu8_epi16((__m256i)bytes); }
TEMPLATE Floats from_float16(Halves h) { return _mm512_cvtph_ps((__m256i)h); }
TEMPLATE Halves to_float16(Floats x) { return (Halves)_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }

TEMPLATE Floats load_repeated(const float *from, int times) {
  if (times >= LANES) return splat(*from);
  if (times == 8) return _mm512_mask_broadcastss_ps(splat(from[0]), 0xff00, _mm_load_ss(from + 1));
  __m512 few = times == 4 ? _mm512_castps128_ps512(_mm_loadu_ps(from)) : _mm512_castps256_ps512(_mm256_loadu_ps(from));
  return _mm512_permutexvar_ps((__m512i)(LANE_NUMBERS / (uint32_t)times), few);
}

TEMPLATE __m256 halve_floats(Floats x) { return _mm512_castps512_ps256(x) + _mm512_extractf32x8_ps(x, 1); }

/* Each quarter of the result has the sums of that quarter of the four. */
TEMPLATE Floats sum_quarters(const Floats *four) {
  Floats first = _mm512_unpacklo_ps(four[0], four[1]) + _mm512_unpackhi_ps(four[0], four[1]);
  Floats second = _mm512_unpacklo_ps(four[2], four[3]) + _mm512_unpackhi_ps(four[2], four[3]);
  return _mm512_shuffle_ps(first, second, 0x44) + _mm512_shuffle_ps(first, second, 0xee);
}

TEMPLATE void store_sums(float *to, const Floats *four) {
  __m256 two = halve_floats(sum_quarters(four));
  _mm_storeu_ps(to, _mm256_castps256_ps128(two) + _mm256_extractf128_ps(two, 1));
}

TEMPLATE void store_double_sums(double *to, const Doubles *four) {
  Doubles first = _mm512_unpacklo_pd(four[0], four[1]) + _mm512_unpackhi_pd(four[0], four[1]);
  Doubles second = _mm512_unpacklo_pd(four[2], four[3]) + _mm512_unpackhi_pd(four[2], four[3]);
  Doubles both = _mm512_shuffle_f64x2(first, second, 0x44) + _mm512_shuffle_f64x2(first, second, 0xee);
  both = _mm512_shuffle_f64x2(both, both, 0xd8);
  _mm256_storeu_pd(to, _mm512_castpd512_pd256(both) + _mm512_extractf64x4_pd(both, 1));
}

TEMPLATE void store_eight_sums(float *to, const Floats *eight) {
  Floats low = sum_quarters(eight), high = sum_quarters(eight + 4);
  Floats both = _mm512_shuffle_f32x4(low, high, 0x44) + _mm512_shuffle_f32x4(low, high, 0xee);
  _mm256_storeu_ps(to, halve_floats(_mm512_shuffle_f32x4(both, both, 0xd8)));
}

/* Within each quarter of the vector. */
TEMPLATE Words shuffle_bytes(Words bytes, Words places) {
  return (Words)_mm512_shuffle_epi8((__m512i)bytes, (__m512i)places);
}

TEMPLATE Words look_up_bytes(Words bytes, const int8_t *table) {
  return shuffle_bytes((Words)_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table)), bytes);
}

TEMPLATE Words byte_on_top(Words w, int which) {
  Words places = (LANE_NUMBERS % 4 * 4 + (uint32_t)which) << 24 | 0x808080;
  return which == 0 ? w << 24 : which == 3 ? w & 0xff000000 : shuffle_bytes(w, places);
}

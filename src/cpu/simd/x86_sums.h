/* The sum of each of four vectors, for files that are compiled with AVX2 or AVX-512. */
#pragma once

#include "cpu/simd/template.h"

#include <immintrin.h>

TEMPLATE void sum_floats(float *to, __m256 a, __m256 b, __m256 c, __m256 d) {
  __m256 first = _mm256_unpacklo_ps(a, b) + _mm256_unpackhi_ps(a, b);
  __m256 second = _mm256_unpacklo_ps(c, d) + _mm256_unpackhi_ps(c, d);
  __m256 halves = _mm256_shuffle_ps(first, second, 0x4e) + _mm256_blend_ps(first, second, 0xcc);
  _mm_storeu_ps(to, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
}

TEMPLATE void sum_doubles(double *to, __m256d a, __m256d b, __m256d c, __m256d d) {
  __m256d first = _mm256_hadd_pd(a, b), second = _mm256_hadd_pd(c, d);
  _mm256_storeu_pd(to, _mm256_permute2f128_pd(first, second, 0x21) + _mm256_blend_pd(first, second, 12));
}

#ifdef __AVX512F__
TEMPLATE __m256 halve_floats(__m512 x) { return _mm512_castps512_ps256(x) + _mm512_extractf32x8_ps(x, 1); }
TEMPLATE __m256d halve_doubles(__m512d x) { return _mm512_castpd512_pd256(x) + _mm512_extractf64x4_pd(x, 1); }
#endif

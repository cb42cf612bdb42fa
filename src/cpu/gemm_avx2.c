/* The GEMM kernels for AVX2 with FMA. */
#include "cpu/gemm.h"

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_BYTES 32
#define TILE_VECTORS 2

TEMPLATE void sum_floats(float *to, __m256 a, __m256 b, __m256 c, __m256 d) {
  __m256 halves = _mm256_hadd_ps(_mm256_hadd_ps(a, b), _mm256_hadd_ps(c, d));
  _mm_storeu_ps(to, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
}

TEMPLATE void sum_doubles(double *to, __m256d a, __m256d b, __m256d c, __m256d d) {
  __m256d first = _mm256_hadd_pd(a, b), second = _mm256_hadd_pd(c, d);
  _mm256_storeu_pd(to, _mm256_permute2f128_pd(first, second, 0x21) + _mm256_blend_pd(first, second, 12));
}

#define Real float
#define NAMED(name) name##_float
#define KERNELS bz_gemm_avx2_float
#define MULTIPLY_ADD _mm256_fmadd_ps
#define SUM_FOUR(to, four) sum_floats(to, (four)[0], (four)[1], (four)[2], (four)[3])
#include "cpu/gemm_kernels.h"

#define Real double
#define NAMED(name) name##_double
#define KERNELS bz_gemm_avx2_double
#define MULTIPLY_ADD _mm256_fmadd_pd
#define SUM_FOUR(to, four) sum_doubles(to, (four)[0], (four)[1], (four)[2], (four)[3])
#include "cpu/gemm_kernels.h"
#endif

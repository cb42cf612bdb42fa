/* The Fourier kernels for AVX2 with FMA. */
#include "cpu/fft/fft.h"
#include "cpu/simd/template.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { LANES = 8 };
typedef float Vector __attribute__((vector_size(32), aligned(4)));

static inline Vector multiply_add(Vector a, Vector b, Vector c) { return _mm256_fmadd_ps(a, b, c); }
static inline Vector reversed(Vector v) {
  return _mm256_permutevar8x32_ps(v, _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0));
}

/* Swaps the upper half of a with the lower half of b. */
static inline void swap_halves(Vector *a, Vector *b) {
  Vector lower = _mm256_permute2f128_ps(*a, *b, 0x20);
  *b = _mm256_permute2f128_ps(*a, *b, 0x31);
  *a = lower;
}

/* Interleaves within each 128-bit half. */
static inline void interleave(Vector *a, Vector *b) {
  Vector lower = _mm256_unpacklo_ps(*a, *b);
  *b = _mm256_unpackhi_ps(*a, *b);
  *a = lower;
}

static inline void unzip(Vector v[2]) {
  swap_halves(&v[0], &v[1]);
  Vector even = _mm256_shuffle_ps(v[0], v[1], 0x88);
  v[1] = _mm256_shuffle_ps(v[0], v[1], 0xdd);
  v[0] = even;
}

static inline void zip(Vector v[2]) {
  interleave(&v[0], &v[1]);
  swap_halves(&v[0], &v[1]);
}

static inline void transpose_halves(Vector v[4]) {
  interleave(&v[0], &v[2]);
  interleave(&v[1], &v[3]);
  interleave(&v[0], &v[1]);
  interleave(&v[2], &v[3]);
}

TEMPLATE void transpose(Vector v[LANES]) {
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) swap_halves(&v[i], &v[i + 4]);
  transpose_halves(v);
  transpose_halves(v + 4);
}

#define KERNELS bz_fft_avx2
#include "cpu/fft/kernels.h"
#endif

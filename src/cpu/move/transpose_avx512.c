/* Transposing with AVX-512. */
#include "cpu/move/transpose.h"

#ifdef SIMD_AVX512
#include "cpu/simd/shuffles.h"

void bz_transpose_squares_avx512(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t count) {
  for (; count > 0; count--, to += CACHE_LINE, from += SQUARE * from_step) {
    Floats v[SQUARE];
#pragma GCC unroll 16
    for (int i = 0; i < SQUARE; i++) {
      __builtin_prefetch(from + (i + 2 * SQUARE) * from_step + CACHE_LINE - 4, 0, 2);
      v[i] = _mm512_loadu_ps(from + i * from_step);
    }
    transpose(v);
#pragma GCC unroll 16
    for (int i = 0; i < SQUARE; i++) _mm512_storeu_ps(to + i * to_step, v[i]);
  }
}
#endif

/* The GEMM kernels for AVX-512. */
#include "cpu/matmul/gemm.h"

#ifdef __x86_64__
#include "cpu/simd/x86_sums.h"

#define VECTOR_BYTES 64
#define TILE_VECTORS 2

#define Real float
#define NAMED(name) name##_float
#define KERNELS bz_gemm_avx512_float
#define HALF_WIDTH bz_gemm_avx2_float
#define MULTIPLY_ADD _mm512_fmadd_ps
#define SUM_FOUR(to, v) \
  sum_floats(to, halve_floats((v)[0]), halve_floats((v)[1]), halve_floats((v)[2]), halve_floats((v)[3]))
#include "cpu/matmul/gemm_kernels.h"

#define Real double
#define NAMED(name) name##_double
#define KERNELS bz_gemm_avx512_double
#define HALF_WIDTH bz_gemm_avx2_double
#define MULTIPLY_ADD _mm512_fmadd_pd
#define SUM_FOUR(to, v) \
  sum_doubles(to, halve_doubles((v)[0]), halve_doubles((v)[1]), halve_doubles((v)[2]), halve_doubles((v)[3]))
#include "cpu/matmul/gemm_kernels.h"

__attribute__((target("avx512bf16"))) static void tile_of_pairs(int64_t depth, const Panel *panel, const void *packed,
                                                                void *out, int64_t c_step, bool adds) {
  const int32_t *a = panel->data;
  const __m512i *b = packed;
  __m512 sums[TILE_ROWS][TILE_VECTORS] = {{{0}}};
  for (int64_t k = 0; k < depth; k++, a += panel->depth_step, b += TILE_VECTORS)
    UNROLLED for (int i = 0; i < TILE_ROWS; i++) UNROLLED for (int v = 0; v < TILE_VECTORS; v++) sums[i][v] =
        _mm512_dpbf16_ps(sums[i][v], (__m512bh)_mm512_set1_epi32(a[i * panel->row_step]),
                         (__m512bh)_mm512_loadu_si512(b + v));
  UNROLLED for (int i = 0; i < TILE_ROWS; i++) UNROLLED for (ptrdiff_t v = 0; v < TILE_VECTORS; v++) {
    float *to = (float *)out + i * c_step + v * 16;
    if (adds) sums[i][v] += _mm512_loadu_ps(to);
    _mm512_storeu_ps(to, sums[i][v]);
  }
}

const GemmKernels bz_gemm_avx512_pairs = {TILE_VECTORS * 16, .tile = tile_of_pairs};
#endif

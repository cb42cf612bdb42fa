/* The GEMM kernels for AVX-512. */
#include "cpu/gemm.h"

#ifdef __x86_64__
#include "cpu/x86_sums.h"

#define VECTOR_BYTES 64
#define TILE_VECTORS 2

#define Real float
#define NAMED(name) name##_float
#define KERNELS bz_gemm_avx512_float
#define NARROWER &bz_gemm_avx2_float
#define MULTIPLY_ADD _mm512_fmadd_ps
#define SUM_FOUR(to, v) \
  sum_floats(to, halve_floats((v)[0]), halve_floats((v)[1]), halve_floats((v)[2]), halve_floats((v)[3]))
#include "cpu/gemm_kernels.h"

#define Real double
#define NAMED(name) name##_double
#define KERNELS bz_gemm_avx512_double
#define NARROWER &bz_gemm_avx2_double
#define MULTIPLY_ADD _mm512_fmadd_pd
#define SUM_FOUR(to, v) \
  sum_doubles(to, halve_doubles((v)[0]), halve_doubles((v)[1]), halve_doubles((v)[2]), halve_doubles((v)[3]))
#include "cpu/gemm_kernels.h"
#endif

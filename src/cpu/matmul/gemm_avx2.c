/* The GEMM kernels for AVX2 with FMA. */
#include "cpu/matmul/gemm.h"

#ifdef __x86_64__
#include "cpu/simd/x86_sums.h"

#define VECTOR_BYTES 32
#define TILE_VECTORS 2

#define Real float
#define NAMED(name) name##_float
#define KERNELS bz_gemm_avx2_float
#define MULTIPLY_ADD _mm256_fmadd_ps
#define SUM_FOUR(to, four) sum_floats(to, (four)[0], (four)[1], (four)[2], (four)[3])
#include "cpu/matmul/gemm_kernels.h"

#define Real double
#define NAMED(name) name##_double
#define KERNELS bz_gemm_avx2_double
#define MULTIPLY_ADD _mm256_fmadd_pd
#define SUM_FOUR(to, four) sum_doubles(to, (four)[0], (four)[1], (four)[2], (four)[3])
#include "cpu/matmul/gemm_kernels.h"
#endif

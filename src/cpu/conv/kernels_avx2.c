/* The convolution kernels for AVX2 with FMA. */
#include "cpu/conv/conv.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_BYTES 32
#define TILE_VECTORS 2

#define Real float
#define NAMED(name) name##_float
#define KERNELS bz_conv_avx2_float
#define MULTIPLY_ADD _mm256_fmadd_ps
#include "cpu/conv/kernels.h"

#define Real double
#define NAMED(name) name##_double
#define KERNELS bz_conv_avx2_double
#define MULTIPLY_ADD _mm256_fmadd_pd
#include "cpu/conv/kernels.h"
#endif

/* The convolution kernels for AVX-512. */
#include "cpu/conv/conv.h"

#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

#define VECTOR_BYTES 64
#define TILE_VECTORS 2
#define FIRST_BYTES(count) (((uint64_t)1 << (count) * sizeof(Real)) - 1)
#define LOAD_FIRST(from, count) _mm512_maskz_loadu_epi8(FIRST_BYTES(count), from)
#define STORE_FIRST(to, lanes, count) _mm512_mask_storeu_epi8(to, FIRST_BYTES(count), (__m512i)(lanes))

#define Real float
#define NAMED(name) name##_float
#define KERNELS bz_conv_avx512_float
#define MULTIPLY_ADD _mm512_fmadd_ps
#include "cpu/conv/kernels.h"

#define Real double
#define NAMED(name) name##_double
#define KERNELS bz_conv_avx512_double
#define MULTIPLY_ADD _mm512_fmadd_pd
#include "cpu/conv/kernels.h"
#endif

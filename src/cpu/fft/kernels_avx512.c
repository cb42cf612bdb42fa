/* The Fourier kernels for AVX-512. */
#include "cpu/fft/fft.h"

#ifdef __x86_64__
#include "cpu/simd/avx512_shuffles.h"

static inline Vector multiply_add(Vector a, Vector b, Vector c) { return _mm512_fmadd_ps(a, b, c); }
static inline Vector reversed(Vector v) { return _mm512_permutexvar_ps((__m512i)(LANES - 1 - LANE), v); }

static inline void unzip(Vector v[2]) { shuffle(&v[0], &v[1], 2 * LANE, 2 * LANE + 1); }
static inline void zip(Vector v[2]) { interleave(&v[0], &v[1]); }

#define FIRST_LANES(count) ((__mmask16)((1U << (count)) - 1))
#define LOAD_FIRST(from, count) _mm512_maskz_loadu_ps(FIRST_LANES(count), from)
#define STORE_FIRST(to, lanes, count) _mm512_mask_storeu_ps(to, FIRST_LANES(count), lanes)
#define KERNELS bz_fft_avx512
#define NARROW_KERNELS bz_fft_avx2
#include "cpu/fft/kernels.h"
#endif

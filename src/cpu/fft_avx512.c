/* The Fourier kernels for AVX-512. */
#include "cpu/fft.h"
#include "cpu/template.h"

#ifdef __x86_64__
#include <immintrin.h>

enum { LANES = 16 };
typedef float Vector __attribute__((vector_size(64), aligned(4)));
typedef int32_t Places __attribute__((vector_size(64)));

static const Places LANE = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

static inline Vector multiply_add(Vector a, Vector b, Vector c) { return _mm512_fmadd_ps(a, b, c); }
static inline Vector reversed(Vector v) { return _mm512_permutexvar_ps((__m512i)(LANES - 1 - LANE), v); }

/* The places count through the lanes of `a`, and on through those of `b`. */
TEMPLATE void shuffle(Vector *a, Vector *b, Places for_a, Places for_b) {
  Vector first = _mm512_permutex2var_ps(*a, (__m512i)for_a, *b);
  *b = _mm512_permutex2var_ps(*a, (__m512i)for_b, *b);
  *a = first;
}

TEMPLATE void interleave(Vector *a, Vector *b) {
  Places lower = (LANE >> 1) + (LANE & 1) * LANES;
  shuffle(a, b, lower, lower + LANES / 2);
}

static inline void unzip(Vector v[2]) { shuffle(&v[0], &v[1], 2 * LANE, 2 * LANE + 1); }
static inline void zip(Vector v[2]) { interleave(&v[0], &v[1]); }

/* Each round moves one bit of a lane's number into the vector's, and one the other way. */
TEMPLATE void transpose(Vector v[LANES]) {
  UNROLLED for (int round = 1; round <= 4; round++) {
    int apart = LANES >> round;
    UNROLLED for (int pair = 0; pair < LANES / 2; pair++) {
      int i = pair / apart * 2 * apart + pair % apart;
      interleave(&v[i], &v[i + apart]);
    }
  }
}

#define FIRST_LANES(count) ((__mmask16)((1U << (count)) - 1))
#define LOAD_FIRST(from, count) _mm512_maskz_loadu_ps(FIRST_LANES(count), from)
#define STORE_FIRST(to, lanes, count) _mm512_mask_storeu_ps(to, FIRST_LANES(count), lanes)
#define KERNELS bz_fft_avx512
#define NARROW_KERNELS bz_fft_avx2
#include "cpu/fft_kernels.h"
#endif

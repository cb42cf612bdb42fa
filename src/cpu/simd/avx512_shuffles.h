/* Moving floats between vectors, for files that are compiled with AVX-512. */
#pragma once

#include "cpu/simd/template.h"

#include <immintrin.h>
#include <stdint.h>

enum { LANES = 16 };
typedef float Vector __attribute__((vector_size(64), aligned(4)));
typedef int32_t Places __attribute__((vector_size(64)));

static const Places LANE = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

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

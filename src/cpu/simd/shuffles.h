/* Moving floats between lanes. Each instruction set has:
 * - reversed(v);
 * - unzip(v), which puts the even items of two vectors in the first and the odd in the second, and its inverse zip(v);
 * - transpose(v), of LANES vectors. */
#pragma once

#include "cpu/simd/simd.h"

#if defined(SIMD_AVX512)
/* The places count through the lanes of `a`, and on through those of `b`. */
TEMPLATE void shuffle(Floats *a, Floats *b, Words for_a, Words for_b) {
  Floats first = _mm512_permutex2var_ps(*a, (__m512i)for_a, *b);
  *b = _mm512_permutex2var_ps(*a, (__m512i)for_b, *b);
  *a = first;
}

TEMPLATE void interleave(Floats *a, Floats *b) {
  Words lower = (LANE_NUMBERS >> 1) + (LANE_NUMBERS & 1) * LANES;
  shuffle(a, b, lower, lower + LANES / 2);
}

/* Each round moves one bit of a lane's number into the vector's, and one the other way. */
TEMPLATE void transpose(Floats v[LANES]) {
  UNROLLED for (int round = 1; round <= 4; round++) {
    int apart = LANES >> round;
    UNROLLED for (int pair = 0; pair < LANES / 2; pair++) {
      int i = pair / apart * 2 * apart + pair % apart;
      interleave(&v[i], &v[i + apart]);
    }
  }
}
TEMPLATE Floats reversed(Floats v) { return _mm512_permutexvar_ps((__m512i)(LANES - 1 - LANE_NUMBERS), v); }
TEMPLATE void unzip(Floats v[2]) { shuffle(&v[0], &v[1], 2 * LANE_NUMBERS, 2 * LANE_NUMBERS + 1); }
TEMPLATE void zip(Floats v[2]) { interleave(&v[0], &v[1]); }

#elif defined(SIMD_AVX2)
TEMPLATE Floats reversed(Floats v) { return _mm256_permutevar8x32_ps(v, _mm256_setr_epi32(7, 6, 5, 4, 3, 2, 1, 0)); }

/* Swaps the upper half of a with the lower half of b. */
TEMPLATE void swap_halves(Floats *a, Floats *b) {
  Floats lower = _mm256_permute2f128_ps(*a, *b, 0x20);
  *b = _mm256_permute2f128_ps(*a, *b, 0x31);
  *a = lower;
}

/* Interleaves within each 128-bit half. */
TEMPLATE void interleave(Floats *a, Floats *b) {
  Floats lower = _mm256_unpacklo_ps(*a, *b);
  *b = _mm256_unpackhi_ps(*a, *b);
  *a = lower;
}

TEMPLATE void unzip(Floats v[2]) {
  swap_halves(&v[0], &v[1]);
  Floats even = _mm256_shuffle_ps(v[0], v[1], 0x88);
  v[1] = _mm256_shuffle_ps(v[0], v[1], 0xdd);
  v[0] = even;
}

TEMPLATE void zip(Floats v[2]) {
  interleave(&v[0], &v[1]);
  swap_halves(&v[0], &v[1]);
}

TEMPLATE void transpose_halves(Floats v[4]) {
  interleave(&v[0], &v[2]);
  interleave(&v[1], &v[3]);
  interleave(&v[0], &v[1]);
  interleave(&v[2], &v[3]);
}

TEMPLATE void transpose(Floats v[LANES]) {
#pragma GCC unroll 4
  for (int i = 0; i < 4; i++) swap_halves(&v[i], &v[i + 4]);
  transpose_halves(v);
  transpose_halves(v + 4);
}

#else
TEMPLATE Floats reversed(Floats v) { return (Floats){v[3], v[2], v[1], v[0]}; }

TEMPLATE void unzip(Floats v[2]) {
  Floats a = v[0], b = v[1];
  v[0] = (Floats){a[0], a[2], b[0], b[2]};
  v[1] = (Floats){a[1], a[3], b[1], b[3]};
}

TEMPLATE void zip(Floats v[2]) {
  Floats a = v[0], b = v[1];
  v[0] = (Floats){a[0], b[0], a[1], b[1]};
  v[1] = (Floats){a[2], b[2], a[3], b[3]};
}

TEMPLATE void transpose(Floats v[LANES]) {
  Floats even[2] = {v[0], v[2]}, odd[2] = {v[1], v[3]};
  zip(even);
  zip(odd);
  v[0] = even[0], v[1] = odd[0], v[2] = even[1], v[3] = odd[1];
  zip(v);
  zip(v + 2);
}
#endif

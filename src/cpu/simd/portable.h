/* What simd.h needs of an instruction set, in plain C. */
#pragma once

#include "cpu/simd/vector.h"

enum { REGISTERS = 16 }; /* For vectors. */

/* `larger` and `smaller` give `b` if either is NaN. Only this file has `smaller` and `any_lane`. */
#ifdef __x86_64__
#include <xmmintrin.h>

TEMPLATE Floats larger(Floats a, Floats b) { return _mm_max_ps(a, b); }
TEMPLATE Floats smaller(Floats a, Floats b) { return _mm_min_ps(a, b); }
TEMPLATE bool any_lane(Signed mask) { return _mm_movemask_ps((Floats)mask); }
#else
TEMPLATE Floats larger(Floats a, Floats b) { return (Floats)choose(a > b, (Words)a, (Words)b); }
TEMPLATE Floats smaller(Floats a, Floats b) { return (Floats)choose(a < b, (Words)a, (Words)b); }
TEMPLATE bool any_lane(Signed mask) { return mask[0] | mask[1] | mask[2] | mask[3]; }
#endif

TEMPLATE Doubles multiply_add_doubles(Doubles a, Doubles b, Doubles c) { return a * b + c; }
TEMPLATE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
TEMPLATE float sum_lanes(Floats x) { return (x[0] + x[1]) + (x[2] + x[3]); }
TEMPLATE Words extend(Halves h) { return __builtin_convertvector(h, Words); }
TEMPLATE Halves narrow(Words w) { return __builtin_convertvector(w, Halves); }
TEMPLATE Floats load_bfloat16(const void *from) { return (Floats)(extend(load_halves(from)) << 16); }
/* Byte `which` of each lane, in the top of an otherwise empty lane. */
TEMPLATE Words byte_on_top(Words w, int which) { return w >> 8 * which << 24; }

/* A byte for each lane. */
TEMPLATE Words load_extended(const char *from) {
  Words w = {0};
  UNROLLED for (int i = 0; i < LANES; i++) w[i] = (uint8_t)from[i];
  return w;
}

TEMPLATE Floats from_float16(Halves h) {
  Floats x = {0};
  for (int i = 0; i < LANES; i++) x[i] = bz_half_to_float(h[i]);
  return x;
}

TEMPLATE Halves to_float16(Floats x) {
  Halves h = {0};
  for (int i = 0; i < LANES; i++) h[i] = bz_float_to_half(x[i]);
  return h;
}

/* The first LANES / `times` floats, each `times` times over. It may read a whole vector. */
TEMPLATE Floats load_repeated(const float *from, int times) {
  Floats x = {0};
  UNROLLED for (int i = 0; i < LANES; i++) x[i] = from[i / times];
  return x;
}

/* The sum of each of four vectors. */
TEMPLATE void store_sums(float *to, const Floats *four) {
  UNROLLED for (int i = 0; i < 4; i++) to[i] = sum_lanes(four[i]);
}

TEMPLATE void store_double_sums(double *to, const Doubles *four) {
  UNROLLED for (int i = 0; i < 4; i++) to[i] = four[i][0] + four[i][1];
}

/* Replaces each byte, which is below 16, by that entry of a table. */
TEMPLATE Words look_up_bytes(Words bytes, const int8_t *table) {
  uint8_t each[sizeof bytes];
  memcpy(each, &bytes, sizeof bytes);
  for (size_t i = 0; i < sizeof each; i++) each[i] = (uint8_t)table[each[i]];
  return load_words(each);
}

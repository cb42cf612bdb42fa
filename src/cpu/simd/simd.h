/* Vectors for kernels that are written once and compiled for each instruction set. A file may define SIMD_AVX2,
 * SIMD_AVX512 or SIMD_NEON first. A vector is then one register, since GCC keeps a wider one in memory. */
#pragma once

#include "base/dtype.h"
#include "cpu/simd/template.h"

#include <string.h>

/* EACH_LANE(f) is the list f(0), f(1) and so on. */
#ifdef SIMD_NEON
enum { LANES = 4 };
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#elif defined(SIMD_AVX512)
enum { LANES = 16 };
#define EACH_LANE(f) \
  f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#else
enum { LANES = 8 };
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#endif

#define LANE_NUMBERS ((Words){EACH_LANE()})

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef uint32_t Words __attribute__((vector_size(4 * LANES)));
typedef int32_t Signed __attribute__((vector_size(4 * LANES)));
typedef uint16_t Halves __attribute__((vector_size(2 * LANES)));

TEMPLATE Words load_words(const void *from) {
  Words w;
  memcpy(&w, from, sizeof w);
  return w;
}

TEMPLATE Halves load_halves(const void *from) {
  Halves h;
  memcpy(&h, from, sizeof h);
  return h;
}

TEMPLATE Floats load(const float *from) { return (Floats)load_words(from); }
TEMPLATE void store(float *to, Floats x) { memcpy(to, &x, sizeof x); }
TEMPLATE Floats splat(float x) { return x - (Floats){0}; } /* That keeps even the sign of a zero. */
TEMPLATE Floats to_floats(Words w) { return __builtin_convertvector((Signed)w, Floats); }
TEMPLATE Words choose(Signed mask, Words a, Words b) { return ((Words)mask & a) | (~(Words)mask & b); }

TEMPLATE Floats load_every(const float *from, int64_t step) {
#define ITEM(i) from[(i)*step]
  return (Floats){EACH_LANE(ITEM)};
#undef ITEM
}

#if defined(SIMD_AVX512)
#include "cpu/simd/avx512.h"
#elif defined(SIMD_AVX2)
#include "cpu/simd/avx2.h"
#elif defined(SIMD_NEON)
#include "cpu/simd/neon.h"
#else
#include "cpu/simd/portable.h"
#endif

TEMPLATE float largest_lane(Floats x) {
#define PARTNER(i) x[(i) ^ gap]
  UNROLLED for (int gap = LANES / 2; gap > 0; gap /= 2) x = larger(x, (Floats){EACH_LANE(PARTNER)});
#undef PARTNER
  return x[0];
}

/* A vector of items of float32, float16 or bfloat16. */
TEMPLATE Floats load_as(const char *from, Dtype dtype) {
  if (dtype == BZ_F32) return (Floats)load_words(from);
  if (dtype == BZ_BF16) return load_bfloat16(from);
  return from_float16(load_halves(from));
}

TEMPLATE Halves to_bfloat16(Floats x) {
  Words bits = (Words)x, rounded = bits + 0x7fff + (bits >> 16 & 1);
  return narrow(choose((Signed)(bits & 0x7fffffff) > 0x7f800000, bits | 0x400000, rounded) >> 16);
}

TEMPLATE void store_as(char *to, Floats x, Dtype dtype) {
  Halves h = dtype == BZ_F16 ? to_float16(x) : to_bfloat16(x);
  memcpy(to, dtype == BZ_F32 ? (void *)&x : &h, dtype == BZ_F32 ? sizeof x : sizeof h);
}

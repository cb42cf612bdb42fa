/* The vector types of the instruction set that a file is compiled for. The build defines SIMD_AVX2, SIMD_AVX512 or
 * SIMD_NEON for each file whose name ends in _avx2.c, _avx512.c or _neon.c; other files get 128-bit vectors. A vector
 * is exactly one register, since GCC keeps a wider one in memory. */
#pragma once

#include "base/dtype.h"
#include "cpu/simd/template.h"

#include <string.h>

/* LANES counts floats. EACH_LANE(f) is the list f(0), f(1) and so on. */
#if defined(SIMD_AVX512)
enum { LANES = 16 };
#define EACH_LANE(f) \
  f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#elif defined(SIMD_AVX2)
enum { LANES = 8 };
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#else
enum { LANES = 4 };
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#endif

#define VECTOR_BYTES ((int64_t)4 * LANES)
#define LANE_NUMBERS ((Words){EACH_LANE()})

typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef double Doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t Words __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t Signed __attribute__((vector_size(VECTOR_BYTES)));
typedef uint16_t Halves __attribute__((vector_size(VECTOR_BYTES / 2)));

TEMPLATE Floats load(const void *from) {
  Floats x;
  memcpy(&x, from, sizeof x);
  return x;
}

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

TEMPLATE void store(void *to, Floats x) { memcpy(to, &x, sizeof x); }
TEMPLATE Floats to_floats(Words w) { return __builtin_convertvector((Signed)w, Floats); }
TEMPLATE Words choose(Signed mask, Words a, Words b) { return ((Words)mask & a) | (~(Words)mask & b); }
/* A mask for `choose`. The count may be negative, or more than LANES. */
TEMPLATE Signed first_lanes(int64_t count) { return (Signed)LANE_NUMBERS < (int32_t)count; }

TEMPLATE Floats splat(float x) {
#define SAME(i) x
  return (Floats){EACH_LANE(SAME)};
#undef SAME
}

TEMPLATE Floats load_every(const float *from, int64_t step) {
#define ITEM(i) from[(i)*step]
  return (Floats){EACH_LANE(ITEM)};
#undef ITEM
}

/* Vectors of the width that every processor has, for loops that memory limits and compilers leave scalar. */
#pragma once

#include "base/common.h"

#include <string.h>

enum { FLOAT_LANES = 4 };

typedef float Floats __attribute__((vector_size(4 * FLOAT_LANES)));
typedef int32_t Words __attribute__((vector_size(4 * FLOAT_LANES))); /* Comparisons give these, with -1 for true. */

static inline Floats bz_load_floats(const float *from) {
  Floats x;
  memcpy(&x, from, sizeof x);
  return x;
}

/* The first two are a > b ? a : b and a < b ? a : b, so they pass over a NaN in `a`. */
#ifdef __x86_64__
#include <xmmintrin.h>

static inline Floats bz_larger_floats(Floats a, Floats b) { return _mm_max_ps(a, b); }
static inline Floats bz_smaller_floats(Floats a, Floats b) { return _mm_min_ps(a, b); }
static inline bool bz_any_lane(Words mask) { return _mm_movemask_ps((Floats)mask); }
#else
static inline Floats bz_larger_floats(Floats a, Floats b) {
  return (Floats)((Words)b ^ (((Words)a ^ (Words)b) & (a > b)));
}
static inline Floats bz_smaller_floats(Floats a, Floats b) {
  return (Floats)((Words)b ^ (((Words)a ^ (Words)b) & (a < b)));
}
static inline bool bz_any_lane(Words mask) { return mask[0] | mask[1] | mask[2] | mask[3]; }
#endif

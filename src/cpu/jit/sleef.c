/* The maths functions that loops call, for the rare arguments that the IR's formulas leave out. Most come from SLEEF's
 * deterministic set. A process uses one variant whichever instruction set the user selects, so results never depend on
 * that setting. */
#include "base/settings.h"
#include "cpu/jit/lanes.h"
#include "cpu/jit/polygamma.h"

#include <sleef.h>

#ifdef __aarch64__
#define SLEEF(name, type) Sleef_finz_##name##type##1_u10purecfma
#else /* An x86-64 without AVX2 may have no fused multiply-add either. */
#define SLEEF(name, type) Sleef_cinz_##name##type##1_u10purec
#endif

#define SCALAR(name, T, type)                                                                     \
  static void name##_##T(void *out, const void *a, const void *b, const void *c, int64_t count) { \
    for (int64_t i = 0; i < count; i++) ((T *)out)[i] = SLEEF(name, type)(((const T *)a)[i]);     \
  }
#define BOTH(name) SCALAR(name, float, f) SCALAR(name, double, d)

BZ_MATH_UNARY(BOTH)

#define POLYGAMMA(T)                                                                                     \
  static void polygamma_##T(void *out, const void *order, const void *x, const void *c, int64_t count) { \
    for (int64_t i = 0; i < count; i++)                                                                  \
      ((T *)out)[i] = (T)bz_polygamma(bz_to_int32(((const T *)order)[i]), ((const T *)x)[i]);            \
  }
POLYGAMMA(float)
POLYGAMMA(double)

#define ROW(name) [MATH_##name] = {name##_float, name##_double},
static LaneFn *const scalar_functions[MATH_COUNT][2] = {BZ_MATH_UNARY(ROW) ROW(polygamma)};

/* Float32 sine and cosine are called only for huge angles. They go through float64, so that a GPU can match the result:
 * see v_of_huge_angle. */
static void through_double(MathFunction function, float *out, const float *a, int64_t count) {
  enum { PIECE = 16 };
  LaneFn *wide = bz_math_function(function, LANE_F64);
  for (int64_t first = 0; first < count; first += PIECE) {
    int64_t n = MIN(count - first, PIECE);
    double angles[PIECE] = {0}, results[PIECE];
    for (int64_t i = 0; i < n; i++) angles[i] = a[first + i];
    wide(results, angles, angles, NULL, n);
    for (int64_t i = 0; i < n; i++) out[first + i] = (float)results[i];
  }
}

static void huge_sin(void *out, const void *a, const void *b, const void *c, int64_t count) {
  through_double(MATH_sin, out, a, count);
}

static void huge_cos(void *out, const void *a, const void *b, const void *c, int64_t count) {
  through_double(MATH_cos, out, a, count);
}

LaneFn *bz_math_function(MathFunction function, Lane type) {
  if (type == LANE_F32 && (function == MATH_sin || function == MATH_cos))
    return function == MATH_sin ? huge_sin : huge_cos;
#ifdef __x86_64__
  LaneFn *vector = bz_isa_supported(ISA_AVX2) ? bz_sleef_avx2(function, type) : NULL;
  if (vector) return vector;
#elif defined(__aarch64__)
  LaneFn *vector = bz_isa_supported(ISA_NEON) ? bz_sleef_neon(function, type) : NULL;
  if (vector) return vector;
#endif
  return scalar_functions[function][type == LANE_F64];
}

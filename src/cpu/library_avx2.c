/* SLEEF's functions on whole vectors. Callers' arrays have room for a whole number of them. */
#include "cpu/lanes.h"

#ifdef __x86_64__
#include <immintrin.h>
#include <sleef.h>

#define VECTOR(name, T, lane, type, suffix, accuracy, arguments)                                             \
  static void name##_##T(void *out, const void *in_a, const void *in_b, const void *unused, int64_t count) { \
    const T *a = in_a, *b = in_b;                                                                            \
    (void)b;                                                                                                 \
    for (int64_t i = 0; i < count; i += 32 / (int)sizeof(T))                                                 \
      _mm256_storeu_##suffix((T *)out + i,                                                                   \
                             Sleef_finz_##name##type##_##accuracy##avx2 arguments(_mm256_loadu_##suffix));   \
    bz_mend_extremes(MATH_##name, lane, out, a, count);                                                      \
  }
#define ONE(load) (load(a + i))
#define TWO(load) (load(a + i), load(b + i))
#define BOTH(name, accuracy, arguments) \
  VECTOR(name, float, LANE_F32, f8, ps, accuracy, arguments) VECTOR(name, double, LANE_F64, d4, pd, accuracy, arguments)
#define UNARY(name) BOTH(name, u10, ONE)

BZ_MATH_UNARY(UNARY)
BOTH(pow, u10, TWO)
BOTH(atan2, u10, TWO)
BOTH(hypot, u05, TWO)
BOTH(erfc, u15, ONE)

LaneFn *bz_sleef_avx2(MathFunction function, Lane type) {
#define ROW(name) [MATH_##name] = {name##_float, name##_double},
  static LaneFn *const functions[MATH_COUNT][2] = {BZ_MATH_UNARY(ROW) ROW(pow) ROW(atan2) ROW(hypot) ROW(erfc)};
  return functions[function][type == LANE_F64];
}
#endif

/* SLEEF's functions on whole vectors, as a template that each sleef_*.c instantiates. That file defines VECTOR_BYTES,
 * SLEEF_float(name, accuracy), SLEEF_double(name, accuracy), and FUNCTIONS, the name of the lookup function to make. */
#include <sleef.h>

typedef float Vector_float __attribute__((vector_size(VECTOR_BYTES), aligned(4)));
typedef double Vector_double __attribute__((vector_size(VECTOR_BYTES), aligned(8)));

#define VECTOR(name, T, lane, accuracy, arguments)                                                           \
  static void name##_##T(void *out, const void *in_a, const void *in_b, const void *unused, int64_t count) { \
    const T *a = in_a, *b = in_b;                                                                            \
    (void)b;                                                                                                 \
    for (int64_t i = 0; i < count; i += VECTOR_BYTES / (int)sizeof(T))                                       \
      *(Vector_##T *)((T *)out + i) = SLEEF_##T(name, accuracy) arguments(Vector_##T);                       \
    bz_fix_overflows(MATH_##name, lane, out, a, count);                                                      \
  }
#define ONE(Vector) (*(const Vector *)(a + i))
#define TWO(Vector) (*(const Vector *)(a + i), *(const Vector *)(b + i))
#define BOTH(name, accuracy, arguments) \
  VECTOR(name, float, LANE_F32, accuracy, arguments) VECTOR(name, double, LANE_F64, accuracy, arguments)
#define UNARY(name) BOTH(name, u10, ONE)

BZ_MATH_UNARY(UNARY)
BOTH(atan2, u10, TWO)
BOTH(hypot, u05, TWO)
BOTH(erfc, u15, ONE)

LaneFn *FUNCTIONS(MathFunction function, Lane type) {
#define ROW(name) [MATH_##name] = {name##_float, name##_double},
  static LaneFn *const functions[MATH_COUNT][2] = {BZ_MATH_UNARY(ROW) ROW(atan2) ROW(hypot) ROW(erfc)};
  return functions[function][type == LANE_F64];
}

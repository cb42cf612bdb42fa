/* SLEEF's functions on whole vectors, as a template that each sleef_*.c instantiates. That file defines VECTOR_BYTES,
 * SLEEF_float(name), SLEEF_double(name), and FUNCTIONS, the name of the lookup function to make. */
#include <sleef.h>

typedef float Vector_float __attribute__((vector_size(VECTOR_BYTES), aligned(4)));
typedef double Vector_double __attribute__((vector_size(VECTOR_BYTES), aligned(8)));

#define VECTOR(name, T)                                                                           \
  static void name##_##T(void *out, const void *a, const void *b, const void *c, int64_t count) { \
    for (int64_t i = 0; i < count; i += VECTOR_BYTES / (int)sizeof(T))                            \
      *(Vector_##T *)((T *)out + i) = SLEEF_##T(name)(*(const Vector_##T *)((const T *)a + i));   \
  }
#define BOTH(name) VECTOR(name, float) VECTOR(name, double)

BZ_MATH_UNARY(BOTH)

LaneFn *FUNCTIONS(MathFunction function, Lane type) {
#define ROW(name) [MATH_##name] = {name##_float, name##_double},
  static LaneFn *const functions[MATH_COUNT][2] = {BZ_MATH_UNARY(ROW)};
  return functions[function][type == LANE_F64];
}

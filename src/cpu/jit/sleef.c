/* The maths functions that loops call, as opposed to those written in the IR. They come from SLEEF's deterministic set.
 * A process uses one variant whichever instruction set the user selects, so results never depend on that setting. */
#include "base/settings.h"
#include "cpu/jit/lanes.h"
#include "cpu/jit/polygamma.h"

#include <math.h>
#include <sleef.h>

#ifdef __aarch64__
#define SLEEF(name, type, accuracy) Sleef_finz_##name##type##1_##accuracy##purecfma
#else /* An x86-64 without AVX2 may have no fused multiply-add either. */
#define SLEEF(name, type, accuracy) Sleef_cinz_##name##type##1_##accuracy##purec
#endif

#define SCALAR(name, T, lane, type, accuracy, arguments)                                                     \
  static void name##_##T(void *out, const void *in_a, const void *in_b, const void *unused, int64_t count) { \
    const T *a = in_a, *b = in_b;                                                                            \
    (void)b;                                                                                                 \
    for (int64_t i = 0; i < count; i++) ((T *)out)[i] = SLEEF(name, type, accuracy) arguments;               \
    bz_fix_overflows(MATH_##name, lane, out, a, count);                                                      \
  }
#define BOTH(name, accuracy, arguments) \
  SCALAR(name, float, LANE_F32, f, accuracy, arguments) SCALAR(name, double, LANE_F64, d, accuracy, arguments)
#define UNARY(name) BOTH(name, u10, (a[i]))

BZ_MATH_UNARY(UNARY)
BOTH(hypot, u05, (a[i], b[i]))
BOTH(erfc, u15, (a[i]))

#ifdef __aarch64__
BOTH(atan2, u10, (a[i], b[i]))
#else /* Without fused multiply-add, SLEEF's atan2 loses accuracy as the result nears the subnormals. */
static void atan2_float(void *out, const void *a, const void *b, const void *c, int64_t count) {
  for (int64_t i = 0; i < count; i++) ((float *)out)[i] = (float)atan2(((const float *)a)[i], ((const float *)b)[i]);
}

static void atan2_double(void *out, const void *a, const void *b, const void *c, int64_t count) {
  for (int64_t i = 0; i < count; i++) ((double *)out)[i] = atan2(((const double *)a)[i], ((const double *)b)[i]);
}
#endif

/* Winitzki's approximation, good to 0.2%, then Halley's method. In the tails erfc keeps the residual accurate. */
static double inverse_erf(double x) {
  double a = fabs(x);
  if (!(a < 1)) return a == 1 ? x * INFINITY : NAN;
  if (a < 1e-9) return x / M_2_SQRTPI;
  double w = log1p(-a) + log1p(a), c = 2 / (M_PI * 0.147) + w / 2;
  double y = a < 0.01 ? a / M_2_SQRTPI : sqrt(sqrt(c * c - w / 0.147) - c);
  for (int i = 0; i < 4; i++) {
    double residual = a < 0.5 ? erf(y) - a : (1 - a) - erfc(y);
    double step = residual / (M_2_SQRTPI * exp(-y * y));
    y -= step / (1 + y * step);
  }
  return copysign(y, x);
}

static void erfinv_double(void *out, const void *a, const void *b, const void *c, int64_t count) {
  for (int64_t i = 0; i < count; i++) ((double *)out)[i] = inverse_erf(((const double *)a)[i]);
}

#define POLYGAMMA(T)                                                                                     \
  static void polygamma_##T(void *out, const void *order, const void *x, const void *c, int64_t count) { \
    for (int64_t i = 0; i < count; i++)                                                                  \
      ((T *)out)[i] = (T)bz_polygamma(bz_to_int32(((const T *)order)[i]), ((const T *)x)[i]);            \
  }
POLYGAMMA(float)
POLYGAMMA(double)

#define ROW(name) [MATH_##name] = {name##_float, name##_double},
static LaneFn *const scalar_functions[MATH_COUNT][2] = {BZ_MATH_UNARY(ROW) ROW(atan2) ROW(hypot) ROW(erfc)
                                                            ROW(polygamma)[MATH_erfinv] = {NULL, erfinv_double}};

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

void bz_fix_overflows(MathFunction function, Lane type, void *out, const void *a, int64_t count) {
  static long double (*const exact[MATH_COUNT])(long double) = {[MATH_asinh] = asinhl, [MATH_acosh] = acoshl};
  if (!exact[function]) return;
  float *floats = out;
  double *doubles = out;
  for (int64_t i = 0; type == LANE_F32 && i < count; i++)
    if (!isfinite(floats[i])) floats[i] = (float)exact[function](((const float *)a)[i]);
  for (int64_t i = 0; type == LANE_F64 && i < count; i++)
    if (!isfinite(doubles[i])) doubles[i] = (double)exact[function](((const double *)a)[i]);
}

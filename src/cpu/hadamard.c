/* The fast Walsh-Hadamard transform of each line along the last axis, whose length is a power of two. */
#include "cpu/lines.h"

/* Each pass does two rounds of butterflies, between items that lie `span` and 2 `span` apart. */
#define DEFINE_TRANSFORM(name, Real)                                                                            \
  static inline void name##_butterflies(Real *restrict a, Real *restrict b, Real *restrict c, Real *restrict d, \
                                        int64_t count) {                                                        \
    for (int64_t i = 0; i < count; i++) {                                                                       \
      Real ab = a[i] + b[i], a_b = a[i] - b[i], cd = c[i] + d[i], c_d = c[i] - d[i];                            \
      a[i] = ab + cd;                                                                                           \
      b[i] = a_b + c_d;                                                                                         \
      c[i] = ab - cd;                                                                                           \
      d[i] = a_b - c_d;                                                                                         \
    }                                                                                                           \
  }                                                                                                             \
  static inline void name##_pass(Real *x, int64_t length, int64_t span) {                                       \
    for (Real *end = x + length; x < end; x += 4 * span)                                                        \
      name##_butterflies(x, x + span, x + 2 * span, x + 3 * span, span);                                        \
  }                                                                                                             \
  static void name(Line l) {                                                                                    \
    Real *x = (Real *)l.out;                                                                                    \
    for (int64_t i = 0; i < l.length; i++) x[i] = ((const Real *)l.in)[i * l.in_step];                          \
    int64_t span = 1;                                                                                           \
    if (l.length >= 16) { /* Short spans are vectorised only as constants. */                                   \
      name##_pass(x, l.length, 1);                                                                              \
      name##_pass(x, l.length, 4);                                                                              \
      span = 16;                                                                                                \
    }                                                                                                           \
    for (; 4 * span <= l.length; span *= 4) name##_pass(x, l.length, span);                                     \
    for (int64_t i = 0; i + span < l.length; i++) { /* One round may be left. */                                \
      Real low = x[i], high = x[i + span];                                                                      \
      x[i] = low + high;                                                                                        \
      x[i + span] = low - high;                                                                                 \
    }                                                                                                           \
  }

DEFINE_TRANSFORM(transform_floats, float)
DEFINE_TRANSFORM(transform_doubles, double)

Error *bz_run_hadamard(const Invocation *run) {
  bool wide = bz_output(run).dtype == BZ_F64;
  return bz_for_each_line(run, (LineVisitor){wide ? transform_doubles : transform_floats, .cost = 8, .widest = 1});
}

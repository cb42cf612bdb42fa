/* The kernels that keep a product within the range of float32, and find where it may have left that. See finish.c. */
#pragma once

#include "cpu/matmul/kernels/decode.h"

#include <math.h>

/* A row's largest item is an outlier if it exceeds the geometric mean of the nonzero items, or else the least of them,
 * by more than so many powers of two. */
enum { TYPICAL_GAP = 14, WIDEST_GAP = 60 };

static float prescale(float *x, int64_t count) {
  Floats peak = {0}, negated_least = splat(-INFINITY);
  Words exponents = {0};
  Signed zeros = {0};
  for (int64_t i = 0; i < count; i += LANES) {
    Floats item = load(x + i) * PRESCALE;
    store(x + i, item);
    Words size = (Words)item & 0x7fffffff;
    peak = larger((Floats)size, peak);
    negated_least = larger((Floats)((size - 1) | 0x80000000), negated_least); /* A zero becomes NaN, and is left out. */
    exponents += size >> 23;
    zeros -= size == 0;
  }
  Floats ends = {largest_lane(peak), -largest_lane(negated_least)};
  Signed exponent = (Signed)ends >> 23;
  Floats gaps =
      to_floats((Words)((int32_t)(count / LANES) - zeros) * (uint32_t)(exponent[0] - TYPICAL_GAP) - exponents);
  return exponent[0] - exponent[1] > WIDEST_GAP || sum_lanes(gaps) > 0 ? ends[0] / PRESCALE : 0;
}

static bool rescale(float *x, int64_t count, float factor) {
  Floats probe = {0}; /* Zero times an infinity is NaN. */
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) {
    probe = (Floats)((Words)probe | (Words)(load(x + i) * 0));
    store(x + i, load(x + i) * factor);
  }
  float total = sum_lanes(probe);
  for (; i < count; i++) total += (x[i] *= factor) * 0;
  return total == 0;
}

TEMPLATE Floats absolute(Floats x) { return (Floats)((Words)x & 0x7fffffff); }

static void bound_terms(float *bounds, const Matrix *w, int64_t row, int64_t rows) {
  for (int64_t i = 0; i < rows; i++) {
    Floats peak = {0};
    for (int64_t column = 0, step = (int64_t)LANES * w->format.group; column < w->columns; column += step) {
      float scales[LANES] = {0}, biases[LANES] = {0};
      widen_groups(scales, biases, w, (Patch){row + i, 1, column, MIN(w->columns - column, step)});
      peak = larger(absolute(load(scales)) * (float)(1 << w->format.bits) + absolute(load(biases)), peak);
    }
    bounds[i] = largest_lane(peak);
  }
}

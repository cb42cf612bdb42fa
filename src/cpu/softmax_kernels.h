/* The kernels for the softmax inside attention. */
#pragma once

#include "cpu/rows.h"
#include "cpu/simd.h"
#include "kernel/maths.h"

#include <float.h>
#include <math.h>

/* e^x for x <= 0, or NaN. What would be subnormal is 0, since subnormals slow the sums that follow. */
TEMPLATE Floats decay(Floats x) {
  const float rounder = 0x1.8p23f + 127; /* Adding it leaves n + 127 in the low bits, where x = n ln 2 + r. */
  Floats rounded = multiply_add(x, splat((float)M_LOG2E), splat(rounder)), n = rounded - rounder;
  Floats r = multiply_add(n, splat(2.12194440e-4f), multiply_add(n, splat(-0.693359375f), x)),
         y = splat(bz_exp_series[6]);
  UNROLLED for (int i = 5; i >= 0; i--) y = multiply_add(y, r, splat(bz_exp_series[i]));
  return (Floats)((Words)(y * (Floats)((Words)rounded << 23)) & ~(Words)(x < -80));
}

TEMPLATE Floats peak_of(const float *scores, int64_t count, int64_t step, Floats peak) {
  for (int64_t i = 0; i < count; i++) peak = larger(load(scores + i * step), peak);
  return peak;
}

TEMPLATE Floats decay_from(float *scores, int64_t count, int64_t step, Floats peak) {
  Floats total = {0};
  for (int64_t i = 0; i < count; i++) {
    Floats weight = decay(load(scores + i * step) - peak);
    store(scores + i * step, weight);
    total += weight;
  }
  return total;
}

/* The scores have room for a whole number of vectors. */
static float exponentiate(float *scores, int64_t count, float *peak) {
  for (; count % LANES; count++) scores[count] = -INFINITY;
  Floats peaks = peak_of(scores, count / LANES, LANES, splat(-FLT_MAX));
  *peak = peaks[0];
  for (int i = 1; i < LANES; i++) *peak = MAX(*peak, peaks[i]);
  Floats totals = decay_from(scores, count / LANES, LANES, splat(*peak));
  float total = 0;
  for (int i = 0; i < LANES; i++) total += totals[i];
  return total;
}

static void exponentiate_strip(const Strip *s) {
  for (int64_t lane = 0; lane < s->width; lane += LANES) {
    Floats before = load(s->peaks + lane), peak = peak_of(s->scores + lane, s->keys, s->width, before);
    Floats shrink = decay(before - peak);
    store(s->peaks + lane, peak);
    store(s->totals + lane,
          multiply_add(load(s->totals + lane), shrink, decay_from(s->scores + lane, s->keys, s->width, peak)));
    for (float *sum = s->sums + lane; sum < s->sums + s->features * s->width; sum += s->width)
      store(sum, load(sum) * shrink);
  }
}

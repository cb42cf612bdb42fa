/* The kernels for the softmax inside attention. */
#pragma once

#include "cpu/attention/attention.h"
#include "cpu/simd/simd.h"
#include "kernel/maths/maths.h"

#include <float.h>
#include <math.h>

static inline bool has_junk(const float *x, int64_t count) {
  Words limit = (Words)splat(BZ_JUNK_ABOVE), excess = {0}; /* Its sign is set once an item's bits exceed the limit. */
  int64_t i = 0;
  for (; i + LANES <= count; i += LANES) excess |= limit - (load_words(x + i) & 0x7fffffff);
  bool found = sum_lanes(to_floats(excess >> 31)) > 0;
  for (; i < count; i++) found |= bz_is_junk(x[i]);
  return found;
}

/* Adding would not replace a NaN, so a hidden score that is junk is taken as 0. */
static inline void apply_mask(float *scores, const float *terms, int64_t count, bool adds) {
  for (int64_t i = 0; !adds && i < count; i += LANES)
    store(scores + i, (Floats)choose(load(terms + i) == 0, (Words)splat(-FLT_MAX), load_words(scores + i)));
  for (int64_t i = 0; adds && i < count; i += LANES) {
    Words score = load_words(scores + i);
    Signed is_kept = ((Floats)(score & 0x7fffffff) <= BZ_JUNK_ABOVE) | ~(load(terms + i) <= BZ_HIDING_TERM);
    store(scores + i, (Floats)(score & (Words)is_kept) + load(terms + i));
  }
}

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

/* A row's exponentials must wait for its peak, so all the peaks are found first, to overlap their latencies. */
static inline void exponentiate(Scores *s) {
  int64_t vectors = bz_ceil_div(s->count, LANES), last = (vectors - 1) * LANES;
  Signed exists = first_lanes(s->count - last);
  for (int64_t i = 0; i < s->rows; i++) {
    float *row = s->data + i * s->step;
    store(row + last, (Floats)choose(exists, load_words(row + last), (Words)splat(-INFINITY)));
    s->peaks[i] = largest_lane(peak_of(row, vectors, LANES, splat(-FLT_MAX)));
  }
  for (int64_t i = 0; i < s->rows; i++)
    s->totals[i] = sum_lanes(decay_from(s->data + i * s->step, vectors, LANES, splat(s->peaks[i])));
}

static inline void exponentiate_strip(const ScoreStrip *s) {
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

#define SOFTMAX_KERNELS \
  { has_junk, apply_mask, exponentiate, exponentiate_strip }

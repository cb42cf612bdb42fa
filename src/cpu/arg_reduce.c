/* argmax and argmin along one axis. As in MLX, the first of equal values wins, and NaN beats any number. */
#include "cpu/lines.h"
#include "cpu/simd/simd.h"
#include "cpu/sort/keys.h"

#include <math.h>

/* Independent chains hide the latency of a comparison. */
enum { CHAINS = 8, STRIP = CHAINS * LANES, BLOCK = 16 * STRIP };

/* Works for any dtype and stride. NaN has the greatest key, so for a minimum, `shift` wraps that key round to the
 * least. */
TEMPLATE uint32_t extreme_by_keys(const Line *l, Dtype dtype) {
  bool largest = l->along.combine == COMBINE_MAX;
  uint64_t shift = !largest && bz_is_inexact(dtype) ? (uint64_t)1 << 32 : 0, flip = largest ? 0 : UINT64_MAX;
  uint64_t best = 0;
  uint32_t position = 0;
  for (int64_t i = 0; i < l->length; i++) {
    uint64_t rank = (bz_key_at(l->in, i * l->in_step, dtype) + shift) ^ flip;
    if (rank <= best) continue;
    best = rank;
    position = (uint32_t)i;
  }
  return position;
}

/* False if either is NaN: extreme_of_floats looks for NaNs separately. */
static inline bool beats(float x, float best, bool largest) { return largest ? x > best : x < best; }

static inline Floats better(Floats x, Floats best, bool largest) {
  return largest ? larger(x, best) : smaller(x, best);
}

/* The extreme of `best` and of x, whose count is a multiple of STRIP. Also adds x to `sum`, which is the cheapest way
 * to notice a NaN. */
TEMPLATE float best_of(const float *x, int64_t count, float best, bool largest, Floats *sum) {
  Floats peaks[CHAINS];
#pragma GCC unroll 8
  for (int k = 0; k < CHAINS; k++) peaks[k] = (Floats){best, best, best, best};
  for (int64_t i = 0; i < count; i += STRIP) {
    Floats strip_sum = {0};
#pragma GCC unroll 8
    for (int k = 0; k < CHAINS; k++) {
      Floats items = load(x + i + k * LANES);
      strip_sum = k ? strip_sum + items : items;
      peaks[k] = better(items, peaks[k], largest);
    }
    *sum += strip_sum;
  }
#pragma GCC unroll 8
  for (int k = 1; k < CHAINS; k++) peaks[0] = better(peaks[k], peaks[0], largest);
  for (int k = 0; k < LANES; k++) best = beats(peaks[0][k], best, largest) ? peaks[0][k] : best;
  return best;
}

/* Finds the extreme and its block at the speed of memory, and then searches only that block for the position. */
TEMPLATE uint32_t extreme_of_floats(const float *x, int64_t count, bool largest) {
  float best = x[0];
  int64_t position = 0, whole = count / STRIP * STRIP;
  for (int64_t start = 0; start < whole; start += BLOCK) {
    int64_t end = MIN(start + BLOCK, whole);
    Floats sum = {0};
    float here = best_of(x + start, end - start, best, largest, &sum);
    if (any_lane(~(sum >= -INFINITY))) /* Opposite infinities also sum to NaN, so this may find none. */
      for (int64_t i = start; i < end; i++)
        if (isnan(x[i])) return (uint32_t)i;
    if (here != best) position = start;
    best = here;
  }
  while (whole && !any_lane(load(x + position) == best)) position += LANES;
  while (whole && x[position] != best) position++;
  for (int64_t i = whole; i < count; i++) {
    if (isnan(x[i])) return (uint32_t)i;
    position += (i - position) & -(int64_t)beats(x[i], best, largest);
    best = beats(x[i], best, largest) ? x[i] : best;
  }
  return (uint32_t)position;
}

static void find_extreme(Line l) {
  uint32_t *position = (uint32_t *)l.out;
  if (l.dtype == BZ_I32) /* A loop of its own, without the choice of dtype for each item. */
    *position = extreme_by_keys(&l, BZ_I32);
  else if (l.dtype != BZ_F32 || l.in_step != 1)
    *position = extreme_by_keys(&l, l.dtype);
  else if (l.along.combine == COMBINE_MAX)
    *position = extreme_of_floats((const float *)l.in, l.length, true);
  else
    *position = extreme_of_floats((const float *)l.in, l.length, false);
}

Error *bz_run_arg_reduce(const Invocation *run) {
  return bz_for_each_line(run, (LineVisitor){find_extreme, .cost = 3, .widest = 1});
}

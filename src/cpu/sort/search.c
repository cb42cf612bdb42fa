/* Routines that find a position: that of an extreme, and that of a value among sorted ones. */
#include "cpu/lines.h"
#include "cpu/simd/floats.h"
#include "cpu/simd/template.h"
#include "cpu/sort/keys.h"
#include "prims/sort.h"
#include "threads/pool.h"

#include <math.h>

/* ---- Extremes. As in MLX: the first of equals wins, and NaN beats any number. ---- */

/* Independent chains hide the latency of a comparison. */
enum { CHAINS = 8, STRIP = CHAINS * FLOAT_LANES, BLOCK = 16 * STRIP };

/* NaN has the greatest key. For a minimum, a shift wraps it round to the least. */
TEMPLATE uint32_t extreme_by_keys(const Line *l, Dtype dtype) {
  bool largest = l->along.combine == COMBINE_MAX;
  uint64_t shift = !largest && bz_is_inexact(dtype) ? (uint64_t)1 << 32 : 0, flip = largest ? 0 : UINT64_MAX;
  uint64_t best = 0;
  uint32_t place = 0;
  for (int64_t i = 0; i < l->length; i++) {
    uint64_t rank = (bz_key_at(l->in, i * l->in_step, dtype) + shift) ^ flip;
    if (rank <= best) continue;
    best = rank;
    place = (uint32_t)i;
  }
  return place;
}

/* A NaN never beats anything. */
static inline bool beats(float x, float best, bool largest) { return largest ? x > best : x < best; }

static inline Floats better(Floats x, Floats best, bool largest) {
  return largest ? bz_larger_floats(x, best) : bz_smaller_floats(x, best);
}

/* The best of `best` and a whole number of strips. Adds them to `sum` too, which is the cheapest way to notice a NaN.
 */
TEMPLATE float best_of(const float *x, int64_t count, float best, bool largest, Floats *sum) {
  Floats peaks[CHAINS];
#pragma GCC unroll 8
  for (int k = 0; k < CHAINS; k++) peaks[k] = (Floats){best, best, best, best};
  for (int64_t i = 0; i < count; i += STRIP) {
    Floats strip_sum = {0};
#pragma GCC unroll 8
    for (int k = 0; k < CHAINS; k++) {
      Floats items = bz_load_floats(x + i + k * FLOAT_LANES);
      strip_sum = k ? strip_sum + items : items;
      peaks[k] = better(items, peaks[k], largest);
    }
    *sum += strip_sum;
  }
#pragma GCC unroll 8
  for (int k = 1; k < CHAINS; k++) peaks[0] = better(peaks[k], peaks[0], largest);
  for (int k = 0; k < FLOAT_LANES; k++) best = beats(peaks[0][k], best, largest) ? peaks[0][k] : best;
  return best;
}

/* Finds the best value and its block at the speed of memory, and then its place in that block. */
TEMPLATE uint32_t extreme_of_floats(const float *x, int64_t count, bool largest) {
  float best = x[0];
  int64_t place = 0, whole = count / STRIP * STRIP;
  for (int64_t start = 0; start < whole; start += BLOCK) {
    int64_t end = MIN(start + BLOCK, whole);
    Floats sum = {0};
    float here = best_of(x + start, end - start, best, largest, &sum);
    if (bz_any_lane(~(sum >= -INFINITY))) /* Opposite infinities also sum to NaN, so this may find none. */
      for (int64_t i = start; i < end; i++)
        if (isnan(x[i])) return (uint32_t)i;
    if (here != best) place = start;
    best = here;
  }
  while (whole && !bz_any_lane(bz_load_floats(x + place) == best)) place += FLOAT_LANES;
  while (whole && x[place] != best) place++;
  for (int64_t i = whole; i < count; i++) {
    if (isnan(x[i])) return (uint32_t)i;
    place += (i - place) & -(int64_t)beats(x[i], best, largest);
    best = beats(x[i], best, largest) ? x[i] : best;
  }
  return (uint32_t)place;
}

static void find_extreme(Line l) {
  uint32_t *place = (uint32_t *)l.out;
  if (l.dtype == BZ_I32) /* A loop of its own, without the choice of dtype for each item. */
    *place = extreme_by_keys(&l, BZ_I32);
  else if (l.dtype != BZ_F32 || l.in_step != 1)
    *place = extreme_by_keys(&l, l.dtype);
  else if (l.along.combine == COMBINE_MAX)
    *place = extreme_of_floats((const float *)l.in, l.length, true);
  else
    *place = extreme_of_floats((const float *)l.in, l.length, false);
}

Error *bz_run_arg_reduce(const Invocation *run) {
  return bz_for_each_line(run, (LineVisitor){find_extreme, .cost = 3, .widest = 1});
}

/* ---- Binary search ---- */

/* Searches run in step, a group at a time, so that their loads overlap. */
enum { GROUP = 16, TASK_VALUES = 64 * GROUP, WORK_PER_VALUE = 400 };

typedef struct {
  Tensor sorted, values;
  uint32_t *places;
  int last_axis;
  int64_t tasks_per_line;
  bool after_equals;
} Searches;

static const char *line_of(Tensor t, int64_t line) {
  return t.data + bz_offset_of(bz_sublist(t.shape, 0, t.shape.n - 1), t.strides, line) * bz_itemsize(t.dtype);
}

static void search_group(const Searches *all, const char *sorted, const uint64_t *keys, uint32_t *places, int count) {
  int64_t step = all->sorted.strides[all->last_axis];
  bool after_equals = all->after_equals;
  Dtype dtype = all->sorted.dtype;
  for (int k = 0; k < count; k++) places[k] = 0;
  /* Each answer is one of the `choices` places from places[k] on. */
  for (uint32_t choices = (uint32_t)all->sorted.shape.v[all->last_axis] + 1; choices > 1; choices -= choices / 2)
    for (int k = 0; k < count; k++) {
      uint64_t key = bz_key_at(sorted, (places[k] + choices / 2 - 1) * step, dtype);
      places[k] += choices / 2 & -(uint32_t)((key < keys[k]) | (after_equals & (key == keys[k])));
    }
}

static void search_share(void *context, int64_t task, int worker) {
  const Searches *all = context;
  int64_t line = task / all->tasks_per_line, first = task % all->tasks_per_line * TASK_VALUES;
  int64_t length = all->values.shape.v[all->last_axis], step = all->values.strides[all->last_axis];
  const char *sorted = line_of(all->sorted, line), *values = line_of(all->values, line);
  for (int64_t i = first; i < MIN(first + TASK_VALUES, length); i += GROUP) {
    uint64_t keys[GROUP];
    int count = (int)MIN(GROUP, length - i);
    for (int k = 0; k < count; k++) keys[k] = bz_key_at(values, (i + k) * step, all->values.dtype);
    search_group(all, sorted, keys, all->places + line * length + i, count);
  }
}

Error *bz_run_search(const Invocation *run) {
  Tensor out = bz_output(run);
  int last = out.shape.n - 1;
  int64_t length = out.shape.v[last], size = bz_product(out.shape);
  Searches all = {bz_argument(run, 0),
                  bz_argument(run, 1),
                  (uint32_t *)out.data,
                  last,
                  bz_ceil_div(length, TASK_VALUES),
                  ATTR(Search, run->core).after_equals};
  bz_parallel_for(bz_threads_for((double)size * WORK_PER_VALUE), size / length * all.tasks_per_line, search_share,
                  &all);
  return NULL;
}

/* The sort, argsort and partition cores. Every dtype is sorted as items of 32 bits of key and a position: first by the
 * high half of each key, and then, for 64-bit dtypes, each run of ties by the low half. */
#include "prims/sort.h"

#include "cpu/lines.h"
#include "cpu/simd/simd.h"
#include "cpu/sort/keys.h"
#include "cpu/sort/radix.h"

#include <math.h>

static inline Keyed keyed(uint64_t key, int64_t position) { return (key & ~(uint64_t)UINT32_MAX) | (uint64_t)position; }

/* ---- Any line ---- */

TEMPLATE void read_keys(Keyed *items, const Line *l, int64_t step, Dtype dtype) {
  const char *in = l->in;
  for (int64_t i = 0, length = l->length; i < length; i++) items[i] = keyed(bz_key_at(in, i * step, dtype), i);
}

static KeyedList list_in_scratch(const Line *l, int64_t count) {
  return (KeyedList){(Keyed *)l->scratch, (Keyed *)l->scratch + l->length, count};
}

static KeyedList keyed_line(const Line *l) {
  KeyedList list = list_in_scratch(l, l->length);
  if (l->dtype == BZ_F32 && l->in_step == 1) /* With these constant, the loop is vectorised. */
    read_keys(list.items, l, 1, BZ_F32);
  else
    read_keys(list.items, l, l->in_step, l->dtype);
  return list;
}

static int64_t end_of_tie(KeyedList list, int64_t i) {
  uint32_t key = bz_key_of(list.items[i]);
  while (i < list.count && bz_key_of(list.items[i]) == key) i++;
  return i;
}

static KeyedList with_low_halves(const Line *l, KeyedList tie) {
  for (int64_t i = 0; i < tie.count; i++) {
    uint32_t position = (uint32_t)tie.items[i];
    tie.items[i] = bz_key_at(l->in, position * l->in_step, l->dtype) << 32 | position;
  }
  return tie;
}

static KeyedList sorted(const Line *l) {
  KeyedList list = bz_sort_keyed(keyed_line(l));
  if (bz_itemsize(l->dtype) == 4) return list;
  for (int64_t first = 0, end; first < list.count; first = end) {
    end = end_of_tie(list, first);
    if (end - first > 1)
      bz_return_keyed(bz_sort_keyed(with_low_halves(l, bz_keyed_part(list, first, end))), list.items + first);
  }
  return list;
}

static KeyedList partitioned(const Line *l, int64_t kth) {
  KeyedList list = bz_select_keyed(keyed_line(l), kth);
  if (bz_itemsize(l->dtype) == 4) return list;
  int64_t first = kth;
  while (first > 0 && bz_key_of(list.items[first - 1]) == bz_key_of(list.items[kth])) first--;
  KeyedList tie = with_low_halves(l, bz_keyed_part(list, first, end_of_tie(list, kth)));
  bz_return_keyed(bz_select_keyed(tie, kth - first), tie.items);
  return list;
}

static void write_positions(Line l, const Keyed *order) {
  uint32_t *out = (uint32_t *)l.out;
  if (l.out_step == 1)
    for (int64_t i = 0; i < l.length; i++) out[i] = (uint32_t)order[i];
  else
    for (int64_t i = 0; i < l.length; i++) out[i * l.out_step] = (uint32_t)order[i];
}

static void write_values(Line l, const Keyed *order) {
  if (bz_itemsize(l.dtype) == 4)
    for (int64_t i = 0; i < l.length; i++)
      ((uint32_t *)l.out)[i * l.out_step] = ((const uint32_t *)l.in)[(uint32_t)order[i] * l.in_step];
  else
    for (int64_t i = 0; i < l.length; i++) /* A complex number is aligned only as its parts are. */
      memcpy(l.out + 8 * i * l.out_step, l.in + 8 * l.in_step * (uint32_t)order[i], 8);
}

static void write_order(Line l, const Keyed *order, bool positions) {
  (positions ? write_positions : write_values)(l, order);
}

/* ---- A partition near one end of a long line of floats, as when a language model keeps its best few tokens ----
 * A sample gives a bound that few elements pass. Only those are ranked, and the rest are written as they come. */

enum { SAMPLE_SPACING = 61, FEWEST_SAMPLES = 32, WIDEST_TAIL = 16, STRIP = 4 * LANES };

/* A bound that at least `wanted` elements are very likely to reach. */
static float sampled_bound(const Line *l, int64_t wanted, bool top) {
  KeyedList sample = list_in_scratch(l, l->length / SAMPLE_SPACING);
  for (int64_t i = 0; i < sample.count; i++)
    sample.items[i] = keyed(bz_key_at(l->in, i * SAMPLE_SPACING, BZ_F32), i * SAMPLE_SPACING);
  double expected = (double)wanted / SAMPLE_SPACING;
  int64_t rank = (int64_t)(expected + 3 * sqrt(expected)) + 2, kth = top ? sample.count - 1 - rank : rank;
  return ((const float *)l->in)[(uint32_t)bz_select_keyed(sample, kth).items[kth]];
}

/* For floats and for vectors of them. NaN belongs to the top. */
#define REACHES(x, bound, top) ((top) ? ((x) < (bound)) == 0 : (x) <= (bound))

TEMPLATE KeyedList tail_of(const Line *l, float bound, bool top) {
  const float *x = (const float *)l->in;
  KeyedList tail = list_in_scratch(l, 0);
  for (int64_t start = 0, length = l->length; start < length; start += STRIP) {
    if (start + STRIP <= length) {
      Signed reached = {0};
#pragma GCC unroll 4
      for (int k = 0; k < STRIP; k += LANES) reached |= REACHES(load(x + start + k), bound, top);
      if (!any_lane(reached)) continue;
    }
    for (int64_t i = start; i < MIN(start + STRIP, length); i++) {
      tail.items[tail.count] = (Keyed)i;
      tail.count += REACHES(x[i], bound, top);
    }
  }
  for (int64_t i = 0; i < tail.count; i++) tail.items[i] |= bz_key_at(l->in, (int64_t)tail.items[i], BZ_F32);
  return tail;
}

/* Writes the elements between those of the tail, which is still in the order of the line. */
static void write_rest(const Line *l, KeyedList tail, uint32_t *out, bool positions) {
  for (int64_t i = 0, first = 0; i <= tail.count; i++) {
    int64_t end = i < tail.count ? (uint32_t)tail.items[i] : l->length;
    uint32_t count = (uint32_t)(end - first);
    if (positions)
      for (uint32_t k = 0; k < count; k++) out[k] = (uint32_t)first + k;
    else
      memcpy(out, (const float *)l->in + first, count * sizeof *out);
    out += count;
    first = end + 1;
  }
}

/* False, with nothing written, if the line is not suitable or too few elements reach the sampled bound. */
static bool partition_near_end(Line l, int64_t kth, bool positions) {
  bool top = kth >= l.length / 2;
  int64_t wanted = top ? l.length - kth : kth + 1;
  if (l.dtype != BZ_F32 || l.in_step != 1 || l.out_step != 1 || l.length < FEWEST_SAMPLES * SAMPLE_SPACING ||
      wanted > l.length / WIDEST_TAIL)
    return false;
  float bound = sampled_bound(&l, wanted, top);
  KeyedList tail = top ? tail_of(&l, bound, true) : tail_of(&l, bound, false);
  if (tail.count < wanted) return false;
  uint32_t *out = (uint32_t *)l.out;
  int64_t tail_start = top ? l.length - tail.count : 0;
  write_rest(&l, tail, top ? out : out + tail.count, positions);
  l.out = (char *)(out + tail_start);
  l.length = tail.count;
  write_order(l, bz_select_keyed(tail, kth - tail_start).items, positions);
  return true;
}

/* ---- The cores ---- */

static void sort_line(Line l) { write_values(l, sorted(&l).items); }
static void argsort_line(Line l) { write_positions(l, sorted(&l).items); }

static void partition_line(Line l) {
  const Partition *p = l.attr;
  int64_t kth = p->kth < 0 ? p->kth + l.length : p->kth;
  if (!partition_near_end(l, kth, p->positions)) write_order(l, partitioned(&l, kth).items, p->positions);
}

static Error *rank_lines(const Invocation *run, void (*visit)(Line), int cost) {
  int64_t length = bz_output(run).shape.v[ATTR(Along, run->core).axis];
  size_t bytes = (size_t)bz_round_up(2 * length * (int64_t)sizeof(Keyed), CACHE_LINE);
  return bz_for_each_line(run, (LineVisitor){visit, cost, .widest = 1, .scratch_bytes = bytes});
}

Error *bz_run_sort(const Invocation *run) { return rank_lines(run, sort_line, 50); }
Error *bz_run_argsort(const Invocation *run) { return rank_lines(run, argsort_line, 50); }
Error *bz_run_partition(const Invocation *run) { return rank_lines(run, partition_line, 25); }

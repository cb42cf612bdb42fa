/* Sorts and partitions. Elements are ranked by the high halves of their keys, and ties among 64-bit ones again by the
 * low halves, so that one kind of item serves every dtype: 32 bits of key, and the element's position. */
#include "prims/order.h"

#include "cpu/keys.h"
#include "cpu/lines.h"
#include "cpu/radix.h"

#include <string.h>

static inline __attribute__((always_inline)) void read_keys(Keyed *items, const Line *l, int64_t step, Dtype dtype) {
  const char *in = l->in;
  for (int64_t i = 0, length = l->length; i < length; i++)
    items[i] = (bz_key_at(in, i * step, dtype) & ~(uint64_t)UINT32_MAX) | (uint64_t)i;
}

static KeyedList keyed_line(const Line *l) {
  KeyedList list = {(Keyed *)l->scratch, (Keyed *)l->scratch + l->length, l->length};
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

static void sort_line(Line l) { write_values(l, sorted(&l).items); }
static void argsort_line(Line l) { write_positions(l, sorted(&l).items); }

static void partition_line(Line l) {
  const Partition *p = l.attr;
  (p->positions ? write_positions : write_values)(l, partitioned(&l, p->kth < 0 ? p->kth + l.length : p->kth).items);
}

static Error *rank_lines(const Invocation *run, void (*visit)(Line), int cost) {
  int64_t length = bz_output(run).shape.v[ATTR(Along, run->call).axis];
  size_t bytes = (size_t)bz_round_up(2 * length * (int64_t)sizeof(Keyed), CACHE_LINE);
  return bz_for_each_line(run, (LineVisitor){visit, cost, .widest = 1, .scratch_bytes = bytes});
}

Error *bz_run_sort(const Invocation *run) { return rank_lines(run, sort_line, 50); }
Error *bz_run_argsort(const Invocation *run) { return rank_lines(run, argsort_line, 50); }
Error *bz_run_partition(const Invocation *run) { return rank_lines(run, partition_line, 25); }

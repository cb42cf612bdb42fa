/* Partitioning: finds the key of some rank, and then splits the line around that key.
 *
 * The search is Floyd and Rivest's. A sample gives a narrow range that probably holds the key, and one pass keeps the
 * keys in that range. If a round keeps nearly all, the next halves their range instead, so the time stays linear. */
#include "cpu/sort/line.h"

#include <math.h>

/* With fewer items, a sample's range is too wide for most vectors to miss it. */
enum { LEAST_FOR_SHORTCUTS = 1 << 15 };

/* A pass over items, and what it found in each chunk. */
typedef struct {
  const SortKernels *k;
  Items items;
  Chunks chunks;
  char *to;
  KeyRange range;
  int usual_side;
  Tally tallies[MOST_CHUNKS];
} Filter;

static void filter_chunk(void *context, int64_t chunk, int worker) {
  Filter *f = context;
  char *to = f->to ? f->to + bz_chunk_start(f->chunks, chunk) * f->k->size : NULL;
  f->tallies[chunk] = f->k->filter(to, bz_chunk_of(f->k, f->items, f->chunks, chunk), f->range, f->usual_side);
}

/* Testing each vector for a usual side pays only if the branch is seldom mispredicted. */
static int usual_side(const SortKernels *k, Items items, Tally expected) {
  int64_t few = items.kind == KIND_COMPLEX ? 0 : items.count / 8;
  if ((items.count - expected.below) * k->lanes < few) return BELOW;
  return (expected.below + expected.inside) * k->lanes < few ? ABOVE : EQUAL;
}

/* Keeps the keys inside the range in `to`, unless the range is a single key. */
static Tally run_filter(Filter *f, const Sorter *s, char *to, Items items, KeyRange range, int usual) {
  int64_t size = s->kernels->size;
  f->k = s->kernels;
  f->items = items;
  f->chunks = bz_chunks(s->threads, items.count);
  f->to = range.low == range.high ? NULL : to;
  f->range = range;
  f->usual_side = usual;
  bz_for_each_chunk(f->chunks, filter_chunk, f);
  Tally total = f->tallies[0];
  for (int chunk = 1; chunk < f->chunks.count; chunk++) {
    Tally t = f->tallies[chunk];
    if (to && range.low != range.high)
      memmove(to + total.inside * size, to + bz_chunk_start(f->chunks, chunk) * size, (size_t)(t.inside * size));
    total = (Tally){total.below + t.below, total.inside + t.inside};
  }
  return total;
}

/* A range within `known` that probably holds the key of that rank. */
static KeyRange likely_range(const SortKernels *k, char *sample, Items items, int64_t rank, KeyRange known) {
  int bits = (bz_bit_width((uint64_t)items.count) + 1) / 2;
  int64_t count = (int64_t)1 << bits;
  bz_sorted_sample(k, sample, count, items);
  float share = ((float)rank + 0.5f) / (float)items.count, place = share * (float)count;
  float margin = 0.25f * (float)bits * sqrtf(place * (1 - share)) + 1; /* A miss costs more in a longer line. */
  int64_t likeliest = bz_read_key(sample, MIN((int64_t)place, count - 1), k->size);
  KeyRange range = known;
  if (place - margin >= 0) range.low = bz_read_key(sample, (int64_t)(place - margin), k->size);
  if ((int64_t)(place + margin) < count) range.high = bz_read_key(sample, (int64_t)(place + margin), k->size);
  /* So common a key might fill the range, and is quicker to count than to keep. */
  return likeliest == range.low || likeliest == range.high ? (KeyRange){likeliest, likeliest} : range;
}

/* A key, and how many of a line's keys are below it and equal to it. */
typedef struct {
  int64_t key;
  Tally tally;
} Cut;

static Cut cut_of_few(const SortKernels *k, char *keys, Items items, int64_t rank) {
  k->sort_few(keys, KIND_SIGNED, items, &(int){0});
  int64_t key = bz_read_key(keys, rank, k->size), first = rank, end = rank + 1;
  while (first > 0 && bz_read_key(keys, first - 1, k->size) == key) first--;
  while (end < items.count && bz_read_key(keys, end, k->size) == key) end++;
  return (Cut){key, {first, end - first}};
}

static Cut find_cut(Filter *f, const Sorter *s, Items items, int64_t rank) {
  const SortKernels *k = s->kernels;
  KeyRange known = bz_all_keys(k);
  int64_t passed = 0;
  bool bisects = false;
  int spare = 0;
  for (; items.count > k->network_keys; spare = !spare) {
    char *to = s->scratch[spare];
    if (bisects) known = k->survey(items).range;
    KeyRange range = bisects ? (KeyRange){bz_middle_key(known), known.high} : likely_range(k, to, items, rank, known);
    int usual = items.count < LEAST_FOR_SHORTCUTS ? EQUAL : usual_side(k, items, (Tally){rank, 1});
    Tally t = run_filter(f, s, to, items, range, usual);
    if (rank < t.below || rank >= t.below + t.inside) {
      range = rank < t.below ? (KeyRange){known.low, range.low - 1} : (KeyRange){range.high + 1, known.high};
      t = run_filter(f, s, to, items, range, EQUAL);
    }
    passed += t.below;
    if (range.low == range.high) return (Cut){range.low, {passed, t.inside}};
    bisects = !bisects && t.inside > items.count - items.count / 8;
    items = (Items){to, t.inside, KIND_SIGNED};
    rank -= t.below;
    known = range;
  }
  Cut cut = cut_of_few(k, s->scratch[spare], items, rank);
  cut.tally.below += passed;
  return cut;
}

/* ---- Splitting ---- */

typedef struct {
  const Filter *counts; /* Of the key in each chunk of the line. */
  Split split;          /* For the first chunk. */
} Splitting;

static void split_chunk(void *context, int64_t chunk, int worker) {
  const Splitting *all = context;
  const Filter *f = all->counts;
  Split split = all->split;
  int64_t before[SIDES] = {0};
  for (int i = 0; i < chunk; i++) before[BELOW] += f->tallies[i].below, before[EQUAL] += f->tallies[i].inside;
  split.first_position = bz_chunk_start(f->chunks, chunk);
  before[ABOVE] = split.first_position - before[BELOW] - before[EQUAL];
  for (int side = 0; side < SIDES; side++)
    if (split.to[side]) split.to[side] += before[side] * (split.positions ? 4 : f->k->size);
  f->k->split(bz_chunk_of(f->k, f->items, f->chunks, chunk), &split);
}

static Split split_at(const SortKernels *k, char *to, Items line, Cut cut, bool positions) {
  int64_t size = positions ? 4 : k->size, below = cut.tally.below, not_above = below + cut.tally.inside;
  return (Split){cut.key, {to, to + below * size, to + not_above * size}, positions, 0, usual_side(k, line, cut.tally)};
}

void bz_partition_line(const Sorter *s, char *to, Items line, int64_t kth, bool positions) {
  Filter f;
  Cut cut = find_cut(&f, s, line, kth);
  Splitting all = {&f, split_at(s->kernels, to, line, cut, positions)};
  if (s->threads == 1) {
    s->kernels->split(line, &all.split);
    return;
  }
  run_filter(&f, s, NULL, line, (KeyRange){cut.key, cut.key}, all.split.usual_side);
  bz_for_each_chunk(f.chunks, split_chunk, &all);
}

void bz_restore_items(const Sorter *s, char *sorted, Items line, int64_t key) {
  Filter f;
  Cut cut = {key, run_filter(&f, s, NULL, line, (KeyRange){key, key}, EQUAL)};
  Splitting all = {&f, split_at(s->kernels, sorted, line, cut, false)};
  all.split.to[BELOW] = all.split.to[ABOVE] = NULL;
  bz_for_each_chunk(f.chunks, split_chunk, &all);
}

/* Quicksort of keys. Each partition copies a segment from one of two buffers to the other, and a network finishes the
 * short segments.
 *
 * A segment knows a range that holds its keys. After a lopsided partition, that range is measured and cut in half. So
 * every two steps shrink either the segment or its range by a constant factor, and no input takes quadratic time. The
 * same rule ends a segment whose keys are all equal. */
#include "cpu/sort/line.h"

typedef struct {
  const SortKernels *k;
  Items source;
  char *to, *spare;
  DtypeKind kind; /* Of the items in `to`. */
} Quicksort;

typedef enum { IN_SOURCE, IN_SPARE, IN_TARGET } Location;

typedef struct {
  int64_t first, count;
  KeyRange range;
  Location location;
  bool bisects;
} Segment;

static Items items_in(const Quicksort *q, const Segment *s) {
  if (s->location == IN_SOURCE) return q->source;
  return (Items){(s->location == IN_SPARE ? q->spare : q->to) + s->first * q->k->size, s->count, KIND_SIGNED};
}

static char *next_buffer(const Quicksort *q, const Segment *s) {
  return (s->location == IN_SPARE ? q->to : q->spare) + s->first * q->k->size;
}

static inline void cut(Segment s, int64_t pivot, int64_t below, Segment *smaller, Segment *larger) {
  Location location = s.location == IN_SPARE ? IN_TARGET : IN_SPARE;
  int64_t rest = s.count - below;
  *(below < rest ? smaller : larger) = (Segment){s.first, below, {s.range.low, pivot - 1}, location, false};
  *(below < rest ? larger : smaller) = (Segment){s.first + below, rest, {pivot, s.range.high}, location, false};
  larger->bisects = !s.bisects && MIN(below, rest) < s.count / 16;
}

/* No key is below the range, so a pivot at its low end is raised, to part the keys that equal it from the rest. */
static int64_t useful_pivot(int64_t pivot, KeyRange range) { return MAX(pivot, range.low + 1); }

static int sort_segment(const Quicksort *q, Segment s) {
  const SortKernels *k = q->k;
  Segment waiting[32]; /* The segment in hand halves each time that one more waits. */
  for (int depth = 0, losses = 0;;) {
    Items items = items_in(q, &s);
    char *to = q->to + s.first * k->size;
    if (s.bisects && s.count > k->network_keys) s.range = k->survey(items).range;
    if (s.range.low == s.range.high) {
      k->fill(to, s.count, s.range.low, q->kind);
    } else if (s.count <= k->network_keys) {
      k->sort_few(to, q->kind, items, &losses);
    } else {
      int64_t pivot = s.bisects ? bz_middle_key(s.range) : useful_pivot(k->pivot(items), s.range);
      cut(s, pivot, k->partition(next_buffer(q, &s), items, pivot, &losses), &s, &waiting[depth++]);
      continue;
    }
    if (depth == 0) return losses;
    s = waiting[--depth];
  }
}

/* ---- On several threads ----
 * All the threads partition together until there is a segment for each. */

enum { BLOCK_BYTES = 8192, LEAST_SHARE = 4096, MOST_SAMPLED = 2048, MOST_SEGMENTS = 128 };

typedef struct {
  _Alignas(CACHE_LINE) _Atomic int64_t low, high; /* The part of the target that is still free. */
  atomic_int losses;
  _Alignas(CACHE_LINE) const SortKernels *k;
  char *to;
  Items items;
  int64_t blocks, pivot;
} SharedPartition;

/* The order in which blocks claim their places varies, but the sorted keys cannot show it. */
static void partition_block(void *context, int64_t block, int worker) {
  SharedPartition *p = context;
  _Alignas(CACHE_LINE) char parted[BLOCK_BYTES];
  int losses = 0;
  Items items =
      bz_part_of(p->k, p->items, p->items.count * block / p->blocks, p->items.count * (block + 1) / p->blocks);
  int64_t size = p->k->size, below = p->k->partition(parted, items, p->pivot, &losses), rest = items.count - below;
  int64_t low = atomic_fetch_add_explicit(&p->low, below, memory_order_relaxed);
  int64_t high = atomic_fetch_sub_explicit(&p->high, rest, memory_order_relaxed);
  if (losses) p->losses |= losses;
  memcpy(p->to + low * size, parted, (size_t)(below * size));
  memcpy(p->to + (high - rest) * size, parted + below * size, (size_t)(rest * size));
}

/* Aims to give each part a whole number of the segment's `shares`. Gives the losses. */
static int cut_together(const Quicksort *q, int threads, int64_t shares, Segment *s, Segment *added) {
  const SortKernels *k = q->k;
  Items items = items_in(q, s);
  char *to = next_buffer(q, s);
  int64_t sampled = MIN(s->count / 64, MOST_SAMPLED);
  bz_sorted_sample(k, to, sampled, items);
  int64_t pivot = useful_pivot(bz_read_key(to, sampled * (shares / 2) / shares, k->size), s->range);
  SharedPartition p = {0, s->count, 0, k, to, items, bz_ceil_div(s->count * k->size, BLOCK_BYTES), pivot};
  bz_parallel_for(threads, p.blocks, partition_block, &p);
  cut(*s, pivot, p.low, added, s);
  return p.losses;
}

typedef struct {
  Quicksort sort;
  Segment segments[MOST_SEGMENTS];
} Segments;

static void sort_one_segment(void *context, int64_t i, int worker) {
  const Segments *all = context;
  sort_segment(&all->sort, all->segments[i]);
}

/* The line is long enough to be cut at least once, so only those cuts read the source. */
__attribute__((noinline)) static int sort_together(const Quicksort *q, int threads, Segment whole) {
  Segments all;
  all.sort = *q;
  all.segments[0] = whole;
  int count = 1, most = MIN(4 * threads, MOST_SEGMENTS), losses = 0;
  int64_t share = MAX(whole.count / MIN(threads, MOST_SEGMENTS / 2), LEAST_SHARE);
  for (Segment *s = all.segments; s < all.segments + count; s++)
    while (count < most && s->count > share + share / 4 && s->range.low < s->range.high)
      losses |= cut_together(q, threads, MAX((s->count + share / 2) / share, 2), s, &all.segments[count++]);
  bz_parallel_for(threads, count, sort_one_segment, &all);
  return losses;
}

int bz_quicksort(const SortKernels *k, int threads, char *to, DtypeKind kind, Items items, char *spare) {
  Quicksort q = {k, items, to, spare, kind};
  Segment whole = {0, items.count, bz_all_keys(k), IN_SOURCE, false};
  return threads > 1 && items.count >= 2 * LEAST_SHARE ? sort_together(&q, threads, whole) : sort_segment(&q, whole);
}

/* One item from each of `count` equal strides. Its place in the stride varies, so that a period in the line does not
 * bias the sample. */
void bz_sorted_sample(const SortKernels *k, char *sample, int64_t count, Items line) {
  uint64_t stride = (uint32_t)line.count / (uint32_t)count;
  uint32_t noise = 0;
  for (int64_t i = 0, size = k->size; i < count; i++, noise += 0x9e3779b9)
    bz_write_key(sample, i, size, bz_read_key(line.data, (int64_t)(i * stride + (noise * stride >> 32)), size));
  bz_quicksort(k, 1, sample, KIND_SIGNED, (Items){sample, count, line.kind}, sample + count * k->size);
}

void bz_sort_line(const Sorter *s, char *to, Items line) {
  const SortKernels *k = s->kernels;
  int losses = 0;
  if (line.count <= k->network_keys)
    k->sort_few(to, line.kind, line, &losses);
  else if (k->trend(line) == ASCENDING)
    memcpy(to, line.data, (size_t)(line.count * k->size));
  else
    losses = bz_quicksort(k, s->threads, to, line.kind, line, s->scratch[0]);
  if (losses & LOST_ZERO) bz_restore_items(s, to, line, 0);
  if (losses & LOST_NAN) bz_restore_items(s, to, line, k->greatest);
}

/* A stable argsort, as a sort of integers that each hold a key above its position.
 *
 * Keys are first reduced to the bits in which they differ, and the integers have 32 bits if that is nearly enough. Low
 * bits of the keys that still do not fit are dropped, and each run of ties is then sorted again by those bits. */
#include "cpu/sort/line.h"

/* Few keys tie if they keep this many bits more than a position has. A float spends some on its exponent. */
static int ample_bits(const SortKernels *k, Items line) { return line.kind < KIND_FLOAT ? 6 : k->size == 4 ? 11 : 14; }

typedef struct {
  const Sorter *s;
  Items line;
  uint32_t *positions;
  Chunks chunks;
  Survey surveys[MOST_CHUNKS];
  Packing packing;
  const SortKernels *packed; /* For the integers. */
  char *integers;
  int key_bits;  /* In each integer. */
  bool has_ties; /* Whether keys lost bits in which they differ. */
  int64_t starts[MOST_CHUNKS + 1];
} Ordering;

static void survey_chunk(void *context, int64_t chunk, int worker) {
  Ordering *o = context;
  o->surveys[chunk] = o->s->kernels->survey(bz_chunk_of(o->s->kernels, o->line, o->chunks, chunk));
}

static void choose_packing(Ordering *o) {
  bz_for_each_chunk(o->chunks, survey_chunk, o);
  Survey all = o->surveys[0];
  for (const Survey *s = o->surveys + 1; s < o->surveys + o->chunks.count; s++) {
    all.varying |= s->varying | (s->range.low ^ all.range.low);
    all.range = (KeyRange){MIN(all.range.low, s->range.low), MAX(all.range.high, s->range.high)};
  }
  int position_bits = bz_bit_width((uint64_t)o->line.count - 1), constant = __builtin_ctzll((uint64_t)all.varying);
  int width = bz_bit_width((uint64_t)all.range.high - (uint64_t)all.range.low), room = 31 - position_bits;
  bool narrow = width - constant <= room || room >= position_bits + ample_bits(o->s->kernels, o->line);
  o->packed = bz_sort_kernels(o->s->isa, narrow ? 4 : 8);
  o->packing = (Packing){all.range.low, MAX(constant, width - room - (narrow ? 0 : 32)), position_bits};
  o->key_bits = width - o->packing.dropped;
  o->has_ties = o->packing.dropped > constant;
}

static void pack_chunk(void *context, int64_t chunk, int worker) {
  const Ordering *o = context;
  int64_t first = bz_chunk_start(o->chunks, chunk);
  o->s->kernels->pack(o->integers + first * o->packed->size, o->packed->size,
                      bz_chunk_of(o->s->kernels, o->line, o->chunks, chunk), first, o->packing);
}

/* The first place from `i` on whose key does not tie with the one before. */
static int64_t end_of_run(const Ordering *o, int64_t i, int64_t end) {
  int size = o->packed->size, bits = o->packing.position_bits;
  int64_t prefix = bz_read_key(o->integers, i - 1, size) >> bits;
  while (i < end && bz_read_key(o->integers, i, size) >> bits == prefix) i++;
  return i;
}

/* Sorts the run's positions, which are written already, by the bits that were dropped. */
static void sort_run(const Ordering *o, int64_t first, int64_t count) {
  const SortKernels *k = o->s->kernels, *wide = bz_sort_kernels(o->s->isa, 8);
  char *integers = o->s->scratch[0] + 8 * first, *keys = o->s->scratch[1] + 8 * first;
  uint32_t *positions = o->positions + first;
  for (int64_t i = 0; i < count; i++) bz_write_key(keys, i, k->size, bz_read_key(o->line.data, positions[i], k->size));
  k->encode(keys, (Items){keys, count, o->line.kind});
  uint64_t dropped = ((uint64_t)1 << o->packing.dropped) - 1, previous = 0;
  bool ascends = true;
  for (int64_t i = 0; i < count; i++) {
    uint64_t rest = ((uint64_t)bz_read_key(keys, i, k->size) - (uint64_t)o->packing.low) & dropped;
    bz_write_key(integers, i, 8, (int64_t)(rest << o->packing.position_bits | positions[i]));
    ascends &= rest >= previous;
    previous = rest;
  }
  if (ascends) return;
  bz_quicksort(wide, 1, integers, KIND_SIGNED, (Items){integers, count, KIND_SIGNED}, keys);
  wide->unpack(positions, integers, count, o->packing.position_bits);
}

static void unpack_chunk(void *context, int64_t chunk, int worker) {
  const Ordering *o = context;
  int64_t i = o->starts[chunk], end = o->starts[chunk + 1], size = o->packed->size;
  o->packed->unpack(o->positions + i, o->integers + i * size, end - i, o->packing.position_bits);
  while (o->has_ties && (i += o->packed->find_tie(o->integers + i * size, end - i, o->packing.position_bits)) < end) {
    int64_t count = end_of_run(o, i + 1, end) - i;
    sort_run(o, i, count);
    i += count;
  }
}

/* Reverses the order of the runs of equal keys, but not the order within each. */
static void order_descending(const Sorter *s, uint32_t *positions, Items line) {
  const char *keys = s->scratch[0];
  int size = s->kernels->size;
  s->kernels->encode(s->scratch[0], line);
  for (int64_t end = line.count, first = end - 1; end > 0; first--) {
    if (first > 0 && bz_read_key(keys, first - 1, size) == bz_read_key(keys, first, size)) continue;
    for (int64_t i = first; i < end; i++) *positions++ = (uint32_t)i;
    end = first;
  }
}

static void order_any(const Sorter *s, uint32_t *positions, Items line) {
  Ordering o;
  o.s = s, o.line = line, o.positions = positions, o.chunks = bz_chunks(s->threads, line.count);
  choose_packing(&o);
  /* Narrow integers lie in a buffer's second half, so that sort_run overwrites none that are still to be read. */
  int64_t offset = (8 - o.packed->size) * line.count;
  o.integers = s->scratch[0] + offset;
  char *spare = s->scratch[1] + offset;
  bz_for_each_chunk(o.chunks, pack_chunk, &o);
  if (bz_radix_is_quicker(o.packed, s->threads, line.count, o.key_bits))
    o.integers =
        bz_radix_sort(o.packed->size, s->threads, o.integers, line.count, o.packing.position_bits, o.key_bits, spare);
  else
    bz_quicksort(o.packed, s->threads, o.integers, KIND_SIGNED, (Items){o.integers, line.count, KIND_SIGNED}, spare);
  o.starts[0] = 0;
  for (int chunk = 1; chunk <= o.chunks.count; chunk++) {
    int64_t start = MAX(bz_chunk_start(o.chunks, chunk), o.starts[chunk - 1]);
    o.starts[chunk] = o.has_ties && start > o.starts[chunk - 1] ? end_of_run(&o, start, line.count) : start;
  }
  bz_for_each_chunk(o.chunks, unpack_chunk, &o);
}

void bz_order_line(const Sorter *s, uint32_t *positions, Items line) {
  Trend trend = s->kernels->trend(line);
  if (trend == ASCENDING)
    for (uint32_t i = 0; i < (uint32_t)line.count; i++) positions[i] = i;
  else
    (trend == DESCENDING ? order_descending : order_any)(s, positions, line);
}

/* LSD radix sort, for keys with few bits to sort by, or vectors too narrow for quicksort to win. Each chunk of the keys
 * has counters of its own, so that threads can share a pass. */
#include "cpu/simd/template.h"
#include "cpu/sort/line.h"

enum { WIDEST_DIGIT = 11 };

static int pass_count(int bits) { return (int)bz_ceil_div(bits, WIDEST_DIGIT); }
static int digit_bits(int bits) { return (int)bz_ceil_div(bits, pass_count(bits)); }

/* For each key, a pass costs about as much as one level of quicksort does for a vector. It gains less from threads,
 * since it sends most keys to another core's cache. */
bool bz_radix_is_quicker(const SortKernels *k, int threads, int64_t count, int bits) {
  double levels = (double)(pass_count(bits) * k->lanes) * (threads > 1 ? 1.75 : 1);
  return levels < bz_bit_width((uint64_t)count) && count >> digit_bits(bits);
}

/* One for each thread: with more, threads would write to the same cache lines. */
static Chunks long_chunks(int threads, int64_t count) {
  return (Chunks){count, bz_ceil_div(count, threads), threads, threads};
}

int64_t bz_counter_bytes(int threads, int64_t count) {
  return threads * MIN(count, 1 << WIDEST_DIGIT) * (int64_t)sizeof(uint32_t);
}

typedef struct {
  const char *from;
  char *to;
  uint32_t *counters;
  Chunks chunks;
  int size, shift, bits;
} Pass;

/* Counts each digit, or else moves each key to the place that its digit's counter gives. */
TEMPLATE void visit_keys(Pass p, int64_t chunk, int size, bool moves) {
  uint32_t *counters = p.counters + (chunk << p.bits), mask = (1u << p.bits) - 1;
  if (!moves) memset(counters, 0, sizeof *counters << p.bits);
#pragma GCC unroll 4
  for (int64_t i = bz_chunk_start(p.chunks, chunk), end = bz_chunk_start(p.chunks, chunk + 1); i < end; i++) {
    int64_t key = bz_read_key(p.from, i, size), place = counters[key >> p.shift & mask]++;
    if (moves) bz_write_key(p.to, place, size, key);
  }
}

static void count_chunk(void *context, int64_t chunk, int worker) {
  const Pass *p = context;
  p->size == 4 ? visit_keys(*p, chunk, 4, false) : visit_keys(*p, chunk, 8, false);
}

static void move_chunk(void *context, int64_t chunk, int worker) {
  const Pass *p = context;
  p->size == 4 ? visit_keys(*p, chunk, 4, true) : visit_keys(*p, chunk, 8, true);
}

static void counts_to_places(const Pass *p) {
  uint32_t total = 0;
  for (int digit = 0; digit < 1 << p->bits; digit++)
    for (int chunk = 0; chunk < p->chunks.count; chunk++) {
      uint32_t *counter = &p->counters[chunk << p->bits | digit], count = *counter;
      *counter = total;
      total += count;
    }
}

char *bz_radix_sort(int size, int threads, char *keys, int64_t count, int lowest, int bits, char *spare) {
  char *buffers[] = {keys, spare};
  int passes = pass_count(bits), each = digit_bits(bits);
  for (int i = 0; i < passes; i++) {
    Pass p = {buffers[i % 2],
              buffers[1 - i % 2],
              (uint32_t *)(spare + count * size),
              long_chunks(threads, count),
              size,
              lowest + i * each,
              each};
    bz_for_each_chunk(p.chunks, count_chunk, &p);
    counts_to_places(&p);
    bz_for_each_chunk(p.chunks, move_chunk, &p);
  }
  return buffers[passes % 2];
}

/* Sorting, ordering and partitioning one line of adjacent items, on one thread or several. */
#pragma once

#include "cpu/sort/kernels.h"
#include "threads/pool.h"

/* What a line is sorted with. */
typedef struct {
  Isa isa;
  const SortKernels *kernels; /* For the items' size. */
  int threads;
  /* Each has room for the line and a vector more. To order a line, an item needs 8 bytes, and the second buffer also
   * needs bz_counter_bytes. */
  char *scratch[2];
} Sorter;

/* Stable, in that 0 and -0 keep their order, as do NaNs. Not for complex numbers. Needs only one scratch buffer. */
void bz_sort_line(const Sorter *s, char *to, Items line);
/* The positions that would sort the line stably. */
void bz_order_line(const Sorter *s, uint32_t *positions, Items line);
/* Writes the items below the kth smallest, then those equal to it, then the rest, each in the order of the line. So the
 * result does not depend on how that item was found. */
void bz_partition_line(const Sorter *s, char *to, Items line, int64_t kth, bool positions);

/* Writes the last `count` items of the sorted line, which are at most MOST_TOP. */
void bz_top_of_line(const Sorter *s, char *to, Items line, int count);

/* ---- Shared by those ---- */

/* Sorts the items' keys, and writes the items of `kind` that have them. `to` may be the items' own memory, and `spare`
 * has room for as many. Gives the losses. */
int bz_quicksort(const SortKernels *k, int threads, char *to, DtypeKind kind, Items items, char *spare);

/* Sorts non-negative keys by `bits` bits from `lowest` up, stably. `spare` has room for as many keys, and then for
 * bz_counter_bytes. Gives the buffer that holds the result. */
char *bz_radix_sort(int size, int threads, char *keys, int64_t count, int lowest, int bits, char *spare);
bool bz_radix_is_quicker(const SortKernels *k, int threads, int64_t count, int bits);
int64_t bz_counter_bytes(int threads, int64_t count);

/* Writes the items that have the key over their places in the sorted line. */
void bz_restore_items(const Sorter *s, char *sorted, Items line, int64_t key);

/* Writes the keys of `count` items from all over the line, in ascending order. `sample` has room for twice as many. */
void bz_sorted_sample(const SortKernels *k, char *sample, int64_t count, Items line);

static inline int bz_bit_width(uint64_t x) { return x ? 64 - __builtin_clzll(x) : 0; }

static inline KeyRange bz_all_keys(const SortKernels *k) { return (KeyRange){-k->greatest - 1, k->greatest}; }

/* The least key of the range's upper half. */
static inline int64_t bz_middle_key(KeyRange r) { return r.high - (int64_t)(((uint64_t)r.high - (uint64_t)r.low) / 2); }

/* A pass over a line is shared among threads in chunks, which are whole vectors but for the last. */
enum { MOST_CHUNKS = 64 };

typedef struct {
  int64_t total, each;
  int count, threads;
} Chunks;

static inline Chunks bz_chunks(int threads, int64_t total) {
  enum { CHUNKS_PER_THREAD = 4, SHORTEST_CHUNK = 4096 };
  if (threads == 1 || total < 4 * SHORTEST_CHUNK) return (Chunks){total, total, 1, 1};
  int64_t each = bz_ceil_div(total, MIN(threads * CHUNKS_PER_THREAD, MOST_CHUNKS));
  each = bz_round_up(MAX(each, SHORTEST_CHUNK), WIDEST_VECTOR);
  return (Chunks){total, each, (int)bz_ceil_div(total, each), threads};
}

static inline int64_t bz_chunk_start(Chunks c, int64_t chunk) { return MIN(chunk * c.each, c.total); }

static inline Items bz_part_of(const SortKernels *k, Items items, int64_t first, int64_t end) {
  return (Items){items.data + first * k->size, end - first, items.kind};
}

static inline Items bz_chunk_of(const SortKernels *k, Items items, Chunks c, int64_t chunk) {
  return bz_part_of(k, items, bz_chunk_start(c, chunk), bz_chunk_start(c, chunk + 1));
}

static inline void bz_for_each_chunk(Chunks c, TaskFn *run, void *context) {
  if (c.count == 1)
    run(context, 0, 0);
  else
    bz_parallel_for(c.threads, c.count, run, context);
}

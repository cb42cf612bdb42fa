/* The few greatest items of a line, in order. Threads each find those of a chunk, and then one finds those of all. */
#include "cpu/sort/line.h"

typedef struct {
  const Sorter *s;
  Items line;
  Chunks chunks;
  int count;
} Tops;

/* A loss matters only among the greatest of all, and shows again there. */
static void top_of_chunk(void *context, int64_t chunk, int worker) {
  const Tops *t = context;
  const SortKernels *k = t->s->kernels;
  Items items = bz_chunk_of(k, t->line, t->chunks, chunk);
  k->top(t->s->scratch[0] + chunk * t->count * k->size, items, MIN(t->count, items.count));
}

static bool top_by_keys(const Sorter *s, char *to, Items line, int count) {
  Chunks chunks = bz_chunks(s->threads, line.count);
  if (chunks.count > 1) {
    bz_for_each_chunk(chunks, top_of_chunk, &(Tops){s, line, chunks, count});
    int64_t last = line.count - bz_chunk_start(chunks, chunks.count - 1);
    line = (Items){s->scratch[0], (chunks.count - 1) * count + MIN(count, last), line.kind};
  }
  return s->kernels->top(to, line, count);
}

void bz_top_of_line(const Sorter *s, char *to, Items line, int count) {
  if (line.kind != KIND_COMPLEX && top_by_keys(s, to, line, count)) return;
  /* These two move the items themselves. A partition has finished with its scratch memory before it writes. */
  bz_partition_line(s, s->scratch[0], line, line.count - count, false);
  const char *unsorted = s->scratch[0] + (line.count - count) * s->kernels->size;
  s->kernels->rank(&(Line){.in = unsorted, .out = to, .length = count, .in_step = 1, .out_step = 1, .width = 1},
                   line.kind, false);
}

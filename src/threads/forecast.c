/* A forecast is only ever prefetched, which cannot fault. So it may be stale, torn or another job's. */
#include "threads/forecast.h"

enum { TABLE_BITS = 12, MOST_BYTES = 256 << 10 /* They must stay in the second-level cache. */ };

typedef struct {
  _Alignas(CACHE_LINE) atomic_uintptr_t starts[STREAM_PARTS];
  atomic_size_t sizes[STREAM_PARTS];
} Forecast;

static Forecast forecasts[1 << TABLE_BITS];

static _Thread_local struct {
  Forecast *next;
  size_t asked; /* Bytes of its first part. */
} own;

#define READ(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define WRITE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

void bz_note_stream(const void *key, int worker, const Stream *stream) {
  for (int k = 0; own.next && k < STREAM_PARTS; k++) {
    WRITE(own.next->starts[k], (uintptr_t)stream->parts[k].data);
    WRITE(own.next->sizes[k], stream->parts[k].size);
  }
  own.next = &forecasts[((uintptr_t)key + (uint64_t)worker) * 0x9E3779B97F4A7C15u >> (64 - TABLE_BITS)];
  own.asked = 0;
  __builtin_prefetch(own.next, 1);
}

bool bz_read_ahead(size_t bytes) {
  if (!own.next || own.asked >= MOST_BYTES) return false;
  size_t largest = READ(own.next->sizes[0]), from = own.asked;
  if (from >= largest) return false;
  own.asked += bytes;
  for (int k = STREAM_PARTS - 1; k >= 0; k--) {
    uintptr_t start = READ(own.next->starts[k]);
    size_t size = READ(own.next->sizes[k]), share = MIN(size, largest);
    for (size_t at = from * share / largest, end = own.asked * share / largest; at < end; at += CACHE_LINE)
      __builtin_prefetch((const void *)(start + at), 0, 2);
  }
  return true;
}

/* A forecast is only ever prefetched, which cannot fault. So it may be stale, torn or another job's. */
#include "base/forecast.h"

enum { TABLE_BITS = 12, MOST_KILOBYTES = 256 };

typedef struct {
  _Alignas(CACHE_LINE) _Atomic(const char *) data[STREAM_PARTS];
  atomic_size_t sizes[STREAM_PARTS];
} Forecast;

static Forecast forecasts[1 << TABLE_BITS];

static _Thread_local struct {
  Forecast *next;
  int kilobytes; /* That it has asked for. */
} own;

#define READ(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define WRITE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)

void bz_note_stream(const void *key, int worker, const Stream *stream) {
  for (int k = 0; own.next && k < STREAM_PARTS; k++) {
    WRITE(own.next->data[k], stream->parts[k].data);
    WRITE(own.next->sizes[k], stream->parts[k].size);
  }
  own.next = &forecasts[((uintptr_t)key + (uint64_t)worker) * 0x9E3779B97F4A7C15u >> (64 - TABLE_BITS)];
  own.kilobytes = 0;
  __builtin_prefetch(own.next, 1);
}

bool bz_read_ahead(int kilobytes) {
  if (!own.next || own.kilobytes >= MOST_KILOBYTES) return false;
  size_t largest = READ(own.next->sizes[0]), from = (size_t)own.kilobytes << 10, to = from + ((size_t)kilobytes << 10);
  if (from >= largest) return false;
  own.kilobytes += kilobytes;
  for (int k = STREAM_PARTS - 1; k >= 0; k--) {
    const char *data = READ(own.next->data[k]);
    size_t size = READ(own.next->sizes[k]);
    size = MIN(size, largest);
    for (size_t at = from * size / largest; at < to * size / largest; at += CACHE_LINE)
      __builtin_prefetch(data + at, 0, 2);
  }
  return true;
}

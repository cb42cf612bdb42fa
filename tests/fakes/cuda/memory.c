/* The live allocations, sorted by address. */
#include "device.h"
#include <stdlib.h>
#include <string.h>

/* No host can dereference this, even one that ignores a pointer's top byte. */
#define DEVICE_BASE (UINT64_C(1) << 54)
enum { ALIGNMENT = 256, GAP = 1 << 20 };

static Span *spans;
static size_t count, capacity, used;
static uint64_t next_address = DEVICE_BASE;

static size_t count_up_to(uint64_t address) {
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = (low + high) / 2;
    if (spans[middle].start <= address)
      low = middle + 1;
    else
      high = middle;
  }
  return low;
}

/* A start of 0 stands for the host's own address. */
static unsigned char *add_span(uint64_t start, size_t size) {
  if (count == capacity) {
    Span *grown = realloc(spans, (2 * capacity + 64) * sizeof *spans);
    if (!grown) return NULL;
    spans = grown;
    capacity = 2 * capacity + 64;
  }
  void *bytes;
  if (posix_memalign(&bytes, ALIGNMENT, size)) return NULL;
  if (!start) start = (uintptr_t)bytes;
  size_t at = count_up_to(start);
  memmove(spans + at + 1, spans + at, (count++ - at) * sizeof *spans);
  spans[at] = (Span){start, size, bytes};
  return memset(bytes, POISON, size);
}

size_t memory_total(void) {
  const char *text = getenv("FAKE_GPU_BYTES");
  return text ? strtoull(text, NULL, 0) : (size_t)8 << 30;
}

size_t memory_used(void) { return used; }

/* Addresses lie far apart and are never reused, so that neither an overrun nor a stale pointer lands in live memory. */
Result memory_allocate(uint64_t *address, size_t size) {
  *address = 0;
  if (!size) return SUCCESS;
  size_t total = memory_total();
  if (size > total || used > total - size || !add_span(next_address, size)) return OUT_OF_MEMORY;
  *address = next_address;
  next_address += (size / GAP + 2) * GAP + ALIGNMENT;
  used += size;
  return SUCCESS;
}

Result memory_allocate_host(void **pointer, size_t size) {
  *pointer = size ? add_span(0, size) : NULL;
  return *pointer || !size ? SUCCESS : OUT_OF_MEMORY;
}

Result memory_free(uint64_t address) {
  if (!address) return SUCCESS;
  size_t after = count_up_to(address);
  if (address < DEVICE_BASE || !after || spans[after - 1].start != address) return INVALID_VALUE;
  used -= spans[after - 1].size;
  free(spans[after - 1].bytes);
  memmove(spans + after - 1, spans + after, (count-- - after) * sizeof *spans);
  return SUCCESS;
}

Span memory_find(uint64_t address) {
  size_t after = count_up_to(address);
  return after ? spans[after - 1] : (Span){0};
}

void *fake_reach(uint64_t address, uint64_t size) { return span_reach(memory_find(address), address, size); }

/* Buffers: the memory behind evaluated arrays. Large ones are pooled, since faulting in fresh pages costs more than a
 * fused kernel does. */
#pragma once

#include "base/common.h"

/* An address in a GPU's memory, or 0. */
typedef uint64_t GpuAddress;
/* Where a buffer's contents are up to date. */
typedef enum { ON_HOST, ON_BOTH, ON_GPU } Residence;

typedef struct Edge Edge;
typedef struct CopyCounter CopyCounter;

/* What decides whether a buffer's memory may be shared with views, or with the host. All zero in a new buffer. */
typedef struct {
  atomic_bool frozen;            /* The buffer holds a constant of a traced function. */
  Edge *readers;                 /* See graph/readers.h. */
  _Atomic(CopyCounter *) copies; /* The bytes of the live copies that replace small views of this buffer. */
  CopyCounter *counted_in;       /* If this buffer is such a copy: its original's counter. */
} Aliasing;

typedef struct Buffer {
  Object object;
  char *data;
  size_t size, capacity;
  bool managed;              /* The host's memory: never written to, and not counted. */
  bool only_scratch;         /* The buffer has only ever been scratch memory. */
  _Atomic uint8_t residence; /* For this and the next two, see memory/mirror.h. */
  atomic_int loans;
  _Atomic GpuAddress mirror;
  Aliasing aliasing;
  size_t counted; /* The bytes that it adds to bz_active_memory. */
  void (*release)(void *);
  void *payload;
  struct Buffer *next; /* In the pool. */
} Buffer;

/* These four return null when memory runs out. bz_buffer_adopt has then not called `release`, which may be null. */
Buffer *bz_buffer_new(size_t size);
/* A buffer for brief use, which may be a much larger one from the pool. */
Buffer *bz_scratch_new(size_t size);
/* A buffer in place of as many bytes that have just been freed. If the pool has none that fits, the pool first shrinks
 * by that size, so that resident memory does not grow. */
Buffer *bz_buffer_in_exchange(size_t size);
Buffer *bz_buffer_adopt(void *data, size_t size, void (*release)(void *), void *payload);

/* A slab is one mapping of huge pages, shared by arrays that are each too small for a huge page. Freeing a part returns
 * its whole pages to the system, and freeing the last unmaps the slab. Only one thread may take parts, and their
 * bz_slab_part_size must add up to no more than the slab's size. */
Buffer *bz_slab_new(size_t size);
Buffer *bz_slab_part(Buffer *slab, size_t size);
/* Parts start at a multiple of the smallest page, so that few pages belong to two. */
static inline size_t bz_slab_part_size(size_t size) { return (size_t)bz_round_up((int64_t)size, 4096); }

/* Leaves a buffer out of the active memory, as suits the library's own tables, which no host can free. No other thread
 * may have the buffer yet. */
void bz_buffer_stop_counting(Buffer *buffer);

/* For a buffer of which only parts will be read again: gives back a range's whole pages, and counts what is left. */
void bz_buffer_discard(Buffer *buffer, size_t offset, size_t size);
void bz_buffer_count_at_most(Buffer *buffer, size_t size);

/* Counts `copy`, while it lives, as a copy of a view of `original`. The caller holds LOCK_GRAPH. */
void bz_note_copy(Buffer *copy, Buffer *original);
size_t bz_bytes_copied_from(const Buffer *original);

/* Rounds a size up to its class in a pool with `per_doubling` classes between powers of two, and returns the class. */
static inline int bz_size_class(size_t *size, int per_doubling) {
  int doubling = 63 - __builtin_clzll(*size - 1);
  size_t step = ((size_t)1 << doubling) / (size_t)per_doubling, steps = (*size - 1) / step;
  *size = (steps + 1) * step;
  return (doubling - 1) * per_doubling + (int)steps;
}

size_t bz_active_memory(void);
size_t bz_peak_memory(void);
size_t bz_cache_memory(void);
size_t bz_memory_limit(void);
size_t bz_cache_limit(void);
void bz_reset_peak_memory(void);
void bz_clear_buffer_cache(void);
/* Both return the old limit. Exceeding the memory limit is no error, but the pool keeps nothing beyond it. */
size_t bz_set_memory_limit(size_t limit);
size_t bz_set_cache_limit(size_t limit);

/* The memory behind evaluated arrays. Large buffers are pooled: fresh pages cost more than a fused kernel does. */
#pragma once

#include "base/common.h"

/* A place in a GPU's memory, or 0. */
typedef uint64_t GpuAddress;
/* Where a buffer's contents are up to date. */
typedef enum { ON_HOST, ON_BOTH, ON_GPU } Residence;

typedef struct Edge Edge;
typedef struct Tally Tally;

/* What decides whether a buffer's memory may be shared with views, or with the host. All zero in a new buffer. */
typedef struct {
  atomic_bool frozen;      /* It holds a function's constant. */
  Edge *readers;           /* See graph/readers.h. */
  _Atomic(Tally *) copies; /* Of the live buffers that stand in for small views of this one. */
  Tally *counted_in;       /* If it is such a copy. */
} Aliasing;

typedef struct Buffer {
  Object object;
  char *data;
  size_t size, capacity;
  bool managed;              /* The host's memory: never written to, and not counted. */
  bool only_scratch;         /* It has never held an array. */
  _Atomic uint8_t residence; /* For these three, see memory/mirror.h. */
  atomic_int loans;
  _Atomic GpuAddress mirror;
  Aliasing aliasing;
  size_t counted; /* Its share of the active memory. */
  void (*release)(void *);
  void *payload;
  struct Buffer *next; /* In the pool. */
} Buffer;

/* These are null when memory runs out; `release`, which may be null, has then not been called. */
Buffer *bz_buffer_new(size_t size);
/* For brief use, so a larger one from the pool will do. */
Buffer *bz_scratch_new(size_t size);
/* For when as much has just been freed: if the pool has nothing that fits, it first gives up as much. */
Buffer *bz_buffer_in_exchange(size_t size);
Buffer *bz_buffer_adopt(void *data, size_t size, void (*release)(void *), void *payload);

/* Arrays that are each too small for a huge page can share some, as parts of a reserve. A part gives its whole pages
 * back when it is freed, and the last gives back the addresses. One thread takes the parts, whose rooms must fit. */
Buffer *bz_reserve_new(size_t size);
Buffer *bz_reserve_part(Buffer *reserve, size_t size);
/* Parts start at a multiple of the smallest page, so that few pages belong to two. */
static inline size_t bz_reserve_room(size_t size) { return (size_t)bz_round_up((int64_t)size, 4096); }

/* For the library's own tables, which no host can free. No other thread may have the buffer yet. */
void bz_buffer_stop_counting(Buffer *buffer);

/* Records that `copy` stands in for a view of `original`, for as long as it lives. The caller holds LOCK_GRAPH. */
void bz_note_copy(Buffer *copy, Buffer *original);
size_t bz_bytes_copied_from(const Buffer *original);

size_t bz_active_memory(void);
size_t bz_peak_memory(void);
size_t bz_cache_memory(void);
size_t bz_memory_limit(void);
size_t bz_cache_limit(void);
void bz_reset_peak_memory(void);
void bz_clear_buffer_cache(void);
/* Both return the old limit. Passing the memory limit is no error, but the pool keeps nothing beyond it. */
size_t bz_set_memory_limit(size_t limit);
size_t bz_set_cache_limit(size_t limit);

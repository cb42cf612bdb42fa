/* Mirrors: the copies of buffers in a GPU's memory.
 *
 * Every buffer has host addresses, so a view is the same offset on both sides. If only the GPU uses a buffer, its host
 * pages are never touched. An evaluated buffer does not change, so it is copied at most once, unless the host may write
 * to it: memory that the host manages, or has on loan, is uploaded again for each run. */
#pragma once

#include "base/error.h"
#include "memory/buffer.h"

/* What a GPU back end provides. Any thread may call these. Those that can fail return null, or an error. */
typedef struct {
  Error *(*allocate)(GpuAddress *result, size_t size);
  void (*release)(GpuAddress address, size_t size);
  void (*trim)(size_t limit);                                 /* Shrinks the pool of freed memory to `limit`. */
  Error *(*upload)(GpuAddress to, Bytes from);                /* Later launches see it. `from` is free on return. */
  Error *(*download)(void *to, GpuAddress from, size_t size); /* Sees what finished launches wrote. */
  bool (*is_lost)(void);                                      /* True in the child of a fork. */
  size_t (*capacity)(void);                                   /* The GPU's memory, in bytes. */
} GpuMemory;

/* Null until a back end has found a GPU. */
extern _Atomic(const GpuMemory *) bz_gpu_memory;
static inline bool bz_gpu_is_lost(void) { return bz_gpu_memory && bz_gpu_memory->is_lost(); }

/* Gives the buffer a mirror, with nothing in it yet, unless it has one. */
Error *bz_add_mirror(Buffer *buffer);
/* Frees the mirror, and makes the host's copy the valid one. No other thread may be using the buffer. */
void bz_drop_mirror(Buffer *buffer);
void bz_trim_mirrors(size_t limit);
/* How much freed memory the GPU keeps: the cache limit if the host has changed that, or else a quarter of the card. */
size_t bz_mirror_cache_limit(void);

/* Each brings one side up to date, if it is stale. To upload, the buffer must have a mirror. */
Error *bz_upload(Buffer *buffer);
Error *bz_download(Buffer *buffer);
static inline bool bz_is_on_host(const Buffer *buffer) { return buffer->residence != ON_GPU; }

/* A loan: between these two calls the host may write to the buffer, which must have been downloaded. */
void bz_begin_loan(Buffer *buffer);
void bz_end_loan(Buffer *buffer);

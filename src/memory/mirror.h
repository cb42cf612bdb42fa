/* A buffer's copy in a GPU's memory.
 *
 * Every buffer has addresses on the host, so a view is the same offset on both sides. The pages of one that only the
 * GPU uses are never touched. An evaluated buffer does not change, so once it is on both sides it stays so, unless the
 * host may write to it: memory that the host manages, or has on loan, is sent again for each run. */
#pragma once

#include "base/error.h"
#include "memory/buffer.h"

/* Any thread may call these. Those that can fail give null, or an error. */
typedef struct {
  Error *(*allocate)(GpuAddress *result, size_t size);
  void (*release)(GpuAddress address, size_t size);
  void (*trim)(size_t limit);                  /* Of the memory that it keeps for reuse. */
  Error *(*upload)(GpuAddress to, Bytes from); /* Before any later launch. `from` may change on return. */
  Error *(*download)(void *to, GpuAddress from, size_t size); /* Of what finished launches wrote. */
  bool (*is_lost)(void);                                      /* As it is to the child of a fork. */
  size_t (*capacity)(void);                                   /* The card's, in bytes. */
} GpuMemory;

/* Null until a back end has found a GPU. */
extern _Atomic(const GpuMemory *) bz_gpu_memory;
static inline bool bz_gpu_is_lost(void) { return bz_gpu_memory && bz_gpu_memory->is_lost(); }

/* Gives the buffer a mirror, with nothing in it yet, unless it has one. */
Error *bz_add_mirror(Buffer *buffer);
/* For the buffer's only user. What the host has counts as its contents from now on. */
void bz_drop_mirror(Buffer *buffer);
void bz_trim_mirrors(size_t limit);
/* How much freed memory the GPU keeps: the cache limit if the host has changed that, or else a quarter of the card. */
size_t bz_mirror_cache_limit(void);

/* Each brings one side up to date. Uploading needs a mirror. */
Error *bz_upload(Buffer *buffer);
Error *bz_download(Buffer *buffer);
static inline bool bz_is_on_host(const Buffer *buffer) { return buffer->residence != ON_GPU; }

/* Between these the host may write to a buffer that has been fetched. */
void bz_begin_loan(Buffer *buffer);
void bz_end_loan(Buffer *buffer);

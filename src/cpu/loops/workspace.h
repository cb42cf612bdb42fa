/* The memory that each thread of a job has to itself. A small workspace is on the thread's stack, which is already in
 * its cache. Larger ones are parts of one scratch buffer. */
#pragma once

#include "memory/buffer.h"

/* A host's thread may have a small stack, and a core's workspace and that of its prologue or epilogue nest. */
enum { MOST_STACK_BYTES = 8 << 10 };

/* Hardware prefetchers run many strides past the end of a tile, and would take the next thread's lines from its cache.
 * So the parts of a buffer lie far apart. They start at round offsets, where a thread finds its memory of the last job.
 */
enum { WORKSPACE_GAP = 128 << 10, WORKSPACE_GRAIN = 64 << 10 };

/* Zero at first. The owner releases `buffer` when the job is over. */
typedef struct {
  int64_t bytes_each;
  Buffer *buffer;
} Workspaces;

/* Replaces a scratch buffer, or null, if it has fewer bytes than are needed. False if memory runs out. */
static inline bool bz_reserve_scratch(Buffer **buffer, int64_t bytes) {
  if ((size_t)bytes <= (*buffer ? (*buffer)->size : 0)) return true;
  bz_unref(*buffer);
  return (*buffer = bz_scratch_new((size_t)bytes));
}

/* False if memory runs out. It may be called again for another job. */
static inline bool bz_reserve_workspaces(Workspaces *w, int threads, int64_t bytes_each) {
  w->bytes_each = bytes_each;
  if (bytes_each <= MOST_STACK_BYTES) return true;
  if (threads == 1) return bz_reserve_scratch(&w->buffer, bytes_each);
  w->bytes_each = bz_round_up(bytes_each, WORKSPACE_GRAIN) + WORKSPACE_GAP;
  return bz_reserve_scratch(&w->buffer, threads * w->bytes_each - WORKSPACE_GAP);
}

static inline char *bz_align_to_line(char *address) { return address + (-(uintptr_t)address & (CACHE_LINE - 1)); }

/* These give memory that is aligned to a cache line, and lasts until the calling function returns. */
#define ON_STACK(bytes) bz_align_to_line(__builtin_alloca((size_t)(bytes) + CACHE_LINE))
#define WORKSPACE(w, worker) \
  ((w)->bytes_each <= MOST_STACK_BYTES ? ON_STACK((w)->bytes_each) : (w)->buffer->data + (worker) * (w)->bytes_each)

/* Software prefetching of ranges of memory. */
#pragma once

#include "base/common.h"

/* GCC takes a function that only prefetches to have no effect, and drops its calls. The empty asm prevents that. */
static inline void bz_prefetch_bytes(const void *from, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch((const char *)from + at);
  __asm__ volatile("");
}

static inline void bz_prefetch_for_writing(void *from, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += CACHE_LINE) __builtin_prefetch((char *)from + at, 1);
  __asm__ volatile("");
}

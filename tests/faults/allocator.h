/* Stands in for the C library's allocators, mmap and pthread_create, in the whole process, and refuses on demand. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

typedef enum {
  REFUSE_ONE,          /* The chosen request alone. */
  REFUSE_THE_REST,     /* It and all that follow, as when memory has run out for good. */
  REFUSE_A_NEW_CALLER, /* The first from there on with a chain of callers that has not been refused in this way. */
  REFUSE_THREADS,      /* As REFUSE_THE_REST, but only new threads count. */
} Refusal;

/* Requests are numbered from 0, across all threads. */
void start_refusing(Refusal refusal, long number);
/* The number of the first request that was refused, or -1. */
long stop_refusing(void);

/* What mmap has given, less what munmap has taken back. */
long mapped_bytes(void);

/* These never refuse. The build sends the harness's own requests to them. */
void *real_malloc(size_t size);
void *real_calloc(size_t count, size_t size);
void *real_realloc(void *old, size_t size);

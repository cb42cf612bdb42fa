/* The library's process-wide locks. They are listed in one place so that fork can take them all. */
#pragma once

#include <pthread.h>

/* In locking order: a thread that holds one lock takes only later ones. No lock is held around a host's callback or
 * destructor. */
typedef enum {
  LOCK_HOST, /* The C API's own globals. */
  LOCK_ASYNC,
  LOCK_GRAPH,
  LOCK_COMPILE,
  LOCK_PLANS,
  LOCK_GPU, /* Held from the first launch of a dispatch until the last has finished. */
  LOCK_GPU_CODE,
  LOCK_KERNELS,
  LOCK_LAPACK,
  LOCK_POOL,
  LOCK_DOWNLOAD,
  LOCK_LOANS,
  LOCK_GPU_STAGING,
  LOCK_GPU_MEMORY,
  LOCK_BUFFERS,
  LOCK_PROFILE,
  LOCK_COUNT
} Lock;

void bz_lock(Lock lock);
void bz_unlock(Lock lock);
/* Each lock has one condition variable. The caller of these two holds the lock. */
void bz_wait(Lock lock);
void bz_wake_all(Lock lock);

/* Makes every lock new and unlocked: when the library is loaded, and in the child of a fork. */
void bz_init_locks(void);

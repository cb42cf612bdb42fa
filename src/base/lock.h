/* The library's process-wide locks. They are listed in one place so that fork can take them all. */
#pragma once

#include <pthread.h>

/* A thread that holds one lock takes only later ones. None is held around a host's callback or destructor. */
typedef enum {
  LOCK_HOST, /* The C API's own globals. */
  LOCK_ASYNC,
  LOCK_GRAPH,
  LOCK_COMPILE,
  LOCK_PLANS,
  LOCK_KERNELS,
  LOCK_POOL,
  LOCK_BUFFERS,
  LOCK_PROFILE,
  LOCK_COUNT
} Lock;

void bz_lock(Lock lock);
void bz_unlock(Lock lock);
/* Each lock has one condition. The caller holds the lock. */
void bz_wait(Lock lock);
void bz_wake_all(Lock lock);

/* A fork waits for each eval that has claimed nodes, since the child would inherit buffers that are half updated.
 * The caller holds LOCK_GRAPH. Yielding may release it for a while. Whoever lowers the count wakes the waiters. */
void bz_yield_to_fork(void);
void bz_count_running(int change);

/* Rises in the child at each fork, where the threads of an earlier generation no longer exist. */
unsigned bz_fork_generation(void);

/* Starts a detached thread that takes no signals. Returns 0 on success. */
int bz_start_thread(void *(*run)(void *), void *argument);

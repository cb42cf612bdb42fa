/* The library's process-wide locks. They are listed in one place so that fork can take them all. */
#pragma once

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>

/* A thread that holds one lock takes only later ones. None is held around a host's callback or destructor. */
typedef enum {
  LOCK_HOST, /* The C API's own globals. */
  LOCK_ASYNC,
  LOCK_GRAPH,
  LOCK_COMPILE,
  LOCK_PLANS,
  LOCK_GPU, /* Held from the first launch of a stretch of steps until the last has finished. */
  LOCK_GPU_CODE,
  LOCK_KERNELS,
  LOCK_LAPACK,
  LOCK_POOL,
  LOCK_SEAT,
  LOCK_FETCH,
  LOCK_LOANS,
  LOCK_GPU_STAGING,
  LOCK_GPU_MEMORY,
  LOCK_BUFFERS,
  LOCK_PROFILE,
  LOCK_COUNT
} Lock;

void bz_lock(Lock lock);
void bz_unlock(Lock lock);
/* Each lock has one condition. The caller holds the lock. */
void bz_wait(Lock lock);
void bz_wait_at_most(Lock lock, int nanoseconds);
void bz_wake_all(Lock lock);

/* Work in progress, which the child of a fork must not inherit half done. A fork waits for that of other threads,
 * unless it can be abandoned. */
typedef struct Work {
  void (*abandon)(struct Work *self);                          /* Null, or what the child calls to undo it. */
  bool (*reads)(const struct Work *self, const void *subject); /* Optional. It is called with LOCK_GRAPH held. */
  uint64_t number;                                             /* Rises with time. */
  pthread_t thread;
  struct Work *next;
} Work;

/* For these three the caller holds LOCK_GRAPH. Yielding goes before beginning, and may release the lock for a while.
 * Ending wakes those who wait on it. */
void bz_yield_to_fork(void);
void bz_begin_work(Work *work);
void bz_end_work(Work *work);
/* Waits until the work that other threads are doing now, and that reads the subject, has ended. */
void bz_await_readers(const void *subject);

/* Makes a fork wait for work before it runs the handlers of the libraries that have been loaded so far. */
void bz_precede_fork_handlers(void);

/* Rises in the child at each fork, where the threads of an earlier generation no longer exist. */
unsigned bz_fork_generation(void);

/* For this thread. Blocking gives the mask to restore. */
sigset_t bz_block_signals(void);
void bz_restore_signals(const sigset_t *mask);

/* Starts a detached thread that takes no signals. Returns 0 on success. */
int bz_start_thread(void *(*run)(void *), void *argument);

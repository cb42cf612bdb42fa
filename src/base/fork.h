/* Makes fork() safe while other threads are inside the library. A fork waits for their activities and takes every lock;
 * the child then starts with new locks, and cancels what the vanished threads were doing. */
#pragma once

#include "base/common.h"

#include <pthread.h>

/* An operation in progress, such as an evaluation or a LAPACK call, that the child of a fork must not inherit half
 * done. A fork waits for the activities of other threads, except for those that can be abandoned. */
typedef struct Activity {
  void (*abandon)(struct Activity *self);                          /* Undoes the activity in the child. Optional. */
  bool (*reads)(const struct Activity *self, const void *subject); /* Optional. Called with LOCK_GRAPH held. */
  uint64_t number;                                                 /* Later activities have higher numbers. */
  pthread_t thread;
  struct Activity *next;
} Activity;

/* These three need LOCK_GRAPH. Call bz_yield_to_fork before beginning an activity: it lets a waiting fork go first, and
 * may release the lock meanwhile. Ending an activity wakes the threads that wait on LOCK_GRAPH. */
void bz_yield_to_fork(void);
void bz_begin_activity(Activity *work);
void bz_end_activity(Activity *work);
/* Waits for the activities that other threads have already begun and that read `subject`. */
void bz_await_readers(const void *subject);

/* Call after loading a library that has fork handlers of its own, so that activities end before those handlers run. */
void bz_precede_fork_handlers(void);

/* Goes up by one in the child of each fork. Threads that were started in an earlier generation no longer exist. */
unsigned bz_fork_generation(void);

#include "base/thread.h"

#include <pthread.h>

sigset_t bz_block_signals(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  return before;
}

void bz_restore_signals(const sigset_t *mask) { pthread_sigmask(SIG_SETMASK, mask, NULL); }

int bz_start_thread(void *(*run)(void *), void *argument) {
  sigset_t before = bz_block_signals();
  pthread_t thread;
  int status = pthread_create(&thread, NULL, run, argument);
  bz_restore_signals(&before);
  return status ? status : pthread_detach(thread);
}

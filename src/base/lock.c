#include "base/lock.h"

#include "base/clock.h"
#include "base/common.h"

static struct {
  _Alignas(64) pthread_mutex_t mutex;
  pthread_cond_t condition;
} locks[LOCK_COUNT];

void bz_lock(Lock lock) { pthread_mutex_lock(&locks[lock].mutex); }
void bz_unlock(Lock lock) { pthread_mutex_unlock(&locks[lock].mutex); }
void bz_wait(Lock lock) { pthread_cond_wait(&locks[lock].condition, &locks[lock].mutex); }
void bz_wake_all(Lock lock) { pthread_cond_broadcast(&locks[lock].condition); }

void bz_wait_at_most(Lock lock, int nanoseconds) {
  int64_t later = bz_read_clock(CLOCK_REALTIME) + nanoseconds;
  struct timespec until = {later / 1000000000, later % 1000000000};
  pthread_cond_timedwait(&locks[lock].condition, &locks[lock].mutex, &until);
}

void bz_init_locks(void) {
  for (int i = 0; i < LOCK_COUNT; i++) {
    pthread_mutex_init(&locks[i].mutex, NULL);
    pthread_cond_init(&locks[i].condition, NULL);
  }
}

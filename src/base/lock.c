#include "base/lock.h"

#include "base/common.h"

static struct {
  _Alignas(64) pthread_mutex_t mutex;
  pthread_cond_t condition;
} locks[LOCK_COUNT];

void bz_lock(Lock lock) { pthread_mutex_lock(&locks[lock].mutex); }
void bz_unlock(Lock lock) { pthread_mutex_unlock(&locks[lock].mutex); }
void bz_wait(Lock lock) { pthread_cond_wait(&locks[lock].condition, &locks[lock].mutex); }
void bz_wake_all(Lock lock) { pthread_cond_broadcast(&locks[lock].condition); }

void bz_init_locks(void) {
  for (int i = 0; i < LOCK_COUNT; i++) {
    pthread_mutex_init(&locks[i].mutex, NULL);
    pthread_cond_init(&locks[i].condition, NULL);
  }
}

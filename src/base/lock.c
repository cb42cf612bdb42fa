#include "base/lock.h"

#include "base/common.h"

#include <signal.h>

static struct {
  _Alignas(64) pthread_mutex_t mutex;
  pthread_cond_t condition;
} locks[LOCK_COUNT];

static unsigned generation;
static int running, forks_waiting;

void bz_lock(Lock lock) { pthread_mutex_lock(&locks[lock].mutex); }
void bz_unlock(Lock lock) { pthread_mutex_unlock(&locks[lock].mutex); }
void bz_wait(Lock lock) { pthread_cond_wait(&locks[lock].condition, &locks[lock].mutex); }
void bz_wake_all(Lock lock) { pthread_cond_broadcast(&locks[lock].condition); }
unsigned bz_fork_generation(void) { return generation; }

void bz_yield_to_fork(void) {
  while (forks_waiting) bz_wait(LOCK_GRAPH);
}

void bz_count_running(int change) { running += change; }

static void lock_all(void) {
  for (int i = 0; i <= LOCK_GRAPH; i++) bz_lock((Lock)i);
  forks_waiting++;
  while (running) bz_wait(LOCK_GRAPH);
  forks_waiting--;
  bz_wake_all(LOCK_GRAPH);
  for (int i = LOCK_GRAPH + 1; i < LOCK_COUNT; i++) bz_lock((Lock)i);
}

static void unlock_all(void) {
  for (int i = 0; i < LOCK_COUNT; i++) bz_unlock((Lock)i);
}

static void reset_all(void) {
  for (int i = 0; i < LOCK_COUNT; i++) {
    pthread_mutex_init(&locks[i].mutex, NULL);
    pthread_cond_init(&locks[i].condition, NULL);
  }
  generation++;
}

__attribute__((constructor)) static void set_up(void) {
  reset_all();
  pthread_atfork(lock_all, unlock_all, reset_all);
}

int bz_start_thread(void *(*run)(void *), void *argument) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  int status = pthread_create(&thread, NULL, run, argument);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
  return status ? status : pthread_detach(thread);
}

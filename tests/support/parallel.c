#include "parallel.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 120 };

typedef struct {
  void (*work)(int number, void *shared);
  void *shared;
  int number;
  pthread_barrier_t *start;
} Caller;

static void *run_caller(void *argument) {
  const Caller *caller = argument;
  pthread_barrier_wait(caller->start);
  caller->work(caller->number, caller->shared);
  pool_release(0);
  return NULL;
}

void in_parallel(void (*work)(int number, void *shared), void *shared) {
  pthread_t threads[CALLERS];
  Caller callers[CALLERS];
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, CALLERS);
  for (int i = 0; i < CALLERS; i++) {
    callers[i] = (Caller){work, shared, i, &start};
    if (pthread_create(&threads[i], NULL, run_caller, &callers[i]) != 0) abort();
  }
  FOR_EACH(thread, threads) pthread_join(*thread, NULL);
  pthread_barrier_destroy(&start);
}

int in_fork(void (*work)(void *shared), void *shared) {
  alarm(PATIENCE_SECONDS);
  pid_t child = fork();
  alarm(child == 0 ? PATIENCE_SECONDS : 0);
  if (child == 0) {
    int before = failure_count();
    work(shared);
    _exit(failure_count() > before);
  }
  int status = -1;
  CHECK(child > 0 && waitpid(child, &status, 0) == child);
  return status;
}

void wait_for_a_launch(void) {
  while (!counted().launches) usleep(100);
}

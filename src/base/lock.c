#include "base/lock.h"

#include "base/clock.h"
#include "base/common.h"

static struct {
  _Alignas(64) pthread_mutex_t mutex;
  pthread_cond_t condition;
} locks[LOCK_COUNT];

static unsigned generation;
static Work *works; /* Guarded by LOCK_GRAPH, as are the next two. */
static uint64_t works_begun;
static int forks; /* That are waiting or under way. */

void bz_lock(Lock lock) { pthread_mutex_lock(&locks[lock].mutex); }
void bz_unlock(Lock lock) { pthread_mutex_unlock(&locks[lock].mutex); }
void bz_wait(Lock lock) { pthread_cond_wait(&locks[lock].condition, &locks[lock].mutex); }
void bz_wake_all(Lock lock) { pthread_cond_broadcast(&locks[lock].condition); }
unsigned bz_fork_generation(void) { return generation; }

void bz_wait_at_most(Lock lock, int nanoseconds) {
  int64_t later = bz_read_clock(CLOCK_REALTIME) + nanoseconds;
  struct timespec until = {later / 1000000000, later % 1000000000};
  pthread_cond_timedwait(&locks[lock].condition, &locks[lock].mutex, &until);
}

/* ---- Fork ---- */

static bool is_own(const Work *work) { return pthread_equal(work->thread, pthread_self()); }

/* Whether this thread, or else any other, has work that cannot be abandoned. */
static bool has_lasting_work(bool own) {
  for (const Work *work = works; work; work = work->next)
    if (!work->abandon && is_own(work) == own) return true;
  return false;
}

/* A thread that the fork is waiting for goes on. */
void bz_yield_to_fork(void) {
  while (forks && !has_lasting_work(true)) bz_wait(LOCK_GRAPH);
}

void bz_begin_work(Work *work) {
  work->thread = pthread_self();
  work->number = ++works_begun;
  work->next = works;
  works = work;
}

void bz_end_work(Work *work) {
  Work **link = &works;
  while (*link != work) link = &(*link)->next;
  *link = work->next;
  bz_wake_all(LOCK_GRAPH);
}

static bool is_being_read(const void *subject, uint64_t newest) {
  for (const Work *work = works; work; work = work->next)
    if (work->number <= newest && !is_own(work) && work->reads && work->reads(work, subject)) return true;
  return false;
}

void bz_await_readers(const void *subject) {
  bz_lock(LOCK_GRAPH);
  uint64_t newest = works_begun;
  while (is_being_read(subject, newest)) bz_wait(LOCK_GRAPH);
  bz_unlock(LOCK_GRAPH);
}

/* No other lock is held meanwhile, since the work may need it. */
static void pause_work(void) {
  bz_lock(LOCK_GRAPH);
  forks++;
  while (has_lasting_work(false)) bz_wait(LOCK_GRAPH);
  bz_unlock(LOCK_GRAPH);
}

static void resume_work(void) {
  bz_lock(LOCK_GRAPH);
  forks--;
  bz_wake_all(LOCK_GRAPH);
  bz_unlock(LOCK_GRAPH);
}

static void lock_all(void) {
  for (int i = 0; i < LOCK_COUNT; i++) bz_lock((Lock)i);
}

static void unlock_all(void) {
  for (int i = 0; i < LOCK_COUNT; i++) bz_unlock((Lock)i);
}

static void start_generation(void) {
  for (int i = 0; i < LOCK_COUNT; i++) {
    pthread_mutex_init(&locks[i].mutex, NULL);
    pthread_cond_init(&locks[i].condition, NULL);
  }
  for (Work *work = works; work; work = work->next) {
    if (is_own(work)) continue;
    work->abandon(work);
    bz_end_work(work);
  }
  forks = 0;
  generation++;
}

/* The handlers that were added last prepare first. */
void bz_precede_fork_handlers(void) { pthread_atfork(pause_work, resume_work, NULL); }

__attribute__((constructor)) static void set_up(void) {
  start_generation();
  pthread_atfork(lock_all, unlock_all, start_generation);
  bz_precede_fork_handlers();
}

/* ---- Threads ---- */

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

#include "base/fork.h"

#include "base/lock.h"

static unsigned generation;
static Activity *activities; /* Guarded by LOCK_GRAPH, as are the next two. */
static uint64_t activities_begun;
static int pending_forks; /* Forks that are waiting for activities to end, or are under way. */

unsigned bz_fork_generation(void) { return generation; }

static bool is_own(const Activity *activity) { return pthread_equal(activity->thread, pthread_self()); }

/* Whether an activity that a fork must wait for is running: on this thread if `own`, and otherwise on any other. */
static bool has_blocking_activity(bool own) {
  for (const Activity *activity = activities; activity; activity = activity->next)
    if (!activity->abandon && is_own(activity) == own) return true;
  return false;
}

/* A thread that the fork is already waiting for must not wait in turn, or the two would deadlock. */
void bz_yield_to_fork(void) {
  while (pending_forks && !has_blocking_activity(true)) bz_wait(LOCK_GRAPH);
}

void bz_begin_activity(Activity *activity) {
  activity->thread = pthread_self();
  activity->number = ++activities_begun;
  activity->next = activities;
  activities = activity;
}

void bz_end_activity(Activity *activity) {
  Activity **link = &activities;
  while (*link != activity) link = &(*link)->next;
  *link = activity->next;
  bz_wake_all(LOCK_GRAPH);
}

static bool is_being_read(const void *subject, uint64_t newest) {
  for (const Activity *activity = activities; activity; activity = activity->next)
    if (activity->number <= newest && !is_own(activity) && activity->reads && activity->reads(activity, subject))
      return true;
  return false;
}

void bz_await_readers(const void *subject) {
  bz_lock(LOCK_GRAPH);
  uint64_t newest = activities_begun;
  while (is_being_read(subject, newest)) bz_wait(LOCK_GRAPH);
  bz_unlock(LOCK_GRAPH);
}

/* Runs before the fork takes all the locks, since an activity may need any of them to finish. */
static void pause_activities(void) {
  bz_lock(LOCK_GRAPH);
  pending_forks++;
  while (has_blocking_activity(false)) bz_wait(LOCK_GRAPH);
  bz_unlock(LOCK_GRAPH);
}

static void resume_activities(void) {
  bz_lock(LOCK_GRAPH);
  pending_forks--;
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
  bz_init_locks();
  for (Activity *activity = activities; activity; activity = activity->next) {
    if (is_own(activity)) continue;
    activity->abandon(activity);
    bz_end_activity(activity);
  }
  pending_forks = 0;
  generation++;
}

/* pthread_atfork runs the most recently registered prepare handler first. */
void bz_precede_fork_handlers(void) { pthread_atfork(pause_activities, resume_activities, NULL); }

__attribute__((constructor)) static void set_up(void) {
  start_generation();
  pthread_atfork(lock_all, unlock_all, start_generation);
  bz_precede_fork_handlers();
}

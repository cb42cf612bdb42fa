/* The pool's guests: threads that help while they wait. These tests drive a copy of the pool directly. */
#include "base/settings.h"
#include "threads/pool.h"
#undef COUNT
#undef INTS
#undef NO_INTS
#include "support/parallel.h"

#include <fenv.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { THREADS = 2, TASKS = 8, VISITS = 100, PATIENCE_SECONDS = 120 };

/* Each test has a process of its own, whose alarm ends any wait that would never end. */
static void check_child(const char *name) {
  Outcome outcome = run_child(name, NULL);
  CHECK_EQUAL(outcome.status, 0);
  CHECK_TEXT(outcome.err, "");
}

static pthread_t host;
static atomic_bool is_busy[THREADS], is_over;
static atomic_int by_host, by_worker, signals_handled;
static void (*in_hosts_task)(void);

static void task(void *unused, int64_t number, int worker) {
  CHECK(!atomic_exchange(&is_busy[worker], true));
  bool is_host = pthread_equal(pthread_self(), host);
  if (is_host && in_hosts_task) in_hosts_task();
  usleep(20);
  if (worker > 0) atomic_fetch_add(is_host ? &by_host : &by_worker, 1);
  is_busy[worker] = false;
}

static void *post_jobs(void *unused) {
  bz_take_guests();
  while (!is_over) bz_parallel_for(THREADS, TASKS, task, NULL);
  return NULL;
}

static pthread_t start_queue(void) {
  pthread_t queue;
  alarm(PATIENCE_SECONDS);
  host = pthread_self();
  is_over = false;
  memset(is_busy, 0, sizeof is_busy);
  CHECK(bz_set_thread_count(BZ_MAX_THREADS));
  CHECK_EQUAL(pthread_create(&queue, NULL, post_jobs, NULL), 0);
  return queue;
}

static void stop_queue(pthread_t queue) {
  is_over = true;
  pthread_join(queue, NULL);
}

static bool has_helped(const void *before) { return by_host > *(const int *)before; }

static void visit(void) {
  for (int before = by_host; !has_helped(&before);) bz_help_until(has_helped, &before);
}

static void wait_for_the_worker(void) {
  for (int before = by_worker; by_worker == before;) usleep(100);
}

CHILD(take_turns) {
  pthread_t queue = start_queue();
  for (int i = 0; i < VISITS; i++) {
    visit();
    if (i % 2) wait_for_the_worker();
  }
  stop_queue(queue);
}

TEST(a_guest_and_the_worker_take_turns_in_one_seat) { check_child("take_turns"); }

static void meet_the_worker(void *met, int64_t number, int worker) {
  if (worker > 0) *(atomic_bool *)met = true;
  while (!*(atomic_bool *)met) usleep(100);
}

static void run_a_job_that_needs_the_worker(void *unused) {
  atomic_bool met = false;
  bz_parallel_for(THREADS, THREADS, meet_the_worker, &met);
  CHECK(met);
}

CHILD(leave_before_a_long_job) {
  bz_take_guests();
  for (int i = 0; i < 5; i++) {
    pthread_t queue = start_queue();
    visit();
    stop_queue(queue);
    run_a_job_that_needs_the_worker(NULL);
  }
}

TEST(the_worker_returns_to_a_job_that_the_guest_stays_away_from) { check_child("leave_before_a_long_job"); }

static void check_rounding_is_nearest(void) { CHECK_EQUAL(fegetround(), FE_TONEAREST); }

CHILD(visit_rounding_upward) {
  pthread_t queue = start_queue();
  in_hosts_task = check_rounding_is_nearest;
  fesetround(FE_UPWARD);
  visit();
  CHECK_EQUAL(fegetround(), FE_UPWARD);
  stop_queue(queue);
}

TEST(a_guest_rounds_as_the_job_does_and_then_as_before) { check_child("visit_rounding_upward"); }

static void count_signal(int number) { signals_handled++; }

static void raise_in_vain(void) {
  int before = signals_handled;
  raise(SIGUSR1);
  CHECK_EQUAL(signals_handled, before);
}

static bool has_handled_a_signal(const void *unused) { return signals_handled > 0; }

CHILD(visit_with_signals) {
  sigaction(SIGUSR1, &(struct sigaction){.sa_handler = count_signal}, NULL);
  pthread_t queue = start_queue();
  in_hosts_task = raise_in_vain;
  while (!signals_handled) bz_help_until(has_handled_a_signal, NULL);
  stop_queue(queue);
}

TEST(a_guests_signals_arrive_between_jobs) { check_child("visit_with_signals"); }

/* A sanitizer's own locks do not survive a fork among busy threads. */
#if !defined(BRAZE_SANITIZED) && !defined(__SANITIZE_THREAD__)
static void use_the_seat_afresh(void *unused) {
  run_a_job_that_needs_the_worker(NULL);
  pthread_t queue = start_queue();
  visit();
  stop_queue(queue);
}

static bool has_ended(const void *unused) { return is_over; }

static void *stay_as_a_guest(void *unused) {
  while (!is_over) bz_help_until(has_ended, NULL);
  return NULL;
}

CHILD(fork_beside_a_guest) {
  pthread_t queue = start_queue(), guest;
  CHECK_EQUAL(pthread_create(&guest, NULL, stay_as_a_guest, NULL), 0);
  for (int i = 0; i < 5; i++) {
    usleep(2000);
    CHECK_EQUAL(in_fork(use_the_seat_afresh, NULL), 0);
  }
  stop_queue(queue);
  pthread_join(guest, NULL);
}

TEST(the_child_of_a_fork_does_not_inherit_a_guest) { check_child("fork_beside_a_guest"); }
#endif

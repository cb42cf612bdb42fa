/* A caller waits only for workers that have joined its job, and threads claim little at a time. So a worker whose core
 * has been taken away delays nobody, unless it has tasks in hand. */
#include "threads/pool.h"

#include "base/clock.h"
#include "base/fork.h"
#include "base/lock.h"
#include "base/prefetch.h"
#include "base/settings.h"
#include "base/thread.h"
#include "threads/float_mode.h"
#include "threads/forecast.h"
#include "threads/seat.h"

#include <sched.h>

/* Long enough to bridge the gap between one eval and the next; waking a sleeper costs about half as much. */
enum { SPIN_NANOSECONDS = 100000 };
/* A guest that gives up wakes a worker, and must be woken in turn. */
enum { GUEST_SPIN_NANOSECONDS = 1000000 };
enum { STINT_NANOSECONDS = 2000000 }; /* Between two chances for a guest's signals to arrive. */
/* After this long, the thread that is awaited may be waiting for this very core. */
enum { YIELD_NANOSECONDS = 5000 };

enum { IDLE_READ_BYTES = 1024 }; /* Between two looks at what a thread waits for. */

enum { GUESTS_SEAT = 1 }; /* The worker that every job has a place for. */

enum { MOST_STRETCHES = 64 };
/* Each line that a worker needs from the caller is a trip between cores, so it asks for this much at once. */
enum { CONTEXT_BYTES = 256 };

/* The first thread to come takes tasks from the front, and any others from the back. They then read neither what it has
 * prefetched nor, until the last task, anything near that. */
typedef struct {
  _Alignas(CACHE_LINE) _Atomic int64_t left; /* It may go below 0. */
  _Atomic int64_t back;
  int64_t first, count;
} Stretch;

typedef struct {
  _Alignas(CACHE_LINE) ShareFn *run;
  void *context;
  Stretch *stretches;
  int stretch_count, threads;
  FloatMode float_mode; /* The caller's, so that no result depends on which thread made it. */
  bool takes_guests;
} Job;

struct Claims {
  Stretch *stretches;
  int count, at, unseen;
  bool leads;        /* It was the first to come to this stretch. */
  int64_t next, end; /* The tasks that it has claimed. */
  bool in_batches;
  int64_t spared;
};

static struct {
  _Alignas(64) _Atomic(Job *) job;
  atomic_uint posted;             /* Counts jobs, so that a worker can tell a new one. */
  _Alignas(64) atomic_int inside; /* Workers that may be looking at the job. */
  _Alignas(64) atomic_int sleepers;
  _Alignas(64) atomic_uint owner; /* The fork generation of the caller that has the pool, or 0. */
  unsigned generation;            /* This and `started` belong to the owner. */
  int started;
} pool;

static _Thread_local bool takes_guests;

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

static bool spin_until(Condition *done, const void *argument, int64_t patience) {
  int64_t start = 0;
  for (unsigned spins = 1; !done(argument); spins++) {
    if (bz_read_ahead(IDLE_READ_BYTES)) continue;
    relax();
    if (spins % 64) continue;
    int64_t time = bz_nanoseconds();
    if (!start) start = time;
    if (time - start > patience) return done(argument);
    if (time - start > YIELD_NANOSECONDS) sched_yield();
  }
  return true;
}

static void wait_until(Condition *done, const void *argument) {
  if (spin_until(done, argument, SPIN_NANOSECONDS)) return;
  bz_lock(LOCK_POOL);
  pool.sleepers++;
  while (!done(argument)) bz_wait(LOCK_POOL);
  pool.sleepers--;
  bz_unlock(LOCK_POOL);
}

/* A sleeper announces itself before its last look, and a waker changes the state before it looks for sleepers. */
static void wake_sleepers(void) {
  if (!pool.sleepers) return;
  bz_lock(LOCK_POOL);
  bz_unlock(LOCK_POOL);
  bz_wake_all(LOCK_POOL);
}

static bool has_new_job(const void *seen) { return pool.posted != *(const unsigned *)seen; }
static bool workers_left(const void *unused) { return pool.inside == 0; }

static int64_t take(Stretch *stretch, int64_t count) {
  return atomic_fetch_sub_explicit(&stretch->left, count, memory_order_relaxed);
}

static bool claim_from(Claims *c, Stretch *stretch) {
  int64_t left = atomic_load_explicit(&stretch->left, memory_order_relaxed);
  if (left == stretch->count && atomic_compare_exchange_strong(&stretch->left, &left, left - 1)) {
    c->leads = true;
    c->next = stretch->first;
    c->end = c->next + 1;
    return true;
  }
  if (left <= c->spared) return false;
  int64_t wanted = c->in_batches ? MAX(left / (c->count + 1), 1) : 1;
  int64_t found = take(stretch, wanted), count = MIN(wanted, found);
  if (count <= 0) return false;
  c->end = atomic_fetch_sub_explicit(&stretch->back, count, memory_order_relaxed);
  c->next = c->end - count;
  return true;
}

static bool claim_more(Claims *c, Stretch *stretch) {
  int64_t left = atomic_load_explicit(&stretch->left, memory_order_relaxed);
  int64_t wanted = 1 + MIN(c->spared, MAX(left, 0) / 4), found = take(stretch, wanted);
  c->end += MIN(wanted, found);
  return found > 0;
}

int64_t bz_claim(Claims *c) {
  if (c->next < c->end || (c->leads && claim_more(c, &c->stretches[c->at]))) return c->next++;
  c->leads = false;
  for (; c->unseen > 0; c->unseen--, c->at = (c->at + 1) % c->count)
    if (claim_from(c, &c->stretches[c->at])) return c->next++;
  return -1;
}

int64_t bz_claim_following(Claims *claims, int64_t most) {
  int64_t count = MIN(claims->end - claims->next, most);
  claims->next += count;
  return count;
}

void bz_claim_in_batches(Claims *claims, int64_t spared) {
  claims->in_batches = true;
  claims->spared = spared;
}

static void run_share(const Job *job, int worker) {
  Claims claims = {job->stretches, job->stretch_count, worker % job->stretch_count, .unseen = job->stretch_count};
  job->run(job->context, &claims, worker);
}

/* The job, if there is one, lasts until this thread steps out. */
static const Job *step_in(void) {
  __builtin_prefetch(atomic_load_explicit(&pool.job, memory_order_relaxed));
  pool.inside++;
  return pool.job;
}

static void step_out(void) {
  if (--pool.inside == 0 && !pool.job) wake_sleepers();
}

static void join(const Job *job, int worker) {
  __builtin_prefetch(&job->stretches[worker % job->stretch_count], 1);
  bz_prefetch_bytes(job->context, CONTEXT_BYTES);
  bz_set_float_mode(job->float_mode);
  run_share(job, worker);
}

static void *work(void *number) {
  int worker = (int)(intptr_t)number;
  for (;;) {
    if (worker == GUESTS_SEAT) bz_rest_while_seat_is_needed();
    unsigned seen = pool.posted;
    const Job *job = step_in();
    if (job && worker < job->threads) join(job, worker);
    step_out();
    wait_until(has_new_job, &seen);
  }
  return NULL;
}

typedef struct {
  Condition *done;
  const void *argument;
  unsigned seen;
  bool is_in_the_way; /* Of a job that only the worker may join. */
} Guest;

static bool has_news(const void *guest) {
  const Guest *g = guest;
  return (has_new_job(&g->seen) && bz_seat_is_lent()) || g->done(g->argument);
}

/* False unless the guest should stay. A job that was posted after its wait ended might be long, so it looks again once
 * it has one in view. */
static bool help_with_next_job(Guest *g) {
  if (!spin_until(has_news, g, GUEST_SPIN_NANOSECONDS) || g->done(g->argument)) return false;
  g->seen = pool.posted;
  const Job *job = step_in();
  g->is_in_the_way = job && !job->takes_guests;
  if (job && job->takes_guests && !g->done(g->argument)) join(job, GUESTS_SEAT);
  step_out();
  return !g->is_in_the_way;
}

/* Signals are held back, since a handler that forked or exited might wait for the very tasks that it interrupted. */
static bool help_for_a_stint(Guest *g) {
  sigset_t signals = bz_block_signals();
  FloatMode own = bz_float_mode();
  bool stays = true;
  for (int64_t end = bz_nanoseconds() + STINT_NANOSECONDS; stays && bz_nanoseconds() < end;)
    stays = help_with_next_job(g);
  bz_set_float_mode(own);
  bz_restore_signals(&signals);
  return stays;
}

void bz_help_until(Condition *done, const void *argument) {
  if (bz_thread_count() < 2 || !bz_threads_fill_cores() || !bz_ask_for_seat()) return;
  Guest guest = {done, argument, .seen = pool.posted - 1};
  while (help_for_a_stint(&guest)) continue;
  bz_leave_seat(!guest.is_in_the_way && done(argument));
}

void bz_take_guests(void) { takes_guests = true; }

static bool acquire(int threads) {
  unsigned generation = bz_fork_generation();
  if (atomic_exchange(&pool.owner, generation) == generation) return false;
  if (pool.generation != generation) {
    pool.generation = generation;
    pool.started = 0;
    pool.inside = 0;
    pool.sleepers = 0;
    pool.job = NULL;
  }
  while (pool.started < threads - 1 && bz_start_thread(work, (void *)(intptr_t)(pool.started + 1)) == 0) pool.started++;
  return true;
}

static void run_job(Job *job) {
  /* A second caller finds the cores busy already, so it works alone. */
  if (!acquire(job->threads)) {
    run_share(job, 0);
    return;
  }
  job->float_mode = bz_float_mode();
  job->takes_guests = takes_guests;
  pool.job = job;
  pool.posted++;
  wake_sleepers();
  bz_fill_seat(takes_guests);
  run_share(job, 0);
  pool.job = NULL;
  wait_until(workers_left, NULL);
  pool.owner = 0;
}

int bz_threads_for(double work) { return work < 2 * THREAD_WORK ? 1 : (int)MIN(work / THREAD_WORK, bz_thread_count()); }

void bz_parallel_shares(int threads, int64_t count, ShareFn *run, void *context) {
  Stretch stretches[MOST_STRETCHES];
  threads = (int)MIN(threads, count);
  if (threads == 1) {
    run(context, &(Claims){.end = count}, 0);
    return;
  }
  int parts = MIN(threads, (int)MOST_STRETCHES);
  for (int i = 0; i < parts; i++) {
    int64_t first = count * i / parts, end = count * (i + 1) / parts;
    stretches[i] = (Stretch){end - first, end, first, end - first};
  }
  if (count > 0) run_job(&(Job){run, context, stretches, parts, .threads = threads});
}

typedef struct {
  TaskFn *run;
  void *context;
} Tasks;

static void run_tasks(void *tasks, Claims *claims, int worker) {
  const Tasks own = *(const Tasks *)tasks;
  for (int64_t task; (task = bz_claim(claims)) >= 0;) own.run(own.context, task, worker);
}

void bz_parallel_for(int threads, int64_t count, TaskFn *run, void *context) {
  if (threads < 2 || count < 2)
    for (int64_t task = 0; task < count; task++) run(context, task, 0);
  else
    bz_parallel_shares(threads, count, run_tasks, &(Tasks){run, context});
}

/* A caller waits only for the workers that have joined its job, and threads claim few tasks at a time. So a worker that
 * the system has descheduled delays nobody, unless it has claimed tasks. */
#include "threads/pool.h"

#include "base/clock.h"
#include "base/fork.h"
#include "base/lock.h"
#include "base/prefetch.h"
#include "base/settings.h"
#include "base/thread.h"
#include "threads/float_mode.h"

#include <sched.h>

/* Long enough to bridge the gap between one eval and the next; waking a sleeper costs about half as much. */
enum { SPIN_NANOSECONDS = 100000 };
/* After this long, the thread that is awaited may be waiting for this very core. */
enum { YIELD_NANOSECONDS = 5000 };

enum { MOST_RANGES = 64 };
/* Each cache line that a worker reads from the caller is a trip between cores, so it prefetches this much at once. */
enum { CONTEXT_BYTES = 256 };

/* Consecutive tasks. The first thread to come owns the range, and takes tasks from its front. Other threads steal from
 * its back, away from the memory that the owner has prefetched. */
typedef struct {
  _Alignas(CACHE_LINE) _Atomic int64_t left; /* How many tasks are unclaimed. It may go below 0. */
  _Atomic int64_t back;                      /* The first task that has been stolen. */
  int64_t first, count;
} TaskRange;

typedef struct {
  _Alignas(CACHE_LINE) ShareFn *run;
  void *context;
  TaskRange *ranges;
  int range_count, threads;
  FloatMode float_mode; /* The caller's, so that no result depends on which thread made it. */
} Job;

struct Claims {
  TaskRange *ranges;
  int count, at, unseen; /* How many ranges there are, the current one, and how many are left to try. */
  bool owns;             /* Whether the thread owns the current range. */
  int64_t next, end;     /* The tasks that it has claimed and not yet run. */
  bool in_batches;       /* For this and the next two, see bz_claim_in_batches. */
  int64_t extra, spared;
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

static void relax(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

/* Once a condition holds, it goes on holding. */
typedef bool Condition(const void *argument);

/* False if the condition does not come to hold soon. */
static bool spin_until(Condition *done, const void *argument) {
  int64_t start = 0;
  for (unsigned spins = 1; !done(argument); spins++) {
    relax();
    if (spins % 64) continue;
    int64_t time = bz_nanoseconds();
    if (!start) start = time;
    if (time - start > SPIN_NANOSECONDS) return done(argument);
    if (time - start > YIELD_NANOSECONDS) sched_yield();
  }
  return true;
}

static void wait_until(Condition *done, const void *argument) {
  if (spin_until(done, argument)) return;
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

static int64_t take(TaskRange *range, int64_t count) {
  return atomic_fetch_sub_explicit(&range->left, count, memory_order_relaxed);
}

static bool claim_from(Claims *c, TaskRange *range) {
  int64_t left = atomic_load_explicit(&range->left, memory_order_relaxed);
  if (left == range->count && atomic_compare_exchange_strong(&range->left, &left, left - 1)) {
    c->owns = true;
    c->next = range->first;
    c->end = c->next + 1;
    return true;
  }
  if (left <= c->spared) return false;
  int64_t wanted = c->in_batches ? MAX(left / (c->count + 1), 1) : 1;
  int64_t found = take(range, wanted), count = MIN(wanted, found);
  if (count <= 0) return false;
  c->end = atomic_fetch_sub_explicit(&range->back, count, memory_order_relaxed);
  c->next = c->end - count;
  return true;
}

static bool claim_more(Claims *c, TaskRange *range) {
  int64_t left = atomic_load_explicit(&range->left, memory_order_relaxed);
  int64_t wanted = 1 + MIN(c->extra, MAX(left, 0) / 4), found = take(range, wanted);
  c->end += MIN(wanted, found);
  return found > 0;
}

int64_t bz_claim(Claims *c) {
  if (c->next < c->end || (c->owns && claim_more(c, &c->ranges[c->at]))) return c->next++;
  c->owns = false;
  for (; c->unseen > 0; c->unseen--, c->at = (c->at + 1) % c->count)
    if (claim_from(c, &c->ranges[c->at])) return c->next++;
  return -1;
}

int64_t bz_claim_following(Claims *claims, int64_t most) {
  int64_t count = MIN(claims->end - claims->next, most);
  claims->next += count;
  return count;
}

void bz_claim_in_batches(Claims *claims, int64_t extra, int64_t spared) {
  claims->extra = extra;
  claims->in_batches = true;
  claims->spared = spared;
}

static void run_share(const Job *job, int worker) {
  Claims claims = {job->ranges, job->range_count, worker % job->range_count, .unseen = job->range_count};
  job->run(job->context, &claims, worker);
}

/* Gives the current job, or null. The job's caller does not return until this thread has called leave_job. */
static const Job *enter_job(void) {
  __builtin_prefetch(atomic_load_explicit(&pool.job, memory_order_relaxed));
  pool.inside++;
  return pool.job;
}

static void leave_job(void) {
  if (--pool.inside == 0 && !pool.job) wake_sleepers();
}

static void join(const Job *job, int worker) {
  __builtin_prefetch(&job->ranges[worker % job->range_count], 1);
  bz_prefetch_bytes(job->context, CONTEXT_BYTES);
  bz_set_float_mode(job->float_mode);
  run_share(job, worker);
}

static void *work(void *number) {
  int worker = (int)(intptr_t)number;
  for (;;) {
    unsigned seen = pool.posted;
    const Job *job = enter_job();
    if (job && worker < job->threads) join(job, worker);
    leave_job();
    wait_until(has_new_job, &seen);
  }
  return NULL;
}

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
  pool.job = job;
  pool.posted++;
  wake_sleepers();
  run_share(job, 0);
  pool.job = NULL;
  wait_until(workers_left, NULL);
  pool.owner = 0;
}

int bz_threads_for(double work) { return work < 2 * THREAD_WORK ? 1 : (int)MIN(work / THREAD_WORK, bz_thread_count()); }

void bz_parallel_shares(int threads, int64_t count, ShareFn *run, void *context) {
  threads = (int)MIN(threads, count);
  if (threads < 1) return;
  if (threads == 1) {
    run(context, &(Claims){.end = count}, 0);
    return;
  }
  int parts = MIN(threads, (int)MOST_RANGES);
  TaskRange ranges[parts]; /* Jobs nest, on a stack that may be small. */
  for (int i = 0; i < parts; i++) {
    int64_t first = count * i / parts, end = count * (i + 1) / parts;
    ranges[i] = (TaskRange){end - first, end, first, end - first};
  }
  run_job(&(Job){run, context, ranges, parts, .threads = threads});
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

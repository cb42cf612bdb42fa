/* Asynchronous evaluation: one background thread runs ordinary evals in order. */
#include "eval/async.h"

#include "base/fork.h"
#include "base/launcher.h"
#include "base/lock.h"
#include "base/thread.h"
#include "eval/eval.h"
#include "eval/loans.h"
#include "graph/tape.h"
#include "graph/trace.h"

#include <stdlib.h>

/* A host that runs this far ahead waits, so that its unevaluated graphs cannot fill memory. */
enum { LONGEST_QUEUE = 64 };

typedef struct Job {
  struct Job *next;
  int count;
  Node *outputs[];
} Job;

static struct {
  Job *first, *last;
  Job *current; /* Taken off the list, and holding its outputs. */
  _Atomic uint64_t queued, done;
  unsigned generation; /* Of the process whose thread serves the queue, or 0. */
} queue;

static _Thread_local bool serving; /* A host's destructor may call back in from the queue's own thread. */

static void wake_waiters(void) {
  bz_lock(LOCK_ASYNC);
  bz_wake_all(LOCK_ASYNC);
  bz_unlock(LOCK_ASYNC);
}

static void run(Job *job) {
  Nodes outputs = {job->outputs, job->count};
  /* Without memory the nodes stay lazy, and whoever reads them meets the error. */
  if (!bz_all_finished(outputs)) bz_unref(bz_eval_now(outputs, NEVER_STOP, wake_waiters));
  bz_lock(LOCK_ASYNC);
  if (queue.current == job) queue.current = NULL;
  bz_unlock(LOCK_ASYNC);
  for (int i = 0; i < outputs.n; i++) bz_release(outputs.v[i]);
  free(job);
}

static void *serve(void *unused) {
  serving = true;
  bz_lock(LOCK_ASYNC);
  for (;;) {
    while (!queue.first) bz_wait(LOCK_ASYNC);
    Job *job = queue.first;
    queue.first = job->next;
    queue.current = job;
    bz_unlock(LOCK_ASYNC);
    run(job);
    bz_lock(LOCK_ASYNC);
    queue.done++;
    bz_wake_all(LOCK_ASYNC);
  }
  return NULL;
}

/* The caller holds the lock. The child of a fork takes over the jobs that had not begun. */
static bool has_server(void) {
  if (queue.generation == bz_fork_generation()) return !serving;
  queue.current = NULL;
  queue.done = queue.queued;
  for (const Job *job = queue.first; job; job = job->next) queue.done--;
  if (bz_start_thread(serve, NULL) != 0) return false;
  queue.generation = bz_fork_generation();
  return true;
}

static bool enqueue(Job *job) {
  bz_lock(LOCK_ASYNC);
  bool served = has_server();
  if (served) {
    while (queue.queued - queue.done >= LONGEST_QUEUE) bz_wait(LOCK_ASYNC);
    *(queue.first ? &queue.last->next : &queue.first) = job;
    queue.last = job;
    queue.queued++;
    for (int i = 0; i < job->count; i++) job->outputs[i]->async_ticket = queue.queued;
    bz_wake_all(LOCK_ASYNC);
  }
  bz_unlock(LOCK_ASYNC);
  return served;
}

/* What an eval of some outputs would depend on. */
typedef struct {
  uint64_t last_job;
  bool reads_loan;
} Needs;

/* A node that is running may belong to the job in progress. The tape is released under the lock: a job that saw its
 * references would store every node, and donate none. */
static Needs needs_of(Nodes outputs) {
  Arena arena = {0};
  Tape tape;
  bz_lock(LOCK_GRAPH);
  bz_tape_record(&tape, &arena, outputs, (Walk){.skip_tuples = true});
  Needs needs = {0};
  uint64_t current = queue.done + 1;
  for (int i = 0; i < tape.n; i++) {
    const Node *x = tape.v[i].node;
    uint64_t own = bz_state(x) == NODE_RUNNING ? current : x->async_ticket;
    needs.last_job = MAX(needs.last_job, own);
    needs.reads_loan |= bz_is_ready(x) && x->buffer && x->buffer->loans;
  }
  bz_tape_release(&tape);
  bz_unlock(LOCK_GRAPH);
  bz_arena_free(&arena);
  uint64_t queued = queue.queued;
  needs.last_job = MIN(needs.last_job, queued);
  return needs;
}

/* The host may write to what it has on loan as soon as this returns, so a job that reads such memory is waited for. */
void bz_async_eval(Scope *s, Nodes outputs) {
  if (!bz_check_concrete(s, outputs)) return;
  for (int i = 0; i < outputs.n; i++)
    if (bz_is_traced(outputs.v[i]))
      bz_fail(s, "an array of shape %s is being differentiated; use eval instead", bz_shape_text(s, outputs.v[i]));
  if (bz_failed(s) || bz_all_finished(outputs)) return;
  Job *job = malloc(sizeof *job + (size_t)outputs.n * sizeof(Node *));
  if (!job) {
    bz_out_of_memory(s);
    return;
  }
  job->next = NULL;
  job->count = outputs.n;
  for (int i = 0; i < outputs.n; i++) job->outputs[i] = bz_retain(outputs.v[i]);
  bool waits = bz_any_loans() && needs_of(outputs).reads_loan;
  if (!enqueue(job)) run(job);
  if (waits) bz_await_queue(outputs);
}

typedef struct {
  uint64_t job;
  const Nodes *outputs; /* Null, or those whose being finished ends the wait sooner. */
} Wait;

static bool is_over(Wait wait) { return queue.done >= wait.job || (wait.outputs && bz_all_finished(*wait.outputs)); }

static void await(Wait wait) {
  if (is_over(wait)) return;
  bz_lock(LOCK_ASYNC);
  bool served = has_server();
  while (served && !is_over(wait)) bz_wait(LOCK_ASYNC);
  bz_unlock(LOCK_ASYNC);
}

void bz_await_queue(Nodes outputs) {
  if (queue.done >= queue.queued || bz_all_finished(outputs)) return;
  /* Every rank must run its collectives in one order, so under a launcher no eval overtakes the queue. */
  await((Wait){bz_mpi_was_launched() ? queue.queued : needs_of(outputs).last_job, &outputs});
}

static const Job *job_after(const Job *job) { return job == queue.current ? queue.first : job->next; }

Nodes bz_queued_outputs(Scope *s) {
  if (queue.done >= queue.queued) return NO_NODES;
  bz_lock(LOCK_ASYNC);
  const Job *oldest = queue.current ? queue.current : queue.first;
  int count = 0;
  for (const Job *job = oldest; job; job = job_after(job)) count += job->count;
  Nodes outputs = bz_nodes(s, count);
  outputs.n = 0;
  for (const Job *job = oldest; job && outputs.v; job = job_after(job))
    for (int i = 0; i < job->count; i++) outputs.v[outputs.n++] = bz_retain(job->outputs[i]);
  bz_unlock(LOCK_ASYNC);
  for (int i = 0; i < outputs.n; i++) bz_own(s, outputs.v[i]);
  return bz_failed(s) ? NO_NODES : outputs;
}

void bz_synchronize(void) { await((Wait){queue.queued, NULL}); }

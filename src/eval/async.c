/* Asynchronous evaluation: one background thread runs ordinary evals, in the order in which they were queued. An eval's
 * ticket is its number in that order, from 1. */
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

typedef struct QueuedEval {
  struct QueuedEval *next;
  int count;
  Node *outputs[];
} QueuedEval;

static struct {
  QueuedEval *first, *last;
  QueuedEval *current; /* The eval in progress. It is off the list, and still holds its outputs. */
  _Atomic uint64_t queued, done;
  unsigned generation; /* The fork generation in which the queue's thread was started, or 0. */
} queue;

static _Thread_local bool is_queue_thread; /* A host's destructor may call back in from the queue's own thread. */

static void wake_waiters(void) {
  bz_lock(LOCK_ASYNC);
  bz_wake_all(LOCK_ASYNC);
  bz_unlock(LOCK_ASYNC);
}

static void run(QueuedEval *eval) {
  Nodes outputs = {eval->outputs, eval->count};
  /* If memory runs out the nodes stay lazy, and whoever reads them meets the error. */
  if (!bz_all_finished(outputs)) bz_unref(bz_eval_now(outputs, NEVER_STOP, wake_waiters));
  bz_lock(LOCK_ASYNC);
  if (queue.current == eval) queue.current = NULL;
  bz_unlock(LOCK_ASYNC);
  for (int i = 0; i < outputs.n; i++) bz_release(outputs.v[i]);
  free(eval);
}

static void *queue_thread(void *unused) {
  is_queue_thread = true;
  bz_lock(LOCK_ASYNC);
  for (;;) {
    while (!queue.first) bz_wait(LOCK_ASYNC);
    QueuedEval *eval = queue.first;
    queue.first = eval->next;
    queue.current = eval;
    bz_unlock(LOCK_ASYNC);
    run(eval);
    bz_lock(LOCK_ASYNC);
    queue.done++;
    bz_wake_all(LOCK_ASYNC);
  }
  return NULL;
}

/* Whether another thread runs the queue; starts that thread if need be. The child of a fork takes over the evals that
 * had not begun. The caller holds LOCK_ASYNC. */
static bool has_queue_thread(void) {
  if (queue.generation == bz_fork_generation()) return !is_queue_thread;
  queue.current = NULL;
  queue.done = queue.queued;
  for (const QueuedEval *eval = queue.first; eval; eval = eval->next) queue.done--;
  if (bz_start_thread(queue_thread, NULL) != 0) return false;
  queue.generation = bz_fork_generation();
  return true;
}

static bool enqueue(QueuedEval *eval) {
  bz_lock(LOCK_ASYNC);
  bool has_thread = has_queue_thread();
  if (has_thread) {
    while (queue.queued - queue.done >= LONGEST_QUEUE) bz_wait(LOCK_ASYNC);
    *(queue.first ? &queue.last->next : &queue.first) = eval;
    queue.last = eval;
    queue.queued++;
    for (int i = 0; i < eval->count; i++) eval->outputs[i]->async_ticket = queue.queued;
    bz_wake_all(LOCK_ASYNC);
  }
  bz_unlock(LOCK_ASYNC);
  return has_thread;
}

/* What an eval of some outputs would depend on. */
typedef struct {
  uint64_t last_ticket;
  bool reads_loan;
} Needs;

/* A node that is running may belong to the queued eval in progress. The tape is released under the lock: an eval that
 * saw the tape's references would store every node, and donate none. */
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
    needs.last_ticket = MAX(needs.last_ticket, own);
    needs.reads_loan |= bz_is_ready(x) && x->buffer && x->buffer->loans;
  }
  bz_tape_release(&tape);
  bz_unlock(LOCK_GRAPH);
  bz_arena_free(&arena);
  uint64_t queued = queue.queued;
  needs.last_ticket = MIN(needs.last_ticket, queued);
  return needs;
}

/* The host may write to memory that it has on loan as soon as this returns, so an eval that reads such memory is waited
 * for. */
void bz_async_eval(Scope *s, Nodes outputs) {
  if (!bz_check_concrete(s, outputs)) return;
  for (int i = 0; i < outputs.n; i++)
    if (bz_is_traced(outputs.v[i]))
      bz_fail(s, "an array of shape %s is being differentiated; use eval instead", bz_shape_text(s, outputs.v[i]));
  if (bz_failed(s) || bz_all_finished(outputs)) return;
  QueuedEval *eval = malloc(sizeof *eval + (size_t)outputs.n * sizeof(Node *));
  if (!eval) {
    bz_out_of_memory(s);
    return;
  }
  eval->next = NULL;
  eval->count = outputs.n;
  for (int i = 0; i < outputs.n; i++) eval->outputs[i] = bz_retain(outputs.v[i]);
  bool waits = bz_any_loans() && needs_of(outputs).reads_loan;
  if (!enqueue(eval)) run(eval);
  if (waits) bz_await_queue(outputs);
}

typedef struct {
  uint64_t ticket;
  const Nodes *outputs; /* Optional. The wait also ends once these are finished. */
} Wait;

static bool is_over(Wait wait) { return queue.done >= wait.ticket || (wait.outputs && bz_all_finished(*wait.outputs)); }

static void await(Wait wait) {
  if (is_over(wait)) return;
  bz_lock(LOCK_ASYNC);
  bool has_thread = has_queue_thread();
  while (has_thread && !is_over(wait)) bz_wait(LOCK_ASYNC);
  bz_unlock(LOCK_ASYNC);
}

void bz_await_queue(Nodes outputs) {
  if (queue.done >= queue.queued || bz_all_finished(outputs)) return;
  /* Every rank must run its collectives in one order, so under a launcher no eval overtakes the queue. */
  await((Wait){bz_mpi_was_launched() ? queue.queued : needs_of(outputs).last_ticket, &outputs});
}

static const QueuedEval *eval_after(const QueuedEval *eval) { return eval == queue.current ? queue.first : eval->next; }

Nodes bz_queued_outputs(Scope *s) {
  if (queue.done >= queue.queued) return NO_NODES;
  bz_lock(LOCK_ASYNC);
  const QueuedEval *oldest = queue.current ? queue.current : queue.first;
  int count = 0;
  for (const QueuedEval *eval = oldest; eval; eval = eval_after(eval)) count += eval->count;
  Nodes outputs = bz_nodes(s, count);
  outputs.n = 0;
  for (const QueuedEval *eval = oldest; eval && outputs.v; eval = eval_after(eval))
    for (int i = 0; i < eval->count; i++) outputs.v[outputs.n++] = bz_retain(eval->outputs[i]);
  bz_unlock(LOCK_ASYNC);
  for (int i = 0; i < outputs.n; i++) bz_own(s, outputs.v[i]);
  return bz_failed(s) ? NO_NODES : outputs;
}

void bz_synchronize(void) { await((Wait){queue.queued, NULL}); }

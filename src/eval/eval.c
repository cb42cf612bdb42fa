/* An eval claims the nodes that it will store, computes them without the lock, and then publishes them. Another
 * thread that needs a claimed node waits for it. */
#include "eval/eval.h"

#include "base/fork.h"
#include "base/lock.h"
#include "cpu/cpu.h"
#include "cuda/cuda.h"
#include "eval/async.h"
#include "eval/roles.h"
#include "graph/flow.h"
#include "graph/readers.h"
#include "graph/trace.h"
#include "prims/prims.h"
#include "runtime/run.h"
#include "threads/float_mode.h"

#include <stdlib.h>

enum { NODES_AHEAD = 8 };

/* The references that a finished node no longer needs. They are released after LOCK_GRAPH is. */
typedef struct {
  Nodes inputs;
  Object *payload;
  Node *result; /* The tuple's copy of this result, which another lazy result would otherwise keep alive. */
} Garbage;

typedef struct {
  Activity activity; /* First, so that a pointer to it is a pointer to the Eval. */
  Arena arena;
  Tape tape;
  const Role *roles;
  Error **errors; /* For each entry. */
  Garbage *garbage;
  Plan *plan;
  Run run;
} Eval;

static Node *claimed_by_another(const Tape *tape) {
  for (int i = 0; i < tape->n; i++)
    if (tape->v[i].op.prim->lowering == LOWER_LEAF && bz_state(tape->v[i].node) == NODE_RUNNING) return tape->v[i].node;
  return NULL;
}

/* Takes LOCK_GRAPH and records the tape, waiting for any node that another eval has claimed. On success, every leaf of
 * the tape is finished. */
static bool lock_and_record(Eval *e, Nodes outputs) {
  for (;;) {
    bz_lock(LOCK_GRAPH);
    bz_yield_to_fork();
    if (!bz_tape_record(&e->tape, &e->arena, outputs, (Walk){.skip_tuples = true})) return false;
    Node *busy = claimed_by_another(&e->tape);
    if (!busy) return true;
    while (bz_state(busy) == NODE_RUNNING) bz_wait(LOCK_GRAPH);
    bz_unlock(LOCK_GRAPH);
    bz_tape_release(&e->tape);
  }
}

static bool may_not_end(const Tape *tape) {
  for (int i = 0; i < tape->n; i++)
    if (tape->v[i].op.prim->may_block || bz_op_may_not_end(&tape->v[i].op)) return true;
  return false;
}

static void set_claimed(const Eval *e, NodeState state) {
  for (int i = 0; i < e->tape.n; i++)
    if (bz_is_stored(e->roles[i])) atomic_store_explicit(&e->tape.v[i].node->state, state, memory_order_relaxed);
}

static void abandon(Activity *activity) { set_claimed((const Eval *)activity, NODE_LAZY); }

/* Donated leaves are skipped: only their own eval can see them, and it may free their buffers at any time. */
static bool reads(const Activity *activity, const void *buffer) {
  const Eval *e = (const Eval *)activity;
  for (int i = 0; i < e->tape.n; i++)
    if (e->tape.v[i].op.prim->lowering == LOWER_LEAF && e->roles[i] != ROLE_DONATED &&
        e->tape.v[i].node->buffer == buffer)
      return true;
  return false;
}

/* Neither an interrupt nor a fork can wait for a run that may never end. Such a run must be safe to abandon, so no
 * input is donated to it. */
static bool claim(Eval *e, Nodes outputs) {
  if (lock_and_record(e, outputs) && (e->garbage = ARENA_NEW(&e->arena, Garbage, e->tape.n)) &&
      (e->errors = ARENA_NEW(&e->arena, Error *, e->tape.n))) {
    bz_spread_errors(&e->tape, e->errors);
    e->activity.abandon = may_not_end(&e->tape) ? abandon : NULL;
    e->roles = bz_assign_roles(&e->tape, e->errors, !e->activity.abandon, &e->arena);
  }
  if (e->roles) {
    set_claimed(e, NODE_RUNNING);
    e->activity.reads = reads;
    bz_begin_activity(&e->activity);
  }
  bz_unlock(LOCK_GRAPH);
  return e->roles != NULL;
}

static void bind(const Eval *e, Node *x, const Result *result) {
  const Place *place = &result->place;
  bz_node_bind(x, e->run.buffers[place->slot], e->run.data[place->slot] + place->offset, place->strides);
  if (result->copied_from >= 0) bz_note_copy(x->buffer, e->tape.v[result->copied_from].node->buffer);
}

/* Stores a tuple's results as leaves of their own. The tuple gets all those that are still wanted, or else an error. */
static void publish_tuple(Eval *e, const Result *results) {
  const TapeEntry *entry = &e->tape.v[results->entry];
  int count = bz_result_count(&entry->op), made = 0;
  Node **leaves = malloc((size_t)count * sizeof(Node *));
  for (; leaves && made < count; made++) {
    const Place *place = &results[made].place;
    if (!(leaves[made] = bz_node_alloc(&bz_prim_data, place->dtype, place->shape, 0, NO_BYTES))) break;
  }
  if (!leaves || made < count) {
    while (made) bz_release(leaves[--made]);
    free(leaves);
    e->errors[results->entry] = bz_no_memory("eval");
    return;
  }
  for (const Node *gone = entry->node->dropped_results; gone; gone = gone->dropped_results) {
    bz_release(leaves[ATTR(int, gone)]);
    leaves[ATTR(int, gone)] = NULL;
  }
  for (int k = 0; k < count; k++)
    if (leaves[k]) bind(e, leaves[k], &results[k]);
  entry->node->results = (Nodes){leaves, count};
  entry->node->state = NODE_READY;
}

static void publish_results(Eval *e) {
  for (int i = 0; i < e->plan->results.n; i++) {
    const Result *result = &e->plan->results.v[i];
    if (e->errors[result->entry]) continue;
    if (result->index < 0)
      bind(e, e->tape.v[result->entry].node, result);
    else if (result->index == 0)
      publish_tuple(e, result);
  }
}

static Node *take_from_tuple(const Node *x) {
  if (x->prim->lowering != LOWER_RESULT || !x->inputs.n || !x->inputs.v[0]->results.n) return NULL;
  Node **place = &x->inputs.v[0]->results.v[ATTR(int, x)], *result = *place;
  *place = NULL;
  return result;
}

static void finish_node(Eval *e, int i) {
  Node *x = e->tape.v[i].node;
  bool mine = bz_is_stored(e->roles[i]) ? bz_state(x) == NODE_RUNNING : bz_state(x) == NODE_LAZY;
  if (mine) {
    x->error = bz_ref(e->errors[i]);
    atomic_store_explicit(&x->state, x->error ? NODE_FAILED : NODE_LAZY, memory_order_release);
  }
  if (bz_state(x) < NODE_READY) return;
  if (x->edges) bz_unlist_reader(x);
  if (bz_is_traced(x)) return;
  Node *result = take_from_tuple(x);
  e->garbage[i] = (Garbage){bz_take_inputs(x), x->payload, result};
  x->payload = NULL;
}

/* If nothing ran, the claimed nodes are lazy again. */
static void publish(Eval *e, bool ran) {
  bz_lock(LOCK_GRAPH);
  if (ran) publish_results(e);
  for (int i = 0; i < e->tape.n; i++) {
    if (i + NODES_AHEAD < e->tape.n) bz_prefetch_node(e->tape.v[i + NODES_AHEAD].node);
    finish_node(e, i);
  }
  bz_end_activity(&e->activity);
  bz_unlock(LOCK_GRAPH);
}

static bool any_failed(const Eval *e) {
  for (int i = 0; i < e->tape.n; i++)
    if (e->errors[i]) return true;
  return false;
}

static Error *compute(Eval *e, Stop stop) {
  Request request = {&e->tape, e->roles, bz_cpu(), .gpu = e->tape.on_gpu ? bz_cuda() : NULL};
  e->plan = bz_plan_for(request, &e->arena);
  Error *error = e->plan ? bz_run_begin(&e->run, e->plan, &e->tape, &e->arena) : bz_no_memory("eval");
  if (error) {
    publish(e, false);
    return error;
  }
  error = bz_run_steps(&e->run, e->plan, &e->tape, e->errors, stop);
  /* A run that fails half-way may have overwritten its inputs, so it cannot be tried again. */
  for (int i = 0; error && !e->run.stopped && i < e->tape.n; i++)
    if (bz_is_stored(e->roles[i]) && !e->errors[i]) e->errors[i] = bz_ref(error);
  if (any_failed(e)) bz_spread_errors(&e->tape, e->errors);
  publish(e, !e->run.stopped);
  bz_run_end(&e->run, e->plan);
  return error;
}

static void release_claims(void *e) { publish(e, false); }

/* A host's interpreter that is shutting down may end, by pthread_exit, any thread that calls into one of its readers.
 * The claims are then released. */
static Error *compute_cancellable(Eval *e, Stop stop) {
  Error *error;
  pthread_cleanup_push(release_claims, e);
  error = compute(e, stop);
  pthread_cleanup_pop(false);
  return error;
}

static void clean_up(Eval *e) {
  for (int i = 0; e->errors && i < e->tape.n; i++) {
    Node *x = e->tape.v[i].node;
    if (e->roles && bz_is_stored(e->roles[i]) && bz_is_traced(x)) bz_note_evaluated(x);
    bz_unref(e->errors[i]);
    bz_unref(e->garbage[i].payload);
    bz_release(e->garbage[i].result);
    for (int k = 0; k < e->garbage[i].inputs.n; k++) bz_release(e->garbage[i].inputs.v[k]);
  }
  bz_unref(e->plan);
  bz_tape_release(&e->tape);
  bz_arena_free(&e->arena);
}

Error *bz_eval_now(Nodes outputs, Stop stop, void (*published)(void)) {
  _Alignas(16) char memory[8192];
  Eval e = {.arena = bz_arena_in(memory, sizeof memory)};
  FloatMode host_mode = bz_float_mode();
  if (host_mode != bz_tamed(host_mode)) bz_set_float_mode(bz_tamed(host_mode));
  Error *error = !claim(&e, outputs)  ? bz_no_memory("eval")
                 : e.activity.abandon ? compute_cancellable(&e, stop)
                                      : compute(&e, stop);
  if (host_mode != bz_tamed(host_mode)) bz_set_float_mode(host_mode);
  if (published) published();
  clean_up(&e);
  return error;
}

bool bz_all_finished(Nodes nodes) {
  for (int i = 0; i < nodes.n; i++)
    if (bz_state(nodes.v[i]) < NODE_READY) return false;
  return true;
}

bool bz_check_concrete(Scope *s, Nodes outputs) {
  for (int i = 0; i < outputs.n; i++)
    if (outputs.v[i]->flags & NODE_ABSTRACT) /* Python clients recognise the start of this text. */
      bz_fail_with(
          s, bz_error_of(
                 ERROR_ARGUMENT, "eval",
                 "Attempting to eval an array during function transformations: %s, this array of shape %s has no value",
                 outputs.v[i]->flags & NODE_SYMBOLIC
                     ? "since it depends on a placeholder, or on the arguments of a branch or a loop"
                     : "under compile or vmap",
                 bz_shape_text(s, outputs.v[i])));
  return !bz_failed(s);
}

void bz_eval(Scope *s, Nodes outputs) {
  bz_eval_until(s, outputs, NEVER_STOP);
  for (int i = 0; i < outputs.n && !bz_failed(s); i++) {
    Error *error = outputs.v[i]->buffer ? bz_download(outputs.v[i]->buffer) : NULL;
    if (error) bz_fail_with(s, error);
  }
}

void bz_eval_until(Scope *s, Nodes outputs, Stop stop) {
  if (!bz_check_concrete(s, outputs)) return;
  bz_await_queue(outputs);
  Error *error = bz_all_finished(outputs) ? NULL : bz_eval_now(outputs, stop, NULL);
  for (int i = 0; i < outputs.n && !error; i++)
    if (bz_state(outputs.v[i]) == NODE_FAILED) error = bz_ref(outputs.v[i]->error);
  if (error) bz_fail_with(s, error);
}

/* The copy is made from a second view of the same buffer, since a copy that referred to `x` would form a reference
 * cycle. */
static Node *dense_copy(Scope *s, Node *x) {
  Node *copy = bz_duplicate(s, bz_leaf_in(s, x, x->buffer, x->data)), *earlier = NULL;
  bz_eval(s, NODES(copy));
  if (bz_failed(s)) return NULL;
  return atomic_compare_exchange_strong(&x->dense, &earlier, copy) ? bz_retain(copy) : earlier;
}

const void *bz_dense_data(Scope *s, Node *x) {
  bz_eval(s, NODES(x));
  if (bz_failed(s)) return NULL;
  if (bz_is_dense(bz_extents(x), x->strides)) return x->data;
  Node *copy = x->dense;
  if (!copy) copy = dense_copy(s, x);
  return copy ? copy->data : NULL;
}

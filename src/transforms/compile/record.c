#include "transforms/compile/record.h"

#include <stdlib.h>

#include "base/lock.h"
#include "base/settings.h"
#include "eval/eval.h"
#include "eval/loans.h"
#include "graph/flow.h"
#include "graph/random_state.h"
#include "graph/trace.h"
#include "prims/prims.h"

static Nodes placeholders_for(Scope *s, Trace *trace, Nodes inputs, unsigned flags) {
  Nodes placeholders = bz_nodes(s, inputs.n);
  for (int i = 0; i < placeholders.n; i++)
    placeholders.v[i] = bz_placeholder(s, trace, inputs.v[i]->dtype, bz_extents(inputs.v[i]), flags);
  return placeholders;
}

static Node *key_placeholder(Scope *s, Trace *trace) { return bz_placeholder(s, trace, BZ_U32, INTS(2), 0); }

/* ---- Constants ---- */

static Nodes constants_of(Scope *s, const Tape *tape, const Trace *trace) {
  Nodes constants = bz_nodes(s, tape->n);
  int count = 0;
  for (int i = 0; i < constants.n; i++) {
    Node *x = tape->v[i].node;
    bool own_input = x->prim == &bz_prim_placeholder && x->trace == trace;
    if (tape->v[i].op.prim->lowering == LOWER_LEAF && !own_input) constants.v[count++] = x;
  }
  return (Nodes){constants.v, count};
}

static void reject_input(Scope *s, const Node *captured, Nodes inputs) {
  for (int i = 0; i < inputs.n; i++)
    if (inputs.v[i] == captured)
      bz_fail(s, "input %d is also captured by the function being compiled, which would freeze its value", i);
}

static Nodes lazy_among(Scope *s, Nodes nodes) {
  Nodes lazy = bz_nodes(s, nodes.n);
  int count = 0;
  for (int i = 0; i < lazy.n; i++)
    if (!bz_is_ready(nodes.v[i])) lazy.v[count++] = nodes.v[i];
  return (Nodes){lazy.v, count};
}

/* A function that captures the array that it is also given would go on using this call's value in later calls. */
static void reject_captured_inputs(Scope *s, Nodes constants, Nodes lazy, Nodes inputs) {
  for (int i = 0; i < constants.n; i++) reject_input(s, constants.v[i], inputs);
  if (!lazy.n || !inputs.n) return;
  Scope walk = bz_scope(s->name); /* Closed at once, so that it holds nothing while the constants are evaluated. */
  Tape tape = bz_tape(&walk, lazy, (Walk){0});
  for (int i = 0; i < tape.n; i++) reject_input(s, tape.v[i].node, inputs);
  Error *error = bz_scope_close(&walk);
  if (error) bz_fail_with(s, error);
}

/* Removes the nodes that depend on a while loop from `lazy`, and gives them. */
static Nodes take_unbounded(Scope *s, Nodes *lazy) {
  if (!lazy->n || bz_failed(s)) return NO_NODES;
  Tape tape; /* Not bz_tape: this must hold payloads, since another thread may evaluate these nodes. */
  bz_lock(LOCK_GRAPH);
  bool complete = bz_tape_record(&tape, &s->arena, *lazy, (Walk){0});
  bz_unlock(LOCK_GRAPH);
  if (!complete) bz_out_of_memory(s);
  bool *waits = bz_alloc(s, (size_t)tape.n);
  for (int i = 0; waits && i < tape.n; i++) {
    const Op *op = &tape.v[i].op;
    waits[i] = bz_op_may_not_end(op);
    for (int k = 0; k < op->inputs.n; k++) waits[i] |= waits[op->inputs.v[k]];
  }
  Nodes taken = bz_nodes(s, lazy->n);
  taken.n = lazy->n = 0;
  for (int i = 0; waits && taken.v && i < tape.outputs.n; i++) {
    Nodes *list = waits[tape.outputs.v[i]] && !bz_is_traced(lazy->v[i]) ? &taken : lazy;
    list->v[list->n++] = lazy->v[i];
  }
  bz_tape_release(&tape);
  return taken;
}

/* Constant folding: evaluates the nodes that depend on no input. Gives the bytes that this took. */
static size_t fold(Scope *s, Nodes lazy) {
  enum { LARGEST_ITEM = 8 };
  size_t before = bz_stats[STAT_BYTES_ALLOCATED], held = 0;
  bz_eval_until(s, lazy, NEVER_STOP);
  for (int i = 0; i < lazy.n && !bz_failed(s); i++) {
    held += lazy.v[i]->buffer->size;
    if (lazy.v[i]->buffer->size <= LARGEST_ITEM) bz_eval(s, NODES(lazy.v[i])); /* The planner reads scalars. */
  }
  return MIN(held, bz_stats[STAT_BYTES_ALLOCATED] - before); /* A view of the host's weights costs nothing. */
}

/* Copies the constants that the host has borrowed, so that its later writes do not change the program. */
static void snapshot_loans(Scope *s, Tape *tape) {
  for (int i = 0; i < tape->n && bz_any_loans(); i++) {
    Node **x = &tape->v[i].node;
    bool is_constant = tape->v[i].op.prim->lowering == LOWER_LEAF && bz_is_ready(*x);
    if (is_constant && (*x)->buffer->loans && !(*x)->buffer->managed) *x = bz_snapshot(s, *x);
  }
}

/* ---- The order of outputs ---- */

enum { LARGE_OUTPUT = 1 << 16 };

typedef struct {
  int64_t size;
  int place;
} SizedOutput;

static int by_size(const void *left, const void *right) {
  const SizedOutput *a = left, *b = right;
  return a->size != b->size ? (a->size > b->size) - (a->size < b->size) : a->place - b->place;
}

static bool may_be_reordered(const Tape *tape, Nodes outputs) {
  bool helps = false;
  for (int i = 1; i < outputs.n; i++) helps |= outputs.v[i - 1]->size >= MAX(outputs.v[i]->size + 1, LARGE_OUTPUT);
  for (int i = 0; helps && i < tape->n; i++) helps = !bz_op_has_effect(&tape->v[i].op);
  return helps;
}

/* As bz_tape, but the largest outputs are computed last, so that their temporaries, such as a layer's gradient, overlap
 * with the fewest others. The tape's list of outputs keeps the order given. */
static Tape tape_largest_last(Scope *s, Nodes outputs, Walk walk) {
  Tape tape = bz_tape(s, outputs, walk);
  if (!may_be_reordered(&tape, outputs)) return tape;
  SizedOutput *order = bz_alloc(s, (size_t)outputs.n * sizeof(SizedOutput));
  Nodes sorted = bz_nodes(s, outputs.n);
  if (!order || !sorted.v) return tape;
  for (int i = 0; i < outputs.n; i++) order[i] = (SizedOutput){outputs.v[i]->size, i};
  qsort(order, (size_t)outputs.n, sizeof(SizedOutput), by_size);
  for (int i = 0; i < outputs.n; i++) sorted.v[i] = outputs.v[order[i].place];
  tape = bz_tape(s, bz_join(s, sorted, outputs), walk);
  if (!bz_failed(s)) tape.outputs = bz_sublist(tape.outputs, outputs.n, tape.outputs.n);
  return tape;
}

/* ---- Recording ---- */

typedef struct {
  Trace *trace;
  CompileMode mode;
  Nodes inputs; /* The real inputs, if the function could have captured them by mistake. */
} Recorder;

static Nodes pinned_nodes(Scope *s, const Trace *trace) {
  Nodes pinned = bz_nodes(s, trace->pin_count);
  for (int i = 0; i < pinned.n; i++) pinned.v[i] = trace->pins[i].node;
  return pinned;
}

/* Makes the program. If `pins`, the extents that the trace has pinned so far become its assumptions. */
static Program *finish(Scope *s, Recorder r, Nodes placeholders, Nodes outputs, bool pins) {
  Nodes pinned = pins ? pinned_nodes(s, r.trace) : NO_NODES;
  int *axes = bz_alloc(s, (size_t)pinned.n * sizeof(int));
  for (int i = 0; axes && i < pinned.n; i++) axes[i] = r.trace->pins[i].axis;
  Tape tape = tape_largest_last(s, bz_join(s, outputs, pinned), (Walk){.trace = r.trace->id, .skip_tuples = true});
  Nodes constants = constants_of(s, &tape, r.trace), lazy = lazy_among(s, constants);
  reject_captured_inputs(s, constants, lazy, r.inputs);
  Nodes deferred = take_unbounded(s, &lazy);
  size_t folded_bytes = fold(s, lazy);
  snapshot_loans(s, &tape);
  for (int i = 0; i < deferred.n; i++) folded_bytes += bz_byte_count(deferred.v[i]);
  Recording recording = {&tape,
                         bz_join(s, placeholders, deferred),
                         {axes, pinned.n},
                         .simplifies = r.mode != COMPILE_NO_SIMPLIFY,
                         .fuses = r.mode != COMPILE_NO_FUSE,
                         .deferred_count = deferred.n};
  Program *program = bz_program_new(s, &recording);
  if (program) program->folded_bytes = folded_bytes;
  return program;
}

static bool is_read(Scope *s, const Node *key, Nodes outputs) {
  enum { OWN_REFERENCES = 2 };
  if (bz_failed(s) || key->refs <= OWN_REFERENCES) return false;
  Nodes recorded = bz_join(s, outputs, pinned_nodes(s, key->trace));
  Tape tape = bz_tape(s, recorded, (Walk){.trace = key->trace->id, .skip_tuples = true});
  for (int i = 0; i < tape.n; i++)
    if (tape.v[i].node == key) return true;
  return false;
}

/* The global random key is swapped for a placeholder, which is an input if the function replaces it or reads it. */
Program *bz_record(Scope *s, Function *f, Nodes inputs, bool shapeless, CompileMode mode, bool *pinned) {
  Node *real_key = bz_random_state(s);
  Recorder r = {bz_trace_begin(s), mode, f->captures_on_purpose ? NO_NODES : inputs};
  if (!r.trace) return NULL;
  Nodes placeholders = placeholders_for(s, r.trace, inputs, shapeless ? NODE_SHAPELESS : 0);
  if (pinned && !bz_failed(s)) r.trace->arguments = (Arguments){placeholders, inputs, pinned};
  Node *key = key_placeholder(s, r.trace);
  bz_set_random_state(s, key);
  Nodes outputs = bz_call(s, f, placeholders);
  Node *next_key = bz_random_state(s);
  bz_set_random_state(s, real_key);
  Program *advance =
      next_key == key && !is_read(s, key, outputs) ? NULL : finish(s, r, NODES(key), NODES(next_key), false);
  Program *program = finish(s, r, advance ? bz_join(s, placeholders, NODES(key)) : placeholders, outputs, true);
  if (advance) advance->on_gpu = false; /* The host needs the next key at once. */
  if (program) program->advance = bz_ref(advance);
  bz_unref(advance);
  bz_trace_end(r.trace);
  return program;
}

Program *bz_specialise(Scope *s, const Program *general, Nodes inputs, CompileMode mode, const Assumption **broken) {
  Recorder r = {bz_trace_begin(s), mode, NO_NODES};
  Nodes placeholders = placeholders_for(s, r.trace, inputs, 0);
  if (general->advance) placeholders = bz_join(s, placeholders, NODES(key_placeholder(s, r.trace)));
  Nodes outputs = bz_program_replay(s, general, bz_join(s, placeholders, general->deferred), broken);
  Program *program = *broken || !r.trace ? NULL : finish(s, r, placeholders, outputs, false);
  if (program) program->advance = bz_ref(general->advance);
  bz_trace_end(r.trace);
  return program;
}

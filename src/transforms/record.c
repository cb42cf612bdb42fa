#include "transforms/record.h"

#include "eval/eval.h"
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

/* A function that reaches past its argument to the caller's array would go on using this call's value. */
static void reject_captured_inputs(Scope *s, Nodes constants, Nodes inputs) {
  if (!constants.n || !inputs.n || bz_failed(s)) return;
  Scope walk = bz_scope(s->name);
  Tape tape = bz_tape(&walk, bz_join(&walk, constants, inputs), (Walk){0});
  int last_captured = -1;
  for (int i = 0; i < tape.outputs.n; i++) {
    if (i < constants.n)
      last_captured = MAX(last_captured, tape.outputs.v[i]);
    else if (tape.outputs.v[i] <= last_captured)
      bz_fail(s, "input %d is also captured by the function being compiled, which would freeze its value",
              i - constants.n);
  }
  Error *error = bz_scope_close(&walk);
  if (error) bz_fail_with(s, error);
}

static Program *finish(Scope *s, Trace *trace, Nodes inputs, Nodes placeholders, Nodes outputs, bool draws,
                       CompileMode mode) {
  Nodes pinned = bz_nodes(s, trace->pin_count);
  int *axes = bz_alloc(s, (size_t)pinned.n * sizeof(int));
  for (int i = 0; axes && i < pinned.n; i++) {
    pinned.v[i] = trace->pins[i].node;
    axes[i] = trace->pins[i].axis;
  }
  Tape tape = bz_tape(s, bz_join(s, outputs, pinned), (Walk){.trace = trace->id, .skip_tuples = true});
  Nodes constants = constants_of(s, &tape, trace);
  reject_captured_inputs(s, constants, inputs);
  bz_eval(s, constants); /* Whatever does not depend on an input is computed now, once. */
  return bz_program_new(s, &(Recording){&tape,
                                        placeholders,
                                        {axes, pinned.n},
                                        .simplifies = mode != COMPILE_NO_SIMPLIFY,
                                        .fuses = mode != COMPILE_NO_FUSE,
                                        .draws = draws});
}

/* The global random key is swapped for a placeholder. If the function replaces that, it has drawn from it. */
Program *bz_record(Scope *s, Function *f, Nodes inputs, bool shapeless, CompileMode mode) {
  Node *real_key = bz_random_state(s);
  Trace *trace = bz_trace_begin(s);
  if (!trace) return NULL;
  Nodes placeholders = placeholders_for(s, trace, inputs, shapeless ? NODE_OPEN : 0);
  Node *key = key_placeholder(s, trace);
  bz_set_random_state(s, key);
  Nodes outputs = bz_call(s, f, placeholders);
  Node *next_key = bz_random_state(s);
  bz_set_random_state(s, real_key);
  bool draws = next_key != key;
  if (draws) {
    placeholders = bz_join(s, placeholders, NODES(key));
    outputs = bz_join(s, outputs, NODES(next_key));
  }
  Program *program = finish(s, trace, inputs, placeholders, outputs, draws, mode);
  bz_trace_end(trace);
  return program;
}

Program *bz_specialise(Scope *s, const Program *general, Nodes inputs, CompileMode mode, const Assumption **broken) {
  Scope attempt = bz_scope(s->name);
  Trace *trace = bz_trace_begin(&attempt);
  Nodes placeholders = placeholders_for(&attempt, trace, inputs, 0);
  if (general->draws) placeholders = bz_join(&attempt, placeholders, NODES(key_placeholder(&attempt, trace)));
  Nodes outputs = bz_program_replay(&attempt, general, placeholders, broken);
  Program *program =
      *broken || !trace ? NULL : finish(&attempt, trace, NO_NODES, placeholders, outputs, general->draws, mode);
  bz_trace_end(trace);
  bz_unref(bz_scope_close(&attempt));
  return program;
}

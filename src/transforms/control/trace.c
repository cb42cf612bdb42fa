/* Tracing the bodies of a branch or a loop. */
#include "graph/trace.h"
#include "graph/open_extents.h"
#include "graph/random_state.h"
#include "ops/random/random.h"
#include "transforms/control/flow.h"

#include <stdlib.h>

typedef struct {
  Flow flow;
  Nodes given;
  int count;
  Subgraph subgraph;
  Node *key; /* Stands for the global random key. */
  Nodes outputs[2], next_key;
  bool draws;
} Tracing;

static Nodes placeholders_for(Scope *s, Trace *trace, Flow flow, Nodes given) {
  Nodes placeholders = bz_nodes(s, given.n);
  for (int i = 0; i < placeholders.n; i++) {
    const Node *x = given.v[i];
    Node *fresh = bz_placeholder(s, trace, x->dtype, bz_seen_by_body(flow, i, bz_extents(x)), NODE_SYMBOLIC);
    placeholders.v[i] = bz_with_second_shape(s, fresh, bz_seen_by_body(flow, i, bz_second_extents(x)));
  }
  return placeholders;
}

static Tracing begin_tracing(Scope *s, Trace *trace, Flow flow, Nodes given) {
  bool branches = flow.kind == FLOW_COND;
  Nodes placeholders = placeholders_for(s, trace, flow, given);
  Node *key = bz_placeholder(s, trace, BZ_U32, INTS(2), NODE_SYMBOLIC);
  return (Tracing){flow, given, 1 + branches, {placeholders, trace->id, .whole = branches, .key = key}, .key = key};
}

static void call_bodies(Scope *s, Tracing *t, Trace *trace, Function *const *bodies) {
  Node *real_key = bz_random_state(s);
  if (t->subgraph.whole) bz_enter_region(trace);
  for (int b = 0; b < t->count; b++) {
    bz_set_random_state(s, t->key);
    t->outputs[b] = bz_call(s, bodies[b], t->subgraph.placeholders);
    t->next_key = bz_join(s, NODES(bz_random_state(s)), NO_NODES);
    t->draws |= t->next_key.n && t->next_key.v[0] != t->key;
  }
  if (t->subgraph.whole) bz_leave_region(trace);
  bz_set_random_state(s, real_key);
}

static bool same_type(const Node *a, const Node *b) {
  return a->dtype == b->dtype && bz_ints_equal(bz_extents(a), bz_extents(b)) &&
         bz_ints_equal(bz_second_extents(a), bz_second_extents(b));
}

static void check_outputs(Scope *s, const Tracing *t) {
  bool branches = t->flow.kind == FLOW_COND;
  Nodes got = t->outputs[0],
        model = branches ? t->outputs[1] : bz_first_nodes(t->subgraph.placeholders, t->flow.states);
  if (branches && got.n != model.n) bz_fail(s, "the branches gave %d and %d arrays", got.n, model.n);
  if (got.n < model.n) bz_fail(s, "the body gave %d arrays for a state of %d", got.n, model.n);
  for (int i = 0; model.v && i < MIN(got.n, model.n) && !bz_failed(s); i++) {
    if (same_type(got.v[i], model.v[i])) continue;
    bz_fail(s,
            branches ? "output %d is %s %s in the first branch, but %s %s in the second"
                     : "the body gave array %d of the state as %s %s, but it started as %s %s",
            i - (t->flow.kind == FLOW_WHILE), bz_dtype_name(got.v[i]->dtype), bz_shape_text(s, got.v[i]),
            bz_dtype_name(model.v[i]->dtype), bz_shape_text(s, model.v[i]));
  }
}

static Nodes inserted(Scope *s, Nodes list, int place, Nodes items) {
  return bz_join(s, bz_join(s, bz_first_nodes(list, place), items), bz_nodes_after(list, place));
}

/* The random key for the bodies. If they draw, they get a key of their own, so the global key advances exactly once,
 * whatever they do and whenever they run. */
static Node *key_for(Scope *s, const Tracing *t) {
  if (!t->draws) return bz_random_state(s);
  Draw draw = bz_begin_draw(s, NULL);
  bz_end_draw(s, draw);
  return draw.key;
}

static void free_bodies(Object *object) {
  Bodies *bodies = (Bodies *)object;
  for (int b = 0; b < bodies->count; b++) bz_unref(bodies->v[b]);
  bz_unref(bodies->lean);
  free(bodies);
}

static Bodies *cut_out_bodies(Scope *s, const Tracing *t, Nodes inputs, bool verbatim) {
  Bodies *bodies = bz_new_object(s, sizeof *bodies, free_bodies);
  if (!bodies) return NULL;
  bodies->count = t->count;
  for (int b = 0; b < t->count; b++) bodies->v[b] = bz_cut_out(s, t->subgraph, inputs, t->outputs[b], verbatim);
  return bodies;
}

/* A loop that draws hands its key from step to step, as the last piece of its state. Gives the key's place. */
static int carry_key(Scope *s, Tracing *t) {
  int place = t->flow.states++;
  t->given = inserted(s, t->given, place, NODES(t->key));
  t->subgraph.placeholders = inserted(s, t->subgraph.placeholders, place, NODES(t->key));
  t->outputs[0] = inserted(s, t->outputs[0], place, t->next_key);
  return place;
}

/* Hoists each costly function of just one of these slices out of the loop, where every step would wait for it. The
 * function is computed for all steps at once, and becomes one more sliced input. */
static void hoist(Scope *s, Tracing *t, int first, int count) {
  Nodes slices = bz_nodes_at(t->subgraph.placeholders, first, count);
  Nodes hoisted = bz_costly_functions_of(s, t->subgraph, slices, t->outputs[0]);
  if (!hoisted.n) return;
  Nodes stacks = bz_substitute(s, hoisted, slices, bz_nodes_at(t->given, first, count), NO_NODES);
  t->given = bz_join(s, t->given, stacks);
  t->subgraph.placeholders = bz_join(s, t->subgraph.placeholders, hoisted);
  t->flow.slices += hoisted.n;
}

/* A scan's residuals: see graph/flow.h. A state that is not a function of one operand stands in for that operand, which
 * no rule will read. */
static Nodes residuals(Scope *s, const Tracing *t) {
  Nodes given = bz_first_nodes(t->subgraph.placeholders, t->flow.states), operands = bz_join(s, given, NO_NODES);
  for (int i = 0; i < MIN(operands.n, t->outputs[0].n); i++) {
    const Node *x = t->outputs[0].v[i];
    bool is_function = x->flags & NODE_SYMBOLIC && x->prim->lowering == LOWER_ELEMENT && x->inputs.n == 1;
    if (is_function && x->inputs.v[0]->dtype == x->dtype) operands.v[i] = x->inputs.v[0];
  }
  return bz_join(s, given, operands);
}

/* Gives a reference, or null. `in` receives the tuple's inputs. */
static Bodies *finish_bodies(Scope *s, Tracing *t, Nodes *in) {
  Node *key = key_for(s, t);
  t->flow.result_count = t->outputs[0].n;
  if (t->flow.kind == FLOW_SCAN) t->outputs[0] = bz_join(s, t->outputs[0], residuals(s, t));
  Nodes captures = bz_captures(s, t->subgraph, bz_join(s, t->outputs[0], t->outputs[1]));
  Nodes inputs = bz_join(s, t->subgraph.placeholders, captures);
  Bodies *bodies = cut_out_bodies(s, t, inputs, true);
  if (bodies) bodies->lean = cut_out_bodies(s, t, inputs, false);
  *in = bz_join(s, t->given, captures);
  for (int i = 0; i < in->n; i++)
    if (in->v[i] == t->key) in->v[i] = key;
  return bodies;
}

/* A result for which both branches return the same input is replaced by that input, so that an enclosing loop sees it
 * as unchanged. */
static void forward_inputs(Nodes results, const Bodies *bodies, Nodes in) {
  for (int i = 0; i < results.n; i++) {
    int op = bodies->v[0]->outputs.v[i];
    if (op < in.n && op == bodies->v[1]->outputs.v[i]) results.v[i] = in.v[op];
  }
}

Nodes bz_trace_flow(Scope *s, Flow flow, Function *const *functions, Nodes given) {
  return bz_trace_flow_hoisting(s, flow, functions, given, 0, 0);
}

Nodes bz_trace_flow_hoisting(Scope *s, Flow flow, Function *const *functions, Nodes given, int first, int count) {
  bz_check_slices(s, flow, given);
  Trace *trace = bz_trace_begin(s);
  if (!trace) return NO_NODES;
  Tracing t = begin_tracing(s, trace, flow, given);
  call_bodies(s, &t, trace, functions);
  check_outputs(s, &t);
  if (count) hoist(s, &t, first, count);
  int key_place = t.draws && flow.kind != FLOW_COND ? carry_key(s, &t) : -1;
  Nodes in;
  Bodies *bodies = finish_bodies(s, &t, &in);
  bz_trace_end(trace);
  Nodes results = bodies ? bz_apply_or_retrace(s, t.flow, bodies, in) : NO_NODES;
  if (flow.kind == FLOW_COND) forward_inputs(results, bodies, in);
  bz_unref(bodies);
  return key_place < 0 ? results
                       : bz_join(s, bz_first_nodes(results, key_place), bz_nodes_after(results, key_place + 1));
}

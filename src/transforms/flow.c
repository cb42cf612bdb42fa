/* Tracing the bodies of a branch or a loop, and the tuple that holds them. */
#include "transforms/flow.h"

#include "graph/build.h"
#include "graph/random_state.h"
#include "graph/registry.h"
#include "graph/trace.h"
#include "graph/unsized.h"
#include "ops/random.h"

#include <stdlib.h>

static Nodes rebuild(Scope *s, const Op *op, Nodes in);

static const TupleRules flow_rules = {bz_flow_jvp, bz_flow_vjp, bz_flow_vmap, rebuild};
static const Prim prim_cond = {.name = "cond", .lowering = LOWER_FLOW, .tuple = &flow_rules};
static const Prim prim_while = {.name = "while_loop", .lowering = LOWER_FLOW, .tuple = &flow_rules};
static const Prim prim_scan = {.name = "scan_loop", .lowering = LOWER_FLOW, .tuple = &flow_rules};
REGISTER(prim_cond, bz_cond_form, .inputs = 1, .or_more = true, .bodies = 2);
REGISTER(prim_while, bz_while_form, .inputs = 1, .or_more = true, .bodies = 1);
REGISTER(prim_scan, bz_scan_loop_form, .or_more = true, .bodies = 1);

static Ints seen_by_body(Flow flow, int i, Ints shape) { return bz_sublist(shape, bz_is_sliced(flow, i), shape.n); }

static unsigned flags_of(Nodes list) {
  unsigned flags = 0;
  for (int i = 0; i < list.n; i++) flags |= list.v[i]->flags;
  return flags;
}

/* ---- The tuple ---- */

/* Only a scan's length may change under a shapeless trace, since no body sees it. */
static void pin_inputs(Scope *s, Flow flow, Nodes in) {
  for (int i = 0; i < in.n; i++)
    for (int axis = bz_is_sliced(flow, i); (in.v[i]->flags & NODE_OPEN) && axis < in.v[i]->rank; axis++)
      bz_pin(s, in.v[i], axis);
}

static void check_slices(Scope *s, Flow flow, Nodes in) {
  for (int i = 0; i < flow.slices && !bz_failed(s); i++) {
    const Node *x = in.v[flow.states + i], *first = in.v[flow.states];
    if (x->rank == 0)
      bz_fail(s, "array %d of those to scan is a scalar", i);
    else if (x->extents[0] != first->extents[0] || bz_twin_extents(x).v[0] != bz_twin_extents(first).v[0])
      bz_fail(s, "the arrays to scan have different lengths: their shapes are %s and %s", bz_shape_text(s, first),
              bz_shape_text(s, x));
  }
}

/* Planning, running and transforming all recurse into bodies, and a host's thread may have only 256 KB of stack. */
static void check_nesting(Scope *s, const Bodies *bodies) {
  enum { MOST_LEVELS = 32 };
  for (int b = 0; !bz_failed(s) && b < bodies->count; b++)
    if (bodies->v[b]->nesting >= MOST_LEVELS) bz_fail(s, "branches and loops may nest at most %d deep", MOST_LEVELS);
}

static Shape result_shape(Scope *s, Flow flow, int i, Ints from_body, Ints first_sliced) {
  Shape shape = bz_shape_from(from_body);
  if (flow.kind == FLOW_SCAN && i >= flow.states) bz_shape_insert(s, &shape, 0, bz_scan_length(flow, first_sliced));
  return shape;
}

static void add_twins(Scope *s, Flow flow, const Program *body, Nodes in, Nodes results) {
  Nodes twins = bz_nodes(s, in.n);
  for (int i = 0; i < twins.n; i++)
    twins.v[i] = bz_shaped_node(s, &bz_prim_placeholder, in.v[i]->dtype,
                                seen_by_body(flow, i, bz_twin_extents(in.v[i])), NO_NODES, NO_BYTES, NULL);
  Nodes outputs = bz_program_replay(s, body, twins, NULL);
  for (int i = 0; i < MIN(results.n, outputs.n); i++) {
    Shape shape =
        result_shape(s, flow, i, bz_extents(outputs.v[i]), flow.slices ? bz_twin_extents(in.v[flow.states]) : NO_INTS);
    bz_with_twin(s, results.v[i], bz_ints(&shape));
  }
}

Nodes bz_apply_flow(Scope *s, Flow flow, Bodies *bodies, Nodes in) {
  static const Prim *const prims[] = {[FLOW_COND] = &prim_cond, [FLOW_WHILE] = &prim_while, [FLOW_SCAN] = &prim_scan};
  check_slices(s, flow, in);
  check_nesting(s, bodies);
  pin_inputs(s, flow, in);
  Node *tuple = bz_shaped_node(s, prims[flow.kind], BZ_BOOL, NO_INTS, in, BYTES_OF(flow), bodies);
  Nodes results = bz_nodes(s, flow.result_count);
  for (int i = 0; i < results.n; i++) {
    const Op *output = &bodies->v[0]->ops[bodies->v[0]->outputs.v[i]];
    Shape shape = result_shape(s, flow, i, output->shape, flow.slices ? bz_extents(in.v[flow.states]) : NO_INTS);
    results.v[i] = bz_result(s, tuple, i, output->dtype, bz_ints(&shape));
  }
  if (!bz_failed(s) && (tuple->flags & NODE_UNSIZED)) add_twins(s, flow, bodies->v[0], in, results);
  return bz_failed(s) ? NO_NODES : results;
}

/* Bodies serve for the extents that they were traced on. Ops that were waiting for extents have to be given them. */
static bool suits(Flow flow, const Bodies *bodies, Nodes in) {
  for (int i = 0; i < in.n; i++)
    if (!bz_ints_equal(seen_by_body(flow, i, bz_extents(in.v[i])), bodies->v[0]->ops[i].shape)) return false;
  return (flags_of(in) & NODE_UNSIZED) || !(bodies->v[0]->adapts || bodies->v[bodies->count - 1]->adapts);
}

static Nodes apply_or_retrace(Scope *s, Flow flow, Bodies *bodies, Nodes in) {
  if (bz_failed(s) || suits(flow, bodies, in)) return bz_apply_flow(s, flow, bodies, in);
  int given = flow.kind == FLOW_COND ? in.n : flow.states + flow.slices;
  Partial again[2];
  for (int b = 0; b < bodies->count; b++) again[b] = bz_partial(bodies->v[b], bz_nodes_after(in, given));
  Nodes results =
      bz_trace_flow(s, flow, (Function *[]){&again[0].function, &again[1].function}, bz_first_nodes(in, given));
  return bz_first_nodes(results, flow.result_count);
}

static Nodes rebuild(Scope *s, const Op *op, Nodes in) {
  return apply_or_retrace(s, ATTR(Flow, op), (Bodies *)op->payload, in);
}

/* ---- Tracing ---- */

typedef struct {
  Flow flow;
  int count;
  Region region;
  Node *key; /* Stands for the global random key. */
  Nodes outputs[2], next_key;
  bool draws;
} Tracing;

static Nodes placeholders_for(Scope *s, Trace *trace, Flow flow, Nodes given) {
  Nodes placeholders = bz_nodes(s, given.n);
  for (int i = 0; i < placeholders.n; i++) {
    const Node *x = given.v[i];
    Node *fresh = bz_placeholder(s, trace, x->dtype, seen_by_body(flow, i, bz_extents(x)), NODE_SYMBOLIC);
    placeholders.v[i] = bz_with_twin(s, fresh, seen_by_body(flow, i, bz_twin_extents(x)));
  }
  return placeholders;
}

static void call_bodies(Scope *s, Tracing *t, Trace *trace, Function *const *bodies) {
  Node *real_key = bz_random_state(s);
  Trace *outer = t->region.whole ? bz_enter_branch(trace) : NULL;
  for (int b = 0; b < t->count; b++) {
    bz_set_random_state(s, t->key);
    t->outputs[b] = bz_call(s, bodies[b], t->region.placeholders);
    t->next_key = bz_join(s, NODES(bz_random_state(s)), NO_NODES);
    t->draws |= t->next_key.n && t->next_key.v[0] != t->key;
  }
  if (t->region.whole) bz_enter_branch(outer);
  bz_set_random_state(s, real_key);
}

static bool same_type(const Node *a, const Node *b) {
  return a->dtype == b->dtype && bz_ints_equal(bz_extents(a), bz_extents(b)) &&
         bz_ints_equal(bz_twin_extents(a), bz_twin_extents(b));
}

static void check_outputs(Scope *s, const Tracing *t) {
  bool branches = t->flow.kind == FLOW_COND;
  Nodes got = t->outputs[0], model = branches ? t->outputs[1] : bz_first_nodes(t->region.placeholders, t->flow.states);
  if (branches && got.n != model.n) bz_fail(s, "the branches gave %d and %d arrays", got.n, model.n);
  if (got.n < model.n) bz_fail(s, "the body gave %d arrays for a state of %d", got.n, model.n);
  for (int i = 0; i < MIN(got.n, model.n) && !bz_failed(s); i++) {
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

/* Bodies that draw get a key of their own, so the global one moves on once, whatever they do and whenever they run. */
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
  Bodies *bodies = bz_failed(s) ? NULL : calloc(1, sizeof *bodies);
  if (!bodies) {
    bz_out_of_memory(s);
    return NULL;
  }
  bz_object_init(&bodies->object, free_bodies);
  bodies->count = t->count;
  for (int b = 0; b < t->count; b++) bodies->v[b] = bz_cut_out(s, t->region, inputs, t->outputs[b], verbatim);
  return bodies;
}

Nodes bz_trace_flow(Scope *s, Flow flow, Function *const *functions, Nodes given) {
  check_slices(s, flow, given);
  Trace *trace = bz_trace_begin(s);
  if (!trace) return NO_NODES;
  bool branches = flow.kind == FLOW_COND;
  Tracing t = {flow,
               1 + branches,
               {placeholders_for(s, trace, flow, given), trace->id, .whole = branches},
               .key = bz_placeholder(s, trace, BZ_U32, INTS(2), NODE_SYMBOLIC)};
  t.region.key = t.key;
  call_bodies(s, &t, trace, functions);
  check_outputs(s, &t);

  int key_state = t.draws && !branches ? flow.states++ : -1; /* A loop that draws hands its key from step to step. */
  Node *key = key_for(s, &t);
  if (key_state >= 0) {
    given = inserted(s, given, key_state, NODES(key));
    t.region.placeholders = inserted(s, t.region.placeholders, key_state, NODES(t.key));
    t.outputs[0] = inserted(s, t.outputs[0], key_state, t.next_key);
  }
  flow.result_count = t.outputs[0].n;
  if (flow.kind == FLOW_SCAN)
    t.outputs[0] = bz_join(s, t.outputs[0], bz_first_nodes(t.region.placeholders, flow.states));

  Nodes captures = bz_captures(s, t.region, bz_join(s, t.outputs[0], t.outputs[1]));
  Nodes inputs = bz_join(s, t.region.placeholders, captures), in = bz_join(s, given, captures);
  Bodies *bodies = cut_out_bodies(s, &t, inputs, true);
  if (bodies) bodies->lean = cut_out_bodies(s, &t, inputs, false);
  bz_trace_end(trace);
  for (int i = 0; i < in.n; i++)
    if (in.v[i] == t.key) in.v[i] = key;
  Nodes results = apply_or_retrace(s, flow, bodies, in);
  bz_unref(bodies);
  return key_state < 0 ? results
                       : bz_join(s, bz_first_nodes(results, key_state), bz_nodes_after(results, key_state + 1));
}

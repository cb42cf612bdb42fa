/* The tuple that holds the bodies of a branch or a loop. */
#include "transforms/control/flow.h"

#include "graph/build.h"
#include "graph/open_extents.h"
#include "graph/registry.h"
#include "graph/trace.h"

static Nodes rebuild(Scope *s, const Op *op, Nodes in);

static const TupleRules flow_rules = {bz_flow_jvp, bz_flow_vjp, bz_flow_vmap, .rebuild = rebuild};
static const Prim prim_cond = {.name = "cond", .lowering = LOWER_FLOW, .tuple = &flow_rules};
static const Prim prim_while = {.name = "while_loop", .lowering = LOWER_FLOW, .tuple = &flow_rules};
static const Prim prim_scan = {.name = "scan_loop", .lowering = LOWER_FLOW, .tuple = &flow_rules};

static unsigned flags_of(Nodes list) {
  unsigned flags = 0;
  for (int i = 0; i < list.n; i++) flags |= list.v[i]->flags;
  return flags;
}

/* Only a scan's length may change under a shapeless trace, since no body sees it. */
static void pin_inputs(Scope *s, Flow flow, Nodes in) {
  for (int i = 0; i < in.n; i++)
    for (int axis = bz_is_sliced(flow, i); (in.v[i]->flags & NODE_SHAPELESS) && axis < in.v[i]->rank; axis++)
      bz_pin(s, in.v[i], axis);
}

void bz_check_slices(Scope *s, Flow flow, Nodes in) {
  for (int i = 0; i < flow.slices && !bz_failed(s); i++) {
    const Node *x = in.v[flow.states + i], *first = in.v[flow.states];
    if (x->rank == 0)
      bz_fail(s, "array %d of those to scan is a scalar", i);
    else if (x->extents[0] != first->extents[0] || bz_second_extents(x).v[0] != bz_second_extents(first).v[0])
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
  Nodes second_inputs = bz_nodes(s, in.n);
  for (int i = 0; i < second_inputs.n; i++)
    second_inputs.v[i] = bz_shaped_node(s, &bz_prim_placeholder, in.v[i]->dtype,
                                        bz_seen_by_body(flow, i, bz_second_extents(in.v[i])), NO_NODES, NO_BYTES, NULL);
  Nodes outputs = bz_program_replay(s, body, second_inputs, NULL);
  for (int i = 0; i < MIN(results.n, outputs.n); i++) {
    Shape shape = result_shape(s, flow, i, bz_extents(outputs.v[i]),
                               flow.slices ? bz_second_extents(in.v[flow.states]) : NO_INTS);
    bz_with_second_shape(s, results.v[i], bz_ints(&shape));
  }
}

Nodes bz_apply_flow(Scope *s, Flow flow, Bodies *bodies, Nodes in) {
  static const Prim *const prims[] = {[FLOW_COND] = &prim_cond, [FLOW_WHILE] = &prim_while, [FLOW_SCAN] = &prim_scan};
  bz_check_slices(s, flow, in);
  check_nesting(s, bodies);
  pin_inputs(s, flow, in);
  Node *tuple = bz_shaped_node(s, prims[flow.kind], BZ_BOOL, NO_INTS, in, BYTES_OF(flow), bodies);
  Nodes results = bz_nodes(s, flow.result_count);
  for (int i = 0; i < results.n; i++) {
    const Op *output = &bodies->v[0]->ops[bodies->v[0]->outputs.v[i]];
    Shape shape = result_shape(s, flow, i, output->shape, flow.slices ? bz_extents(in.v[flow.states]) : NO_INTS);
    results.v[i] = bz_result(s, tuple, i, output->dtype, bz_ints(&shape));
  }
  if (!bz_failed(s) && (tuple->flags & NODE_OPEN_EXTENT)) add_twins(s, flow, bodies->v[0], in, results);
  return bz_failed(s) ? NO_NODES : results;
}

/* Whether the bodies can run on these inputs: they must have been traced on the same extents, and any adaptive ops in
 * them must be resolved once the extents are known. */
static bool suits(Flow flow, const Bodies *bodies, Nodes in) {
  for (int i = 0; i < in.n; i++)
    if (!bz_ints_equal(bz_seen_by_body(flow, i, bz_extents(in.v[i])), bodies->v[0]->ops[i].shape)) return false;
  return (flags_of(in) & NODE_OPEN_EXTENT) || !(bodies->v[0]->adapts || bodies->v[bodies->count - 1]->adapts);
}

Nodes bz_apply_or_retrace(Scope *s, Flow flow, Bodies *bodies, Nodes in) {
  if (bz_failed(s) || suits(flow, bodies, in)) return bz_apply_flow(s, flow, bodies, in);
  int given = flow.kind == FLOW_COND ? in.n : flow.states + flow.slices;
  Nodes rest = bz_nodes_after(in, given);
  Partial again[] = {bz_partial(bodies->v[0], rest), bz_partial(bodies->v[bodies->count - 1], rest)};
  Nodes results =
      bz_trace_flow(s, flow, (Function *[]){&again[0].function, &again[1].function}, bz_first_nodes(in, given));
  return bz_first_nodes(results, flow.result_count);
}

static Nodes rebuild(Scope *s, const Op *op, Nodes in) {
  return bz_apply_or_retrace(s, ATTR(Flow, op), (Bodies *)op->payload, in);
}

/* ---- Forms. The exporter stores the bodies, and the importer traces them again. ---- */

static void check_predicate(Scope *s, const Form *f) {
  bz_form_needs(s, f->in.v[0]->dtype == BZ_BOOL && f->in.v[0]->rank == 0, "a bool scalar as its first input");
}

static Node *trace_bodies(Scope *s, Form *f, Flow flow) {
  if (flow.states < 0 || flow.slices < 0 || flow.states > f->in.n - flow.slices)
    bz_fail(s, "cannot take a state of %d and %d arrays to scan from %d inputs", flow.states, flow.slices, f->in.n);
  if (!f->exports && !bz_failed(s)) f->results = bz_trace_flow(s, flow, f->bodies, f->in);
  return NULL;
}

static Node *cond_form(Scope *s, Form *f) {
  check_predicate(s, f);
  return trace_bodies(s, f, (Flow){.kind = FLOW_COND});
}

static Node *while_form(Scope *s, Form *f) {
  int states = bz_form_int(s, f, SAVED(Flow, f).states);
  check_predicate(s, f);
  if (states < 1) bz_fail(s, "needs a state, got %d arrays", states);
  trace_bodies(s, f, (Flow){.kind = FLOW_WHILE, .states = states});
  if (!f->exports && f->results.n != states)
    bz_fail(s, "the body gave %d arrays for a state of %d", f->results.n, states);
  return NULL;
}

static Node *scan_loop_form(Scope *s, Form *f) {
  Flow flow = SAVED(Flow, f);
  flow.kind = FLOW_SCAN;
  FORM_INTS(s, f, &flow.states, &flow.slices, &flow.length);
  flow.reverse = bz_form_flag(s, f, flow.reverse);
  if (flow.length < 0) bz_fail(s, "the length is %d, which is negative", flow.length);
  return trace_bodies(s, f, flow);
}

REGISTER(prim_cond, cond_form, .inputs = 1, .or_more = true, .bodies = 2);
REGISTER(prim_while, while_form, .inputs = 1, .or_more = true, .bodies = 1);
REGISTER(prim_scan, scan_loop_form, .or_more = true, .bodies = 1);

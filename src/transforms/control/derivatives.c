/* The derivatives of branches and loops: each is another of the same kind, whose bodies are derivatives. */
#include "prims/rules.h"
#include "transforms/control/flow.h"

typedef struct {
  Transformed body;
  Nodes derivatives; /* The tangents of the old tuple's inputs, or the cotangents of its results. */
  bool *factored;    /* For each input: whether a step gives the two factors of its cotangent. */
} Derivative;

static Nodes trace_derivatives(Scope *s, Flow flow, const Transformed bodies[2],
                               Nodes (*call)(Scope *, Function *, Nodes), Nodes derivatives, Nodes given) {
  Derivative both[] = {{bodies[0], derivatives, NULL}, {bodies[1], derivatives, NULL}};
  both[0].body.function.call = both[1].body.function.call = call;
  return bz_trace_flow(s, flow, (Function *[]){&both[0].body.function, &both[1].body.function}, given);
}

static Nodes copy_of(Scope *s, Nodes list) { return bz_join(s, list, NO_NODES); }

/* Fills places of `list` from the start of `items`, and gives the items that are left. */
static Nodes fill(Nodes list, int first, int end, Nodes items) {
  for (int i = first; items.v && i < MIN(end, list.n) && i - first < items.n; i++) list.v[i] = items.v[i - first];
  return bz_nodes_after(items, end - first);
}

/* The marked derivatives of the first `end` arrays, with arrays of zeros in place of null. */
static Nodes with_zeros(Scope *s, Nodes derivatives, Nodes arrays, const bool *marks, int end) {
  Nodes all = copy_of(s, derivatives);
  for (int i = 0; i < MIN(end, all.n); i++)
    if (marks[i] && !all.v[i]) all.v[i] = bz_zeros_like(s, arrays.v[i]);
  return bz_marked(s, all, marks, 0, end);
}

/* ---- Forward. The state and the slices are each followed by their tangents. ---- */

static Nodes push_through_body(Scope *s, Function *self, Nodes given) {
  const Derivative *d = (const Derivative *)self;
  int states = d->body.flow.states, sliced = states + d->body.flow.slices;
  Nodes primals = copy_of(s, d->body.in), tangents = copy_of(s, d->derivatives);
  given = bz_fill_marked(tangents, d->body.marked, 0, states, fill(primals, 0, states, given));
  bz_fill_marked(tangents, d->body.marked, states, sliced, fill(primals, states, sliced, given));
  for (int i = 0; i < tangents.n; i++) tangents.v[i] = d->body.marked[i] ? tangents.v[i] : NULL;
  Partial body = bz_partial(d->body.program, NO_NODES);
  Differentiated found = bz_jvp_of_some(s, &body.function, primals, tangents);
  return bz_join(s, bz_first_nodes(found.values, states),
                 bz_marked(s, found.derivatives, d->body.marked_results, 0, d->body.flow.result_count));
}

void bz_flow_jvp(Scope *s, const Site *at, Nodes tangents, Nodes result_tangents) {
  Transformed bodies[2];
  if (!bz_follow_marks(s, at, bz_present(s, tangents), false, bodies)) return;
  Flow old = bodies->flow, flow = old;
  int sliced = old.states + old.slices;
  Nodes state =
      bz_join(s, bz_first_nodes(at->in, old.states), with_zeros(s, tangents, at->in, bodies->marked, old.states));
  Nodes slices = bz_join(s, bz_nodes_at(at->in, old.states, old.slices),
                         bz_marked(s, tangents, bodies->marked, old.states, sliced));
  flow.states = state.n;
  flow.slices = slices.n;
  Nodes given = old.kind == FLOW_COND ? bz_first_nodes(at->in, 1) : bz_join(s, state, slices);
  Nodes results = trace_derivatives(s, flow, bodies, push_through_body, tangents, given);
  bz_fill_marked(result_tangents, bodies->marked_results, 0, old.result_count, bz_nodes_after(results, old.states));
}

/* ---- Reverse. The body is run again, so nothing of it is kept but a scan's residuals. ---- */

static Differentiated pull_through(Scope *s, const Derivative *d, Nodes primals, Nodes cotangents) {
  Partial body = bz_partial(d->body.program, NO_NODES);
  return bz_vjp_of_some(s, &body.function, primals, d->body.marked, cotangents);
}

static Nodes pull_through_branch(Scope *s, Function *self, Nodes predicate) {
  const Derivative *d = (const Derivative *)self;
  return pull_through(s, d, d->body.in, d->derivatives).derivatives;
}

/* Substitutes the `kept` residuals for their recomputed values in the derivatives. The rule of exp reads a step's new
 * state, and that of tanh its operand, so this may save running the body again. */
static Nodes use_residuals(Scope *s, Nodes derivatives, Nodes computed, Nodes kept) {
  Nodes from = bz_nodes(s, kept.n), to = bz_nodes(s, kept.n);
  if (!from.v || !to.v) return NO_NODES;
  from.n = to.n = 0;
  for (int i = 0; i < MIN(computed.n, kept.n); i++) {
    Node *x = computed.v[i];
    bool fresh = x->flags & NODE_SYMBOLIC && x->prim->lowering != LOWER_IDENTITY && x->inputs.n;
    for (int k = 0; k < from.n; k++) fresh &= from.v[k] != x;
    if (fresh) from.v[from.n++] = x, to.v[to.n++] = kept.v[i];
  }
  return from.n ? bz_substitute(s, derivatives, from, to, NO_NODES) : derivatives;
}

/* The cotangent of a matrix of weights is a sum with one product for each step. Stacking the factors makes that one
 * large product, which is far faster. This is worth the memory unless a step's factors are larger than the matrix. */
static bool is_low_rank_product(const Node *x) {
  if (!(x->flags & NODE_SYMBOLIC) || x->prim->lowering != LOWER_ROUTINE || x->prim->routine != ROUTINE_MATMUL ||
      x->rank != 2)
    return false;
  return x->inputs.v[0]->dtype == x->dtype && x->inputs.v[0]->size + x->inputs.v[1]->size <= x->size;
}

static Node *product_of_stacks(Scope *s, Node *left, Node *right) {
  return bz_batched_matmul(s, bz_swapaxes(s, bz_flatten(s, left, 0, 1), 0, 1), bz_flatten(s, right, 0, 1));
}

/* Whether an input is the same at every step, so that its cotangent is a sum over the steps. That holds for a capture,
 * and for a state that the body returns unchanged. */
static bool is_invariant(const Transformed *body, int input) {
  return input < body->flow.states ? body->program->outputs.v[input] == input : !bz_is_sliced(body->flow, input);
}

/* The body of the reverse scan. Below, "old" refers to the forward scan.
 *
 * Its state: the cotangents of the old state, the running totals of the captures' cotangents, and the old state after
 * the step. Its slices: the old state before the step, the residual operands, the old slices, and the cotangents of the
 * stacked outputs. Its stacked outputs: the cotangents of the old slices, and then any factors. */
static Nodes pull_through_step(Scope *s, Function *self, Nodes given) {
  const Derivative *d = (const Derivative *)self;
  const bool *marked = d->body.marked;
  int states = d->body.flow.states, sliced = states + d->body.flow.slices, count = d->body.in.n;
  Nodes primals = copy_of(s, d->body.in), totals = bz_nodes(s, count), cotangents = bz_nodes(s, d->derivatives.n);
  const bool *stacked = bz_present(s, d->derivatives);
  if (bz_failed(s)) return NO_NODES;
  given = bz_fill_marked(totals, marked, sliced, count, bz_fill_marked(cotangents, marked, 0, states, given));
  Nodes kept = bz_first_nodes(given, bz_marked(s, primals, marked, 0, states).n);
  given = fill(primals, 0, states, bz_nodes_after(given, kept.n));
  kept = bz_join(s, kept, bz_first_nodes(given, states));
  given = fill(primals, states, sliced, bz_nodes_after(given, states));
  bz_fill_marked(cotangents, stacked, states, cotangents.n, given);
  for (int i = 0; i < MIN(states, cotangents.n) && i < totals.n; i++)
    if (is_invariant(&d->body, i)) totals.v[i] = cotangents.v[i], cotangents.v[i] = NULL;
  Differentiated step = pull_through(s, d, primals, cotangents);
  Nodes found = bz_nodes(s, count), factors = NO_NODES;
  Nodes operands = bz_nodes_after(step.values, MAX(step.values.n - states, 0));
  Nodes computed = bz_join(s, bz_marked(s, step.values, marked, 0, states), operands);
  bz_fill_marked(found, marked, 0, found.n, use_residuals(s, step.derivatives, computed, kept));
  for (int i = 0; i < MIN(found.n, totals.n) && found.v && totals.v; i++) {
    d->factored[i] = i >= sliced && found.v[i] && is_low_rank_product(found.v[i]);
    if (d->factored[i])
      factors = bz_join(s, factors, NODES(bz_swapaxes(s, found.v[i]->inputs.v[0], 0, 1), found.v[i]->inputs.v[1]));
    found.v[i] = bz_add_or_keep(s, totals.v[i], d->factored[i] ? NULL : found.v[i]);
  }
  Nodes state = bz_join(s, bz_marked(s, found, marked, 0, states), bz_marked(s, found, marked, sliced, count));
  state = bz_join(s, state, bz_marked(s, primals, marked, 0, states));
  return bz_join(s, state, bz_join(s, bz_marked(s, found, marked, states, sliced), factors));
}

static void pull_through_scan(Scope *s, const Site *at, const Transformed bodies[2], Nodes derivatives,
                              Nodes cotangents) {
  Flow old = bodies->flow, flow = old, recording = old;
  const bool *marked = bodies->marked;
  int sliced = old.states + old.slices, count = at->in.n;
  recording.result_count = bodies->program->outputs.n; /* Compile merges this tuple with the old one. */
  Nodes recorded = bz_apply_flow(s, recording, (Bodies *)at->payload, at->in);
  Nodes last = bz_marked(s, recorded, marked, 0, old.states),
        history = bz_nodes_after(recorded, recording.result_count - 2 * old.states);
  Nodes starts = bz_nodes(s, count);
  for (int i = 0; i < starts.n; i++) {
    if (!marked[i] || bz_is_sliced(old, i)) continue;
    Node *start = i < old.states && derivatives.v[i] ? derivatives.v[i] : bz_zeros_like(s, at->in.v[i]);
    starts.v[i] = is_invariant(bodies, i) ? bz_astype(s, start, bz_summing_dtype(start->dtype)) : start;
  }
  Nodes totals = bz_marked(s, starts, marked, sliced, count);
  Nodes state = bz_join(s, bz_marked(s, starts, marked, 0, old.states), bz_join(s, totals, last));
  Nodes slices = bz_join(s, bz_join(s, history, bz_nodes_at(at->in, old.states, old.slices)),
                         bz_marked(s, derivatives, bz_present(s, derivatives), old.states, derivatives.n));
  flow.states = state.n;
  flow.slices = slices.n;
  flow.reverse = !old.reverse;
  Derivative step = {*bodies, derivatives, bz_alloc(s, (size_t)count)};
  step.body.function.call = pull_through_step;
  Nodes results = bz_trace_flow_hoisting(s, flow, (Function *[]){&step.body.function}, bz_join(s, state, slices),
                                         state.n + old.states, old.states);
  results =
      bz_fill_marked(cotangents, marked, sliced, count, bz_fill_marked(cotangents, marked, 0, old.states, results));
  Nodes factors = bz_fill_marked(cotangents, marked, old.states, sliced, bz_nodes_after(results, last.n));
  for (int i = sliced; i < count && factors.n; i++) {
    if (!step.factored[i]) continue;
    cotangents.v[i] = product_of_stacks(s, factors.v[0], factors.v[1]);
    factors = bz_nodes_after(factors, 2);
  }
  for (int i = 0; i < count; i++)
    if (cotangents.v[i]) cotangents.v[i] = bz_astype(s, cotangents.v[i], at->in.v[i]->dtype);
}

void bz_flow_vjp(Scope *s, const Site *at, Nodes result_cotangents, Nodes cotangents) {
  Transformed bodies[2];
  if (!bz_follow_marks(s, at, at->varies, false, bodies)) return;
  Nodes derivatives = copy_of(s, result_cotangents);
  bool reached = false;
  for (int i = 0; i < derivatives.n; i++) {
    if (!bodies->marked_results[i]) derivatives.v[i] = NULL;
    reached |= derivatives.v[i] != NULL;
  }
  if (!reached) return;
  if (bodies->flow.kind == FLOW_WHILE) {
    bz_fail(s, "while_loop has no reverse derivative, since its length is unknown: use scan, or jvp");
  } else if (bodies->flow.kind == FLOW_SCAN) {
    pull_through_scan(s, at, bodies, derivatives, cotangents);
  } else {
    Nodes found =
        trace_derivatives(s, bodies->flow, bodies, pull_through_branch, derivatives, bz_first_nodes(at->in, 1));
    bz_fill_marked(cotangents, bodies->marked, 0, cotangents.n, found);
  }
}

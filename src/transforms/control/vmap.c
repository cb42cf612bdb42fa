/* vmap of branches and loops.
 *
 * Where members of the batch disagree about a predicate, the body runs for them all. A member that should not run it is
 * given the inputs of one that should, so that it cannot meet a bad index, an endless loop or a NaN of its own. */
#include "prims/rules.h"
#include "transforms/control/flow.h"

typedef struct {
  Transformed body; /* Its inputs have the batch, where they are marked. */
  int size;
  Node *chosen; /* For a branch: which members take it. */
} Batched;

static Nodes run_batch(Scope *s, const Batched *b, Nodes in) {
  int outputs = b->body.program->outputs.n, *axes = bz_alloc(s, (size_t)(in.n + outputs) * sizeof(int));
  if (bz_failed(s)) return NO_NODES;
  for (int i = 0; i < in.n; i++) axes[i] = b->body.marked[i] ? 0 : NOT_MAPPED;
  for (int i = 0; i < outputs; i++) axes[in.n + i] = b->body.marked_results[i] ? 0 : NOT_MAPPED;
  Partial body = bz_partial(b->body.program, NO_NODES);
  Traced traced = bz_vmap_trace(s, &body.function, in, (Ints){axes, in.n});
  return bz_first_nodes(bz_vmap_replace(s, in, traced, (Ints){axes, in.n}, (Ints){axes + in.n, outputs}),
                        b->body.flow.result_count);
}

static Nodes with_captures(Scope *s, const Batched *b, Nodes given) {
  return bz_join(s, given, bz_nodes_after(b->body.in, given.n));
}

static Nodes run_all(Scope *s, Function *self, Nodes given) {
  return run_batch(s, (const Batched *)self, with_captures(s, (const Batched *)self, given));
}

/* ---- Members that disagree ---- */

static Node *any_of(Scope *s, Node *chosen) { return bz_any(s, chosen, INTS(0), DROP_DIMS); }

static Node *choose(Scope *s, Node *chosen, Node *a, Node *b) {
  return bz_where(s, bz_align_batch(s, chosen, a->rank - 1), a, b);
}

static Nodes run_chosen(Scope *s, const Batched *b, Node *chosen, Nodes in) {
  Node *first = b->size ? bz_arg_reduce(s, COMBINE_MAX, chosen, 0, KEEP_DIMS) : NULL;
  for (int i = 0; first && i < in.n; i++)
    if (b->body.marked[i]) in.v[i] = choose(s, chosen, in.v[i], bz_take(s, bz_stop_gradient(s, in.v[i]), first, 0));
  return run_batch(s, b, in);
}

static Nodes take_branch(Scope *s, Function *self, Nodes any) {
  const Batched *b = (const Batched *)self;
  return run_chosen(s, b, b->chosen, with_captures(s, b, NO_NODES));
}

static Nodes skip_branch(Scope *s, Function *self, Nodes any) {
  const Batched *b = (const Batched *)self;
  Nodes zeros = bz_nodes(s, b->body.flow.result_count);
  for (int i = 0; i < zeros.n; i++) {
    const Op *output = &b->body.program->ops[b->body.program->outputs.v[i]];
    Node *member = bz_broadcast_to(s, bz_scalar(s, output->dtype, 0), output->shape);
    zeros.v[i] = bz_repeat_for_batch(s, member, b->size);
  }
  return zeros;
}

static Nodes split_cond(Scope *s, Batched both[2]) {
  Node *predicate = both->body.in.v[0];
  Nodes sides[2];
  for (int side = 0; side < 2; side++) {
    Batched take = both[side];
    take.chosen = side ? bz_logical_not(s, predicate) : predicate;
    Batched skip = take;
    take.body.function.call = take_branch;
    skip.body.function.call = skip_branch;
    sides[side] = bz_trace_flow(s, take.body.flow, (Function *[]){&take.body.function, &skip.body.function},
                                NODES(any_of(s, take.chosen)));
  }
  for (int i = 0; i < sides[1].n; i++) sides[1].v[i] = choose(s, predicate, sides[0].v[i], sides[1].v[i]);
  return sides[1];
}

/* The body of a while loop whose members end at different times. Its first state says whether any member goes on. */
static Nodes step_those_left(Scope *s, Function *self, Nodes given) {
  const Batched *b = (const Batched *)self;
  Nodes state = {given.v + 1, given.n - 1};
  Nodes next = run_chosen(s, b, state.v[0], with_captures(s, b, state));
  for (int i = 0; i < next.n; i++) next.v[i] = choose(s, state.v[0], next.v[i], state.v[i]);
  return next.n ? bz_join(s, NODES(any_of(s, next.v[0])), next) : NO_NODES;
}

static Nodes split_while(Scope *s, Batched *b) {
  Flow flow = b->body.flow;
  Nodes state = bz_first_nodes(b->body.in, flow.states++);
  b->body.function.call = step_those_left;
  Nodes given = bz_join(s, NODES(any_of(s, state.v[0])), state);
  return bz_nodes_after(bz_trace_flow(s, flow, (Function *[]){&b->body.function}, given), 1);
}

/* ---- The rule ---- */

/* Gives each marked input its batch: on axis 0, or for a sliced input on axis 1, after the steps. */
static Nodes batched_inputs(Scope *s, const Site *at, Nodes batched, const Transformed *body) {
  Nodes in = bz_join(s, at->in, NO_NODES);
  for (int i = 0; i < in.n; i++) {
    if (!body->marked[i]) continue;
    in.v[i] = bz_batched_input(s, at, batched.v, i);
    if (bz_is_sliced(body->flow, i)) in.v[i] = bz_swapaxes(s, in.v[i], 0, 1);
  }
  return in;
}

/* Once members disagree, every result differs between them. */
static bool mark_for_disagreement(Scope *s, const Site *at, Transformed bodies[2]) {
  bool *marked = bz_alloc(s, (size_t)at->in.n), *all = bz_alloc(s, (size_t)bodies->flow.result_count);
  if (bz_failed(s)) return false;
  for (int i = 0; i < at->in.n; i++) marked[i] = bodies->marked[i] || i < bodies->flow.states;
  memset(all, true, (size_t)bodies->flow.result_count);
  for (int b = 0; b < 2; b++) {
    bodies[b].marked = marked;
    bodies[b].marked_results = all;
  }
  return true;
}

void bz_flow_vmap(Scope *s, const Site *at, Nodes batched, Nodes results) {
  Transformed bodies[2];
  if (!bz_follow_marks(s, at, bz_present(s, batched), true, bodies)) return;
  Flow flow = bodies->flow;
  bool disagree = flow.kind != FLOW_SCAN && bodies->marked[0];
  if (disagree && !mark_for_disagreement(s, at, bodies)) return;
  Nodes in = batched_inputs(s, at, batched, bodies), found;
  Batched both[2];
  for (int b = 0; b < 2; b++) {
    both[b] = (Batched){bodies[b], bz_batch_size(s, at, batched.v), NULL};
    both[b].body.in = in;
    both[b].body.function.call = run_all;
  }
  if (bz_failed(s)) return;
  if (disagree)
    found = flow.kind == FLOW_COND ? split_cond(s, both) : split_while(s, both);
  else
    found = bz_trace_flow(s, flow, (Function *[]){&both[0].body.function, &both[1].body.function},
                          bz_first_nodes(in, flow.kind == FLOW_COND ? 1 : flow.states + flow.slices));
  for (int i = 0; i < found.n; i++) {
    bool stacked = flow.kind == FLOW_SCAN && i >= flow.states;
    if (!bodies->marked_results[i]) /* The old result cannot stay, since its tuple has mapped inputs. */
      results.v[i] = bz_repeat_for_batch(s, found.v[i], both->size);
    else
      results.v[i] = stacked ? bz_swapaxes(s, found.v[i], 0, 1) : found.v[i];
  }
}

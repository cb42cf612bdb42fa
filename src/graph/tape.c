#include "graph/tape.h"

#include "base/lock.h"
#include "graph/trace.h"

typedef struct {
  Node *node;
  int *inputs; /* The places of those visited so far. */
  int visited, count;
} Frame;

typedef struct {
  Arena *arena;
  Walk walk;
  Nodes outputs;
  int *places; /* Of the outputs. */
  LIST(TapeEntry) entries;
  LIST(Frame) stack;
  bool on_gpu;
} Walker;

static bool goes_through(Walk walk, const Node *x) {
  if (walk.trace) return x->newest_trace >= walk.trace && bz_is_traced(x) && x->inputs.n > 0;
  return bz_state(x) == NODE_LAZY && !(walk.skips_listed && x->edges);
}

static Node *input_of(Walk walk, const Node *x, int i) {
  Node *input = x->inputs.v[i];
  if (!walk.skip_tuples || x->prim->lowering != LOWER_RESULT) return input;
  if (input->results.n && !walk.trace) return input->results.v[ATTR(int, x)];
  if (input->prim->lowering != LOWER_FORWARD) return input;
  return input->inputs.v[bz_forwarded_input(input, input->inputs.n, ATTR(int, x))];
}

static void append_leaf(Walker *w, Node *x) {
  *PUSH(w->arena, w->entries) = (TapeEntry){{.prim = &bz_prim_data, .dtype = x->dtype, .shape = bz_extents(x)}, x};
  x->mark = w->entries.n;
  if (bz_is_ready(x)) bz_prefetch_bytes(x->buffer, sizeof(Buffer));
}

static void append_op(Walker *w, Frame frame) {
  Node *x = frame.node;
  Op op = {x->prim, x->attr, x->dtype, bz_extents(x), {frame.inputs, frame.count}, x->payload};
  *PUSH(w->arena, w->entries) = (TapeEntry){op, x};
  w->on_gpu |= x->on_gpu;
  x->mark = w->entries.n;
}

static void enter(Walker *w, Node *x) {
  if (goes_through(w->walk, x)) {
    for (int i = 0; i < x->inputs.n; i++) bz_prefetch_node(x->inputs.v[i]);
    int *inputs = ARENA_NEW(w->arena, int, x->inputs.n);
    *PUSH(w->arena, w->stack) = (Frame){x, inputs, 0, x->inputs.n};
  } else {
    append_leaf(w, x);
  }
}

static int visit(Walker *w, Node *output) {
  if (!output->mark) enter(w, output);
  while (w->stack.n) {
    Frame *top = &w->stack.v[w->stack.n - 1];
    if (top->visited == top->count) {
      append_op(w, w->stack.v[--w->stack.n]);
      continue;
    }
    Node *input = input_of(w->walk, top->node, top->visited);
    if (input->mark)
      top->inputs[top->visited++] = input->mark - 1;
    else
      enter(w, input);
  }
  return output->mark - 1;
}

static void visit_all(void *walker) {
  Walker *w = walker;
  w->places = ARENA_NEW(w->arena, int, w->outputs.n);
  for (int i = 0; i < w->walk.ends.n; i++) append_leaf(w, w->walk.ends.v[i]);
  /* An update goes after the other outputs, which may read the old value, so that it can be done in place. */
  for (int late = 0; late < 2; late++)
    for (int i = 0; i < w->outputs.n; i++)
      if (w->outputs.v[i]->prim->updates == late) w->places[i] = visit(w, w->outputs.v[i]);
}

bool bz_tape_record(Tape *tape, Arena *arena, Nodes outputs, Walk walk) {
  Walker w = {.arena = arena, .walk = walk, .outputs = outputs};
  bool complete = bz_arena_try(arena, NULL, visit_all, &w);
  *tape = complete ? (Tape){w.entries.v, w.entries.n, {w.places, outputs.n}, w.on_gpu} : (Tape){0};
  for (int i = 0; i < w.entries.n; i++) w.entries.v[i].node->mark = 0;
  for (int i = 0; i < tape->n; i++) {
    bz_retain(tape->v[i].node);
    bz_ref(tape->v[i].op.payload);
  }
  return complete;
}

void bz_tape_release(Tape *tape) {
  for (int i = 0; i < tape->n; i++) {
    bz_unref(tape->v[i].op.payload);
    bz_release(tape->v[i].node);
  }
  *tape = (Tape){0};
}

void bz_spread_errors(const Tape *tape, Error **errors) {
  for (int i = 0; i < tape->n; i++) {
    const TapeEntry *entry = &tape->v[i];
    if (!errors[i] && entry->op.prim->lowering == LOWER_LEAF && bz_state(entry->node) == NODE_FAILED)
      errors[i] = bz_ref(entry->node->error);
    Error *cause = NULL;
    for (int k = 0; k < entry->op.inputs.n && !cause; k++) cause = bz_ref(errors[entry->op.inputs.v[k]]);
    if (!cause) continue;
    bz_unref(errors[i]);
    errors[i] = cause;
  }
}

Tape bz_tape(Scope *s, Nodes outputs, Walk walk) {
  Tape tape = {0};
  if (bz_failed(s)) return tape;
  bz_lock(LOCK_GRAPH);
  bool complete = bz_tape_record(&tape, &s->arena, outputs, walk);
  bz_unlock(LOCK_GRAPH);
  if (!complete) bz_out_of_memory(s);
  for (int i = 0; i < tape.n; i++) {
    bz_unref(tape.v[i].op.payload);
    bz_own(s, tape.v[i].node);
  }
  s->on_gpu |= tape.on_gpu;
  return bz_failed(s) ? (Tape){0} : tape;
}

Site bz_site(Scope *s, const Tape *tape, int i) {
  const Op *op = &tape->v[i].op;
  Nodes in = bz_nodes(s, op->inputs.n);
  for (int k = 0; k < in.n; k++) in.v[k] = tape->v[op->inputs.v[k]].node;
  return (Site){tape->v[i].node, in, op->payload, NULL};
}

Nodes bz_inputs_in(Scope *s, const Tape *tape, int i, Node *const *per_entry) {
  Ints inputs = tape->v[i].op.inputs;
  Nodes items = bz_nodes(s, inputs.n);
  for (int k = 0; k < items.n; k++) items.v[k] = per_entry[inputs.v[k]];
  return items;
}

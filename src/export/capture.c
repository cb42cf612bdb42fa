/* Traces a function into a signature.
 *
 * It reads the trace's own graph. The program that compile makes of that has lost what only derivatives need, such as
 * stop_gradient and the rules of the factorisations, and an imported function can still be differentiated. */
#include "export/capture.h"

#include "graph/flow.h"
#include "graph/random_state.h"
#include "transforms/compile/record.h"
#include "transforms/custom.h"

/* An element op's special cases are saved as the op whose name they share. */
static bool stands_for(const Prim *known, const Prim *prim) {
  return known == prim || (prim->lowering == LOWER_ELEMENT && strcmp(known->name, prim->name) == 0);
}

static const Registered *entry_for(const Prim *prim) {
  Registry registry = bz_registry();
  for (int i = 0; i < registry.n; i++)
    if (stands_for(registry.v[i]->prim, prim)) return registry.v[i];
  return NULL;
}

static Lowering lowering_at(const Capture *c, int i) { return c->tape.v[i].op.prim->lowering; }
static bool is_tuple(const Capture *c, int i) { return c->tape.v[i].op.prim->tuple != NULL; }
static uint32_t all_axes_of(const Node *x) { return (uint32_t)(((uint64_t)1 << x->rank) - 1); }

/* ---- Choosing what to store ---- */

static bool has_derivative_rules(const Op *op) {
  CustomCall call = bz_custom_call(op);
  return call.argument_count && (call.has_vjp || call.has_jvp);
}

/* The custom functions within another are left out, so the rules of a nest are not traced once for each path in it. */
static void find_derived(Capture *c, Ints outputs) {
  for (int i = 0; i < outputs.n; i++) c->notes[outputs.v[i]].derived = true;
  for (int i = c->tape.n - 1; i >= 0; i--) {
    const Op *op = &c->tape.v[i].op;
    int count = op->inputs.n - (has_derivative_rules(op) ? ATTR(int, op) : 0);
    for (int k = 0; c->notes[i].derived && k < count; k++) c->notes[op->inputs.v[k]].derived = true;
  }
}

/* A checkpoint is dropped, as is a custom function whose rules no derivative can ask for. Each of its results then
 * stands for the value that it forwards. */
static int source_of(const Capture *c, int i) {
  const Op *op = &c->tape.v[i].op;
  if (op->prim->lowering != LOWER_RESULT) return i;
  const TapeEntry *tuple = &c->tape.v[op->inputs.v[0]];
  const Note *note = &c->notes[op->inputs.v[0]];
  if (!note->op || !note->op->has_rules || (note->derived && has_derivative_rules(&tuple->op))) return i;
  int held = tuple->op.inputs.v[bz_forwarded_input(tuple->node, tuple->op.inputs.n, ATTR(int, op))];
  return c->notes[held].source;
}

/* Dropping the pins that follow from others also drops those on the inner parts of an op that is stored whole. */
static void settle(Capture *c, int i) {
  const TapeEntry *entry = &c->tape.v[i];
  Note *note = &c->notes[i];
  bool follows = entry->op.inputs.n > 0;
  for (int k = 0; k < entry->op.inputs.n; k++) follows &= c->notes[entry->op.inputs.v[k]].settled;
  if (follows) note->pinned = 0;
  bool all_pinned = !is_tuple(c, i) && note->pinned == all_axes_of(entry->node);
  note->settled = follows || all_pinned || !(entry->node->flags & NODE_OPEN);
  c->notes[note->source].pinned |= note->pinned;
}

static Ints stored_inputs(const Capture *c, int i) {
  const Registered *op = c->notes[i].op;
  Ints all = c->tape.v[i].op.inputs;
  return op && op->form && !op->or_more ? bz_sublist(all, 0, op->inputs) : all;
}

static Note *source_note(const Capture *c, int i) { return &c->notes[c->notes[i].source]; }

static void find_live(Capture *c, Ints outputs) {
  for (int i = 0; i < c->tape.n; i++) {
    c->notes[i].op = entry_for(c->tape.v[i].op.prim);
    c->notes[i].source = source_of(c, i);
    c->notes[i].value = -1;
    settle(c, i);
  }
  for (int i = 0; i < outputs.n; i++) source_note(c, outputs.v[i])->live = true;
  for (int i = c->tape.n - 1; i >= 0; i--) {
    Note *note = &c->notes[i];
    note->live |= note->pinned && note->source == i;
    Ints inputs = note->live ? stored_inputs(c, i) : NO_INTS;
    for (int k = 0; k < inputs.n; k++) source_note(c, inputs.v[k])->live = true;
  }
}

/* ---- Storing it ---- */

static int add_value(Capture *c, const Node *x) {
  c->t->types[c->t->value_count] = (Type){bz_extents(x), x->dtype, 0};
  return c->t->value_count++;
}

static Ints values_of(Capture *c, Ints entries) {
  int *values = bz_alloc(c->s, (size_t)entries.n * sizeof(int));
  for (int i = 0; values && i < entries.n; i++) values[i] = source_note(c, entries.v[i])->value;
  return (Ints){values, values ? entries.n : 0};
}

static Signature *capture_bodies(const Capture *c, int i);

static Nodes results_of_tuple(Scope *s, const Op *op, Nodes in) {
  int count = ATTR(int, op);
  return op->prim->lowering == LOWER_FLOW ? op->prim->tuple->rebuild(s, op, in) : bz_nodes_after(in, in.n - count);
}

static void add_step(Capture *c, int i) {
  Scope *s = c->s;
  const Op *op = &c->tape.v[i].op;
  const Registered *entry = c->notes[i].op;
  if (!entry || !entry->form) {
    bz_fail(s, "cannot export the op %s: %s", op->prim->name, entry ? entry->unsaved : "it is not registered");
    return;
  }
  Ints inputs = stored_inputs(c, i);
  Nodes all = bz_site(s, &c->tape, i).in;
  if (bz_failed(s)) return;
  Form form = {op->prim, {all.v, inputs.n}, op->dtype, .exports = true, .attr = op->attr};
  entry->form(s, &form);
  double *numbers = bz_alloc(s, (size_t)form.count * sizeof(double));
  if (numbers) memcpy(numbers, form.numbers, (size_t)form.count * sizeof(double));
  Step *step = &c->t->steps[c->t->step_count++];
  *step = (Step){entry, values_of(c, inputs), numbers, form.count, .bodies = capture_bodies(c, i)};
  if (entry->has_rules) bz_capture_rules(c, i, step);
  c->notes[i].value = c->t->value_count;
  Nodes results = is_tuple(c, i) ? results_of_tuple(s, op, all) : (Nodes){&c->tape.v[i].node, 1};
  for (int k = 0; k < results.n; k++) add_value(c, results.v[k]);
}

static void add_entries(Capture *c, Ints arguments) {
  Signature *t = c->t;
  Nodes constants = bz_nodes(c->s, c->tape.n);
  size_t most_values = 0;
  for (int i = 0; i < c->tape.n; i++) most_values += is_tuple(c, i) ? ATTR(int, &c->tape.v[i].op) : 1;
  t->types = bz_alloc(c->s, most_values * sizeof *t->types);
  t->steps = bz_alloc(c->s, (size_t)c->tape.n * sizeof *t->steps);
  if (!constants.v || bz_failed(c->s)) return;
  for (int i = 0; i < arguments.n; i++) c->notes[arguments.v[i]].value = add_value(c, c->tape.v[arguments.v[i]].node);
  t->constants.v = constants.v;
  for (int i = 0; i < c->tape.n; i++)
    if (c->notes[i].live && c->notes[i].value < 0 && lowering_at(c, i) == LOWER_LEAF)
      c->notes[i].value = add_value(c, constants.v[t->constants.n++] = c->tape.v[i].node);
  for (int i = 0; i < c->tape.n && !bz_failed(c->s); i++) {
    const Op *op = &c->tape.v[i].op;
    Note *note = &c->notes[i];
    if (!note->live) continue;
    if (op->prim->lowering == LOWER_RESULT)
      note->value = c->notes[op->inputs.v[0]].value + ATTR(int, op);
    else if (note->value < 0)
      add_step(c, i);
    if (!bz_failed(c->s)) t->types[note->value].fixed |= note->pinned;
  }
  for (int i = 0; c->fixes_arguments && i < t->argument_count; i++)
    t->types[i].fixed = all_axes_of(c->tape.v[arguments.v[i]].node);
}

/* ---- Bodies. Each is replayed on placeholders, and then read as any graph is. ---- */

Capture bz_inner_capture(const Capture *c, Signature *t) {
  if (c->depth == DEEPEST_NESTING) bz_fail(c->s, "bodies and rules may nest at most %d deep", DEEPEST_NESTING);
  return (Capture){c->s, c->trace, .depth = c->depth + 1, .order = c->order, .t = t};
}

/* A scan's body has further outputs, which only derivatives ask for. */
static void capture_body(Capture *c, const Program *body, int result_count, bool derived) {
  Scope *s = c->s;
  Trace *trace = bz_trace_begin(s);
  Nodes inputs = bz_nodes(s, body->input_count);
  for (int i = 0; i < inputs.n; i++) inputs.v[i] = bz_placeholder(s, trace, body->ops[i].dtype, body->ops[i].shape, 0);
  Nodes outputs = bz_program_replay(s, body, inputs, NULL);
  outputs.n = MIN(outputs.n, result_count);
  c->tape = bz_tape(s, outputs, (Walk){.trace = trace ? trace->id : 0, .ends = inputs});
  c->notes = bz_alloc(s, (size_t)c->tape.n * sizeof *c->notes);
  int *places = bz_alloc(s, (size_t)inputs.n * sizeof *places);
  if (!bz_failed(s)) {
    for (int i = 0; i < inputs.n; i++) places[i] = i;
    c->t->argument_count = inputs.n;
    if (derived) find_derived(c, c->tape.outputs);
    find_live(c, c->tape.outputs);
    add_entries(c, (Ints){places, inputs.n});
    c->t->outputs = values_of(c, c->tape.outputs);
  }
  if (c->t->constants.n) bz_fail(s, "cannot export a body that holds an array");
  bz_trace_end(trace);
}

static Signature *capture_bodies(const Capture *c, int i) {
  Scope *s = c->s;
  const Op *op = &c->tape.v[i].op;
  if (op->prim->lowering != LOWER_FLOW) return NULL;
  const Bodies *bodies = (const Bodies *)op->payload;
  Signature *all = bz_alloc(s, (size_t)bodies->count * sizeof *all);
  for (int b = 0; b < bodies->count && !bz_failed(s); b++) {
    Capture inner = bz_inner_capture(c, &all[b]);
    capture_body(&inner, bodies->v[b], bz_result_count(op), c->notes[i].derived);
  }
  return all;
}

/* ---- Functions ---- */

Nodes bz_pinned_nodes(Scope *s, Run run) {
  Nodes pinned = bz_nodes(s, run.pin_count);
  for (int i = 0; i < pinned.n; i++) pinned.v[i] = run.pins[i].node;
  return pinned;
}

/* The tape's outputs are the arguments, the key, the function's outputs, the next key, and the node of each pin. */
void bz_capture_run(Capture *c, Run run) {
  Scope *s = c->s;
  int count = c->t->argument_count = run.arguments.n;
  Nodes ends = bz_join(s, bz_join(s, run.arguments, NODES(run.key)), bz_join(s, run.outputs, NODES(run.next_key)));
  c->tape = bz_tape(s, bz_join(s, ends, bz_pinned_nodes(s, run)), (Walk){.trace = c->trace->id, .ends = run.arguments});
  c->notes = bz_alloc(s, (size_t)c->tape.n * sizeof *c->notes);
  if (bz_failed(s)) return;
  Ints places = c->tape.outputs;
  for (int i = 0; i < run.pin_count; i++) c->notes[places.v[ends.n + i]].pinned |= 1u << run.pins[i].axis;
  Ints results = bz_sublist(places, count + 1, ends.n - (run.next_key == run.key));
  find_derived(c, results);
  find_live(c, results);
  c->t->draws = run.next_key != run.key || c->notes[places.v[count]].live;
  add_entries(c, bz_sublist(places, 0, bz_first_constant(c->t)));
  c->t->outputs = values_of(c, bz_sublist(places, count + 1, ends.n - !c->t->draws));
}

typedef struct {
  Function function;
  Function *inner;
  Capture capture;
} Reading;

static Nodes call_and_read(Scope *s, Function *self, Nodes arguments) {
  Reading *reading = (Reading *)self;
  Node *key = bz_random_state(s);
  Nodes outputs = bz_call(s, reading->inner, arguments);
  Node *next_key = bz_random_state(s);
  if (bz_failed(s)) return NO_NODES;
  Trace *trace = reading->capture.trace = key->trace;
  bz_capture_run(&reading->capture, (Run){arguments, outputs, key, next_key, trace->pins, trace->pin_count});
  return outputs;
}

/* bz_record makes the placeholders, swaps the global key for one, and refuses a function that captures an argument. */
Signature *bz_capture(Scope *s, Function *f, Call call, bool shapeless) {
  Signature *t = bz_alloc(s, sizeof *t);
  if (bz_failed(s)) return NULL;
  *t = (Signature){.keywords = call.keywords, .keyword_count = call.keyword_count};
  Reading reading = {{.call = call_and_read}, f, {s, .fixes_arguments = !shapeless, .t = t}};
  bz_unref(bz_record(s, &reading.function, call.arrays, shapeless, COMPILE_NO_SIMPLIFY, NULL));
  return bz_failed(s) ? NULL : t;
}

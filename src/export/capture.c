/* Traces a function into a signature.
 *
 * The signature is made from the traced graph, and not from the program that compile makes of it. An imported function
 * can still be differentiated, and the program has lost what only derivatives need, such as stop_gradient and the rules
 * of the factorizations. */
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

/* Marks the entries that a derivative may pass through. The inside of a custom function with rules is not marked, so
 * the rules of nested functions are not traced once for each path through them. */
static void find_differentiable(Capture *c, Ints outputs) {
  for (int i = 0; i < outputs.n; i++) c->infos[outputs.v[i]].differentiable = true;
  for (int i = c->tape.n - 1; i >= 0; i--) {
    const Op *op = &c->tape.v[i].op;
    int count = op->inputs.n - (has_derivative_rules(op) ? ATTR(int, op) : 0);
    for (int k = 0; c->infos[i].differentiable && k < count; k++) c->infos[op->inputs.v[k]].differentiable = true;
  }
}

/* A checkpoint is dropped, as is a custom function whose rules no derivative can ask for. Each of its results then
 * stands for the value that it forwards. */
static int source_of(const Capture *c, int i) {
  const Op *op = &c->tape.v[i].op;
  if (op->prim->lowering != LOWER_RESULT) return i;
  const TapeEntry *tuple = &c->tape.v[op->inputs.v[0]];
  const EntryInfo *info = &c->infos[op->inputs.v[0]];
  if (!info->op || !info->op->has_rules || (info->differentiable && has_derivative_rules(&tuple->op))) return i;
  int held = tuple->op.inputs.v[bz_forwarded_input(tuple->node, tuple->op.inputs.n, ATTR(int, op))];
  return c->infos[held].source;
}

/* Drops an entry's pins if its extents follow from earlier pins. That also drops the pins on the inner nodes of an op
 * that is stored whole. */
static void settle(Capture *c, int i) {
  const TapeEntry *entry = &c->tape.v[i];
  EntryInfo *info = &c->infos[i];
  bool follows = entry->op.inputs.n > 0;
  for (int k = 0; k < entry->op.inputs.n; k++) follows &= c->infos[entry->op.inputs.v[k]].settled;
  if (follows) info->pinned = 0;
  bool all_pinned = !is_tuple(c, i) && info->pinned == all_axes_of(entry->node);
  info->settled = follows || all_pinned || !(entry->node->flags & NODE_SHAPELESS);
  c->infos[info->source].pinned |= info->pinned;
}

static Ints stored_inputs(const Capture *c, int i) {
  const Registered *op = c->infos[i].op;
  Ints all = c->tape.v[i].op.inputs;
  return op && op->form && !op->or_more ? bz_sublist(all, 0, op->inputs) : all;
}

static EntryInfo *source_info(const Capture *c, int i) { return &c->infos[c->infos[i].source]; }

static void find_live(Capture *c, Ints outputs) {
  for (int i = 0; i < c->tape.n; i++) {
    c->infos[i].op = entry_for(c->tape.v[i].op.prim);
    c->infos[i].source = source_of(c, i);
    c->infos[i].value = -1;
    settle(c, i);
  }
  for (int i = 0; i < outputs.n; i++) source_info(c, outputs.v[i])->live = true;
  for (int i = c->tape.n - 1; i >= 0; i--) {
    EntryInfo *info = &c->infos[i];
    info->live |= info->pinned && info->source == i;
    Ints inputs = info->live ? stored_inputs(c, i) : NO_INTS;
    for (int k = 0; k < inputs.n; k++) source_info(c, inputs.v[k])->live = true;
  }
}

/* ---- Storing values and ops ---- */

static int add_value(Capture *c, const Node *x) {
  c->t->types[c->t->value_count] = (ValueType){bz_extents(x), x->dtype, 0};
  return c->t->value_count++;
}

static Ints values_of(Capture *c, Ints entries) {
  int *values = bz_alloc(c->s, (size_t)entries.n * sizeof(int));
  for (int i = 0; values && i < entries.n; i++) values[i] = source_info(c, entries.v[i])->value;
  return (Ints){values, values ? entries.n : 0};
}

static Signature *capture_bodies(const Capture *c, int i);

static Nodes results_of_tuple(Scope *s, const Op *op, Nodes in) {
  int count = ATTR(int, op);
  return op->prim->lowering == LOWER_FLOW ? op->prim->tuple->rebuild(s, op, in) : bz_nodes_after(in, in.n - count);
}

static void add_op(Capture *c, int i) {
  Scope *s = c->s;
  const Op *op = &c->tape.v[i].op;
  const Registered *entry = c->infos[i].op;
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
  StoredOp *stored = &c->t->ops[c->t->op_count++];
  *stored = (StoredOp){entry, values_of(c, inputs), numbers, form.count, .bodies = capture_bodies(c, i)};
  if (entry->has_rules) bz_capture_rules(c, i, stored);
  c->infos[i].value = c->t->value_count;
  Nodes results = is_tuple(c, i) ? results_of_tuple(s, op, all) : (Nodes){&c->tape.v[i].node, 1};
  for (int k = 0; k < results.n; k++) add_value(c, results.v[k]);
}

static void add_entries(Capture *c, Ints arguments) {
  Signature *t = c->t;
  Nodes constants = bz_nodes(c->s, c->tape.n);
  size_t most_values = 0;
  for (int i = 0; i < c->tape.n; i++) most_values += is_tuple(c, i) ? ATTR(int, &c->tape.v[i].op) : 1;
  t->types = bz_alloc(c->s, most_values * sizeof *t->types);
  t->ops = bz_alloc(c->s, (size_t)c->tape.n * sizeof *t->ops);
  if (!constants.v || bz_failed(c->s)) return;
  for (int i = 0; i < arguments.n; i++) c->infos[arguments.v[i]].value = add_value(c, c->tape.v[arguments.v[i]].node);
  t->constants.v = constants.v;
  for (int i = 0; i < c->tape.n; i++)
    if (c->infos[i].live && c->infos[i].value < 0 && lowering_at(c, i) == LOWER_LEAF)
      c->infos[i].value = add_value(c, constants.v[t->constants.n++] = c->tape.v[i].node);
  for (int i = 0; i < c->tape.n && !bz_failed(c->s); i++) {
    const Op *op = &c->tape.v[i].op;
    EntryInfo *info = &c->infos[i];
    if (!info->live) continue;
    if (op->prim->lowering == LOWER_RESULT)
      info->value = c->infos[op->inputs.v[0]].value + ATTR(int, op);
    else if (info->value < 0)
      add_op(c, i);
    if (!bz_failed(c->s)) t->types[info->value].fixed |= info->pinned;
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
static void capture_body(Capture *c, const Program *body, int result_count, bool differentiable) {
  Scope *s = c->s;
  Trace *trace = bz_trace_begin(s);
  Nodes inputs = bz_nodes(s, body->input_count);
  for (int i = 0; i < inputs.n; i++) inputs.v[i] = bz_placeholder(s, trace, body->ops[i].dtype, body->ops[i].shape, 0);
  Nodes outputs = bz_program_replay(s, body, inputs, NULL);
  outputs.n = MIN(outputs.n, result_count);
  c->tape = bz_tape(s, outputs, (Walk){.trace = trace ? trace->id : 0, .ends = inputs});
  c->infos = bz_alloc(s, (size_t)c->tape.n * sizeof *c->infos);
  int *places = bz_alloc(s, (size_t)inputs.n * sizeof *places);
  if (!bz_failed(s)) {
    for (int i = 0; i < inputs.n; i++) places[i] = i;
    c->t->argument_count = inputs.n;
    if (differentiable) find_differentiable(c, c->tape.outputs);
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
    capture_body(&inner, bodies->v[b], bz_result_count(op), c->infos[i].differentiable);
  }
  return all;
}

/* ---- Functions ---- */

Nodes bz_pinned_nodes(Scope *s, TracedCall traced) {
  Nodes pinned = bz_nodes(s, traced.pin_count);
  for (int i = 0; i < pinned.n; i++) pinned.v[i] = traced.pins[i].node;
  return pinned;
}

/* The tape's outputs are the arguments, the key, the function's outputs, the next key, and the node of each pin. */
void bz_capture_call(Capture *c, TracedCall traced) {
  Scope *s = c->s;
  int count = c->t->argument_count = traced.arguments.n;
  Nodes ends =
      bz_join(s, bz_join(s, traced.arguments, NODES(traced.key)), bz_join(s, traced.outputs, NODES(traced.next_key)));
  c->tape =
      bz_tape(s, bz_join(s, ends, bz_pinned_nodes(s, traced)), (Walk){.trace = c->trace->id, .ends = traced.arguments});
  c->infos = bz_alloc(s, (size_t)c->tape.n * sizeof *c->infos);
  if (bz_failed(s)) return;
  Ints places = c->tape.outputs;
  for (int i = 0; i < traced.pin_count; i++) c->infos[places.v[ends.n + i]].pinned |= 1u << traced.pins[i].axis;
  Ints results = bz_sublist(places, count + 1, ends.n - (traced.next_key == traced.key));
  find_differentiable(c, results);
  find_live(c, results);
  c->t->draws = traced.next_key != traced.key || c->infos[places.v[count]].live;
  add_entries(c, bz_sublist(places, 0, bz_first_constant(c->t)));
  c->t->outputs = values_of(c, bz_sublist(places, count + 1, ends.n - !c->t->draws));
}

typedef struct {
  Function function;
  Function *inner;
  Capture capture;
} Capturing;

static Nodes call_and_capture(Scope *s, Function *self, Nodes arguments) {
  Capturing *capturing = (Capturing *)self;
  Node *key = bz_random_state(s);
  Nodes outputs = bz_call(s, capturing->inner, arguments);
  Node *next_key = bz_random_state(s);
  if (bz_failed(s)) return NO_NODES;
  Trace *trace = capturing->capture.trace = key->trace;
  bz_capture_call(&capturing->capture, (TracedCall){arguments, outputs, key, next_key, trace->pins, trace->pin_count});
  return outputs;
}

/* bz_record makes the placeholders, swaps the global key for one, and refuses a function that captures an argument. */
Signature *bz_capture(Scope *s, Function *f, CallArguments call, bool shapeless) {
  Signature *t = bz_alloc(s, sizeof *t);
  if (bz_failed(s)) return NULL;
  *t = (Signature){.keywords = call.keywords, .keyword_count = call.keyword_count};
  Capturing capturing = {{.call = call_and_capture}, f, {s, .fixes_arguments = !shapeless, .t = t}};
  bz_unref(bz_record(s, &capturing.function, call.arrays, shapeless, COMPILE_NO_SIMPLIFY, NULL));
  return bz_failed(s) ? NULL : t;
}

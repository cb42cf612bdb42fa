/* Custom functions and checkpoints.
 *
 * A call runs the function, records its ops as a program, and wraps its outputs in a tuple that forwards them.
 * Evaluation and compile see through the tuple. The other transforms stop at it, and apply the host's rules, or replay
 * the program where there is no rule. Traced arrays that the function captured are further inputs of the program. No
 * rule knows of those captures, so their derivatives always come from the program.
 *
 * A rule's closure may capture a primal that depends on placeholders. When the graph is built again on other inputs,
 * the closure still sees the original. So a call remembers its original primals, and whatever a rule returns has the
 * current primals substituted for them. */
#include "transforms/custom.h"

#include "graph/registry.h"
#include "graph/trace.h"
#include "prims/rules.h"
#include "transforms/propagate.h"
#include "transforms/subgraph.h"

#include <stdlib.h>

/* One call: the payload of its tuples. */
typedef struct {
  Object object;
  Rules *rules;     /* Null for a checkpoint. */
  Program *program; /* Takes the arguments, the traced captures and the constants. Null if imported. */
  /* Both lie in `held`. There is an original for each primal, which is null unless the primal may be built again. */
  Nodes constants, originals;
  Node *held[];
} RecordedCall;

typedef struct {
  int output_count; /* First, as LOWER_FORWARD asks. */
  int batches;      /* How many leading axes vmap has added since the function ran. */
  int argument_count;
} Wrapping;

/* A tuple's inputs are the primals, which are the arguments and the traced captures, and then the outputs. */
typedef struct {
  RecordedCall *call;
  Nodes primals, outputs;
  int batches, argument_count;
} Wrapped;

static Wrapped wrapped(Wrapping wrapping, Object *call, Nodes in) {
  int primals = in.n - wrapping.output_count;
  return (Wrapped){(RecordedCall *)call, bz_first_nodes(in, primals), bz_nodes_after(in, primals), wrapping.batches,
                   wrapping.argument_count};
}

static Wrapped wrapped_at(const Site *at, Nodes in) { return wrapped(ATTR(Wrapping, at->out), at->payload, in); }

static const Prim prim_custom;

static Nodes wrap(Scope *s, Wrapped w) {
  Wrapping wrapping = {w.outputs.n, w.batches, w.argument_count};
  return bz_forward(s, &prim_custom, bz_join(s, w.primals, w.outputs), BYTES_OF(wrapping), w.call);
}

static Nodes copies_of(Scope *s, Nodes list) {
  Nodes copies = bz_nodes(s, list.n);
  for (int i = 0; i < copies.n; i++) copies.v[i] = bz_copy(s, list.v[i]);
  return copies;
}

/* ---- Rules as functions of one list, so that vmap can be applied to them ---- */

typedef struct Rule {
  Function function;
  Wrapped w;
  Nodes (*apply)(Scope *s, const struct Rule *rule, Nodes inputs);
  const bool *chosen; /* The primals that have a tangent, or want a cotangent. */
} Rule;

/* Applies a rule to `list`, which starts with the primals, and substitutes those for any originals that the rule
 * captured. The rule is given copies, so that an original which it captures differs from one that its inputs depend
 * on. */
static Nodes apply_to_current(Scope *s, const Rule *rule, Nodes list) {
  Nodes originals = rule->w.call->originals;
  bool *replaced = bz_alloc(s, (size_t)originals.n), any = false;
  for (int i = 0; replaced && i < MIN(originals.n, list.n); i++)
    any |= replaced[i] = originals.v[i] && originals.v[i] != list.v[i];
  if (!any) return bz_failed(s) ? NO_NODES : rule->apply(s, rule, list);
  Nodes copies = copies_of(s, list), found = bz_failed(s) ? NO_NODES : rule->apply(s, rule, copies);
  return bz_substitute(s, found, bz_marked(s, originals, replaced, 0, originals.n),
                       bz_marked(s, copies, replaced, 0, originals.n), copies);
}

static Nodes call_rule(Scope *s, Function *self, Nodes inputs) {
  Rule rule = *(const Rule *)self;
  if (rule.w.batches-- == 0) return apply_to_current(s, &rule, inputs);
  int *zeros = bz_alloc(s, (size_t)inputs.n * sizeof(int));
  if (!zeros) return NO_NODES;
  Ints in_axes = {zeros, inputs.n};
  Traced traced = bz_vmap_trace(s, &rule.function, inputs, in_axes);
  return bz_vmap_replace(s, inputs, traced, in_axes, (Ints){zeros, traced.outputs.n});
}

static bool any_chosen(const bool *chosen, int first, int end) {
  return first < end && memchr(chosen + first, true, (size_t)(end - first));
}

/* The rule's `chosen`, with the primals before `first` cleared. */
static const bool *chosen_after(Scope *s, const Rule *rule, int first) {
  bool *chosen = bz_alloc(s, (size_t)rule->w.primals.n);
  for (int i = first; chosen && i < rule->w.primals.n; i++) chosen[i] = rule->chosen[i];
  return chosen;
}

/* The recorded function, as a function of the primals. */
typedef struct {
  Function function;
  const RecordedCall *call;
  Nodes outputs;
} Rerun;

static Nodes call_again(Scope *s, Function *self, Nodes primals) {
  const Rerun *again = (const Rerun *)self;
  const RecordedCall *call = again->call;
  if (call->program) return bz_program_replay(s, call->program, bz_join(s, primals, call->constants), NULL);
  Nodes found = call->rules->function(s, call->rules, bz_join(s, primals, again->outputs));
  return bz_matched(s, found, again->outputs, "result", "output");
}

/* Every rule's list starts with the primals and the outputs. */
static Rerun rerun(const Rule *rule, Nodes list) {
  return (Rerun){{.call = call_again}, rule->w.call, bz_nodes_at(list, rule->w.primals.n, rule->w.outputs.n)};
}

static Nodes apply_function(Scope *s, const Rule *rule, Nodes list) {
  Rerun again = rerun(rule, list);
  return bz_call(s, &again.function, bz_first_nodes(list, rule->w.primals.n));
}

/* The program's vjp, for the chosen primals from `first` on. A checkpoint's primals are made to depend on its
 * cotangents, so that the recomputation is neither merged with the forward pass nor run as early. */
static Nodes pull_through_program(Scope *s, const Rule *rule, int first, Nodes list, Nodes cotangents) {
  Nodes primals = bz_first_nodes(list, rule->w.primals.n);
  if (!any_chosen(rule->chosen, first, primals.n)) return NO_NODES;
  const RecordedCall *call = rule->w.call;
  Nodes delayed = bz_nodes(s, primals.n);
  for (int i = 0; i < delayed.n; i++)
    delayed.v[i] = call->rules ? primals.v[i] : bz_depends(s, primals.v[i], cotangents);
  Rerun again = rerun(rule, list);
  return bz_vjp_of_some(s, &again.function, delayed, chosen_after(s, rule, first), cotangents).derivatives;
}

/* The list is the primals, the outputs and the cotangents. Gives the gradients of the chosen primals. */
static Nodes apply_vjp(Scope *s, const Rule *rule, Nodes list) {
  int n = rule->w.primals.n, m = rule->w.outputs.n;
  Nodes primals = bz_first_nodes(list, n), cotangents = bz_nodes_after(list, n + m), ruled = NO_NODES;
  Rules *rules = rule->w.call->rules;
  Nodes arguments = bz_first_nodes(primals, rules && rules->vjp ? rule->w.argument_count : 0);
  if (rules && any_chosen(rule->chosen, 0, arguments.n)) {
    Nodes given = rules->vjp(s, rules, rules->function ? primals : arguments, cotangents, bz_nodes_at(list, n, m));
    ruled = bz_marked(s, bz_matched(s, given, arguments, "gradient", "input"), rule->chosen, 0, arguments.n);
  }
  return bz_join(s, ruled, pull_through_program(s, rule, arguments.n, list, cotangents));
}

/* The program's jvp. `tangents` are those of the chosen primals from `first` on. */
static Nodes push_through_program(Scope *s, const Rule *rule, int first, Nodes list, Nodes tangents) {
  Nodes primals = bz_first_nodes(list, rule->w.primals.n), all = bz_nodes(s, primals.n);
  bz_fill_marked(all, rule->chosen, first, all.n, tangents);
  Rerun again = rerun(rule, list);
  return bz_jvp_of_some(s, &again.function, primals, all).derivatives;
}

static Ints chosen_places(Scope *s, const bool *chosen, int count) {
  int *places = bz_alloc(s, (size_t)count * sizeof(int)), found = 0;
  for (int i = 0; places && i < count; i++)
    if (chosen[i]) places[found++] = i;
  return (Ints){places, found};
}

/* The list is the primals, the outputs, and the tangents of the chosen primals. */
static Nodes apply_jvp(Scope *s, const Rule *rule, Nodes list) {
  int n = rule->w.primals.n, m = rule->w.outputs.n;
  Nodes tangents = bz_nodes_after(list, n + m);
  Rules *rules = rule->w.call->rules;
  if (!rules || !rules->jvp) return push_through_program(s, rule, 0, list, tangents);
  Nodes arguments = bz_first_nodes(list, rule->w.argument_count);
  Ints argnums = chosen_places(s, rule->chosen, arguments.n);
  if (!argnums.n) return push_through_program(s, rule, 0, list, tangents);
  Nodes seen = rules->function ? bz_first_nodes(list, n + m) : arguments;
  Nodes found = rules->jvp(s, rules, seen, bz_first_nodes(tangents, argnums.n), argnums);
  found = bz_matched(s, found, bz_nodes_at(list, n, m), "tangent", "output");
  if (argnums.n == tangents.n) return found;
  Nodes rest = push_through_program(s, rule, arguments.n, list, bz_nodes_after(tangents, argnums.n));
  for (int i = 0; i < MIN(found.n, rest.n); i++) found.v[i] = bz_add(s, found.v[i], rest.v[i]);
  return found;
}

/* ---- The tuple's rules ---- */

static Nodes run_rule(Scope *s, Rule rule, Nodes a, Nodes b, Nodes c) {
  return bz_call(s, &rule.function, bz_join(s, bz_join(s, a, b), c));
}

/* The outputs that the rule is given are wrapped again, so that a second derivative through them uses the same rule. */
static void custom_vjp(Scope *s, const Site *at, Nodes result_cotangents, Nodes cotangents) {
  Wrapped w = wrapped_at(at, at->in);
  if (!any_chosen(at->varies, 0, w.primals.n)) return;
  Nodes given = bz_nodes(s, w.outputs.n);
  for (int i = 0; i < given.n; i++)
    given.v[i] = result_cotangents.v[i] ? result_cotangents.v[i] : bz_zeros_like(s, w.outputs.v[i]);
  Rule rule = {{.call = call_rule}, w, apply_vjp, at->varies};
  bz_fill_marked(cotangents, at->varies, 0, w.primals.n, run_rule(s, rule, w.primals, wrap(s, w), given));
}

static void custom_jvp(Scope *s, const Site *at, Nodes tangents, Nodes result_tangents) {
  Wrapped w = wrapped_at(at, at->in);
  const bool *chosen = bz_present(s, tangents);
  if (!chosen || !any_chosen(chosen, 0, w.primals.n)) return;
  Rule rule = {{.call = call_rule}, w, apply_jvp, chosen};
  Nodes found = run_rule(s, rule, w.primals, w.outputs, bz_marked(s, tangents, chosen, 0, w.primals.n));
  for (int i = 0; i < found.n; i++) result_tangents.v[i] = found.v[i];
}

/* Calls the host's vmap rule. `outputs` receives its results, with the batch on axis 0. */
static void run_vmap_rule(Scope *s, Wrapped w, Node *const *batched, int size, Nodes outputs) {
  Nodes inputs = bz_nodes(s, w.argument_count);
  int *axes = bz_alloc(s, (size_t)inputs.n * sizeof(int));
  if (bz_failed(s)) return;
  for (int i = 0; i < inputs.n; i++) {
    inputs.v[i] = batched[i] ? batched[i] : w.primals.v[i];
    axes[i] = batched[i] ? 0 : NOT_MAPPED;
  }
  Ints out_axes = NO_INTS;
  Nodes given = w.call->rules->vmap(s, w.call->rules, inputs, (Ints){axes, inputs.n}, &out_axes);
  if (given.n != outputs.n || out_axes.n != outputs.n)
    bz_fail(s, "the vmap rule gave %d arrays and %d axes for %d outputs", given.n, out_axes.n, outputs.n);
  for (int i = 0; i < outputs.n && !bz_failed(s); i++)
    outputs.v[i] = out_axes.v[i] == NOT_MAPPED ? bz_repeat_for_batch(s, given.v[i], size)
                                               : bz_moveaxis(s, given.v[i], out_axes.v[i], 0);
}

/* The host's rule knows nothing of a batch among the captures. */
static bool suits_vmap_rule(Wrapped w, Nodes batched) {
  int count = w.argument_count;
  return w.call->rules && w.call->rules->vmap && w.batches == 0 && bz_has_any(bz_first_nodes(batched, count)) &&
         !bz_has_any(bz_nodes_at(batched, count, w.primals.n - count));
}

static void custom_vmap(Scope *s, const Site *at, Nodes batched, Nodes results) {
  Wrapped w = wrapped_at(at, at->in);
  Nodes inputs = bz_nodes(s, at->in.n);
  for (int i = 0; i < inputs.n; i++) inputs.v[i] = bz_batched_input(s, at, batched.v, i);
  if (!inputs.v || bz_failed(s)) return;
  Wrapped wide = wrapped_at(at, inputs);
  wide.batches++;
  if (suits_vmap_rule(w, batched)) run_vmap_rule(s, w, batched.v, bz_batch_size(s, at, batched.v), wide.outputs);
  Nodes found = wrap(s, wide);
  for (int i = 0; i < found.n; i++) results.v[i] = found.v[i];
}

static const TupleRules custom_rules = {custom_jvp, custom_vjp, custom_vmap, .replaces_ops = true};
static const Prim prim_custom = {.name = "custom_function", .lowering = LOWER_FORWARD, .tuple = &custom_rules};

/* ---- Recording a call ---- */

static void free_call(Object *object) {
  RecordedCall *call = (RecordedCall *)object;
  for (int i = 0; i < call->constants.n + call->originals.n; i++) bz_release(call->held[i]);
  bz_unref(call->program);
  bz_unref(call->rules);
  free(call);
}

/* Null if the scope has failed. */
static RecordedCall *new_call(Scope *s, Rules *rules, Program *program, Nodes constants, Nodes originals) {
  Nodes held = bz_join(s, constants, originals);
  RecordedCall *call = bz_new_object(s, sizeof *call + (size_t)held.n * sizeof(Node *), free_call);
  if (!call) return NULL;
  call->rules = bz_ref(rules);
  call->program = bz_ref(program);
  call->constants = (Nodes){call->held, constants.n};
  call->originals = (Nodes){call->held + constants.n, originals.n};
  for (int i = 0; i < held.n; i++) call->held[i] = held.v[i] ? bz_retain(held.v[i]) : NULL;
  return call;
}

/* The primals that depend on placeholders, with null for the others and for repeats. */
static Nodes originals_among(Scope *s, Nodes primals) {
  Nodes originals = bz_nodes(s, primals.n);
  for (int i = 0; i < originals.n; i++) {
    bool counts = primals.v[i]->flags & NODE_ABSTRACT;
    for (int k = 0; counts && k < i; k++) counts = primals.v[k] != primals.v[i];
    if (counts) originals.v[i] = primals.v[i];
  }
  return originals;
}

/* Unwraps the outputs of a checkpoint that are just its arguments, so that an enclosing loop sees them as unchanged. */
static void unwrap_arguments(Nodes results, const Program *program, Nodes inputs) {
  for (int i = 0; i < results.n; i++)
    if (program->outputs.v[i] < inputs.n) results.v[i] = inputs.v[program->outputs.v[i]];
}

/* Moves the nodes that a transform other than `own` is following to the front, and gives their number. */
static int put_traced_first(Nodes captures, const Trace *own) {
  int count = 0;
  for (int i = 0; i < captures.n; i++) {
    Node *x = captures.v[i];
    if (!bz_is_traced(x) || x->trace == own) continue;
    captures.v[i] = captures.v[count];
    captures.v[count++] = x;
  }
  return count;
}

/* The function is given copies, so that an argument differs from a capture of the same array. */
static Nodes record_call(Scope *s, Function *f, Rules *rules, Nodes inputs) {
  Nodes arguments = copies_of(s, inputs);
  Trace *trace = bz_trace_begin(s);
  if (!trace) return NO_NODES;
  bz_enter_region(trace);
  Nodes outputs = bz_call(s, f, arguments);
  bz_leave_region(trace);
  Subgraph subgraph = {arguments, trace->id, .whole = true};
  Nodes captures = bz_captures(s, subgraph, outputs);
  int traced = put_traced_first(captures, trace);
  Program *program = bz_cut_out(s, subgraph, bz_join(s, arguments, captures), outputs, true);
  bz_trace_end(trace);
  Nodes primals = bz_join(s, inputs, bz_first_nodes(captures, traced));
  RecordedCall *call =
      new_call(s, rules, program, bz_nodes_after(captures, traced), rules ? originals_among(s, primals) : NO_NODES);
  Nodes results = wrap(s, (Wrapped){call, primals, outputs, 0, inputs.n});
  if (!rules) unwrap_arguments(results, program, primals);
  bz_unref(call);
  bz_unref(program);
  return results;
}

/* ---- Exporting and importing ---- */

CustomCall bz_custom_call(const Op *op) {
  const Rules *rules = op->prim == &prim_custom ? ((const RecordedCall *)op->payload)->rules : NULL;
  if (!rules) return (CustomCall){0};
  return (CustomCall){ATTR(Wrapping, op).argument_count, ATTR(Wrapping, op).output_count, rules->vjp, rules->jvp};
}

static Nodes run_rule_of_op(Scope *s, const Op *op, Rule rule, Nodes inputs, Nodes seeds) {
  rule.function.call = call_rule;
  rule.w = wrapped(ATTR(Wrapping, op), op->payload, inputs);
  return run_rule(s, rule, inputs, seeds, NO_NODES);
}

Nodes bz_custom_outputs(Scope *s, const Op *op, Nodes inputs) {
  return run_rule_of_op(s, op, (Rule){.apply = apply_function}, inputs, NO_NODES);
}

Nodes bz_custom_vjp(Scope *s, const Op *op, Nodes inputs, Nodes cotangents) {
  bool *chosen = bz_alloc(s, (size_t)op->inputs.n);
  if (chosen) memset(chosen, true, (size_t)ATTR(Wrapping, op).argument_count);
  return run_rule_of_op(s, op, (Rule){.apply = apply_vjp, chosen}, inputs, cotangents);
}

Nodes bz_custom_jvp(Scope *s, const Op *op, Nodes inputs, Nodes tangents, Ints argnums) {
  bool *chosen = bz_alloc(s, (size_t)op->inputs.n);
  for (int i = 0; chosen && i < argnums.n; i++) chosen[argnums.v[i]] = true;
  return run_rule_of_op(s, op, (Rule){.apply = apply_jvp, chosen}, inputs, tangents);
}

/* Rules are exported with any vmap already applied, so an imported call has `batches` of 0. */
static Node *custom_form(Scope *s, Form *f) {
  Wrapping saved = SAVED(Wrapping, f), w = {0};
  w.argument_count = bz_form_int(s, f, saved.argument_count);
  w.output_count = bz_form_int(s, f, saved.output_count);
  if (w.argument_count < 0 || w.output_count < 1 || w.argument_count > f->in.n - w.output_count)
    bz_fail(s, "cannot take %d arguments and %d outputs from %d inputs", w.argument_count, w.output_count, f->in.n);
  RecordedCall *call = f->exports ? NULL : new_call(s, f->rules, NULL, NO_NODES, NO_NODES);
  if (call) f->results = wrap(s, wrapped(w, &call->object, f->in));
  bz_unref(call);
  return NULL;
}
REGISTER(prim_custom, custom_form, .or_more = true, .has_rules = true);

/* ---- The function ---- */

typedef struct {
  Function function;
  Function *inner;
  Rules *rules;
} Custom;

static Nodes call_custom(Scope *s, Function *self, Nodes inputs) {
  const Custom *custom = (const Custom *)self;
  if (!bz_tracing() && !bz_any_traced(inputs)) return bz_call(s, custom->inner, inputs);
  return record_call(s, custom->inner, custom->rules, inputs);
}

static void free_custom(Object *object) {
  Custom *custom = (Custom *)object;
  bz_unref(custom->inner);
  bz_unref(custom->rules);
  free(custom);
}

Function *bz_custom_function(Scope *s, Function *f, Rules *rules) {
  Custom *custom = bz_new_object(s, sizeof *custom, free_custom);
  if (!custom) return NULL;
  custom->function.call = call_custom;
  custom->inner = bz_ref(f);
  custom->rules = bz_ref(rules);
  return &custom->function;
}

Function *bz_checkpoint(Scope *s, Function *f) { return bz_custom_function(s, f, NULL); }

/* Custom functions and checkpoints.
 *
 * A call runs the function, and wraps what it gave in a tuple that forwards those values. Evaluation and compile see
 * through the tuple. The other transforms stop at it, and ask the rules, or run the function again in their place. */
#include "graph/random_state.h"
#include "graph/trace.h"
#include "prims/rules.h"
#include "transforms/carry.h"
#include "transforms/transforms.h"

#include <stdlib.h>

typedef struct {
  Function function;
  Function *inner;
  Rules *rules; /* Null for a checkpoint. */
} Custom;

typedef struct {
  int output_count; /* First, as LOWER_FORWARD asks. */
  int batches;      /* How many leading axes vmap has added since the function ran. */
} Wrapping;

/* A tuple's inputs are the random key that the function started from, its arguments, and its outputs. */
typedef struct {
  Custom *custom;
  Node *key;
  Nodes primals, outputs;
  int batches;
} Wrapped;

static Wrapped wrapped_at(const Site *at) {
  Wrapping wrapping = ATTR(Wrapping, at->out);
  int count = at->in.n - 1 - wrapping.output_count;
  return (Wrapped){(Custom *)at->payload,
                   at->in.v[0],
                   {at->in.v + 1, count},
                   {at->in.v + 1 + count, wrapping.output_count},
                   wrapping.batches};
}

static const Prim prim_custom;

static Nodes wrap(Scope *s, Wrapped w) {
  Wrapping wrapping = {w.outputs.n, w.batches};
  Nodes inputs = bz_join(s, bz_join(s, NODES(w.key), w.primals), w.outputs);
  for (int i = 1 + w.primals.n; i < inputs.n; i++) inputs.v[i] = bz_stop_gradient(s, inputs.v[i]);
  return bz_forward(s, &prim_custom, inputs, BYTES_OF(wrapping), w.custom);
}

/* ---- Rules as functions of one list, so that vmap can be applied to them ---- */

typedef struct Rule {
  Function function;
  Wrapped w;
  Nodes (*apply)(Scope *s, const struct Rule *rule, Nodes inputs);
  Ints argnums;
} Rule;

static Nodes sublist(Nodes list, int first, int count) { return (Nodes){list.v + first, count}; }

static Nodes call_rule(Scope *s, Function *self, Nodes inputs) {
  Rule rule = *(const Rule *)self;
  if (rule.w.batches-- == 0) return rule.apply(s, &rule, inputs);
  int *zeros = bz_alloc(s, (size_t)(inputs.n + rule.w.outputs.n) * sizeof(int));
  if (!zeros) return NO_NODES;
  Ints in_axes = {zeros, inputs.n};
  Traced traced = bz_vmap_trace(s, &rule.function, inputs, in_axes);
  return bz_vmap_replace(s, inputs, traced, in_axes, (Ints){zeros, traced.outputs.n});
}

/* The function again, with the random draws that it made the first time. */
static Nodes rerun(Scope *s, const Rule *rule, Nodes primals) {
  Node *key = bz_random_state(s);
  bz_set_random_state(s, rule->w.key);
  Nodes outputs = bz_call(s, rule->w.custom->inner, primals);
  bz_set_random_state(s, key);
  return outputs;
}

static Rule unbatched_rerun(const Rule *rule) {
  Rule again = {{.call = call_rule}, rule->w, rerun, NO_INTS};
  again.w.batches = 0;
  return again;
}

/* The list is the primals, the cotangents and the outputs. */
static Nodes apply_vjp(Scope *s, const Rule *rule, Nodes list) {
  int n = rule->w.primals.n, m = rule->w.outputs.n;
  Nodes primals = sublist(list, 0, n), cotangents = sublist(list, n, m);
  Rules *rules = rule->w.custom->rules;
  if (rules && rules->vjp)
    return bz_matched(s, rules->vjp(s, rules, primals, cotangents, sublist(list, n + m, m)), primals, "gradient",
                      "input");
  /* Waiting for the cotangents keeps the second run from being merged with the first, or done as early. */
  Nodes delayed = bz_nodes(s, n);
  for (int i = 0; i < delayed.n; i++) delayed.v[i] = rules ? primals.v[i] : bz_depends(s, primals.v[i], cotangents);
  Rule again = unbatched_rerun(rule);
  return bz_vjp(s, &again.function, delayed, cotangents).derivatives;
}

/* The list is the primals, the outputs, and the tangents of the arguments in `argnums`. */
static Nodes apply_jvp(Scope *s, const Rule *rule, Nodes list) {
  int n = rule->w.primals.n, m = rule->w.outputs.n;
  Nodes primals = sublist(list, 0, n), given = sublist(list, n + m, rule->argnums.n);
  Rules *rules = rule->w.custom->rules;
  if (rules && rules->jvp)
    return bz_matched(s, rules->jvp(s, rules, primals, given, rule->argnums), sublist(list, n, m), "tangent", "output");
  Nodes tangents = bz_nodes(s, n);
  for (int i = 0; tangents.n && i < given.n; i++) tangents.v[rule->argnums.v[i]] = given.v[i];
  Rule again = unbatched_rerun(rule);
  return bz_matched(s, bz_jvp_of_some(s, &again.function, primals, tangents).derivatives, sublist(list, n, m),
                    "tangent", "output");
}

/* ---- The tuple's rules ---- */

/* The rule sees outputs that have this same rule, so that a second derivative passes through them. */
static void custom_vjp(Scope *s, const Site *at, Nodes result_cotangents, Nodes cotangents) {
  Wrapped w = wrapped_at(at);
  Nodes given = bz_nodes(s, w.outputs.n);
  for (int i = 0; i < given.n; i++)
    given.v[i] = result_cotangents.v[i] ? result_cotangents.v[i] : bz_zeros_like(s, w.outputs.v[i]);
  Rule rule = {{.call = call_rule}, w, apply_vjp, NO_INTS};
  Nodes gradients = bz_call(s, &rule.function, bz_join(s, bz_join(s, w.primals, given), wrap(s, w)));
  for (int i = 0; i < gradients.n; i++) cotangents.v[1 + i] = gradients.v[i];
}

static void custom_jvp(Scope *s, const Site *at, Nodes tangents, Nodes result_tangents) {
  Wrapped w = wrapped_at(at);
  int *argnums = bz_alloc(s, (size_t)w.primals.n * sizeof(int)), count = 0;
  Nodes given = bz_nodes(s, w.primals.n);
  for (int i = 0; i < given.n; i++) {
    argnums[count] = i;
    if (tangents.v[1 + i]) given.v[count++] = tangents.v[1 + i];
  }
  if (!count) return;
  Rule rule = {{.call = call_rule}, w, apply_jvp, {argnums, count}};
  Nodes found = bz_call(s, &rule.function, bz_join(s, bz_join(s, w.primals, w.outputs), sublist(given, 0, count)));
  for (int i = 0; i < found.n; i++) result_tangents.v[i] = found.v[i];
}

/* The host's rule gives the batched outputs. `outputs` receives them with the batch on axis 0. */
static void ask_vmap_rule(Scope *s, Wrapped w, Node *const *batched, int size, Nodes outputs) {
  int *axes = bz_alloc(s, (size_t)w.primals.n * sizeof(int));
  Nodes inputs = bz_nodes(s, w.primals.n);
  for (int i = 0; i < inputs.n; i++) {
    inputs.v[i] = batched[i] ? batched[i] : w.primals.v[i];
    axes[i] = batched[i] ? 0 : NOT_MAPPED;
  }
  if (bz_failed(s)) return;
  Ints out_axes = NO_INTS;
  Nodes given = w.custom->rules->vmap(s, w.custom->rules, inputs, (Ints){axes, inputs.n}, &out_axes);
  if (given.n != outputs.n || out_axes.n != outputs.n)
    bz_fail(s, "the vmap rule gave %d arrays and %d axes for %d outputs", given.n, out_axes.n, outputs.n);
  for (int i = 0; i < outputs.n && !bz_failed(s); i++)
    outputs.v[i] = out_axes.v[i] == NOT_MAPPED ? bz_repeat_for_batch(s, given.v[i], size)
                                               : bz_moveaxis(s, given.v[i], out_axes.v[i], 0);
}

static void custom_vmap(Scope *s, const Site *at, Nodes batched, Nodes results) {
  Wrapped w = wrapped_at(at), wide = w;
  const Rules *rules = w.custom->rules;
  Nodes inputs = bz_nodes(s, at->in.n);
  for (int i = 1; i < inputs.n; i++) inputs.v[i] = bz_batched_input(s, at, batched.v, i);
  if (!inputs.v || bz_failed(s)) return;
  wide.primals = sublist(inputs, 1, w.primals.n);
  wide.outputs = sublist(inputs, 1 + w.primals.n, w.outputs.n);
  wide.batches++;
  if (rules && rules->vmap && w.batches == 0 && bz_has_any(sublist(batched, 1, w.primals.n)))
    ask_vmap_rule(s, w, batched.v + 1, bz_batch_size(s, at, batched.v), wide.outputs);
  Nodes found = wrap(s, wide);
  for (int i = 0; i < found.n; i++) results.v[i] = found.v[i];
}

static const TupleRules custom_rules = {custom_jvp, custom_vjp, custom_vmap, NULL};
static const Prim prim_custom = {.name = "a custom function", .lowering = LOWER_FORWARD, .tuple = &custom_rules};
REGISTER(prim_custom, .unsaved = "its rules are the host's, so only the ops of its function are stored");

/* ---- The function ---- */

static Nodes call_custom(Scope *s, Function *self, Nodes inputs) {
  Custom *custom = (Custom *)self;
  if (!bz_tracing() && !bz_any_traced(inputs)) return bz_call(s, custom->inner, inputs);
  Node *key = bz_random_state(s);
  Nodes outputs = bz_call(s, custom->inner, inputs);
  return wrap(s, (Wrapped){custom, key, inputs, outputs, 0});
}

static void destroy(Object *object) {
  Custom *custom = (Custom *)object;
  bz_unref(custom->inner);
  bz_unref(custom->rules);
  free(custom);
}

Function *bz_custom_function(Scope *s, Function *f, Rules *rules) {
  Custom *custom = bz_failed(s) ? NULL : malloc(sizeof *custom);
  if (!custom) {
    bz_out_of_memory(s);
    return NULL;
  }
  *custom = (Custom){{.call = call_custom}, bz_ref(f), bz_ref(rules)};
  bz_object_init(&custom->function.object, destroy);
  return &custom->function;
}

Function *bz_checkpoint(Scope *s, Function *f) { return bz_custom_function(s, f, NULL); }

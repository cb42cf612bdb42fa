/* Custom functions and checkpoints.
 *
 * A call runs the function, and wraps what it gave in a tuple that forwards those values. Evaluation and compile see
 * through the tuple. The other transforms stop at it, and ask the rules, or run the function again in their place.
 *
 * The function and its rules may capture arrays of a loop's body, of a host's placeholders or of vmap. Such a graph is
 * built again on other inputs, while the closures go on seeing the first. So the tuple also takes the placeholders
 * that its outputs came from, and what has since replaced them is put into whatever a rule gives. */
#include "graph/random_state.h"
#include "graph/trace.h"
#include "prims/rules.h"
#include "transforms/carry.h"
#include "transforms/subgraph.h"

#include <stdlib.h>

typedef struct {
  Function function;
  Function *inner;
  Rules *rules; /* Null for a checkpoint. */
  int source_count;
  Node *sources[]; /* The placeholders of one call, in a copy that only its tuples hold. */
} Custom;

typedef struct {
  int output_count; /* First, as LOWER_FORWARD asks. */
  int batches;      /* How many leading axes vmap has added since the function ran. */
} Wrapping;

/* A tuple's inputs are the random key that the function started from, its arguments, what stands for the
 * sources, and its outputs. */
typedef struct {
  Custom *custom;
  Node *key;
  Nodes primals, sources, outputs;
  int batches;
} Wrapped;

static Wrapped wrapped_at(const Site *at, Nodes in) {
  Wrapping wrapping = ATTR(Wrapping, at->out);
  Custom *custom = (Custom *)at->payload;
  int outputs = in.n - wrapping.output_count, sources = outputs - custom->source_count;
  return (Wrapped){custom,
                   at->in.v[0],
                   bz_nodes_at(in, 1, sources - 1),
                   bz_nodes_at(in, sources, custom->source_count),
                   bz_nodes_after(in, outputs),
                   wrapping.batches};
}

static const Prim prim_custom;

static Nodes wrap(Scope *s, Wrapped w) {
  Wrapping wrapping = {w.outputs.n, w.batches};
  Nodes inputs = bz_join(s, bz_join(s, NODES(w.key), w.primals), bz_join(s, w.sources, w.outputs));
  for (int i = 1 + w.primals.n + w.sources.n; i < inputs.n; i++) inputs.v[i] = bz_stop_gradient(s, inputs.v[i]);
  return bz_forward(s, &prim_custom, inputs, BYTES_OF(wrapping), w.custom);
}

/* ---- Rules as functions of one list, so that vmap can be applied to them ---- */

typedef struct Rule {
  Function function;
  Wrapped w;
  Nodes (*apply)(Scope *s, const struct Rule *rule, Nodes inputs);
  Ints argnums;
} Rule;

/* The rule works on copies, to tell its own use of a placeholder from any that lies behind its inputs. */
static Nodes apply_with_sources(Scope *s, Rule rule, Nodes list, Nodes sources) {
  Nodes first = {rule.w.custom->sources, sources.n};
  if (!sources.n || memcmp(first.v, sources.v, (size_t)sources.n * sizeof(Node *)) == 0)
    return rule.apply(s, &rule, list);
  Nodes copies = bz_join(s, NODES(rule.w.key), list);
  for (int i = 0; i < copies.n; i++) copies.v[i] = bz_copy(s, copies.v[i]);
  if (!copies.v || bz_failed(s)) return NO_NODES;
  rule.w.key = copies.v[0];
  return bz_substitute(s, rule.apply(s, &rule, bz_nodes_after(copies, 1)), first, sources, copies);
}

/* The sources follow the rule's own list. */
static Nodes call_rule(Scope *s, Function *self, Nodes inputs) {
  Rule rule = *(const Rule *)self;
  int own = inputs.n - rule.w.sources.n;
  if (rule.w.batches-- == 0)
    return apply_with_sources(s, rule, bz_first_nodes(inputs, own), bz_nodes_after(inputs, own));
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
  again.w.sources = NO_NODES;
  return again;
}

/* The list is the primals, the cotangents and the outputs. */
static Nodes apply_vjp(Scope *s, const Rule *rule, Nodes list) {
  int n = rule->w.primals.n, m = rule->w.outputs.n;
  Nodes primals = bz_first_nodes(list, n), cotangents = bz_nodes_at(list, n, m);
  Rules *rules = rule->w.custom->rules;
  if (rules && rules->vjp)
    return bz_matched(s, rules->vjp(s, rules, primals, cotangents, bz_nodes_at(list, n + m, m)), primals, "gradient",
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
  Nodes primals = bz_first_nodes(list, n), given = bz_nodes_at(list, n + m, rule->argnums.n);
  Rules *rules = rule->w.custom->rules;
  if (rules && rules->jvp)
    return bz_matched(s, rules->jvp(s, rules, primals, given, rule->argnums), bz_nodes_at(list, n, m), "tangent",
                      "output");
  Nodes tangents = bz_nodes(s, n);
  for (int i = 0; tangents.n && i < given.n; i++) tangents.v[rule->argnums.v[i]] = given.v[i];
  Rule again = unbatched_rerun(rule);
  return bz_matched(s, bz_jvp_of_some(s, &again.function, primals, tangents).derivatives, bz_nodes_at(list, n, m),
                    "tangent", "output");
}

/* ---- The tuple's rules ---- */

static Nodes ask(Scope *s, Rule rule, Nodes a, Nodes b, Nodes c) {
  return bz_call(s, &rule.function, bz_join(s, bz_join(s, a, b), bz_join(s, c, rule.w.sources)));
}

/* The rule sees outputs that have this same rule, so that a second derivative passes through them. */
static void custom_vjp(Scope *s, const Site *at, Nodes result_cotangents, Nodes cotangents) {
  Wrapped w = wrapped_at(at, at->in);
  if (!memchr(at->varies + 1, true, (size_t)w.primals.n)) return;
  Nodes given = bz_nodes(s, w.outputs.n);
  for (int i = 0; i < given.n; i++)
    given.v[i] = result_cotangents.v[i] ? result_cotangents.v[i] : bz_zeros_like(s, w.outputs.v[i]);
  Rule rule = {{.call = call_rule}, w, apply_vjp, NO_INTS};
  Nodes gradients = ask(s, rule, w.primals, given, wrap(s, w));
  for (int i = 0; i < gradients.n; i++) cotangents.v[1 + i] = gradients.v[i];
}

static void custom_jvp(Scope *s, const Site *at, Nodes tangents, Nodes result_tangents) {
  Wrapped w = wrapped_at(at, at->in);
  int *argnums = bz_alloc(s, (size_t)w.primals.n * sizeof(int)), count = 0;
  Nodes given = bz_nodes(s, w.primals.n);
  for (int i = 0; i < given.n; i++) {
    argnums[count] = i;
    if (tangents.v[1 + i]) given.v[count++] = tangents.v[1 + i];
  }
  if (!count) return;
  Rule rule = {{.call = call_rule}, w, apply_jvp, {argnums, count}};
  Nodes found = ask(s, rule, w.primals, w.outputs, bz_first_nodes(given, count));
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
  Wrapped w = wrapped_at(at, at->in);
  const Rules *rules = w.custom->rules;
  Nodes inputs = bz_nodes(s, at->in.n);
  for (int i = 1; i < inputs.n; i++) inputs.v[i] = bz_batched_input(s, at, batched.v, i);
  if (!inputs.v || bz_failed(s)) return;
  Wrapped wide = wrapped_at(at, inputs);
  wide.batches++;
  if (rules && rules->vmap && w.batches == 0 && bz_has_any(bz_nodes_at(batched, 1, w.primals.n)))
    ask_vmap_rule(s, w, batched.v + 1, bz_batch_size(s, at, batched.v), wide.outputs);
  Nodes found = wrap(s, wide);
  for (int i = 0; i < found.n; i++) results.v[i] = found.v[i];
}

static const TupleRules custom_rules = {custom_jvp, custom_vjp, custom_vmap, NULL};
static const Prim prim_custom = {.name = "a custom function", .lowering = LOWER_FORWARD, .tuple = &custom_rules};
REGISTER(prim_custom, .unsaved = "its rules are the host's, so only the ops of its function are stored");

/* ---- The function ---- */

static void destroy(Object *object) {
  Custom *custom = (Custom *)object;
  for (int i = 0; i < custom->source_count; i++) bz_release(custom->sources[i]);
  bz_unref(custom->inner);
  bz_unref(custom->rules);
  free(custom);
}

static Custom *new_custom(Scope *s, Function *f, Rules *rules, Nodes sources) {
  Custom *custom = bz_failed(s) ? NULL : malloc(sizeof *custom + (size_t)sources.n * sizeof(Node *));
  if (!custom) {
    bz_out_of_memory(s);
    return NULL;
  }
  *custom = (Custom){.inner = bz_ref(f), .rules = bz_ref(rules), .source_count = sources.n};
  for (int i = 0; i < sources.n; i++) custom->sources[i] = bz_retain(sources.v[i]);
  bz_object_init(&custom->function.object, destroy);
  return custom;
}

static Nodes call_custom(Scope *s, Function *self, Nodes inputs) {
  Custom *custom = (Custom *)self;
  if (!bz_tracing() && !bz_any_traced(inputs)) return bz_call(s, custom->inner, inputs);
  Node *key = bz_random_state(s);
  Nodes outputs = bz_call(s, custom->inner, inputs), sources = bz_sources(s, outputs);
  Custom *held = sources.n ? new_custom(s, custom->inner, custom->rules, sources) : bz_ref(custom);
  Nodes results = wrap(s, (Wrapped){held, key, inputs, sources, outputs, 0});
  bz_unref(held);
  return results;
}

Function *bz_custom_function(Scope *s, Function *f, Rules *rules) {
  Custom *custom = new_custom(s, f, rules, NO_NODES);
  if (!custom) return NULL;
  custom->function.call = call_custom;
  return &custom->function;
}

Function *bz_checkpoint(Scope *s, Function *f) { return bz_custom_function(s, f, NULL); }

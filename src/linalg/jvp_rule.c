/* Attaching a derivative to results that were computed without one. A tuple forwards them, as for a custom function,
 * so evaluation and compile see through it. Its inputs are the op's input and then the results. */
#include "linalg/parts.h"
#include "transforms/transforms.h"

Nodes bz_with_jvp(Scope *s, const JvpRule *rule, Node *a, Nodes results, bool upper) {
  Forwarding forwarding = {results.n, upper};
  return bz_forward(s, &rule->prim, bz_join(s, NODES(a), results), BYTES_OF(forwarding), NULL);
}

static const JvpRule *rule_at(const Site *at) { return (const JvpRule *)at->out->prim; }

static Nodes attach_again(Scope *s, const Site *at, Nodes in) {
  if (in.n == 0) return NO_NODES;
  return bz_with_jvp(s, rule_at(at), in.v[0], bz_nodes_after(in, 1), ATTR(Forwarding, at->out).upper);
}

/* The rule is attached again to the results that it is given, so that a second derivative passes through them. */
static void apply_rule(Scope *s, const Site *at, Node *jointly, Node *const *cotangents, Node *da, Node **tangents) {
  Nodes results = attach_again(s, at, at->in);
  Primals primals = {at->in.v[0], results.v, ATTR(Forwarding, at->out).upper, jointly, cotangents};
  if (results.n) rule_at(at)->jvp(s, primals, da, tangents);
}

static void tuple_jvp(Scope *s, const Site *at, Nodes tangents, Nodes result_tangents) {
  if (tangents.v[0]) apply_rule(s, at, NULL, NULL, tangents.v[0], result_tangents.v);
}

/* The linear map from the input's tangent to those of the results that have a cotangent. */
typedef struct {
  Function function;
  const Site *at;
  Nodes cotangents;
  Node *jointly;
} Linearized;

static Nodes jvp_of_used(Scope *s, Function *self, Nodes inputs) {
  const Linearized *linear = (const Linearized *)self;
  Node *tangents[MAX_RESULTS] = {0};
  apply_rule(s, linear->at, linear->jointly, linear->cotangents.v, inputs.v[0], tangents);
  Nodes used = bz_nodes(s, MAX_RESULTS);
  used.n = 0;
  for (int i = 0; used.v && i < linear->cotangents.n; i++)
    if (linear->cotangents.v[i])
      used.v[used.n++] = tangents[i] ? tangents[i] : bz_zeros_like(s, linear->cotangents.v[i]);
  return used;
}

/* The vjp of a linear map is its transpose at any point, and never reads the point. */
static void tuple_vjp(Scope *s, const Site *at, Nodes result_cotangents, Nodes cotangents) {
  Node *given[MAX_RESULTS];
  int count = 0;
  for (int i = 0; i < result_cotangents.n; i++)
    if (result_cotangents.v[i]) given[count++] = result_cotangents.v[i];
  Linearized linear = {{.call = jvp_of_used}, at, result_cotangents, count > 1 ? bz_scalar(s, BZ_BOOL, 1) : NULL};
  Nodes found = bz_vjp(s, &linear.function, NODES(bz_zeros_like(s, at->in.v[0])), (Nodes){given, count}).derivatives;
  if (found.n) cotangents.v[0] = found.v[0];
}

static void tuple_vmap(Scope *s, const Site *at, Nodes batched, Nodes results) {
  Nodes inputs = bz_nodes(s, at->in.n);
  for (int i = 0; i < inputs.n; i++) inputs.v[i] = bz_batched_input(s, at, batched.v, i);
  Nodes forwarded = attach_again(s, at, inputs);
  for (int i = 0; i < forwarded.n; i++) results.v[i] = forwarded.v[i];
}

const TupleRules bz_jvp_tuple_rules = {tuple_jvp, tuple_vjp, tuple_vmap, .replaces_ops = true};

/* The rules of an imported custom function. Each is built from its trace when a derivative asks for it. */
#include "export/export.h"
#include "io/text.h"
#include "prims/prims.h"
#include "transforms/propagate.h"

#include <stdlib.h>

typedef struct {
  Rules rules;
  Object *owner;
  const StoredOp *stored;
} StoredRules;

static const StoredRule *find_rule(const StoredOp *stored, int kind) {
  for (int r = 0; r < stored->rule_count; r++)
    if (stored->rules[r].kind == kind) return &stored->rules[r];
  return NULL;
}

/* Rewords errors, which would otherwise name one of the rule's ops, as if the function itself had failed. */
static Nodes rebuild_rule(Scope *s, const Signature *t, Object *owner, Nodes arguments) {
  if (bz_failed(s)) return NO_NODES;
  Nodes outputs = bz_rebuild_trace(s, t, owner, arguments);
  Error *error = s->error;
  if (!error || error->kind == ERROR_MEMORY) return outputs;
  s->error = NULL;
  bz_fail_as(s, error->kind, "in the imported rule, %.*s", error->cause_size, bz_error_cause(error));
  bz_unref(error);
  return NO_NODES;
}

static Nodes build(Scope *s, Rules *self, int kind, Nodes inputs, Nodes seeds) {
  const StoredRules *imported = (const StoredRules *)self;
  const StoredRule *rule = find_rule(imported->stored, kind);
  Nodes arguments = bz_join(s, inputs, seeds), outputs = NO_NODES;
  const char *caller = s->name;
  s->name = kind == RULE_FUNCTION ? "custom function" : kind == RULE_VJP ? "custom vjp" : "custom jvp";
  if (!rule)
    bz_fail(s, "the imported function has no such derivative, since its file lacks the rule");
  else if (rule->refusal)
    bz_fail(s, "the imported function has no such derivative, since the rule could not be exported: %s",
            bz_printable(s, rule->refusal));
  else if (arguments.n != rule->trace.argument_count)
    bz_fail(s, "the imported rule takes %d arrays, but its op has %d", rule->trace.argument_count, arguments.n);
  else
    outputs = rebuild_rule(s, &rule->trace, imported->owner, arguments);
  s->name = caller;
  return outputs;
}

static Nodes stored_function(Scope *s, Rules *self, Nodes inputs) {
  return build(s, self, RULE_FUNCTION, inputs, NO_NODES);
}

static Nodes stored_vjp(Scope *s, Rules *self, Nodes primals, Nodes cotangents, Nodes outputs) {
  return build(s, self, RULE_VJP, bz_join(s, primals, outputs), cotangents);
}

static bool has_lone_jvps(const StoredOp *stored, Ints argnums) {
  for (int i = 0; i < argnums.n; i++) {
    const StoredRule *rule = find_rule(stored, RULE_LONE_JVP + argnums.v[i]);
    if (!rule || rule->refusal) return false;
  }
  return true;
}

/* A jvp is linear in its tangents, so it is the sum of the jvps for each tangent alone. */
static Nodes sum_of_lone_jvps(Scope *s, Rules *self, Nodes inputs, Nodes tangents, Ints argnums) {
  Nodes total = NO_NODES;
  for (int i = 0; i < tangents.n; i++) {
    Nodes term = build(s, self, RULE_LONE_JVP + argnums.v[i], inputs, bz_nodes_at(tangents, i, 1));
    if (i) term = bz_matched(s, term, total, "tangent", "output");
    for (int k = 0; k < MIN(term.n, total.n); k++) term.v[k] = bz_add(s, total.v[k], term.v[k]);
    total = term;
  }
  return total;
}

/* Passing zeros for the missing tangents is the last resort, since a rule may multiply them by an infinite slope. */
static Nodes stored_jvp(Scope *s, Rules *self, Nodes inputs, Nodes tangents, Ints argnums) {
  const StoredOp *stored = ((const StoredRules *)self)->stored;
  int count = (int)stored->numbers[0]; /* The number of arguments, which the op's form has checked. */
  if (argnums.n < count && has_lone_jvps(stored, argnums)) return sum_of_lone_jvps(s, self, inputs, tangents, argnums);
  Nodes all = bz_nodes(s, count);
  for (int i = 0, next = 0; i < all.n; i++)
    all.v[i] = next < tangents.n && argnums.v[next] == i ? tangents.v[next++] : bz_zeros_like(s, inputs.v[i]);
  return build(s, self, RULE_JVP, inputs, all);
}

static void destroy(Object *object) {
  bz_unref(((StoredRules *)object)->owner);
  free(object);
}

Rules *bz_stored_rules(Scope *s, const StoredOp *stored, Object *owner) {
  StoredRules *imported = bz_new_object(s, sizeof *imported, destroy);
  if (!imported) return NULL;
  imported->rules.vjp = find_rule(stored, RULE_VJP) ? stored_vjp : NULL;
  imported->rules.jvp = find_rule(stored, RULE_JVP) ? stored_jvp : NULL;
  imported->rules.function = stored_function;
  imported->owner = bz_ref(owner);
  imported->stored = stored;
  return &imported->rules;
}

/* Traces the rules of a custom function, so that the imported function has the derivatives of the original.
 *
 * The derivatives may never be asked for, so a rule that cannot be stored does not fail the export: the reason is
 * stored in its place. Likewise, the extents that a rule reads are assumptions of that rule only, and not of the
 * function. */
#include "base/lock.h"
#include "eval/eval.h"
#include "export/capture.h"
#include "graph/random_state.h"
#include "io/text.h"
#include "transforms/custom.h"
#include "transforms/subgraph.h"

enum {
  HIGHEST_ORDER = 3,     /* Of derivatives. A rule may call its own function, so the orders never end. */
  MOST_LONE_TANGENTS = 8 /* With more arguments, the jvp is traced only with a tangent for all. */
};

typedef struct {
  Capture *c;
  const Op *op;
  CustomCall call;
  Nodes inputs; /* Placeholders for the op's inputs. */
} Tracer;

static Nodes placeholders_like(const Capture *c, Nodes model) {
  Nodes list = bz_nodes(c->s, model.n);
  for (int i = 0; i < list.n; i++)
    list.v[i] =
        bz_placeholder(c->s, c->trace, model.v[i]->dtype, bz_extents(model.v[i]), model.v[i]->flags & NODE_SHAPELESS);
  return list;
}

/* Turns a failure of the scope into the rule's refusal, unless memory ran out. The host's own error is preferred, since
 * it says more than the status that its callback returned. */
static void refuse_if_failed(Scope *s, StoredRule *rule, Error *from_host) {
  Error *error = s->error, *cause = from_host ? from_host : error;
  if (!error || error->kind == ERROR_MEMORY) return;
  s->error = cause->kind == ERROR_MEMORY ? bz_ref(cause) : NULL;
  rule->refusal = bz_format(s, "%.*s", cause->cause_size, bz_error_cause(cause));
  if (!*rule->refusal) rule->refusal = "it failed";
  bz_unref(error);
}

/* ---- Running the rules ---- */

/* Moves the trace's pins from `first` on into `traced`. */
static void take_pins(Scope *s, Trace *trace, int first, TracedCall *traced) {
  bz_lock(LOCK_GRAPH);
  int count = trace->pin_count - first;
  trace->pin_count = first;
  bz_unlock(LOCK_GRAPH);
  Pin *pins = bz_alloc(s, (size_t)count * sizeof *pins);
  for (int i = 0; i < count; i++) {
    if (pins) pins[i] = trace->pins[first + i];
    bz_own(s, trace->pins[first + i].node);
  }
  traced->pins = pins;
  traced->pin_count = bz_failed(s) ? 0 : count;
}

/* `seeds` receives the placeholders for the cotangents or the tangents. */
static Nodes apply_rule(const Tracer *t, int kind, Nodes *seeds) {
  Scope *s = t->c->s;
  if (kind == RULE_FUNCTION) return bz_custom_outputs(s, t->op, t->inputs);
  if (t->c->order == HIGHEST_ORDER) bz_fail(s, "rules within rules are stored up to order %d", HIGHEST_ORDER);
  if (kind == RULE_VJP) {
    *seeds = placeholders_like(t->c, bz_nodes_after(t->inputs, t->inputs.n - t->call.output_count));
    return bz_custom_vjp(s, t->op, t->inputs, *seeds);
  }
  int first = kind == RULE_JVP ? 0 : kind - RULE_LONE_JVP, count = kind == RULE_JVP ? t->call.argument_count : 1;
  int *argnums = bz_alloc(s, (size_t)count * sizeof *argnums);
  for (int i = 0; argnums && i < count; i++) argnums[i] = first + i;
  *seeds = placeholders_like(t->c, bz_nodes_at(t->inputs, first, count));
  return bz_custom_jvp(s, t->op, t->inputs, *seeds, (Ints){argnums, seeds->n});
}

/* Runs a rule on placeholders. The result's `arguments` hold only the cotangents or tangents. */
static TracedCall run_rule(const Tracer *t, StoredRule *rule) {
  Scope *s = t->c->s;
  Node *outer_key = bz_random_state(s);
  TracedCall traced = {.key = bz_placeholder(s, t->c->trace, BZ_U32, INTS(2), 0)};
  if (bz_failed(s)) return traced;
  int first_pin = t->c->trace->pin_count;
  bz_set_random_state(s, traced.key);
  bz_begin_trial();
  traced.outputs = apply_rule(t, rule->kind, &traced.arguments);
  Error *from_host = bz_end_trial();
  refuse_if_failed(s, rule, from_host);
  bz_unref(from_host);
  traced.next_key = bz_random_state(s);
  bz_set_random_state(s, outer_key);
  take_pins(s, t->c->trace, first_pin, &traced);
  return traced;
}

/* ---- Values of the enclosing graph that only the rules use ---- */

/* Whether a rule may take entry `i` of the enclosing graph as an input. */
static bool is_offered(const Capture *c, int i) {
  return c->infos[i].value >= 0 && !c->tape.v[i].op.prim->tuple && (c->tape.v[i].node->flags & NODE_ABSTRACT) &&
         (c->infos[i].differentiable || !c->tape.v[i].op.inputs.n);
}

static int offered_value(const Capture *c, const Node *x) {
  for (int i = 0; i < c->tape.n; i++)
    if (c->tape.v[i].node == x && is_offered(c, i)) return c->infos[i].value;
  return -1;
}

static bool any_abstract(Nodes list) {
  for (int i = 0; i < list.n; i++)
    if (list.v[i]->flags & NODE_ABSTRACT) return true;
  return false;
}

/* Gives the values that only the rules capture, and inserts their numbers among the op's inputs, before its outputs.
 * Few rules capture any, so a cheap first walk checks that without listing the graph's values. */
static Nodes add_captures(const Tracer *t, const TracedCall *calls, StoredOp *stored) {
  Scope *s = t->c->s;
  Subgraph subgraph = {t->inputs, t->c->trace->id, .whole = true};
  Nodes ends = NO_NODES;
  for (int r = 0; r < stored->rule_count; r++) {
    if (stored->rules[r].refusal) continue;
    subgraph.placeholders = bz_join(s, subgraph.placeholders, bz_join(s, calls[r].arguments, NODES(calls[r].key)));
    ends = bz_join(s, ends, bz_join(s, calls[r].outputs, bz_pinned_nodes(s, calls[r])));
  }
  if (!any_abstract(bz_captures(s, subgraph, ends))) return NO_NODES;
  subgraph.outside = (Nodes){bz_nodes(s, t->c->tape.n).v, 0};
  for (int i = 0; subgraph.outside.v && i < t->c->tape.n; i++)
    if (is_offered(t->c, i)) subgraph.outside.v[subgraph.outside.n++] = t->c->tape.v[i].node;
  Nodes read = bz_captures(s, subgraph, ends), captures = {read.v, 0};
  int *values = bz_alloc(s, (size_t)(stored->inputs.n + read.n) * sizeof *values);
  if (bz_failed(s)) return NO_NODES;
  int primals = stored->inputs.n - t->call.output_count;
  memcpy(values, stored->inputs.v, (size_t)primals * sizeof *values);
  for (int i = 0; i < read.n; i++) {
    values[primals + captures.n] = offered_value(t->c, read.v[i]);
    if (values[primals + captures.n] >= 0) captures.v[captures.n++] = read.v[i];
  }
  memcpy(values + primals + captures.n, stored->inputs.v + primals, (size_t)t->call.output_count * sizeof *values);
  stored->inputs = (Ints){values, stored->inputs.n + captures.n};
  return captures;
}

/* ---- Storing the rules ---- */

static void store_rule(const Capture *c, StoredRule *rule, TracedCall traced) {
  Capture inner = bz_inner_capture(c, &rule->trace);
  inner.order += rule->kind != RULE_FUNCTION;
  int first_pin = c->trace->pin_count;
  bz_capture_call(&inner, traced);
  take_pins(c->s, c->trace, first_pin,
            &traced); /* Reading a branch or a loop builds it again, which repeats its pins. */
  if (any_abstract(rule->trace.constants))
    bz_fail(c->s, "it captures a traced array that its function neither takes nor captures");
  if (!bz_failed(c->s)) bz_eval(c->s, rule->trace.constants);
  refuse_if_failed(c->s, rule, NULL);
}

static void list_rules(Scope *s, CustomCall call, StoredOp *stored) {
  int n = call.argument_count, kinds = RULE_LONE_JVP + (n > 1 && n <= MOST_LONE_TANGENTS ? n : 0);
  stored->rules = bz_alloc(s, (size_t)kinds * sizeof *stored->rules);
  for (int kind = 0; stored->rules && kind < kinds; kind++)
    if (kind == RULE_FUNCTION || (kind == RULE_VJP ? call.has_vjp : call.has_jvp))
      stored->rules[stored->rule_count++].kind = kind;
}

void bz_capture_rules(Capture *c, int entry, StoredOp *stored) {
  Scope *s = c->s;
  const Op *op = &c->tape.v[entry].op;
  Tracer t = {c, op, bz_custom_call(op), placeholders_like(c, bz_site(s, &c->tape, entry).in)};
  list_rules(s, t.call, stored);
  TracedCall *calls = bz_alloc(s, (size_t)stored->rule_count * sizeof *calls);
  for (int r = 0; r < stored->rule_count && !bz_failed(s); r++) calls[r] = run_rule(&t, &stored->rules[r]);
  if (bz_failed(s)) return;
  int primals = t.inputs.n - t.call.output_count;
  Nodes captures = add_captures(&t, calls, stored);
  Nodes inputs = bz_join(s, bz_join(s, bz_first_nodes(t.inputs, primals), captures), bz_nodes_after(t.inputs, primals));
  for (int r = 0; r < stored->rule_count; r++) {
    calls[r].arguments = bz_join(s, inputs, calls[r].arguments);
    if (!stored->rules[r].refusal && !bz_failed(s)) store_rule(c, &stored->rules[r], calls[r]);
  }
}

/* Traces the rules of a custom function, so that the imported function has the derivatives of the original.
 *
 * Nobody may ever ask for those, so a rule that cannot be stored fails no export: the reason is stored in its place.
 * For the same reason the extents that a rule reads are its own assumptions, and not the function's. */
#include "base/lock.h"
#include "eval/eval.h"
#include "export/capture.h"
#include "graph/random_state.h"
#include "io/text.h"
#include "transforms/custom.h"
#include "transforms/subgraph.h"

enum {
  HIGHEST_ORDER = 3,     /* A rule may call its own function, whose rules then give the next order, without end. */
  MOST_LONE_TANGENTS = 8 /* With more arguments, the jvp is traced only with a tangent for all. */
};

typedef struct {
  Capture *c;
  const Op *op;
  CustomCall call;
  Nodes inputs; /* Placeholders for the op's. */
} Tracer;

static Nodes placeholders_like(const Capture *c, Nodes model) {
  Nodes list = bz_nodes(c->s, model.n);
  for (int i = 0; i < list.n; i++)
    list.v[i] =
        bz_placeholder(c->s, c->trace, model.v[i]->dtype, bz_extents(model.v[i]), model.v[i]->flags & NODE_OPEN);
  return list;
}

/* Moves the failure from the scope to the rule. The host's error says more than the status that followed from it. */
static void refuse_if_failed(Scope *s, StoredRule *rule, Error *from_host) {
  Error *error = s->error, *cause = from_host ? from_host : error;
  if (!error || error->kind == ERROR_MEMORY) return;
  s->error = cause->kind == ERROR_MEMORY ? bz_ref(cause) : NULL;
  rule->refusal = bz_format(s, "%.*s", cause->cause_size, bz_error_cause(cause));
  if (!*rule->refusal) rule->refusal = "it failed";
  bz_unref(error);
}

/* ---- Running the rules ---- */

/* Takes the pins from `first` on away from the trace. */
static void take_pins(Scope *s, Trace *trace, int first, Run *run) {
  bz_lock(LOCK_GRAPH);
  int count = trace->pin_count - first;
  trace->pin_count = first;
  bz_unlock(LOCK_GRAPH);
  Pin *pins = bz_alloc(s, (size_t)count * sizeof *pins);
  for (int i = 0; i < count; i++) {
    if (pins) pins[i] = trace->pins[first + i];
    bz_own(s, trace->pins[first + i].node);
  }
  run->pins = pins;
  run->pin_count = bz_failed(s) ? 0 : count;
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

/* The run's arguments are only the seeds. */
static Run run_rule(const Tracer *t, StoredRule *rule) {
  Scope *s = t->c->s;
  Node *outer_key = bz_random_state(s);
  Run run = {.key = bz_placeholder(s, t->c->trace, BZ_U32, INTS(2), 0)};
  if (bz_failed(s)) return run;
  int first_pin = t->c->trace->pin_count;
  bz_set_random_state(s, run.key);
  bz_begin_trial();
  run.outputs = apply_rule(t, rule->kind, &run.arguments);
  Error *from_host = bz_end_trial();
  refuse_if_failed(s, rule, from_host);
  bz_unref(from_host);
  run.next_key = bz_random_state(s);
  bz_set_random_state(s, outer_key);
  take_pins(s, t->c->trace, first_pin, &run);
  return run;
}

/* ---- Values of the enclosing graph that only the rules use ---- */

static bool is_offered(const Capture *c, int i) {
  return c->notes[i].value >= 0 && !c->tape.v[i].op.prim->tuple && (c->tape.v[i].node->flags & NODE_ABSTRACT) &&
         (c->notes[i].derived || !c->tape.v[i].op.inputs.n);
}

static int offered_value(const Capture *c, const Node *x) {
  for (int i = 0; i < c->tape.n; i++)
    if (c->tape.v[i].node == x && is_offered(c, i)) return c->notes[i].value;
  return -1;
}

static bool any_abstract(Nodes list) {
  for (int i = 0; i < list.n; i++)
    if (list.v[i]->flags & NODE_ABSTRACT) return true;
  return false;
}

/* Gives them, and adds their numbers to the step's inputs, before the outputs. Few rules have any, so the first walk
 * does without the list of the graph's values. */
static Nodes add_captures(const Tracer *t, const Run *runs, Step *step) {
  Scope *s = t->c->s;
  Region region = {t->inputs, t->c->trace->id, .whole = true};
  Nodes ends = NO_NODES;
  for (int r = 0; r < step->rule_count; r++) {
    if (step->rules[r].refusal) continue;
    region.placeholders = bz_join(s, region.placeholders, bz_join(s, runs[r].arguments, NODES(runs[r].key)));
    ends = bz_join(s, ends, bz_join(s, runs[r].outputs, bz_pinned_nodes(s, runs[r])));
  }
  if (!any_abstract(bz_captures(s, region, ends))) return NO_NODES;
  region.outside = (Nodes){bz_nodes(s, t->c->tape.n).v, 0};
  for (int i = 0; region.outside.v && i < t->c->tape.n; i++)
    if (is_offered(t->c, i)) region.outside.v[region.outside.n++] = t->c->tape.v[i].node;
  Nodes read = bz_captures(s, region, ends), captures = {read.v, 0};
  int *values = bz_alloc(s, (size_t)(step->inputs.n + read.n) * sizeof *values);
  if (bz_failed(s)) return NO_NODES;
  int primals = step->inputs.n - t->call.output_count;
  memcpy(values, step->inputs.v, (size_t)primals * sizeof *values);
  for (int i = 0; i < read.n; i++) {
    values[primals + captures.n] = offered_value(t->c, read.v[i]);
    if (values[primals + captures.n] >= 0) captures.v[captures.n++] = read.v[i];
  }
  memcpy(values + primals + captures.n, step->inputs.v + primals, (size_t)t->call.output_count * sizeof *values);
  step->inputs = (Ints){values, step->inputs.n + captures.n};
  return captures;
}

/* ---- Storing them ---- */

static void store_rule(const Capture *c, StoredRule *rule, Run run) {
  Capture inner = bz_inner_capture(c, &rule->trace);
  inner.order += rule->kind != RULE_FUNCTION;
  int first_pin = c->trace->pin_count;
  bz_capture_run(&inner, run);
  take_pins(c->s, c->trace, first_pin, &run); /* Reading a branch or a loop builds it again, which repeats its pins. */
  if (any_abstract(rule->trace.constants))
    bz_fail(c->s, "it captures a traced array that its function neither takes nor captures");
  if (!bz_failed(c->s)) bz_eval(c->s, rule->trace.constants);
  refuse_if_failed(c->s, rule, NULL);
}

static void list_rules(Scope *s, CustomCall call, Step *step) {
  int n = call.argument_count, kinds = RULE_LONE_JVP + (n > 1 && n <= MOST_LONE_TANGENTS ? n : 0);
  step->rules = bz_alloc(s, (size_t)kinds * sizeof *step->rules);
  for (int kind = 0; step->rules && kind < kinds; kind++)
    if (kind == RULE_FUNCTION || (kind == RULE_VJP ? call.has_vjp : call.has_jvp))
      step->rules[step->rule_count++].kind = kind;
}

void bz_capture_rules(Capture *c, int entry, Step *step) {
  Scope *s = c->s;
  const Op *op = &c->tape.v[entry].op;
  Tracer t = {c, op, bz_custom_call(op), placeholders_like(c, bz_site(s, &c->tape, entry).in)};
  list_rules(s, t.call, step);
  Run *runs = bz_alloc(s, (size_t)step->rule_count * sizeof *runs);
  for (int r = 0; r < step->rule_count && !bz_failed(s); r++) runs[r] = run_rule(&t, &step->rules[r]);
  if (bz_failed(s)) return;
  int primals = t.inputs.n - t.call.output_count;
  Nodes captures = add_captures(&t, runs, step);
  Nodes inputs = bz_join(s, bz_join(s, bz_first_nodes(t.inputs, primals), captures), bz_nodes_after(t.inputs, primals));
  for (int r = 0; r < step->rule_count; r++) {
    runs[r].arguments = bz_join(s, inputs, runs[r].arguments);
    if (!step->rules[r].refusal && !bz_failed(s)) store_rule(c, &step->rules[r], runs[r]);
  }
}

/* The profiler's events for planning and for steps. Most steps are described once, while the planner still knows
 * what they came from. */
#include "base/profile.h"

#include "plan/describe.h"
#include "plan/planner.h"

/* ---- Loops and cores ---- */

static bool is_used_earlier(const Stage *first, const Stage *stage, const Use *use) {
  for (const Stage *t = first; t <= stage; t++)
    for (const Use *u = t->uses.v; u < t->uses.v + t->uses.n && u != use; u++)
      if (u->value == use->value && bz_touches_memory(u)) return true;
  return false;
}

/* Lists an array that the kernel reads or writes, without the axes that it is repeated along. */
static void add_operand(Description *d, const Value *v, bool read, int64_t most_items) {
  Shape shape = bz_shape_from(v->op.shape);
  for (int axis = 0; read && axis < shape.rank; axis++)
    if (!v->layout.strides[axis]) shape.dim[axis] = MIN(shape.dim[axis], 1);
  bz_add_array(read ? &d->inputs : &d->outputs, v->op.dtype, bz_ints(&shape));
  d->bytes += (double)MIN(bz_product(bz_ints(&shape)), most_items) * bz_itemsize(v->op.dtype);
}

static void describe_loop(Description *d, const Planner *p, const Stage *first, const Stage *t) {
  bz_add_ops(&d->ops, (Terms){t->terms.v, t->terms.n});
  for (const Term *term = t->terms.v; term < t->terms.v + t->terms.n; term++)
    if (term->kind == TERM_APPLY || bz_term_reduces(term->kind)) d->flops += (double)t->loop.size;
  for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
    const Value *v = bz_value(p, use->value), *base = bz_value(p, v->base);
    bool from_core = base->kind == VALUE_CORE && p->stages.v[base->stage].step == t->step;
    bool in_memory = bz_touches_memory(use) && bz_value(p, v->origin)->slot >= 0 && !from_core;
    if (in_memory && !is_used_earlier(first, t, use))
      add_operand(d, v, bz_term_reads(use->kind), use->kind == TERM_GATHER ? t->loop.size : INT64_MAX);
  }
}

static void describe_stages(Description *d, const Planner *p, const Group *g, const Core *core) {
  const Stage *first = bz_first_stage(p, g);
  for (const Stage *t = first; t < bz_stages_end(p, g); t++) {
    if (t == first + g->loop_count) bz_describe_core(d, core);
    if (bz_is_loop(p, t)) describe_loop(d, p, first, t);
  }
}

/* ---- Branches and loops ---- */

static void add_body(Description *d, const Plan *body, double times) {
  for (const Step *step = body->steps.v; step < body->steps.v + body->steps.n; step++) {
    const Description *part = step->description;
    if (!part) continue; /* The profiler has just been turned off. */
    bz_add_text(&d->ops, "%s%s", d->ops.n ? "; " : "", part->ops.v);
    d->bytes += times * part->bytes;
    d->flops += times * part->flops;
  }
}

/* Only a scan's work is known before it runs. */
static void describe_flow(Description *d, const Planner *p, int id, const FlowCall *call) {
  const FlowValue *f = bz_value(p, id)->flow;
  for (int b = 0; b < f->bodies->count; b++)
    add_body(d, call->bodies[b], call->flow.kind == FLOW_SCAN ? call->flow.length : 0);
  for (int k = 0; k < f->inputs.n; k++)
    if (f->live_inputs[k]) bz_add_array(&d->inputs, call->inputs[k].dtype, call->inputs[k].shape);
  for (int k = 0; k < call->flow.result_count; k++)
    if (f->live_outputs[k]) bz_add_array(&d->outputs, call->outputs[k].dtype, call->outputs[k].shape);
}

/* ---- Events ---- */

void bz_profile_plan(Planner *p, int64_t start) {
  int64_t end = bz_profile_clock();
  Text values = {0}, steps = {0};
  bz_add_text(&values, "%d", p->values.n);
  bz_add_text(&steps, "%d", p->plan->steps.n);
  bz_profile(&(Event){"plan", "plan", start, end, .notes = {{"values", values.v}, {"steps", steps.v}}});
  for (int i = 0; i < p->groups.n; i++) {
    Step *step = &p->plan->steps.v[i];
    if (step->reads_tape) continue;
    Description *d = ARENA_NEW(&p->plan->arena, Description, 1);
    if (step->flow)
      describe_flow(d, p, bz_first_stage(p, &p->groups.v[i])->position, step->flow);
    else
      describe_stages(d, p, &p->groups.v[i], step->core);
    step->description = d;
  }
}

void bz_record_step(const Step *step, const Core *core, int64_t start, bool failed) {
  static const char *const flows[] = {[FLOW_COND] = "cond", [FLOW_WHILE] = "while_loop", [FLOW_SCAN] = "scan"};
  int64_t end = bz_profile_clock();
  Description dynamic = {0};
  if (step->reads_tape) bz_describe_core(&dynamic, core);
  const Description *d = step->description ? step->description : &dynamic;
  Text length = {0};
  if (step->flow && step->flow->flow.kind == FLOW_SCAN) bz_add_text(&length, "%d", step->flow->flow.length);
  bz_profile(&(Event){
      .category = step->flow ? "flow"
                  : core     ? "routine"
                             : "kernel",
      .name = step->flow ? flows[step->flow->flow.kind]
              : core     ? bz_core_name(core)
                         : d->ops.v,
      .start = start,
      .end = end,
      .bytes = failed ? 0 : d->bytes,
      .flops = failed ? 0 : d->flops,
      .notes = {{"ops", d->ops.v}, {"inputs", d->inputs.v}, {"outputs", d->outputs.v}, {"steps", length.v}},
  });
}

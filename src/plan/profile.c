/* The profiler's events for planning and for steps. Kernels and loops are described once, while the planner still knows
 * what they came from. */
#include "base/profile.h"

#include "plan/describe.h"
#include "plan/planner.h"
#include "runtime/steps.h"

/* ---- Kernels ---- */

static bool is_used_earlier(const Task *first, const Task *task, const Use *use) {
  for (const Task *t = first; t <= task; t++)
    for (const Use *u = t->uses.v; u < t->uses.v + t->uses.n && u != use; u++)
      if (u->value == use->value && u->kind != TERM_PREFETCH) return true;
  return false;
}

/* Lists an array that the kernel reads or writes, without the axes that it is repeated along. */
static void add_operand(Description *d, const Value *v, bool read) {
  Shape shape = bz_shape_from(v->op.shape);
  for (int axis = 0; read && axis < shape.rank; axis++)
    if (!v->layout.strides[axis]) shape.dim[axis] = MIN(shape.dim[axis], 1);
  bz_add_array(read ? &d->inputs : &d->outputs, v->op.dtype, bz_ints(&shape));
  d->bytes += (double)bz_product(bz_ints(&shape)) * bz_itemsize(v->op.dtype);
}

static void describe_kernel(Description *d, const Planner *p, const Group *g) {
  const Task *first = &p->tasks.v[g->first_task];
  for (const Task *t = first; t < first + g->task_count; t++) {
    bz_add_ops(&d->ops, (Terms){t->terms.v, t->terms.n});
    for (const Term *term = t->terms.v; term < t->terms.v + t->terms.n; term++)
      if (term->kind == TERM_APPLY || term->kind == TERM_REDUCE || term->kind == TERM_ACCUMULATE)
        d->flops += (double)t->loop.size;
    for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
      bool in_memory = use->kind != TERM_PREFETCH && bz_value(p, bz_value(p, use->value)->origin)->slot != BLOCK_SLOT;
      if (in_memory && !is_used_earlier(first, t, use)) add_operand(d, bz_value(p, use->value), use->kind == TERM_LOAD);
    }
  }
}

/* ---- Branches and loops ---- */

static const Description *description_of(const Step *step, Description *room) {
  if (!step->core) return step->description;
  bz_describe_core(room, step->core);
  return room;
}

static void add_body(Description *d, const Plan *body, double times) {
  for (const Step *step = body->steps.v; step < body->steps.v + body->steps.n; step++) {
    Description room = {0};
    const Description *part = description_of(step, &room);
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
    if (step->core) continue;
    Description *d = ARENA_NEW(&p->plan->arena, Description, 1);
    if (step->kernel) describe_kernel(d, p, &p->groups.v[i]);
    if (step->flow) describe_flow(d, p, p->tasks.v[p->groups.v[i].first_task].position, step->flow);
    step->description = d;
  }
}

void bz_record_step(const Step *step, int64_t start, bool failed) {
  static const char *const flows[] = {[FLOW_COND] = "cond", [FLOW_WHILE] = "while_loop", [FLOW_SCAN] = "scan"};
  int64_t end = bz_profile_clock();
  Description room = {0};
  const Description *d = description_of(step, &room);
  Text length = {0};
  if (step->flow && step->flow->flow.kind == FLOW_SCAN) bz_add_text(&length, "%d", step->flow->flow.length);
  bz_profile(&(Event){
      .category = step->kernel ? "kernel"
                  : step->core ? "routine"
                               : "flow",
      .name = step->flow ? flows[step->flow->flow.kind] : d->ops.v,
      .start = start,
      .end = end,
      .bytes = failed ? 0 : d->bytes,
      .flops = failed ? 0 : d->flops,
      .notes = {{"ops", d->ops.v}, {"inputs", d->inputs.v}, {"outputs", d->outputs.v}, {"steps", length.v}},
  });
}

Error *bz_profile_step(const Backend *backend, const Step *step, char *const *slots, const Op *entry, Watch *watch) {
  int64_t start = bz_profile_clock();
  Error *error = bz_run_step(backend, step, slots, entry, watch);
  bz_record_step(step, start, error != NULL);
  return error;
}

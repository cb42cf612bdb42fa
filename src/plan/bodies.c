/* Plans the bodies of branches and loops. Each body is a plan of its own, whose results go where the outer step
 * says. */
#include "plan/planner.h"

/* ---- Liveness. Derivatives leave many results and states that nothing reads. ---- */

static void mark_inputs(Arena *arena, const Program *body, const bool *outputs, bool *inputs) {
  bool *live = ARENA_NEW(arena, bool, body->op_count);
  for (int k = 0; k < body->outputs.n; k++) live[body->outputs.v[k]] |= outputs[k];
  for (int i = body->op_count - 1; i >= 0; i--) {
    const Op *op = &body->ops[i];
    for (int k = 0; (live[i] || bz_op_has_effect(op)) && k < op->inputs.n; k++) live[op->inputs.v[k]] = true;
  }
  for (int k = 0; k < body->input_count; k++) inputs[k] |= live[k];
}

void bz_find_live(Arena *arena, FlowValue *f) {
  Flow flow = f->flow;
  if (flow.kind != FLOW_SCAN) f->live_inputs[0] = true;
  for (bool spreading = true; spreading;) {
    spreading = false;
    for (int b = 0; b < f->bodies->count; b++) mark_inputs(arena, f->bodies->v[b], f->live_outputs, f->live_inputs);
    for (int k = 0; k < flow.states; k++) {
      spreading |= f->live_inputs[k] && !f->live_outputs[k];
      f->live_inputs[k] = f->live_outputs[k] = f->live_inputs[k] || f->live_outputs[k];
    }
  }
}

/* ---- Plans ---- */

/* False if a new state was written over a different state's input, since the next iteration could not then be given
 * both. */
static bool keeps_states_apart(const Plan *plan) {
  for (int i = 0; i < plan->results.n; i++) {
    const Slot *slot = &plan->slots.v[plan->results.v[i].place.slot];
    if (slot->kind == SLOT_INPUT && slot->entry != plan->results.v[i].index) return false;
  }
  return true;
}

static const Plan *plan_body(Planner *p, BodyRequest body) {
  Request request = {.cpu = p->request->cpu,
                     .dynamic_offset = ARENA_NEW(p->arena, bool, body.program->input_count + 1),
                     .body = &body};
  Object **held = PUSH(&p->plan->arena, p->plan->held); /* First, so that the reference cannot be lost. */
  Plan *plan = bz_plan_new(&request);
  if (plan && !keeps_states_apart(plan)) {
    bz_unref(plan);
    body.in_place = false;
    plan = bz_plan_new(&request);
  }
  *held = (Object *)plan;
  if (!plan) bz_arena_fail(p->arena);
  p->plan->body_bytes += bz_plan_bytes(plan);
  return plan;
}

const FlowCall *bz_write_flow(Planner *p, int id) {
  const Value *v = bz_value(p, id);
  const FlowValue *f = v->flow;
  Arena *arena = &p->plan->arena;
  Flow flow = f->flow;
  Place *inputs = ARENA_NEW(arena, Place, f->inputs.n), *outputs = ARENA_NEW(arena, Place, flow.result_count);
  const int64_t **strides = ARENA_NEW(p->arena, const int64_t *, f->inputs.n);
  for (int k = 0; k < f->inputs.n; k++) {
    if (f->live_inputs[k]) inputs[k] = bz_place_of(p, f->inputs.v[k]);
    if (f->live_inputs[k] && k >= flow.states) strides[k] = inputs[k].strides + bz_is_sliced(flow, k);
  }
  for (int k = 0; k < flow.result_count; k++)
    if (f->live_outputs[k]) outputs[k] = bz_place_of(p, id + 1 + k);
  FlowCall *call = ARENA_NEW(arena, FlowCall, 1);
  *call = (FlowCall){flow, .inputs = inputs, .outputs = outputs};
  if (flow.slices) call->flow.length = bz_value(p, f->inputs.v[flow.states])->op.shape.v[0];
  for (int b = 0; b < f->bodies->count; b++)
    call->bodies[b] = plan_body(p, (BodyRequest){f->bodies->v[b], flow, strides, f->live_outputs, true});
  return call;
}

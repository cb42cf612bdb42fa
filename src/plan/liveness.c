/* What a branch or a loop has to compute, given which of its results are read. Derivatives leave much that is not. */
#include "plan/planner.h"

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

/* Finds which inputs and results of a branch or a loop a transform reaches. Only those are batched or given a
 * derivative, so a loop's counter, for example, stays as it is. */
#include "transforms/control/flow.h"

/* `marks` has room for each op, and starts with those of the inputs. */
static void mark_results(const Program *program, bool through_bools, bool *marks, bool *results) {
  for (int i = program->input_count; i < program->op_count; i++) {
    const Op *op = &program->ops[i];
    marks[i] = false;
    if (!through_bools && op->dtype == BZ_BOOL && !op->prim->tuple) continue;
    for (int k = 0; k < op->inputs.n; k++) marks[i] |= marks[op->inputs.v[k]];
  }
  for (int i = 0; i < program->outputs.n; i++) results[i] |= marks[program->outputs.v[i]];
}

bool bz_follow_marks(Scope *s, const Site *at, const bool *marked, bool through_bools, Transformed out[2]) {
  const Bodies *bodies = (const Bodies *)at->payload;
  Flow flow = ATTR(Flow, at->out);
  bool *marks = bz_alloc(s, (size_t)MAX(bodies->v[0]->op_count, bodies->v[bodies->count - 1]->op_count));
  bool *results = bz_alloc(s, (size_t)bodies->v[0]->outputs.n);
  if (bz_failed(s)) return false;
  for (int i = 0; i < at->in.n; i++) marks[i] = marked[i] && (through_bools || at->in.v[i]->dtype != BZ_BOOL);
  for (bool spreading = true; spreading;) {
    spreading = false;
    for (int b = 0; b < bodies->count; b++) mark_results(bodies->v[b], through_bools, marks, results);
    for (int i = 0; i < flow.states; i++) {
      spreading |= results[i] && !marks[i];
      marks[i] = results[i] = marks[i] || results[i];
    }
  }
  for (int b = 0; b < 2; b++)
    out[b] = (Transformed){.flow = flow, bodies->v[b % bodies->count], at->in, marks, results};
  return true;
}

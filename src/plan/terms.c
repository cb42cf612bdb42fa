/* From a task's values to the terms of its loop. */
#include "plan/planner.h"

typedef struct {
  Planner *p;
  int id;
  Task *task;
} Writer;

static int add_term(Writer *w, Term term) {
  *PUSH(w->p->arena, w->task->terms) = term;
  return w->task->terms.n - 1;
}

static int add_access(Writer *w, TermKind kind, int id, int input) {
  const Value *v = bz_value(w->p, id);
  Use *use = PUSH(w->p->arena, w->task->uses);
  *use = (Use){id, kind, ARENA_NEW(w->p->arena, int64_t, w->task->shape.n)};
  Term term = {kind, v->op.dtype, {input, NO_VALUE, NO_VALUE}, w->task->uses.n - 1, {NULL}};
  if (v->kind == VALUE_REDUCE && input != NO_VALUE)
    term.combine = ATTR(AxisRun, &v->op).combine;
  else
    bz_broadcast_strides(v->op.shape, v->layout.strides, w->task->shape.n, use->strides);
  w->task->cost += 4;
  return add_term(w, term);
}

/* Recurses only through light values, whose weight bounds the depth. */
static int term_of(Writer *w, int id) {
  Value *v = bz_value(w->p, id);
  if (v->term_task == w->id) return v->term;
  v->term_task = w->id;
  if (v->task != INLINED && v->task != w->id) return v->term = add_access(w, TERM_LOAD, id, NO_VALUE);
  Term term = {TERM_APPLY, v->op.dtype, {NO_VALUE, NO_VALUE, NO_VALUE}, 0, {v->op.prim->body}};
  for (int k = 0; k < v->op.inputs.n; k++) term.in[k] = term_of(w, v->op.inputs.v[k]);
  w->task->cost += v->op.prim->cost;
  return v->term = add_term(w, term);
}

static void add_reduction(Writer *w, int id) {
  const Value *v = bz_value(w->p, id);
  AxisRun r = ATTR(AxisRun, &v->op);
  Ints shape = w->task->shape;
  Loop *loop = &w->task->loop;
  loop->outer = bz_product(bz_sublist(shape, 0, r.first));
  loop->length = bz_product(bz_sublist(shape, r.first, r.first + r.count));
  loop->inner = bz_product(bz_sublist(shape, r.first + r.count, shape.n));
  loop->segment = r.segment;
  loop->fold = r.fold;
  loop->length = bz_ceil_div(loop->length, r.fold);
  loop->inner *= r.fold;
  add_access(w, loop->inner == 1 ? TERM_REDUCE : TERM_ACCUMULATE, id, term_of(w, v->op.inputs.v[0]));
  int64_t *strides = w->task->uses.v[w->task->uses.n - 1].strides, stride = 1;
  for (int axis = shape.n - 1; axis >= 0; axis--) {
    if (axis >= r.first && axis < r.first + r.count) continue;
    strides[axis] = stride;
    stride *= shape.v[axis];
  }
}

void bz_write_terms(Planner *p, int task) {
  Writer w = {p, task, &p->tasks.v[task]};
  w.task->loop.size = bz_product(w.task->shape);
  for (int id = w.task->first_member; id != NOWHERE; id = bz_value(p, id)->next_member) {
    if (bz_value(p, id)->kind == VALUE_REDUCE)
      add_reduction(&w, id);
    else if (bz_value(p, id)->stored)
      add_access(&w, TERM_STORE, id, term_of(&w, id));
    else
      term_of(&w, id);
  }
}

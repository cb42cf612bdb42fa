/* Writes the terms of a stage's loop from the stage's values. */
#include "plan/planner.h"

typedef struct {
  Planner *p;
  int id;
  Stage *stage;
} Writer;

static int add_term(Writer *w, Term term) {
  *PUSH(w->p->arena, w->stage->terms) = term;
  return w->stage->terms.n - 1;
}

static int add_access(Writer *w, TermKind kind, int id, int input) {
  const Value *v = bz_value(w->p, id);
  Use *use = PUSH(w->p->arena, w->stage->uses);
  *use = (Use){id, kind, ARENA_NEW(w->p->arena, int64_t, w->stage->shape.n)};
  Term term = {kind, v->op.dtype, {input, NO_VALUE, NO_VALUE}, w->stage->uses.n - 1, {NULL}};
  if (v->kind == VALUE_REDUCE && input != NO_VALUE)
    term.combine = ATTR(AxisRun, &v->op).combine;
  else
    bz_broadcast_strides(v->op.shape, v->layout.strides, w->stage->shape.n, use->strides);
  w->stage->cost += 4;
  return add_term(w, term);
}

/* Recurses only through cheap values, whose weight bounds the depth. */
static int term_of(Writer *w, int id) {
  Value *v = bz_value(w->p, id);
  if (v->term_stage == w->id) return v->term;
  v->term_stage = w->id;
  if (v->stage != INLINED && v->stage != w->id) return v->term = add_access(w, TERM_LOAD, id, NO_VALUE);
  Term term = {TERM_APPLY, v->op.dtype, {NO_VALUE, NO_VALUE, NO_VALUE}, 0, {v->op.prim->body}};
  for (int k = 0; k < v->op.inputs.n; k++) term.in[k] = term_of(w, v->op.inputs.v[k]);
  w->stage->cost += v->op.prim->cost;
  return v->term = add_term(w, term);
}

static void add_reduction(Writer *w, int id) {
  const Value *v = bz_value(w->p, id);
  AxisRun r = ATTR(AxisRun, &v->op);
  Ints shape = w->stage->shape;
  Loop *loop = &w->stage->loop;
  loop->outer = bz_product(bz_sublist(shape, 0, r.first));
  loop->length = bz_product(bz_sublist(shape, r.first, r.first + r.count));
  loop->inner = bz_product(bz_sublist(shape, r.first + r.count, shape.n));
  loop->segment = r.segment;
  loop->fold = r.fold;
  loop->length = bz_ceil_div(loop->length, r.fold);
  loop->inner *= r.fold;
  add_access(w, loop->inner == 1 ? TERM_REDUCE : TERM_ACCUMULATE, id, term_of(w, v->op.inputs.v[0]));
  int64_t *strides = w->stage->uses.v[w->stage->uses.n - 1].strides, stride = 1;
  for (int axis = shape.n - 1; axis >= 0; axis--) {
    if (axis >= r.first && axis < r.first + r.count) continue;
    strides[axis] = stride;
    stride *= shape.v[axis];
  }
}

/* See Loop. */
static int64_t transposing_block(const Stage *t) {
  enum { ROWS = 16, LARGEST = 128 << 10 };
  for (const Use *use = t->uses.v; t->loop.size > PACKED_ELEMENTS && use < t->uses.v + t->uses.n; use++) {
    if (bz_is_one_row(t->shape, use->strides, 1, 2)) continue;
    int64_t row = 1;
    for (int axis = t->shape.n - 1; axis >= 0 && row * ROWS <= LARGEST; row *= t->shape.v[axis--])
      if (use->strides[axis] == 1 && t->shape.v[axis] >= ROWS)
        return bz_ceil_div(PACKED_ELEMENTS, row * ROWS) * row * ROWS;
  }
  return 0;
}

void bz_write_terms(Planner *p, int stage) {
  Writer w = {p, stage, &p->stages.v[stage]};
  w.stage->loop.size = bz_product(w.stage->shape);
  for (int id = w.stage->first_member; id != NOWHERE; id = bz_value(p, id)->next_member) {
    if (bz_value(p, id)->kind == VALUE_REDUCE)
      add_reduction(&w, id);
    else if (bz_value(p, id)->stored)
      add_access(&w, TERM_STORE, id, term_of(&w, id));
    else
      term_of(&w, id);
  }
  w.stage->loop.transposing_block = transposing_block(w.stage);
}

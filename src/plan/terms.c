/* Writes the terms of a stage's loop from the stage's values. */
#include "plan/planner.h"

enum { ACCESS_COST = 4, SCATTER_COST = 24, SCAN_COST = 12, LOGADDEXP_COST = 100 }; /* See Stage. */

typedef struct {
  Planner *p;
  int id;
  Stage *stage;
} Writer;

static int add_term(Writer *w, Term term) {
  *PUSH(w->p->arena, w->stage->terms) = term;
  return w->stage->terms.n - 1;
}

/* Gives the term an operand. Its strides start as 0. */
static Use *add_use(Writer *w, Term *term, int id) {
  term->operand = w->stage->uses.n;
  Use *use = PUSH(w->p->arena, w->stage->uses);
  *use = (Use){id, term->kind, ARENA_NEW(w->p->arena, int64_t, w->stage->shape.n), NOWHERE};
  return use;
}

/* A term that goes through the value's own layout. */
static int add_access(Writer *w, Term term, int id) {
  const Value *v = bz_value(w->p, id);
  term.dtype = v->op.dtype;
  bz_broadcast_strides(v->op.shape, v->layout.strides, w->stage->shape.n, add_use(w, &term, id)->strides);
  if (term.kind != TERM_POSITION) w->stage->cost += ACCESS_COST;
  return add_term(w, term);
}

/* Unrolling makes a view of its own for each use of a slice. Gives an earlier load of the same items, if there is one.
 */
static int add_load(Writer *w, int id) {
  const Value *v = bz_value(w->p, id);
  const Stage *t = w->stage;
  for (int i = 0; v->kind == VALUE_VIEW && i < t->terms.n; i++) {
    if (t->terms.v[i].kind != TERM_LOAD) continue;
    const Value *other = bz_value(w->p, t->uses.v[t->terms.v[i].operand].value);
    if (other->origin == v->origin && other->layout.offset == v->layout.offset && other->op.dtype == v->op.dtype &&
        bz_ints_equal(other->op.shape, v->op.shape) &&
        !memcmp(other->layout.strides, v->layout.strides, (size_t)v->op.shape.n * sizeof(int64_t)))
      return i;
  }
  return add_access(w, (Term){.kind = TERM_LOAD}, id);
}

static int term_of(Writer *w, int id);

static Term term_with_inputs(Writer *w, TermKind kind, const Value *v, int arity) {
  Term term = {kind, v->op.dtype, .arity = arity};
  for (int k = 0; k < term.arity; k++) term.in[k] = term_of(w, v->op.inputs.v[k]);
  return term;
}

static int add_element(Writer *w, int id) {
  const Value *v = bz_value(w->p, id);
  const Prim *prim = v->op.prim;
  if (prim == &bz_prim_same) return term_of(w, v->op.inputs.v[0]);
  Term term = term_with_inputs(w,
                               prim->body                 ? TERM_APPLY
                               : prim == &bz_prim_item_at ? TERM_GATHER
                                                          : TERM_INDEX,
                               v, v->op.inputs.n);
  term.body = prim->body;
  if (!prim->body) add_use(w, &term, term.kind == TERM_GATHER ? ATTR(Lookup, &v->op).array : id)->owner = id;
  w->stage->cost += prim->cost;
  return add_term(w, term);
}

/* Recurses only through cheap values, whose weight bounds the depth. */
static int term_of(Writer *w, int id) {
  Value *v = bz_value(w->p, id);
  if (v->term_stage == w->id) return v->term;
  v->term_stage = w->id;
  if (v->stage == INLINED || v->stage == w->id) return v->term = add_element(w, id);
  return v->term = bz_is_position(w->p, v) ? add_access(w, (Term){.kind = TERM_POSITION}, id) : add_load(w, id);
}

static void divide_axes(Stage *t, AxisRun r) {
  Ints shape = t->shape;
  t->loop.outer = bz_product(bz_sublist(shape, 0, r.first));
  t->loop.length = bz_ceil_div(bz_product(bz_sublist(shape, r.first, r.first + r.count)), r.fold);
  t->loop.inner = bz_product(bz_sublist(shape, r.first + r.count, shape.n)) * r.fold;
  t->loop.segment = r.segment;
  t->loop.fold = r.fold;
}

/* Gives the strides of the results, which start as 0. */
static int64_t *add_combining(Writer *w, TermKind kind, int id, int arity) {
  const Value *v = bz_value(w->p, id);
  Term term = term_with_inputs(w, kind, v, arity);
  w->stage->cost += ACCESS_COST;
  term.combine = ATTR(AxisRun, &v->op).combine;
  int64_t *strides = add_use(w, &term, id)->strides;
  add_term(w, term);
  return strides;
}

static void add_reduction(Writer *w, int id) {
  AxisRun r = ATTR(AxisRun, &bz_value(w->p, id)->op);
  divide_axes(w->stage, r);
  int64_t *strides = add_combining(w, w->stage->loop.inner == 1 ? TERM_REDUCE : TERM_ACCUMULATE, id, 1), stride = 1;
  for (int axis = w->stage->shape.n - 1; axis >= 0; axis--) {
    if (axis >= r.first && axis < r.first + r.count) continue;
    strides[axis] = stride;
    stride *= w->stage->shape.v[axis];
  }
}

static void add_scatter(Writer *w, int id) {
  const Value *tables = bz_value(w->p, id);
  divide_axes(w->stage, ATTR(AxisRun, &tables->op));
  w->stage->loop.table_size = tables->op.shape.v[1];
  if (tables->op.inputs.n == 3) {
    add_combining(w, TERM_SCATTER, id, 3);
    w->stage->cost += SCATTER_COST;
    return;
  }
  const int64_t *places = bz_input(w->p, tables, 1)->layout.strides;
  memcpy(add_combining(w, TERM_ACCUMULATE, id, 1), places, (size_t)w->stage->shape.n * sizeof *places);
}

static void add_scan(Writer *w, int id) {
  const Value *v = bz_value(w->p, id);
  w->stage->loop.scan = bz_arena_copy(&w->p->plan->arena, v->op.attr.data, sizeof(Along));
  add_access(w, (Term){TERM_STORE, .arity = 1, .in = {add_term(w, term_with_inputs(w, TERM_SCAN, v, 1))}}, id);
  w->stage->cost += w->stage->loop.scan->combine == COMBINE_LOGADDEXP ? LOGADDEXP_COST : SCAN_COST;
}

/* See Loop. */
static int64_t transposing_block(const Stage *t) {
  enum { ROWS = 16, LARGEST = 128 << 10 };
  for (const Use *use = t->uses.v; t->loop.size > TRANSPOSED_ELEMENTS && use < t->uses.v + t->uses.n; use++) {
    if (!bz_touches_memory(use) || bz_is_one_row(t->shape, use->strides, 1, 2)) continue;
    int64_t row = 1;
    for (int axis = t->shape.n - 1; axis >= 0 && row * ROWS <= LARGEST; row *= t->shape.v[axis--])
      if (use->strides[axis] == 1 && t->shape.v[axis] >= ROWS)
        return bz_ceil_div(TRANSPOSED_ELEMENTS, row * ROWS) * row * ROWS;
  }
  return 0;
}

void bz_write_terms(Planner *p, int stage) {
  Writer w = {p, stage, &p->stages.v[stage]};
  w.stage->loop.size = bz_product(w.stage->shape);
  for (int id = w.stage->first_member; id != NOWHERE; id = bz_value(p, id)->next_member) {
    if (bz_value(p, id)->kind == VALUE_REDUCE)
      add_reduction(&w, id);
    else if (bz_value(p, id)->kind == VALUE_SCATTER)
      add_scatter(&w, id);
    else if (bz_value(p, id)->kind == VALUE_SCAN)
      add_scan(&w, id);
    else if (bz_value(p, id)->stored)
      add_access(&w, (Term){TERM_STORE, .arity = 1, .in = {term_of(&w, id)}}, id);
    else
      term_of(&w, id);
  }
  w.stage->loop.transposing_block = transposing_block(w.stage);
}

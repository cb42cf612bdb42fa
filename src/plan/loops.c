/* From a task to a loop: its terms, and the fewest axes that its operands' strides allow. */
#include "plan/planner.h"

typedef struct {
  Planner *p;
  int id;
  Task *task;
  LIST(Term) terms;
} Writer;

static int add_term(Writer *w, Term term) {
  *PUSH(w->p->arena, w->terms) = term;
  return w->terms.n - 1;
}

static int add_access(Writer *w, TermKind kind, int id, int input) {
  const Value *v = bz_value(w->p, id);
  Use *use = PUSH(w->p->arena, w->task->uses);
  *use = (Use){id, kind, ARENA_NEW(w->p->arena, int64_t, w->task->shape.n)};
  Term term = {kind, v->op.dtype, {input, NO_VALUE, NO_VALUE}, w->task->uses.n - 1, {NULL}};
  if (v->kind == VALUE_REDUCE && input != NO_VALUE)
    term.combine = ATTR(Reduction, &v->op).combine;
  else
    bz_broadcast_strides(v->op.shape, v->layout.strides, w->task->shape.n, use->strides);
  w->task->work += 4;
  return add_term(w, term);
}

/* Recurses only through light values, whose weight bounds the depth. */
static int term_of(Writer *w, int id) { /* NOLINT(misc-no-recursion) */
  Value *v = bz_value(w->p, id);
  if (v->term_task == w->id) return v->term;
  v->term_task = w->id;
  if (v->task != INLINED && v->task != w->id) return v->term = add_access(w, TERM_LOAD, id, NO_VALUE);
  Term term = {TERM_APPLY, v->op.dtype, {NO_VALUE, NO_VALUE, NO_VALUE}, 0, {v->op.prim->body}};
  for (int k = 0; k < v->op.inputs.n; k++) term.in[k] = term_of(w, v->op.inputs.v[k]);
  w->task->work += v->op.prim->cost;
  return v->term = add_term(w, term);
}

static void add_reduction(Writer *w, int id) {
  const Value *v = bz_value(w->p, id);
  Reduction r = ATTR(Reduction, &v->op);
  Ints shape = w->task->shape;
  Loop *loop = &w->task->loop;
  loop->outer = bz_product(bz_sublist(shape, 0, r.first));
  loop->length = bz_product(bz_sublist(shape, r.first, r.first + r.count));
  loop->inner = bz_product(bz_sublist(shape, r.first + r.count, shape.n));
  loop->segment = v->segment;
  add_access(w, loop->inner == 1 ? TERM_REDUCE : TERM_ACCUMULATE, id, term_of(w, v->op.inputs.v[0]));
  int64_t *strides = w->task->uses.v[w->task->uses.n - 1].strides, stride = 1;
  for (int axis = shape.n - 1; axis >= 0; axis--) {
    if (axis >= r.first && axis < r.first + r.count) continue;
    strides[axis] = stride;
    stride *= shape.v[axis];
  }
}

static void write_terms(Writer *w) {
  for (int id = w->task->first_member; id != NOWHERE; id = bz_value(w->p, id)->next_member)
    if (bz_value(w->p, id)->kind == VALUE_ELEMENT) {
      int term = term_of(w, id);
      if (bz_value(w->p, id)->stored) add_access(w, TERM_STORE, id, term);
    } else {
      add_reduction(w, id);
    }
}

/* Whether the last axes, with `count` indices between them, have a single stride of 0 or 1. */
static bool is_one_row(Ints shape, const int64_t *strides, int64_t count) {
  int64_t covered = 1, step = -1;
  for (int axis = shape.n - 1; axis >= 0 && covered < count; axis--) {
    if (shape.v[axis] == 1) continue;
    if (covered == 1) step = strides[axis];
    if ((step != 0 && step != 1) || strides[axis] != step * covered) return false;
    covered *= shape.v[axis];
  }
  return true;
}

static Operand describe(Planner *p, Task *t, const Use *use, int64_t *seen_strides) {
  const Value *v = bz_value(p, use->value);
  size_t stride_bytes = (size_t)t->shape.n * sizeof(int64_t);
  Operand operand = {.itemsize = bz_itemsize(v->op.dtype), .reduced = use->kind >= TERM_REDUCE};
  if (operand.reduced) operand.identity = bz_identity(ATTR(Reduction, &v->op).combine, v->op.dtype);
  memcpy(seen_strides, use->strides, stride_bytes);
  int64_t row = t->loop.segment && t->loop.inner == 1 ? t->loop.length : 2;
  if (use->kind == TERM_LOAD && t->loop.size > 0 && !is_one_row(t->shape, use->strides, row)) {
    operand.staged_strides = bz_arena_copy(&p->plan->arena, use->strides, stride_bytes);
    bz_dense_strides(t->shape, seen_strides);
    t->loop.staged_count++;
  }
  return operand;
}

/* `strides` has a row of `room` for each operand. Merges axes in place, and turns items into bytes. */
static void merge_axes(Loop *loop, int64_t *extents, int64_t *strides, int room) {
  int rank = 0;
  for (int axis = 0; axis < loop->shape.n; axis++) {
    int64_t extent = loop->shape.v[axis];
    if (extent == 1) continue;
    bool merges = rank > 0;
    for (int k = 0; k < loop->operand_count && merges; k++) {
      const int64_t *own = strides + (ptrdiff_t)k * room;
      merges = own[rank - 1] == own[axis] * loop->operands[k].itemsize * extent;
    }
    if (merges)
      extents[rank - 1] *= extent;
    else
      extents[rank++] = extent;
    for (int k = 0; k < loop->operand_count; k++) {
      int64_t *own = strides + (ptrdiff_t)k * room;
      own[rank - 1] = own[axis] * loop->operands[k].itemsize;
    }
  }
  if (rank == 0) extents[rank++] = 1;
  loop->rank = rank;
  loop->extents = extents;
}

static void lay_out(Planner *p, Task *t) {
  Arena *arena = &p->plan->arena;
  Loop *loop = &t->loop;
  int room = MAX(t->shape.n, 1);
  loop->shape = (Ints){bz_arena_copy(arena, t->shape.v, (size_t)t->shape.n * sizeof(int)), t->shape.n};
  loop->size = bz_product(t->shape);
  loop->operand_count = t->uses.n;
  loop->operands = ARENA_NEW(arena, Operand, t->uses.n);
  int64_t *strides = ARENA_NEW(arena, int64_t, t->uses.n * room);
  for (int k = 0; k < t->uses.n; k++) {
    int64_t *own = strides + (ptrdiff_t)k * room;
    loop->operands[k] = describe(p, t, &t->uses.v[k], own);
    loop->operands[k].strides = own;
  }
  merge_axes(loop, ARENA_NEW(arena, int64_t, room), strides, room);
}

void bz_write_loop(Planner *p, int task) {
  Writer w = {p, task, &p->tasks.v[task], {0}};
  write_terms(&w);
  lay_out(p, w.task);
  Loop *loop = &w.task->loop;
  for (Term *term = w.terms.v; term < w.terms.v + w.terms.n; term++)
    if (term->kind == TERM_LOAD && loop->operands[term->operand].strides[loop->rank - 1] == 0)
      term->kind = TERM_BROADCAST;
  w.task->work = MIN(loop->size, INT32_MAX) * w.task->work;
  Object **code = PUSH(&p->plan->arena, p->plan->codes);
  loop->code = *code = p->plan->backend->compile(p->plan->backend, (Terms){w.terms.v, w.terms.n});
  if (!loop->code) longjmp(*p->arena->on_failure, 1);
}

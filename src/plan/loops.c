/* Gives a loop the fewest axes that its operands' strides allow, and its code. */
#include "plan/planner.h"

bool bz_is_one_row(Ints shape, const int64_t *strides, int64_t count) {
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
  if (use->kind == TERM_LOAD && t->loop.size > 0 && !bz_is_one_row(t->shape, use->strides, row)) {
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

void bz_finish_loop(Planner *p, Task *task) {
  lay_out(p, task);
  Loop *loop = &task->loop;
  for (int i = 0; i < task->terms.n; i++) {
    Term *term = &task->terms.v[i];
    if (term->kind == TERM_LOAD && !term->carry && loop->operands[term->operand].strides[loop->rank - 1] == 0)
      term->kind = TERM_BROADCAST;
  }
  Object **code = PUSH(&p->plan->arena, p->plan->held); /* First, so that the reference cannot be lost. */
  loop->code = *code = p->plan->backend->compile(p->plan->backend, (Terms){task->terms.v, task->terms.n});
  if (!loop->code) bz_arena_fail(p->arena);
}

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

enum { STAGED_ELEMENTS = 16384, SHORT_ROW = 16, MANY_ROWS = 64 };

int64_t bz_transposing_block(const Task *t) {
  enum { ROWS = 16, LARGEST = 128 << 10 };
  for (const Use *use = t->uses.v; t->loop.size > STAGED_ELEMENTS && use < t->uses.v + t->uses.n; use++) {
    if (bz_is_one_row(t->shape, use->strides, 2)) continue;
    int64_t row = 1;
    for (int axis = t->shape.n - 1; axis >= 0 && row * ROWS <= LARGEST; row *= t->shape.v[axis--])
      if (use->strides[axis] == 1 && t->shape.v[axis] >= ROWS)
        return bz_ceil_div(STAGED_ELEMENTS, row * ROWS) * row * ROWS;
  }
  return 0;
}

/* Whether it is the same short row over and over. */
static bool repeats_a_row(Ints shape, const int64_t *strides) {
  for (int axis = 0; axis + 1 < shape.n; axis++)
    if (shape.v[axis] > 1 && strides[axis]) return false;
  return shape.n && shape.v[shape.n - 1] < SHORT_ROW;
}

/* How many elements each load must have in one row, or be staged. Short rows waste most of each vector, so a loop is
 * made into one long row if that takes only the cheapest of copies. */
static int64_t row_needed(const Task *t) {
  const Loop *loop = &t->loop;
  if (loop->segment) return loop->fold > 1 ? loop->size : loop->inner == 1 ? loop->length : 2;
  if (loop->size < (int64_t)SHORT_ROW * MANY_ROWS) return 2;
  for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++)
    if (!bz_is_one_row(t->shape, use->strides, loop->size) && !repeats_a_row(t->shape, use->strides)) return 2;
  return loop->size;
}

static Operand describe(Planner *p, Task *t, const Use *use, int64_t row, int64_t *seen_strides) {
  const Value *v = bz_value(p, use->value);
  size_t stride_bytes = (size_t)t->shape.n * sizeof(int64_t);
  Operand operand = {
      .itemsize = bz_itemsize(v->op.dtype), .written = use->kind >= TERM_STORE, .reduced = use->kind >= TERM_REDUCE};
  if (operand.reduced) operand.identity = bz_identity(ATTR(AxisRun, &v->op).combine, v->op.dtype);
  memcpy(seen_strides, use->strides, stride_bytes);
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

/* Its axes have merged into rows and columns already, and every operand but the results is flat. */
static void fold_rows(Loop *loop, int64_t *extents, int64_t *strides, int room) {
  extents[0] = loop->length;
  extents[1] = loop->inner;
  for (int k = 0; k < loop->operand_count; k++) {
    int64_t *own = strides + (ptrdiff_t)k * room;
    own[0] = loop->operands[k].reduced ? 0 : own[1] * loop->inner;
  }
}

static void lay_out(Planner *p, Task *t) {
  Arena *arena = &p->plan->arena;
  Loop *loop = &t->loop;
  int room = MAX(t->shape.n, 1);
  loop->shape = (Ints){bz_arena_copy(arena, t->shape.v, (size_t)t->shape.n * sizeof(int)), t->shape.n};
  loop->operand_count = t->uses.n;
  loop->operands = ARENA_NEW(arena, Operand, t->uses.n);
  int64_t *strides = ARENA_NEW(arena, int64_t, t->uses.n * room);
  int64_t *extents = ARENA_NEW(arena, int64_t, room), row = row_needed(t);
  for (int k = 0; k < t->uses.n; k++) {
    int64_t *own = strides + (ptrdiff_t)k * room;
    loop->operands[k] = describe(p, t, &t->uses.v[k], row, own);
    loop->operands[k].strides = own;
  }
  merge_axes(loop, extents, strides, room);
  if (loop->fold > 1) fold_rows(loop, extents, strides, room);
  int64_t undivided = loop->inner == 1 ? loop->segment : 0; /* What is reduced at once is staged at once. */
  loop->staged_elements = MIN(loop->size, MAX(MAX(bz_transposing_block(t), STAGED_ELEMENTS), undivided));
}

/* A body's steps wait for each other's stores, and a load is served soonest from a store of its own size. So the code
 * of a narrow loop there is made for its number of columns. */
static void mark_narrow(Planner *p, const Group *g, Task *t) {
  const Loop *loop = &t->loop;
  int64_t columns = loop->extents[loop->rank - 1];
  if (p->request->body && !p->plan->recurs && columns <= NARROW_COLUMNS && bz_runs_in_one_go(g, loop))
    *PUSH(p->arena, t->terms) = (Term){.kind = TERM_NARROW, .operand = (int)columns};
}

void bz_finish_loop(Planner *p, const Group *group, Task *task) {
  lay_out(p, task);
  mark_narrow(p, group, task);
  Loop *loop = &task->loop;
  for (int i = 0; i < task->terms.n && !p->plan->recurs; i++) { /* A recurrence has chosen its own. */
    Term *term = &task->terms.v[i];
    if (term->kind == TERM_LOAD && loop->operands[term->operand].strides[loop->rank - 1] == 0)
      term->kind = TERM_BROADCAST;
  }
  Object **code = PUSH(&p->plan->arena, p->plan->held); /* First, so that the reference cannot be lost. */
  loop->code = *code = p->plan->backend->compile(p->plan->backend, (Terms){task->terms.v, task->terms.n});
  if (!loop->code) bz_arena_fail(p->arena);
}

/* A column reduction over a short run of axes, such as a pooling window, is unrolled: it becomes a chain of element ops
 * over slices of its input. The loop is then as long as the result, and fuses with the ops that follow. The terms are
 * combined in the order of the loop that they replace, so the bits are the same. */
#include "plan/lower/values.h"
#include "prims/element/element.h"

enum {
  MOST_TERMS = 32,
  MOST_COST = 4,     /* Of the element ops that are repeated for each slice. */
  LEAST_SIZE = 4096, /* Each number of terms has code of its own, which a smaller reduction does not repay. */
};

/* A sum starts from 0, so it is never -0. */
static V from_zero(Args x) { return v_add(v_const(x.a, 0), x.a); }
static const Prim first_term = {.name = "add", .lowering = LOWER_ELEMENT, .body = from_zero, .cost = 1};

/* One index of the run's axes. Axes are counted back from the last, since operands broadcast. */
typedef struct {
  const Provenance *at;
  Ints extents;
  int last; /* How many axes follow the run. */
  int64_t index;
} Slicer;

/* The value's axis for axis `i` of the run, if it varies along that. Otherwise -1. */
static int varying_axis(const Slicer *c, const Value *v, int i) {
  int axis = v->op.shape.n - c->last - c->extents.n + i;
  return axis >= 0 && v->op.shape.v[axis] > 1 ? axis : -1;
}

static bool varies(const Slicer *c, const Value *v) {
  for (int i = 0; i < c->extents.n; i++)
    if (varying_axis(c, v, i) >= 0) return true;
  return false;
}

/* Whether the value is cheap element ops on arrays that are in memory anyway, and have adjacent columns. */
static bool can_slice(const Slicer *c, const Value *v, int *budget) {
  if (!varies(c, v)) return true;
  if (v->kind != VALUE_ELEMENT) return v->kind != VALUE_REDUCE && bz_is_one_row(v->op.shape, v->layout.strides, 1, 2);
  *budget -= MAX(v->op.prim->cost, 1);
  for (int k = 0; k < v->op.inputs.n && *budget >= 0; k++)
    if (!can_slice(c, bz_input(c->at->p, v, k), budget)) return false;
  return *budget >= 0;
}

static int add_slice(const Slicer *c, int id) {
  Planner *p = c->at->p;
  const Value v = *bz_value(p, id);
  if (!varies(c, &v)) return id;
  Op op = v.op;
  int *extents = bz_arena_copy(p->arena, op.shape.v, (size_t)op.shape.n * sizeof(int));
  int64_t offset = 0;
  for (int64_t i = c->extents.n - 1, rest = c->index; i >= 0; rest /= c->extents.v[i--]) {
    int axis = varying_axis(c, &v, (int)i);
    if (axis < 0) continue;
    extents[axis] = 1;
    offset += rest % c->extents.v[i] * v.layout.strides[axis];
  }
  op.shape.v = extents;
  if (v.kind != VALUE_ELEMENT) {
    int slice = bz_add_view_of(c->at, id, op.shape, v.layout.strides);
    bz_value(p, slice)->layout.offset += offset;
    return slice;
  }
  int *inputs = ARENA_NEW(p->arena, int, op.inputs.n);
  for (int k = 0; k < op.inputs.n; k++) inputs[k] = add_slice(c, op.inputs.v[k]);
  op.inputs.v = inputs;
  return bz_add_value(c->at, VALUE_ELEMENT, op);
}

int bz_add_unrolled(const Provenance *at, Op op, AxisRun run) {
  int input = op.inputs.v[0], end = run.first + run.count;
  const Value *in = bz_value(at->p, input);
  Ints shape = in->op.shape;
  Slicer c = {at, bz_sublist(shape, run.first, end), .last = shape.n - end};
  int64_t count = bz_product(c.extents), columns = bz_product(bz_sublist(shape, end, shape.n));
  if (at->unfused || columns == 1 || count > MOST_TERMS || in->size < LEAST_SIZE ||
      !can_slice(&c, in, &(int){MOST_COST}))
    return NOWHERE;
  int total = add_slice(&c, input);
  if (run.combine == COMBINE_SUM) total = bz_add_element(at, &first_term, op.dtype, op.shape, INTS(total));
  for (c.index = 1; c.index < count; c.index++)
    total = bz_add_combined(at, run.combine, op.shape, total, add_slice(&c, input));
  return total;
}

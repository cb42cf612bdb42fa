/* The first pass: from a tape or a body to values. */
#include "plan/lister.h"
#include "prims/element/element.h"
#include "prims/prims.h"

int bz_add_value(const Lister *l, ValueKind kind, Op op) {
  int id = l->p->values.n;
  Value *v = PUSH(l->p->arena, l->p->values);
  *v = (Value){.kind = kind,
               .op = op,
               .size = bz_product(op.shape),
               .entry = l->entry,
               .constant = -1,
               .base = id,
               .origin = id,
               .layout.strides = ARENA_NEW(l->p->arena, int64_t, op.shape.n),
               .alone = l->alone,
               .routine = op.prim->routine,
               .first_reader = NOWHERE,
               .last_reader = -1,
               .first_barrier = NOWHERE,
               .task = NOWHERE,
               .last_product = NOWHERE,
               .term_task = NOWHERE,
               .last_step = -1,
               .storage = -1};
  bz_dense_strides(op.shape, v->layout.strides);
  return id;
}

static bool is_all_ones(const Node *x) {
  bool uniform = x->size > 0 && bz_is_float(x->dtype) && !x->buffer->managed && bz_is_on_host(x->buffer);
  for (int axis = 0; axis < x->rank; axis++) uniform &= x->extents[axis] == 1 || x->strides[axis] == 0;
  return uniform && bz_read_double(x->data, x->dtype) == 1;
}

static int add_leaf(const Lister *l, const Node *x, int constant) {
  int id = bz_add_value(l, VALUE_LEAF, (Op){.prim = &bz_prim_data, .dtype = x->dtype, .shape = bz_extents(x)});
  Value *v = bz_value(l->p, id);
  if (!bz_is_dense(v->op.shape, x->strides)) v->layout.strides = x->strides;
  v->constant = constant;
  v->aligned = l->p->request->accelerator && bz_is_aligned(x);
  v->is_one = constant >= 0 && is_all_ones(x);
  v->donated = constant < 0 && l->p->request->roles[l->entry] == ROLE_DONATED;
  v->backing = constant < 0 ? l->p->request->backings[l->entry] : BACKING_SHARED;
  return id;
}

static int add_view(const Lister *l, Op op) {
  int id = bz_add_value(l, VALUE_VIEW, op);
  Value *v = bz_value(l->p, id);
  const Value *in = bz_input(l->p, v, 0);
  v->layout.offset = in->layout.offset;
  if (v->size > 0 && op.prim->view(&op, in->op.shape, in->layout, &v->layout)) {
    v->base = in->base;
    v->compacts = op.prim->compacts || in->compacts;
    if (l->p->request->dynamic_offset[l->entry])
      v->layout.offset = in->layout.offset;
    else
      v->origin = in->origin;
    return id;
  }
  v->kind = VALUE_ROUTINE;
  v->routine = ROUTINE_COPY;
  v->layout.offset = 0;
  bz_dense_strides(op.shape, v->layout.strides);
  return id;
}

/* Gives `op` the values that its inputs became. */
static Op translate(Arena *arena, Op op, const int *value_of) {
  int *inputs = ARENA_NEW(arena, int, op.inputs.n);
  for (int k = 0; k < op.inputs.n; k++) inputs[k] = value_of[op.inputs.v[k]];
  op.inputs.v = inputs;
  return op;
}

static int add_flow(const Lister *l, Op op) {
  Arena *arena = l->p->arena;
  Flow flow = ATTR(Flow, &op);
  const Bodies *bodies = bz_lean_bodies(&op);
  const Program *body = bodies->v[0];
  FlowValue *f = ARENA_NEW(arena, FlowValue, 1);
  *f = (FlowValue){flow, bodies, op.inputs, ARENA_NEW(arena, bool, op.inputs.n),
                   ARENA_NEW(arena, bool, body->outputs.n)};
  int id = bz_add_value(l, VALUE_ROUTINE, op);
  bz_value(l->p, id)->flow = f;
  int length = bz_scan_length(flow, flow.slices ? bz_value(l->p, op.inputs.v[flow.states])->op.shape : NO_INTS);
  for (int k = 0; k < flow.result_count; k++) {
    const Op *output = &body->ops[body->outputs.v[k]];
    Ints shape = flow.kind == FLOW_SCAN && k >= flow.states ? bz_list_of(arena, length, output->shape) : output->shape;
    Bytes place = {bz_arena_copy(arena, &k, sizeof k), sizeof k};
    bz_add_value(l, VALUE_PART, (Op){.prim = &bz_prim_result, .attr = place, .dtype = output->dtype, .shape = shape});
  }
  return id;
}

/* A sum starts from 0, so it is never -0. No node has this or element_copy, so they are not registered primitives. */
static V sum_of_one_product(Args x) { return v_fma(x.a, x.b, v_const(x.a, 0)); }
static const Prim *const outer_product =
    &(const Prim){.name = "mul", .lowering = LOWER_ELEMENT, .body = sum_of_one_product, .cost = 1};

/* A product of depth 1 is an outer one, which fuses. Mapping a gradient over examples makes many. */
static int add_routine(const Lister *l, Op op) {
  Ints left = op.prim->routine == ROUTINE_MATMUL ? bz_value(l->p, op.inputs.v[0])->op.shape : NO_INTS;
  if (!left.n || left.v[left.n - 1] != 1 || bz_value(l->p, op.inputs.v[0])->op.dtype != op.dtype)
    return bz_add_value(l, VALUE_ROUTINE, op);
  op.prim = outer_product;
  return bz_add_value(l, VALUE_ELEMENT, op);
}

/* The other factor, if the value is a dense array times 1, and otherwise the value itself. */
static int without_one(const Planner *p, int value) {
  const Value *product = bz_value(p, value);
  for (int k = 0; product->op.prim == &bz_element_mul.prim && k < 2; k++) {
    const Value *other = bz_input(p, product, k);
    if (bz_input(p, product, !k)->is_one && bz_ints_equal(other->op.shape, product->op.shape) &&
        bz_is_dense(other->op.shape, other->layout.strides))
      return product->op.inputs.v[k];
  }
  return value;
}

/* The gradient of a sum starts by multiplying by 1, which would take a pass of its own before a routine. */
static Op without_ones(const Planner *p, Op op) {
  int *inputs = ARENA_NEW(p->arena, int, op.inputs.n);
  for (int k = 0; k < op.inputs.n; k++) inputs[k] = without_one(p, op.inputs.v[k]);
  op.inputs.v = inputs;
  return op;
}

static int add_op(const Lister *l, Op op) {
  switch (op.prim->lowering) {
  case LOWER_VIEW: return add_view(l, op);
  case LOWER_ELEMENT: return bz_add_value(l, VALUE_ELEMENT, op);
  case LOWER_REDUCE: return bz_add_reduction(l, op);
  case LOWER_ROUTINE: return add_routine(l, without_ones(l->p, op));
  case LOWER_FLOW: return add_flow(l, op);
  case LOWER_RESULT: return op.inputs.v[0] + (bz_value(l->p, op.inputs.v[0])->flow ? 1 + ATTR(int, &op) : 0);
  default: return op.inputs.v[0];
  }
}

/* Gives the values of the program's results. */
static const int *splice(Lister l, const Program *program, Ints inputs) {
  int *value_of = ARENA_NEW(l.p->arena, int, program->op_count);
  l.alone = !program->fuses;
  for (int i = 0; i < program->op_count; i++) {
    if (i < program->input_count)
      value_of[i] = inputs.v[i];
    else if (program->constants[i])
      value_of[i] = add_leaf(&l, program->constants[i], i);
    else
      value_of[i] = add_op(&l, translate(l.p->arena, program->ops[i], value_of));
  }
  return translate(l.p->arena, (Op){.inputs = program->outputs}, value_of).inputs.v;
}

/* ---- Bodies ---- */

static void list_body(Planner *p, const BodyRequest *body) {
  const Program *program = body->program;
  int *inputs = ARENA_NEW(p->arena, int, program->input_count);
  for (int k = 0; k < program->input_count; k++) {
    Value *v = bz_value(p, inputs[k] = bz_add_value(&(Lister){p, k, false}, VALUE_LEAF, program->ops[k]));
    if (body->strides[k]) memcpy(v->layout.strides, body->strides[k], (size_t)v->op.shape.n * sizeof(int64_t));
    v->donated = body->in_place && k < body->flow.states;
  }
  Lister l = {p, 0, false};
  const int *outputs = splice(l, program, (Ints){inputs, program->input_count});
  for (int k = 0; k < program->outputs.n; k++)
    if (body->live[k]) bz_want_in_body(&l, k, outputs[k], k < body->flow.states && outputs[k] == k);
}

/* ---- Tapes ---- */

static void list_tape(Planner *p) {
  const Tape *tape = p->request->tape;
  int *value_of = ARENA_NEW(p->arena, int, tape->n);
  const int **results_of = ARENA_NEW(p->arena, const int *, tape->n);
  p->values.capacity = tape->n;
  for (int i = 0; i < tape->n; i++)
    if (tape->v[i].op.prim->lowering == LOWER_CALL) p->values.capacity += ((Program *)tape->v[i].op.payload)->op_count;
  p->values.v = bz_arena_take(p->arena, (size_t)p->values.capacity * sizeof(Value));
  for (int i = 0; i < tape->n; i++) {
    const Op *op = &tape->v[i].op;
    const Program *program = (const Program *)op->payload;
    Lister l = {p, i, false};
    Lowering lowering = op->prim->lowering;
    if (lowering == LOWER_CALL) results_of[i] = splice(l, program, translate(p->arena, *op, value_of).inputs);
    if (lowering == LOWER_CALL)
      value_of[i] = results_of[i][0];
    else if (lowering == LOWER_LEAF)
      value_of[i] = add_leaf(&l, tape->v[i].node, -1);
    else if (lowering == LOWER_RESULT && bz_is_tuple_call(&tape->v[op->inputs.v[0]].op))
      value_of[i] = results_of[op->inputs.v[0]][ATTR(int, op)];
    else
      value_of[i] = add_op(&l, translate(p->arena, *op, value_of));
    if (!bz_is_stored(p->request->roles[i])) continue;
    if (!bz_computes_tuple(op))
      bz_want_on_tape(&l, -1, value_of[i]);
    else
      for (int k = 0; k < bz_result_count(op); k++)
        bz_want_on_tape(&l, k, results_of[i] ? results_of[i][k] : value_of[i] + 1 + k);
  }
}

void bz_list_values(Planner *p) {
  if (p->request->body)
    list_body(p, p->request->body);
  else
    list_tape(p);
}

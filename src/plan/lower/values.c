/* The planner's first pass: turns a tape or a body into values. */
#include "plan/lower/values.h"
#include "prims/element/element.h"

const Prim bz_prim_same = {.name = "copy", .lowering = LOWER_ELEMENT, .cost = 1};
static const Prim prim_bytes = {.name = "copy", .lowering = LOWER_ROUTINE, .routine = ROUTINE_COPY};

int bz_add_value(const Provenance *at, ValueKind kind, Op op) {
  int id = at->p->values.n;
  Value *v = PUSH(at->p->arena, at->p->values);
  *v = (Value){.kind = kind,
               .op = op,
               .size = bz_product(op.shape),
               .entry = at->entry,
               .constant = -1,
               .base = id,
               .origin = id,
               .layout.strides = ARENA_NEW(at->p->arena, int64_t, op.shape.n),
               .unfused = at->unfused,
               .routine = op.prim->routine,
               .first_reader = NOWHERE,
               .last_reader = -1,
               .first_barrier = NOWHERE,
               .stage = NOWHERE,
               .last_product = NOWHERE,
               .term_stage = NOWHERE,
               .last_stage = -1,
               .storage = -1};
  bz_dense_strides(op.shape, v->layout.strides);
  return id;
}

int bz_add_element(const Provenance *at, const Prim *prim, Dtype dtype, Ints shape, Ints inputs) {
  return bz_add_value(at, VALUE_ELEMENT, (Op){prim, .dtype = dtype, shape, bz_copy_of_list(at->p->arena, inputs)});
}

int bz_add_combined(const Provenance *at, Combine combine, Ints shape, int first, int second) {
  static const Element *const ops[] = {[COMBINE_SUM] = &bz_element_add,
                                       [COMBINE_PROD] = &bz_element_mul,
                                       [COMBINE_MAX] = &bz_element_maximum,
                                       [COMBINE_MIN] = &bz_element_minimum};
  if (combine == COMBINE_REPLACE) return second;
  return bz_add_element(at, &ops[combine]->prim, bz_value(at->p, first)->op.dtype, shape, INTS(first, second));
}

int bz_add_position(const Provenance *at, Dtype dtype, Ints shape, int64_t start, const int64_t *strides) {
  int id = bz_add_value(at, VALUE_POSITION, (Op){&bz_prim_data, .dtype = dtype, shape});
  Layout *layout = &bz_value(at->p, id)->layout;
  layout->offset = start;
  for (int axis = 0; axis < shape.n; axis++) layout->strides[axis] = strides[axis];
  return id;
}

int bz_add_dense_view(const Provenance *at, int of, Ints shape) {
  int64_t strides[BZ_MAX_RANK];
  bz_dense_strides(shape, strides);
  return bz_add_view_of(at, of, bz_copy_of_list(at->p->arena, shape), strides);
}

int bz_add_bytes_of(const Provenance *at, int of, Dtype dtype, Ints shape) {
  return bz_add_value(at, VALUE_CORE, (Op){&prim_bytes, .dtype = dtype, shape, bz_list_of(at->p->arena, of, NO_INTS)});
}

static int add_leaf(const Provenance *at, const Node *x, int constant) {
  int id = bz_add_value(at, VALUE_LEAF, (Op){.prim = &bz_prim_data, .dtype = x->dtype, .shape = bz_extents(x)});
  Value *v = bz_value(at->p, id);
  if (!bz_is_dense(v->op.shape, x->strides)) v->layout.strides = x->strides;
  v->constant = constant;
  if (constant >= 0 && bz_is_readable(x) && !x->buffer->managed) v->known = x;
  v->aligned = at->p->request->gpu && bz_is_aligned(x);
  v->donated = constant < 0 && at->p->request->roles[at->entry] == ROLE_DONATED;
  v->backing = constant < 0 ? at->p->request->backings[at->entry] : BACKING_SHARED;
  return id;
}

static int add_view(const Provenance *at, Op op) {
  int id = bz_add_value(at, VALUE_VIEW, op);
  Value *v = bz_value(at->p, id);
  const Value *in = bz_input(at->p, v, 0);
  v->layout.offset = in->layout.offset;
  if (v->size > 0 && op.prim->view(&op, in->op.shape, in->layout, &v->layout)) {
    v->base = in->base;
    v->compacts = op.prim->compacts || in->compacts;
    if (at->p->request->dynamic_offset[at->entry])
      v->layout.offset = in->layout.offset;
    else
      v->origin = in->origin;
    return bz_is_dense(op.shape, v->layout.strides) ? bz_without_view(at, id) : id;
  }
  at->p->values.n--;
  int dense = bz_without_view(at, op.inputs.v[0]);
  if (dense == op.inputs.v[0]) dense = bz_add_stored_transposed(at, dense);
  if (dense == NOWHERE) return bz_add_bytes_of(at, op.inputs.v[0], op.dtype, op.shape);
  op.inputs = bz_list_of(at->p->arena, dense, NO_INTS);
  return add_view(at, op);
}

static int add_element(const Provenance *at, Op op) {
  int *inputs = (int *)op.inputs.v; /* This op's own: see translate. */
  for (int k = 0; k < op.inputs.n; k++) inputs[k] = bz_without_view(at, inputs[k]);
  return bz_add_value(at, VALUE_ELEMENT, op);
}

int bz_add_view_of(const Provenance *at, int of, Ints shape, const int64_t *strides) {
  Op op = {&bz_prim_data, .dtype = bz_value(at->p, of)->op.dtype, shape, bz_list_of(at->p->arena, of, NO_INTS)};
  int id = bz_add_value(at, VALUE_VIEW, op);
  Value *v = bz_value(at->p, id), *in = bz_value(at->p, of);
  v->base = in->base;
  v->origin = in->origin;
  v->layout.offset = in->layout.offset;
  for (int axis = 0; axis < shape.n; axis++) v->layout.strides[axis] = strides[axis];
  return id;
}

/* `op`, with each input replaced by the value that the input became. */
static Op translate(Arena *arena, Op op, const int *value_of) {
  int *inputs = ARENA_NEW(arena, int, op.inputs.n);
  for (int k = 0; k < op.inputs.n; k++) inputs[k] = value_of[op.inputs.v[k]];
  op.inputs.v = inputs;
  return op;
}

static void add_part(const Provenance *at, int index, Dtype dtype, Ints shape) {
  Bytes attr = bz_copy_of_bytes(at->p->arena, BYTES_OF(index));
  bz_add_value(at, VALUE_PART, (Op){.prim = &bz_prim_result, .attr = attr, .dtype = dtype, .shape = shape});
}

static int add_flow(const Provenance *at, Op op) {
  Arena *arena = at->p->arena;
  Flow flow = ATTR(Flow, &op);
  const Bodies *bodies = bz_lean_bodies(&op);
  const Program *body = bodies->v[0];
  FlowValue *f = ARENA_NEW(arena, FlowValue, 1);
  *f = (FlowValue){flow, bodies, op.inputs, ARENA_NEW(arena, bool, op.inputs.n),
                   ARENA_NEW(arena, bool, body->outputs.n)};
  int id = bz_add_value(at, VALUE_CORE, op);
  bz_value(at->p, id)->flow = f;
  int length = bz_scan_length(flow, flow.slices ? bz_value(at->p, op.inputs.v[flow.states])->op.shape : NO_INTS);
  for (int k = 0; k < flow.result_count; k++) {
    const Op *output = &body->ops[body->outputs.v[k]];
    Ints shape = flow.kind == FLOW_SCAN && k >= flow.states ? bz_list_of(arena, length, output->shape) : output->shape;
    add_part(at, k, output->dtype, shape);
  }
  return id;
}

/* A core with several results is followed by a part for each. */
static int add_core(const Provenance *at, Op op) {
  int id = bz_add_simplified(at, op);
  if (id != NOWHERE) return id;
  id = bz_add_value(at, VALUE_CORE, op);
  int count = op.prim->result_type ? bz_result_count(&op) : 0;
  bz_value(at->p, id)->part_count = count;
  for (int k = 0; k < count; k++) {
    const Op *in = &bz_value(at->p, op.inputs.v[0])->op;
    ArrayType type = op.prim->result_type(op.attr.data, in->dtype, in->shape, k);
    add_part(at, k, type.dtype,
             (Ints){bz_arena_copy(at->p->arena, type.shape.dim, sizeof type.shape.dim), type.shape.rank});
  }
  return id;
}

static bool has_parts(const Value *v) { return v->flow || v->part_count; }

static int add_op(const Provenance *at, Op op) {
  switch (op.prim->lowering) {
  case LOWER_VIEW: return add_view(at, op);
  case LOWER_ELEMENT: return add_element(at, op);
  case LOWER_REDUCE: return bz_add_reduction(at, op);
  case LOWER_IOTA: return bz_lower_iota(at, op);
  case LOWER_GATHER: return bz_lower_gather(at, op);
  case LOWER_RANDOM_BITS: return bz_lower_random_bits(at, op);
  case LOWER_CONCATENATE: return bz_lower_concatenate(at, op);
  case LOWER_OVERLAP_ADD: return bz_lower_overlap_add(at, op);
  case LOWER_ROUTINE: return add_core(at, op);
  case LOWER_FLOW: return add_flow(at, op);
  case LOWER_RESULT: return op.inputs.v[0] + (has_parts(bz_value(at->p, op.inputs.v[0])) ? 1 + ATTR(int, &op) : 0);
  default: return op.inputs.v[0];
  }
}

/* Adds a program's ops as values, and gives the values of its results. */
static const int *splice(Provenance at, const Program *program, Ints inputs) {
  int *value_of = ARENA_NEW(at.p->arena, int, program->op_count);
  at.unfused = !program->fuses;
  for (int i = 0; i < program->op_count; i++) {
    if (i < program->input_count)
      value_of[i] = inputs.v[i];
    else if (program->constants[i])
      value_of[i] = add_leaf(&at, program->constants[i], i);
    else
      value_of[i] = add_op(&at, translate(at.p->arena, program->ops[i], value_of));
  }
  return translate(at.p->arena, (Op){.inputs = program->outputs}, value_of).inputs.v;
}

/* ---- Bodies ---- */

static void list_body(Planner *p, const BodyRequest *body) {
  const Program *program = body->program;
  int *inputs = ARENA_NEW(p->arena, int, program->input_count);
  for (int k = 0; k < program->input_count; k++) {
    Value *v = bz_value(p, inputs[k] = bz_add_value(&(Provenance){p, k, false}, VALUE_LEAF, program->ops[k]));
    if (body->strides[k]) memcpy(v->layout.strides, body->strides[k], (size_t)v->op.shape.n * sizeof(int64_t));
    v->donated = body->in_place && k < body->flow.states;
  }
  Provenance at = {p, 0, false};
  const int *outputs = splice(at, program, (Ints){inputs, program->input_count});
  for (int k = 0; k < program->outputs.n; k++)
    if (body->live[k]) bz_want_in_body(&at, k, outputs[k], k < body->flow.states && outputs[k] == k);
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
    Provenance at = {p, i, false};
    Lowering lowering = op->prim->lowering;
    if (lowering == LOWER_CALL) results_of[i] = splice(at, program, translate(p->arena, *op, value_of).inputs);
    if (lowering == LOWER_CALL)
      value_of[i] = results_of[i][0];
    else if (lowering == LOWER_LEAF)
      value_of[i] = add_leaf(&at, tape->v[i].node, -1);
    else if (lowering == LOWER_RESULT && bz_is_tuple_call(&tape->v[op->inputs.v[0]].op))
      value_of[i] = results_of[op->inputs.v[0]][ATTR(int, op)];
    else
      value_of[i] = add_op(&at, translate(p->arena, *op, value_of));
    if (!bz_is_stored(p->request->roles[i])) continue;
    if (!bz_computes_tuple(op))
      bz_want_on_tape(&at, -1, value_of[i]);
    else
      for (int k = 0; k < bz_result_count(op); k++)
        bz_want_on_tape(&at, k, results_of[i] ? results_of[i][k] : value_of[i] + 1 + k);
  }
}

void bz_list_values(Planner *p) {
  if (p->request->body)
    list_body(p, p->request->body);
  else
    list_tape(p);
}

/* Replaces cores by loops, where the extents or the strides make that better. The planner does this, and not the
 * builders of ops, because a traced function does not know those until it is planned. */
#include "plan/values.h"

/* ---- A matmul with an inner extent of 1. Mapping a gradient over examples makes many of those. ---- */

/* A sum starts from 0, so it is never -0. */
static V sum_of_one_product(Args x) { return v_fma(x.a, x.b, v_const(x.a, 0)); }
static const Prim outer_product = {.name = "mul", .lowering = LOWER_ELEMENT, .body = sum_of_one_product, .cost = 1};

static int add_outer_product(const Provenance *at, Op op) {
  const Op *left = &bz_value(at->p, op.inputs.v[0])->op;
  if (left->shape.v[left->shape.n - 1] != 1 || left->dtype != op.dtype) return NOWHERE;
  op.prim = &outer_product;
  return bz_add_value(at, VALUE_ELEMENT, op);
}

/* ---- argmax and argmin: the least position at which an element is the extreme, or a NaN ---- */

enum { LEAST_SIZE = 1024, LONG_LINE = 8192, LONGEST_LINE = 1 << 20 };

/* Of an element, the extreme of its line, and its position. */
static V position_if_extreme(Args x) {
  V found = v_equal(x.a, x.b);
  if (v_is_float(x.a)) found = v_or(found, v_not(v_equal(x.a, x.a)));
  return v_select(found, x.c, v_int(x.c, UINT32_MAX));
}

static const Prim candidates = {.name = "argmax", .lowering = LOWER_ELEMENT, .body = position_if_extreme, .cost = 4};

static int add_extreme(const Provenance *at, Op op, Combine combine, int input) {
  op.attr = BYTES_OF(((Reduction){combine, 1u << ATTR(Along, &op).axis}));
  op.dtype = bz_value(at->p, input)->op.dtype;
  op.inputs = bz_list_of(at->p->arena, input, NO_INTS);
  return bz_add_reduction(at, op);
}

/* The loops take two passes. That loses to the core on long lines, above all of adjacent
 * floats, and on a GPU. */
static int add_arg_reduction(const Provenance *at, Op op) {
  Along along = ATTR(Along, &op);
  int x = op.inputs.v[0];
  const Value in = *bz_value(at->p, x);
  int length = in.op.shape.v[along.axis];
  bool is_floats = in.op.dtype == BZ_F32 && in.layout.strides[along.axis] == 1;
  bool suits_core = length >= (is_floats ? LONG_LINE : LONGEST_LINE);
  if (suits_core || at->p->request->gpu || at->unfused || in.op.dtype == BZ_C64 || in.size < LEAST_SIZE) return NOWHERE;
  int64_t strides[BZ_MAX_RANK] = {0};
  strides[along.axis] = 1;
  int places = bz_add_position(at, BZ_U32, in.op.shape, 0, strides);
  Ints inputs = bz_list_of(at->p->arena, x, INTS(add_extreme(at, op, along.combine, x), places));
  int found = bz_add_value(at, VALUE_ELEMENT, (Op){&candidates, .dtype = BZ_U32, in.op.shape, inputs});
  return add_extreme(at, op, COMBINE_MIN, found);
}

/* ---- A scan of rows that fit in a block can share a kernel with the loops before and after it ---- */

static int add_row_scan(const Provenance *at, Op op) {
  const Value *in = bz_value(at->p, op.inputs.v[0]);
  int axis = ATTR(Along, &op).axis;
  bool suits = op.shape.v[axis] <= LARGEST_UNIT && bz_product(bz_sublist(op.shape, axis + 1, op.shape.n)) == 1 &&
               bz_is_dense(op.shape, in->layout.strides) && !at->p->request->gpu;
  return suits ? bz_add_value(at, VALUE_SCAN, op) : NOWHERE;
}

int bz_add_as_loops(const Provenance *at, Op op) {
  switch (op.prim->routine) {
  case ROUTINE_MATMUL: return add_outer_product(at, op);
  case ROUTINE_ARG_REDUCE: return add_arg_reduction(at, op);
  case ROUTINE_SCATTER: return bz_lower_scatter(at, op);
  case ROUTINE_SCAN: return add_row_scan(at, op);
  default: return NOWHERE;
  }
}

/* Algebraic simplification of ops as they become values. The planner does this, and not the builders of ops, because it
 * depends on extents or constants that a traced function does not know until it is planned. */
#include "plan/values.h"
#include "prims/element/element.h"

/* A sum starts from 0, so it is never -0. No node has this primitive, so it is not registered. */
static V sum_of_one_product(Args x) { return v_fma(x.a, x.b, v_const(x.a, 0)); }
static const Prim *const outer_product =
    &(const Prim){.name = "mul", .lowering = LOWER_ELEMENT, .body = sum_of_one_product, .cost = 1};

/* Whether the op is a matmul with an inner extent of 1. Mapping a gradient over examples makes many of those. */
static bool has_depth_one(const Planner *p, const Op *op) {
  if (op->prim->routine != ROUTINE_MATMUL) return false;
  const Op *left = &bz_value(p, op->inputs.v[0])->op;
  return left->shape.v[left->shape.n - 1] == 1 && left->dtype == op->dtype;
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

Op bz_simplify_core(const Planner *p, Op op) {
  /* The gradient of a sum starts by multiplying by 1, which would take a pass of its own before a core. */
  int *inputs = ARENA_NEW(p->arena, int, op.inputs.n);
  for (int k = 0; k < op.inputs.n; k++) inputs[k] = without_one(p, op.inputs.v[k]);
  op.inputs.v = inputs;
  if (has_depth_one(p, &op)) op.prim = outer_product;
  return op;
}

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

Op bz_simplify_core(const Planner *p, Op op) {
  if (has_depth_one(p, &op)) op.prim = outer_product;
  return op;
}

/* Matrix products, over batch axes that broadcast. */
#include "prims/rules.h"

static void matmul_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  Ints a = bz_extents(in.v[0]), b = bz_extents(in.v[1]);
  *out = bz_shape_from(bz_sublist(a, 0, a.n - 2));
  if (a.v[a.n - 1] != b.v[b.n - 2])
    bz_fail(s, "cannot multiply %s by %s: the inner extents differ", bz_shape_text(s, in.v[0]),
            bz_shape_text(s, in.v[1]));
  if (!bz_broadcast_with(out, bz_sublist(b, 0, b.n - 2)))
    bz_fail(s, "cannot multiply %s by %s: the batch axes do not broadcast", bz_shape_text(s, in.v[0]),
            bz_shape_text(s, in.v[1]));
  bz_shape_append(s, out, a.v[a.n - 2]);
  bz_shape_append(s, out, b.v[b.n - 1]);
}

static Node *matmul_jvp(Scope *s, const Site *at, Node *const *tangents) {
  Node *left = tangents[0] ? bz_reapply(s, at, NODES(tangents[0], at->in.v[1])) : NULL;
  Node *right = tangents[1] ? bz_reapply(s, at, NODES(at->in.v[0], tangents[1])) : NULL;
  return bz_add_or_keep(s, left, right);
}

static Node *matmul_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  Node *a = at->in.v[0], *b = at->in.v[1], *t = bz_astype(s, cotangent, a->dtype);
  if (arg == 0) return bz_sum_like(s, bz_batched_matmul(s, t, bz_swapaxes(s, b, -1, -2)), a);
  if (b->rank == 2) { /* One product over all the rows does the sum over the batch as well. */
    a = bz_flatten(s, a, 0, -2);
    t = bz_flatten(s, t, 0, -2);
  }
  return bz_sum_like(s, bz_batched_matmul(s, bz_swapaxes(s, a, -1, -2), t), b);
}

static const Prim prim_matmul = {.name = "matmul",
                                 .lowering = LOWER_ROUTINE,
                                 .routine = ROUTINE_MATMUL,
                                 .shape = matmul_shape,
                                 .jvp = matmul_jvp,
                                 .vjp = matmul_vjp,
                                 .vmap = bz_vmap_aligned};

static Node *wide_product(Scope *s, Node *a, Node *b) {
  Dtype dtype = bz_promote(a->dtype, b->dtype);
  if (a->rank < 2 || b->rank < 2 || !bz_is_float(dtype))
    return bz_fail(s, "needs matrices of floats, got %s %s and %s %s", bz_dtype_name(a->dtype), bz_shape_text(s, a),
                   bz_dtype_name(b->dtype), bz_shape_text(s, b));
  Nodes operands = NODES(bz_astype(s, a, dtype), bz_astype(s, b, dtype));
  return bz_node(s, &prim_matmul, bz_wide(dtype), operands, NO_BYTES);
}
REGISTER_PLAIN(prim_matmul, wide_product(s, x[0], x[1]), 2);

Node *bz_batched_matmul(Scope *s, Node *a, Node *b) {
  return bz_astype(s, wide_product(s, a, b), bz_promote(a->dtype, b->dtype));
}

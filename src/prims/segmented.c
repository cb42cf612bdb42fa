/* Matrix products over ranges of the inner axis. The inputs are two matrices, and int64 pairs of shape (count, 2). */
#include "prims/rules.h"

static void segmented_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  Ints a = bz_extents(in.v[0]), b = bz_extents(in.v[1]);
  if (a.v[1] != b.v[0])
    bz_fail(s, "cannot multiply %s by %s: the inner extents differ", bz_ints_text(s, a), bz_ints_text(s, b));
  *out = bz_shape_from(INTS(in.v[2]->extents[0], a.v[0], b.v[1]));
}

/* Both factors are cleared outside the segment, so that nothing there can turn the sum into NaN. */
static Node *segmented_decompose(Scope *s, const Op *op, Nodes in) {
  Node *ends = bz_expand_dims(s, in.v[2], INTS(1)), *k = bz_iota_like(s, in.v[0], 1);
  Node *inside = bz_logical_and(s, bz_less_equal(s, bz_slice_axis(s, ends, 2, 0, 1), k),
                                bz_less(s, k, bz_slice_axis(s, ends, 2, 1, 2)));
  return bz_matmul(s, bz_zero_unless(s, inside, in.v[0]), bz_zero_unless(s, bz_swapaxes(s, inside, 1, 2), in.v[1]));
}

static Node *segmented_jvp(Scope *s, const Site *at, Node *const *tangents) {
  Node *left = tangents[0] ? bz_reapply(s, at, NODES(tangents[0], at->in.v[1], at->in.v[2])) : NULL;
  Node *right = tangents[1] ? bz_reapply(s, at, NODES(at->in.v[0], tangents[1], at->in.v[2])) : NULL;
  return bz_add_or_keep(s, left, right);
}

static const Prim prim_segmented = {.name = "segmented_mm",
                                    .lowering = LOWER_ROUTINE,
                                    .routine = ROUTINE_SEGMENTED_MATMUL,
                                    .shape = segmented_shape,
                                    .jvp = segmented_jvp,
                                    .decompose = segmented_decompose};

static Node *segmented_form(Scope *s, Form *f) {
  Node *const *x = f->in.v;
  bool real = (x[0]->dtype == BZ_F32 || x[0]->dtype == BZ_F64) && x[1]->dtype == x[0]->dtype;
  bz_form_needs(s, real && x[2]->dtype == BZ_I64 && x[2]->rank == 2,
                "float32 or float64 factors and a list of int64 pairs");
  return bz_segmented_matmul(s, x[0], x[1], x[2]);
}
REGISTER(prim_segmented, segmented_form, 3);

Node *bz_segmented_matmul(Scope *s, Node *a, Node *b, Node *segments) {
  Dtype dtype = bz_promote(a->dtype, b->dtype), wide = bz_wide(dtype);
  if (a->rank != 2 || b->rank != 2 || !bz_is_float(dtype))
    return bz_fail(s, "needs two matrices of real floats, got %s %s and %s %s", bz_dtype_name(a->dtype),
                   bz_shape_text(s, a), bz_dtype_name(b->dtype), bz_shape_text(s, b));
  if (!bz_is_integer(segments->dtype) || segments->rank == 0 || bz_dim(s, segments, -1) != 2)
    return bz_fail(s, "segments must be pairs of integers, got %s %s", bz_dtype_name(segments->dtype),
                   bz_shape_text(s, segments));
  Node *pairs = bz_flatten(s, bz_atleast_2d(s, bz_astype(s, segments, BZ_I64)), 0, -2);
  Nodes inputs = NODES(bz_astype(s, bz_astype(s, a, dtype), wide), bz_astype(s, bz_astype(s, b, dtype), wide), pairs);
  Node *products = bz_astype(s, bz_node(s, &prim_segmented, wide, inputs, NO_BYTES), dtype);
  if (segments->rank == 1) return bz_squeeze(s, products, INTS(0));
  if (segments->rank == 2) return products;
  Shape batch = bz_shape(s, segments);
  return bz_unflatten(s, products, 0, bz_sublist(bz_ints(&batch), 0, batch.rank - 1));
}

/* Adaptive ops, which take their extents from another array.
 *
 * When the extents are known, each op builds ordinary primitives at once. When a shapeless trace or a placeholder has
 * left the extents open, the op is a node of its own, which builds those primitives when the graph is replayed on new
 * extents. Under vmap an op pins instead, so none needs a batching rule. */
#include "graph/program.h"
#include "prims/rules.h"

static Node *adapt(Scope *s, const Prim *prim, Dtype dtype, Nodes inputs, Bytes attr) {
  return bz_rebuild(s, &(Op){.prim = prim, .attr = attr, .dtype = dtype}, inputs);
}

/* Linear in the first input. The tangent may be mapped where the primal was not, so it goes through `adapt` again. */
static Node *adaptive_jvp(Scope *s, const Site *at, Node *const *tangents) {
  if (!tangents[0]) return NULL;
  Nodes inputs = bz_join(s, NODES(tangents[0]), bz_nodes_after(at->in, 1));
  return adapt(s, at->out->prim, at->out->dtype, inputs, at->out->attr);
}

static void shape_of_like(Scope *s, Nodes in, const void *attr, Shape *out) {
  *out = bz_shape_from(bz_extents(in.v[1]));
}

/* ---- broadcast_like, and sum_like, its transpose ---- */

static void broadcast_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  *out = bz_shape_from(bz_extents(in.v[1]));
  if (!bz_broadcast_with(out, bz_extents(in.v[0])))
    bz_fail(s, "shapes %s and %s cannot be broadcast", bz_shape_text(s, in.v[0]), bz_shape_text(s, in.v[1]));
}

static Node *broadcast_resolve(Scope *s, const Op *op, Nodes in) {
  Shape shape;
  bz_size(s, in.v[0]); /* Pins both, if this is under vmap. */
  bz_size(s, in.v[1]);
  broadcast_shape(s, in, NULL, &shape);
  return bz_broadcast_to(s, in.v[0], bz_ints(&shape));
}

static Node *broadcast_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return arg == 0 ? bz_sum_like(s, cotangent, at->in.v[0]) : NULL;
}

static Node *sum_resolve(Scope *s, const Op *op, Nodes in) {
  Shape from = bz_shape(s, in.v[0]), to = bz_shape(s, in.v[1]), axes = {0};
  for (int i = 0, added = from.rank - to.rank; i < from.rank; i++)
    if (from.dim[i] != 1 && (i < added || to.dim[i - added] == 1)) bz_shape_append(s, &axes, i);
  Node *total = axes.rank ? bz_astype(s, bz_sum(s, in.v[0], bz_ints(&axes), KEEP_DIMS), op->dtype) : in.v[0];
  return bz_reshape(s, total, bz_ints(&to));
}

static Node *sum_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return arg == 0 ? bz_broadcast_like(s, cotangent, at->in.v[0]) : NULL;
}

static const Prim prim_broadcast = {.name = "broadcast_like",
                                    .lowering = LOWER_ADAPTIVE,
                                    .shape = broadcast_shape,
                                    .resolve = broadcast_resolve,
                                    .jvp = adaptive_jvp,
                                    .vjp = broadcast_vjp};
static const Prim prim_sum = {.name = "sum_like",
                              .lowering = LOWER_ADAPTIVE,
                              .shape = shape_of_like,
                              .resolve = sum_resolve,
                              .jvp = adaptive_jvp,
                              .vjp = sum_vjp};

REGISTER_PLAIN(prim_broadcast, bz_broadcast_like(s, x[0], x[1]), 2);
REGISTER_PLAIN(prim_sum, bz_sum_like(s, x[0], x[1]), 2);

Node *bz_broadcast_like(Scope *s, Node *x, Node *like) {
  return adapt(s, &prim_broadcast, x->dtype, NODES(x, like), NO_BYTES);
}
Node *bz_sum_like(Scope *s, Node *x, Node *like) { return adapt(s, &prim_sum, x->dtype, NODES(x, like), NO_BYTES); }
Node *bz_zeros_like(Scope *s, Node *like) { return bz_broadcast_like(s, bz_scalar_like(s, like, 0), like); }

/* ---- reshape_like ---- */

static Node *reshape_resolve(Scope *s, const Op *op, Nodes in) {
  Shape shape = bz_shape(s, in.v[1]);
  return bz_reshape(s, in.v[0], bz_ints(&shape));
}

static Node *reshape_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return arg == 0 ? bz_reshape_like(s, cotangent, at->in.v[0]) : NULL;
}

static const Prim prim_reshape = {.name = "reshape_like",
                                  .lowering = LOWER_ADAPTIVE,
                                  .shape = shape_of_like,
                                  .resolve = reshape_resolve,
                                  .jvp = adaptive_jvp,
                                  .vjp = reshape_vjp};
REGISTER_PLAIN(prim_reshape, bz_reshape_like(s, x[0], x[1]), 2);

Node *bz_reshape_like(Scope *s, Node *x, Node *like) {
  return adapt(s, &prim_reshape, x->dtype, NODES(x, like), NO_BYTES);
}

/* ---- same_shape ---- */

static Node *same_resolve(Scope *s, const Op *op, Nodes in) {
  Shape shape = bz_shape(s, in.v[0]), like = bz_shape(s, in.v[1]);
  if (bz_ints_equal(bz_ints(&shape), bz_ints(&like))) return in.v[0];
  return bz_fail(s, "shapes %s and %s must be the same", bz_shape_text(s, in.v[0]), bz_shape_text(s, in.v[1]));
}

static const Prim prim_same = {.name = "same_shape",
                               .lowering = LOWER_ADAPTIVE,
                               .shape = shape_of_like,
                               .resolve = same_resolve,
                               .jvp = adaptive_jvp,
                               .vjp = reshape_vjp};
REGISTER_PLAIN(prim_same, bz_same_shape(s, x[0], x[1]), 2);

Node *bz_same_shape(Scope *s, Node *x, Node *like) { return adapt(s, &prim_same, x->dtype, NODES(x, like), NO_BYTES); }

/* ---- part_like: the inputs are the whole and then the parts ---- */

typedef struct {
  int index, axis;
} PartIndex;

static void part_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  *out = bz_shape_from(bz_extents(in.v[1 + ((const PartIndex *)attr)->index]));
}

static Node *slice_part(Scope *s, Node *whole, Nodes parts, PartIndex part) {
  int start = 0;
  for (int i = 0; i < part.index; i++) start += bz_dim(s, parts.v[i], part.axis);
  return bz_slice_axis(s, whole, part.axis, start, start + bz_dim(s, parts.v[part.index], part.axis));
}

static Node *part_resolve(Scope *s, const Op *op, Nodes in) {
  return slice_part(s, in.v[0], bz_nodes_after(in, 1), ATTR(PartIndex, op));
}

static Node *part_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  if (arg != 0) return NULL;
  PartIndex part = ATTR(PartIndex, at->out);
  Nodes parts = bz_nodes(s, at->in.n - 1);
  for (int i = 0; i < parts.n; i++) parts.v[i] = i == part.index ? cotangent : bz_zeros_like(s, at->in.v[1 + i]);
  return bz_concatenate(s, parts, part.axis);
}

static const Prim prim_part = {.name = "part_like",
                               .lowering = LOWER_ADAPTIVE,
                               .shape = part_shape,
                               .resolve = part_resolve,
                               .jvp = adaptive_jvp,
                               .vjp = part_vjp};

Node *bz_part_like(Scope *s, Node *whole, Nodes parts, int index, int axis) {
  PartIndex part = {index, axis};
  /* Checking first saves copying the list once for each of many parts. */
  if (!bz_must_wait(NODES(whole)) && !bz_must_wait(parts)) return slice_part(s, whole, parts, part);
  return adapt(s, &prim_part, whole->dtype, bz_join(s, NODES(whole), parts), BYTES_OF(part));
}

static Node *part_form(Scope *s, Form *f) {
  PartIndex part = SAVED(PartIndex, f);
  FORM_INTS(s, f, &part.index, &part.axis);
  Nodes parts = {f->in.v + 1, f->in.n - 1};
  Node *whole = bz_same_shape(s, f->in.v[0], bz_concatenate(s, parts, part.axis));
  if (!bz_form_needs(s, part.index >= 0 && part.index < parts.n, "the number of one of its parts")) return whole;
  return bz_part_like(s, whole, parts, part.index, part.axis);
}
REGISTER(prim_part, part_form, 2, .or_more = true);

/* ---- number_of_elements ---- */

typedef struct {
  uint32_t axes, inverted;
} Count;

static void scalar_shape(Scope *s, Nodes in, const void *attr, Shape *out) { out->rank = 0; }

static Node *count_resolve(Scope *s, const Op *op, Nodes in) {
  Count count = ATTR(Count, op);
  int64_t total = 1;
  for (int axis = 0; axis < in.v[0]->rank; axis++)
    if (bz_has_axis(count.axes, axis)) total *= bz_dim(s, in.v[0], axis);
  return count.inverted ? bz_scalar(s, op->dtype, 1.0 / (double)total) : bz_int_scalar(s, op->dtype, total);
}

static const Prim prim_count = {
    .name = "number_of_elements", .lowering = LOWER_ADAPTIVE, .shape = scalar_shape, .resolve = count_resolve};

Node *bz_number_of_elements(Scope *s, Node *like, Ints axes, bool inverted, Dtype dtype) {
  Count count = {bz_axes(s, axes, like->rank), inverted};
  return adapt(s, &prim_count, dtype, NODES(like), BYTES_OF(count));
}

static Node *count_form(Scope *s, Form *f) {
  Shape axes = bz_form_list(s, f, bz_axis_list(SAVED(Count, f).axes));
  return bz_number_of_elements(s, f->in.v[0], bz_ints(&axes), bz_form_flag(s, f, SAVED(Count, f).inverted), f->dtype);
}
REGISTER(prim_count, count_form, 1, .no_derivative = true);

/* ---- iota_like: the attribute is the axis ---- */

static void iota_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  out->rank = in.v[0]->rank;
  for (int i = 0; i < out->rank; i++) out->dim[i] = i == *(const int *)attr ? in.v[0]->extents[i] : 1;
}

static Node *iota_resolve(Scope *s, const Op *op, Nodes in) {
  Shape shape;
  iota_shape(s, in, op->attr.data, &shape);
  return bz_reshape(s, bz_sequence(s, BZ_I32, 0, 1, bz_dim(s, in.v[0], ATTR(int, op))), bz_ints(&shape));
}

static const Prim prim_iota = {
    .name = "iota_like", .lowering = LOWER_ADAPTIVE, .shape = iota_shape, .resolve = iota_resolve};

Node *bz_iota_like(Scope *s, Node *like, int axis) {
  axis = bz_axis(s, axis, like->rank);
  return adapt(s, &prim_iota, BZ_I32, NODES(like), BYTES_OF(axis));
}
REGISTER_PLAIN(prim_iota, bz_iota_like(s, x[0], bz_form_int(s, f, SAVED(int, f))), 1, .no_derivative = true);

/* Views that reorder or repeat elements, and the primitives that leave them alone. */
#include "graph/trace.h"
#include "prims/rules.h"

#include <limits.h>

/* ---- transpose: the attribute lists, for each axis of the result, the axis of the input ---- */

static void transpose_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const int *order = attr;
  out->rank = in.v[0]->rank;
  for (int i = 0; i < out->rank; i++) out->dim[i] = in.v[0]->extents[order[i]];
}

static bool transpose_view(const Op *op, Ints in_shape, Layout in, Layout *out) {
  const int *order = op->attr.data;
  for (int i = 0; i < in_shape.n; i++) out->strides[i] = in.strides[order[i]];
  return true;
}

static Node *transpose_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  const int *order = at->out->attr.data;
  Shape inverse = {.rank = at->out->rank};
  for (int i = 0; i < inverse.rank; i++) inverse.dim[order[i]] = i;
  return bz_transpose(s, cotangent, bz_ints(&inverse));
}

static Node *transpose_vmap(Scope *s, const Site *at, Node *const *batched) {
  const int *order = at->out->attr.data;
  Shape shifted = {.rank = 1};
  for (int i = 0; i < at->out->rank; i++) bz_shape_append(s, &shifted, order[i] + 1);
  return bz_transpose(s, batched[0], bz_ints(&shifted));
}

static const Prim prim_transpose = {.name = "transpose",
                                    .lowering = LOWER_VIEW,
                                    .shape = transpose_shape,
                                    .view = transpose_view,
                                    .jvp = bz_jvp_linear,
                                    .vjp = transpose_vjp,
                                    .vmap = transpose_vmap};

Node *bz_transpose(Scope *s, Node *x, Ints order) {
  if (order.n != x->rank) return bz_fail(s, "%s does not order the %d axes", bz_ints_text(s, order), x->rank);
  bz_axes(s, order, x->rank);
  Shape from = {.rank = x->rank};
  bool moves = false;
  for (int i = 0; i < x->rank; i++) {
    from.dim[i] = bz_axis(s, order.v[i], x->rank);
    moves |= from.dim[i] != i;
  }
  return moves ? bz_node(s, &prim_transpose, x->dtype, NODES(x), bz_bytes_of_ints(bz_ints(&from))) : x;
}

static Node *transpose_form(Scope *s, Form *f) {
  Shape order = {.rank = f->in.v[0]->rank};
  bz_form_attr(f, order.dim, sizeof order.dim);
  order = bz_form_list(s, f, order);
  return bz_transpose(s, f->in.v[0], bz_ints(&order));
}
REGISTER(prim_transpose, transpose_form, 1);

Node *bz_moveaxis(Scope *s, Node *x, int from, int to) {
  from = bz_axis(s, from, x->rank);
  to = bz_axis(s, to, x->rank);
  Shape order = {0};
  for (int i = 0; i < x->rank; i++)
    if (i != from) bz_shape_append(s, &order, i);
  bz_shape_insert(s, &order, to, from);
  return bz_transpose(s, x, bz_ints(&order));
}

Node *bz_swapaxes(Scope *s, Node *x, int a, int b) {
  a = bz_axis(s, a, x->rank);
  b = bz_axis(s, b, x->rank);
  Shape order = bz_all_axes(x->rank);
  order.dim[a] = b;
  order.dim[b] = a;
  return bz_transpose(s, x, bz_ints(&order));
}

/* ---- broadcast_to ---- */

static void broadcast_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  Ints wanted = bz_ints(attr);
  *out = bz_shape_from(wanted);
  if (!bz_check_shape(s, wanted)) return;
  if (!bz_broadcast_with(out, bz_extents(in.v[0])) || !bz_ints_equal(bz_ints(out), wanted))
    bz_fail(s, "cannot broadcast %s to %s", bz_shape_text(s, in.v[0]), bz_ints_text(s, wanted));
}

static bool broadcast_view(const Op *op, Ints in_shape, Layout in, Layout *out) {
  bz_broadcast_strides(in_shape, in.strides, op->shape.n, out->strides);
  return true;
}

static Node *broadcast_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return bz_sum_like(s, cotangent, at->in.v[0]);
}

static Node *broadcast_vmap(Scope *s, const Site *at, Node *const *batched) {
  Shape shape = bz_shape(s, at->out);
  bz_shape_insert(s, &shape, 0, bz_dim(s, batched[0], 0));
  return bz_broadcast_to(s, bz_align_batch(s, batched[0], at->out->rank), bz_ints(&shape));
}

static const Prim prim_broadcast = {.name = "broadcast_to",
                                    .lowering = LOWER_VIEW,
                                    .shape = broadcast_shape,
                                    .view = broadcast_view,
                                    .jvp = bz_jvp_linear,
                                    .vjp = broadcast_vjp,
                                    .vmap = broadcast_vmap};

Node *bz_broadcast_to(Scope *s, Node *x, Ints shape) {
  if (!bz_check_rank(s, shape.n)) return bz_poison();
  if (!bz_may_resize(x) && bz_ints_equal(bz_extents(x), shape)) return x;
  Shape wanted = bz_shape_from(shape);
  return bz_node(s, &prim_broadcast, x->dtype, NODES(x), bz_bytes_of_shape(&wanted));
}

static Node *broadcast_form(Scope *s, Form *f) {
  Shape shape = bz_form_list(s, f, SAVED(Shape, f));
  return bz_broadcast_to(s, f->in.v[0], bz_ints(&shape));
}
REGISTER(prim_broadcast, broadcast_form, 1);

/* ---- The same values ---- */

static Node *identity_jvp(Scope *s, const Site *at, Node *const *tangents) { return tangents[0]; }
static Node *identity_vjp(Scope *s, const Site *at, Node *cotangent, int arg) { return arg == 0 ? cotangent : NULL; }

static Node *identity_vmap(Scope *s, const Site *at, Node *const *batched) {
  Nodes inputs = bz_nodes(s, at->in.n);
  for (int i = 0; i < inputs.n; i++) inputs.v[i] = bz_batched_input(s, at, batched, i);
  return bz_reapply(s, at, inputs);
}

static bool contiguous_view(const Op *op, Ints in_shape, Layout in, Layout *out) {
  bz_dense_strides(in_shape, out->strides);
  return bz_is_dense(in_shape, in.strides);
}

static const Prim prim_contiguous = {.name = "contiguous",
                                     .lowering = LOWER_VIEW,
                                     .shape = bz_shape_of_input,
                                     .view = contiguous_view,
                                     .compacts = true,
                                     .jvp = identity_jvp,
                                     .vjp = identity_vjp,
                                     .vmap = identity_vmap};

static const Prim prim_copy = {.name = "copy",
                               .lowering = LOWER_IDENTITY,
                               .shape = bz_shape_of_input,
                               .jvp = identity_jvp,
                               .vjp = identity_vjp,
                               .vmap = identity_vmap};

const Prim bz_prim_stop_gradient = {
    .name = "stop_gradient", .lowering = LOWER_IDENTITY, .shape = bz_shape_of_input, .vmap = identity_vmap};

Node *bz_contiguous(Scope *s, Node *x) { return bz_node(s, &prim_contiguous, x->dtype, NODES(x), NO_BYTES); }
Node *bz_copy(Scope *s, Node *x) { return bz_node(s, &prim_copy, x->dtype, NODES(x), NO_BYTES); }
Node *bz_stop_gradient(Scope *s, Node *x) { return bz_node(s, &bz_prim_stop_gradient, x->dtype, NODES(x), NO_BYTES); }

Node *bz_depends(Scope *s, Node *x, Nodes earlier) {
  return bz_node(s, &prim_copy, x->dtype, bz_join(s, NODES(x), earlier), NO_BYTES);
}

REGISTER_PLAIN(prim_contiguous, bz_contiguous(s, x[0]), 1);
REGISTER_PLAIN(prim_copy, bz_depends(s, x[0], bz_nodes_after(f->in, 1)), 1, .or_more = true);
REGISTER_PLAIN(bz_prim_stop_gradient, bz_stop_gradient(s, x[0]), 1, .no_derivative = true);

/* ---- The same bytes: the attribute is the new dtype ---- */

static void bitcast_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Node *x = in.v[0];
  Dtype dtype = *(const Dtype *)attr;
  int from = bz_itemsize(x->dtype), to = bz_itemsize(dtype);
  *out = bz_shape_from(bz_extents(x));
  if (from == to) return;
  int64_t row_bytes = x->rank ? (int64_t)from * out->dim[x->rank - 1] : 0;
  if (x->rank && row_bytes % to == 0 && row_bytes / to <= INT_MAX)
    out->dim[x->rank - 1] = (int)(row_bytes / to);
  else
    bz_fail(s, "the last axis of %s %s cannot be read as %s", bz_dtype_name(x->dtype), bz_shape_text(s, x),
            bz_dtype_name(dtype));
}

static const Prim prim_bitcast = {
    .name = "view", .lowering = LOWER_ROUTINE, .routine = ROUTINE_COPY, .shape = bitcast_shape, .vmap = identity_vmap};
REGISTER_PLAIN(prim_bitcast, bz_bitcast(s, x[0], f->dtype), 1, .no_derivative = true);

static Node *copy_bytes(Scope *s, Node *x, Dtype dtype) {
  return bz_node(s, &prim_bitcast, dtype, NODES(x), BYTES_OF(dtype));
}

Node *bz_bitcast(Scope *s, Node *x, Dtype dtype) { return x->dtype == dtype ? x : copy_bytes(s, x, dtype); }
Node *bz_duplicate(Scope *s, Node *x) { return bz_is_traced(x) ? x : copy_bytes(s, x, x->dtype); }

/* Views that keep the elements in order and regroup the axes. */
#include "prims/rules.h"

#include <limits.h>

static bool reshape_view(const Op *op, Ints in_shape, Layout in, Layout *out) {
  return bz_reshape_strides(in_shape, in.strides, op->shape, out->strides);
}

static Node *reshape_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return bz_reshape_like(s, cotangent, at->in.v[0]);
}

static Node *reshape_vmap(Scope *s, const Site *at, Node *const *batched) {
  Shape shape = bz_shape(s, at->out);
  bz_shape_insert(s, &shape, 0, bz_dim(s, batched[0], 0));
  return bz_reshape(s, batched[0], bz_ints(&shape));
}

#define RESHAPE_PRIM(text, shape_rule)                                                                         \
  {                                                                                                            \
    .name = (text), .lowering = LOWER_VIEW, .shape = (shape_rule), .view = reshape_view, .jvp = bz_jvp_linear, \
    .vjp = reshape_vjp, .vmap = reshape_vmap                                                                   \
  }

/* ---- reshape ---- */

static void reshape_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  Ints wanted = bz_ints(attr);
  *out = bz_shape_from(wanted);
  int unknown = -1;
  for (int i = 0; i < out->rank && unknown < 0; i++)
    if (out->dim[i] == -1) out->dim[unknown = i] = 1;
  if (!bz_check_shape(s, bz_ints(out))) return;
  int64_t size = in.v[0]->size, known = bz_product(bz_ints(out));
  bool fits = unknown < 0 ? known == size : known > 0 && size % known == 0 && size / known <= INT_MAX;
  if (!fits)
    bz_fail(s, "cannot reshape %s into %s", bz_shape_text(s, in.v[0]), bz_ints_text(s, wanted));
  else if (unknown >= 0)
    out->dim[unknown] = (int)(size / known);
}

static const Prim prim_reshape = RESHAPE_PRIM("reshape", reshape_shape);

Node *bz_reshape(Scope *s, Node *x, Ints shape) {
  if (!bz_check_rank(s, shape.n)) return bz_poison();
  if (!bz_may_resize(x) && bz_ints_equal(bz_extents(x), shape)) return x;
  Shape wanted = bz_shape_from(shape);
  return bz_node(s, &prim_reshape, x->dtype, NODES(x), bz_bytes_of_shape(&wanted));
}

static Node *reshape_form(Scope *s, Form *f) {
  Shape shape = bz_form_list(s, f, SAVED(Shape, f));
  return bz_reshape(s, f->in.v[0], bz_ints(&shape));
}
REGISTER(prim_reshape, reshape_form, 1);

/* ---- flatten: the attribute is the first axis and the one after the last ---- */

static void flatten_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const int *range = attr;
  Ints shape = bz_extents(in.v[0]);
  int64_t merged = bz_product(bz_sublist(shape, range[0], range[1]));
  if (merged > INT_MAX) bz_fail(s, "flattening %s gives an axis that is too long", bz_ints_text(s, shape));
  *out = bz_shape_from(bz_sublist(shape, 0, range[0]));
  out->dim[out->rank++] = (int)merged;
  for (int i = range[1]; i < shape.n; i++) out->dim[out->rank++] = shape.v[i];
}

static const Prim prim_flatten = RESHAPE_PRIM("flatten", flatten_shape);

Node *bz_flatten(Scope *s, Node *x, int first, int last) {
  if (x->rank == 0) return bz_expand_dims(s, x, INTS(0));
  int from = MAX(first < 0 ? first + x->rank : first, 0), to = MIN(last < 0 ? last + x->rank : last, x->rank - 1);
  if (from > to) return bz_fail(s, "no axes lie from %d to %d in an array with %d axes", first, last, x->rank);
  return from == to ? x : bz_node(s, &prim_flatten, x->dtype, NODES(x), bz_bytes_of_ints(INTS(from, to + 1)));
}

static Node *flatten_form(Scope *s, Form *f) {
  int range[2] = {0};
  bz_form_attr(f, range, sizeof range);
  int first = bz_form_int(s, f, range[0]), last = bz_form_int(s, f, range[1] - 1);
  return bz_flatten(s, f->in.v[0], first, last);
}
REGISTER(prim_flatten, flatten_form, 1);

/* ---- expand_dims and squeeze: the attribute is the set of axes ---- */

static void expand_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  uint32_t added = *(const uint32_t *)attr;
  out->rank = in.v[0]->rank + __builtin_popcount(added);
  for (int i = 0, from = 0; i < out->rank; i++) out->dim[i] = bz_has_axis(added, i) ? 1 : in.v[0]->extents[from++];
}

static void squeeze_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  uint32_t dropped = *(const uint32_t *)attr;
  const Node *x = in.v[0];
  for (int i = 0; i < x->rank; i++) {
    if (!bz_has_axis(dropped, i))
      out->dim[out->rank++] = x->extents[i];
    else if (x->extents[i] != 1)
      bz_fail(s, "cannot drop axis %d of shape %s: its extent is not 1", i, bz_shape_text(s, x));
  }
}

static const Prim prim_expand = RESHAPE_PRIM("expand_dims", expand_shape);
static const Prim prim_squeeze = RESHAPE_PRIM("squeeze", squeeze_shape);

Node *bz_expand_dims(Scope *s, Node *x, Ints axes) {
  uint32_t added = bz_axes(s, axes, x->rank + MIN(axes.n, BZ_MAX_RANK + 1));
  return axes.n == 0 ? x : bz_node(s, &prim_expand, x->dtype, NODES(x), BYTES_OF(added));
}

Node *bz_squeeze(Scope *s, Node *x, Ints axes) {
  uint32_t dropped = bz_axes(s, axes, x->rank);
  return axes.n == 0 ? x : bz_node(s, &prim_squeeze, x->dtype, NODES(x), BYTES_OF(dropped));
}

static Node *axes_form(Scope *s, Form *f) {
  Shape axes = bz_form_list(s, f, bz_axis_list(SAVED(uint32_t, f)));
  return (f->prim == &prim_expand ? bz_expand_dims : bz_squeeze)(s, f->in.v[0], bz_ints(&axes));
}
REGISTER(prim_expand, axes_form, 1);
REGISTER(prim_squeeze, axes_form, 1);

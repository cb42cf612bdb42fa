/* as_strided: a view of the last axis with any shape and strides, whose elements may overlap. Axes before the last are
 * a batch, which vmap adds. */
#include "prims/rules.h"

/* Strides and the offset count positions along the input's last axis. An axis of extent 1 has stride 0. */
typedef struct {
  Shape shape;
  int strides[BZ_MAX_RANK], offset;
} Windows;

static void strided_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Windows *w = attr;
  *out = bz_shape_from(bz_sublist(bz_extents(in.v[0]), 0, in.v[0]->rank - 1));
  for (int axis = 0; axis < w->shape.rank; axis++) bz_shape_append(s, out, w->shape.dim[axis]);
}

static bool strided_view(const Op *op, Ints in_shape, Layout in, Layout *out) {
  const Windows *w = op->attr.data;
  int batch = in_shape.n - 1;
  for (int axis = 0; axis < op->shape.n; axis++)
    out->strides[axis] = axis < batch ? in.strides[axis] : w->strides[axis - batch] * in.strides[batch];
  out->offset += w->offset * in.strides[batch];
  return true;
}

/* The first of the last axes that together cover consecutive positions. */
static int first_consecutive_axis(const Windows *w) {
  int axis = w->shape.rank;
  for (int64_t covered = 1; axis > 0 && (w->shape.dim[axis - 1] == 1 || w->strides[axis - 1] == covered); axis--)
    covered *= w->shape.dim[axis - 1];
  return axis;
}

/* Where each run of consecutive positions starts. The runs are laid out along the axes before `end`. */
static Node *run_starts(Scope *s, const Windows *w, int end) {
  Node *starts = bz_int_scalar(s, BZ_I32, w->offset);
  for (int axis = 0; axis < end; axis++)
    starts = bz_add(s, bz_expand_dims(s, starts, INTS(axis)),
                    bz_sequence(s, BZ_I32, 0, w->strides[axis], w->shape.dim[axis]));
  return bz_flatten(s, starts, 0, -1);
}

/* Adds each run of the cotangent to the positions that it was read from. */
static Node *strided_add_vjp(Scope *s, const Site *at, Node *cotangent, Node *total) {
  const Windows *w = at->out->attr.data;
  int batch = total->rank - 1, end = first_consecutive_axis(w);
  Shape shape = bz_shape(s, total);
  shape.rank = batch;
  bz_shape_append(s, &shape, -1);
  bz_shape_append(s, &shape, (int)bz_product(bz_sublist(bz_ints(&w->shape), end, w->shape.rank)));
  if (bz_size(s, cotangent) == 0) return total;
  Node *runs = bz_moveaxis(s, bz_reshape(s, cotangent, bz_ints(&shape)), batch, 0);
  return bz_scatter_sum(s, total, NODES(run_starts(s, w, end)), INTS(batch), runs);
}

static Node *strided_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return strided_add_vjp(s, at, cotangent, bz_zeros_like(s, at->in.v[0]));
}

static const Prim prim_strided = {.name = "as_strided",
                                  .lowering = LOWER_VIEW,
                                  .shape = strided_shape,
                                  .view = strided_view,
                                  .jvp = bz_jvp_linear,
                                  .vjp = strided_vjp,
                                  .add_vjp = strided_add_vjp,
                                  .vmap = bz_vmap_leading};

/* For a shape with at least one element. */
static bool stays_within(int64_t size, Ints shape, const int64_t *strides, size_t offset) {
  if (offset >= (uint64_t)size) return false;
  int64_t lowest = (int64_t)offset, highest = lowest;
  for (int axis = 0; axis < shape.n; axis++) {
    int64_t span;
    if (__builtin_mul_overflow(strides[axis], shape.v[axis] - 1, &span)) return false;
    if (span < -lowest || span >= size - highest) return false;
    *(span < 0 ? &lowest : &highest) += span;
  }
  return true;
}

static Node *strided_last_axis(Scope *s, Node *x, Ints shape, const int64_t *strides, size_t offset) {
  int size = bz_dim(s, x, -1);
  if (!bz_check_shape(s, shape) || bz_failed(s)) return bz_poison();
  bool is_empty = bz_product(shape) == 0;
  if (!is_empty && !stays_within(size, shape, strides, offset))
    return bz_fail(s, "with these strides, shape %s at offset %zu reaches outside the array's %d elements",
                   bz_ints_text(s, shape), offset, size);
  Windows w = {bz_shape_from(shape), .offset = is_empty ? 0 : (int)offset};
  for (int axis = 0; axis < shape.n; axis++) w.strides[axis] = is_empty || shape.v[axis] == 1 ? 0 : (int)strides[axis];
  return bz_node(s, &prim_strided, x->dtype, NODES(x), BYTES_OF(w));
}

Node *bz_as_strided(Scope *s, Node *x, Ints shape, const int64_t *strides, size_t offset) {
  return strided_last_axis(s, bz_flatten(s, x, 0, -1), shape, strides, offset);
}

static Node *strided_form(Scope *s, Form *f) {
  Windows w = SAVED(Windows, f);
  int64_t strides[BZ_MAX_RANK];
  w.shape = bz_form_list(s, f, w.shape);
  for (int axis = 0; axis < w.shape.rank; axis++) strides[axis] = bz_form_int(s, f, w.strides[axis]);
  return strided_last_axis(s, f->in.v[0], bz_ints(&w.shape), strides, (size_t)bz_form_int(s, f, w.offset));
}
REGISTER(prim_strided, strided_form, 1);

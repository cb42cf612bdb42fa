/* as_strided: a view of the last axis with any shape and strides, whose elements may overlap. Axes before the last are
 * a batch, which vmap adds. Its transpose is overlap_add, which sums the elements that share a position. */
#include "graph/windows.h"
#include "prims/rules.h"

#include <limits.h>

typedef struct {
  Windows windows;
  int size; /* Of the result's last axis. */
} OverlapAdd;

static Node *strided_last_axis(Scope *s, Node *x, const Windows *w);
static Node *overlap_add(Scope *s, Node *x, const Windows *w, int size);

/* ---- as_strided ---- */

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

/* Where each run of consecutive positions starts. The runs are laid out along the axes before `end`. */
static Node *run_starts(Scope *s, const Windows *w, int end) {
  Node *starts = bz_int_scalar(s, BZ_I32, w->offset);
  for (int axis = 0; axis < end; axis++)
    starts = bz_add(s, bz_expand_dims(s, starts, INTS(axis)),
                    bz_sequence(s, BZ_I32, 0, w->strides[axis], w->shape.dim[axis]));
  return bz_flatten(s, starts, 0, -1);
}

/* Adds each run of the cotangent to the positions that it was read from, at a cost that follows its size alone. */
static Node *scatter_runs(Scope *s, const Windows *w, Node *cotangent, Node *total) {
  int batch = total->rank - 1, end = bz_first_consecutive_axis(w);
  Shape shape = bz_shape(s, total);
  shape.rank = batch;
  bz_shape_append(s, &shape, -1);
  bz_shape_append(s, &shape, (int)bz_product(bz_sublist(bz_ints(&w->shape), end, w->shape.rank)));
  if (bz_size(s, cotangent) == 0) return total;
  Node *runs = bz_moveaxis(s, bz_reshape(s, cotangent, bz_ints(&shape)), batch, 0);
  return bz_scatter_sum(s, total, NODES(run_starts(s, w, end)), INTS(batch), runs);
}

/* An overlap-add writes the whole array, which windows that cover little of it do not repay. */
static bool suits_overlap_add(const Site *at) {
  return bz_product(bz_ints(&ATTR(Windows, at->out).shape)) <= INT_MAX && at->out->size > at->in.v[0]->size / 4 &&
         at->out->dtype != BZ_C64;
}

static Node *strided_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  const Windows *w = at->out->attr.data;
  return suits_overlap_add(at) ? overlap_add(s, cotangent, w, bz_dim(s, at->in.v[0], -1))
                               : scatter_runs(s, w, cotangent, bz_zeros_like(s, at->in.v[0]));
}

static Node *strided_add_vjp(Scope *s, const Site *at, Node *cotangent, Node *total) {
  return suits_overlap_add(at) ? bz_add(s, total, strided_vjp(s, at, cotangent, 0))
                               : scatter_runs(s, at->out->attr.data, cotangent, total);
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

/* The windows of an axis with `size` elements. */
static Windows checked_windows(Scope *s, int size, Ints shape, const int64_t *strides, size_t offset) {
  if (!bz_check_shape(s, shape) || bz_failed(s)) return (Windows){0};
  bool is_empty = bz_product(shape) == 0;
  if (!is_empty && !stays_within(size, shape, strides, offset))
    bz_fail(s, "with these strides, shape %s at offset %zu reaches outside the array's %d elements",
            bz_ints_text(s, shape), offset, size);
  Windows w = {bz_shape_from(shape), .offset = is_empty ? 0 : (int)offset};
  for (int axis = 0; axis < shape.n; axis++) w.strides[axis] = is_empty || shape.v[axis] == 1 ? 0 : (int)strides[axis];
  return w;
}

static Node *strided_last_axis(Scope *s, Node *x, const Windows *w) {
  return bz_node(s, &prim_strided, x->dtype, NODES(x), BYTES_OF(*w));
}

Node *bz_as_strided(Scope *s, Node *x, Ints shape, const int64_t *strides, size_t offset) {
  x = bz_flatten(s, x, 0, -1);
  Windows w = checked_windows(s, bz_dim(s, x, -1), shape, strides, offset);
  return strided_last_axis(s, x, &w);
}

static Windows windows_form(Scope *s, Form *f, Windows w, int size) {
  int64_t strides[BZ_MAX_RANK];
  w.shape = bz_form_list(s, f, w.shape);
  for (int axis = 0; axis < w.shape.rank; axis++) strides[axis] = bz_form_int(s, f, w.strides[axis]);
  return checked_windows(s, size, bz_ints(&w.shape), strides, (size_t)bz_form_int(s, f, w.offset));
}

static Node *strided_form(Scope *s, Form *f) {
  Windows w = windows_form(s, f, SAVED(Windows, f), bz_dim(s, f->in.v[0], -1));
  return strided_last_axis(s, f->in.v[0], &w);
}
REGISTER(prim_strided, strided_form, 1);

/* ---- overlap_add ---- */

static void overlap_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const OverlapAdd *o = attr;
  Ints shape = bz_extents(in.v[0]), windows = bz_ints(&o->windows.shape);
  int batch = shape.n - windows.n;
  if (batch < 0 || !bz_ints_equal(bz_sublist(shape, batch, shape.n), windows)) {
    bz_fail(s, "needs a shape that ends with %s, got %s", bz_ints_text(s, windows), bz_ints_text(s, shape));
    return;
  }
  if (bz_product(bz_sublist(shape, 0, batch)) > INT_MAX) bz_fail(s, "needs a batch of fewer than 2^31 arrays");
  *out = bz_shape_from(bz_sublist(shape, 0, batch));
  bz_shape_append(s, out, o->size);
}

static Node *overlap_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  return strided_last_axis(s, cotangent, at->out->attr.data);
}

static const Prim prim_overlap_add = {.name = "overlap_add",
                                      .lowering = LOWER_OVERLAP_ADD,
                                      .shape = overlap_shape,
                                      .jvp = bz_jvp_linear,
                                      .vjp = overlap_vjp,
                                      .vmap = bz_vmap_leading};

/* Half types accumulate in float32. */
static Node *overlap_add(Scope *s, Node *x, const Windows *w, int size) {
  OverlapAdd o = {*w, size};
  Dtype wide = bz_wide(x->dtype);
  return bz_astype(s, bz_node(s, &prim_overlap_add, wide, NODES(bz_astype(s, x, wide)), BYTES_OF(o)), x->dtype);
}

static Node *overlap_form(Scope *s, Form *f) {
  OverlapAdd o = SAVED(OverlapAdd, f);
  FORM_INTS(s, f, &o.size);
  bz_form_needs(s, o.size > 0 && f->in.v[0]->dtype != BZ_C64, "a positive size and a real dtype");
  Windows w = windows_form(s, f, o.windows, MAX(o.size, 0));
  int64_t count = bz_product(bz_ints(&w.shape));
  bz_form_needs(s, count > 0 && count <= INT_MAX, "from 1 to 2^31 - 1 elements in its windows");
  return overlap_add(s, f->in.v[0], &w, o.size);
}
REGISTER(prim_overlap_add, overlap_form, 1);

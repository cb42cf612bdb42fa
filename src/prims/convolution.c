/* A convolution and its gradient for the weights. Each is linear in both operands, and the two are closed under
 * differentiation, since the gradient for the input is a convolution with stride and input dilation exchanged. */
#include "prims/convolution.h"

#include "graph/open_extents.h"
#include "prims/rules.h"

#include <limits.h>

/* ---- Shapes ---- */

static void check_positive(Scope *s, const char *what, int value) {
  if (value < 1) bz_fail(s, "the %s must be positive, got %d", what, value);
}

static void check_settings(Scope *s, const Convolution *c, int spatial_rank) {
  check_positive(s, "number of groups", c->groups);
  for (const ConvWindow *a = c->axis; a < c->axis + spatial_rank; a++) {
    check_positive(s, "stride", a->stride);
    check_positive(s, "kernel dilation", a->kernel_dilation);
    check_positive(s, "input dilation", a->input_dilation);
  }
}

static void output_shape(Scope *s, const Convolution *c, Ints x, Ints w, Shape *out) {
  int last = x.n - 1;
  if (x.v[last] != (int64_t)w.v[last] * c->groups)
    bz_fail(s, "the input %s has %d channels, but the weights %s take %d in each of %d groups", bz_ints_text(s, x),
            x.v[last], bz_ints_text(s, w), w.v[last], c->groups);
  if (w.v[0] % c->groups) bz_fail(s, "cannot divide %d output channels into %d groups", w.v[0], c->groups);
  *out = bz_shape_from(x);
  out->dim[last] = w.v[0];
  for (int i = 1; i < last; i++) {
    const ConvWindow *a = &c->axis[i - 1];
    long long padded = bz_dilated(x.v[i], a->input_dilation) + a->low + a->high;
    long long window = bz_dilated(w.v[i], a->kernel_dilation);
    /* As in MLX this truncates, so a first window may overhang by less than a stride. */
    long long count = (padded - window) / a->stride + 1;
    if (count < 1) bz_fail(s, "the weights span %lld on axis %d, but the padded input only %lld", window, i, padded);
    if (count > INT_MAX) bz_fail(s, "the output would be too long on axis %d: %lld", i, count);
    out->dim[i] = (int)count;
  }
}

static void weights_shape(Scope *s, const Convolution *c, Ints x, Ints y, Shape *out) {
  int last = x.n - 1;
  *out = (Shape){x.n, {y.v[last]}};
  for (int i = 1; i < last; i++) out->dim[i] = c->taps[i - 1];
  out->dim[last] = x.v[last] / c->groups;
  Shape expected;
  output_shape(s, c, x, bz_ints(out), &expected);
  if (!bz_ints_equal(y, bz_ints(&expected)))
    bz_fail(s, "expected a cotangent of shape %s, got %s", bz_ints_text(s, bz_ints(&expected)), bz_ints_text(s, y));
}

/* A long stride can take both sample values of an open extent to one count, which would then pass for a known
 * extent. */
static void check_stays_open(Scope *s, const Convolution *c, const Node *x, const Node *w, const Shape *out) {
  Scope trial = bz_scope(s->name);
  Shape other;
  output_shape(&trial, c, bz_second_extents(x), bz_second_extents(w), &other);
  for (int i = 1; i < x->rank - 1 && !bz_failed(&trial); i++)
    if ((bz_is_open(x, i) || bz_is_open(w, i)) && other.dim[i] == out->dim[i])
      bz_fail(s, "cannot leave axis %d of %s open, since the strides along it are too long", i, bz_shape_text(s, x));
  bz_unref(bz_scope_close(&trial));
}

static void convolve_shape(Scope *s, Nodes in, const void *attr, Shape *out) {
  const Convolution *c = attr;
  check_settings(s, c, in.v[0]->rank - 2);
  if (bz_failed(s)) return;
  (c->finds_weights ? weights_shape : output_shape)(s, c, bz_extents(in.v[0]), bz_extents(in.v[1]), out);
  if (!bz_failed(s) && !c->finds_weights && (in.v[0]->second_shape || in.v[1]->second_shape))
    check_stays_open(s, c, in.v[0], in.v[1], out);
}

int bz_checked_padding(Scope *s, int64_t padding) {
  if (padding < INT_MIN || padding > INT_MAX)
    bz_fail(s, "needs a padding of %lld, which is too large", (long long)padding);
  return (int)padding;
}

/* ---- Derivatives ---- */

static Convolution forward_of(const Site *at) {
  Convolution c = ATTR(Convolution, at->out);
  c.finds_weights = false;
  for (int i = 0; i < MAX_SPATIAL_RANK; i++) c.taps[i] = 0;
  return c;
}

/* Features and channels change places within each group. */
static Node *transposed_weights(Scope *s, Node *w, int groups) {
  Node *grouped = bz_unflatten(s, w, 0, INTS(groups, bz_dim(s, w, 0) / groups));
  return bz_flatten(s, bz_swapaxes(s, grouped, 1, -1), 0, 1);
}

static bool has_no_positions(Scope *s, Node *x) {
  for (int i = 1; i < x->rank - 1; i++)
    if (bz_dim(s, x, i) == 0) return true;
  return false;
}

/* The convolution that takes the cotangent `y`, with transposed weights, to that of `x`. */
static Convolution transposed(Scope *s, Convolution c, Node *x, Node *w, Node *y) {
  for (int i = 1; i < x->rank - 1; i++) {
    ConvWindow a = c.axis[i - 1];
    int64_t low = bz_dilated(bz_dim(s, w, i), a.kernel_dilation) - 1 - a.low;
    int64_t high = bz_dilated(bz_dim(s, x, i), a.input_dilation) - bz_dilated(bz_dim(s, y, i), a.stride) + a.low;
    c.axis[i - 1] = (ConvWindow){a.input_dilation, bz_checked_padding(s, low), bz_checked_padding(s, high),
                                 a.kernel_dilation, a.stride};
  }
  c.flip = !c.flip;
  return c;
}

static Node *input_cotangent(Scope *s, Convolution c, Node *x, Node *w, Node *y) {
  if (has_no_positions(s, x)) return NULL;
  return bz_convolve(s, y, transposed_weights(s, w, c.groups), transposed(s, c, x, w, y));
}

/* The routine spreads features over a vector's lanes. If the features are few, the transposed problem fills more
 * lanes. */
static Node *weights_cotangent(Scope *s, Convolution c, Node *x, Node *w, Node *y) {
  enum { FEW_FEATURES = 8 };
  if (has_no_positions(s, x)) return NULL;
  c.finds_weights = true;
  for (int i = 1; i < w->rank - 1; i++) c.taps[i - 1] = bz_dim(s, w, i);
  if (c.groups > 1 || bz_dim(s, w, 0) > FEW_FEATURES || bz_dim(s, w, -1) <= FEW_FEATURES)
    return bz_convolve(s, x, y, c);
  return bz_swapaxes(s, bz_convolve(s, y, x, transposed(s, c, x, w, y)), 0, -1);
}

static Node *convolve_jvp(Scope *s, const Site *at, Node *const *tangents) {
  Node *total = NULL;
  for (int arg = 0; arg < 2; arg++) {
    Nodes operands = NODES(at->in.v[0], at->in.v[1]);
    operands.v[arg] = tangents[arg];
    if (tangents[arg]) total = bz_add_or_keep(s, total, bz_reapply(s, at, operands));
  }
  return total;
}

/* The result for bfloat16 operands is always rounded to bfloat16, so narrowing its cotangent loses nothing. */
static Node *convolve_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  Convolution c = forward_of(at);
  Node *x = at->in.v[0], *other = at->in.v[1], *wide;
  cotangent = bz_astype(s, cotangent, x->dtype);
  if (ATTR(Convolution, at->out).finds_weights)
    wide = arg == 0 ? input_cotangent(s, c, x, cotangent, other) : bz_convolve(s, x, cotangent, c);
  else
    wide = (arg == 0 ? input_cotangent : weights_cotangent)(s, c, x, other, cotangent);
  return wide ? bz_astype(s, wide, x->dtype) : NULL;
}

/* ---- Batching ---- */

/* Makes the batch the major part of `axis`, which is counted without it. */
static Node *fold_batch(Scope *s, Node *x, int axis) {
  return bz_flatten(s, bz_moveaxis(s, x, 0, axis), axis, axis + 1);
}

static Node *unfold_batch(Scope *s, Node *x, int axis, int size) {
  return bz_moveaxis(s, bz_unflatten(s, x, axis, INTS(size, bz_dim(s, x, axis) / size)), axis, 0);
}

/* A batch of inputs alone becomes more images. Any other batch becomes more features, and more groups too unless all
 * its members read the same input. */
static Node *convolve_vmap(Scope *s, const Site *at, Node *const *batched) {
  Convolution c = ATTR(Convolution, at->out);
  int size = bz_batch_size(s, at, batched), last = at->out->rank - 1;
  Node *x = at->in.v[0];
  if (size == 0) return bz_repeat_for_batch(s, bz_zeros_like(s, at->out), 0);
  if (!batched[1] && !c.finds_weights)
    return unfold_batch(s, bz_convolve(s, fold_batch(s, batched[0], 0), at->in.v[1], c), 0, size);
  if (batched[0] || c.groups > 1) {
    if (__builtin_mul_overflow(c.groups, size, &c.groups))
      return bz_fail(s, "a batch of %d makes too many groups", size);
    x = fold_batch(s, bz_batched_input(s, at, batched, 0), last);
  }
  Node *other = fold_batch(s, bz_batched_input(s, at, batched, 1), c.finds_weights ? last : 0);
  return unfold_batch(s, bz_convolve(s, x, other, c), c.finds_weights ? 0 : last, size);
}

static const Prim prim_convolve = {.name = "convolve",
                                   .lowering = LOWER_ROUTINE,
                                   .routine = ROUTINE_CONVOLVE,
                                   .shape = convolve_shape,
                                   .jvp = convolve_jvp,
                                   .vjp = convolve_vjp,
                                   .vmap = convolve_vmap};

Node *bz_convolve(Scope *s, Node *x, Node *other, Convolution c) {
  return bz_node(s, &prim_convolve, bz_wide(x->dtype), NODES(x, other), BYTES_OF(c));
}

static Node *convolve_form(Scope *s, Form *f) {
  Convolution c = SAVED(Convolution, f);
  Node *x = f->in.v[0], *other = f->in.v[1];
  bz_form_needs(s, x->rank == other->rank && x->rank > 2 && x->rank <= MAX_SPATIAL_RANK + 2,
                "inputs of one rank, 3 to 5");
  bz_form_needs(s, x->dtype == other->dtype && (x->dtype == BZ_F32 || x->dtype == BZ_F64 || x->dtype == BZ_BF16),
                "two float32, two float64 or two bfloat16");
  c.groups = bz_form_int(s, f, c.groups);
  c.flip = bz_form_flag(s, f, c.flip);
  c.finds_weights = bz_form_flag(s, f, c.finds_weights);
  for (int i = 0; i < x->rank - 2 && !bz_failed(s); i++) {
    ConvWindow *a = &c.axis[i];
    FORM_INTS(s, f, &a->stride, &a->low, &a->high, &a->kernel_dilation, &a->input_dilation);
    if (c.finds_weights) c.taps[i] = bz_form_int(s, f, c.taps[i]);
  }
  return bz_convolve(s, x, other, c);
}
REGISTER(prim_convolve, convolve_form, 2);

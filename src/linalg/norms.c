/* Norms and the cross product. */
#include "linalg/parts.h"

#include <math.h>
#include <string.h>

/* ---- Norms. Half types work in float32. ---- */

static Dtype real_dtype(const Node *x) { return x->dtype == BZ_C64 ? BZ_F32 : bz_inexact_of(x->dtype); }

/* Like abs, a norm has the slope 0 at the origin, where that of the root is infinite. */
static Node *root_of(Scope *s, Node *total, double order) {
  Node *origin = bz_is_zero(s, total), *safe = bz_replaced_where(s, origin, 1, total);
  Node *root = bz_power(s, safe, bz_scalar_like(s, total, 1 / order));
  return bz_replaced_where(s, origin, order > 0 ? 0 : INFINITY, root);
}

static Node *extreme(Scope *s, Node *x, double order, Ints axes) {
  return order > 0 ? bz_max(s, x, axes, KEEP_DIMS) : bz_min(s, x, axes, KEEP_DIMS);
}

static Node *power_norm(Scope *s, Node *sizes, double order, Ints axis) {
  return root_of(s, bz_sum(s, bz_power(s, sizes, bz_scalar_like(s, sizes, order)), axis, KEEP_DIMS), order);
}

/* This function and the next two keep the reduced axes. */
static Node *vector_norm(Scope *s, Node *x, double order, Ints axis) {
  Node *sizes = bz_abs(s, x);
  if (isinf(order)) return extreme(s, sizes, order, axis);
  if (order == 0) sizes = bz_astype(s, bz_astype(s, x, BZ_BOOL), sizes->dtype);
  if (order == 0 || order == 1) return bz_sum(s, sizes, axis, KEEP_DIMS);
  /* Powers between 0 and 1 stay in range. The others are scaled by their largest term, if they have one. */
  if ((order > 0 && order < 1) || (x->size == 0 && bz_size(s, x) == 0)) return power_norm(s, sizes, order, axis);
  /* A negative order's derivatives are steeper than its powers, so its largest term is scaled to exactly 1. */
  Node *scale = bz_excess(s, extreme(s, sizes, order, axis), order > 0 ? order : INFINITY);
  return bz_mul(s, scale, power_norm(s, bz_div(s, sizes, scale), order, axis));
}

static Node *spectral_norm(Scope *s, Node *x, Combine combine, Ints axes) {
  uint32_t set = bz_axes(s, axes, x->rank);
  if (bz_failed(s)) return bz_poison();
  Shape pair = bz_axis_list(set);
  Node *values = bz_singular_values(s, bz_moveaxis(s, bz_moveaxis(s, x, pair.dim[1], -1), pair.dim[0], -2));
  return bz_expand_dims(s, bz_reduce(s, combine, values, INTS(-1), DROP_DIMS), bz_ints(&pair));
}

static Node *matrix_norm(Scope *s, Node *x, double order, Ints axes) {
  if (fabs(order) == 2) return spectral_norm(s, x, order > 0 ? COMBINE_MAX : COMBINE_MIN, axes);
  if (fabs(order) != 1 && !isinf(order))
    return bz_fail(s, "the order of a matrix norm is 1, 2 or inf, or minus one of those, got %g", order);
  int summed = isinf(order) ? 1 : 0;
  return extreme(s, bz_sum(s, bz_abs(s, x), INTS(axes.v[summed]), KEEP_DIMS), order, INTS(axes.v[1 - summed]));
}

/* As in MLX, a norm of complex numbers is complex itself, unless it is Euclidean or has a name. */
Node *bz_norm_of_order(Scope *s, Node *x, double order, Ints axes, bool keepdims) {
  if (axes.n != 1 && axes.n != 2) return bz_fail(s, "needs one axis or two, got %s", bz_ints_text(s, axes));
  if (axes.n == 1 && order == 2) return bz_euclidean_norm(s, x, axes, keepdims);
  bz_axes(s, axes, x->rank);
  Node *norm = (axes.n == 1 ? vector_norm : matrix_norm)(s, bz_to_wide_float(s, x), order, axes);
  return bz_astype(s, keepdims ? norm : bz_squeeze(s, norm, axes), bz_inexact_of(x->dtype));
}

Node *bz_named_norm(Scope *s, Node *x, const char *order, Ints axes, bool keepdims) {
  if (axes.n != 2) return bz_fail(s, "the norm '%s' needs two axes, got %s", order, bz_ints_text(s, axes));
  if (strcmp(order, "fro") == 0 || strcmp(order, "f") == 0) return bz_euclidean_norm(s, x, axes, keepdims);
  if (strcmp(order, "nuc") != 0) return bz_fail(s, "a matrix norm's name is 'fro' or 'nuc', got '%s'", order);
  Node *norm = spectral_norm(s, bz_to_wide_float(s, x), COMBINE_SUM, axes);
  return bz_astype(s, keepdims ? norm : bz_squeeze(s, norm, axes), real_dtype(x));
}

/* ---- The cross product ---- */

typedef struct {
  Node *along[3]; /* The last is null for a vector in the plane. */
} Components;

static Components components(Scope *s, Node *x, int axis) {
  int count = bz_dim(s, x, axis);
  if (count != 2 && count != 3) bz_fail(s, "needs 2 or 3 elements on axis %d, got shape %s", axis, bz_shape_text(s, x));
  Components parts = {0};
  for (int i = 0; i < MIN(count, 3); i++) parts.along[i] = bz_slice_axis(s, x, axis, i, i + 1);
  return parts;
}

static Node *times(Scope *s, Node *a, Node *b) { return a && b ? bz_mul(s, a, b) : NULL; }

static Node *cofactor(Scope *s, Components a, Components b, int i, int j) {
  Node *plus = times(s, a.along[i], b.along[j]), *minus = times(s, a.along[j], b.along[i]);
  return !minus ? plus : !plus ? bz_neg(s, minus) : bz_sub(s, plus, minus);
}

Node *bz_cross(Scope *s, Node *a, Node *b, int axis) {
  if (axis >= 0 && axis < MIN(a->rank, b->rank) && a->rank != b->rank) /* Broadcasting would not line the axes up. */
    return bz_moveaxis(s, bz_cross(s, bz_moveaxis(s, a, axis, -1), bz_moveaxis(s, b, axis, -1), -1), -1, axis);
  Components u = components(s, a, axis), v = components(s, b, axis);
  if (bz_failed(s)) return bz_poison();
  Node *x = cofactor(s, u, v, 1, 2), *y = cofactor(s, u, v, 2, 0), *z = cofactor(s, u, v, 0, 1);
  return bz_concatenate(s, NODES(x ? x : bz_zeros_like(s, z), y ? y : bz_zeros_like(s, z), z), axis);
}

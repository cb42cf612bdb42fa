/* Running sums, products and extremes along an axis. */
#include "prims/rules.h"

#include <math.h>

static Node *scan(Scope *s, Combine combine, Node *x, Along along) {
  return bz_scan(s, combine, x, along.axis, along.reverse, along.inclusive);
}

/* A running sum is linear, and its transpose is the same sum taken from the other end. */
static Along transposed(Along along) {
  along.reverse = !along.reverse;
  return along;
}

/* `post` times the running sum of `pre` times t, or the transpose of that. */
static Node *weighted_sum(Scope *s, Node *t, Node *pre, Node *post, Along along, bool transpose) {
  Node *sums = scan(s, COMBINE_SUM, bz_mul(s, t, transpose ? post : pre), transpose ? transposed(along) : along);
  return bz_mul(s, sums, transpose ? pre : post);
}

/* y_i / x_j serves for every x_j but the first zero, whose slopes are the products with a 1 in its place. */
static Node *product_derivative(Scope *s, const Site *at, Node *t, bool transpose) {
  Along along = ATTR(Along, at->out);
  Node *x = at->in.v[0], *one = bz_scalar_like(s, x, 1), *is_zero = bz_equal(s, x, bz_scalar_like(s, x, 0));
  Node *after_zero = bz_scan(s, COMBINE_SUM, is_zero, along.axis, along.reverse, false);
  Node *first_zero = bz_logical_and(s, is_zero, bz_logical_not(s, after_zero));
  Node *inverse = bz_zero_unless(s, bz_logical_not(s, is_zero), bz_div(s, one, bz_where(s, is_zero, one, x)));
  Node *usual = weighted_sum(s, t, inverse, at->out, along, transpose);
  Node *without_zero = scan(s, COMBINE_PROD, bz_where(s, first_zero, one, x), along);
  Node *at_zero = weighted_sum(s, t, bz_astype(s, first_zero, x->dtype), without_zero, along, transpose);
  Node *total = bz_add(s, usual, at_zero);
  return bz_is_float(x->dtype) ? total : bz_astype(s, bz_rint(s, total), x->dtype);
}

/* The slopes are exp(x_j - y_i). Summing them as logarithms, one sign at a time, keeps every term in range. */
static Node *log_sum_derivative(Scope *s, const Site *at, Node *t, bool transpose) {
  Along along = ATTR(Along, at->out);
  Node *minus_infinity = bz_scalar_like(s, t, -INFINITY), *total = NULL;
  Node *scale = bz_where(s, bz_equal(s, at->out, minus_infinity), minus_infinity, bz_neg(s, at->out));
  Node *pre = transpose ? scale : at->in.v[0], *post = transpose ? at->in.v[0] : scale;
  /* Adding the same amount to both signs keeps the logarithms finite, and the whole differentiable in t. */
  Node *size = bz_abs(s, t), *tiny = bz_scalar_like(s, t, 1e-30);
  Node *floor = bz_stop_gradient(s, bz_add(s, bz_add(s, size, size), tiny));
  Node *parts[] = {bz_add(s, floor, t), floor};
  for (int i = 0; i < 2; i++) {
    Node *sums = scan(s, COMBINE_LOGADDEXP, bz_add(s, bz_log(s, parts[i]), pre), transpose ? transposed(along) : along);
    Node *part = bz_exp(s, bz_add(s, sums, post));
    total = total ? bz_sub(s, total, part) : part;
  }
  return total;
}

/* The position of the element that each running extreme came from. `exists` is false where there is none yet. */
static Node *sources(Scope *s, const Site *at, Node **exists) {
  Along along = ATTR(Along, at->out);
  Node *x = at->in.v[0], *running = bz_scan(s, along.combine, x, along.axis, along.reverse, true);
  Node *none = bz_int_scalar(s, BZ_I32, along.reverse ? INT32_MAX : INT32_MIN);
  Node *records = bz_where(s, bz_equal(s, x, running), bz_iota_like(s, x, along.axis), none);
  Node *latest = scan(s, along.reverse ? COMBINE_MIN : COMBINE_MAX, records, along);
  *exists = bz_not_equal(s, latest, none);
  return bz_zero_unless(s, *exists, latest);
}

static Node *extreme_derivative(Scope *s, const Site *at, Node *t, bool transpose) {
  int axis = ATTR(Along, at->out).axis;
  Node *exists, *places = sources(s, at, &exists);
  if (!transpose) return bz_zero_unless(s, exists, bz_take_along_axis(s, t, places, axis));
  return bz_scatter_along_axis(s, COMBINE_SUM, bz_zeros_like(s, t), places, bz_zero_unless(s, exists, t), axis);
}

static Node *derivative(Scope *s, const Site *at, Node *t, bool transpose) {
  Along along = ATTR(Along, at->out);
  switch (along.combine) {
  case COMBINE_SUM: return scan(s, COMBINE_SUM, t, transpose ? transposed(along) : along);
  case COMBINE_PROD: return product_derivative(s, at, t, transpose);
  case COMBINE_LOGADDEXP: return log_sum_derivative(s, at, t, transpose);
  default: return extreme_derivative(s, at, t, transpose);
  }
}

static Node *scan_jvp(Scope *s, const Site *at, Node *const *tangents) { return derivative(s, at, tangents[0], false); }
static Node *scan_vjp(Scope *s, const Site *at, Node *cotangent, int arg) { return derivative(s, at, cotangent, true); }

static const Prim prim_scan = {.name = "scan",
                               .lowering = LOWER_ROUTINE,
                               .routine = ROUTINE_SCAN,
                               .shape = bz_shape_of_input,
                               .jvp = scan_jvp,
                               .vjp = scan_vjp,
                               .vmap = bz_vmap_along};

/* An exclusive scan starts from the identity of the wide type, which a narrow one must not wrap. */
static Node *clamp_identity(Scope *s, Node *running, Combine combine, Dtype dtype) {
  uint64_t bits = bz_identity(combine, dtype);
  Node *identity = bz_int_scalar(s, running->dtype, bz_read_int(&bits, dtype));
  return combine == COMBINE_MAX ? bz_maximum(s, running, identity) : bz_minimum(s, running, identity);
}

Node *bz_scan(Scope *s, Combine combine, Node *x, int axis, bool reverse, bool inclusive) {
  if (x->dtype == BZ_C64 || (combine == COMBINE_LOGADDEXP && !bz_is_float(x->dtype)))
    return bz_fail(s, "this scan is not defined for %s", bz_dtype_name(x->dtype));
  Along along = {combine, bz_axis(s, axis, x->rank), reverse, inclusive};
  Dtype wide = bz_wide(x->dtype);
  Node *running = bz_node(s, &prim_scan, wide, NODES(bz_astype(s, x, wide)), BYTES_OF(along));
  if (!inclusive && wide != x->dtype && !bz_is_float(wide) && (combine == COMBINE_MAX || combine == COMBINE_MIN))
    running = clamp_identity(s, running, combine, x->dtype);
  return bz_astype(s, running, x->dtype);
}

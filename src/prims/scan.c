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

/* ---- The linear recurrence: y_i is the sum, over earlier j, of b_j times the a's between j and i ----
 * It is its own derivative, and its transpose runs from the other end. So the derivatives of a running product, to any
 * order, need no division, and zeros need no care. */

static const Prim prim_recurrence;

static Node *recurrence(Scope *s, Node *a, Node *b, Along along) {
  Nodes inputs = NODES(bz_astype(s, a, BZ_F64), bz_astype(s, b, BZ_F64));
  return bz_astype(s, bz_node(s, &prim_recurrence, BZ_F64, inputs, BYTES_OF(along)), b->dtype);
}

static Node *recurrence_jvp(Scope *s, const Site *at, Node *const *tangents) {
  Node *through_a = tangents[0] ? bz_mul(s, tangents[0], at->out) : NULL;
  return recurrence(s, at->in.v[0], bz_add_or_keep(s, through_a, tangents[1]), ATTR(Along, at->out));
}

static Node *recurrence_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  Node *back = recurrence(s, at->in.v[0], cotangent, transposed(ATTR(Along, at->out)));
  return arg == 0 ? bz_mul(s, back, at->out) : back;
}

static const Prim prim_recurrence = {.name = "recurrence",
                                     .lowering = LOWER_ROUTINE,
                                     .routine = ROUTINE_RECURRENCE,
                                     .shape = bz_shape_of_input,
                                     .jvp = recurrence_jvp,
                                     .vjp = recurrence_vjp,
                                     .vmap = bz_vmap_along};

static Node *recurrence_form(Scope *s, Form *f) {
  Along along = SAVED(Along, f);
  along.axis = bz_axis(s, bz_form_int(s, f, along.axis), f->in.v[0]->rank);
  along.reverse = bz_form_flag(s, f, along.reverse);
  return recurrence(s, f->in.v[0], bz_same_shape(s, f->in.v[1], f->in.v[0]), along);
}
REGISTER(prim_recurrence, recurrence_form, 2);

/* ---- Scans ---- */

/* The recurrence, including each element's own term if the scan is inclusive. */
static Node *recurrent(Scope *s, Node *a, Node *b, Along along) {
  Node *earlier = recurrence(s, a, b, along);
  return along.inclusive ? bz_add(s, bz_mul(s, earlier, a), b) : earlier;
}

static Node *recurrent_transpose(Scope *s, Node *a, Node *t, Along along) {
  Node *later = recurrence(s, a, along.inclusive ? bz_mul(s, t, a) : t, transposed(along));
  return along.inclusive ? bz_add(s, later, t) : later;
}

static Node *product_derivative(Scope *s, const Site *at, Node *t, bool transpose) {
  Along along = ATTR(Along, at->out);
  Node *x = at->in.v[0], *before = bz_scan(s, COMBINE_PROD, x, along.axis, along.reverse, false);
  if (transpose) return bz_mul(s, before, recurrent_transpose(s, x, t, along));
  return recurrent(s, x, bz_mul(s, t, before), along);
}

/* exp(x - peak), for an x that is at most the peak. It is 0 where x is -inf, and 1 where both are inf. */
static Node *weight_below(Scope *s, Node *x, Node *peak) {
  Node *zero = bz_scalar_like(s, x, 0), *gap = bz_sub(s, x, bz_where(s, bz_isneginf(s, peak), zero, peak));
  return bz_exp(s, bz_where(s, bz_isposinf(s, x), zero, gap));
}

/* The derivative of logcumsumexp, whose slopes are a running softmax. They are not computed from the result, since a
 * large result has lost them to rounding. Each total is kept relative to the running peak, and decays when the peak
 * rises. */
static Node *log_sum_derivative(Scope *s, const Site *at, Node *t, bool transpose) {
  Along along = ATTR(Along, at->out);
  Node *x = bz_astype(s, at->in.v[0], BZ_F64), *fixed = bz_stop_gradient(s, x);
  Node *last_peak = bz_scan(s, COMBINE_MAX, fixed, along.axis, along.reverse, false);
  Node *peak = bz_maximum(s, last_peak, fixed);
  Node *weight = weight_below(s, x, peak), *decay = weight_below(s, last_peak, peak);
  Node *total = recurrent(s, decay, weight, along);
  total = bz_replaced_where(s, bz_is_zero(s, total), 1, total);
  Node *derivative = transpose ? bz_mul(s, weight, recurrent_transpose(s, decay, bz_div(s, t, total), along))
                               : bz_div(s, recurrent(s, decay, bz_mul(s, t, weight), along), total);
  return bz_astype(s, derivative, t->dtype);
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

/* An exclusive scan starts from the identity of the wide type, which would wrap round if it were cast to a narrow
 * one. */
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

static Node *scan_form(Scope *s, Form *f) {
  Along a = SAVED(Along, f);
  a.combine =
      bz_form_choice(s, f, a.combine, INTS(COMBINE_SUM, COMBINE_PROD, COMBINE_MAX, COMBINE_MIN, COMBINE_LOGADDEXP));
  FORM_INTS(s, f, &a.axis, &a.reverse, &a.inclusive);
  return scan(s, a.combine, f->in.v[0], a);
}
REGISTER(prim_scan, scan_form, 1);

/* Exponentials, logarithms, and the circular, hyperbolic, error and gamma functions. */
#include "kernel/maths/maths.h"
#include "prims/element/element.h"

#include <math.h>

/* Defines an op on floats, with the chain rule chain_NAME. */
#define REAL_FUNCTION(name) ELEMENT(name, COSTLY, .promote = TO_FLOAT, .chain = chain_##name)
#define FUNCTION(name) \
  ELEMENT(name, COSTLY, .promote = TO_FLOAT, .chain = chain_##name, .on_complex = bz_complex_##name)

static Node *one_minus(Scope *s, Node *x) { return bz_sub(s, bz_scalar_like(s, x, 1), x); }

/* The factored form keeps its precision near 1, but its derivative cancels near 0. */
static Node *one_minus_square(Scope *s, Node *x) {
  Node *small = bz_less(s, bz_abs(s, x), bz_scalar_like(s, x, 0.5));
  Node *direct = one_minus(s, bz_square(s, x));
  return bz_where(s, small, direct, bz_mul(s, one_minus(s, x), bz_plus(s, x, 1)));
}

/* ---- Exponentials and logarithms ---- */

static V el_exp(Args x) { return v_exp(x.a); }
static Node *chain_exp(Scope *s, Chain d) { return bz_mul_no_nan(s, d.t, d.y); }
FUNCTION(exp);

static V el_expm1(Args x) { return v_expm1(x.a); }
static Node *chain_expm1(Scope *s, Chain d) { return bz_mul_no_nan(s, d.t, bz_exp(s, d.a)); }
FUNCTION(expm1);

static V el_log(Args x) { return v_log(x.a); }
static Node *chain_log(Scope *s, Chain d) { return bz_div(s, d.t, d.a); }
FUNCTION(log);

static Node *chain_scaled_log(Scope *s, Chain d, double scale) {
  d = bz_widened(s, d);
  return bz_div(s, bz_times(s, d.t, scale), d.a);
}

static V el_log2(Args x) { return v_log2(x.a); }
static Node *chain_log2(Scope *s, Chain d) { return chain_scaled_log(s, d, M_LOG2E); }
FUNCTION(log2);

static V el_log10(Args x) { return v_log10(x.a); }
static Node *chain_log10(Scope *s, Chain d) { return chain_scaled_log(s, d, M_LOG10E); }
FUNCTION(log10);

static V el_log1p(Args x) { return v_log1p(x.a); }
static Node *chain_log1p(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_div(s, d.t, bz_plus(s, d.a, 1));
}
FUNCTION(log1p);

static V el_sigmoid(Args x) {
  V one = v_const(x.a, 1);
  V e = v_exp(v_neg(v_abs(x.a))); /* At most 1, so neither tail overflows. */
  V numerator = v_select(v_less(x.a, v_const(x.a, 0)), e, one);
  return v_div(numerator, v_add(one, e));
}
static Node *chain_sigmoid(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_mul(s, d.t, bz_sigmoid_slope(s, d.a));
}
FUNCTION(sigmoid);

static V el_logaddexp(Args x) {
  V gap = v_abs(v_sub(x.a, x.b));
  gap = v_zero_where(v_equal(x.a, x.b), gap); /* Equal infinities would give NaN. */
  V rise = v_log1p(v_exp(v_neg(gap)));
  return v_add(v_binary(IR_MAX, x.a, x.b), rise);
}
static Node *chain_logaddexp(Scope *s, Chain d) {
  d = bz_widened(s, d);
  Node *gap = d.arg == 0 ? bz_sub(s, d.a, d.b) : bz_sub(s, d.b, d.a);
  Node *equal_infinities = bz_logical_and(s, bz_equal(s, d.a, d.b), bz_not_equal(s, gap, gap));
  return bz_mul(s, d.t, bz_sigmoid(s, bz_where(s, equal_infinities, bz_constant(s, d, 0), gap)));
}
FUNCTION(logaddexp);

/* ---- Error functions ---- */

static V el_erf(Args x) { return v_erf(x.a); }
static Node *chain_erf(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_mul(s, d.t, bz_erf_slope(s, d.a));
}
REAL_FUNCTION(erf);

static V el_erfc(Args x) { return v_erfc(x.a); }
static Node *chain_erfc(Scope *s, Chain d) { return bz_neg(s, chain_erf(s, d)); }
REAL_FUNCTION(erfc);

static V el_erfinv(Args x) { return v_erfinv(x.a); }
static Node *chain_erfinv(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_mul(s, d.t, bz_times(s, bz_exp(s, bz_square(s, d.y)), 1 / M_2_SQRTPI));
}
REAL_FUNCTION(erfinv);

/* ---- The gamma function's logarithm, and its derivatives ---- */

static V el_lgamma(Args x) { return v_lgamma(x.a); }
static Node *chain_lgamma(Scope *s, Chain d) { return bz_mul(s, d.t, bz_digamma(s, d.a)); }
REAL_FUNCTION(lgamma);

/* A constant order stays constant, so that the derivative can be a special case too. */
static Node *chain_polygamma(Scope *s, Chain d) {
  if (d.arg == 0) return NULL;
  Node *next = bz_is_constant(d.a) ? bz_constant(s, d, bz_read_double(d.a->data, d.a->dtype) + 1) : bz_plus(s, d.a, 1);
  return bz_mul(s, d.t, bz_polygamma(s, next, d.b));
}

static V el_digamma(Args x) { return v_digamma(x.b); }
static V el_trigamma(Args x) { return v_trigamma(x.b); }
static const Element low_orders[] = {
    {ELEMENT_PRIM("polygamma", el_digamma, COSTLY, bz_element_jvp, bz_element_vjp), .chain = chain_polygamma},
    {ELEMENT_PRIM("polygamma", el_trigamma, COSTLY, bz_element_jvp, bz_element_vjp), .chain = chain_polygamma},
};

static const Element *special_polygamma(Nodes inputs, Dtype dtype) {
  const Node *order = inputs.v[0];
  double value = bz_is_constant(order) ? bz_read_double(order->data, order->dtype) : NAN;
  return value == 0 || value == 1 ? &low_orders[(int)value] : NULL;
}

/* The order is truncated. */
static V el_polygamma(Args x) {
  V one = v_const(x.a, 1), digamma = v_digamma(x.b), trigamma = v_trigamma(x.b);
  V low_order = v_select(v_less(x.a, one), digamma, trigamma);
  V has_formula = v_less(v_neg(one), x.a);
  has_formula = v_and(has_formula, v_less(x.a, v_const(x.a, 2)));
  return v_call2_where(v_not(has_formula), MATH_polygamma, x.a, x.b, low_order);
}
ELEMENT(polygamma, COSTLY, .promote = TO_FLOAT, .chain = chain_polygamma, .special_case = special_polygamma);

/* ---- Circular functions ---- */

static V el_sin(Args x) { return v_sin(x.a); }
static Node *chain_sin(Scope *s, Chain d) { return bz_mul(s, d.t, bz_cos(s, d.a)); }
FUNCTION(sin);

static V el_cos(Args x) { return v_cos(x.a); }
static Node *chain_cos(Scope *s, Chain d) { return bz_mul(s, d.t, bz_neg(s, bz_sin(s, d.a))); }
FUNCTION(cos);

static V el_tan(Args x) { return v_tan(x.a); }
static Node *chain_tan(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_mul(s, d.t, bz_plus(s, bz_square(s, d.y), 1));
}
FUNCTION(tan);

static V el_arcsin(Args x) { return v_asin(x.a); }
static Node *chain_arcsin(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_mul(s, d.t, bz_rsqrt(s, one_minus_square(s, d.a)));
}
FUNCTION(arcsin);

static V el_arccos(Args x) { return v_acos(x.a); }
static Node *chain_arccos(Scope *s, Chain d) { return bz_neg(s, chain_arcsin(s, d)); }
FUNCTION(arccos);

static V el_arctan(Args x) { return v_atan(x.a); }
static Node *chain_arctan(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_mul(s, d.t, bz_square(s, bz_hypot_slope(s, bz_constant(s, d, 1), d.a)));
}
FUNCTION(arctan);

static V el_arctan2(Args x) { return v_atan2(x.a, x.b); }
static Node *chain_arctan2(Scope *s, Chain d) {
  d = bz_widened(s, d);
  Node *along = d.arg == 0 ? bz_hypot_slope(s, d.b, d.a) : bz_neg(s, bz_hypot_slope(s, d.a, d.b));
  return bz_div(s, bz_mul(s, d.t, along), bz_hypot(s, d.a, d.b));
}
REAL_FUNCTION(arctan2);

static V el_hypot(Args x) { return v_hypot(x.a, x.b); }
static Node *chain_hypot(Scope *s, Chain d) {
  return bz_mul(s, d.t, d.arg == 0 ? bz_hypot_slope(s, d.a, d.b) : bz_hypot_slope(s, d.b, d.a));
}
REAL_FUNCTION(hypot);

/* ---- Hyperbolic functions ---- */

static V el_sinh(Args x) { return v_sinh(x.a); }
static Node *chain_sinh(Scope *s, Chain d) { return bz_mul_no_nan(s, d.t, bz_cosh(s, d.a)); }
FUNCTION(sinh);

static V el_cosh(Args x) { return v_cosh(x.a); }
static Node *chain_cosh(Scope *s, Chain d) { return bz_mul_no_nan(s, d.t, bz_sinh(s, d.a)); }
FUNCTION(cosh);

static V el_tanh(Args x) { return v_tanh(x.a); }
static Node *chain_tanh(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_mul(s, d.t, bz_times(s, bz_sigmoid_slope(s, bz_times(s, d.a, 2)), 4));
}
FUNCTION(tanh);

static V el_arcsinh(Args x) { return v_asinh(x.a); }
static Node *chain_arcsinh(Scope *s, Chain d) { return bz_mul(s, d.t, bz_hypot_slope(s, bz_constant(s, d, 1), d.a)); }
FUNCTION(arcsinh);

static V el_arccosh(Args x) { return v_acosh(x.a); }
static Node *chain_arccosh(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_mul(s, d.t, bz_mul(s, bz_rsqrt(s, bz_plus(s, d.a, -1)), bz_rsqrt(s, bz_plus(s, d.a, 1))));
}
FUNCTION(arccosh);

static V el_arctanh(Args x) { return v_atanh(x.a); }
static Node *chain_arctanh(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_div(s, d.t, one_minus_square(s, d.a));
}
FUNCTION(arctanh);

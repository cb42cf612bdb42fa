/* Element ops that derivative rules are made of. Composed from other ops, these would cancel, or meet 0 times infinity,
 * in their values or in their own derivatives. */
#include "kernel/maths/maths.h"
#include "prims/element/element.h"

#include <float.h>

/* e / (1 + e)^2, with e = exp(-|x|). In a loop that has the sigmoid too, the two share e. */
static V el_sigmoid_slope(Args x) {
  V e = v_exp(v_neg(v_abs(x.a))), sum = v_add(v_const(e, 1), e);
  return v_div(e, v_mul(sum, sum));
}
/* The usual factor, 1 - 2 sigmoid(x), cancels near 0. */
static Node *chain_sigmoid_slope(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_mul(s, d.t, bz_mul(s, d.y, bz_tanh(s, bz_mul(s, d.a, bz_constant(s, d, -0.5)))));
}
ELEMENT(sigmoid_slope, COSTLY, .promote = TO_FLOAT, .chain = chain_sigmoid_slope);

/* 2 exp(-x^2) / sqrt(pi) */
static V el_erf_slope(Args x) { return v_mul(v_exp(v_neg(v_mul(x.a, x.a))), v_const(x.a, M_2_SQRTPI)); }
static Node *chain_erf_slope(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_mul(s, d.t, bz_mul_no_nan(s, d.y, bz_mul(s, d.a, bz_constant(s, d, -2))));
}
ELEMENT(erf_slope, COSTLY, .promote = TO_FLOAT, .chain = chain_erf_slope);

/* a / hypot(a, b), and 0 at the origin, like the slope of abs. It comes from the ratio of the smaller magnitude to the
 * larger, which holds even where hypot is infinite or subnormal. */
static V el_hypot_slope(Args x) {
  V one = v_const(x.a, 1), a = v_abs(x.a), b = v_abs(x.b);
  V first = a.id < b.id ? a : b, second = a.id < b.id ? b : a; /* So that both slopes of one hypot share the root. */
  V ratio = v_div(v_binary(IR_MINIMUM, first, second), v_binary(IR_MAXIMUM, first, second));
  ratio = v_select(v_equal(first, second), one, ratio);
  V side = v_zero_where(v_equal(a, v_const(a, 0)), v_select(v_less(a, b), ratio, one));
  return v_div(v_or(side, v_sign_bit(x.a)), v_unary(IR_SQRT, v_fma(ratio, ratio, one)));
}
static Node *chain_hypot_slope(Scope *s, Chain d) {
  d = bz_widened(s, d);
  Node *other = bz_hypot_slope(s, d.b, d.a), *radius = bz_hypot(s, d.a, d.b);
  radius = bz_where(s, bz_is_zero(s, radius), bz_constant(s, d, 1), radius);
  return bz_mul(s, d.t, bz_mul(s, d.arg == 0 ? other : bz_neg(s, d.y), bz_div(s, other, radius)));
}
ELEMENT(hypot_slope, COSTLY, .promote = TO_FLOAT, .chain = chain_hypot_slope);

/* a b, or a itself where a is 0. It is for a factor b that is finite in theory but may have overflowed, as the slope of
 * exp may in the branch of a `where` that is not taken. It is not for a true pole, where the product must stay NaN. */
static V el_mul_no_nan(Args x) { return v_select(v_equal(x.a, v_const(x.a, 0)), x.a, v_mul(x.a, x.b)); }
static Node *chain_mul_no_nan(Scope *s, Chain d) {
  return d.arg == 0 ? bz_mul_no_nan(s, d.t, d.b) : bz_mul_no_nan(s, d.a, d.t);
}
ELEMENT(mul_no_nan, 2 * CHEAP, .promote = TO_FLOAT, .chain = chain_mul_no_nan);

/* Chooses between two computations of one number: a if that is finite, and otherwise b 2^32, clamped to be finite if b
 * is. The derivative is that of a, so b costs a backward pass nothing. */
static V el_finite_or(Args x) {
  V largest = v_const(x.a, x.a.type == LANE_F64 ? DBL_MAX : FLT_MAX), scaled = v_mul(x.b, v_const(x.b, 0x1p32));
  V clamped = v_binary(IR_MINIMUM, v_binary(IR_MAXIMUM, scaled, v_neg(largest)), largest);
  return v_select(v_less_equal(v_abs(x.a), largest), x.a, v_select(v_less_equal(v_abs(x.b), largest), clamped, x.b));
}
static Node *chain_finite_or(Scope *s, Chain d) { return d.arg == 0 ? d.t : NULL; }
ELEMENT(finite_or, 8 * CHEAP, .promote = TO_FLOAT, .chain = chain_finite_or);

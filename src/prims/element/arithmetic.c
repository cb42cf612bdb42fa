/* Element ops of arithmetic and rounding. */
#include "kernel/maths/division.h"
#include "prims/element/element.h"

static Node *chain_one(Scope *s, Chain d) { return d.t; }

/* ---- Of one operand ---- */

static V el_neg(Args x) { return v_neg(x.a); }
static Node *chain_neg(Scope *s, Chain d) { return bz_neg(s, d.t); }
ELEMENT(neg, CHEAP, .promote = NO_BOOL, .chain = chain_neg, .on_complex = bz_complex_neg);

static V el_abs(Args x) { return v_abs(x.a); }
static Node *chain_abs(Scope *s, Chain d) { return bz_mul(s, d.t, bz_sign(s, d.a)); }
ELEMENT(abs, CHEAP, .chain = chain_abs, .on_complex = bz_complex_abs);

/* 0 for NaN, as in MLX. */
static V el_sign(Args x) {
  V zero = v_const(x.a, 0);
  V positive = v_select(v_less(zero, x.a), v_const(x.a, 1), zero);
  return v_select(v_less(x.a, zero), v_const(x.a, -1), positive);
}
ELEMENT(sign, 4 * CHEAP, .on_complex = bz_complex_sign);

static V el_square(Args x) { return v_mul(x.a, x.a); }
static Node *chain_square(Scope *s, Chain d) { return bz_mul(s, d.t, bz_add(s, d.a, d.a)); }
ELEMENT(square, CHEAP, .chain = chain_square, .on_complex = bz_complex_square);

static V el_floor(Args x) { return v_is_float(x.a) ? v_unary(IR_FLOOR, x.a) : x.a; }
ELEMENT(floor, CHEAP, .promote = ANY_TYPE);

static V el_ceil(Args x) { return v_is_float(x.a) ? v_unary(IR_CEIL, x.a) : x.a; }
ELEMENT(ceil, CHEAP, .promote = ANY_TYPE);

static V el_rint(Args x) { return v_is_float(x.a) ? v_unary(IR_RINT, x.a) : x.a; }
ELEMENT(rint, CHEAP, .on_complex = bz_complex_rint);

static V el_sqrt(Args x) { return v_unary(IR_SQRT, x.a); }
static Node *chain_sqrt(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_div(s, d.t, bz_add(s, d.y, d.y));
}
ELEMENT(sqrt, COSTLY, .promote = TO_FLOAT, .chain = chain_sqrt, .on_complex = bz_complex_sqrt);

static V el_rsqrt(Args x) { return v_div(v_const(x.a, 1), el_sqrt(x)); }
/* t y is computed first, as in chain_div. */
static Node *chain_rsqrt(Scope *s, Chain d) {
  d = bz_widened(s, d);
  return bz_div(s, bz_mul(s, d.t, bz_mul(s, d.y, bz_constant(s, d, -0.5))), d.a);
}
ELEMENT(rsqrt, COSTLY, .promote = TO_FLOAT, .chain = chain_rsqrt, .on_complex = bz_complex_rsqrt);

/* ---- Of two ---- */

static V el_add(Args x) { return v_add(x.a, x.b); }
ELEMENT(add, CHEAP, .chain = chain_one, .on_complex = bz_complex_add);

static V el_sub(Args x) { return v_sub(x.a, x.b); }
static Node *chain_sub(Scope *s, Chain d) { return d.arg == 0 ? d.t : bz_neg(s, d.t); }
ELEMENT(sub, CHEAP, .chain = chain_sub, .on_complex = bz_complex_sub);

static V el_mul(Args x) { return v_mul(x.a, x.b); }
static Node *chain_mul(Scope *s, Chain d) { return bz_mul(s, d.t, d.arg == 0 ? d.b : d.a); }
ELEMENT(mul, CHEAP, .chain = chain_mul, .on_complex = bz_complex_mul);

static V el_div(Args x) { return v_div(x.a, x.b); }
/* t y is computed first: it is the change for a relative change of b, and stays in range where t / b or y / b may
 * not. */
static Node *chain_div(Scope *s, Chain d) {
  if (d.arg == 0) return bz_div(s, d.t, d.b);
  d = bz_widened(s, d);
  return bz_div(s, bz_mul(s, d.t, d.y), bz_neg(s, d.b));
}
/* A divisor that was broadcast divides the sum, and not each of its terms. */
static Node *div_vjp(Scope *s, const Site *at, Node *cotangent, int arg) {
  if (arg == 0) return bz_element_vjp(s, at, cotangent, arg);
  Chain d = bz_widened(s, bz_chain_at(at, cotangent, arg));
  Node *total = bz_sum_like(s, bz_mul(s, d.t, d.y), d.b);
  return bz_astype(s, bz_div(s, total, bz_neg(s, d.b)), at->out->dtype);
}
const Element bz_element_div = {ELEMENT_PRIM("div", el_div, COSTLY, bz_element_jvp, div_vjp), .promote = TO_FLOAT,
                                .chain = chain_div, .on_complex = bz_complex_div};

static V el_fmod(Args x) { return v_remainder(x.a, x.b, x.from, TOWARD_ZERO); }
/* Both remainders are a - n b, where the whole number n is a / b - y / b. */
static Node *chain_remainder(Scope *s, Chain d) {
  if (d.arg == 0) return d.t;
  d = bz_widened(s, d);
  Node *ratio = bz_div(s, d.a, d.b), *multiple = bz_rint(s, bz_sub(s, ratio, bz_div(s, d.y, d.b)));
  return bz_neg(s, bz_mul(s, d.t, bz_astype(s, multiple, d.y->dtype)));
}
ELEMENT(fmod, COSTLY, .chain = chain_remainder);

static V el_remainder(Args x) { return v_remainder(x.a, x.b, x.from, DOWNWARD); }
ELEMENT(remainder, COSTLY, .chain = chain_remainder);

static V el_quotient(Args x) { return v_quotient(x.a, x.b, x.from, TOWARD_ZERO); }
ELEMENT(quotient, COSTLY, .promote = ANY_TYPE);

static V el_floor_quotient(Args x) { return v_quotient(x.a, x.b, x.from, DOWNWARD); }
ELEMENT(floor_quotient, COSTLY, .promote = ANY_TYPE);

/* At a tie the second operand takes the whole derivative, as in MLX. */
static Node *chain_choice(Scope *s, Chain d, Node *first_wins) {
  return bz_zero_unless(s, d.arg == 0 ? first_wins : bz_logical_not(s, first_wins), d.t);
}

static V el_maximum(Args x) { return v_binary(IR_MAXIMUM, x.a, x.b); }
static Node *chain_maximum(Scope *s, Chain d) { return chain_choice(s, d, bz_greater(s, d.a, d.b)); }
ELEMENT(maximum, 2 * CHEAP, .chain = chain_maximum, .on_complex = bz_complex_maximum);

static V el_minimum(Args x) { return v_binary(IR_MINIMUM, x.a, x.b); }
static Node *chain_minimum(Scope *s, Chain d) { return chain_choice(s, d, bz_less(s, d.a, d.b)); }
ELEMENT(minimum, 2 * CHEAP, .chain = chain_minimum, .on_complex = bz_complex_minimum);

static V el_copysign(Args x) {
  V magnitude = v_abs(x.a);
  return v_or(magnitude, v_sign_bit(x.b));
}
static Node *chain_copysign(Scope *s, Chain d) {
  if (d.arg == 1) return NULL;
  Node *one = bz_constant(s, d, 1);
  return bz_mul(s, d.t, bz_mul(s, bz_copysign(s, one, d.a), bz_copysign(s, one, d.b)));
}
ELEMENT(copysign, 2 * CHEAP, .promote = TO_FLOAT, .chain = chain_copysign);

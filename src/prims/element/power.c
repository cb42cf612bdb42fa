/* The power op. With a constant exponent it becomes a special case, which has the same name, operands and results, and
 * costs less. */
#include "kernel/maths/maths.h"
#include "prims/element/element.h"

typedef struct {
  Element element;
  int halves; /* Twice the exponent. */
} CommonPower;

/* y log a. Where y is 0 so is the slope, even if a is 0 or infinite, so a is replaced there. */
static Node *chain_exponent(Scope *s, Chain d) {
  Node *zeroth_of_zero = bz_logical_and(s, bz_is_zero(s, d.a), bz_is_zero(s, d.b));
  Node *positive = bz_less_equal(s, bz_constant(s, d, 0), d.a);
  Node *flat = bz_logical_or(s, zeroth_of_zero, bz_logical_and(s, positive, bz_is_zero(s, d.y)));
  return bz_mul(s, d.t, bz_mul(s, d.y, bz_log(s, bz_where(s, flat, bz_constant(s, d, 1), d.a))));
}

/* b a^(b - 1). Where b is 0 and 1 / a is infinite, the lower exponent is replaced, so that the product is 0. */
static Node *chain_power(Scope *s, Chain d) {
  d = bz_widened(s, d);
  if (d.arg == 1) return chain_exponent(s, d);
  Node *one = bz_constant(s, d, 1);
  Node *tiny = bz_less_equal(s, bz_abs(s, d.a), bz_constant(s, d, d.a->dtype == BZ_F64 ? 0x1p-1024 : 0x1p-128));
  Node *flat = bz_logical_and(s, tiny, bz_is_zero(s, d.b));
  Node *lower = bz_power(s, d.a, bz_where(s, flat, one, bz_sub(s, d.b, one)));
  return bz_mul(s, d.t, bz_mul(s, d.b, lower));
}

/* The same rule with the lower exponent worked out now, so that it is a special case too. An exponent above 1 has no
 * pole, so an infinite slope is an overflow. */
static Node *chain_constant(Scope *s, Chain d, double exponent) {
  if (d.arg == 1 || exponent == 0) return chain_power(s, d);
  d = bz_widened(s, d);
  Node *slope = bz_mul(s, d.b, bz_power(s, d.a, bz_constant(s, d, exponent - 1)));
  return exponent > 1 && bz_is_float(slope->dtype) ? bz_mul_no_nan(s, d.t, slope) : bz_mul(s, d.t, slope);
}

static Node *chain_common(Scope *s, Chain d) {
  return chain_constant(s, d, ((const CommonPower *)d.y->prim)->halves / 2.0);
}

static Node *chain_uncommon(Scope *s, Chain d) {
  return bz_is_constant(d.b) ? chain_constant(s, d, bz_read_double(d.b->data, d.b->dtype)) : chain_power(s, d);
}

#define SPECIAL_CASE(body, cost, rule) \
  { ELEMENT_PRIM("power", body, cost, bz_element_jvp, bz_element_vjp), .chain = (rule) }

static V el_uncommon(Args x) { return v_uncommon_power(x.a, x.b); }
static const Element uncommon_power = SPECIAL_CASE(el_uncommon, 4 * COSTLY, chain_uncommon);

#define BODY(name, halves) \
  static V el_##name(Args x) { return v_common_power(x.a, halves); }
BZ_COMMON_POWERS(BODY)

/* Negative exponents divide, and odd numbers of halves take a root. */
#define COST(halves) ((halves) < 0 || (halves) % 2 ? COSTLY : (halves) > 4 ? 8 * CHEAP : CHEAP)
#define ROW(name, halves) {SPECIAL_CASE(el_##name, COST(halves), chain_common), halves},
static const CommonPower common_powers[] = {BZ_COMMON_POWERS(ROW)};

static const Element *special_power(Nodes inputs, Dtype dtype) {
  const Node *exponent = inputs.v[1];
  if (dtype == BZ_BOOL || !bz_is_constant(exponent)) return NULL;
  double halves = 2 * bz_read_double(exponent->data, exponent->dtype);
  for (size_t i = 0; i < COUNT(common_powers); i++)
    if (common_powers[i].halves == halves && (halves >= 0 || bz_is_inexact(dtype))) return &common_powers[i].element;
  return bz_is_inexact(dtype) ? &uncommon_power : NULL;
}

static V el_power(Args x) { return v_power(x.a, x.b); }
ELEMENT(power, 6 * COSTLY, .chain = chain_power, .on_complex = bz_complex_power, .special_case = special_power);

/* Conversions between float32 and the codes of E4M3, E2M1 and E8M0. None has a derivative. */
#include "prims/element/element.h"
#include "prims/model.h"

static V from_minifloat(V code, unsigned bits, unsigned fraction, unsigned bias) {
  V magnitude = v_as(v_and(code, v_int(code, (1u << (bits - 1)) - 1)), LANE_I32);
  V normal = v_as(v_add(v_shl(magnitude, 23 - fraction), v_int(magnitude, (127 - bias) << 23)), LANE_F32);
  V subnormal = v_mul(v_convert(magnitude, LANE_F32), v_const(normal, 1.0 / (1 << (bias - 1 + fraction))));
  V value = v_select(v_less(magnitude, v_int(magnitude, 1u << fraction)), subnormal, normal);
  return v_or(value, v_as(v_shl(v_shr(code, bits - 1), 31), LANE_F32));
}

static V el_from_e4m3(Args x) { return from_minifloat(x.a, 8, 3, 7); }
static V el_from_e2m1(Args x) { return from_minifloat(x.a, 4, 1, 1); }

static V el_from_e8m0(Args x) {
  V power = v_as(v_shl(x.a, 23), LANE_F32);
  return v_select(v_equal(x.a, v_int(x.a, 0)), v_const(power, 0x1p-127), power);
}

/* Ties go to even. Whatever is too large, NaN too, becomes 448. */
static V el_to_e4m3(Args x) {
  V size = v_binary(IR_MIN, v_abs(x.a), v_const(x.a, 448)), bits = v_as(size, LANE_U32);
  V rounded = v_add(v_add(bits, v_int(bits, 0x7ffff)), v_and(v_shr(bits, 20), v_int(bits, 1)));
  V normal = v_sub(v_shr(rounded, 20), v_int(bits, 120 << 3));
  V subnormal = v_as(v_convert(v_unary(IR_RINT, v_mul(size, v_const(size, 512))), LANE_I32), LANE_U32);
  return v_or(v_select(v_less(size, v_const(size, 0x1p-6)), subnormal, normal),
              v_shr(v_as(v_sign_bit(x.a), LANE_U32), 24));
}

/* If `even`, ties go to even and a negative zero is kept. Otherwise ties go towards zero, and no zero is negative. */
static V to_e2m1(V x, bool even) {
  static const double midpoints[] = {0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5};
  V code = v_bits(x.ir, LANE_U32, 0);
  for (size_t i = 0; i < COUNT(midpoints); i++)
    code = v_select(v_compare(even && i % 2 ? IR_LE : IR_LT, v_const(x, midpoints[i]), v_abs(x)), v_int(code, i + 1),
                    code);
  return v_select(v_less(x, v_const(x, even ? 0 : -midpoints[0])), v_or(code, v_int(code, 8)), code);
}

static V el_to_e2m1(Args x) { return to_e2m1(x.a, false); }
static V el_to_even_e2m1(Args x) { return to_e2m1(x.a, true); }

#define CONVERSION(name, from, to)                                                        \
  static const Prim prim_##name = ELEMENT_PRIM(#name, el_##name, COSTLY / 2, NULL, NULL); \
  REGISTER_PLAIN(prim_##name, bz_##name(s, x[0]), 1, .no_derivative = true);              \
  Node *bz_##name(Scope *s, Node *x) { return bz_node(s, &prim_##name, to, NODES(bz_astype(s, x, from)), NO_BYTES); }

CONVERSION(to_e4m3, BZ_F32, BZ_U8)
CONVERSION(to_e2m1, BZ_F32, BZ_U8)
CONVERSION(to_even_e2m1, BZ_F32, BZ_U8)
CONVERSION(from_e4m3, BZ_U8, BZ_F32)
CONVERSION(from_e2m1, BZ_U8, BZ_F32)
CONVERSION(from_e8m0, BZ_U8, BZ_F32)

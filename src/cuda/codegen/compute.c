#include "cuda/codegen/compute.h"

#include "kernel/maths/maths.h"

static const char *const types[LANE_COUNT] = {"s32", "u32", "f32", "s64", "u64", "f64"};

static int width_of(Lane t) { return 8 * bz_lane_size(t); }

/* Instructions whose opcode ends in the lane's type, or only in its width. */
#define TYPED(p, t, opcode, ...) OP(p, ptx_kind_of(t), NAMED("%s.%s", opcode, types[t]), __VA_ARGS__)
#define SIZED(p, t, opcode, ...) OP(p, ptx_kind_of(t), NAMED("%s.b%d", opcode, width_of(t)), __VA_ARGS__)

static Reg test(Ptx *p, Lane t, const char *how, Reg a, Reg b) {
  return OP(p, PRED, NAMED("setp.%s.%s", how, types[t]), a, b);
}

static Reg choose(Ptx *p, Lane t, Reg condition, Reg a, Reg b) { return SIZED(p, t, "selp", a, b, condition); }

static Reg real(Lane t, double value) {
  uint64_t bits = 0;
  bz_write_double(&bits, t == LANE_F32 ? BZ_F32 : BZ_F64, value);
  return ptx_format(t == LANE_F32 ? "0f%08llX" : "0d%016llX", (unsigned long long)bits);
}

/* ---- Integers ---- */

static Reg integer_power(Ptx *p, Lane t, Reg a, Reg b) {
  Lane bits = bz_lane_bits(t);
  Reg result = SIZED(p, t, "mov", ptx_imm(1)), base = SIZED(p, t, "mov", a), left = SIZED(p, t, "mov", b);
  Reg top = ptx_label(p);
  ptx_place_label(p, top);
  Reg is_even = test(p, t, "eq", SIZED(p, t, "and", left, ptx_imm(1)), ptx_imm(0));
  DO(p, NAMED("mul.lo.%s", types[t]), result, result, choose(p, t, is_even, ptx_imm(1), base));
  DO(p, NAMED("mul.lo.%s", types[t]), base, base, base);
  DO(p, NAMED("shr.%s", types[bits]), left, left, ptx_imm(1));
  ptx_jump_if(p, test(p, t, "ne", left, ptx_imm(0)), top);
  if (!bz_lane_is_signed(t)) return result;
  Reg is_unit = test(p, t, "eq", TYPED(p, t, "abs", a), ptx_imm(1)), is_inverse = test(p, t, "lt", b, ptx_imm(0));
  return choose(p, t, is_inverse, choose(p, t, is_unit, result, ptx_imm(0)), result);
}

/* The hardware takes a 32-bit count, and treats a count beyond the width as the IR does. */
static Reg shift(Ptx *p, MicroOp op, Lane t, Reg a, Reg b) {
  if (width_of(t) == 64) b = ptx_low_word(p, OP(p, B64, "min.u64", b, ptx_imm(64)));
  return op == IR_SHL ? SIZED(p, t, "shl", a, b) : TYPED(p, t, "shr", a, b);
}

/* ---- Floats ---- */

/* Reduces `rest` modulo `divisor` by binary long division, in which every step is exact. */
static void reduce_by_multiples(Ptx *p, Lane t, Reg rest, Reg divisor) {
  Reg multiple = SIZED(p, t, "mov", divisor), rise = ptx_label(p), fall = ptx_label(p);
  ptx_place_label(p, rise);
  Reg doubled = TYPED(p, t, "add.rn", multiple, multiple), fits = test(p, t, "le", doubled, rest);
  DO(p, NAMED("selp.b%d", width_of(t)), multiple, doubled, multiple, fits);
  ptx_jump_if(p, fits, rise);
  ptx_place_label(p, fall);
  Reg less = TYPED(p, t, "sub.rn", rest, multiple);
  DO(p, NAMED("selp.b%d", width_of(t)), rest, less, rest, test(p, t, "le", multiple, rest));
  DO(p, NAMED("mul.rn.%s", types[t]), multiple, multiple, real(t, 0.5));
  ptx_jump_if(p, test(p, t, "le", divisor, rest), fall);
}

static Reg float_remainder(Ptx *p, Lane t, Reg a, Reg b) {
  Reg size = TYPED(p, t, "abs", a), divisor = TYPED(p, t, "abs", b),
      is_finite = test(p, t, "lt", size, real(t, INFINITY));
  Reg is_defined = OP(p, PRED, "and.pred", is_finite, test(p, t, "gt", divisor, real(t, 0)));
  Reg rest = TYPED(p, t, "selp", size, real(t, NAN), is_defined), end = ptx_if(p, test(p, t, "le", divisor, rest));
  reduce_by_multiples(p, t, rest, divisor);
  ptx_end_if(p, end);
  return TYPED(p, t, "copysign", a, rest);
}

/* Floats compare and select, since the hardware's min and max order -0 below 0 and the IR does not. */
static Reg extreme(Ptx *p, MicroOp op, Lane t, Reg a, Reg b) {
  bool is_least = op == IR_MIN || op == IR_MINIMUM;
  if (!bz_lane_is_float(t)) return TYPED(p, t, is_least ? "min" : "max", a, b);
  Reg wins = test(p, t, is_least ? "lt" : "gt", a, b);
  if (op == IR_MINIMUM || op == IR_MAXIMUM) wins = OP(p, PRED, "or.pred", wins, test(p, t, "nan", a, a));
  return choose(p, t, wins, a, b);
}

/* ---- Conversions ---- */

static Reg cast(Ptx *p, const char *rounding, Lane to, Lane from, Reg a) {
  return OP(p, ptx_kind_of(to), NAMED("cvt%s.%s.%s", rounding, types[to], types[from]), a);
}

/* The IR wants the lowest integer for values out of range. The hardware saturates, which is right only below the
 * range. */
static Reg truncate_float(Ptx *p, Lane to, Lane from, Reg a) {
  Lane with_sign = width_of(to) == 64 ? LANE_I64 : LANE_I32;
  Reg fits = test(p, from, "lt", a, real(from, width_of(to) == 64 ? 0x1p63 : 0x1p31));
  Reg beyond = ptx_format(width_of(to) == 64 ? "0x8000000000000000" : "0x80000000");
  if (to == LANE_U64) {
    Reg fits_unsigned = test(p, from, "lt", a, real(from, 0x1p64));
    beyond = choose(p, to, fits_unsigned, cast(p, ".rzi", to, from, a), beyond);
  }
  return choose(p, to, fits, cast(p, ".rzi", with_sign, from, a), beyond);
}

static Reg convert(Ptx *p, Lane to, Lane from, Reg a) {
  if (bz_lane_is_float(to)) return cast(p, from == LANE_F32 ? "" : ".rn", to, from, a);
  return bz_lane_is_float(from) ? truncate_float(p, to, from, a) : cast(p, "", to, from, a);
}

static Reg round_to_bfloat(Ptx *p, Reg a) {
  return OP(p, B32, "cvt.rn.bf16x2.f32", a, real(LANE_F32, 0)); /* The first operand goes in the upper half. */
}

/* ---- Calls ---- */

/* Writes v_of_huge_angle inline. The IR's first instruction is a placeholder for `a`. */
static Reg expand_huge_angle(Ptx *p, MathFunction function, Reg a) {
  Ir ir = bz_ir(p->arena);
  V x = v_add_inst(&ir, (Inst){IR_LOAD, LANE_F32, LANE_F32, {NO_VALUE, NO_VALUE, NO_VALUE}, .width = 4});
  V y = v_of_huge_angle(function, x);
  PtxValue *values = ARENA_NEW(p->arena, PtxValue, ir.code.n);
  values[0].bits = a;
  for (int i = 1; i < ir.code.n; i++) {
    const int *in = ir.code.v[i].in;
    values[i] = ptx_compute(p, &ir.code.v[i],
                            (PtxValue[]){values[MAX(in[0], 0)], values[MAX(in[1], 0)], values[MAX(in[2], 0)]});
  }
  return values[y.id].bits;
}

static Reg call(Ptx *p, const Inst *inst, const PtxValue in[3]) {
  Lane t = inst->type;
  bool is_angle = t == LANE_F32 && (inst->function == MATH_sin || inst->function == MATH_cos);
  if (!is_angle && inst->function != MATH_fmod) {
    bz_unsupported(p->builder, "it calls a function that only the CPU's library has");
    return in[0].bits;
  }
  Reg result = SIZED(p, t, "mov", ptx_imm(0)), end = ptx_if(p, test(p, bz_lane_bits(t), "ne", in[2].bits, ptx_imm(0)));
  Reg value =
      is_angle ? expand_huge_angle(p, inst->function, in[0].bits) : float_remainder(p, t, in[0].bits, in[1].bits);
  DO(p, NAMED("mov.b%d", width_of(t)), result, value);
  ptx_end_if(p, end);
  return result;
}

/* ---- The ops ---- */

/* An explicit rounding mode keeps the driver from contracting a product and a sum into an FMA. */
Reg ptx_combine(Ptx *p, MicroOp op, Lane t, Reg a, Reg b) {
  bool floats = bz_lane_is_float(t);
  switch (op) {
  case IR_ADD: return TYPED(p, t, floats ? "add.rn" : "add", a, b);
  case IR_SUB: return TYPED(p, t, floats ? "sub.rn" : "sub", a, b);
  case IR_MUL: return TYPED(p, t, floats ? "mul.rn" : "mul.lo", a, b);
  case IR_DIV: return TYPED(p, t, "div.rn", a, b);
  case IR_POW: return integer_power(p, t, a, b);
  case IR_AND: return SIZED(p, t, "and", a, b);
  case IR_OR: return SIZED(p, t, "or", a, b);
  case IR_XOR: return SIZED(p, t, "xor", a, b);
  case IR_ANDNOT: return SIZED(p, t, "and", SIZED(p, t, "not", a), b);
  case IR_SHL:
  case IR_SHR: return shift(p, op, t, a, b);
  default: return extreme(p, op, t, a, b);
  }
}

Reg ptx_combine_pairs(Ptx *p, MicroOp op, Reg a, Reg b) {
  const char *fma = "fma.rn.bf16x2", *one = "0x3f803f80", *minus_one = "0xbf80bf80", *minus_zero = "0x80008000";
  Reg constant = OP(p, B32, "mov.b32", ptx_format("%s", op == IR_MUL ? minus_zero : op == IR_ADD ? one : minus_one));
  return op == IR_MUL ? OP(p, B32, fma, a, b, constant) : OP(p, B32, fma, b, constant, a);
}

static Reg select_bits(Ptx *p, Lane t, const PtxValue in[3]) {
  if (ptx_exists(in[0].truth)) return choose(p, t, in[0].truth, in[1].bits, in[2].bits);
  Reg chosen = ptx_combine(p, IR_AND, t, in[0].bits, in[1].bits);
  return ptx_combine(p, IR_OR, t, chosen, ptx_combine(p, IR_ANDNOT, t, in[0].bits, in[2].bits));
}

static Reg compute_bits(Ptx *p, const Inst *inst, const PtxValue in[3]) {
  Lane t = inst->type;
  Reg a = in[0].bits;
  switch (inst->op) {
  case IR_CONST: return SIZED(p, t, "mov", ptx_format("0x%llx", (unsigned long long)inst->bits));
  case IR_FMA: return TYPED(p, t, "fma.rn", a, in[1].bits, in[2].bits);
  case IR_SQRT: return TYPED(p, t, "sqrt.rn", a);
  case IR_FLOOR: return cast(p, ".rmi", t, t, a);
  case IR_CEIL: return cast(p, ".rpi", t, t, a);
  case IR_RINT: return cast(p, ".rni", t, t, a);
  case IR_SELECT: return select_bits(p, t, in);
  case IR_ANDNOT: return select_bits(p, t, (PtxValue[]){in[0], {.bits = ptx_imm(0)}, in[1]});
  case IR_CONVERT: return convert(p, inst->result, t, a);
  case IR_FROM_HALF: return OP(p, B32, "cvt.f32.f16", OP(p, B16, "cvt.u16.u32", a));
  case IR_TO_HALF: return OP(p, B32, "cvt.u32.u16", OP(p, B16, "cvt.rn.f16.f32", a));
  case IR_ROUND_BFLOAT: return round_to_bfloat(p, a);
  case IR_CALL: return call(p, inst, in);
  default: return ptx_combine(p, inst->op, t, a, in[1].bits);
  }
}

PtxValue ptx_compute(Ptx *p, const Inst *inst, const PtxValue in[3]) {
  static const char *const comparisons[IR_OP_COUNT] = {[IR_EQ] = "eq", [IR_LT] = "lt", [IR_LE] = "le"};
  if (!comparisons[inst->op]) return (PtxValue){.bits = compute_bits(p, inst, in)};
  Reg truth = test(p, inst->type, comparisons[inst->op], in[0].bits, in[1].bits);
  return (PtxValue){choose(p, inst->result, truth, ptx_imm(-1), ptx_imm(0)), .truth = truth};
}

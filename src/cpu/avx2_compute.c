/* The AVX2 target: arithmetic. Each sequence writes its result last, since that may be an operand. */
#include "cpu/avx2.h"

#define VXORPS OP_0F(NO_PREFIX, 0x57)
#define VPADDQ OP_0F(PREFIX_66, 0xD4)
#define VPMULUDQ OP_0F(PREFIX_66, 0xF4)
#define VPSHIFTQ OP_0F(PREFIX_66, 0x73)
#define VPERMD OP_38(0x36)
#define VCVTPH2PS OP_38(0x13)
#define VCVTPS2PH OP_3A(0x1D)

enum { SHIFT_RIGHT = 2, SHIFT_LEFT = 6 }; /* VPSHIFTQ's register field. */
enum { COMPARE_EQ = 0x00, COMPARE_UNORDERED = 0x03, COMPARE_LT = 0x11, COMPARE_LE = 0x12 };
enum { ROUND_NEAREST = 8, ROUND_DOWN = 9, ROUND_UP = 10 };

/* Ops that are one instruction with two sources. Rows are in the order of Lane; a map of 0 marks a gap. */
/* clang-format off */
#define PS(code) {NO_PREFIX, MAP_0F, code, 0}
#define P66(code) {PREFIX_66, MAP_0F, code, 0}
#define P38(code, w) {PREFIX_66, MAP_0F38, code, w}
#define NONE {0, 0, 0, 0}
#define BITWISE(code) {PS(code), PS(code), PS(code), PS(code), PS(code), PS(code)}
/* clang-format on */

static const Opcode binary[IR_OP_COUNT][LANE_COUNT] = {
    [IR_ADD] = {P66(0xFE), P66(0xFE), PS(0x58), P66(0xD4), P66(0xD4), P66(0x58)},
    [IR_SUB] = {P66(0xFA), P66(0xFA), PS(0x5C), P66(0xFB), P66(0xFB), P66(0x5C)},
    [IR_MUL] = {P38(0x40, 0), P38(0x40, 0), PS(0x59), NONE, NONE, P66(0x59)},
    [IR_DIV] = {NONE, NONE, PS(0x5E), NONE, NONE, P66(0x5E)},
    [IR_MIN] = {P38(0x39, 0), P38(0x3B, 0), PS(0x5D), NONE, NONE, P66(0x5D)},
    [IR_MAX] = {P38(0x3D, 0), P38(0x3F, 0), PS(0x5F), NONE, NONE, P66(0x5F)},
    [IR_MINIMUM] = {P38(0x39, 0), P38(0x3B, 0)},
    [IR_MAXIMUM] = {P38(0x3D, 0), P38(0x3F, 0)},
    [IR_AND] = BITWISE(0x54),
    [IR_ANDNOT] = BITWISE(0x55),
    [IR_OR] = BITWISE(0x56),
    [IR_XOR] = BITWISE(0x57),
    [IR_SHL] = {P38(0x47, 0), P38(0x47, 0), NONE, P38(0x47, 1), P38(0x47, 1), NONE},
    [IR_SHR] = {P38(0x46, 0), P38(0x45, 0), NONE, NONE, P38(0x45, 1), NONE},
    [IR_EQ] = {P66(0x76), P66(0x76), NONE, P38(0x29, 0), P38(0x29, 0), NONE},
};

static const Opcode conversions[LANE_COUNT][LANE_COUNT] = {
    [LANE_I32] = {[LANE_F32] = PS(0x5B),
                  [LANE_I64] = P38(0x25, 0),
                  [LANE_U64] = P38(0x25, 0),
                  [LANE_F64] = {PREFIX_F3, MAP_0F, 0xE6, 0}},
    [LANE_U32] = {[LANE_I64] = P38(0x35, 0), [LANE_U64] = P38(0x35, 0)},
    [LANE_F32] = {[LANE_I32] = {PREFIX_F3, MAP_0F, 0x5B, 0}, [LANE_F64] = PS(0x5A)},
    [LANE_F64] = {[LANE_I32] = P66(0xE6), [LANE_F32] = P66(0x5A)},
};

static bool is_truncation(const Inst *inst) {
  return !bz_lane_is_float(inst->type) && !bz_lane_is_float(inst->result) && bz_lane_size(inst->result) == 4;
}

bool avx2_can_compute(const Inst *inst) {
  switch (inst->op) {
  case IR_DIV:
  case IR_SHR: return binary[inst->op][inst->type].map;
  case IR_CONVERT: return conversions[inst->type][inst->result].map || is_truncation(inst);
  default: return inst->op != IR_REM && inst->op != IR_POW && inst->op != IR_CALL;
  }
}

/* One micro-op being written. */
typedef struct {
  Assembler *a;
  Lane type;
  bool full;
} Writer;

static void op3(Writer w, Opcode op, int to, int first, Rm second) {
  x86_vex(w.a, op, w.full, to, first, second, NO_IMMEDIATE);
}

static Opcode for_floats(Writer w, uint8_t code) { return OP_0F(w.type == LANE_F64 ? PREFIX_66 : NO_PREFIX, code); }

static void simple(Writer w, MicroOp op, int to, Loc x, Loc y) {
  bool commutes = op == IR_ADD || op == IR_MUL || op == IR_AND || op == IR_OR || op == IR_XOR;
  if (commutes && x.kind != IN_REGISTER)
    op3(w, binary[op][w.type], to, avx2_in_register(w.a, y, TEMP0), avx2_rm(x));
  else
    op3(w, binary[op][w.type], to, avx2_in_register(w.a, x, TEMP0), avx2_rm(y));
}

/* The mask is in a register, which is not TEMP1. */
static void blend(Writer w, int to, int mask, Loc chosen, Loc otherwise) {
  x86_vex(w.a, VBLENDVPS, w.full, to, avx2_in_register(w.a, otherwise, TEMP1), avx2_rm(chosen), mask << 4);
}

static void compare_floats(Writer w, int predicate, int to, Loc x, Loc y) {
  x86_vex(w.a, for_floats(w, 0xC2), w.full, to, avx2_in_register(w.a, x, TEMP0), avx2_rm(y), predicate);
}

/* Integers compare only as signed, so unsigned ones have their top bits flipped first. */
static void greater(Writer w, int to, Loc x, Loc y) {
  bool wide = bz_lane_size(w.type) == 8;
  Opcode vpcmpgt = wide ? OP_38(0x37) : OP_0F(PREFIX_66, 0x66);
  if (!bz_lane_is_signed(w.type)) {
    op3(w, VXORPS, TEMP0, avx2_in_register(w.a, x, TEMP0), wide ? TABLE(sign64) : TABLE(sign32));
    op3(w, VXORPS, TEMP1, avx2_in_register(w.a, y, TEMP1), wide ? TABLE(sign64) : TABLE(sign32));
    x = bz_register(TEMP0);
    y = bz_register(TEMP1);
  }
  op3(w, vpcmpgt, to, avx2_in_register(w.a, x, TEMP0), avx2_rm(y));
}

static void compare(Writer w, MicroOp op, int to, Loc x, Loc y) {
  if (bz_lane_is_float(w.type)) {
    compare_floats(w, op == IR_EQ ? COMPARE_EQ : op == IR_LT ? COMPARE_LT : COMPARE_LE, to, x, y);
  } else if (op == IR_LT) {
    greater(w, to, y, x);
  } else {
    greater(w, TEMP0, x, y);
    op3(w, VXORPS, to, TEMP0, TABLE(ones));
  }
}

static void extreme(Writer w, bool greatest, int to, Loc x, Loc y) {
  if (!bz_lane_is_float(w.type)) {
    greater(w, TEMP0, x, y);
    blend(w, to, TEMP0, greatest ? x : y, greatest ? y : x);
    return;
  }
  /* The instruction gives its second operand if either is NaN, which leaves only the first to check. */
  int first = avx2_in_register(w.a, x, TEMP0);
  op3(w, binary[greatest ? IR_MAX : IR_MIN][w.type], TEMP1, first, avx2_rm(y));
  compare_floats(w, COMPARE_UNORDERED, TEMP0, bz_register(first), bz_register(first));
  blend(w, to, TEMP0, x, bz_register(TEMP1));
}

/* The high half of x times the low half of y, into `to`. */
static void cross_product(Writer w, int to, Loc x, Loc y) {
  x86_vex(w.a, VPSHIFTQ, true, SHIFT_RIGHT, to, x86_register(avx2_in_register(w.a, x, to)), 32);
  op3(w, VPMULUDQ, to, to, avx2_rm(y));
}

static void multiply_64(Writer w, int to, Loc x, Loc y) {
  cross_product(w, TEMP0, x, y);
  cross_product(w, TEMP1, y, x);
  op3(w, VPADDQ, TEMP0, TEMP0, x86_register(TEMP1));
  x86_vex(w.a, VPSHIFTQ, true, SHIFT_LEFT, TEMP0, x86_register(TEMP0), 32);
  op3(w, VPMULUDQ, TEMP1, avx2_in_register(w.a, x, TEMP1), avx2_rm(y));
  op3(w, VPADDQ, to, TEMP0, x86_register(TEMP1));
}

static bool is_register(Loc loc, int number) { return loc.kind == IN_REGISTER && loc.at == number; }

/* The three forms differ in which operand is overwritten, and which may be in memory. */
static void multiply_add(Writer w, int to, Loc x, Loc y, Loc z) {
  Opcode form132 = {PREFIX_66, MAP_0F38, 0x98, w.type == LANE_F64}, form213 = form132, form231 = form132;
  form213.code = 0xA8;
  form231.code = 0xB8;
  if (is_register(y, to) || (!is_register(x, to) && y.kind != IN_REGISTER)) {
    Loc swapped = x;
    x = y;
    y = swapped;
  }
  if (!is_register(x, to) && is_register(z, to)) {
    op3(w, form231, to, avx2_in_register(w.a, y, TEMP0), avx2_rm(x));
    return;
  }
  if (!is_register(x, to)) op3(w, VMOVUPS, to, 0, avx2_rm(x));
  if (y.kind != IN_REGISTER && z.kind == IN_REGISTER)
    op3(w, form132, to, z.at, avx2_rm(y));
  else
    op3(w, form213, to, avx2_in_register(w.a, y, TEMP0), avx2_rm(z));
}

static void convert(Writer w, const Inst *inst, int to, Loc x) {
  w.full |= avx2_is_full(w.a, inst->result);
  if (!is_truncation(inst)) {
    op3(w, conversions[inst->type][inst->result], to, 0, avx2_rm(x));
    return;
  }
  op3(w, VMOVUPS, TEMP0, 0, TABLE(even_lanes));
  op3(w, VPERMD, to, TEMP0, avx2_rm(x));
}

static void round_to(Writer w, int mode, int to, Loc x) {
  x86_vex(w.a, OP_3A(w.type == LANE_F64 ? 0x09 : 0x08), w.full, to, 0, avx2_rm(x), mode);
}

static void from_half(Writer w, int to, Loc x) {
  avx2_pack(w.a, x, 2);
  op3(w, VCVTPH2PS, to, 0, x86_register(TEMP0));
}

static void to_half(Writer w, int to, Loc x) {
  x86_vex(w.a, VCVTPS2PH, w.full, avx2_in_register(w.a, x, TEMP0), 0, x86_register(TEMP0), 0);
  op3(w, VPMOVZXWD, to, 0, x86_register(TEMP0));
}

void avx2_compute(Assembler *a, const Inst *inst, int to, const Loc in[3]) {
  Writer w = {a, inst->type, avx2_is_full(a, inst->type)};
  if (binary[inst->op][inst->type].map) {
    simple(w, inst->op, to, in[0], in[1]);
    return;
  }
  switch (inst->op) {
  case IR_MUL: multiply_64(w, to, in[0], in[1]); break;
  case IR_FMA: multiply_add(w, to, in[0], in[1], in[2]); break;
  case IR_SQRT: op3(w, for_floats(w, 0x51), to, 0, avx2_rm(in[0])); break;
  case IR_FLOOR: round_to(w, ROUND_DOWN, to, in[0]); break;
  case IR_CEIL: round_to(w, ROUND_UP, to, in[0]); break;
  case IR_RINT: round_to(w, ROUND_NEAREST, to, in[0]); break;
  case IR_MIN:
  case IR_MINIMUM: extreme(w, false, to, in[0], in[1]); break;
  case IR_MAX:
  case IR_MAXIMUM: extreme(w, true, to, in[0], in[1]); break;
  case IR_SELECT: blend(w, to, avx2_in_register(a, in[0], TEMP0), in[1], in[2]); break;
  case IR_CONVERT: convert(w, inst, to, in[0]); break;
  case IR_FROM_HALF: from_half(w, to, in[0]); break;
  case IR_TO_HALF: to_half(w, to, in[0]); break;
  default: compare(w, inst->op, to, in[0], in[1]);
  }
}

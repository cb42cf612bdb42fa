/* The x86 targets: the arithmetic that is the same in both. */
#include "cpu/jit/x86/target.h"

#define VCVTPS2PH ((Opcode)P3A(0x1D, 0))
#define VPMOVZXWD ((Opcode)P38(0x33, 0))

enum { ROUND_NEAREST = 8, ROUND_DOWN = 9, ROUND_UP = 10 };

/* clang-format off */
#define NONE {0, 0, 0, 0}
#define BITWISE(code) {PS(code), PS(code), PS(code), PS(code), PS(code), PS(code)}
/* clang-format on */

/* Ops that are one instruction with two sources. Rows are in the order of Lane. */
static const Opcode binary[IR_OP_COUNT][LANE_COUNT] = {
    [IR_ADD] = {P66(0xFE, 0), P66(0xFE, 0), PS(0x58), P66(0xD4, 1), P66(0xD4, 1), P66(0x58, 1)},
    [IR_SUB] = {P66(0xFA, 0), P66(0xFA, 0), PS(0x5C), P66(0xFB, 1), P66(0xFB, 1), P66(0x5C, 1)},
    [IR_MUL] = {P38(0x40, 0), P38(0x40, 0), PS(0x59), NONE, NONE, P66(0x59, 1)},
    [IR_DIV] = {NONE, NONE, PS(0x5E), NONE, NONE, P66(0x5E, 1)},
    [IR_MIN] = {P38(0x39, 0), P38(0x3B, 0), PS(0x5D), NONE, NONE, P66(0x5D, 1)},
    [IR_MAX] = {P38(0x3D, 0), P38(0x3F, 0), PS(0x5F), NONE, NONE, P66(0x5F, 1)},
    [IR_MINIMUM] = {P38(0x39, 0), P38(0x3B, 0)},
    [IR_MAXIMUM] = {P38(0x3D, 0), P38(0x3F, 0)},
    [IR_AND] = BITWISE(0x54),
    [IR_ANDNOT] = BITWISE(0x55),
    [IR_OR] = BITWISE(0x56),
    [IR_XOR] = BITWISE(0x57),
    [IR_SHL] = {P38(0x47, 0), P38(0x47, 0), NONE, P38(0x47, 1), P38(0x47, 1), NONE},
    [IR_SHR] = {P38(0x46, 0), P38(0x45, 0), NONE, NONE, P38(0x45, 1), NONE},
};

/* By the operand's type, and then the result's. */
static const Opcode conversions[LANE_COUNT][LANE_COUNT] = {
    [LANE_I32] =
        {[LANE_F32] = PS(0x5B), [LANE_I64] = P38(0x25, 0), [LANE_U64] = P38(0x25, 0), [LANE_F64] = PF3(0xE6, 0)},
    [LANE_U32] = {[LANE_I64] = P38(0x35, 0), [LANE_U64] = P38(0x35, 0)},
    [LANE_F32] = {[LANE_I32] = PF3(0x5B, 0), [LANE_F64] = PS(0x5A)},
    [LANE_F64] = {[LANE_I32] = P66(0xE6, 1), [LANE_F32] = P66(0x5A, 1)},
};

/* The binary ops and the conversions that AVX-512 adds. */
static const Opcode evex_binary[IR_OP_COUNT][LANE_COUNT] = {
    [IR_MUL] = {[LANE_I64] = P38(0x40, 1), P38(0x40, 1)},     [IR_MIN] = {[LANE_I64] = P38(0x39, 1), P38(0x3B, 1)},
    [IR_MAX] = {[LANE_I64] = P38(0x3D, 1), P38(0x3F, 1)},     [IR_MINIMUM] = {[LANE_I64] = P38(0x39, 1), P38(0x3B, 1)},
    [IR_MAXIMUM] = {[LANE_I64] = P38(0x3D, 1), P38(0x3F, 1)}, [IR_SHR] = {[LANE_I64] = P38(0x46, 1)},
};

static const Opcode evex_conversions[LANE_COUNT][LANE_COUNT] = {
    [LANE_U32] = {[LANE_F64] = PF3(0x7A, 0)},
    [LANE_F32] = {[LANE_I64] = P66(0x7A, 0)},
    [LANE_I64] = {[LANE_F32] = {NO_PREFIX, MAP_0F, 0x5B, 1}, [LANE_F64] = PF3(0xE6, 1)},
    [LANE_U64] = {[LANE_F32] = {PREFIX_F2, MAP_0F, 0x7A, 1}, [LANE_F64] = PF3(0x7A, 1)},
    [LANE_F64] = {[LANE_I64] = P66(0x7A, 1)},
};

/* The one instruction for `inst`. Its map is 0 if there is none. */
static Opcode opcode_of(const Assembler *a, const Inst *inst) {
  bool converts = inst->op == IR_CONVERT;
  Opcode op = converts ? conversions[inst->type][inst->result] : binary[inst->op][inst->type];
  if (op.map || !x86_has_evex(a)) return op;
  return converts ? evex_conversions[inst->type][inst->result] : evex_binary[inst->op][inst->type];
}

bool x86_can_compute(const Assembler *a, const Inst *inst) {
  switch (inst->op) {
  case IR_SHR:
  case IR_CONVERT: return opcode_of(a, inst).map || x86_is_truncation(inst);
  default: return !bz_is_masked_call(inst);
  }
}

Opcode x86_for_floats(Writer w, uint8_t code) { return w.type == LANE_F64 ? (Opcode)P66(code, 1) : (Opcode)PS(code); }
int x86_predicate(MicroOp op) { return op == IR_EQ ? 0x00 : op == IR_LT ? 0x11 : 0x12; }
Opcode x86_extreme(Writer w, MicroOp op) { return binary[op == IR_MAXIMUM ? IR_MAX : IR_MIN][w.type]; }

static void simple(Writer w, const Inst *inst, int to, Loc x, Loc y) {
  MicroOp op = inst->op;
  bool commutes = op == IR_ADD || op == IR_MUL || op == IR_AND || op == IR_OR || op == IR_XOR;
  if (commutes && x.kind != IN_REGISTER)
    x86_op3(w, opcode_of(w.a, inst), to, x86_in_register(w.a, y, TEMP0), x86_rm(x));
  else
    x86_op3(w, opcode_of(w.a, inst), to, x86_in_register(w.a, x, TEMP0), x86_rm(y));
}

/* The three forms differ in which operand is overwritten, and which may be in memory. */
static void multiply_add(Writer w, int to, Loc x, Loc y, Loc z) {
  bool wide = w.type == LANE_F64;
  Opcode form132 = P38(0x98, wide), form213 = P38(0xA8, wide), form231 = P38(0xB8, wide);
  if (x86_is_register(y, to) || (!x86_is_register(x, to) && y.kind != IN_REGISTER)) {
    Loc swapped = x;
    x = y;
    y = swapped;
  }
  if (!x86_is_register(x, to) && x86_is_register(z, to)) {
    x86_op3(w, form231, to, x86_in_register(w.a, y, TEMP0), x86_rm(x));
    return;
  }
  if (!x86_is_register(x, to)) x86_op3(w, VMOVUPS, to, 0, x86_rm(x));
  if (y.kind != IN_REGISTER && z.kind == IN_REGISTER)
    x86_op3(w, form132, to, z.at, x86_rm(y));
  else
    x86_op3(w, form213, to, x86_in_register(w.a, y, TEMP0), x86_rm(z));
}

static void round_to(Writer w, int mode, int to, Loc x) {
  x86_vector(w.a, w.type == LANE_F64 ? (Opcode)P3A(0x09, 1) : (Opcode)P3A(0x08, 0), w.bytes, to, 0, x86_rm(x), mode);
}

static void to_half(Writer w, int to, Loc x) {
  x86_vector(w.a, VCVTPS2PH, w.bytes, x86_in_register(w.a, x, TEMP0), 0, x86_register(TEMP0), 0);
  x86_op3(w, VPMOVZXWD, to, 0, x86_register(TEMP0));
}

bool x86_compute(Writer w, const Inst *inst, int to, const Loc in[3]) {
  switch (inst->op) {
  case IR_FMA: multiply_add(w, to, in[0], in[1], in[2]); break;
  case IR_SQRT: x86_op3(w, x86_for_floats(w, 0x51), to, 0, x86_rm(in[0])); break;
  case IR_FLOOR: round_to(w, ROUND_DOWN, to, in[0]); break;
  case IR_CEIL: round_to(w, ROUND_UP, to, in[0]); break;
  case IR_RINT: round_to(w, ROUND_NEAREST, to, in[0]); break;
  case IR_TO_HALF: to_half(w, to, in[0]); break;
  default:
    if (!opcode_of(w.a, inst).map) return false;
    if (inst->op == IR_CONVERT)
      x86_op3(w, opcode_of(w.a, inst), to, 0, x86_rm(in[0]));
    else
      simple(w, inst, to, in[0], in[1]);
  }
  return true;
}

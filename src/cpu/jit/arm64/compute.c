/* The NEON target's arithmetic. Each sequence writes its destination last, since the destination may also be a
 * source. */
#include "cpu/jit/arm64/target.h"

/* An instruction on 32-bit lanes becomes the same on 64-bit ones with this bit. */
#define WIDE (1u << 22)

#define ADD 0x4EA08400u
#define SUB 0x6EA08400u
#define MUL 0x4EA09C00u
#define NEG 0x6EA0B800u
#define SMAX 0x4EA06400u
#define SMIN 0x4EA06C00u
#define UMAX 0x6EA06400u
#define UMIN 0x6EA06C00u
#define CMEQ 0x6EA08C00u
#define CMGT 0x4EA03400u
#define CMGE 0x4EA03C00u
#define CMHI 0x6EA03400u
#define CMHS 0x6EA03C00u
#define SSHL 0x4EA04400u
#define USHL 0x6EA04400u
#define FADD 0x4E20D400u
#define FSUB 0x4EA0D400u
#define FMUL 0x6E20DC00u
#define FDIV 0x6E20FC00u
#define FMLA 0x4E20CC00u
#define FCMEQ 0x4E20E400u
#define FCMGE 0x6E20E400u
#define FCMGT 0x6EA0E400u
#define FSQRT 0x6EA1F800u
#define FRINTN 0x4E218800u
#define FRINTM 0x4E219800u
#define FRINTP 0x4EA18800u
#define SCVTF 0x4E21D800u
#define UCVTF 0x6E21D800u
#define FCVTZS 0x4EA1B800u
#define FCVTL 0x0E217800u /* Between halves and floats; if WIDE, between floats and doubles. */
#define FCVTN 0x0E216800u

/* These have no WIDE form. */
#define AND 0x4E201C00u
#define BIC 0x4E601C00u
#define ORN 0x4EE01C00u
#define EOR 0x6E201C00u
#define BSL 0x6E601C00u
#define BIT 0x6EA01C00u
#define BIF 0x6EE01C00u
#define REV64_WORDS 0x4EA00800u
#define UADDLP_WORDS 0x6EA02800u
#define UMLAL_WORDS 0x2EA08000u
#define SQXTN_TO_WORDS 0x0EA14800u

/* Shifts by a constant. One field encodes both the count and the lane width. */
#define SHL 0x4F005400u
#define UQSHL 0x6F007400u
#define SSHR 0x4F000400u
#define USHR 0x6F000400u

/* Ops that are one instruction. Rows are in the order of Lane, and 0 marks a gap. */
/* clang-format off */
#define EACH_TYPE(i, u, f) {i, u, f, (i) | WIDE, (u) | WIDE, (f) | WIDE}
#define FLOATS(f) {0, 0, f, 0, 0, (f) | WIDE}
#define BITWISE(op) {op, op, op, op, op, op}
/* clang-format on */

static const uint32_t single[IR_OP_COUNT][LANE_COUNT] = {
    [IR_ADD] = EACH_TYPE(ADD, ADD, FADD),
    [IR_SUB] = EACH_TYPE(SUB, SUB, FSUB),
    [IR_MUL] = {MUL, MUL, FMUL, 0, 0, FMUL | WIDE},
    [IR_DIV] = FLOATS(FDIV),
    [IR_SQRT] = FLOATS(FSQRT),
    [IR_FLOOR] = FLOATS(FRINTM),
    [IR_CEIL] = FLOATS(FRINTP),
    [IR_RINT] = FLOATS(FRINTN),
    [IR_MIN] = {SMIN, UMIN},
    [IR_MAX] = {SMAX, UMAX},
    [IR_MINIMUM] = {SMIN, UMIN},
    [IR_MAXIMUM] = {SMAX, UMAX},
    [IR_AND] = BITWISE(AND),
    [IR_OR] = BITWISE(ORR),
    [IR_XOR] = BITWISE(EOR),
    [IR_EQ] = EACH_TYPE(CMEQ, CMEQ, FCMEQ),
    /* These three take their operands the other way round. */
    [IR_ANDNOT] = BITWISE(BIC),
    [IR_LT] = EACH_TYPE(CMGT, CMHI, FCMGT),
    [IR_LE] = EACH_TYPE(CMGE, CMHS, FCMGE),
};

static bool is_shift(MicroOp op) { return op == IR_SHL || op == IR_SHR; }

/* By way of a double, a 64-bit integer would be rounded twice on its way to a float. */
static bool can_convert(Lane from, Lane to) {
  return bz_lane_is_float(from) ? to != LANE_U64 : to != LANE_F32 || bz_lane_size(from) == 4;
}

bool neon_can_compute(const Assembler *a, const Inst *inst) {
  if (inst->op == IR_CONVERT) return can_convert(inst->type, inst->result);
  return !bz_is_masked_call(inst);
}

/* An addend is loaded straight into the result, and a constant count becomes part of its shift. */
bool neon_prefers_memory(const Inst *inst, int operand) {
  return inst->op == IR_FMA ? operand == 2 : is_shift(inst->op) && operand == 1;
}

/* One micro-op being written. */
typedef struct {
  Assembler *a;
  Lane type;
} Writer;

static int bits_of(Writer w) { return 8 * bz_lane_size(w.type); }

static void sized(Writer w, uint32_t op, int to, int x, int y) {
  a64_op(w.a, bits_of(w) == 64 ? op | WIDE : op, to, x, y);
}

static void simple(Writer w, MicroOp op, int to, int x, int y) {
  bool swaps = op == IR_ANDNOT || op == IR_LT || op == IR_LE;
  a64_op(w.a, single[op][w.type], to, swaps ? y : x, swaps ? x : y);
}

/* The three forms differ in which operand is overwritten. */
void neon_select(Assembler *a, int to, int mask, int chosen, int otherwise) {
  if (to == otherwise) {
    a64_op(a, BIT, to, chosen, mask);
  } else if (to == chosen) {
    a64_op(a, BIF, to, otherwise, mask);
  } else {
    neon_move(a, bz_register(to), bz_register(mask));
    a64_op(a, BSL, to, chosen, otherwise);
  }
}

/* Compares and selects, since FMIN and FMAX order -0 below 0 and the IR does not. */
static void extreme(Writer w, MicroOp op, int to, int x, int y) {
  bool greatest = op == IR_MAX || op == IR_MAXIMUM;
  simple(w, IR_LT, TEMP2, greatest ? y : x, greatest ? x : y);
  if (bz_lane_is_float(w.type) && (op == IR_MINIMUM || op == IR_MAXIMUM)) {
    simple(w, IR_EQ, TEMP3, x, x);
    a64_op(w.a, ORN, TEMP2, TEMP2, TEMP3);
  }
  neon_select(w.a, to, TEMP2, x, y);
}

static void shift_by(Writer w, uint32_t op, int to, int x, int count) {
  a64_op(w.a, op | (uint32_t)(op == SHL || op == UQSHL ? bits_of(w) + count : 2 * bits_of(w) - count) << 16, to, x, 0);
}

/* A count in a register is read as a signed byte, so it is first saturated to 127. */
static void shift(Writer w, bool left, int to, int x, Loc by) {
  bool keeps_sign = !left && bz_lane_is_signed(w.type);
  uint64_t count = 0;
  if (by.kind == IN_IMAGE) memcpy(&count, w.a->bytes + by.at, (size_t)bz_lane_size(w.type));
  if (count > 0 && count < (uint64_t)bits_of(w)) {
    shift_by(w, left ? SHL : keeps_sign ? SSHR : USHR, to, x, (int)count);
    return;
  }
  shift_by(w, UQSHL, TEMP1, neon_in_register(w.a, by, TEMP1), bits_of(w) - 7);
  shift_by(w, USHR, TEMP1, TEMP1, bits_of(w) - 7);
  if (!left) sized(w, NEG, TEMP1, TEMP1, 0);
  sized(w, keeps_sign ? SSHL : USHL, to, x, TEMP1);
}

/* The two cross products of the halves, moved up, plus the product of the low halves. */
static void multiply_64(Writer w, int to, int x, int y) {
  a64_op(w.a, REV64_WORDS, TEMP2, y, 0);
  a64_op(w.a, MUL, TEMP2, TEMP2, x);
  a64_op(w.a, UADDLP_WORDS, TEMP2, TEMP2, 0);
  a64_narrow(w.a, TEMP0, x, 4);
  a64_narrow(w.a, TEMP1, y, 4);
  shift_by(w, SHL, to, TEMP2, 32);
  a64_op(w.a, UMLAL_WORDS, to, TEMP0, TEMP1);
}

static void multiply_add(Writer w, int to, int x, int y, Loc addend) {
  int sum = to == x || to == y ? TEMP2 : to;
  neon_move(w.a, bz_register(sum), addend);
  sized(w, FMLA, sum, x, y);
  neon_move(w.a, bz_register(to), bz_register(sum));
}

/* FCVTZS saturates, and turns NaN into 0. The IR wants the lowest integer, so values above the range and NaN are
 * patched. */
static void float_to_integer(Writer w, Lane result, int to, int x) {
  bool wide = w.type == LANE_F64;
  Loc past = !wide ? TABLE(float_past32) : result == LANE_I32 ? TABLE(double_past32) : TABLE(double_past64);
  simple(w, IR_LT, TEMP1, x, neon_in_register(w.a, past, TEMP1));
  sized(w, FCVTZS, to, x, 0);
  neon_select(w.a, to, TEMP1, to, neon_in_register(w.a, wide ? TABLE(lowest64) : TABLE(lowest32), TEMP2));
  if (wide && result == LANE_I32) a64_op(w.a, SQXTN_TO_WORDS, to, to, 0);
}

/* Widening is exact, so it comes before any conversion between floats and integers. */
static void convert(Writer w, Lane result, int to, int x) {
  bool from_float = bz_lane_is_float(w.type), to_float = bz_lane_is_float(result);
  bool is_signed = bz_lane_is_signed(w.type), narrows = bz_lane_size(result) < bz_lane_size(w.type);
  if (bz_lane_size(result) > bz_lane_size(w.type)) {
    from_float ? a64_op(w.a, FCVTL | WIDE, to, x, 0) : a64_widen(w.a, to, x, 4, is_signed);
    w.type = from_float ? LANE_F64 : LANE_I64;
    x = to;
  }
  if (from_float && !to_float)
    float_to_integer(w, result, to, x);
  else if (to_float && !from_float)
    sized(w, is_signed ? SCVTF : UCVTF, to, x, 0);
  else if (narrows)
    from_float ? a64_op(w.a, FCVTN | WIDE, to, x, 0) : a64_narrow(w.a, to, x, 4);
}

static void from_half(Writer w, int to, int x) {
  a64_narrow(w.a, to, x, 2);
  a64_op(w.a, FCVTL, to, to, 0);
}

static void to_half(Writer w, int to, int x) {
  a64_op(w.a, FCVTN, to, x, 0);
  a64_widen(w.a, to, to, 2, false);
}

void neon_compute(Assembler *a, const Inst *inst, int to, const Loc in[3]) {
  Writer w = {a, inst->type};
  int x = neon_in_register(a, in[0], TEMP0);
  int y = inst->in[1] == NO_VALUE || is_shift(inst->op) ? 0 : neon_in_register(a, in[1], TEMP1);
  if (single[inst->op][inst->type]) {
    simple(w, inst->op, to, x, y);
    return;
  }
  switch (inst->op) {
  case IR_MUL: multiply_64(w, to, x, y); break;
  case IR_FMA: multiply_add(w, to, x, y, in[2]); break;
  case IR_SHL:
  case IR_SHR: shift(w, inst->op == IR_SHL, to, x, in[1]); break;
  case IR_SELECT: neon_select(a, to, x, y, neon_in_register(a, in[2], TEMP2)); break;
  case IR_CONVERT: convert(w, inst->result, to, x); break;
  case IR_FROM_HALF: from_half(w, to, x); break;
  case IR_TO_HALF: to_half(w, to, x); break;
  default: extreme(w, inst->op, to, x, y);
  }
}

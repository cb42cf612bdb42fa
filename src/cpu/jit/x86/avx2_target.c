/* The AVX2 target, where it differs from AVX-512: it has no mask registers, and little for 64-bit integers. */
#include "cpu/jit/x86/target.h"

#define VXORPS ((Opcode)PS(0x57))
#define VPADDQ ((Opcode)P66(0xD4, 0))
#define VPMULUDQ ((Opcode)P66(0xF4, 0))
#define VPSHIFTQ ((Opcode)P66(0x73, 0))
#define VPERMD ((Opcode)P38(0x36, 0))
#define VBLENDVPS ((Opcode)P3A(0x4A, 0))
#define VTESTPS ((Opcode)P38(0x0E, 0))
#define VMOVD ((Opcode)P66(0x6E, 0))
#define VMOVQ ((Opcode)PF3(0x7E, 0))
#define VINSERTPS ((Opcode)P3A(0x21, 0))
#define VINSERTF128 ((Opcode)P3A(0x18, 0))
#define VPMASKMOVD ((Opcode)P38(0x8C, 0))
#define VPSHUFB ((Opcode)P38(0x00, 0))
#define VPUNPCKLDQ ((Opcode)P66(0x62, 0))
#define VPUNPCKLQDQ ((Opcode)P66(0x6C, 0))

enum { SHIFT_RIGHT = 2, SHIFT_LEFT = 6 }; /* VPSHIFTQ's register field. */
enum { COMPARE_UNORDERED = 0x03 };

typedef struct {
  uint8_t ones[32], zeros[32]; /* A vector loaded across these two is the mask of a tail. */
  uint32_t sign32[8];
  uint64_t sign64[4];
  uint32_t even_lanes[8];
  uint8_t low_bytes[32], low_halves[32];
} Tables;

static void write_tables(Assembler *a) {
  Tables t = {.even_lanes = {0, 2, 4, 6}};
  memset(t.ones, 0xFF, sizeof t.ones);
  for (int i = 0; i < 32; i++) {
    t.sign32[i / 4] = 1u << 31;
    t.sign64[i / 8] = (uint64_t)1 << 63;
    t.low_bytes[i] = (uint8_t)(i % 4 * 4);
    t.low_halves[i] = (uint8_t)(i % 8 / 2 * 4 + i % 2);
  }
  bz_put_bytes(a, &t, sizeof t);
}

/* Packs the low `width` bytes of each 32-bit lane at the start of TEMP0. */
static void pack(Assembler *a, Loc from, int width) {
  int bytes = x86_bytes_of(a, LANE_U32);
  x86_vex(a, VPSHUFB, bytes, TEMP0, x86_in_register(a, from, TEMP0), width == 1 ? TABLE(low_bytes) : TABLE(low_halves),
          NO_IMMEDIATE);
  if (bytes == 16) return;
  x86_shift_down(a, TEMP1, TEMP0, 16);
  x86_vex(a, width == 1 ? VPUNPCKLDQ : VPUNPCKLQDQ, 16, TEMP0, TEMP0, x86_register(TEMP1), NO_IMMEDIATE);
}

/* ---- Arithmetic ---- */

/* `mask` is a register. It may be TEMP1 only if `otherwise` is in a register too. */
static void blend(Writer w, int to, int mask, Loc chosen, Loc otherwise) {
  x86_vex(w.a, VBLENDVPS, w.bytes, to, x86_in_register(w.a, otherwise, TEMP1), x86_rm(chosen), (mask & 15) << 4);
}

static void compare_floats(Writer w, int predicate, int to, Loc x, Loc y) {
  x86_vex(w.a, x86_for_floats(w, 0xC2), w.bytes, to, x86_in_register(w.a, x, TEMP0), x86_rm(y), predicate);
}

/* Integers compare only as signed, so unsigned ones have their top bits flipped first. */
static void greater(Writer w, int to, Loc x, Loc y) {
  bool wide = bz_lane_size(w.type) == 8;
  Opcode vpcmpgt = wide ? (Opcode)P38(0x37, 0) : (Opcode)P66(0x66, 0);
  if (!bz_lane_is_signed(w.type)) {
    x86_op3(w, VXORPS, TEMP0, x86_in_register(w.a, x, TEMP0), wide ? TABLE(sign64) : TABLE(sign32));
    x86_op3(w, VXORPS, TEMP1, x86_in_register(w.a, y, TEMP1), wide ? TABLE(sign64) : TABLE(sign32));
    x = bz_register(TEMP0);
    y = bz_register(TEMP1);
  }
  x86_op3(w, vpcmpgt, to, x86_in_register(w.a, x, TEMP0), x86_rm(y));
}

static void compare(Writer w, MicroOp op, int to, Loc x, Loc y) {
  if (bz_lane_is_float(w.type)) {
    compare_floats(w, x86_predicate(op), to, x, y);
  } else if (op == IR_EQ) {
    Opcode vpcmpeq = bz_lane_size(w.type) == 8 ? (Opcode)P38(0x29, 0) : (Opcode)P66(0x76, 0);
    x86_op3(w, vpcmpeq, to, x86_in_register(w.a, x, TEMP0), x86_rm(y));
  } else if (op == IR_LT) {
    greater(w, to, y, x);
  } else {
    greater(w, TEMP0, x, y);
    x86_op3(w, VXORPS, to, TEMP0, TABLE(ones));
  }
}

static void extreme(Writer w, MicroOp op, int to, Loc x, Loc y) {
  if (!bz_lane_is_float(w.type)) {
    bool greatest = op == IR_MAX || op == IR_MAXIMUM;
    greater(w, TEMP0, x, y);
    blend(w, to, TEMP0, greatest ? x : y, greatest ? y : x);
    return;
  }
  int first = x86_in_register(w.a, x, TEMP0);
  x86_op3(w, x86_extreme(w, op), TEMP1, first, x86_rm(y));
  compare_floats(w, COMPARE_UNORDERED, TEMP0, bz_register(first), bz_register(first));
  blend(w, to, TEMP0, x, bz_register(TEMP1));
}

/* The high half of x times the low half of y, into `to`. */
static void cross_product(Writer w, int to, Loc x, Loc y) {
  x86_vex(w.a, VPSHIFTQ, w.bytes, SHIFT_RIGHT, to, x86_register(x86_in_register(w.a, x, to)), 32);
  x86_op3(w, VPMULUDQ, to, to, x86_rm(y));
}

static void multiply_64(Writer w, int to, Loc x, Loc y) {
  cross_product(w, TEMP0, x, y);
  cross_product(w, TEMP1, y, x);
  x86_op3(w, VPADDQ, TEMP0, TEMP0, x86_register(TEMP1));
  x86_vex(w.a, VPSHIFTQ, w.bytes, SHIFT_LEFT, TEMP0, x86_register(TEMP0), 32);
  x86_op3(w, VPMULUDQ, TEMP1, x86_in_register(w.a, x, TEMP1), x86_rm(y));
  x86_op3(w, VPADDQ, to, TEMP0, x86_register(TEMP1));
}

static void truncate_integers(Writer w, int to, Loc x) {
  x86_op3(w, VMOVUPS, TEMP0, 0, TABLE(even_lanes));
  x86_op3(w, VPERMD, to, TEMP0, x86_rm(x));
}

static void from_half(Writer w, int to, Loc x) {
  pack(w.a, x, 2);
  x86_op3(w, VCVTPH2PS, to, 0, x86_register(TEMP0));
}

static void compute(Assembler *a, const Inst *inst, int to, const Loc in[3]) {
  Writer w = x86_writer(a, inst);
  if (x86_compute(w, inst, to, in)) return;
  switch (inst->op) {
  case IR_MUL: multiply_64(w, to, in[0], in[1]); break;
  case IR_MIN:
  case IR_MINIMUM:
  case IR_MAX:
  case IR_MAXIMUM: extreme(w, inst->op, to, in[0], in[1]); break;
  case IR_SELECT: blend(w, to, x86_in_register(a, in[0], TEMP0), in[1], in[2]); break;
  case IR_CONVERT: truncate_integers(w, to, in[0]); break;
  case IR_FROM_HALF: from_half(w, to, in[0]); break;
  default: compare(w, inst->op, to, in[0], in[1]);
  }
}

static Block begin_if_any(Assembler *a, Lane type, int mask) {
  x86_vex(a, VTESTPS, x86_bytes_of(a, type), mask, 0, x86_register(mask), NO_IMMEDIATE);
  return (Block){.exit_jump = x86_jump_ahead(a, X86_ZERO)};
}

/* ---- Operands, and their tails ---- */

/* Loads the tail's mask into TEMP1, for lanes of `width` bytes. */
static void load_tail_mask(Assembler *a, int width) {
  x86_op(a, X86_LEA, RDX, TABLE(zeros));
  x86_vex(a, VMOVUPS, 32, TEMP1, 0, x86_indexed(RDX, LIMIT, width, 0), NO_IMMEDIATE);
}

static void merge_tail(Assembler *a, Lane type, int to, int from) {
  load_tail_mask(a, bz_lane_size(type));
  blend((Writer){a, type, 32}, to, TEMP1, bz_register(from), bz_register(to));
}

/* AVX2 cannot mask items of one or two bytes, so a tail of those is loaded through the scratch vector bytewise. */
static void copy_tail(Assembler *a, const Inst *inst, int row) {
  x86_op(a, X86_LEA, RCX, x86_at(LIMIT, 0));
  if (inst->width == 2) x86_op(a, X86_ADD_TO_RM, RCX, x86_register(RCX));
  x86_op(a, X86_LEA, RAX, x86_indexed(row, COLUMNS, inst->width, 0));
  x86_op(a, X86_LEA, RSI, x86_at(WORKSPACE, TARGET_SCRATCH));
  x86_op(a, X86_SUB, RSI, x86_register(RCX));
  int top = a->size; /* RCX counts up to 0, as an offset from the ends of source and target. */
  x86_op(a, X86_LOAD_BYTE, RDX, x86_indexed(RAX, RCX, 1, 0));
  x86_op(a, X86_STORE_BYTE, RDX, x86_indexed(RSI, RCX, 1, 0));
  x86_add(a, RCX, 1);
  x86_jump_back(a, X86_NOT_ZERO, top);
}

/* How many columns a tail has, if that is known. Otherwise 0. */
static int known_tail(const Assembler *a) {
  return a->ir->columns <= a->lanes ? a->ir->columns : a->ir->columns % a->lanes ? 0 : a->lanes;
}

/* Loads in the same pieces that store_tail writes, so that stores are forwarded. `bytes` is a multiple of 4, up to
 * 16. */
static void load_bytes(Assembler *a, int to, Rm from, int bytes) {
  x86_vex(a, bytes == 4 ? VMOVD : bytes == 16 ? VMOVUPS : VMOVQ, 16, to, 0, from, NO_IMMEDIATE);
  from.offset += 8;
  if (bytes == 12) x86_vex(a, VINSERTPS, 16, to, to, from, 0x20);
}

static void load_known_tail(Assembler *a, int to, Rm from, int bytes) {
  load_bytes(a, to, from, MIN(bytes, 16));
  if (bytes <= 16) return;
  from.offset += 16;
  load_bytes(a, TEMP1, from, bytes - 16);
  x86_vex(a, VINSERTF128, 32, to, to, x86_register(TEMP1), 1);
}

static void load_tail(Assembler *a, const Inst *inst, int to, Rm from) {
  int bytes = known_tail(a) * inst->width;
  if (inst->width < 4) {
    copy_tail(a, inst, from.base);
    x86_load(a, inst, to, x86_at(WORKSPACE, TARGET_SCRATCH));
  } else if (bytes == x86_bytes_of(a, inst->type)) {
    x86_load(a, inst, to, from);
  } else if (bytes) {
    load_known_tail(a, to, from, bytes);
  } else {
    load_tail_mask(a, inst->width);
    x86_vex(a, VPMASKMOVD, x86_bytes_of(a, inst->type), to, TEMP1, from, NO_IMMEDIATE);
  }
}

static void load(Assembler *a, const Inst *inst, int to, Columns columns) {
  (columns.tail && !inst->invariant ? load_tail : x86_load)(a, inst, to, x86_address(a, inst, columns.ahead));
}

static void store_piece(Assembler *a, int bytes, bool is_last) {
  x86_store_bytes(a, x86_at(RAX, 0), TEMP0, bytes, false);
  if (is_last) return;
  x86_add(a, RAX, bytes);
  x86_shift_down(a, TEMP0, TEMP0, bytes);
}

/* Stores a tail in pieces, one for each set bit of its length. AMD's masked stores are slow, and later loads have to
 * wait for them. */
static void store_tail(Assembler *a, const Inst *inst, Rm to) {
  int known = known_tail(a);
  x86_op(a, X86_LEA, RAX, to);
  for (int count = a->lanes; known && count > 0; count /= 2)
    if (known & count) store_piece(a, count * inst->width, known % count == 0);
  if (known) return;
  x86_op(a, X86_MOV, RCX, x86_register(COLUMNS));
  x86_op(a, X86_SUB, RCX, x86_register(COLUMN));
  for (int count = a->ir->carry_count ? a->lanes : a->lanes / 2; count > 0; count /= 2) {
    x86_test(a, RCX, count);
    int skip = x86_jump_ahead(a, X86_ZERO);
    store_piece(a, count * inst->width, count == 1 || count == a->lanes);
    x86_bind_jump(a, skip);
  }
}

static void store(Assembler *a, const Inst *inst, Loc from, Columns columns) {
  Rm to = x86_address(a, inst, columns.ahead);
  if (inst->width < 4)
    pack(a, from, inst->width);
  else if (columns.tail)
    x86_move(a, bz_register(TEMP0), from);
  if (columns.tail)
    store_tail(a, inst, to);
  else
    x86_store_bytes(a, to, inst->width < 4 ? TEMP0 : x86_in_register(a, from, TEMP0), a->lanes * inst->width,
                    inst->nontemporal);
}

const Target bz_target_avx2 = {
    X86_TARGET,
    .vector_bytes = 32,
    .registers = TEMP0 & 15,
    .write_tables = write_tables,
    .begin_tail = x86_begin_tail,
    .begin_if_any = begin_if_any,
    .load = load,
    .store = store,
    .compute = compute,
    .call = x86_call_lanes,
    .merge_tail = merge_tail,
};

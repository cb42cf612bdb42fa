/* The AVX-512 target, where it differs from AVX2. The IR's masks stay in vectors, so that there is one kind of register
 * to allocate. A mask register marks the tail's columns, and another passes on the result of a comparison. */
#include "cpu/jit/x86/target.h"

#define KMOVW_FROM_INTEGER ((Opcode)PS(0x92))
#define KORTESTW ((Opcode)PS(0x98))
#define VPTESTMD ((Opcode)P38(0x27, 0))
#define VPTERNLOGD ((Opcode)P3A(0x25, 0))
#define VPMOVDB ((Opcode){PREFIX_F3, MAP_0F38, 0x31, 0})
#define VPMOVDW ((Opcode){PREFIX_F3, MAP_0F38, 0x33, 0})
#define VPMOVQD ((Opcode){PREFIX_F3, MAP_0F38, 0x35, 0})

enum { TAIL_MASK = 1, COMPARISON = 2 };
enum { MOVE_IN = 0x6F, MOVE_OUT = 0x7F };

typedef struct {
  uint64_t tails[16]; /* tails[16 - n] is the mask of n columns. */
  uint64_t keep_nans[8];
} Tables;

static void write_tables(Assembler *a) {
  Tables t;
  for (int i = 0; i < 16; i++) t.tails[i] = 0xFFFFu >> i;
  for (int i = 0; i < 8; i++) t.keep_nans[i] = 0x1100000011; /* Makes VFIXUPIMM pass NaNs through. */
  bz_put_bytes(a, &t, sizeof t);
}

/* Narrows each lane, and leaves them at the start of `to`. */
static void pack(Writer w, Opcode op, int to, Loc from) {
  x86_op3(w, op, x86_in_register(w.a, from, TEMP0), 0, x86_register(to));
}

/* ---- Arithmetic ---- */

static bool is_wide(Writer w) { return bz_lane_size(w.type) == 8; }

static void compare(Writer w, MicroOp op, int to, Loc x, Loc y) {
  Opcode vpcmp = P3A(bz_lane_is_signed(w.type) ? 0x1F : 0x1E, is_wide(w));
  Opcode vpmovm2 = {PREFIX_F3, MAP_0F38, 0x38, is_wide(w)};
  bool floats = bz_lane_is_float(w.type);
  x86_vector(w.a, floats ? x86_for_floats(w, 0xC2) : vpcmp, w.bytes, COMPARISON, x86_in_register(w.a, x, TEMP0),
             x86_rm(y), floats ? x86_predicate(op) : x86_predicate(op) & 3);
  x86_op3(w, vpmovm2, to, 0, x86_register(COMPARISON));
}

/* VPTERNLOG overwrites the first of its three operands, so the truth table depends on which of them is `to`. */
static void choose(Writer w, int to, Loc mask, Loc chosen, Loc otherwise) {
  enum { FIRST_IS_MASK = 0xCA, FIRST_IS_CHOSEN = 0xE2, FIRST_IS_OTHERWISE = 0xB8 };
  int table = x86_is_register(chosen, to)      ? FIRST_IS_CHOSEN
              : x86_is_register(otherwise, to) ? FIRST_IS_OTHERWISE
                                               : FIRST_IS_MASK;
  if (table == FIRST_IS_MASK && !x86_is_register(mask, to)) x86_move(w.a, bz_register(to), mask);
  x86_vector(w.a, VPTERNLOGD, w.bytes, to, x86_in_register(w.a, table == FIRST_IS_MASK ? chosen : mask, TEMP0),
             x86_rm(table == FIRST_IS_OTHERWISE ? chosen : otherwise), table);
}

static void extreme(Writer w, MicroOp op, int to, Loc x, Loc y) {
  int first = x86_in_register(w.a, x, TEMP0), result = first == to ? TEMP1 : to;
  x86_op3(w, x86_extreme(w, op), result, first, x86_rm(y));
  x86_vector(w.a, (Opcode)P3A(0x54, is_wide(w)), w.bytes, result, first, TABLE(keep_nans), 0);
  if (result != to) x86_move(w.a, bz_register(to), bz_register(result));
}

static void from_half(Writer w, int to, Loc x) {
  pack(w, VPMOVDW, TEMP0, x);
  x86_op3(w, VCVTPH2PS, to, 0, x86_register(TEMP0));
}

static void compute(Assembler *a, const Inst *inst, int to, const Loc in[3]) {
  Writer w = x86_writer(a, inst);
  if (x86_compute(w, inst, to, in)) return;
  switch (inst->op) {
  case IR_MINIMUM:
  case IR_MAXIMUM: extreme(w, inst->op, to, in[0], in[1]); break;
  case IR_SELECT: choose(w, to, in[0], in[1], in[2]); break;
  case IR_CONVERT: pack(w, VPMOVQD, to, in[0]); break;
  case IR_FROM_HALF: from_half(w, to, in[0]); break;
  default: compare(w, inst->op, to, in[0], in[1]);
  }
}

static Block begin_if_any(Assembler *a, Lane type, int mask) {
  x86_vector(a, VPTESTMD, x86_bytes_of(a, type), COMPARISON, mask, x86_register(mask), NO_IMMEDIATE);
  x86_vex(a, KORTESTW, 16, COMPARISON, 0, x86_register(COMPARISON), NO_IMMEDIATE);
  return (Block){.exit_jump = x86_jump_ahead(a, X86_ZERO)};
}

/* ---- Operands, and their tails. In a tail, LIMIT holds the mask too, since calls change every mask register. ---- */

static void restore_tail_mask(Assembler *a) {
  x86_vex(a, KMOVW_FROM_INTEGER, 16, TAIL_MASK, 0, x86_register(LIMIT), NO_IMMEDIATE);
}

static Block begin_tail(Assembler *a) {
  Block tail = x86_begin_tail(a);
  x86_op(a, X86_LEA, RDX, TABLE(tails));
  x86_op(a, X86_MOV, LIMIT, x86_indexed(RDX, LIMIT, sizeof(uint64_t), 16 * sizeof(uint64_t))); /* From the end. */
  restore_tail_mask(a);
  return tail;
}

static void call(Assembler *a, Call c) {
  x86_call_lanes(a, c);
  restore_tail_mask(a);
}

/* VMOVDQU, whose mask picks items of this width. */
static Opcode masked_move(uint8_t code, int width) {
  return (Opcode){width < 4 ? PREFIX_F2 : PREFIX_F3, MAP_0F, code, width == 2 || width == 8};
}

static void merge_tail(Assembler *a, Lane type, int to, int from) {
  x86_masked(a, masked_move(MOVE_IN, bz_lane_size(type)), x86_bytes_of(a, type), to, x86_register(from), TAIL_MASK);
}

static void load(Assembler *a, const Inst *inst, int to, Columns columns) {
  Rm from = x86_address(a, inst, columns.ahead);
  if (columns.tail && !inst->invariant)
    x86_masked(a, inst->width < 4 ? x86_extension(inst) : masked_move(MOVE_IN, inst->width),
               x86_bytes_of(a, inst->type), to, from, TAIL_MASK | ZEROING);
  else
    x86_load(a, inst, to, from);
}

static void store(Assembler *a, const Inst *inst, Loc from, Columns columns) {
  Rm to = x86_address(a, inst, columns.ahead);
  if (inst->width < 4) pack(x86_writer(a, inst), inst->width == 1 ? VPMOVDB : VPMOVDW, TEMP0, from);
  int items = inst->width < 4 ? TEMP0 : x86_in_register(a, from, TEMP0), bytes = a->lanes * inst->width;
  if (columns.tail)
    x86_masked(a, masked_move(MOVE_OUT, inst->width), bytes, items, to, TAIL_MASK);
  else
    x86_store_bytes(a, to, items, bytes, inst->nontemporal);
}

const Target bz_target_avx512 = {
    X86_TARGET,
    .vector_bytes = 64,
    .registers = TEMP0,
    .write_tables = write_tables,
    .begin_tail = begin_tail,
    .begin_if_any = begin_if_any,
    .load = load,
    .store = store,
    .compute = compute,
    .call = call,
    .merge_tail = merge_tail,
};

/* What the AVX2 and AVX-512 targets share. These files only generate such instructions, so they run on any
 * processor. */
#pragma once

#include "cpu/jit/x86/encode.h"

/* Integer registers, all preserved by calls. LIMIT is a loop's last column; in the tail, minus the columns left. */
enum { CURSORS = RBX, LIMIT = RBP, COLUMN = R12, COLUMNS = R13, ROWS = R14, WORKSPACE = R15 };
/* The last two vector registers are not allocated. AVX2's encodings drop the fifth bit, which makes them 14 and 15. */
enum { TEMP0 = 30, TEMP1 = 31 };

/* A target's `Tables` are at the start of every image. */
#define TABLE(name) x86_at(RIP, offsetof(Tables, name))

/* AVX-512 needs `w` set for items of 64 bits, and AVX2 mostly ignores it. A map of 0 marks a gap in a table. */
/* clang-format off */
#define PS(code) {NO_PREFIX, MAP_0F, code, 0}
#define P66(code, w) {PREFIX_66, MAP_0F, code, w}
#define PF3(code, w) {PREFIX_F3, MAP_0F, code, w}
#define P38(code, w) {PREFIX_66, MAP_0F38, code, w}
#define P3A(code, w) {PREFIX_66, MAP_0F3A, code, w}
/* clang-format on */

#define VMOVUPS ((Opcode)PS(0x10))
#define VCVTPH2PS ((Opcode)P38(0x13, 0))

static inline Rm x86_rm(Loc loc) {
  return loc.kind == IN_REGISTER ? x86_register(loc.at) : x86_at(loc.kind == IN_IMAGE ? RIP : WORKSPACE, loc.at);
}

static inline bool x86_is_register(Loc loc, int number) { return loc.kind == IN_REGISTER && loc.at == number; }

/* In a loop with 64-bit values, the 32-bit ones take half a register. */
static inline int x86_bytes_of(const Assembler *a, Lane type) { return a->lanes * bz_lane_size(type); }

/* ---- Control flow, as in Target ---- */

Block x86_begin_rows(Assembler *a);
void x86_end_rows(Assembler *a, Block rows);
void x86_leave(Assembler *a);
Block x86_begin_columns(Assembler *a, int step);
void x86_advance(Assembler *a, int step);
void x86_end_columns(Assembler *a, Block columns);
Block x86_begin_padding(Assembler *a);
Block x86_begin_tail(Assembler *a);
void x86_end_tail(Assembler *a, Block tail);
void x86_call_lanes(Assembler *a, Call call);

/* The address of an operand's columns. Computing it may overwrite RAX. */
Rm x86_address(Assembler *a, const Inst *inst, int ahead);
void x86_load_address(Assembler *a, const Inst *inst, int to, Columns columns);
void x86_seek(Assembler *a, const Inst *inst, int items_at, int size, bool back);

/* ---- Moving data ---- */

void x86_move(Assembler *a, Loc to, Loc from);
void x86_shift_down(Assembler *a, int to, int from, int bytes);
void x86_prefetch_columns(Assembler *a, const Inst *inst, int columns);
void x86_store_first_lane(Assembler *a, const Inst *inst, int from);

/* The register that holds `loc`, after loading it into `temp` if it is in memory. */
int x86_in_register(Assembler *a, Loc loc, int temp);
/* The instruction that widens a load's items of one or two bytes. */
Opcode x86_extension(const Inst *inst);
/* Broadcasts an invariant, or loads a whole vector of columns. */
void x86_load(Assembler *a, const Inst *inst, int to, Rm from);
void x86_store_bytes(Assembler *a, Rm to, int from, int bytes, bool nontemporal);

/* The members of a Target that are the same for both. */
#define X86_TARGET                                                                                                \
  .begin_rows = x86_begin_rows, .end_rows = x86_end_rows, .leave = x86_leave, .begin_columns = x86_begin_columns, \
  .advance = x86_advance, .end_columns = x86_end_columns, .begin_padding = x86_begin_padding,                     \
  .end_tail = x86_end_tail, .move = x86_move, .prefetch = x86_prefetch_columns, .can_compute = x86_can_compute,   \
  .shift_down = x86_shift_down, .store_first_lane = x86_store_first_lane, .load_address = x86_load_address,       \
  .seek = x86_seek

/* ---- Arithmetic. Each sequence writes its destination last, since that may also be a source. ---- */

/* One micro-op being written. */
typedef struct {
  Assembler *a;
  Lane type;
  int bytes;
} Writer;

static inline Writer x86_writer(Assembler *a, const Inst *inst) {
  return (Writer){a, inst->type, MAX(x86_bytes_of(a, inst->type), x86_bytes_of(a, inst->result))};
}

static inline void x86_op3(Writer w, Opcode op, int to, int first, Rm second) {
  x86_vector(w.a, op, w.bytes, to, first, second, NO_IMMEDIATE);
}

static inline bool x86_is_truncation(const Inst *inst) {
  return inst->op == IR_CONVERT && !bz_lane_is_float(inst->type) && !bz_lane_is_float(inst->result) &&
         bz_lane_size(inst->result) == 4;
}

Opcode x86_for_floats(Writer w, uint8_t code);
/* The comparison predicate of IR_EQ, IR_LT or IR_LE for floats. Its two low bits are the predicate for integers. */
int x86_predicate(MicroOp op);
/* The opcode of the minimum or the maximum of two floats, which gives the second if either is NaN. */
Opcode x86_extreme(Writer w, MicroOp op);

bool x86_can_compute(const Assembler *a, const Inst *inst);
/* False, with nothing written, for an op that each target does in its own way. */
bool x86_compute(Writer w, const Inst *inst, int to, const Loc in[3]);

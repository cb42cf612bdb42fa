/* The AVX2 target: control flow, and moving data. */
#include "cpu/avx2.h"
#include "cpu/code.h"

#define VMOVUPS_STORE OP_0F(NO_PREFIX, 0x11)
#define VMOVNTPS OP_0F(NO_PREFIX, 0x2B)
#define VMOVD_STORE OP_0F(PREFIX_66, 0x7E)
#define VMOVQ_STORE OP_0F(PREFIX_66, 0xD6)
#define VPMASKMOVD OP_38(0x8C)
#define VPMASKMOVD_STORE OP_38(0x8E)
#define VPSHUFB OP_38(0x00)
#define VPSHUFD OP_0F(PREFIX_66, 0x70)
#define VPUNPCKLDQ OP_0F(PREFIX_66, 0x62)
#define VPUNPCKLQDQ OP_0F(PREFIX_66, 0x6C)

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

/* ---- Control flow ---- */

static const int saved[] = {CURSORS, LIMIT, COLUMN, COLUMNS, ROWS, WORKSPACE, RAX /* Aligns the stack. */};

static Block begin_rows(Assembler *a) {
  for (size_t i = 0; i < COUNT(saved); i++) x86_push(a, saved[i]);
  x86_op(a, X86_MOV, CURSORS, x86_register(RDI));
  x86_op(a, X86_MOV, ROWS, x86_register(RSI));
  x86_op(a, X86_MOV, COLUMNS, x86_register(RDX));
  x86_op(a, X86_MOV, WORKSPACE, x86_register(RCX));
  Block rows = {.top = a->size};
  x86_op(a, X86_XOR, COLUMN, x86_register(COLUMN));
  return rows;
}

static Rm cursor_field(int operand, size_t field) {
  return x86_at(CURSORS, operand * (int)sizeof(Cursor) + (int)field);
}

static void end_rows(Assembler *a, Block rows, const Ir *ir) {
  for (int k = 0; k < ir->operand_count; k++) {
    x86_op(a, X86_MOV, RAX, cursor_field(k, offsetof(Cursor, row_stride)));
    x86_op(a, X86_ADD_TO_RM, RAX, cursor_field(k, offsetof(Cursor, data)));
  }
  x86_add(a, ROWS, -1);
  x86_jump_back(a, X86_NOT_ZERO, rows.top);
  if (ir->bypasses) x86_sfence(a);
  x86_vzeroupper(a);
  for (size_t i = COUNT(saved); i > 0; i--) x86_pop(a, saved[i - 1]);
  x86_return(a);
}

static Block begin_columns(Assembler *a, int step) {
  x86_op(a, X86_LEA, LIMIT, x86_at(COLUMNS, -step));
  x86_op(a, X86_CMP, COLUMN, x86_register(LIMIT));
  int exit_jump = x86_jump_ahead(a, X86_GREATER);
  return (Block){a->size, exit_jump};
}

static void end_columns(Assembler *a, Block columns, int step) {
  x86_add(a, COLUMN, step);
  x86_op(a, X86_CMP, COLUMN, x86_register(LIMIT));
  x86_jump_back(a, X86_LESS_EQUAL, columns.top);
  x86_land(a, columns.exit_jump);
}

static Block begin_tail(Assembler *a) {
  x86_op(a, X86_MOV, LIMIT, x86_register(COLUMN));
  x86_op(a, X86_SUB, LIMIT, x86_register(COLUMNS));
  return (Block){.exit_jump = x86_jump_ahead(a, X86_GREATER_EQUAL)};
}

static void end_tail(Assembler *a, Block tail) { x86_land(a, tail.exit_jump); }

static void call(Assembler *a, LaneFn *function, const int arguments[4], int count) {
  static const int registers[] = {RDI, RSI, RDX, RCX};
  for (int k = 0; k < 4; k++) x86_op(a, X86_LEA, registers[k], x86_at(WORKSPACE, arguments[k]));
  x86_set(a, R8, (uint64_t)count);
  x86_set(a, RAX, (uintptr_t)function);
  x86_vzeroupper(a);
  x86_call(a, RAX);
}

/* ---- Between registers and the workspace ---- */

int avx2_in_register(Assembler *a, Loc loc, int spare) {
  if (loc.kind == IN_REGISTER) return loc.at;
  x86_vex(a, VMOVUPS, true, spare, 0, avx2_rm(loc), NO_IMMEDIATE);
  return spare;
}

static void move(Assembler *a, Loc to, Loc from) {
  if (to.kind == IN_REGISTER)
    x86_vex(a, VMOVUPS, true, to.at, 0, avx2_rm(from), NO_IMMEDIATE);
  else
    x86_vex(a, VMOVUPS_STORE, true, avx2_in_register(a, from, TEMP0), 0, avx2_rm(to), NO_IMMEDIATE);
}

void avx2_pack(Assembler *a, Loc from, int width) {
  bool full = avx2_is_full(a, LANE_U32);
  x86_vex(a, VPSHUFB, full, TEMP0, avx2_in_register(a, from, TEMP0), width == 1 ? TABLE(low_bytes) : TABLE(low_halves),
          NO_IMMEDIATE);
  if (!full) return;
  x86_vex(a, VEXTRACTF128, true, TEMP0, 0, x86_register(TEMP1), 1);
  x86_vex(a, width == 1 ? VPUNPCKLDQ : VPUNPCKLQDQ, false, TEMP0, TEMP0, x86_register(TEMP1), NO_IMMEDIATE);
}

static void shift_down(Assembler *a, int to, int from, int bytes) {
  if (bytes == 16)
    x86_vex(a, VEXTRACTF128, true, from, 0, x86_register(to), 1);
  else
    x86_vex(a, VPSHUFD, false, to, 0, x86_register(from), bytes == 8 ? 0xEE : 0x55);
}

/* ---- Operands. A row's address is fetched for each access, which leaves no limit on their number. ---- */

static Rm address(Assembler *a, const Inst *inst, int ahead) {
  if (ahead == 0) x86_op(a, X86_MOV, RAX, cursor_field(inst->operand, offsetof(Cursor, data)));
  return x86_indexed(RAX, COLUMN, inst->width, ahead * inst->width);
}

/* Into TEMP1, for lanes of `width` bytes. */
static void load_tail_mask(Assembler *a, int width) {
  x86_op(a, X86_LEA, RDX, TABLE(zeros));
  x86_vex(a, VMOVUPS, true, TEMP1, 0, x86_indexed(RDX, LIMIT, width, 0), NO_IMMEDIATE);
}

static void merge_tail(Assembler *a, Lane type, int to, int from) {
  load_tail_mask(a, bz_lane_size(type));
  x86_vex(a, VBLENDVPS, true, to, to, x86_register(from), TEMP1 << 4);
}

/* AVX2 cannot mask items of one or two bytes, so a tail of those goes through the scratch vector bytewise. */
static void copy_tail(Assembler *a, const Inst *inst, bool loading) {
  x86_op(a, X86_LEA, RCX, x86_at(LIMIT, 0));
  if (inst->width == 2) x86_op(a, X86_ADD_TO_RM, RCX, x86_register(RCX));
  x86_op(a, X86_LEA, RAX, x86_indexed(RAX, COLUMNS, inst->width, 0));
  x86_op(a, X86_LEA, RSI, x86_at(WORKSPACE, TARGET_SCRATCH));
  x86_op(a, X86_SUB, RSI, x86_register(RCX));
  int top = a->size; /* RCX counts up to 0, from the ends of both. */
  x86_op(a, X86_LOAD_BYTE, RDX, x86_indexed(loading ? RAX : RSI, RCX, 1, 0));
  x86_op(a, X86_STORE_BYTE, RDX, x86_indexed(loading ? RSI : RAX, RCX, 1, 0));
  x86_add(a, RCX, 1);
  x86_jump_back(a, X86_NOT_ZERO, top);
}

static void extend(Assembler *a, const Inst *inst, int to, Rm from) {
  Opcode vpmovx = OP_38((bz_lane_is_signed(inst->type) ? 0x21 : 0x31) + (inst->width == 2 ? 2 : 0));
  x86_vex(a, vpmovx, avx2_is_full(a, inst->type), to, 0, from, NO_IMMEDIATE);
}

static void load(Assembler *a, const Inst *inst, int to, Columns columns) {
  static const uint8_t vpbroadcast[] = {[1] = 0x78, [2] = 0x79, [4] = 0x58, [8] = 0x59};
  bool full = avx2_is_full(a, inst->type), narrow = inst->width < 4;
  Rm from = address(a, inst, columns.ahead);
  if (inst->invariant) {
    x86_vex(a, OP_38(vpbroadcast[inst->width]), true, to, 0, x86_at(RAX, 0), NO_IMMEDIATE);
    if (narrow) extend(a, inst, to, x86_register(to));
  } else if (narrow) {
    if (columns.tail) copy_tail(a, inst, true);
    extend(a, inst, to, columns.tail ? x86_at(WORKSPACE, TARGET_SCRATCH) : from);
  } else if (columns.tail) {
    load_tail_mask(a, inst->width);
    x86_vex(a, VPMASKMOVD, full, to, TEMP1, from, NO_IMMEDIATE);
  } else {
    x86_vex(a, VMOVUPS, full, to, 0, from, NO_IMMEDIATE);
  }
}

static void store_bytes(Assembler *a, Rm to, int from, int bytes, bool bypass) {
  Opcode op = bytes == 4 ? VMOVD_STORE : bytes == 8 ? VMOVQ_STORE : bypass ? VMOVNTPS : VMOVUPS_STORE;
  x86_vex(a, op, bytes == 32, from, 0, to, NO_IMMEDIATE);
}

static void store(Assembler *a, const Inst *inst, Loc from, Columns columns) {
  Rm to = address(a, inst, columns.ahead);
  int bytes = a->lanes * inst->width;
  if (inst->width < 4) {
    avx2_pack(a, from, inst->width);
    store_bytes(a, columns.tail ? x86_at(WORKSPACE, TARGET_SCRATCH) : to, TEMP0, bytes, inst->bypass && !columns.tail);
    if (columns.tail) copy_tail(a, inst, false);
  } else if (columns.tail) {
    load_tail_mask(a, inst->width);
    x86_vex(a, VPMASKMOVD_STORE, bytes == 32, avx2_in_register(a, from, TEMP0), TEMP1, to, NO_IMMEDIATE);
  } else {
    store_bytes(a, to, avx2_in_register(a, from, TEMP0), bytes, inst->bypass);
  }
}

static void prefetch(Assembler *a, const Inst *inst, int columns) {
  for (int ahead = 0; ahead < columns; ahead += CACHE_LINE / inst->width) x86_prefetch(a, address(a, inst, ahead));
}

static void store_first_lane(Assembler *a, const Inst *inst, int from) {
  address(a, inst, 0);
  store_bytes(a, x86_at(RAX, 0), from, inst->width, false);
}

const Target bz_target_avx2 = {
    .vector_bytes = 32,
    .registers = TEMP0,
    .write_tables = write_tables,
    .begin_rows = begin_rows,
    .end_rows = end_rows,
    .begin_columns = begin_columns,
    .end_columns = end_columns,
    .begin_tail = begin_tail,
    .end_tail = end_tail,
    .move = move,
    .load = load,
    .store = store,
    .prefetch = prefetch,
    .can_compute = avx2_can_compute,
    .compute = avx2_compute,
    .call = call,
    .merge_tail = merge_tail,
    .shift_down = shift_down,
    .store_first_lane = store_first_lane,
};

/* The AVX2 target: control flow, and moving data. */
#include "cpu/avx2.h"
#include "cpu/code.h"

#define VMOVUPS_STORE OP_0F(NO_PREFIX, 0x11)
#define VMOVNTPS OP_0F(NO_PREFIX, 0x2B)
#define VMOVD OP_0F(PREFIX_66, 0x6E)
#define VMOVQ OP_0F(PREFIX_F3, 0x7E)
#define VMOVD_STORE OP_0F(PREFIX_66, 0x7E)
#define VMOVQ_STORE OP_0F(PREFIX_66, 0xD6)
#define VPMASKMOVD OP_38(0x8C)
#define VPEXTRB OP_3A(0x14)
#define VPEXTRW OP_3A(0x15)
#define VPSHUFB OP_38(0x00)
#define VPSRLDQ OP_0F(PREFIX_66, 0x73) /* With 3 in place of a register. */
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

/* ---- Addresses. A few stay in registers, and the rest are fetched from their cursors for each access. ---- */

static const int holders[] = {RDI, R8, R9, R10, R11}; /* Calls change them. */

static Rm cursor_field(int operand, size_t field) {
  return x86_at(CURSORS, operand * (int)sizeof(Cursor) + (int)field);
}

static int holder_of(const Assembler *a, int operand) {
  for (int i = 0; i < a->held_count; i++)
    if (a->held[i] == operand) return holders[i];
  return NO_REGISTER;
}

/* Stores come first. Where speculation past them is switched off, as on many shared hosts, every load waits for their
 * addresses. */
static void choose_held(Assembler *a) {
  for (int stores = 1; stores >= 0; stores--)
    for (const Inst *inst = a->ir->code.v; inst < a->ir->code.v + a->ir->code.n; inst++) {
      bool wanted = stores ? inst->op == IR_STORE || inst->op == IR_REDUCE
                           : inst->op == IR_LOAD && (!inst->invariant || a->ir->carry_count);
      if (wanted && a->moves[inst->operand] && a->held_count < (int)COUNT(holders) &&
          holder_of(a, inst->operand) == NO_REGISTER)
        a->held[a->held_count++] = inst->operand;
    }
}

static void move_held(Assembler *a, IntegerOp op) {
  for (int i = 0; i < a->held_count; i++) x86_op(a, op, holders[i], cursor_field(a->held[i], offsetof(Cursor, data)));
}

/* The register with the address of the operand's row. RAX keeps it from one vector to the next. */
static int row_of(Assembler *a, const Inst *inst, int ahead) {
  if (holder_of(a, inst->operand) != NO_REGISTER) return holder_of(a, inst->operand);
  if (ahead == 0) x86_op(a, X86_MOV, RAX, cursor_field(inst->operand, offsetof(Cursor, data)));
  return RAX;
}

static Rm address(Assembler *a, const Inst *inst, int ahead) {
  return x86_indexed(row_of(a, inst, ahead), COLUMN, inst->width, ahead * inst->width);
}

/* ---- Control flow ---- */

static const int saved[] = {CURSORS, LIMIT, COLUMN, COLUMNS, ROWS, WORKSPACE, RAX /* Aligns the stack. */};

static Block begin_rows(Assembler *a) {
  for (size_t i = 0; i < COUNT(saved); i++) x86_push(a, saved[i]);
  x86_op(a, X86_MOV, CURSORS, x86_register(RDI));
  x86_op(a, X86_MOV, ROWS, x86_register(RSI));
  x86_op(a, X86_MOV, COLUMNS, x86_register(RDX));
  x86_op(a, X86_MOV, WORKSPACE, x86_register(RCX));
  choose_held(a);
  move_held(a, X86_MOV);
  Block rows = {.top = a->size};
  x86_op(a, X86_XOR, COLUMN, x86_register(COLUMN));
  return rows;
}

static void end_rows(Assembler *a, Block rows) {
  for (int k = 0; k < a->ir->operand_count; k++) {
    if (!a->moves[k]) continue;
    bool held = holder_of(a, k) != NO_REGISTER;
    x86_op(a, held ? X86_ADD : X86_MOV, held ? holder_of(a, k) : RAX, cursor_field(k, offsetof(Cursor, row_stride)));
    if (!held) x86_op(a, X86_ADD_TO_RM, RAX, cursor_field(k, offsetof(Cursor, data)));
  }
  x86_add(a, ROWS, -1);
  x86_jump_back(a, X86_NOT_ZERO, rows.top);
}

static void leave(Assembler *a) {
  if (a->ir->bypasses) x86_sfence(a);
  x86_vzeroupper(a);
  for (size_t i = COUNT(saved); i > 0; i--) x86_pop(a, saved[i - 1]);
  x86_return(a);
}

static Block begin_up_to_limit(Assembler *a) {
  x86_op(a, X86_CMP, COLUMN, x86_register(LIMIT));
  int exit_jump = x86_jump_ahead(a, X86_GREATER);
  return (Block){a->size, exit_jump};
}

static Block begin_columns(Assembler *a, int step) {
  x86_op(a, X86_LEA, LIMIT, x86_at(COLUMNS, -step));
  return begin_up_to_limit(a);
}

static Block begin_padding(Assembler *a) {
  x86_op(a, X86_LEA, LIMIT, x86_at(COLUMN, -1));
  x86_set(a, RAX, REDUCE_LANES - 1);
  x86_op(a, X86_OR, LIMIT, x86_register(RAX));
  return begin_up_to_limit(a);
}

static void advance(Assembler *a, int step) { x86_add(a, COLUMN, step); }

static void end_columns(Assembler *a, Block columns) {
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

static Block begin_if_any(Assembler *a, Lane type, int mask) {
  const Opcode vtestps = OP_38(0x0E);
  x86_vex(a, vtestps, avx2_is_full(a, type), mask, 0, x86_register(mask), NO_IMMEDIATE);
  return (Block){.exit_jump = x86_jump_ahead(a, X86_ZERO)};
}

static void call(Assembler *a, LaneFn *function, const int arguments[4], int count) {
  static const int registers[] = {RDI, RSI, RDX, RCX};
  move_held(a, X86_MOV_TO_RM);
  for (int k = 0; k < 4; k++) x86_op(a, X86_LEA, registers[k], x86_at(WORKSPACE, arguments[k]));
  x86_set(a, R8, (uint64_t)count);
  x86_set(a, RAX, (uintptr_t)function);
  x86_vzeroupper(a);
  x86_call(a, RAX);
  move_held(a, X86_MOV);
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
    x86_vex(a, VPSRLDQ, false, 3, to, x86_register(from), bytes);
}

/* ---- Operands ---- */

/* Into TEMP1, for lanes of `width` bytes. */
static void load_tail_mask(Assembler *a, int width) {
  x86_op(a, X86_LEA, RDX, TABLE(zeros));
  x86_vex(a, VMOVUPS, true, TEMP1, 0, x86_indexed(RDX, LIMIT, width, 0), NO_IMMEDIATE);
}

static void merge_tail(Assembler *a, Lane type, int to, int from) {
  load_tail_mask(a, bz_lane_size(type));
  x86_vex(a, VBLENDVPS, true, to, to, x86_register(from), TEMP1 << 4);
}

/* AVX2 cannot mask items of one or two bytes, so a tail of those is loaded through the scratch vector bytewise. */
static void copy_tail(Assembler *a, const Inst *inst, int row) {
  x86_op(a, X86_LEA, RCX, x86_at(LIMIT, 0));
  if (inst->width == 2) x86_op(a, X86_ADD_TO_RM, RCX, x86_register(RCX));
  x86_op(a, X86_LEA, RAX, x86_indexed(row, COLUMNS, inst->width, 0));
  x86_op(a, X86_LEA, RSI, x86_at(WORKSPACE, TARGET_SCRATCH));
  x86_op(a, X86_SUB, RSI, x86_register(RCX));
  int top = a->size; /* RCX counts up to 0, from the ends of both. */
  x86_op(a, X86_LOAD_BYTE, RDX, x86_indexed(RAX, RCX, 1, 0));
  x86_op(a, X86_STORE_BYTE, RDX, x86_indexed(RSI, RCX, 1, 0));
  x86_add(a, RCX, 1);
  x86_jump_back(a, X86_NOT_ZERO, top);
}

static void extend(Assembler *a, const Inst *inst, int to, Rm from) {
  Opcode vpmovx = OP_38((bz_lane_is_signed(inst->type) ? 0x21 : 0x31) + (inst->width == 2 ? 2 : 0));
  x86_vex(a, vpmovx, avx2_is_full(a, inst->type), to, 0, from, NO_IMMEDIATE);
}

/* How many columns a tail has, if that is known. Otherwise 0. */
static int known_tail(const Assembler *a) {
  return a->ir->columns <= a->lanes ? a->ir->columns : a->ir->columns % a->lanes ? 0 : a->lanes;
}

static void load_tail(Assembler *a, const Inst *inst, int to, Rm from) {
  int bytes = known_tail(a) * inst->width;
  if (bytes && !(bytes & (bytes - 1))) {
    x86_vex(a, bytes == 4 ? VMOVD : bytes == 8 ? VMOVQ : VMOVUPS, bytes == 32, to, 0, from, NO_IMMEDIATE);
    return;
  }
  load_tail_mask(a, inst->width);
  x86_vex(a, VPMASKMOVD, avx2_is_full(a, inst->type), to, TEMP1, from, NO_IMMEDIATE);
}

static void load(Assembler *a, const Inst *inst, int to, Columns columns) {
  static const uint8_t vpbroadcast[] = {[1] = 0x78, [2] = 0x79, [4] = 0x58, [8] = 0x59};
  bool full = avx2_is_full(a, inst->type), narrow = inst->width < 4;
  Rm from = address(a, inst, columns.ahead);
  if (inst->invariant) {
    x86_vex(a, OP_38(vpbroadcast[inst->width]), true, to, 0, x86_at(from.base, 0), NO_IMMEDIATE);
    if (narrow) extend(a, inst, to, x86_register(to));
  } else if (narrow) {
    if (columns.tail) copy_tail(a, inst, from.base);
    extend(a, inst, to, columns.tail ? x86_at(WORKSPACE, TARGET_SCRATCH) : from);
  } else if (columns.tail) {
    load_tail(a, inst, to, from);
  } else {
    x86_vex(a, VMOVUPS, full, to, 0, from, NO_IMMEDIATE);
  }
}

static void store_bytes(Assembler *a, Rm to, int from, int bytes, bool bypass) {
  Opcode op = bytes == 4 ? VMOVD_STORE : bytes == 8 ? VMOVQ_STORE : bypass ? VMOVNTPS : VMOVUPS_STORE;
  if (bytes < 4)
    x86_vex(a, bytes == 1 ? VPEXTRB : VPEXTRW, false, from, 0, to, 0);
  else
    x86_vex(a, op, bytes == 32, from, 0, to, NO_IMMEDIATE);
}

static void store_piece(Assembler *a, int bytes, bool is_last) {
  store_bytes(a, x86_at(RAX, 0), TEMP0, bytes, false);
  if (is_last) return;
  x86_add(a, RAX, bytes);
  shift_down(a, TEMP0, TEMP0, bytes);
}

/* A piece for each bit of the tail's length. AMD's masked stores are slow, and later loads have to wait for them. */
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
    x86_land(a, skip);
  }
}

static void store(Assembler *a, const Inst *inst, Loc from, Columns columns) {
  Rm to = address(a, inst, columns.ahead);
  if (inst->width < 4)
    avx2_pack(a, from, inst->width);
  else if (columns.tail)
    move(a, bz_register(TEMP0), from);
  if (columns.tail)
    store_tail(a, inst, to);
  else
    store_bytes(a, to, inst->width < 4 ? TEMP0 : avx2_in_register(a, from, TEMP0), a->lanes * inst->width,
                inst->bypass);
}

static void prefetch(Assembler *a, const Inst *inst, int columns) {
  for (int ahead = 0; ahead < columns; ahead += CACHE_LINE / inst->width) x86_prefetch(a, address(a, inst, ahead));
}

static void store_first_lane(Assembler *a, const Inst *inst, int from) {
  store_bytes(a, x86_at(row_of(a, inst, 0), 0), from, inst->width, false);
}

const Target bz_target_avx2 = {
    .vector_bytes = 32,
    .registers = TEMP0,
    .write_tables = write_tables,
    .begin_rows = begin_rows,
    .end_rows = end_rows,
    .leave = leave,
    .begin_columns = begin_columns,
    .advance = advance,
    .end_columns = end_columns,
    .begin_padding = begin_padding,
    .begin_tail = begin_tail,
    .end_tail = end_tail,
    .begin_if_any = begin_if_any,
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

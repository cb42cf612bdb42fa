/* The NEON target: control flow, and moving data. */
#include "cpu/jit/arm64/target.h"
#include "cpu/jit/code.h"

#define EXT 0x6E000000u
#define MOVI_ZERO 0x6F00E400u

enum { VECTOR_BYTES = 16 };
enum { POINTER = 9, STRIDE = 10 }; /* Integer registers that hold nothing from one micro-op to the next. */

static void write_tables(Assembler *a) {
  Tables t = {.lowest32 = {INT32_MIN, INT32_MIN, INT32_MIN, INT32_MIN},
              .lowest64 = {INT64_MIN, INT64_MIN},
              .float_past32 = {0x1p31f, 0x1p31f, 0x1p31f, 0x1p31f},
              .double_past32 = {0x1p31, 0x1p31},
              .double_past64 = {0x1p63, 0x1p63}};
  memset(t.ones, 0xFF, sizeof t.ones);
  bz_put_bytes(a, &t, sizeof t);
}

/* ---- Control flow ---- */

static const RegisterPair frame = {false, A64_FP};
static const RegisterPair saved[] = {{false, CURSORS}, {false, COLUMN}, {false, ROWS}, {false, IMAGE},
                                     {true, 8},        {true, 10},      {true, 12},    {true, 14}};

static Block begin_rows(Assembler *a) {
  static const int arguments[] = {CURSORS, ROWS, COLUMNS, WORKSPACE};
  a64_push(a, frame);
  a64_immediate(a, A64_ADD_IMMEDIATE, A64_FP, A64_SP, 0);
  for (size_t i = 0; i < COUNT(saved); i++) a64_push(a, saved[i]);
  for (int k = 0; k < 4; k++) a64_move(a, arguments[k], k);
  a64_address(a, IMAGE, 0);
  Block rows = {.top = a->size};
  a64_set(a, COLUMN, 0);
  return rows;
}

static Address cursor_field(int operand, size_t field) {
  return (Address){CURSORS, operand * (int)sizeof(Cursor) + (int)field};
}

static void end_rows(Assembler *a, Block rows) {
  for (int k = 0; k < a->ir->operand_count; k++) {
    if (!a->advances[k]) continue;
    a64_transfer(a, A64_LOAD, POINTER, cursor_field(k, offsetof(Cursor, data)));
    a64_transfer(a, A64_LOAD, STRIDE, cursor_field(k, offsetof(Cursor, row_stride)));
    a64_op(a, A64_ADD, POINTER, POINTER, STRIDE);
    a64_transfer(a, A64_STORE, POINTER, cursor_field(k, offsetof(Cursor, data)));
  }
  a64_immediate(a, A64_SUBS_IMMEDIATE, ROWS, ROWS, 1);
  a64_jump_back(a, A64_NOT_EQUAL, rows.top);
}

static void leave(Assembler *a) {
  for (size_t i = COUNT(saved); i > 0; i--) a64_pop(a, saved[i - 1]);
  a64_pop(a, frame);
  a64_return(a);
}

static Block begin_up_to_limit(Assembler *a) {
  a64_op(a, A64_SUBS, A64_ZERO, COLUMN, LIMIT);
  int exit_jump = a64_jump_ahead(a, A64_GREATER);
  return (Block){a->size, exit_jump};
}

static Block begin_columns(Assembler *a, int step) {
  a64_immediate(a, A64_SUB_IMMEDIATE, LIMIT, COLUMNS, step);
  return begin_up_to_limit(a);
}

static Block begin_padding(Assembler *a) {
  a64_immediate(a, A64_SUB_IMMEDIATE, LIMIT, COLUMN, 1);
  a64_immediate(a, A64_OR_ONES, LIMIT, LIMIT, __builtin_ctz(REDUCE_LANES) - 1);
  return begin_up_to_limit(a);
}

static void advance(Assembler *a, int step) { a64_immediate(a, A64_ADD_IMMEDIATE, COLUMN, COLUMN, step); }

static void end_columns(Assembler *a, Block columns) {
  a64_op(a, A64_SUBS, A64_ZERO, COLUMN, LIMIT);
  a64_jump_back(a, A64_LESS_EQUAL, columns.top);
  a64_bind_jump(a, columns.exit_jump);
}

static Block begin_tail(Assembler *a) {
  a64_op(a, A64_SUBS, LIMIT, COLUMNS, COLUMN);
  return (Block){.exit_jump = a64_jump_ahead(a, A64_LESS_EQUAL)};
}

static void end_tail(Assembler *a, Block tail) { a64_bind_jump(a, tail.exit_jump); }

static Block begin_if_any(Assembler *a, Lane type, int mask) {
  const uint32_t umaxp = 0x6EA0A400, fmov_to_integer = 0x9E660000;
  if (a->lanes * bz_lane_size(type) > 8) a64_op(a, umaxp, mask, mask, mask);
  a64_op(a, fmov_to_integer, POINTER, mask, 0);
  a64_immediate(a, A64_SUBS_IMMEDIATE, A64_ZERO, POINTER, 0);
  return (Block){.exit_jump = a64_jump_ahead(a, A64_EQUAL)};
}

static void call(Assembler *a, Call c) {
  for (int k = 0; k < 4; k++) a64_immediate(a, A64_ADD_IMMEDIATE, k, WORKSPACE, c.arguments[k]);
  if (c.operand != NO_VALUE) a64_transfer(a, A64_LOAD, 3, cursor_field(c.operand, offsetof(Cursor, data)));
  if (c.count)
    a64_set(a, 4, (uint64_t)c.count);
  else
    a64_move(a, 4, LIMIT);
  a64_set(a, POINTER, c.function);
  a64_call(a, POINTER);
}

/* ---- Between registers and the workspace ---- */

static Address address_of(Loc loc) { return (Address){loc.kind == IN_IMAGE ? IMAGE : WORKSPACE, loc.at}; }

int neon_in_register(Assembler *a, Loc loc, int temp) {
  if (loc.kind == IN_REGISTER) return loc.at;
  a64_transfer_vector(a, A64_LOAD, temp, VECTOR_BYTES, address_of(loc));
  return temp;
}

void neon_move(Assembler *a, Loc to, Loc from) {
  int source = neon_in_register(a, from, to.kind == IN_REGISTER ? to.at : TEMP0);
  if (to.kind != IN_REGISTER)
    a64_transfer_vector(a, A64_STORE, source, VECTOR_BYTES, address_of(to));
  else if (source != to.at)
    a64_op(a, ORR, to.at, source, source);
}

static void shift_down(Assembler *a, int to, int from, int bytes) {
  a64_op(a, EXT | (uint32_t)bytes << 11, to, from, from);
}

static void merge_tail(Assembler *a, Lane type, int to, int from) {
  a64_scaled(a, A64_SUB, POINTER, IMAGE, LIMIT, bz_lane_size(type));
  a64_transfer_vector(a, A64_LOAD, TEMP0, VECTOR_BYTES, (Address){POINTER, offsetof(Tables, zeros)});
  neon_select(a, to, TEMP0, from, to);
}

/* ---- Operands. A row's address is fetched for each access, which leaves no limit on their number. ---- */

static void point_at_row(Assembler *a, const Inst *inst) {
  a64_transfer(a, A64_LOAD, POINTER, cursor_field(inst->operand, offsetof(Cursor, data)));
}

static Address address(Assembler *a, const Inst *inst, int ahead) {
  if (ahead == 0) {
    point_at_row(a, inst);
    a64_scaled(a, A64_ADD, POINTER, POINTER, COLUMN, inst->width);
  }
  return (Address){POINTER, ahead * inst->width};
}

/* NEON has no masked access, so a tail goes lane by lane. In a recurrence a tail may fill the whole vector. */
static void transfer_tail(Assembler *a, Direction direction, int reg, int width) {
  enum { INSTRUCTIONS_PER_LANE = 3 };
  if (direction == A64_LOAD) a64_op(a, MOVI_ZERO, reg, 0, 0);
  a64_transfer_lane(a, direction, reg, 0, width, POINTER);
  for (int lane = 1; lane < a->lanes; lane++) {
    a64_immediate(a, A64_SUBS_IMMEDIATE, A64_ZERO, LIMIT, lane);
    a64_skip(a, A64_LESS_EQUAL, (a->lanes - lane - 1) * INSTRUCTIONS_PER_LANE + 1);
    a64_transfer_lane(a, direction, reg, lane, width, POINTER);
  }
}

/* Items lie side by side in the register, as they do in memory. */
static void transfer_items(Assembler *a, Direction direction, const Inst *inst, int reg, Columns columns) {
  Address items = address(a, inst, columns.ahead);
  if (columns.tail)
    transfer_tail(a, direction, reg, inst->width);
  else
    a64_transfer_vector(a, direction, reg, a->lanes * inst->width, items);
}

static void load(Assembler *a, const Inst *inst, int to, Columns columns) {
  if (inst->invariant) {
    point_at_row(a, inst);
    a64_load_every_lane(a, to, inst->width, POINTER);
  } else {
    transfer_items(a, A64_LOAD, inst, to, columns);
  }
  for (int width = inst->width; width < 4; width *= 2) a64_widen(a, to, to, width, bz_lane_is_signed(inst->type));
}

static void load_address(Assembler *a, const Inst *inst, int to, Columns columns) {
  const uint32_t dup_from_integer = 0x4E000C00;
  if (inst->invariant)
    point_at_row(a, inst);
  else
    address(a, inst, columns.ahead);
  a64_immediate(a, A64_ADD_IMMEDIATE, STRIDE, POINTER, columns.ahead);
  a64_op(a, dup_from_integer, to, STRIDE, bz_lane_size(inst->type)); /* The last field gives the width of a lane. */
}

static void seek(Assembler *a, const Inst *inst, int items_at, int size, bool back) {
  const uint32_t sxtw = 0x93407C00;
  a64_transfer(a, A64_LOAD, STRIDE, (Address){WORKSPACE, items_at});
  if (size == 4) a64_op(a, sxtw, STRIDE, STRIDE, 0);
  point_at_row(a, inst);
  a64_scaled(a, back ? A64_SUB : A64_ADD, POINTER, POINTER, STRIDE, inst->width);
  a64_transfer(a, A64_STORE, POINTER, cursor_field(inst->operand, offsetof(Cursor, data)));
}

/* The non-temporal hint is ignored: Arm's cores detect a stream of stores by themselves. */
static void store(Assembler *a, const Inst *inst, Loc from, Columns columns) {
  int items = neon_in_register(a, from, TEMP0);
  for (int width = 2; width >= inst->width; width /= 2) {
    a64_narrow(a, TEMP0, items, width);
    items = TEMP0;
  }
  transfer_items(a, A64_STORE, inst, items, columns);
}

static void prefetch(Assembler *a, const Inst *inst, int columns) {
  for (int ahead = 0; ahead < columns; ahead += CACHE_LINE / inst->width) a64_prefetch(a, address(a, inst, ahead));
}

static void store_first_lane(Assembler *a, const Inst *inst, int from) {
  point_at_row(a, inst);
  a64_transfer_vector(a, A64_STORE, from, inst->width, (Address){POINTER, 0});
}

const Target bz_target_neon = {
    .vector_bytes = VECTOR_BYTES,
    .registers = TEMP0,
    .overwrites_addend = true,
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
    .move = neon_move,
    .load = load,
    .store = store,
    .prefetch = prefetch,
    .load_address = load_address,
    .seek = seek,
    .can_compute = neon_can_compute,
    .prefers_memory = neon_prefers_memory,
    .compute = neon_compute,
    .call = call,
    .merge_tail = merge_tail,
    .shift_down = shift_down,
    .store_first_lane = store_first_lane,
};

/* The x86 targets: control flow, and the addresses of operands. */
#include "cpu/jit/code.h"
#include "cpu/jit/x86/target.h"

/* ---- Addresses. A few stay in registers, and the rest are fetched from their cursors for each access. ---- */

static const int pinned_registers[] = {RDI, R8, R9, R10, R11}; /* Not preserved by calls. */

static Rm cursor_field(int operand, size_t field) {
  return x86_at(CURSORS, operand * (int)sizeof(Cursor) + (int)field);
}

static int register_of_operand(const Assembler *a, int operand) {
  for (int i = 0; i < a->pinned_count; i++)
    if (a->pinned[i] == operand) return pinned_registers[i];
  return NO_REGISTER;
}

/* Chooses the operands whose addresses stay in registers. Stores have priority: where speculative store bypass is
 * disabled, as on many shared hosts, every load waits for the addresses of earlier stores. */
static void choose_pinned(Assembler *a) {
  for (int stores = 1; stores >= 0; stores--)
    for (const Inst *inst = a->ir->code.v; inst < a->ir->code.v + a->ir->code.n; inst++) {
      bool wanted = stores ? inst->op == IR_STORE || inst->op == IR_REDUCE
                           : inst->op == IR_LOAD && (!inst->invariant || a->ir->carry_count);
      if (wanted && a->advances[inst->operand] && a->pinned_count < (int)COUNT(pinned_registers) &&
          register_of_operand(a, inst->operand) == NO_REGISTER)
        a->pinned[a->pinned_count++] = inst->operand;
    }
}

static void move_pinned(Assembler *a, IntegerOp op) {
  for (int i = 0; i < a->pinned_count; i++)
    x86_op(a, op, pinned_registers[i], cursor_field(a->pinned[i], offsetof(Cursor, data)));
}

/* The register that holds the address of the operand's row. An address that is not pinned is loaded into RAX for the
 * first vector, and stays there for the rest. */
static int row_of(Assembler *a, const Inst *inst, int ahead) {
  if (register_of_operand(a, inst->operand) != NO_REGISTER) return register_of_operand(a, inst->operand);
  if (ahead == 0) x86_op(a, X86_MOV, RAX, cursor_field(inst->operand, offsetof(Cursor, data)));
  return RAX;
}

Rm x86_address(Assembler *a, const Inst *inst, int ahead) {
  return x86_indexed(row_of(a, inst, ahead), COLUMN, inst->width, ahead * inst->width);
}

/* AVX2 cannot broadcast from an integer register, so the address goes through memory. */
void x86_load_address(Assembler *a, const Inst *inst, int to, Columns columns) {
  Rm address = x86_address(a, inst, columns.ahead), scratch = x86_at(WORKSPACE, TARGET_SCRATCH);
  x86_op(a, X86_LEA, RCX, inst->invariant ? x86_at(address.base, 0) : address);
  x86_op(a, X86_MOV_TO_RM, RCX, scratch);
  x86_load(a, &(Inst){.type = inst->type, .width = bz_lane_size(inst->type), .invariant = true}, to, scratch);
}

void x86_seek(Assembler *a, const Inst *inst, int items_at, int size, bool back) {
  int pinned = register_of_operand(a, inst->operand);
  x86_op(a, size == 4 ? X86_LOAD_INT32 : X86_MOV, RAX, x86_at(WORKSPACE, items_at));
  for (int scale = 1; scale < inst->width; scale *= 2) x86_op(a, X86_ADD, RAX, x86_register(RAX));
  x86_op(a, back ? X86_SUB_FROM_RM : X86_ADD_TO_RM, RAX,
         pinned == NO_REGISTER ? cursor_field(inst->operand, offsetof(Cursor, data)) : x86_register(pinned));
}

/* ---- Control flow ---- */

static const int saved[] = {CURSORS, LIMIT, COLUMN, COLUMNS, ROWS, WORKSPACE, RAX /* Aligns the stack. */};

Block x86_begin_rows(Assembler *a) {
  for (size_t i = 0; i < COUNT(saved); i++) x86_push(a, saved[i]);
  x86_op(a, X86_MOV, CURSORS, x86_register(RDI));
  x86_op(a, X86_MOV, ROWS, x86_register(RSI));
  x86_op(a, X86_MOV, COLUMNS, x86_register(RDX));
  x86_op(a, X86_MOV, WORKSPACE, x86_register(RCX));
  choose_pinned(a);
  move_pinned(a, X86_MOV);
  Block rows = {.top = a->size};
  x86_op(a, X86_XOR, COLUMN, x86_register(COLUMN));
  return rows;
}

void x86_end_rows(Assembler *a, Block rows) {
  for (int k = 0; k < a->ir->operand_count; k++) {
    if (!a->advances[k]) continue;
    bool pinned = register_of_operand(a, k) != NO_REGISTER;
    x86_op(a, pinned ? X86_ADD : X86_MOV, pinned ? register_of_operand(a, k) : RAX,
           cursor_field(k, offsetof(Cursor, row_stride)));
    if (!pinned) x86_op(a, X86_ADD_TO_RM, RAX, cursor_field(k, offsetof(Cursor, data)));
  }
  x86_add(a, ROWS, -1);
  x86_jump_back(a, X86_NOT_ZERO, rows.top);
}

void x86_leave(Assembler *a) {
  if (a->ir->has_nontemporal_stores) x86_sfence(a);
  x86_vzeroupper(a);
  for (size_t i = COUNT(saved); i > 0; i--) x86_pop(a, saved[i - 1]);
  x86_return(a);
}

static Block begin_up_to_limit(Assembler *a) {
  x86_op(a, X86_CMP, COLUMN, x86_register(LIMIT));
  int exit_jump = x86_jump_ahead(a, X86_GREATER);
  return (Block){a->size, exit_jump};
}

Block x86_begin_columns(Assembler *a, int step) {
  x86_op(a, X86_LEA, LIMIT, x86_at(COLUMNS, -step));
  return begin_up_to_limit(a);
}

Block x86_begin_padding(Assembler *a) {
  x86_op(a, X86_LEA, LIMIT, x86_at(COLUMN, -1));
  x86_set(a, RAX, REDUCE_LANES - 1);
  x86_op(a, X86_OR, LIMIT, x86_register(RAX));
  return begin_up_to_limit(a);
}

void x86_advance(Assembler *a, int step) { x86_add(a, COLUMN, step); }

void x86_end_columns(Assembler *a, Block columns) {
  x86_op(a, X86_CMP, COLUMN, x86_register(LIMIT));
  x86_jump_back(a, X86_LESS_EQUAL, columns.top);
  x86_bind_jump(a, columns.exit_jump);
}

Block x86_begin_tail(Assembler *a) {
  x86_op(a, X86_MOV, LIMIT, x86_register(COLUMN));
  x86_op(a, X86_SUB, LIMIT, x86_register(COLUMNS));
  return (Block){.exit_jump = x86_jump_ahead(a, X86_GREATER_EQUAL)};
}

void x86_end_tail(Assembler *a, Block tail) { x86_bind_jump(a, tail.exit_jump); }

void x86_call_lanes(Assembler *a, Call call) {
  static const int registers[] = {RDI, RSI, RDX, RCX};
  move_pinned(a, X86_MOV_TO_RM);
  for (int k = 0; k < 4; k++) x86_op(a, X86_LEA, registers[k], x86_at(WORKSPACE, call.arguments[k]));
  if (call.operand != NO_VALUE) x86_op(a, X86_MOV, RCX, cursor_field(call.operand, offsetof(Cursor, data)));
  if (call.count) {
    x86_set(a, R8, (uint64_t)call.count);
  } else {
    x86_op(a, X86_MOV, R8, x86_register(COLUMNS));
    x86_op(a, X86_SUB, R8, x86_register(COLUMN));
  }
  x86_set(a, RAX, call.function);
  x86_vzeroupper(a);
  x86_call(a, RAX);
  move_pinned(a, X86_MOV);
}

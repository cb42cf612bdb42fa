#include "kernel/ir.h"

_Static_assert(sizeof(Inst) == 10 * sizeof(int) + sizeof(uint64_t), "instructions are compared bytewise");

V v_add_inst(Ir *ir, Inst inst) {
  if (inst.in[0] != NO_VALUE && (!bz_has_effect(&inst) || inst.op == IR_SEEK || inst.op == IR_FAULT)) {
    inst.invariant = true;
    for (int k = 0; k < 3 && inst.in[k] != NO_VALUE; k++) inst.invariant &= ir->code.v[inst.in[k]].invariant;
  }
  int id = bz_table_intern(&ir->seen, BYTES_OF(inst), ir->code.n);
  if (id == ir->code.n) *PUSH(ir->arena, ir->code) = inst;
  return (V){ir, id, (uint8_t)inst.result, false};
}

V v_bits(Ir *ir, Lane type, uint64_t bits) {
  Lane stored = bz_lane_bits(type);
  Inst inst = {IR_CONST,
               stored,
               stored,
               {NO_VALUE, NO_VALUE, NO_VALUE},
               .invariant = true,
               .bits = stored == LANE_U32 ? (uint32_t)bits : bits};
  return v_as(v_add_inst(ir, inst), type);
}

V v_const(V like, double value) {
  uint64_t bits = 0;
  bz_write_double(&bits, like.type == LANE_F32 ? BZ_F32 : like.type == LANE_F64 ? BZ_F64 : BZ_I64, value);
  return v_int(like, bits);
}

static V apply(MicroOp op, Lane result, V a, int b, int c) {
  return v_add_inst(a.ir, (Inst){op, a.type, result, {a.id, b, c}, .bits = 0});
}

V v_unary(MicroOp op, V a) {
  return apply(op, op == IR_FROM_HALF ? LANE_F32 : op == IR_TO_HALF ? LANE_U32 : a.type, a, NO_VALUE, NO_VALUE);
}

V v_binary(MicroOp op, V a, V b) {
  V result = apply(op, a.type, a, b.id, NO_VALUE);
  result.mask = a.mask && b.mask && (op == IR_AND || op == IR_OR || op == IR_XOR);
  return result;
}

V v_compare(MicroOp op, V a, V b) {
  V result = apply(op, bz_lane_bits(a.type), a, b.id, NO_VALUE);
  result.mask = true;
  return result;
}

V v_fma(V a, V b, V c) { return apply(IR_FMA, a.type, a, b.id, c.id); }

V v_select(V mask, V a, V b) {
  V result = apply(IR_SELECT, a.type, v_as(v_resize_mask(mask, a.type), a.type), a.id, b.id);
  result.mask = a.mask && b.mask;
  return result;
}

V v_convert(V a, Lane type) {
  bool integers = !v_is_float(a) && !bz_lane_is_float(type);
  if (a.type == type || (integers && bz_lane_size(a.type) == bz_lane_size(type))) return v_as(a, type);
  if (a.type == LANE_U32 && type == LANE_F32) {
    /* Few processors convert unsigned lanes. Both halves convert exactly, so only their sum rounds. */
    V high = apply(IR_CONVERT, type, v_as(v_shr(a, 16), LANE_I32), NO_VALUE, NO_VALUE);
    V low = apply(IR_CONVERT, type, v_as(v_and(a, v_int(a, 0xffff)), LANE_I32), NO_VALUE, NO_VALUE);
    return v_fma(high, v_const(high, 65536), low);
  }
  return apply(IR_CONVERT, type, a, NO_VALUE, NO_VALUE);
}

V v_resize_mask(V mask, Lane like) {
  V resized = v_convert(v_as(mask, bz_lane_size(mask.type) == 4 ? LANE_I32 : LANE_I64), bz_lane_bits(like));
  resized.mask = true;
  return resized;
}

V v_call2_where(V mask, MathFunction function, V a, V b, V otherwise) {
  V called = v_add_inst(a.ir, (Inst){IR_CALL, a.type, a.type, {a.id, b.id, mask.id}, .function = function});
  return v_select(mask, called, otherwise);
}

V v_call_where(V mask, MathFunction function, V a, V otherwise) {
  return v_call2_where(mask, function, a, a, otherwise);
}

V v_not(V a) {
  V ones = v_int(a, UINT64_MAX);
  ones.mask = true;
  return v_xor(a, ones);
}

V v_neg(V a) { return v_is_float(a) ? v_xor(a, v_const(a, -0.0)) : v_sub(v_const(a, 0), a); }

V v_abs(V a) {
  if (v_is_float(a)) return v_and(a, v_int(a, a.type == LANE_F32 ? INT32_MAX : INT64_MAX));
  return bz_lane_is_signed(a.type) ? v_binary(IR_MAX, a, v_neg(a)) : a;
}

V v_sign_bit(V a) { return v_and(a, v_const(a, -0.0)); }
V v_zero_where(V mask, V a) { return v_binary(IR_ANDNOT, v_as(v_resize_mask(mask, a.type), a.type), a); }

static void drop_dead_code(Ir *ir) {
  int *number = ARENA_NEW(ir->arena, int, ir->code.n); /* First whether each value is used, then its new number. */
  for (int i = ir->code.n - 1; i >= 0; i--) {
    const Inst *inst = &ir->code.v[i];
    number[i] |= bz_has_effect(inst);
    for (int k = 0; number[i] && k < 3 && inst->in[k] != NO_VALUE; k++) number[inst->in[k]] = true;
  }
  int count = 0;
  for (int i = 0; i < ir->code.n; i++) {
    if (!number[i]) continue;
    Inst inst = ir->code.v[i];
    for (int k = 0; k < 3 && inst.in[k] != NO_VALUE; k++) inst.in[k] = number[inst.in[k]];
    ir->code.v[number[i] = count++] = inst;
  }
  ir->code.n = count;
}

static void summarize(Ir *ir) {
  ir->last_use = ARENA_NEW(ir->arena, int, ir->code.n);
  for (int i = 0; i < ir->code.n; i++) {
    const Inst *inst = &ir->code.v[i];
    for (int k = 0; k < 3 && inst->in[k] != NO_VALUE; k++) ir->last_use[inst->in[k]] = i;
    ir->operand_count = MAX(ir->operand_count, inst->operand + 1);
    ir->reduction_count += inst->op == IR_REDUCE;
    ir->carry_count = MAX(ir->carry_count, bz_carry_of(inst));
    ir->has_nontemporal_stores |= inst->op == IR_STORE && inst->nontemporal;
    ir->wide |= bz_lane_size(inst->result) == 8;
  }
}

static void assign_slots(Ir *ir) {
  int *unused = ARENA_NEW(ir->arena, int, ir->code.n), unused_count = 0, live = 0;
  ir->slot = ARENA_NEW(ir->arena, int, ir->code.n);
  for (int i = 0; i < ir->code.n; i++) {
    const Inst *inst = &ir->code.v[i];
    bool temporary = !inst->invariant && !bz_has_effect(inst);
    if (inst->op != IR_STORE) ir->slot[i] = temporary && unused_count ? unused[--unused_count] : ir->slot_count++;
    for (int k = 0; k < 3 && inst->in[k] != NO_VALUE; k++) {
      int in = inst->in[k];
      bool repeated = (k > 0 && in == inst->in[0]) || (k > 1 && in == inst->in[1]);
      if (repeated || ir->last_use[in] != i || ir->code.v[in].invariant) continue;
      unused[unused_count++] = ir->slot[in];
      live--;
    }
    live += temporary;
    ir->pressure = MAX(ir->pressure, live);
  }
}

void bz_ir_finish(Ir *ir) {
  drop_dead_code(ir);
  summarize(ir);
  assign_slots(ir);
}

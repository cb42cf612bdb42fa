#include "kernel/loop.h"

Lane bz_lane_of(Dtype dtype) {
  if (bz_is_float(dtype)) return dtype == BZ_F64 ? LANE_F64 : LANE_F32;
  if (bz_itemsize(dtype) == 8) return bz_is_signed(dtype) ? LANE_I64 : LANE_U64;
  return bz_is_signed(dtype) ? LANE_I32 : LANE_U32;
}

static bool is_emulated_bfloat(const Ir *ir, Dtype dtype) { return dtype == BZ_BF16 && !ir->has_bfloat; }

/* The lanes that hold a dtype's items as they are in memory. */
static Lane memory_lane(const Ir *ir, Dtype dtype) {
  return dtype == BZ_F16 || is_emulated_bfloat(ir, dtype) ? LANE_U32 : bz_lane_of(dtype);
}

static V nonzero(V x) { return v_not(v_equal(x, v_const(x, 0))); }

/* Rounds to nearest, ties to even. A NaN stays one if its low 16 bits are 0. */
static V round_bits_to_bfloat(V x) {
  V bits = v_as(x, LANE_U32);
  V odd = v_and(v_shr(bits, 16), v_int(bits, 1));
  return v_as(v_and(v_add(v_add(bits, odd), v_int(bits, 0x7fff)), v_int(bits, 0xffff0000)), LANE_F32);
}

/* Every NaN becomes the canonical one, since rounding could turn another into infinity. */
static V round_to_bfloat(V x) {
  if (x.ir->has_bfloat) return v_unary(IR_ROUND_BFLOAT, v_as(x, LANE_F32));
  return v_select(v_equal(x, x), round_bits_to_bfloat(x), v_bits(x.ir, LANE_F32, 0x7fc00000));
}

/* Rounds or wraps a result to its dtype, so that fusing two ops gives the same bits as storing between them. */
static V round_to_dtype(V x, Dtype dtype) {
  unsigned unused_bits = 32 - 8 * (unsigned)bz_itemsize(dtype);
  switch (dtype) {
  case BZ_BOOL: return v_resize_mask(x.mask ? x : nonzero(x), LANE_U32);
  case BZ_F16: return v_unary(IR_FROM_HALF, v_unary(IR_TO_HALF, x));
  case BZ_BF16: return round_to_bfloat(x);
  case BZ_U8:
  case BZ_U16: return v_and(x, v_int(x, UINT32_MAX >> unused_bits));
  case BZ_I8:
  case BZ_I16: return v_shr(v_shl(x, unused_bits), unused_bits);
  default: return x;
  }
}

static V decode(V item, Dtype dtype) {
  if (dtype == BZ_BOOL) return nonzero(item);
  if (dtype == BZ_F16) return v_unary(IR_FROM_HALF, item);
  return is_emulated_bfloat(item.ir, dtype) ? v_as(v_shl(item, 16), LANE_F32) : item;
}

static V encode(V x, Dtype dtype) {
  const Inst *made_by = &x.ir->code.v[x.id];
  if (dtype == BZ_BOOL) return v_shr(x, 31);
  if (dtype == BZ_F16) return made_by->op == IR_FROM_HALF ? (V){.id = made_by->in[0]} : v_unary(IR_TO_HALF, x);
  return is_emulated_bfloat(x.ir, dtype) ? v_shr(v_as(x, LANE_U32), 16) : x;
}

static Inst memory_inst(const Ir *ir, MicroOp op, const Term *term, int value) {
  Lane lane = memory_lane(ir, term->dtype);
  return (Inst){op,
                lane,
                lane,
                {value, NO_VALUE, NO_VALUE},
                .operand = term->operand,
                .width = bz_itemsize(term->dtype),
                .nontemporal = term->kind == TERM_STORE_NONTEMPORAL,
                .invariant = term->kind == TERM_BROADCAST,
                .bits = term->kind == TERM_LOAD || term->kind == TERM_STORE ? term->carry : 0};
}

static V load(Ir *ir, const Term *term) {
  return decode(v_add_inst(ir, memory_inst(ir, IR_LOAD, term, NO_VALUE)), term->dtype);
}

static V store(const Term *term, V x) {
  return v_add_inst(x.ir, memory_inst(x.ir, IR_STORE, term, encode(x, term->dtype).id));
}

MicroOp bz_fold_of(Combine combine) {
  static const MicroOp folds[] = {
      [COMBINE_SUM] = IR_ADD, [COMBINE_PROD] = IR_MUL, [COMBINE_MAX] = IR_MAXIMUM, [COMBINE_MIN] = IR_MINIMUM};
  return folds[combine];
}

static V reduce(const Term *term, V x) {
  Inst inst = memory_inst(x.ir, IR_REDUCE, term, x.id);
  inst.fold = bz_fold_of((Combine)term->combine);
  inst.bits = bz_identity((Combine)term->combine, term->dtype);
  return v_add_inst(x.ir, inst);
}

static void accumulate(const Term *term, V x) {
  store(term, v_binary(bz_fold_of((Combine)term->combine), load(x.ir, term), x));
}

static void accumulate_rows(const Term *term, V x, uintptr_t carry) {
  Term before = {TERM_LOAD, term->dtype, .operand = term->operand, .carry = carry}, after = before;
  after.kind = TERM_STORE;
  store(&after, v_binary(bz_fold_of((Combine)term->combine), load(x.ir, &before), x));
}

/* ---- Indexing ---- */

static V position(Ir *ir, Lane lane, int operand, bool invariant) {
  return v_add_inst(
      ir, (Inst){IR_POSITION, lane, lane, {NO_VALUE, NO_VALUE, NO_VALUE}, operand, .width = 1, .invariant = invariant});
}

/* A negative index wraps to a huge unsigned one, so one comparison finds both ends. */
static V checked_index(const Term *term, Args x) {
  V start = bz_lane_is_signed(x.a.type) ? v_add(x.a, v_and(v_less(x.a, v_int(x.a, 0)), x.b)) : x.a;
  Lane bits = bz_lane_bits(x.a.type);
  V is_bad = v_less(v_as(x.c, bits), v_as(start, bits));
  v_add_inst(x.a.ir, (Inst){IR_FAULT, x.a.type, x.a.type, {x.a.id, is_bad.id, NO_VALUE}, term->operand, .width = 8});
  V valid = v_convert(v_zero_where(is_bad, v_as(start, x.a.type)), bz_lane_of(term->dtype));
  return term->arity == 4 ? v_mul(valid, x.d) : valid;
}

/* If a row's items are adjacent in the term's operand, moves the operand to the first of them. */
static bool seek_row(const Term *term, V offset, V columns) {
  Ir *ir = offset.ir;
  Inst of_columns = ir->code.v[columns.id];
  if (!ir->has_seek || !ir->code.v[offset.id].invariant || of_columns.op != IR_POSITION || of_columns.invariant)
    return false;
  V start = v_add(offset, position(ir, of_columns.type, of_columns.operand, true));
  v_add_inst(ir, memory_inst(ir, IR_SEEK, term, start.id));
  return true;
}

static V gather(const Term *term, Args x) {
  if (seek_row(term, x.a, x.b)) return load(x.a.ir, term);
  return decode(v_add_inst(x.a.ir, memory_inst(x.a.ir, IR_GATHER, term, v_add(x.a, x.b).id)), term->dtype);
}

static void scatter(const Term *term, Args x) {
  if (seek_row(term, x.a, x.b)) {
    accumulate(term, x.c);
    return;
  }
  Inst inst = memory_inst(x.a.ir, IR_SCATTER, term, v_add(x.a, x.b).id);
  inst.in[1] = x.c.id;
  inst.fold = bz_fold_of((Combine)term->combine);
  v_add_inst(x.a.ir, inst);
}

/* ---- A loop's body ---- */

static Args arguments_of(Ir *ir, const Term *term, Terms terms, const V *values) {
  Args args = {.a.ir = ir, .b.ir = ir, .c.ir = ir, .d.ir = ir, .to = term->dtype};
  V *operands[] = {&args.a, &args.b, &args.c, &args.d};
  for (int k = 0; k < term->arity; k++) {
    *operands[k] = values[term->in[k]];
    args.from = terms.v[term->in[k]].dtype;
  }
  return args;
}

/* Whether the value is one of the term's inputs, and has its dtype. */
static bool is_like_input(const Term *term, Terms terms, const V *values, int id) {
  for (int k = 0; k < term->arity; k++)
    if (values[term->in[k]].id == id && terms.v[term->in[k]].dtype == term->dtype) return true;
  return false;
}

/* Rounding to a half type costs more than most ops, so it is spared where the op is one instruction on such values. One
 * that picks an input is exact. Arithmetic gives either an input's NaN or the default one, which both round safely. */
static V round_result(const Term *term, Terms terms, const V *values, V x) {
  Inst made_by = x.ir->code.v[x.id];
  bool selects = made_by.op == IR_SELECT;
  if ((term->dtype != BZ_F16 && !is_emulated_bfloat(x.ir, term->dtype)) ||
      !is_like_input(term, terms, values, made_by.in[selects]) ||
      !is_like_input(term, terms, values, made_by.in[1 + selects]))
    return round_to_dtype(x, term->dtype);
  if (selects || made_by.op == IR_MINIMUM || made_by.op == IR_MAXIMUM) return x;
  bool is_arithmetic = made_by.op == IR_ADD || made_by.op == IR_SUB || made_by.op == IR_MUL || made_by.op == IR_DIV;
  return is_arithmetic && term->dtype == BZ_BF16 ? round_bits_to_bfloat(x) : round_to_dtype(x, term->dtype);
}

void bz_lower_terms(Ir *ir, Terms terms) {
  V *values = ARENA_NEW(ir->arena, V, terms.n);
  uintptr_t carries = 0;
  /* Loop-carried values are all loaded before any is stored, so that each needs only one register. */
  for (int i = 0; i < terms.n; i++)
    if (terms.v[i].kind == TERM_LOAD && terms.v[i].carry) load(ir, &terms.v[i]);
  for (int i = 0; i < terms.n; i++) {
    const Term *term = &terms.v[i];
    Args x = arguments_of(ir, term, terms, values);
    switch (term->kind) {
    case TERM_APPLY: values[i] = round_result(term, terms, values, term->body(x)); break;
    case TERM_NARROW:
      ir->columns = term->operand;
      ir->steady = term->steady;
      break;
    case TERM_SCAN: break;
    case TERM_LOAD:
    case TERM_BROADCAST: values[i] = load(ir, term); break;
    case TERM_POSITION:
    case TERM_ROW_POSITION:
      values[i] = position(ir, bz_lane_of(term->dtype), term->operand, term->kind == TERM_ROW_POSITION);
      break;
    case TERM_INDEX: values[i] = checked_index(term, x); break;
    case TERM_GATHER: values[i] = gather(term, x); break;
    case TERM_PREFETCH: v_add_inst(ir, memory_inst(ir, IR_PREFETCH, term, NO_VALUE)); break;
    case TERM_STORE_NONTEMPORAL:
    case TERM_STORE: store(term, x.a); break;
    case TERM_REDUCE: reduce(term, x.a); break;
    case TERM_ACCUMULATE: accumulate(term, x.a); break;
    case TERM_ACCUMULATE_ROWS: accumulate_rows(term, x.a, ++carries); break;
    case TERM_SCATTER: scatter(term, x); break;
    }
  }
  bz_ir_finish(ir);
}

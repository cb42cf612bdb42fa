/* The kernel IR: straight-line SSA over vector lanes, run for every column of every row of a loop.
 *
 * Each micro-op is defined exactly, on every processor, so that the interpreter and all the emitters give the same
 * bits. */
#pragma once

#include "base/key.h"
#include "kernel/combine.h"

#include <stdio.h>

/* The type of one lane of a vector. Narrower dtypes are widened when they are loaded. */
typedef enum { LANE_I32, LANE_U32, LANE_F32, LANE_I64, LANE_U64, LANE_F64, LANE_COUNT } Lane;

static inline int bz_lane_size(Lane t) { return t >= LANE_I64 ? 8 : 4; }
static inline bool bz_lane_is_float(Lane t) { return t == LANE_F32 || t == LANE_F64; }
static inline bool bz_lane_is_signed(Lane t) { return t == LANE_I32 || t == LANE_I64; }
/* The unsigned type of the same width. A comparison gives one, with all bits set for true. */
static inline Lane bz_lane_bits(Lane t) { return t >= LANE_I64 ? LANE_U64 : LANE_U32; }

/* clang-format off */
#define BZ_MICRO_OPS(X) \
  X(CONST)                /* The constant `bits`. */ \
  X(LOAD)                 /* From `operand`, extending items of `width` bytes as `type` does. */ \
  X(STORE)                /* The low `width` bytes of a. */ \
  X(REDUCE)               /* Reduces a row of a with `fold`, starting from `bits`, to one stored item. */ \
  X(PREFETCH)             /* Prefetches from `operand`, which may lie outside any array. */ \
  X(POSITION)             /* The address of each column of `operand`, which has no memory and items of one byte. */ \
  X(GATHER)               /* As LOAD, of the items that are a items on from the start of `operand`'s row. */ \
  X(SCATTER)              /* Folds b into those items with `fold`, column by column. */ \
  X(SEEK)                 /* Moves `operand` on by a items, for this row only. a is invariant. */ \
  X(FAULT)                /* Where the mask b is set, raises the uint64 of `operand` to a, if a is greater. */ \
  X(ADD) X(SUB) X(MUL)    /* Integers wrap. */ \
  X(DIV)                  /* Floats only. */ \
  X(POW)                  /* Integers only, where the mask c is set: the true value, truncated. */ \
  X(FMA)                  /* a * b + c, rounded once */ \
  X(SQRT) X(FLOOR) X(CEIL) X(RINT) \
  X(MIN)                  /* a < b ? a : b */ \
  X(MAX)                  /* a > b ? a : b */ \
  X(MINIMUM) X(MAXIMUM)   /* As MIN and MAX, but NaN if either operand is. */ \
  X(AND) X(OR) X(XOR) \
  X(ANDNOT)               /* ~a & b */ \
  X(SHL) X(SHR)           /* b is unsigned, and may exceed the width. */ \
  X(EQ) X(LT) X(LE) \
  X(SELECT)               /* b where the mask a is set, else c */ \
  X(CONVERT)              /* From `type` to `result`: as bz_to_int32 and its kin for floats, wrapping for integers. */ \
  X(FROM_HALF) X(TO_HALF) /* Between float32 and the bits of a float16. */ \
  X(ROUND_BFLOAT)         /* To the nearest bfloat16, as a float32. Used only if Ir.has_bfloat. */ \
  X(CALL)                 /* The maths library's `function` of a and b, where the mask c is set: see v_call_where. */

#define BZ_MATH_UNARY(X) X(sin) X(cos) X(tan) X(lgamma)
/* clang-format on */

#define MICRO_OP_ENUM(name) IR_##name,
typedef enum { BZ_MICRO_OPS(MICRO_OP_ENUM) IR_OP_COUNT } MicroOp;

/* The order of a reduction. Column j of a row is folded into partial result j mod 16; then the upper half of the
 * partial results is folded into the lower, until one is left. The order is the same for every vector width. */
enum { REDUCE_LANES = 16 };

#define MATH_ENUM(name) MATH_##name,
typedef enum { BZ_MATH_UNARY(MATH_ENUM) MATH_fmod, MATH_polygamma, MATH_COUNT } MathFunction;

enum { NO_VALUE = -1 };

typedef struct {
  MicroOp op;
  Lane type, result; /* Operands are reinterpreted as `type`, which has their width. */
  int in[3];
  int operand, width; /* An op without an operand has a width of 0. */
  union {
    MathFunction function;
    MicroOp fold;
    int nontemporal; /* Of a store: see TERM_STORE_NONTEMPORAL. */
  };
  int invariant; /* The same for every column of a row. */
  uint64_t bits;
} Inst;

/* The number of the loop-carried value that a load or a store transfers, or 0. See Term. */
static inline int bz_carry_of(const Inst *inst) {
  return inst->op == IR_LOAD || inst->op == IR_STORE ? (int)inst->bits : 0;
}

static inline bool bz_has_effect(const Inst *inst) {
  return inst->op == IR_STORE || inst->op == IR_REDUCE || inst->op == IR_PREFETCH || inst->op == IR_SCATTER ||
         inst->op == IR_SEEK || inst->op == IR_FAULT;
}

/* Whether the op is a call on the CPU, which is skipped unless some lane of its mask c is set. */
static inline bool bz_is_masked_call(const Inst *inst) { return inst->op == IR_CALL || inst->op == IR_POW; }

static inline bool bz_has_operand(const Inst *inst) { return inst->width > 0; }

typedef struct {
  Arena *arena; /* The IR is built inside bz_arena_try. */
  LIST(Inst) code;
  Table seen;
  /* Set by a back end that implements ROUND_BFLOAT, and loads and stores a float32 of `width` 2 as a bfloat16. */
  bool has_bfloat;
  bool has_seek; /* Set by a back end that implements SEEK. */
  /* Set by bz_ir_finish. */
  int *last_use; /* For each value that is not invariant: the last instruction that reads it. */
  /* Each value's spill slot. Values that are live at once, or meet in one instruction, have different slots. */
  int *slot;
  int slot_count;
  int pressure; /* The most values live at once, invariants aside. */
  int operand_count, reduction_count, carry_count;
  int columns; /* The loop's width, if it is fixed. Otherwise 0. */
  bool steady; /* The invariants are also the same in every row. */
  bool has_nontemporal_stores;
  bool wide; /* Some value has 64-bit lanes. */
} Ir;

static inline Ir bz_ir(Arena *arena) { return (Ir){.arena = arena, .seen = {.arena = arena}}; }
/* Drops dead code, and works out lifetimes. */
void bz_ir_finish(Ir *ir);
void bz_ir_print(const Ir *ir, FILE *out);

/* ---- Building. A V names a value. Identical instructions are merged as they are added. ---- */

typedef struct {
  Ir *ir;
  int id;
  uint8_t type;
  bool mask; /* Each lane is all ones or all zeros. */
} V;

V v_add_inst(Ir *ir, Inst inst);
V v_bits(Ir *ir, Lane type, uint64_t bits);
V v_const(V like, double value);
V v_unary(MicroOp op, V a);
V v_binary(MicroOp op, V a, V b);
V v_compare(MicroOp op, V a, V b);
V v_fma(V a, V b, V c);
V v_select(V mask, V a, V b);
V v_convert(V a, Lane type);
V v_resize_mask(V mask, Lane like);
/* The function of `a` where the mask is set, and `otherwise` elsewhere. The call is skipped if no lane needs it, so the
 * mask should rarely be set. */
V v_call_where(V mask, MathFunction function, V a, V otherwise);
V v_call2_where(V mask, MathFunction function, V a, V b, V otherwise);

static inline V v_as(V a, Lane type) { return (V){a.ir, a.id, (uint8_t)type, a.mask}; }
static inline V v_int(V like, uint64_t bits) { return v_bits(like.ir, like.type, bits); }
static inline bool v_is_float(V a) { return bz_lane_is_float(a.type); }
static inline V v_add(V a, V b) { return v_binary(IR_ADD, a, b); }
static inline V v_sub(V a, V b) { return v_binary(IR_SUB, a, b); }
static inline V v_mul(V a, V b) { return v_binary(IR_MUL, a, b); }
static inline V v_div(V a, V b) { return v_binary(IR_DIV, a, b); }
static inline V v_and(V a, V b) { return v_binary(IR_AND, a, b); }
static inline V v_or(V a, V b) { return v_binary(IR_OR, a, b); }
static inline V v_xor(V a, V b) { return v_binary(IR_XOR, a, b); }
static inline V v_shl(V a, unsigned count) { return v_binary(IR_SHL, a, v_int(a, count)); }
static inline V v_shr(V a, unsigned count) { return v_binary(IR_SHR, a, v_int(a, count)); }
static inline V v_equal(V a, V b) { return v_compare(IR_EQ, a, b); }
static inline V v_less(V a, V b) { return v_compare(IR_LT, a, b); }
static inline V v_less_equal(V a, V b) { return v_compare(IR_LE, a, b); }

V v_not(V a);
V v_neg(V a);
V v_abs(V a);
V v_sign_bit(V a);
V v_zero_where(V mask, V a);

/* A Body writes an element op in the IR. It runs when a loop is lowered, so it may branch on types but not on
 * values. */
typedef struct {
  V a, b, c, d;
  /* The dtypes of the last operand and of the result, which is rounded or wrapped to `to` afterwards. */
  Dtype from, to;
} Args;

typedef V Body(Args x);

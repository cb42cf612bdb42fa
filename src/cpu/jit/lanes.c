#include "cpu/jit/lanes.h"

#include <math.h>

typedef int32_t i32;
typedef uint32_t u32;
typedef float f32;
typedef int64_t i64;
typedef uint64_t u64;
typedef double f64;

#ifdef __clang__
#define NO_OVERLAP
#else
#define NO_OVERLAP _Pragma("GCC ivdep")
#endif

/* Defines a LaneFn that gives `formula` of a, b and c. */
#define LANES(name, In, Out, formula)                                                                \
  static void name(void *out, const void *in_a, const void *in_b, const void *in_c, int64_t count) { \
    Out *result = out;                                                                               \
    const In *as = in_a, *bs = in_b, *cs = in_c;                                                     \
    (void)bs, (void)cs;                                                                              \
    NO_OVERLAP for (int64_t i = 0; i < count; i++) result[i] = (Out)(formula);                       \
  }
#define A as[i]
#define B bs[i]
#define C cs[i]

static u64 power(u64 base, u64 exponent) {
  u64 result = 1;
  for (; exponent; exponent >>= 1, base *= base)
    if (exponent & 1) result *= base;
  return result;
}

/* Below 0, only powers of 1 and -1 do not truncate to 0. */
static u64 signed_power(i64 base, i64 exponent) {
  return exponent >= 0 || base == 1 || base == -1 ? power((u64)base, (u64)exponent) : 0;
}

/* ---- The ops, by family. T is the lane type, and U the unsigned type of its width. ---- */

/* clang-format off */
#define ARITHMETIC(T) \
  LANES(add_##T, T, T, A + B) \
  LANES(sub_##T, T, T, A - B) \
  LANES(mul_##T, T, T, A * B)

#define ORDER(T, U) \
  LANES(min_##T, T, T, A < B ? A : B) \
  LANES(max_##T, T, T, A > B ? A : B) \
  LANES(eq_##T, T, U, -(U)(A == B)) \
  LANES(lt_##T, T, U, -(U)(A < B)) \
  LANES(le_##T, T, U, -(U)(A <= B))

#define UNSIGNED(T) \
  ARITHMETIC(T) \
  ORDER(T, T) \
  LANES(pow_##T, T, T, power(A, B)) \
  LANES(and_##T, T, T, A & B) \
  LANES(or_##T, T, T, A | B) \
  LANES(xor_##T, T, T, A ^ B) \
  LANES(andnot_##T, T, T, ~A & B) \
  LANES(select_##T, T, T, (A & B) | (~A & C)) \
  LANES(shl_##T, T, T, B < 8 * sizeof(T) ? A << B : 0) \
  LANES(shr_##T, T, T, B < 8 * sizeof(T) ? A >> B : 0)

#define SIGNED(T, U) \
  ORDER(T, U) \
  LANES(pow_##T, T, T, signed_power(A, B)) \
  LANES(shr_##T, T, T, A >> MIN((U)B, 8 * sizeof(T) - 1))

#define FLOATING(T, U, suffix) \
  ARITHMETIC(T) \
  ORDER(T, U) \
  LANES(div_##T, T, T, A / B) \
  LANES(fmod_##T, T, T, fmod##suffix(A, B)) \
  LANES(fma_##T, T, T, fma##suffix(A, B, C)) \
  LANES(sqrt_##T, T, T, sqrt##suffix(A)) \
  LANES(floor_##T, T, T, floor##suffix(A)) \
  LANES(ceil_##T, T, T, ceil##suffix(A)) \
  LANES(rint_##T, T, T, rint##suffix(A)) \
  LANES(minimum_##T, T, T, isnan(A) || A < B ? A : B) \
  LANES(maximum_##T, T, T, isnan(A) || A > B ? A : B)

UNSIGNED(u32)
UNSIGNED(u64)
SIGNED(i32, u32)
SIGNED(i64, u64)
FLOATING(f32, u32, f)
FLOATING(f64, u64, )
LANES(from_half, u32, f32, bz_half_to_float((uint16_t)A))
LANES(to_half, f32, u32, bz_float_to_half(A))

/* Rows in the order of Lane. */
#define EACH_TYPE(op) {op##_i32, op##_u32, op##_f32, op##_i64, op##_u64, op##_f64}
#define WRAPPING(op)  {op##_u32, op##_u32, op##_f32, op##_u64, op##_u64, op##_f64}
#define BITWISE(op)   {op##_u32, op##_u32, op##_u32, op##_u64, op##_u64, op##_u64}
#define INTEGERS(op)  {op##_i32, op##_u32, NULL,     op##_i64, op##_u64, NULL}
#define FLOATS(op)    {NULL,     NULL,     op##_f32, NULL,     NULL,     op##_f64}
/* clang-format on */

static LaneFn *const ops[IR_OP_COUNT][LANE_COUNT] = {
    [IR_ADD] = WRAPPING(add),
    [IR_SUB] = WRAPPING(sub),
    [IR_MUL] = WRAPPING(mul),
    [IR_DIV] = FLOATS(div),
    [IR_POW] = INTEGERS(pow),
    [IR_FMA] = FLOATS(fma),
    [IR_SQRT] = FLOATS(sqrt),
    [IR_FLOOR] = FLOATS(floor),
    [IR_CEIL] = FLOATS(ceil),
    [IR_RINT] = FLOATS(rint),
    [IR_MIN] = EACH_TYPE(min),
    [IR_MAX] = EACH_TYPE(max),
    [IR_MINIMUM] = {min_i32, min_u32, minimum_f32, min_i64, min_u64, minimum_f64},
    [IR_MAXIMUM] = {max_i32, max_u32, maximum_f32, max_i64, max_u64, maximum_f64},
    [IR_AND] = BITWISE(and),
    [IR_OR] = BITWISE(or),
    [IR_XOR] = BITWISE(xor),
    [IR_ANDNOT] = BITWISE(andnot),
    [IR_SHL] = BITWISE(shl),
    [IR_SHR] = INTEGERS(shr),
    [IR_EQ] = EACH_TYPE(eq),
    [IR_LT] = EACH_TYPE(lt),
    [IR_LE] = EACH_TYPE(le),
    [IR_SELECT] = BITWISE(select),
    [IR_FROM_HALF] = {[LANE_U32] = from_half},
    [IR_TO_HALF] = {[LANE_F32] = to_half},
};

/* ---- Conversions ---- */

/* clang-format off */
#define FROM_INTEGER(T) \
  LANES(T##_to_32, T, u32, A) \
  LANES(T##_to_64, T, u64, A) \
  LANES(T##_to_f32, T, f32, A) \
  LANES(T##_to_f64, T, f64, A)

#define FROM_FLOAT(T) \
  LANES(T##_to_i32, T, i32, bz_to_int32(A)) \
  LANES(T##_to_i64, T, i64, bz_to_int64(A)) \
  LANES(T##_to_u64, T, u64, bz_to_uint64(A))
/* clang-format on */

FROM_INTEGER(i32)
FROM_INTEGER(u32)
FROM_INTEGER(i64)
FROM_INTEGER(u64)
FROM_FLOAT(f32)
FROM_FLOAT(f64)
LANES(f32_to_f64, f32, f64, A)
LANES(f64_to_f32, f64, f32, A)

#define INTEGER_ROW(T) \
  { T##_to_32, T##_to_32, T##_to_f32, T##_to_64, T##_to_64, T##_to_f64 }

static LaneFn *const conversions[LANE_COUNT][LANE_COUNT] = {
    INTEGER_ROW(i32), INTEGER_ROW(u32), {f32_to_i32, NULL, NULL, f32_to_i64, f32_to_u64, f32_to_f64},
    INTEGER_ROW(i64), INTEGER_ROW(u64), {f64_to_i32, NULL, f64_to_f32, f64_to_i64, f64_to_u64, NULL},
};

#ifdef __x86_64__
/* The baseline has no fused multiply-add, and a call to libm for each lane is slow. */
__attribute__((target("fma"))) LANES(native_fma_f32, f32, f32, fmaf(A, B, C))
#endif

    LaneFn *bz_lane_op(MicroOp op, Lane type) {
#ifdef __x86_64__
  if (op == IR_FMA && type == LANE_F32 && __builtin_cpu_supports("fma")) return native_fma_f32;
#endif
  return ops[op][type];
}

LaneFn *bz_lane_function(const Inst *inst) {
  if (inst->op == IR_CALL && inst->function == MATH_fmod) return inst->type == LANE_F32 ? fmod_f32 : fmod_f64;
  if (inst->op == IR_CALL) return bz_math_function(inst->function, inst->type);
  return inst->op == IR_CONVERT ? conversions[inst->type][inst->result] : bz_lane_op(inst->op, inst->type);
}

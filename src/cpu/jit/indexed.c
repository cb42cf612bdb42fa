#include "cpu/jit/indexed.h"

#include <stdatomic.h>

#define INDEXED(name) static void name(void *out, const void *a, const void *b, char *row, int64_t count)
#define FOR_EACH_LANE _Pragma("GCC unroll 4") for (int64_t i = 0; i < count; i++)
/* Defines name_32 and name_64, for each width of offset. */
#define BOTH_WIDTHS(define, name, ...) define(name##_32, int32_t, __VA_ARGS__) define(name##_64, int64_t, __VA_ARGS__)
#define BOTH(name) \
  { name##_32, name##_64 }

/* ---- GATHER ---- */

#define GATHER(name, Offset, Item, Extended) \
  INDEXED(name) { FOR_EACH_LANE((Extended *)out)[i] = (Extended)((Item *)row)[((const Offset *)a)[i]]; }

BOTH_WIDTHS(GATHER, gather_i8, int8_t, int32_t)
BOTH_WIDTHS(GATHER, gather_u8, uint8_t, uint32_t)
BOTH_WIDTHS(GATHER, gather_i16, int16_t, int32_t)
BOTH_WIDTHS(GATHER, gather_u16, uint16_t, uint32_t)
BOTH_WIDTHS(GATHER, gather_u32, uint32_t, uint32_t)
BOTH_WIDTHS(GATHER, gather_u64, uint64_t, uint64_t)

static IndexedFn *gather_function(int width, bool is_signed, int offset_size) {
  static IndexedFn *const zero_extending[][2] = {
      [1] = BOTH(gather_u8), [2] = BOTH(gather_u16), [4] = BOTH(gather_u32), [8] = BOTH(gather_u64)};
  static IndexedFn *const sign_extending[][2] = {[1] = BOTH(gather_i8), [2] = BOTH(gather_i16)};
  return (is_signed && width < 4 ? sign_extending : zero_extending)[width][offset_size == 8];
}

/* ---- SCATTER ---- */

#define SCATTER(name, Offset, T, combined)         \
  INDEXED(name) {                                  \
    FOR_EACH_LANE {                                \
      T *item = (T *)row + ((const Offset *)a)[i]; \
      T old = *item, update = ((const T *)b)[i];   \
      *item = (combined);                          \
    }                                              \
  }

#define ARITHMETIC(name, T)                         \
  BOTH_WIDTHS(SCATTER, add_##name, T, old + update) \
  BOTH_WIDTHS(SCATTER, mul_##name, T, (old) * (update))

#define EXTREMES(name, T)                                                        \
  BOTH_WIDTHS(SCATTER, max_##name, T, old != old || old > update ? old : update) \
  BOTH_WIDTHS(SCATTER, min_##name, T, old != old || old < update ? old : update)

/* clang-format off */
ARITHMETIC(u32, uint32_t) ARITHMETIC(f32, float) ARITHMETIC(u64, uint64_t) ARITHMETIC(f64, double)
EXTREMES(i32, int32_t) EXTREMES(u32, uint32_t) EXTREMES(f32, float)
EXTREMES(i64, int64_t) EXTREMES(u64, uint64_t) EXTREMES(f64, double)

/* In the order of Lane. Signed integers add and multiply as unsigned ones, which wrap. */
#define WRAPPING(op)  {BOTH(op##_u32), BOTH(op##_u32), BOTH(op##_f32), BOTH(op##_u64), BOTH(op##_u64), BOTH(op##_f64)}
#define EACH_TYPE(op) {BOTH(op##_i32), BOTH(op##_u32), BOTH(op##_f32), BOTH(op##_i64), BOTH(op##_u64), BOTH(op##_f64)}

static IndexedFn *const scatters[IR_OP_COUNT][LANE_COUNT][2] = {
    [IR_ADD] = WRAPPING(add), [IR_MUL] = WRAPPING(mul), [IR_MAXIMUM] = EACH_TYPE(max), [IR_MINIMUM] = EACH_TYPE(min)};
/* clang-format on */

IndexedFn *bz_scatter_function(MicroOp fold, Lane type, int offset_size) {
  return scatters[fold][type][offset_size == 8];
}

/* ---- FAULT. Keeping the greatest makes the record the same whichever thread comes first. ---- */

static void raise_to(char *row, uint64_t index) {
  _Atomic uint64_t *record = (_Atomic uint64_t *)row;
  uint64_t known = *record;
  while (index > known && !atomic_compare_exchange_weak(record, &known, index)) continue;
}

#define FAULT(name, T)                                                   \
  INDEXED(name) {                                                        \
    for (int64_t i = 0; i < count; i++)                                  \
      if (((const T *)b)[i]) raise_to(row, (uint64_t)((const T *)a)[i]); \
  }

FAULT(fault_i32, int32_t)
FAULT(fault_u32, uint32_t)
FAULT(fault_64, uint64_t)

IndexedFn *bz_indexed_function(const Ir *ir, const Inst *inst) {
  int offset_size = bz_lane_size(ir->code.v[inst->in[0]].result);
  if (inst->op == IR_GATHER) return gather_function(inst->width, bz_lane_is_signed(inst->type), offset_size);
  if (inst->op == IR_SCATTER) return bz_scatter_function(inst->fold, inst->type, offset_size);
  return inst->type == LANE_I32 ? fault_i32 : inst->type == LANE_U32 ? fault_u32 : fault_64;
}

#include "cpu/jit/indexed.h"

#include "cpu/simd/template.h"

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

/* Rows of one item have a loop of their own, without the inner one. */
#define SCATTER_ROWS(name, T, combined)                                                                   \
  TEMPLATE void name##_of_width(char *array, const int64_t *offsets, UpdateRows updates, int64_t width) { \
    for (int64_t i = 0; i < updates.count; i++) {                                                         \
      T *restrict items = (T *)array + offsets[i];                                                        \
      const T *restrict row = (const T *)(updates.data + i * updates.stride);                             \
      for (int64_t j = 0; j < width; j++) {                                                               \
        T old = items[j], update = row[j];                                                                \
        items[j] = (combined);                                                                            \
      }                                                                                                   \
    }                                                                                                     \
  }                                                                                                       \
  static void name##_rows(char *array, const int64_t *offsets, UpdateRows updates) {                      \
    if (updates.width == 1)                                                                               \
      name##_of_width(array, offsets, updates, 1);                                                        \
    else                                                                                                  \
      name##_of_width(array, offsets, updates, updates.width);                                            \
  }

#define SCATTERS(name, T, combined) BOTH_WIDTHS(SCATTER, name, T, combined) SCATTER_ROWS(name, T, combined)

#define ARITHMETIC(name, T)             \
  SCATTERS(add_##name, T, old + update) \
  SCATTERS(mul_##name, T, (old) * (update))

#define EXTREMES(name, T)                                            \
  SCATTERS(max_##name, T, old != old || old > update ? old : update) \
  SCATTERS(min_##name, T, old != old || old < update ? old : update)

/* clang-format off */
ARITHMETIC(u32, uint32_t) ARITHMETIC(f32, float) ARITHMETIC(u64, uint64_t) ARITHMETIC(f64, double)
EXTREMES(i32, int32_t) EXTREMES(u32, uint32_t) EXTREMES(f32, float)
EXTREMES(i64, int64_t) EXTREMES(u64, uint64_t) EXTREMES(f64, double)

/* In the order of Lane. Signed integers add and multiply as unsigned ones, which wrap. */
#define ALL(name)     {BOTH(name), name##_rows}
#define WRAPPING(op)  {ALL(op##_u32), ALL(op##_u32), ALL(op##_f32), ALL(op##_u64), ALL(op##_u64), ALL(op##_f64)}
#define EACH_TYPE(op) {ALL(op##_i32), ALL(op##_u32), ALL(op##_f32), ALL(op##_i64), ALL(op##_u64), ALL(op##_f64)}

static const struct { IndexedFn *items[2]; RowScatterFn *rows; } scatters[IR_OP_COUNT][LANE_COUNT] = {
    [IR_ADD] = WRAPPING(add), [IR_MUL] = WRAPPING(mul), [IR_MAXIMUM] = EACH_TYPE(max), [IR_MINIMUM] = EACH_TYPE(min)};
/* clang-format on */

RowScatterFn *bz_row_scatter_function(MicroOp fold, Lane type) { return scatters[fold][type].rows; }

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
  if (inst->op == IR_SCATTER) return scatters[inst->fold][inst->type].items[offset_size == 8];
  return inst->type == LANE_I32 ? fault_i32 : inst->type == LANE_U32 ? fault_u32 : fault_64;
}

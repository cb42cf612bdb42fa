/* argmax and argmin of small or complex arrays: the planner makes loops of the others. As in MLX, the first of equal
 * values wins, and NaN beats any number. */
#include "cpu/lines.h"
#include "cpu/simd/template.h"

/* Keys are unsigned integers in the order of the items. 0 and -0 have the same key, and NaN has the greatest. */
#define NAN_KEY UINT64_MAX

static inline uint32_t float_key(uint32_t bits) {
  uint32_t magnitude = bits & INT32_MAX, negative = -(bits >> 31);
  return ((magnitude ^ negative) - negative + (1u << 31)) | -(uint32_t)((int32_t)magnitude > 0x7f800000);
}

static inline uint64_t double_key(uint64_t bits) {
  uint64_t magnitude = bits & INT64_MAX, negative = -(bits >> 63);
  return magnitude > 0x7ff0000000000000 ? NAN_KEY : (magnitude ^ negative) - negative + ((uint64_t)1 << 63);
}

static inline uint64_t complex_key(const uint32_t *parts) {
  uint64_t real = float_key(parts[0]), imag = float_key(parts[1]);
  return real == UINT32_MAX || imag == UINT32_MAX ? NAN_KEY : real << 32 | imag;
}

/* The key of a 32-bit dtype is in the high half. */
TEMPLATE uint64_t key_at(const char *data, int64_t i, Dtype dtype) {
  const uint32_t *narrow = (const uint32_t *)data;
  const uint64_t *wide = (const uint64_t *)data;
  switch (dtype) {
  case BZ_F32: return (uint64_t)float_key(narrow[i]) << 32;
  case BZ_I32: return (uint64_t)(narrow[i] ^ 1u << 31) << 32;
  case BZ_U32: return (uint64_t)narrow[i] << 32;
  case BZ_F64: return double_key(wide[i]);
  case BZ_C64: return complex_key(narrow + 2 * i);
  case BZ_I64: return wide[i] ^ (uint64_t)1 << 63;
  default: return wide[i];
  }
}

/* NaN has the greatest key, so for a minimum, `shift` wraps that key round to the least. */
TEMPLATE uint32_t extreme_by_keys(const Line *l, Dtype dtype) {
  bool largest = l->along.combine == COMBINE_MAX;
  uint64_t shift = !largest && bz_is_inexact(dtype) ? (uint64_t)1 << 32 : 0, flip = largest ? 0 : UINT64_MAX;
  uint64_t best = 0;
  uint32_t position = 0;
  for (int64_t i = 0; i < l->length; i++) {
    uint64_t rank = (key_at(l->in, i * l->in_step, dtype) + shift) ^ flip;
    if (rank <= best) continue;
    best = rank;
    position = (uint32_t)i;
  }
  return position;
}

static void find_extreme(Line l) {
  /* float32 has a loop of its own, without the choice of dtype for each item. */
  *(uint32_t *)l.out = l.dtype == BZ_F32 ? extreme_by_keys(&l, BZ_F32) : extreme_by_keys(&l, l.dtype);
}

Error *bz_run_arg_reduce(const Invocation *run) {
  return bz_for_each_line(run, (LineVisitor){find_extreme, .cost = 3, .widest = 1});
}

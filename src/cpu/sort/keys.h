/* Sort keys: maps each dtype of 32 bits or more to unsigned integers in the same order. 0 and -0 have the same key, and
 * NaN has the greatest. */
#pragma once

#include "base/dtype.h"
#include "cpu/simd/template.h"

#define NAN_KEY UINT64_MAX

/* Negating the magnitude leaves the low bits of a widened half type zero, so a radix sort can skip them. */
static inline uint32_t bz_float_key(uint32_t bits) {
  uint32_t magnitude = bits & INT32_MAX, negative = -(bits >> 31);
  return ((magnitude ^ negative) - negative + (1u << 31)) | -(uint32_t)((int32_t)magnitude > 0x7f800000);
}

static inline uint64_t bz_double_key(uint64_t bits) {
  uint64_t magnitude = bits & INT64_MAX, negative = -(bits >> 63);
  return magnitude > 0x7ff0000000000000 ? NAN_KEY : (magnitude ^ negative) - negative + ((uint64_t)1 << 63);
}

static inline uint64_t bz_complex_key(const uint32_t *parts) {
  uint64_t real = bz_float_key(parts[0]), imag = bz_float_key(parts[1]);
  return real == UINT32_MAX || imag == UINT32_MAX ? NAN_KEY : real << 32 | imag;
}

/* The key of a 32-bit dtype is in the high half. */
TEMPLATE uint64_t bz_key_at(const char *data, int64_t i, Dtype dtype) {
  const uint32_t *narrow = (const uint32_t *)data;
  const uint64_t *wide = (const uint64_t *)data;
  switch (dtype) {
  case BZ_F32: return (uint64_t)bz_float_key(narrow[i]) << 32;
  case BZ_I32: return (uint64_t)(narrow[i] ^ 1u << 31) << 32;
  case BZ_U32: return (uint64_t)narrow[i] << 32;
  case BZ_F64: return bz_double_key(wide[i]);
  case BZ_C64: return bz_complex_key(narrow + 2 * i);
  case BZ_I64: return wide[i] ^ (uint64_t)1 << 63;
  default: return wide[i];
  }
}

#include "base/dtype.h"

#include <math.h>
#include <string.h>

const DtypeTraits bz_dtypes[BZ_DTYPE_COUNT] = {
    [BZ_BOOL] = {"bool", 1, KIND_BOOL, BZ_I32},      [BZ_U8] = {"uint8", 1, KIND_UNSIGNED, BZ_U32},
    [BZ_U16] = {"uint16", 2, KIND_UNSIGNED, BZ_U32}, [BZ_U32] = {"uint32", 4, KIND_UNSIGNED, BZ_U32},
    [BZ_U64] = {"uint64", 8, KIND_UNSIGNED, BZ_U64}, [BZ_I8] = {"int8", 1, KIND_SIGNED, BZ_I32},
    [BZ_I16] = {"int16", 2, KIND_SIGNED, BZ_I32},    [BZ_I32] = {"int32", 4, KIND_SIGNED, BZ_I32},
    [BZ_I64] = {"int64", 8, KIND_SIGNED, BZ_I64},    [BZ_F16] = {"float16", 2, KIND_FLOAT, BZ_F32},
    [BZ_F32] = {"float32", 4, KIND_FLOAT, BZ_F32},   [BZ_F64] = {"float64", 8, KIND_FLOAT, BZ_F64},
    [BZ_BF16] = {"bfloat16", 2, KIND_FLOAT, BZ_F32}, [BZ_C64] = {"complex64", 8, KIND_COMPLEX, BZ_C64},
};

static Dtype promote_mixed_signs(Dtype unsigned_type, Dtype signed_type) {
  if (bz_itemsize(signed_type) > bz_itemsize(unsigned_type)) return signed_type;
  return unsigned_type == BZ_U8 ? BZ_I16 : unsigned_type == BZ_U16 ? BZ_I32 : unsigned_type == BZ_U32 ? BZ_I64 : BZ_F32;
}

Dtype bz_promote(Dtype a, Dtype b) {
  if (a == b) return a;
  DtypeKind kind_a = bz_dtypes[a].kind, kind_b = bz_dtypes[b].kind;
  if (kind_a == KIND_UNSIGNED && kind_b == KIND_SIGNED) return promote_mixed_signs(a, b);
  if (kind_a == KIND_SIGNED && kind_b == KIND_UNSIGNED) return promote_mixed_signs(b, a);
  if (kind_a != kind_b) return kind_a > kind_b ? a : b;
  if (bz_itemsize(a) == bz_itemsize(b)) return BZ_F32; /* The two half types. */
  return bz_itemsize(a) > bz_itemsize(b) ? a : b;
}

typedef union {
  float value;
  uint32_t bits;
} FloatBits;

static float float_of(uint32_t bits) { return (FloatBits){.bits = bits}.value; }
static uint32_t bits_of(float value) { return (FloatBits){.value = value}.bits; }

float bz_half_to_float(uint16_t bits) {
  uint32_t sign = (uint32_t)(bits & 0x8000) << 16, magnitude = bits & 0x7fffu;
  if (magnitude >= 0x7c00) return float_of(sign | 0x7f800000 | magnitude << 13);
  if (magnitude < 0x400) return float_of(sign | bits_of((float)magnitude * 0x1p-24f));
  return float_of(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

uint16_t bz_float_to_half(float value) {
  uint32_t sign = bits_of(value) >> 16 & 0x8000, magnitude = bits_of(value) & 0x7fffffff;
  if (isnan(value)) return (uint16_t)(sign | 0x7e00);
  if (fabsf(value) >= 65520.0f) return (uint16_t)(sign | 0x7c00);
  /* Floats near 0.5 are spaced as subnormal halves are, so the addition does the rounding. */
  if (fabsf(value) < 0x1p-14f) return (uint16_t)(sign | (bits_of(fabsf(value) + 0.5f) - bits_of(0.5f)));
  uint32_t rounded = magnitude + 0xfff + (magnitude >> 13 & 1);
  return (uint16_t)(sign | (rounded - ((127 - 15) << 23)) >> 13);
}

static float bfloat_to_float(uint16_t bits) { return float_of((uint32_t)bits << 16); }

static uint16_t float_to_bfloat(float value) {
  uint32_t bits = bits_of(value);
  return isnan(value) ? 0x7fc0 : (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* One element of any dtype. Copying through it makes no demand on alignment. */
typedef union {
  uint8_t u8;
  uint16_t u16;
  uint64_t u64;
  int8_t i8;
  int16_t i16;
  int32_t i32;
  int64_t i64;
  float f32[2];
  double f64;
} Item;

static Item load(const void *from, Dtype type) {
  Item item = {.u64 = 0};
  memcpy(&item, from, (size_t)bz_itemsize(type));
  return item;
}

static int64_t integer_in(Item item, Dtype type) {
  switch (type) {
  case BZ_BOOL: return item.u8 != 0;
  case BZ_I8: return item.i8;
  case BZ_I16: return item.i16;
  case BZ_I32: return item.i32;
  default: return item.i64; /* Little-endian, and load cleared the upper bytes. */
  }
}

double bz_read_double(const void *from, Dtype type) {
  Item item = load(from, type);
  switch (type) {
  case BZ_F16: return bz_half_to_float(item.u16);
  case BZ_BF16: return bfloat_to_float(item.u16);
  case BZ_F32:
  case BZ_C64: return item.f32[0];
  case BZ_F64: return item.f64;
  case BZ_U64: return (double)item.u64;
  default: return (double)integer_in(item, type);
  }
}

int64_t bz_read_int(const void *from, Dtype type) {
  return bz_is_inexact(type) ? bz_to_int64(bz_read_double(from, type)) : integer_in(load(from, type), type);
}

void bz_write_double(void *to, Dtype type, double value) {
  Item item = {.u64 = 0};
  switch (type) {
  case BZ_BOOL: item.u8 = value != 0; break;
  case BZ_F16: item.u16 = bz_float_to_half((float)value); break;
  case BZ_BF16: item.u16 = float_to_bfloat((float)value); break;
  case BZ_F32:
  case BZ_C64: item.f32[0] = (float)value; break;
  case BZ_F64: item.f64 = value; break;
  case BZ_U64: item.u64 = bz_to_uint64(value); break;
  case BZ_U32:
  case BZ_I64: item.i64 = bz_to_int64(value); break;
  default: item.i32 = bz_to_int32(value);
  }
  memcpy(to, &item, (size_t)bz_itemsize(type));
}

void bz_write_int(void *to, Dtype type, int64_t value) {
  if (bz_is_integer(type))
    memcpy(to, &value, (size_t)bz_itemsize(type));
  else
    bz_write_double(to, type, type == BZ_F64 ? (double)value : (double)(float)value);
}

void bz_convert(void *to, Dtype to_type, const void *from, Dtype from_type) {
  Item item = load(from, from_type);
  if (to_type == from_type)
    memcpy(to, &item, (size_t)bz_itemsize(to_type));
  else if (from_type == BZ_C64 && to_type == BZ_BOOL)
    bz_write_int(to, to_type, item.f32[0] != 0 || item.f32[1] != 0);
  else if (bz_is_inexact(from_type))
    bz_write_double(to, to_type, bz_read_double(from, from_type));
  else if (from_type == BZ_U64 && bz_is_inexact(to_type))
    bz_write_double(to, to_type, to_type == BZ_F64 ? (double)item.u64 : (double)(float)item.u64);
  else
    bz_write_int(to, to_type, integer_in(item, from_type));
}

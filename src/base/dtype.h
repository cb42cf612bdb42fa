/* The element types, their promotion, and conversion of single values on the host. */
#pragma once

#include "base/common.h"

/* Numbered as mlx_dtype is. */
typedef enum {
  BZ_BOOL,
  BZ_U8,
  BZ_U16,
  BZ_U32,
  BZ_U64,
  BZ_I8,
  BZ_I16,
  BZ_I32,
  BZ_I64,
  BZ_F16,
  BZ_F32,
  BZ_F64,
  BZ_BF16,
  BZ_C64,
  BZ_DTYPE_COUNT
} Dtype;

typedef enum { KIND_BOOL, KIND_UNSIGNED, KIND_SIGNED, KIND_FLOAT, KIND_COMPLEX } DtypeKind;

typedef struct {
  const char *name;
  int size;
  DtypeKind kind;
  Dtype wide; /* The type that arithmetic is done in: 32 bits at least. */
} DtypeTraits;

extern const DtypeTraits bz_dtypes[BZ_DTYPE_COUNT];

static inline int bz_itemsize(Dtype t) { return bz_dtypes[t].size; }
static inline const char *bz_dtype_name(Dtype t) { return bz_dtypes[t].name; }
static inline Dtype bz_wide(Dtype t) { return bz_dtypes[t].wide; }
static inline bool bz_is_signed(Dtype t) { return bz_dtypes[t].kind == KIND_SIGNED; }
static inline bool bz_is_unsigned(Dtype t) { return bz_dtypes[t].kind == KIND_UNSIGNED; }
static inline bool bz_is_integer(Dtype t) { return bz_is_signed(t) || bz_is_unsigned(t); }
static inline bool bz_is_float(Dtype t) { return bz_dtypes[t].kind == KIND_FLOAT; }
static inline bool bz_is_inexact(Dtype t) { return bz_dtypes[t].kind >= KIND_FLOAT; }

Dtype bz_promote(Dtype a, Dtype b);
static inline Dtype bz_inexact_of(Dtype t) { return bz_is_inexact(t) ? t : BZ_F32; }

float bz_half_to_float(uint16_t bits);
uint16_t bz_float_to_half(float value);

/* Conversions that round towards zero. NaN and values out of range give the lowest integer, on every processor. */
static inline int32_t bz_to_int32(double x) { return x > -2147483649.0 && x < 0x1p31 ? (int32_t)x : INT32_MIN; }
static inline int64_t bz_to_int64(double x) { return x >= -0x1p63 && x < 0x1p63 ? (int64_t)x : INT64_MIN; }
static inline uint64_t bz_to_uint64(double x) {
  return x >= 0x1p63 && x < 0x1p64 ? (uint64_t)x : (uint64_t)bz_to_int64(x);
}

/* Reads one element, or the real part of a complex one. */
double bz_read_double(const void *from, Dtype type);
int64_t bz_read_int(const void *from, Dtype type);
void bz_write_double(void *to, Dtype type, double value);
void bz_write_int(void *to, Dtype type, int64_t value);
/* Converts one element as astype does. */
void bz_convert(void *to, Dtype to_type, const void *from, Dtype from_type);

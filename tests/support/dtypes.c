#include "dtypes.h"

const DtypeFacts dtypes[DTYPE_COUNT] = {
    [MLX_BOOL] = {"bool", BOOLEAN, 1, 0, 0},        [MLX_UINT8] = {"uint8", UNSIGNED, 1, 0, 0},
    [MLX_UINT16] = {"uint16", UNSIGNED, 2, 0, 0},   [MLX_UINT32] = {"uint32", UNSIGNED, 4, 0, 0},
    [MLX_UINT64] = {"uint64", UNSIGNED, 8, 0, 0},   [MLX_INT8] = {"int8", SIGNED, 1, 0, 0},
    [MLX_INT16] = {"int16", SIGNED, 2, 0, 0},       [MLX_INT32] = {"int32", SIGNED, 4, 0, 0},
    [MLX_INT64] = {"int64", SIGNED, 8, 0, 0},       [MLX_FLOAT16] = {"float16", REAL, 2, 11, 16},
    [MLX_FLOAT32] = {"float32", REAL, 4, 24, 128},  [MLX_FLOAT64] = {"float64", REAL, 8, 53, 1024},
    [MLX_BFLOAT16] = {"bfloat16", REAL, 2, 8, 128}, [MLX_COMPLEX64] = {"complex64", COMPLEX, 8, 24, 128},
};

const mlx_dtype real_dtypes[4] = {MLX_FLOAT32, MLX_FLOAT64, MLX_FLOAT16, MLX_BFLOAT16};

long double ulp_at(mlx_dtype dtype, long double x) {
  int least = 2 - dtypes[dtype].max_exponent;
  int exponent = x == 0 || ilogbl(x) < least ? least : ilogbl(x);
  return ldexp(1, exponent + 1 - dtypes[dtype].precision);
}

double epsilon_of(mlx_dtype dtype) { return is_inexact(dtype) ? ulp_at(dtype, 1) : 0; }

long double lowest_of(mlx_dtype dtype) {
  if (is_inexact(dtype)) return -highest_of(dtype);
  return dtypes[dtype].kind == SIGNED ? -highest_of(dtype) - 1 : 0;
}

long double highest_of(mlx_dtype dtype) {
  const DtypeFacts *facts = &dtypes[dtype];
  if (is_inexact(dtype)) return ldexp(2 - epsilon_of(dtype), facts->max_exponent - 1);
  return facts->kind == BOOLEAN ? 1 : UINT64_MAX >> (64 - 8 * facts->size + (facts->kind == SIGNED));
}

/* ---- 16-bit floats: a sign, a biased exponent, and precision - 1 bits of fraction ---- */

static double decode_half(mlx_dtype dtype, uint16_t bits) {
  int fraction_bits = dtypes[dtype].precision - 1, bias = dtypes[dtype].max_exponent - 1;
  int fraction = bits & ((1 << fraction_bits) - 1), exponent = (bits & 0x7fff) >> fraction_bits;
  double magnitude = exponent > 2 * bias ? (fraction ? NAN : INFINITY)
                     : exponent == 0     ? ldexp(fraction, 1 - bias - fraction_bits)
                                         : ldexp(fraction + (1 << fraction_bits), exponent - bias - fraction_bits);
  return bits & 0x8000 ? -magnitude : magnitude;
}

static uint16_t encode_half(mlx_dtype dtype, double x) {
  int fraction_bits = dtypes[dtype].precision - 1, bias = dtypes[dtype].max_exponent - 1;
  int infinity = (2 * bias + 1) << fraction_bits, sign = signbit(x) ? 0x8000 : 0;
  if (!isfinite(x)) return sign | infinity | isnan(x) << (fraction_bits - 1);
  double ulp = ulp_at(dtype, x);
  /* The significand's hidden bit, and any carry out of it, add to the exponent field. */
  int bits = ((ilogb(ulp) + fraction_bits + bias - 1) << fraction_bits) + (int)rint(fabs(x) / ulp);
  return sign | (bits < infinity ? bits : infinity);
}

/* ---- Elements ---- */

Number load_element(mlx_dtype dtype, const void *data, size_t i) {
  switch (dtype) {
  case MLX_BOOL:
  case MLX_UINT8: return ((const uint8_t *)data)[i];
  case MLX_UINT16: return ((const uint16_t *)data)[i];
  case MLX_UINT32: return ((const uint32_t *)data)[i];
  case MLX_UINT64: return ((const uint64_t *)data)[i];
  case MLX_INT8: return ((const int8_t *)data)[i];
  case MLX_INT16: return ((const int16_t *)data)[i];
  case MLX_INT32: return ((const int32_t *)data)[i];
  case MLX_INT64: return ((const int64_t *)data)[i];
  case MLX_FLOAT32: return ((const float *)data)[i];
  case MLX_FLOAT64: return ((const double *)data)[i];
  case MLX_COMPLEX64: return ((const mlx_complex64_t *)data)[i];
  default: return decode_half(dtype, ((const uint16_t *)data)[i]);
  }
}

static uint64_t wrap(long double x) { return x < 0 ? 0 - (uint64_t)-x : (uint64_t)x; }

void store_element(mlx_dtype dtype, void *data, size_t i, Number value) {
  long double x = creall(value);
  switch (dtype) {
  case MLX_BOOL: ((bool *)data)[i] = value != 0; break;
  case MLX_UINT8:
  case MLX_INT8: ((uint8_t *)data)[i] = wrap(x); break;
  case MLX_UINT16:
  case MLX_INT16: ((uint16_t *)data)[i] = wrap(x); break;
  case MLX_UINT32:
  case MLX_INT32: ((uint32_t *)data)[i] = wrap(x); break;
  case MLX_UINT64:
  case MLX_INT64: ((uint64_t *)data)[i] = wrap(x); break;
  case MLX_FLOAT32: ((float *)data)[i] = x; break;
  case MLX_FLOAT64: ((double *)data)[i] = x; break;
  case MLX_COMPLEX64: ((mlx_complex64_t *)data)[i] = value; break;
  default: ((uint16_t *)data)[i] = encode_half(dtype, x);
  }
}

Number round_to(mlx_dtype dtype, Number value) {
  union {
    bool flag;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32;
    double f64;
    mlx_complex64_t c64;
  } element;
  store_element(dtype, &element, 0, value);
  return load_element(dtype, &element, 0);
}

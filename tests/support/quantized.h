/* The quantized formats, how to pass them, and what their codes mean. */
#pragma once

#include "catalogue.h"

#define SOME(n) ((mlx_optional_int){n, true})
#define USUAL ((mlx_optional_int){0, false})
#define AS(dtype) ((mlx_optional_dtype){dtype, true})
#define OWN_DTYPE ((mlx_optional_dtype){0, false})

typedef struct {
  const char *mode;
  int bits, group;
} Format;

static const Format formats[] = {{"affine", 2, 128}, {"affine", 3, 32}, {"affine", 4, 32}, {"affine", 4, 64},
                                 {"affine", 4, 128}, {"affine", 5, 64}, {"affine", 6, 32}, {"affine", 8, 32},
                                 {"affine", 8, 64},  {"mxfp4", 4, 32},  {"mxfp8", 8, 32},  {"nvfp4", 4, 16}};
static const mlx_dtype single_and_half[] = {MLX_FLOAT32, MLX_FLOAT16, MLX_BFLOAT16};

#define FORMAT(f) SOME((f)->group), SOME((f)->bits), (f)->mode
#define STORED(w) (w).at[0], (w).at[1], (w).count > 2 ? (w).at[2] : NO_ARRAY

static inline Arrays quantized(mlx_array w, const Format *f) { return OPS(mlx_quantize, w, FORMAT(f), NO_ARRAY); }

/* ---- The formats, decoded by hand ---- */

static inline double minifloat(unsigned code, int bits) {
  int fraction = bits == 4 ? 1 : 3, bias = bits == 4 ? 1 : 7, magnitude = (int)(code & ((1u << (bits - 1)) - 1));
  int exponent = magnitude >> fraction, mantissa = magnitude % (1 << fraction);
  double value = ldexp(exponent ? mantissa + (1 << fraction) : mantissa, (exponent ? exponent : 1) - bias - fraction);
  return code >> (bits - 1) ? -value : value;
}

static inline unsigned code_at(const uint8_t *bytes, size_t i, int bits) {
  unsigned code = 0;
  for (size_t bit = 0, at = i * bits; bit < (size_t)bits; bit++, at++) code |= (bytes[at / 8] >> at % 8 & 1u) << bit;
  return code;
}

static inline Host decoded(Arrays w, const Format *f) {
  Shape shape = shape_of(w.at[0]);
  shape.dim[shape.rank - 1] = shape.dim[shape.rank - 1] * 32 / f->bits;
  Host values = host_zeros(MLX_FLOAT64, shape), scales = host_of(w.at[1]), biases = host_of(w.at[w.count - 1]);
  const uint8_t *bytes = data_of(w.at[0]);
  for (size_t i = 0; bytes && i < values.size; i++) {
    unsigned code = code_at(bytes, i, f->bits);
    double scale = (double)creall(scales.at[i / f->group]);
    if (w.count == 3)
      values.at[i] = code * scale + biases.at[i / f->group];
    else
      values.at[i] =
          minifloat(code, f->bits) * (f->group == 16 ? minifloat((unsigned)scale, 8) : ldexp(1, (int)scale - 127));
  }
  return values;
}

/* ---- For the catalogue ---- */

#define SINGLE(x) OP(mlx_astype, x, MLX_FLOAT32)
#define WORDS(...) ((Input){MLX_UINT32, 0, 4e9, SHAPE(__VA_ARGS__)})
#define TWO_BITS SOME(32), SOME(2), "affine"

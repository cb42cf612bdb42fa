/* Floats to and from their bits. As on the hardware, a NaN narrower than 64 bits loses its sign and payload. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

enum { F16_FRACTION = 10, BF16_FRACTION = 7 };

static inline float as_f32(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

static inline double as_f64(uint64_t bits) {
  double x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

static inline uint32_t f32_bits(float x) {
  uint32_t bits;
  memcpy(&bits, &x, sizeof x);
  return isnan(x) ? INT32_MAX : bits;
}

static inline uint64_t f64_bits(double x) {
  uint64_t bits;
  memcpy(&bits, &x, sizeof x);
  return bits;
}

static inline float as_bf16(uint16_t bits) { return as_f32((uint32_t)bits << 16); }

static inline float as_f16(uint16_t bits) {
  uint32_t size = bits & 0x7fff;
  float x = size < 0x7c00 ? as_f32(size << 13) * 0x1p112f : size == 0x7c00 ? INFINITY : NAN;
  return bits >> 15 ? -x : x;
}

/* Rounds once, to the 16-bit format with this many bits of fraction. */
static inline uint16_t half_bits(double x, int fraction) {
  if (isnan(x)) return INT16_MAX;
  int bias = (1 << (14 - fraction)) - 1, sign = signbit(x) ? 0x8000 : 0;
  int exponent = (int)(f64_bits(x) >> 52 & 0x7ff) - 1023;
  if (exponent > bias) return sign | (2 * bias + 1) << fraction;
  if (exponent < 1 - bias) exponent = 1 - bias;
  return sign | (((exponent + bias - 1) << fraction) + (int)rint(ldexp(fabs(x), fraction - exponent)));
}

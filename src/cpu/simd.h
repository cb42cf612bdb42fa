/* Vectors for kernels that are written once and compiled for each instruction set. They have eight lanes, or four in a
 * file that defines SIMD_NEON: GCC keeps a vector that is wider than the registers in memory. */
#pragma once

#include "base/dtype.h"
#include "cpu/template.h"

#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
#endif

/* EACH_LANE(f) is the list f(0), f(1) and so on. */
#ifdef SIMD_NEON
#include <arm_neon.h>
enum { LANES = 4 };
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#else
enum { LANES = 8 };
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#endif

#define LANE_NUMBERS ((Words){EACH_LANE()})

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef uint32_t Words __attribute__((vector_size(4 * LANES)));
typedef int32_t Signed __attribute__((vector_size(4 * LANES)));
typedef uint16_t Halves __attribute__((vector_size(2 * LANES)));

TEMPLATE Words load_words(const void *from) {
  Words w;
  memcpy(&w, from, sizeof w);
  return w;
}

TEMPLATE Halves load_halves(const void *from) {
  Halves h;
  memcpy(&h, from, sizeof h);
  return h;
}

TEMPLATE Floats load(const float *from) { return (Floats)load_words(from); }
TEMPLATE void store(float *to, Floats x) { memcpy(to, &x, sizeof x); }
TEMPLATE Floats splat(float x) { return x - (Floats){0}; } /* That keeps even the sign of a zero. */
TEMPLATE Floats to_floats(Words w) { return __builtin_convertvector((Signed)w, Floats); }
TEMPLATE Words choose(Signed mask, Words a, Words b) { return ((Words)mask & a) | (~(Words)mask & b); }

TEMPLATE Floats load_every(const float *from, int64_t step) {
#define ITEM(i) from[(i)*step]
  return (Floats){EACH_LANE(ITEM)};
#undef ITEM
}

/* One word in the lower half of the lanes, and another in the upper. */
TEMPLATE Words splat_halves(uint32_t lower, uint32_t upper) {
#define HALF(i) (i) < LANES / 2 ? lower : upper
  return (Words){EACH_LANE(HALF)};
#undef HALF
}

#ifdef SIMD_NEON
TEMPLATE float sum_lanes(Floats x) { return vaddvq_f32(x); }
#else
TEMPLATE float sum_lanes(Floats x) { return ((x[0] + x[1]) + (x[2] + x[3])) + ((x[4] + x[5]) + (x[6] + x[7])); }
#endif

#ifdef __AVX2__

TEMPLATE Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
/* `b` if either is NaN. */
TEMPLATE Floats larger(Floats a, Floats b) { return _mm256_max_ps(a, b); }
TEMPLATE Words extend(Halves h) { return (Words)_mm256_cvtepu16_epi32((__m128i)h); }
TEMPLATE Halves narrow(Words w) {
  return (Halves)_mm_packus_epi32(_mm256_castsi256_si128((__m256i)w), _mm256_extracti128_si256((__m256i)w, 1));
}
TEMPLATE Words extend_bytes(uint64_t b) { return (Words)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)b)); }
TEMPLATE Floats from_float16(Halves h) { return _mm256_cvtph_ps((__m128i)h); }
TEMPLATE Halves to_float16(Floats x) { return (Halves)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT); }

/* Loading into both halves is free, which leaves one shuffle. */
TEMPLATE Floats load_bfloat16(const void *from) {
  return (Floats)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128(from)),
                                     (__m256i)(LANE_NUMBERS * 0x02020000 + 0x01008080));
}

/* The first LANES / `times` floats, each `times` times over. It may read a whole vector. */
TEMPLATE Floats load_repeated(const float *from, int times) {
  if (times == 4) return _mm256_blend_ps(splat(from[0]), splat(from[1]), 0xf0);
  return times == 2 ? (Floats)_mm256_permutevar8x32_ps(load(from), (__m256i)(Words){0, 0, 1, 1, 2, 2, 3, 3})
                    : splat(*from);
}

/* The sum of each of four vectors. */
TEMPLATE void store_sums(float *to, const Floats *four) {
  Floats first = _mm256_unpacklo_ps(four[0], four[1]) + _mm256_unpackhi_ps(four[0], four[1]);
  Floats second = _mm256_unpacklo_ps(four[2], four[3]) + _mm256_unpackhi_ps(four[2], four[3]);
  __m256 halves = _mm256_shuffle_ps(first, second, 0x4e) + _mm256_blend_ps(first, second, 0xcc);
  _mm_storeu_ps(to, _mm256_castps256_ps128(halves) + _mm256_extractf128_ps(halves, 1));
}

/* Replaces each byte, which is below 16, by that entry of a table. */
TEMPLATE Words look_up_bytes(Words bytes, const int8_t *table) {
  return (Words)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)table)),
                                    (__m256i)bytes);
}

/* Byte `which` of each lane, in the top of an otherwise empty lane. */
TEMPLATE Words byte_on_top(Words w, int which) {
  Words places = ((Words){0, 4, 8, 12, 0, 4, 8, 12} + (uint32_t)which) << 24 | 0x808080;
  return which == 0 ? w << 24 : which == 3 ? w & 0xff000000 : (Words)_mm256_shuffle_epi8((__m256i)w, (__m256i)places);
}

#elif defined(SIMD_NEON)

TEMPLATE Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
TEMPLATE Floats larger(Floats a, Floats b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }
TEMPLATE Words extend(Halves h) { return vmovl_u16(h); }
TEMPLATE Halves narrow(Words w) { return vmovn_u32(w); }
TEMPLATE Words extend_bytes(uint64_t b) { return extend(vget_low_u16(vmovl_u8(vcreate_u8(b)))); }
TEMPLATE Floats from_float16(Halves h) { return vcvt_f32_f16(vreinterpret_f16_u16(h)); }
TEMPLATE Halves to_float16(Floats x) { return vreinterpret_u16_f16(vcvt_f16_f32(x)); }

TEMPLATE Floats load_repeated(const float *from, int times) {
  return times == 2 ? (Floats)vzip1q_f32(load(from), load(from)) : splat(*from);
}

TEMPLATE void store_sums(float *to, const Floats *four) {
  store(to, vpaddq_f32(vpaddq_f32(four[0], four[1]), vpaddq_f32(four[2], four[3])));
}

TEMPLATE Words look_up_bytes(Words bytes, const int8_t *table) {
  return (Words)vqtbl1q_s8(vld1q_s8(table), (uint8x16_t)bytes);
}

TEMPLATE Words byte_on_top(Words w, int which) {
  Words places = (4 * LANE_NUMBERS + (uint32_t)which) << 24 | 0x808080;
  return (Words)vqtbl1q_u8((uint8x16_t)w, (uint8x16_t)places);
}

#else

TEMPLATE Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }
TEMPLATE Floats larger(Floats a, Floats b) { return (Floats)choose(a > b, (Words)a, (Words)b); }
TEMPLATE Words extend(Halves h) { return __builtin_convertvector(h, Words); }
TEMPLATE Halves narrow(Words w) { return __builtin_convertvector(w, Halves); }
TEMPLATE Words byte_on_top(Words w, int which) { return w >> 8 * which << 24; }

TEMPLATE Words extend_bytes(uint64_t b) {
  Words w = {0};
  UNROLLED for (int i = 0; i < LANES; i++) w[i] = (uint8_t)(b >> 8 * i);
  return w;
}

TEMPLATE Floats from_float16(Halves h) {
  Floats x = {0};
  for (int i = 0; i < LANES; i++) x[i] = bz_half_to_float(h[i]);
  return x;
}

TEMPLATE Halves to_float16(Floats x) {
  Halves h = {0};
  for (int i = 0; i < LANES; i++) h[i] = bz_float_to_half(x[i]);
  return h;
}

TEMPLATE Floats load_repeated(const float *from, int times) {
  Floats x = {0};
  UNROLLED for (int i = 0; i < LANES; i++) x[i] = from[i / times];
  return x;
}

TEMPLATE void store_sums(float *to, const Floats *four) {
  UNROLLED for (int i = 0; i < 4; i++) to[i] = sum_lanes(four[i]);
}

TEMPLATE Words look_up_bytes(Words bytes, const int8_t *table) {
  uint8_t each[sizeof bytes];
  memcpy(each, &bytes, sizeof bytes);
  for (size_t i = 0; i < sizeof each; i++) each[i] = (uint8_t)table[each[i]];
  return load_words(each);
}

#endif

#ifndef __AVX2__
TEMPLATE Floats load_bfloat16(const void *from) { return (Floats)(extend(load_halves(from)) << 16); }
#endif

/* A vector of items of float32, float16 or bfloat16. */
TEMPLATE Floats load_as(const char *from, Dtype dtype) {
  if (dtype == BZ_F32) return (Floats)load_words(from);
  if (dtype == BZ_BF16) return load_bfloat16(from);
  return from_float16(load_halves(from));
}

TEMPLATE Halves to_bfloat16(Floats x) {
  Words bits = (Words)x, rounded = bits + 0x7fff + (bits >> 16 & 1);
  return narrow(choose((Signed)(bits & 0x7fffffff) > 0x7f800000, bits | 0x400000, rounded) >> 16);
}

TEMPLATE void store_as(char *to, Floats x, Dtype dtype) {
  Halves h = dtype == BZ_F16 ? to_float16(x) : to_bfloat16(x);
  memcpy(to, dtype == BZ_F32 ? (void *)&x : &h, dtype == BZ_F32 ? sizeof x : sizeof h);
}

/* What simd.h needs of NEON. portable.h says what each function does. */
#pragma once

#include "cpu/simd/vector.h"

#include <arm_neon.h>

enum { REGISTERS = 32 };

TEMPLATE Doubles multiply_add_doubles(Doubles a, Doubles b, Doubles c) { return vfmaq_f64(c, a, b); }
TEMPLATE Floats multiply_add(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
TEMPLATE Floats larger(Floats a, Floats b) { return vbslq_f32(vcgtq_f32(a, b), a, b); }
TEMPLATE float sum_lanes(Floats x) { return vaddvq_f32(x); }
TEMPLATE Words extend(Halves h) { return vmovl_u16(h); }
TEMPLATE Halves narrow(Words w) { return vmovn_u32(w); }
TEMPLATE Floats load_bfloat16(const void *from) { return (Floats)(extend(load_halves(from)) << 16); }
TEMPLATE Floats from_float16(Halves h) { return vcvt_f32_f16(vreinterpret_f16_u16(h)); }
TEMPLATE Halves to_float16(Floats x) { return vreinterpret_u16_f16(vcvt_f16_f32(x)); }

TEMPLATE Words load_extended(const char *from) {
  uint32_t bytes;
  memcpy(&bytes, from, sizeof bytes);
  return extend(vget_low_u16(vmovl_u8(vcreate_u8(bytes))));
}

TEMPLATE Floats load_repeated(const float *from, int times) {
  return times == 2 ? (Floats)vzip1q_f32(load(from), load(from)) : splat(*from);
}

TEMPLATE void store_sums(float *to, const Floats *four) {
  store(to, vpaddq_f32(vpaddq_f32(four[0], four[1]), vpaddq_f32(four[2], four[3])));
}

TEMPLATE void store_double_sums(double *to, const Doubles *four) {
  vst1q_f64(to, vpaddq_f64(four[0], four[1]));
  vst1q_f64(to + 2, vpaddq_f64(four[2], four[3]));
}

TEMPLATE Words look_up_bytes(Words bytes, const int8_t *table) {
  return (Words)vqtbl1q_s8(vld1q_s8(table), (uint8x16_t)bytes);
}

TEMPLATE Words byte_on_top(Words w, int which) {
  Words places = (4 * LANE_NUMBERS + (uint32_t)which) << 24 | 0x808080;
  return (Words)vqtbl1q_u8((uint8x16_t)w, (uint8x16_t)places);
}

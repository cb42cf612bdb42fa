/* AVX-512's instruction that multiplies 16 pairs of bfloat16 items and adds them in float32. It takes subnormal numbers
 * for 0, and flushes subnormal results to 0. */
#pragma once

#include "base/common.h"

/* The instruction doubles the speed on AMD's processors. On Intel's it has not been timed. */
static inline bool bz_has_fast_pairs(void) {
#ifdef __x86_64__
  return __builtin_cpu_supports("avx512bf16") && __builtin_cpu_is("amd");
#else
  return false;
#endif
}

#ifdef SIMD_AVX512
#include "cpu/simd/simd.h"

/* The intrinsic would need the whole file to be compiled for this instruction. */
TEMPLATE Reals multiply_add_pairs(Floats a, Floats b, Reals c, int64_t size) {
  Floats sums = c.floats;
  __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
  return (Reals){.floats = sums};
}
#endif

/* A thread's rounding, traps and flushing to zero.
 *
 * A tamed mode keeps the flushing, but has no traps and rounds to nearest: kernels compute in idle lanes, and round by
 * adding. */
#pragma once

#include <stdint.h>

typedef uint64_t FloatMode;

#if defined(__x86_64__)

/* The vector unit's word, and above it the x87's, which long doubles use. */
static inline FloatMode bz_float_mode(void) {
  uint16_t x87;
  __asm__ volatile("fnstcw %0" : "=m"(x87));
  return __builtin_ia32_stmxcsr() | (FloatMode)x87 << 32;
}

static inline void bz_set_float_mode(FloatMode mode) {
  uint16_t x87 = (uint16_t)(mode >> 32);
  if (bz_float_mode() >> 32 != x87) __asm__ volatile("fnclex; fldcw %0" : : "m"(x87)); /* Old flags would trap. */
  __builtin_ia32_ldmxcsr((unsigned)mode);
}

static inline FloatMode bz_tamed(FloatMode mode) {
  const FloatMode masked_traps = 0x003f00001f80, rounding = 0x0c0000006000;
  return (mode | masked_traps) & ~rounding;
}

#elif defined(__aarch64__)

static inline FloatMode bz_float_mode(void) {
  FloatMode mode;
  __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}

static inline void bz_set_float_mode(FloatMode mode) { __asm__ volatile("msr fpcr, %0" : : "r"(mode)); }

static inline FloatMode bz_tamed(FloatMode mode) {
  const FloatMode traps = 0x9f00, rounding = 0xc00000;
  return mode & ~(traps | rounding);
}

#else

static inline FloatMode bz_float_mode(void) { return 0; }
static inline void bz_set_float_mode(FloatMode mode) {}
static inline FloatMode bz_tamed(FloatMode mode) { return mode; }

#endif

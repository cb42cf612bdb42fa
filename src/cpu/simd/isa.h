/* Choosing among kernels that are compiled once for each instruction set. */
#pragma once

#include "base/settings.h"

/* The argument for `isa`. Arguments for another architecture are dropped, so they may name symbols that do not exist.
 */
#if defined(__x86_64__)
#define BY_ISA(isa, portable, avx2, avx512, neon) \
  ((isa) == ISA_AVX512 ? (avx512) : (isa) == ISA_AVX2 ? (avx2) : (portable))
#elif defined(__aarch64__)
#define BY_ISA(isa, portable, avx2, avx512, neon) ((isa) == ISA_NEON ? (neon) : (portable))
#else
#define BY_ISA(isa, portable, avx2, avx512, neon) (portable)
#endif

/* For kernels that are written once, and made for several cases. */
#pragma once

/* Inlined with constant arguments, such a function becomes a kernel for just that case. */
#define TEMPLATE static inline __attribute__((always_inline))
#ifdef BRAZE_NO_UNROLLING
#define UNROLLED
#else
#define UNROLLED _Pragma("GCC unroll 8")
#endif

/* SLEEF's functions for AVX2. */
#include "cpu/jit/lanes.h"

#ifdef __x86_64__
#define VECTOR_BYTES 32
#define SLEEF_float(name, accuracy) Sleef_finz_##name##f8_##accuracy##avx2
#define SLEEF_double(name, accuracy) Sleef_finz_##name##d4_##accuracy##avx2
#define FUNCTIONS bz_sleef_avx2
#include "cpu/jit/sleef_vectors.h"
#endif

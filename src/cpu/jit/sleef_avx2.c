/* SLEEF's functions for AVX2. */
#include "cpu/jit/lanes.h"

#ifdef __x86_64__
#define VECTOR_BYTES 32
#define SLEEF_float(name) Sleef_finz_##name##f8_u10avx2
#define SLEEF_double(name) Sleef_finz_##name##d4_u10avx2
#define FUNCTIONS bz_sleef_avx2
#include "cpu/jit/sleef_vectors.h"
#endif

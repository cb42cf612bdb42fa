/* SLEEF's functions for NEON. */
#include "cpu/jit/lanes.h"

#ifdef __aarch64__
#define VECTOR_BYTES 16
#define SLEEF_float(name) Sleef_finz_##name##f4_u10advsimd
#define SLEEF_double(name) Sleef_finz_##name##d2_u10advsimd
#define FUNCTIONS bz_sleef_neon
#include "cpu/jit/sleef_vectors.h"
#endif

/* The kernels of the factorizations for NEON. */
#include "cpu/linalg/native/kernels.h"

#ifdef SIMD_NEON
#include "cpu/linalg/native/table.h"

const NativeKernels *const bz_native_neon[2] = {&kernels_float, &kernels_double};
#endif

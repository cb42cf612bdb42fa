/* The kernels of the factorizations for NEON. */
#include "cpu/lapack/native/kernels.h"

#ifdef SIMD_NEON
#include "cpu/lapack/native/table.h"

const NativeKernels *const bz_native_neon[2] = {&kernels_float, &kernels_double};
#endif

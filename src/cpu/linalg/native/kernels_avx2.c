/* The kernels of the factorizations for AVX2. */
#include "cpu/linalg/native/kernels.h"

#ifdef SIMD_AVX2
#include "cpu/linalg/native/table.h"

const NativeKernels *const bz_native_avx2[2] = {&kernels_float, &kernels_double};
#endif

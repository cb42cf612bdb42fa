/* The kernels of the factorizations for AVX-512. */
#include "cpu/linalg/native/kernels.h"

#ifdef SIMD_AVX512
#include "cpu/linalg/native/table.h"

const NativeKernels *const bz_native_avx512[2] = {&kernels_float, &kernels_double};
#endif

/* The softmax kernels for AVX2. */
#include "cpu/attention/kernels.h"

#ifdef SIMD_AVX2
const SoftmaxKernels bz_softmax_avx2 = SOFTMAX_KERNELS;
#endif

/* The softmax kernels for AVX-512. */
#include "cpu/attention/kernels.h"

#ifdef SIMD_AVX512
const SoftmaxKernels bz_softmax_avx512 = SOFTMAX_KERNELS;
#endif

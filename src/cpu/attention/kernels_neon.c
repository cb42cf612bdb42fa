/* The softmax kernels for NEON. */
#include "cpu/attention/kernels.h"

#ifdef SIMD_NEON
const SoftmaxKernels bz_softmax_neon = SOFTMAX_KERNELS;
#endif

/* The convolution kernels for AVX2. */
#include "cpu/conv/kernels.h"

#ifdef SIMD_AVX2
const ConvKernels bz_conv_avx2[2] = CONV_KERNELS;
#endif

/* The convolution kernels for AVX-512. */
#include "cpu/conv/kernels.h"

#ifdef SIMD_AVX512
const ConvKernels bz_conv_avx512[2] = CONV_KERNELS;
#endif

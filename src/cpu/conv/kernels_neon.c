/* The convolution kernels for NEON. */
#include "cpu/conv/kernels.h"

#ifdef SIMD_NEON
const ConvKernels bz_conv_neon[2] = CONV_KERNELS;
#endif

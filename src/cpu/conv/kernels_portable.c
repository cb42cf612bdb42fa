/* The convolution kernels for any processor. */
#include "cpu/conv/kernels.h"

const ConvKernels bz_conv_portable[2] = CONV_KERNELS;

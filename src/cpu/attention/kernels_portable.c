/* The softmax kernels for any processor. */
#include "cpu/attention/kernels.h"

const SoftmaxKernels bz_softmax_portable = SOFTMAX_KERNELS;

/* The FFT kernels for any processor. */
#include "cpu/fft/kernels.h"

const FftKernels bz_fft_portable = FFT_KERNELS(&bz_fft_portable);

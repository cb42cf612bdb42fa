/* The FFT kernels for NEON. */
#include "cpu/fft/fft.h"

#ifdef SIMD_NEON
#include "cpu/fft/kernels.h"

const FftKernels bz_fft_neon = FFT_KERNELS(&bz_fft_neon);
#endif

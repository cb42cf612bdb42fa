/* The FFT kernels for AVX2. */
#include "cpu/fft/fft.h"

#ifdef SIMD_AVX2
#include "cpu/fft/kernels.h"

const FftKernels bz_fft_avx2 = FFT_KERNELS(&bz_fft_avx2);
#endif

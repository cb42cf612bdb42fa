/* The FFT kernels for AVX-512. */
#include "cpu/fft/fft.h"

#ifdef SIMD_AVX512
#include "cpu/fft/kernels.h"

const FftKernels bz_fft_avx512 = FFT_KERNELS(&bz_fft_avx2);
#endif

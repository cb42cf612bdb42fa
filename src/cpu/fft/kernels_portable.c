/* The Fourier kernels on 128-bit vectors, which every x86-64 and AArch64 has. */
#include "cpu/fft/fft.h"
#include "cpu/fft/vector128.h"

static inline Vector multiply_add(Vector a, Vector b, Vector c) { return a * b + c; }

#define KERNELS bz_fft_portable
#include "cpu/fft/kernels.h"

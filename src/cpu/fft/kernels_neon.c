/* The Fourier kernels for NEON. */
#include "cpu/fft/fft.h"

#ifdef __aarch64__
#include "cpu/fft/vector128.h"

#include <arm_neon.h>

static inline Vector multiply_add(Vector a, Vector b, Vector c) { return vfmaq_f32(c, a, b); }

#define KERNELS bz_fft_neon
#include "cpu/fft/kernels.h"
#endif

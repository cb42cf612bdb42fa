/* The convolution kernels for NEON. */
#include "cpu/conv/conv.h"

#include <string.h>

#ifdef __aarch64__
#include <arm_neon.h>

#define VECTOR_BYTES 16
#define TILE_VECTORS 4

#define Real float
#define NAMED(name) name##_float
#define KERNELS bz_conv_neon_float
#define MULTIPLY_ADD(a, b, c) vfmaq_f32(c, a, b)
#include "cpu/conv/kernels.h"

#define Real double
#define NAMED(name) name##_double
#define KERNELS bz_conv_neon_double
#define MULTIPLY_ADD(a, b, c) vfmaq_f64(c, a, b)
#include "cpu/conv/kernels.h"
#endif

/* The convolution kernels on 128-bit vectors, which every x86-64 and AArch64 has. */
#include "cpu/conv/conv.h"

#include <string.h>

#define VECTOR_BYTES 16
#define TILE_VECTORS 2

#define Real float
#define NAMED(name) name##_float
#define KERNELS bz_conv_portable_float
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#include "cpu/conv/kernels.h"

#define Real double
#define NAMED(name) name##_double
#define KERNELS bz_conv_portable_double
#define MULTIPLY_ADD(a, b, c) ((a) * (b) + (c))
#include "cpu/conv/kernels.h"

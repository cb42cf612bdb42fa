/* Makes kernels_float and kernels_double, for the instruction set that the including file is compiled for. */
#pragma once

#include "cpu/linalg/native/kernels.h"
#include "cpu/simd/simd.h"

#include <float.h>
#include <math.h>

#define STRIP_BYTES (STRIP_VECTORS * VECTOR_BYTES)
_Static_assert(STRIP_BYTES <= WIDEST_STRIP_BYTES && (int)LANES <= (int)MOST_LANES,
               "the drivers' buffers are too small");

#define Real float
#define Integer int32_t
#define NAME(name) name##_float
#define MULTIPLY_ADD multiply_add
#define SQRT sqrtf
#define LIMIT(name) FLT_##name
#include "cpu/linalg/native/precision.h"

#define Real double
#define Integer int64_t
#define NAME(name) name##_double
#define MULTIPLY_ADD multiply_add_doubles
#define SQRT sqrt
#define LIMIT(name) DBL_##name
#include "cpu/linalg/native/precision.h"

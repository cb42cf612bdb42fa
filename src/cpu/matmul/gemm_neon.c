/* The GEMM kernels for NEON. */
#include "cpu/matmul/gemm.h"

#ifdef __aarch64__
#include <arm_neon.h>

#define VECTOR_BYTES 16
#define TILE_VECTORS 4

TEMPLATE void sum_floats(float *to, float32x4_t a, float32x4_t b, float32x4_t c, float32x4_t d) {
  vst1q_f32(to, vpaddq_f32(vpaddq_f32(a, b), vpaddq_f32(c, d)));
}

#define Real float
#define NAMED(name) name##_float
#define KERNELS bz_gemm_neon_float
#define MULTIPLY_ADD(a, b, c) vfmaq_f32(c, a, b)
#define SUM_FOUR(to, four) sum_floats(to, (four)[0], (four)[1], (four)[2], (four)[3])
#include "cpu/matmul/gemm_kernels.h"

#define Real double
#define NAMED(name) name##_double
#define KERNELS bz_gemm_neon_double
#define MULTIPLY_ADD(a, b, c) vfmaq_f64(c, a, b)
#include "cpu/matmul/gemm_kernels.h"
#endif

/* The convolution kernels for AVX-512. */
#include "cpu/conv/kernels.h"

#ifdef SIMD_AVX512
const ConvKernels bz_conv_avx512[2] = CONV_KERNELS;

static void contract_pairs(const Contraction *t) {
  contract_columns(t, (TileConfig){4, .multiply_add = multiply_add_pairs});
}
const ConvKernels bz_conv_pairs_avx512 = KERNELS_OF(4, f32, contract_pairs);
#endif

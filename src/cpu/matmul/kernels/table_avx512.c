/* The matmul kernels for AVX-512 with VNNI, and for its bfloat16 instruction where the processor has that. */
#include "cpu/matmul/kernels.h"

#ifdef SIMD_AVX512
#include "cpu/matmul/kernels/bfloat16.h"
#include "cpu/matmul/kernels/table.h"

/* Rows of weights that are not whole chunks here may still be whole chunks for AVX2. */
static void pack_for_either(float *to, float *x, const Matrix *w) {
  (has_whole_chunks(w) ? pack_floats : bz_matmul_avx2.pack_row)(to, x, w);
}

static void dots_by_either(float *out, const Matrix *w, Patch patch, const float *vectors, int64_t count,
                           float *scratch) {
  (has_whole_chunks(w) ? dots : bz_matmul_avx2.dots)(out, w, patch, vectors, count, scratch);
}

static const Microkernel table[] = {
    NATIVE_ROWS,
    {&bz_decoding_dot_gemv, suits_int8, pack_int8, .rounds = true, .dots = int8_dots},
    {&bz_decoding_dot_gemv, suits_bfloat16_codes, pack_bfloat16_for_dots, .dots = bfloat16_dots_of_codes},
    {&bz_decoding_dot_gemv, suits_int22, pack_int22, .dots = int22_dots},
    {&bz_code_gemm, suits_int8, bz_pack_int8_for_gemm, .rounds = true,
     .codes = {1, WIDEST_CODE, unpack_int8, int8_gemm}},
    {&bz_code_gemm, suits_bfloat16_codes, pack_bfloat16_for_gemm,
     .codes = {2, WIDEST_CODE, unpack_bfloat16, bfloat16_code_gemm}},
    {&bz_decoding_gemm, suits_plain_bfloat16, .decoded = {read_x_pairs, read_w_pairs, bfloat16_gemm, .lane_items = 2}},
    DECODING_ROWS(pack_for_either, dots_by_either),
};
const MatmulKernels bz_matmul_avx512 = MATMUL_KERNELS(table, pack_for_either, dots_by_either);
#endif

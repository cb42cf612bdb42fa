/* The row kernels for NEON. */
#include "cpu/matmul/rows.h"

#ifdef __aarch64__
#define SIMD_NEON
#include "cpu/attention/softmax_kernels.h"
#include "cpu/matmul/dot_kernels.h"
#include "cpu/matmul/range_kernels.h"
#include "cpu/matmul/sum_kernels.h"

const RowKernels bz_row_kernels_neon = {
    decode,   encode,   prescale,   rescale,      bound_terms,        decode_exactly,   {arrange, dots},
    add_rows, has_junk, apply_mask, exponentiate, exponentiate_strip, .in_digits = NULL};
#endif

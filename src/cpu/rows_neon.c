/* The row kernels for NEON. */
#include "cpu/rows.h"

#ifdef __aarch64__
#define SIMD_NEON
#include "cpu/dot_kernels.h"
#include "cpu/range_kernels.h"
#include "cpu/softmax_kernels.h"
#include "cpu/sum_kernels.h"

const RowKernels bz_row_kernels_neon = {
    decode,   encode,   prescale,   rescale,      bound_terms,        decode_exactly,   {arrange, dots},
    add_rows, has_junk, apply_mask, exponentiate, exponentiate_strip, .in_digits = NULL};
#endif

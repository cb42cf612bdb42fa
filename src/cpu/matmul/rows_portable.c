/* The row kernels for any processor. */
#include "cpu/attention/softmax_kernels.h"
#include "cpu/matmul/dot_kernels.h"
#include "cpu/matmul/range_kernels.h"
#include "cpu/matmul/sum_kernels.h"

const RowKernels bz_row_kernels_portable = {
    decode,   encode,   prescale,   rescale,      bound_terms,        decode_exactly,   {arrange, dots},
    add_rows, has_junk, apply_mask, exponentiate, exponentiate_strip, .in_digits = NULL};

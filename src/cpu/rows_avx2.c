/* The row kernels for AVX2 with FMA and F16C. */
#include "cpu/rows.h"

#ifdef __x86_64__
#include "cpu/byte_kernels.h"
#include "cpu/softmax_kernels.h"
#include "cpu/sum_kernels.h"

static const ByteKernels bytes = {arrange_bytes, byte_dots, round_to_bytes, unpack, multiply_tile};

const RowKernels bz_row_kernels_avx2 = {decode, encode, arrange, dots, add_rows, exponentiate, exponentiate_strip,
                                        &bytes};
#endif

/* The row kernels for NEON. */
#include "cpu/rows.h"

#ifdef __aarch64__
#define SIMD_NEON
#include "cpu/dot_kernels.h"
#include "cpu/softmax_kernels.h"
#include "cpu/sum_kernels.h"

const RowKernels bz_row_kernels_neon = {decode, encode, {arrange, dots}, add_rows, exponentiate, exponentiate_strip,
                                        NULL,   NULL};
#endif

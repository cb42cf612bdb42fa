/* The row kernels for any processor. */
#include "cpu/dot_kernels.h"
#include "cpu/softmax_kernels.h"
#include "cpu/sum_kernels.h"

const RowKernels bz_row_kernels_portable = {decode, encode, {arrange, dots}, add_rows, exponentiate, exponentiate_strip,
                                            NULL,   NULL};

/* The row kernels for AVX2 with FMA and F16C. */
#include "cpu/rows.h"

#ifdef __x86_64__
#include "cpu/dot_kernels.h"
#include "cpu/softmax_kernels.h"

const RowKernels bz_row_kernels_avx2 = {decode, encode, arrange, dots, add_rows, exponentiate, exponentiate_strip};
#endif

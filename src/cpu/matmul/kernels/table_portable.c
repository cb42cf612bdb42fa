/* The matmul kernels for any processor. */
#include "cpu/matmul/kernels/table.h"

static const Microkernel table[] = {NATIVE_ROWS, DECODING_ROWS(pack_floats, dots)};
const MatmulKernels bz_matmul_portable = MATMUL_KERNELS(table, pack_floats, dots);

/* The matmul kernels for NEON. */
#include "cpu/matmul/kernels.h"

#ifdef SIMD_NEON
#include "cpu/matmul/kernels/table.h"

static const Microkernel table[] = {NATIVE_ROWS, DECODING_ROWS(pack_floats, dots)};
const MatmulKernels bz_matmul_neon = MATMUL_KERNELS(table, pack_floats, dots);
#endif

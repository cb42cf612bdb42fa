/* The kernels of the factorizations for any processor. */
#include "cpu/linalg/native/table.h"

const NativeKernels *const bz_native_portable[2] = {&kernels_float, &kernels_double};

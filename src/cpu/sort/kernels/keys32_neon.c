/* The sorting kernels for 32-bit keys and NEON. */
#include "cpu/sort/kernels.h"

#ifdef SIMD_NEON
#define KEY_BITS 32
#include "cpu/sort/kernels/table.h"

const SortKernels bz_sort32_neon = SORT_KERNELS;
#endif

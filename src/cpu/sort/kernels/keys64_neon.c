/* The sorting kernels for 64-bit keys and NEON. */
#include "cpu/sort/kernels.h"

#ifdef SIMD_NEON
#define KEY_BITS 64
#include "cpu/sort/kernels/table.h"

const SortKernels bz_sort64_neon = SORT_KERNELS;
#endif

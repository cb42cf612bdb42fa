/* The sorting kernels for 64-bit keys and AVX2. */
#include "cpu/sort/kernels.h"

#ifdef SIMD_AVX2
#define KEY_BITS 64
#include "cpu/sort/kernels/table.h"

const SortKernels bz_sort64_avx2 = SORT_KERNELS;
#endif

/* The sorting kernels for 32-bit keys and AVX2. */
#include "cpu/sort/kernels.h"

#ifdef SIMD_AVX2
#define KEY_BITS 32
#include "cpu/sort/kernels/table.h"

const SortKernels bz_sort32_avx2 = SORT_KERNELS;
#endif

/* The sorting kernels for 64-bit keys and AVX-512. */
#include "cpu/sort/kernels.h"

#ifdef SIMD_AVX512
#define KEY_BITS 64
#include "cpu/sort/kernels/table.h"

const SortKernels bz_sort64_avx512 = SORT_KERNELS;
#endif

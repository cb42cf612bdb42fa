/* The sorting kernels for 32-bit keys and any processor. */
#define KEY_BITS 32
#include "cpu/sort/kernels/table.h"

const SortKernels bz_sort32_portable = SORT_KERNELS;

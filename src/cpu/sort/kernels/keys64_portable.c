/* The sorting kernels for 64-bit keys and any processor. */
#define KEY_BITS 64
#include "cpu/sort/kernels/table.h"

const SortKernels bz_sort64_portable = SORT_KERNELS;

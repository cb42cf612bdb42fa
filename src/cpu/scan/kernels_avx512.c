/* The scan kernels for AVX-512. */
#include "cpu/scan/totals.h"

#ifdef SIMD_AVX512
#include "cpu/scan/kernels.h"

const ScanTable bz_scans_avx512 = SCAN_TABLE;
#endif

/* The scan kernels for AVX2. */
#include "cpu/scan/totals.h"

#ifdef SIMD_AVX2
#include "cpu/scan/kernels.h"

const ScanTable bz_scans_avx2 = SCAN_TABLE;
#endif

/* The scan kernels for any processor. They need nothing of NEON that the compiler does not find by itself. */
#include "cpu/scan/kernels.h"

const ScanTable bz_scans_portable = SCAN_TABLE;

/* Cumulative sums, products, extremes and logaddexp. */
#pragma once

#include "base/settings.h"
#include "graph/routine.h"

/* Scans each of `rows` dense rows on the calling thread, with the same bits as bz_run_scan. The dtype has 32 or 64
 * bits, and the axis of `along` is ignored. `to` may be `from`, but may not otherwise overlap it. */
void bz_scan_rows(Isa isa, Along along, Dtype dtype, char *to, const char *from, int64_t rows, int64_t length);

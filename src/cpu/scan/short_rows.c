/* Scans of short rows, an item at a time. The processor overlaps one row with the next. */
#include "cpu/scan/totals.h"

TEMPLATE void scan_short_rows(ScanKind kind, ScanBlock b, bool reverse, bool inclusive) {
  int64_t size = item_bytes(kind), step = reverse ? -size : size, first = reverse ? (b.length - 1) * size : 0;
  for (; b.outer > 0; b.outer--, first += b.length * size) {
    Total total = identity_total(kind);
#pragma GCC unroll 16
    for (int64_t i = 0; i < SHORT_SCAN - 1; i++) {
      if (i == b.length) break;
      Total next = combine_totals(kind, total, load_item(kind, b.from + first + i * step, b.flipped));
      store_item(kind, b.to + first + i * step, inclusive ? next : total, b.flipped);
      total = next;
    }
  }
}

TEMPLATE void scan_any_way(ScanKind kind, const ScanBlock *b) {
  if (b->reverse)
    b->inclusive ? scan_short_rows(kind, *b, true, true) : scan_short_rows(kind, *b, true, false);
  else
    b->inclusive ? scan_short_rows(kind, *b, false, true) : scan_short_rows(kind, *b, false, false);
}

void bz_scan_short_rows(ScanKind kind, const ScanBlock *block) {
  switch (kind) {
#define CASE(kind) \
  case kind: scan_any_way(kind, block); break;
    EACH_SCAN_KIND(CASE)
  default: break;
  }
}

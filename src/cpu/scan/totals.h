/* What the scan kernels are given, and the arithmetic of their running totals. */
#pragma once

#include "base/common.h"
#include "cpu/simd/template.h"

#include <math.h>
#include <string.h>

/* Sums and products of float32 accumulate in double precision, so that long ones stay accurate. Minimums, and extremes
 * of unsigned integers, are maximums of the items with some bits flipped. */
#define EACH_SCAN_KIND(X) \
  X(SUM_F32)              \
  X(SUM_F64)              \
  X(SUM_I32) X(SUM_I64) X(PROD_F32) X(PROD_F64) X(PROD_I32) X(PROD_I64) X(MAX_F32) X(MAX_F64) X(MAX_I32) X(MAX_I64)

#define ENUMERATOR(kind) kind,
typedef enum { EACH_SCAN_KIND(ENUMERATOR) SCAN_KIND_COUNT } ScanKind;
#undef ENUMERATOR

TEMPLATE bool is_sum(ScanKind kind) { return kind < PROD_F32; }
TEMPLATE bool is_max(ScanKind kind) { return kind >= MAX_F32; }
TEMPLATE bool is_real(ScanKind kind) { return kind % 4 < 2; }
TEMPLATE int64_t item_bytes(ScanKind kind) { return kind % 2 ? 8 : 4; }

/* A kind uses one of the two. Of a 32-bit sum or product, only the low bits count. */
typedef struct {
  double real;
  int64_t integer;
} Total;

TEMPLATE Total identity_total(ScanKind kind) {
  if (is_real(kind)) return (Total){.real = is_max(kind) ? -INFINITY : !is_sum(kind)};
  return (Total){.integer = !is_max(kind) ? !is_sum(kind) : item_bytes(kind) == 8 ? INT64_MIN : INT32_MIN};
}

/* Of two NaNs it keeps the first, and of equal items the last. In scalars this would be a branch that is hard to
 * predict. */
TEMPLATE double larger_real(double a, double b) {
  typedef double Pair __attribute__((vector_size(16)));
  typedef int32_t Mask __attribute__((vector_size(16)));
  Pair x = {a, a}, y = {b, b};
  Mask keeps = (Mask)(x > y) | ~(Mask)(x >= -(double)INFINITY);
  return ((Pair)((keeps & (Mask)x) | (~keeps & (Mask)y)))[0];
}

TEMPLATE Total combine_totals(ScanKind kind, Total a, Total b) {
  if (is_real(kind) && is_max(kind)) return (Total){.real = larger_real(a.real, b.real)};
  if (is_real(kind)) return (Total){.real = is_sum(kind) ? a.real + b.real : a.real * b.real};
  uint64_t x = (uint64_t)a.integer, y = (uint64_t)b.integer;
  return (Total){.integer = is_max(kind) ? MAX(a.integer, b.integer) : (int64_t)(is_sum(kind) ? x + y : x * y)};
}

TEMPLATE double sign_of(uint64_t flipped) { return flipped ? -1 : 1; }

TEMPLATE Total load_item(ScanKind kind, const char *from, uint64_t flipped) {
  if (!is_max(kind)) flipped = 0;
  if (is_real(kind)) {
    double x = item_bytes(kind) == 8 ? *(const double *)from : *(const float *)from;
    return (Total){.real = is_max(kind) ? x * sign_of(flipped) : x};
  }
  return (Total){.integer = item_bytes(kind) == 8 ? *(const int64_t *)from ^ (int64_t)flipped
                                                  : *(const int32_t *)from ^ (int32_t)flipped};
}

TEMPLATE void store_item(ScanKind kind, char *to, Total total, uint64_t flipped) {
  if (!is_max(kind)) flipped = 0;
  if (!is_real(kind)) {
    total.integer ^= (int64_t)flipped;
    memcpy(to, &total.integer, (size_t)item_bytes(kind));
  } else if (item_bytes(kind) == 8) {
    *(double *)to = is_max(kind) ? total.real * sign_of(flipped) : total.real;
  } else {
    *(float *)to = (float)(is_max(kind) ? total.real * sign_of(flipped) : total.real);
  }
}

/* A float sum restarts after this many items of a row, and each result is the sum of the earlier segments plus that
 * within its own. So threads can share a row, and still give the bits that one thread does. */
enum { SEGMENT = 4096 };
/* The most columns that a kernel takes at once. */
enum { MOST_COLUMNS = 1024 };

/* A dense array of outer by length by inner items, to be scanned along its middle axis. */
typedef struct {
  char *to; /* May be `from`. */
  const char *from;
  int64_t outer, length, inner;
  int64_t columns; /* Only so many of the inner items are scanned. */
  bool reverse, inclusive;
  uint64_t flipped; /* For a maximum: the bits to flip in every item, repeated to fill 64 bits. */
} ScanBlock;

typedef struct {
  /* For an inner extent of 1. Each row continues from `start`. Gives the total at the end of the last. */
  Total (*rows)(const ScanBlock *block, Total start);
  /* What one row of at most SEGMENT items adds to the total. It writes nothing. */
  Total (*total)(const ScanBlock *block);
  void (*columns)(const ScanBlock *block);
} ScanKernels;

typedef struct {
  ScanKernels kinds[SCAN_KIND_COUNT];
  void (*log_sums)(const ScanBlock *block, int64_t itemsize);
} ScanTable;

extern const ScanTable bz_scans_portable, bz_scans_avx2, bz_scans_avx512;

/* Rows of fewer items do not repay the set-up of vectors. */
enum { SHORT_SCAN = 16 };
void bz_scan_short_rows(ScanKind kind, const ScanBlock *block);

/* Copies between strided layouts. */
#pragma once

#include "base/shape.h"
#include "cpu/move/shuffle.h"

/* A prepared copy. Axes are merged where both layouts allow, and strides count bytes. */
typedef struct Copy {
  int rank, itemsize;
  int64_t size;
  int64_t extents[BZ_MAX_RANK + 1], to_strides[BZ_MAX_RANK + 1], from_strides[BZ_MAX_RANK + 1];
  uint8_t order[BZ_MAX_RANK + 1]; /* The axes, from the largest stride of the target to the smallest. */
  Shuffle shuffle;
} Copy;

/* The strides given count items; null means dense. No two elements may have the same place in the target. Preparing may
 * cost as much as copying a few hundred items, so a caller with many ranges should do it once. */
void bz_prepare_copy(Copy *copy, Ints shape, int itemsize, const int64_t *to_strides, const int64_t *from_strides);

/* The target and the source. Either may hold only a later part of its array, starting at byte offset `skipped`. */
typedef struct {
  char *to;
  const char *from;
  int64_t to_skipped, from_skipped;
} CopyEnds;

/* Copies the elements from `begin` up to `end`, counted in row-major order. It writes no other bytes, and reads only
 * between the lowest and the highest of those elements. */
void bz_copy_range(const Copy *copy, CopyEnds ends, int64_t begin, int64_t end);
/* Copies everything, on several threads if it is large. */
void bz_copy_all(const Copy *copy, char *to, const char *from);

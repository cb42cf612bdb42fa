/* Copying a box: every combination of places along a few axes, in whatever order suits their strides. */
#pragma once

#include "base/common.h"

/* The strides count bytes. */
typedef struct {
  int64_t count, to, from;
} BoxAxis;

/* The axes are in the target's order: their `to` strides are positive, and descend. */
typedef struct {
  char *to;
  const char *from;
  int itemsize, rank;
  BoxAxis axes[BZ_MAX_RANK + 1];
} Box;

struct Shuffle;

/* The box should be small enough for the L1 cache, since it may take several passes. `shuffle` was planned for a box
 * with the same strides. The counts are left changed. */
void bz_copy_box(Box *box, const struct Shuffle *shuffle);

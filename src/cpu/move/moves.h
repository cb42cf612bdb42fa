/* The kernels of a strided copy. Each makes one kind of move at every place of two axes, in ascending order. */
#pragma once

#include "cpu/move/shuffle.h"
#include "cpu/move/transpose.h"

typedef struct {
  int64_t bytes;      /* The length of a run, a fill or a replication, or the side of a square. */
  int unit;           /* The bytes that a fill or a replication repeats, or that a square takes as an item. */
  int64_t to_row;     /* A square's rows in the target. */
  int64_t from_row;   /* Its rows in the source. */
  SquaresFn *squares; /* A faster kernel for these squares, or null. */
  const Shuffle *shuffle;
} Move;

typedef void MoveFn(const Move *move, const BoxAxis *two, char *to, const char *from);

/* Copies contiguous bytes. */
MoveFn bz_move_runs;
/* Repeats one item, over at least LANE_BYTES. */
MoveFn bz_move_fills;
/* Repeats the first unit of the target, and ignores the source. */
MoveFn bz_move_replications;
/* Transposes a square whose side is LANE_BYTES or CACHE_LINE. The unit is 1, 2, 4 or 8. */
MoveFn bz_move_squares;
/* Takes one step of a shuffle. */
MoveFn bz_move_shuffles;

/* Byte shuffles for copies whose source has a short period: steps, reversal, repeats, channels and tiny transposes.
 *
 * The innermost axes that are dense in the target form a cell, and a step moves a few consecutive cells. Each 16-byte
 * lane of the step's target is put together from 16-byte windows of the source, by a table of places for each window.
 * The tables depend only on the strides. */
#pragma once

#include "cpu/move/box.h"

enum { LANE_BYTES = 16, MOST_LANES = 4, MOST_WINDOWS = 8 };

typedef struct {
  int at; /* In the step's target. */
  int window_count;
  int64_t windows[MOST_WINDOWS];            /* From the step's first item. */
  uint8_t places[MOST_WINDOWS][LANE_BYTES]; /* The window's byte for each byte of the lane, or ELSEWHERE. */
} ShuffleLane;

enum { ELSEWHERE = 0x80 };

/* Makes a lane at each place of two axes. */
typedef void ShuffleFn(const ShuffleLane *lane, const BoxAxis *two, char *to, const char *from);
ShuffleFn bz_shuffle_avx2, bz_shuffle_neon;

typedef struct Shuffle {
  ShuffleFn *kernel; /* Null if shuffles would not pay. */
  int axis;          /* The cells lie along this axis, and consist of those after it. */
  int cell_items;
  int cells; /* In a step. */
  /* The cells that must remain for a step to be taken. A step may read or write the ones that follow its own, so the
   * steps go in order. */
  int reach;
  int lane_count;
  ShuffleLane lanes[MOST_LANES];
} Shuffle;

void bz_plan_shuffle(Shuffle *shuffle, const Box *box);

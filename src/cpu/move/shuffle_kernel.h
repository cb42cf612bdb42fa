/* The kernel of shuffle.h. Wider vectors would gain little, since each window is a load of its own. */
#pragma once

#include "cpu/move/shuffle.h"
#include "cpu/simd/template.h"

#include <string.h>

typedef uint8_t LaneBytes __attribute__((vector_size(LANE_BYTES)));

/* The includer defines this. A place of ELSEWHERE gives 0. */
TEMPLATE LaneBytes pick_bytes(LaneBytes window, LaneBytes places);

TEMPLATE void shuffle_windows(const ShuffleLane *lane, const BoxAxis *two, char *to, const char *from, int count) {
  BoxAxis rows = two[0], columns = two[1];
  LaneBytes places[MOST_WINDOWS];
  int64_t windows[MOST_WINDOWS];
  UNROLLED for (int k = 0; k < count; k++) {
    memcpy(&places[k], lane->places[k], LANE_BYTES);
    windows[k] = lane->windows[k];
  }
  for (; rows.count > 0; rows.count--, to += rows.to, from += rows.from) {
    char *target = to + lane->at;
    const char *source = from;
#pragma GCC unroll 2
    for (int64_t left = columns.count; left > 0; left--, target += columns.to, source += columns.from) {
      LaneBytes all = {0}, window;
      UNROLLED for (int k = 0; k < count; k++) {
        memcpy(&window, source + windows[k], LANE_BYTES);
        all |= pick_bytes(window, places[k]);
      }
      memcpy(target, &all, LANE_BYTES);
    }
  }
}

TEMPLATE void shuffle_lane(const ShuffleLane *lane, const BoxAxis *two, char *to, const char *from) {
  switch (lane->window_count) {
  case 1: shuffle_windows(lane, two, to, from, 1); break;
  case 2: shuffle_windows(lane, two, to, from, 2); break;
  case 3: shuffle_windows(lane, two, to, from, 3); break;
  case 4: shuffle_windows(lane, two, to, from, 4); break;
  case 5: shuffle_windows(lane, two, to, from, 5); break;
  case 6: shuffle_windows(lane, two, to, from, 6); break;
  case 7: shuffle_windows(lane, two, to, from, 7); break;
  default: shuffle_windows(lane, two, to, from, MOST_WINDOWS);
  }
}

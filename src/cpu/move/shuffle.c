#include "cpu/move/shuffle.h"

#include "cpu/simd/isa.h"

#include <stdlib.h>
#include <string.h>

enum { CELL_BYTES = MOST_LANES * LANE_BYTES, FEWEST_CELLS = 8, FEWEST_ITEMS = 128 };

/* Where the items of a step are in the source, in the target's order. */
typedef struct {
  int count;
  int64_t offsets[CELL_BYTES];
  int64_t low, high; /* The bytes that may be read. */
} Sources;

static void add_outer_axis(Sources *s, int count, int64_t stride) {
  for (int i = s->count; i < s->count * count; i++) s->offsets[i] = s->offsets[i - s->count] + stride;
  s->count *= count;
  *(stride < 0 ? &s->low : &s->high) += stride * (count - 1);
}

/* Opens each window at the lowest item that is still missing, which needs the fewest. False if that is too many. */
static bool cover_lane(ShuffleLane *lane, const Sources *s, int itemsize) {
  int first = lane->at / itemsize, count = MIN(LANE_BYTES / itemsize, s->count - first);
  const int64_t *offsets = s->offsets + first;
  lane->window_count = 0;
  for (uint32_t missing = (1u << count) - 1; missing; lane->window_count++) {
    if (lane->window_count == MOST_WINDOWS) return false;
    int64_t window = s->high - LANE_BYTES;
    for (uint32_t rest = missing; rest; rest &= rest - 1) window = MIN(window, offsets[__builtin_ctz(rest)]);
    lane->windows[lane->window_count] = window;
    uint8_t *places = memset(lane->places[lane->window_count], ELSEWHERE, LANE_BYTES);
    for (uint32_t rest = missing; rest; rest &= rest - 1) {
      int i = __builtin_ctz(rest);
      if (offsets[i] + itemsize > window + LANE_BYTES) continue;
      for (int byte = 0; byte < itemsize; byte++) places[i * itemsize + byte] = (uint8_t)(offsets[i] - window + byte);
      missing &= ~(1u << i);
    }
  }
  return true;
}

/* Sets the cells of a step and its reach, and widens the readable bytes to a window. False if that cannot be done. */
static bool plan_step(Shuffle *shuffle, Sources *s, BoxAxis along, int itemsize) {
  int cell_bytes = s->count * itemsize;
  if (cell_bytes < LANE_BYTES && along.to != cell_bytes) return false;
  shuffle->cell_items = s->count;
  shuffle->cells = MAX(LANE_BYTES / cell_bytes, 1);
  shuffle->reach = (LANE_BYTES + cell_bytes - 1) / cell_bytes;
  int64_t lacking = LANE_BYTES - (s->high - s->low);
  if (lacking > 0 && along.from == 0) return false;
  if (lacking > 0) shuffle->reach = (int)MAX(shuffle->reach, 1 + bz_ceil_div(lacking, llabs(along.from)));
  add_outer_axis(s, shuffle->cells, along.from);
  *(along.from < 0 ? &s->low : &s->high) += along.from * (shuffle->reach - shuffle->cells);
  return along.count >= shuffle->reach;
}

void bz_plan_shuffle(Shuffle *shuffle, const Box *box) {
  shuffle->kernel = NULL;
  int itemsize = box->itemsize, axis = box->rank - 1;
  int64_t size = 1;
  for (int k = 0; k < box->rank; k++) size *= box->axes[k].count;
  BoxAxis last = box->axes[axis];
  if (size < FEWEST_ITEMS || last.to != itemsize) return;
  /* Plain moves are as good for runs and for repeated items that fill a lane. */
  bool is_run = last.from == itemsize;
  if ((is_run || last.from == 0) && last.count * itemsize >= LANE_BYTES) return;

  Sources s;
  s.count = 1, s.offsets[0] = s.low = 0, s.high = itemsize;
  for (; axis > 0; axis--) {
    BoxAxis a = box->axes[axis];
    if (a.to != s.count * itemsize || a.count * a.to > CELL_BYTES || a.count * s.count * FEWEST_CELLS > size) break;
    add_outer_axis(&s, (int)a.count, a.from);
  }
  shuffle->axis = axis;
  if (!plan_step(shuffle, &s, box->axes[axis], itemsize)) return;

  int bytes = s.count * itemsize, cost = 0;
  shuffle->lane_count = (bytes + LANE_BYTES - 1) / LANE_BYTES;
  for (int k = 0; k < shuffle->lane_count; k++) {
    ShuffleLane *lane = &shuffle->lanes[k];
    lane->at = MIN(k * LANE_BYTES, MAX(bytes - LANE_BYTES, 0)); /* The last may overlap the one before it. */
    if (!cover_lane(lane, &s, itemsize)) return;
    cost += lane->window_count + 1;
  }
  /* Both costs count loads and stores. A run takes two moves, unless its length is a power of two. */
  int run = is_run ? (int)last.count : 1, plain_cost = s.count / run * (run & (run - 1) ? 4 : 2);
  if (3 * cost < 2 * plain_cost)
    shuffle->kernel = BY_ISA(bz_isa(), (ShuffleFn *)NULL, bz_shuffle_avx2, bz_shuffle_avx2, bz_shuffle_neon);
}

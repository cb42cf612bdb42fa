/* Chooses the largest move that a box's strides allow. The axes that the move does not cover say where to repeat it. */
#include "cpu/move/moves.h"

#include <stdlib.h>

enum { LONG_LOOP = 16, FAR_STRIDE = 4 * CACHE_LINE, FEWEST_REPLICAS = 64 };

/* A long axis spreads the cost of starting a loop. But the cache misses along a far stride cost more than that. */
static int64_t merit(BoxAxis axis) {
  return MIN(axis.count, axis.to > FAR_STRIDE || llabs(axis.from) > FAR_STRIDE ? LONG_LOOP / 4 : LONG_LOOP);
}

/* Removes and gives the axis that makes the best loop. The innermost wins a tie. */
static BoxAxis take_best(BoxAxis *axes, int *rank) {
  if (*rank == 0) return (BoxAxis){1, 0, 0};
  int best = --*rank;
  for (int k = best - 1; k >= 0 && merit(axes[best]) < LONG_LOOP; k--)
    if (merit(axes[k]) > merit(axes[best])) best = k;
  BoxAxis taken = axes[best];
  for (int k = best; k < *rank; k++) axes[k] = axes[k + 1];
  return taken;
}

/* Makes the move at each place of the box's first `rank` axes. */
static void repeat(MoveFn *kernel, const Move *move, const Box *box, int rank) {
  BoxAxis outer[BZ_MAX_RANK + 1], two[2];
  int64_t index[BZ_MAX_RANK + 1];
  int count = 0;
  for (int k = 0; k < rank; k++)
    if (box->axes[k].count > 1) index[count] = 0, outer[count++] = box->axes[k];
  two[1] = take_best(outer, &count);
  two[0] = take_best(outer, &count);
  for (int64_t to = 0, from = 0;;) {
    kernel(move, two, box->to + to, box->from + from);
    int k = count - 1;
    for (; k >= 0 && ++index[k] == outer[k].count; index[k--] = 0) {
      to -= (outer[k].count - 1) * outer[k].to;
      from -= (outer[k].count - 1) * outer[k].from;
    }
    if (k < 0) return;
    to += outer[k].to;
    from += outer[k].from;
  }
}

static void advance(Box *box, BoxAxis axis, int64_t places) {
  box->to += places * axis.to;
  box->from += places * axis.from;
}

/* The move covers `width` places of an axis. Where that leaves some over, one more move overlaps the last. */
typedef struct {
  int axis;
  int64_t width;
} Span;

static void cover(MoveFn *kernel, const Move *move, Box *box, int rank, const Span *spans, int span_count) {
  BoxAxis whole[2];
  int64_t moves[2];
  unsigned ragged = 0;
  for (int k = 0; k < span_count; k++) {
    whole[k] = box->axes[spans[k].axis];
    moves[k] = whole[k].count / spans[k].width;
    ragged |= (unsigned)(moves[k] * spans[k].width < whole[k].count) << k;
  }
  char *to = box->to;
  const char *from = box->from;
  for (unsigned ends = 0; ends <= ragged; ends++, box->to = to, box->from = from) {
    if (ends & ~ragged) continue;
    for (int k = 0; k < span_count; k++) {
      int64_t width = spans[k].width;
      box->axes[spans[k].axis] = (BoxAxis){ends >> k & 1 ? 1 : moves[k], width * whole[k].to, width * whole[k].from};
      if (ends >> k & 1) advance(box, whole[k], whole[k].count - width);
    }
    repeat(kernel, move, box, rank);
  }
}

/* The innermost axes that are contiguous on both sides. */
typedef struct {
  int rank; /* Of the other axes, up to the last that has several places. */
  int64_t bytes;
} Run;

static Run find_run(const Box *box) {
  Run run = {box->rank, box->itemsize};
  for (; run.rank > 0; run.rank--) {
    BoxAxis axis = box->axes[run.rank - 1];
    if (axis.count > 1 && (axis.to != run.bytes || axis.from != run.bytes)) break;
    run.bytes *= axis.count;
  }
  return run;
}

static void copy_runs(const Box *box) {
  Run run = find_run(box);
  repeat(bz_move_runs, &(Move){.bytes = run.bytes}, box, run.rank);
}

/* In this and the next, a run is one item, and the last of the other axes is dense in the target. */
static bool try_fills(const Box *box, Run run) {
  BoxAxis last = box->axes[run.rank - 1];
  if (last.from) return false;
  repeat(bz_move_fills, &(Move){.bytes = last.count * run.bytes, .unit = (int)run.bytes}, box, run.rank - 1);
  return true;
}

static bool try_squares(Box *box, Run run) {
  int last = run.rank - 1, down = last - 1;
  while (down >= 0 && (box->axes[down].from != run.bytes || box->axes[down].count * run.bytes < LANE_BYTES)) down--;
  if (down < 0) return false;
  BoxAxis columns = box->axes[last], rows = box->axes[down];
  bool whole_lines = (columns.count | rows.count) * run.bytes % CACHE_LINE == 0;
  Move move = {whole_lines ? CACHE_LINE : LANE_BYTES, (int)run.bytes, rows.to, columns.from, NULL, NULL};
  if (whole_lines && move.unit == 4) move.squares = bz_squares_kernel();
  int64_t side = move.bytes / run.bytes;
  cover(bz_move_squares, &move, box, run.rank, (Span[]){{last, side}, {down, side}}, 2);
  return true;
}

/* For a short piece that is repeated many times, side by side. */
static bool try_replications(Box *box) {
  int64_t bytes = box->itemsize;
  for (int k = box->rank - 1; k >= 0 && bytes < CACHE_LINE; bytes *= box->axes[k--].count) {
    BoxAxis axis = box->axes[k];
    if (axis.count > 1 && axis.to != bytes) break;
    if (axis.from || axis.count < FEWEST_REPLICAS) continue;
    box->axes[k].count = 1;
    copy_runs(box);
    repeat(bz_move_replications, &(Move){.bytes = axis.count * bytes, .unit = (int)bytes}, box, k);
    return true;
  }
  return false;
}

static bool try_shuffles(Box *box, const Shuffle *shuffle) {
  if (!shuffle->kernel) return false;
  int64_t cell_items = 1, cells = shuffle->cells;
  for (int k = shuffle->axis + 1; k < box->rank; k++) cell_items *= box->axes[k].count;
  BoxAxis *axis = &box->axes[shuffle->axis], along = *axis;
  if (cell_items < shuffle->cell_items || along.count < shuffle->reach) return false;
  Move move = {.shuffle = shuffle};
  if (shuffle->reach == cells) {
    cover(bz_move_shuffles, &move, box, shuffle->axis + 1, &(Span){shuffle->axis, cells}, 1);
    return true;
  }
  int64_t steps = (along.count - shuffle->reach) / cells + 1;
  *axis = (BoxAxis){steps, cells * along.to, cells * along.from};
  repeat(bz_move_shuffles, &move, box, shuffle->axis + 1);
  *axis = (BoxAxis){along.count - steps * cells, along.to, along.from};
  advance(box, along, steps * cells);
  copy_runs(box);
  return true;
}

void bz_copy_box(Box *box, const Shuffle *shuffle) {
  Run run = find_run(box);
  if (run.rank > 0) {
    BoxAxis last = box->axes[run.rank - 1];
    bool is_item = run.bytes <= 8 && (run.bytes & (run.bytes - 1)) == 0;
    bool fills_lanes = is_item && last.to == run.bytes && last.count * run.bytes >= LANE_BYTES;
    if (fills_lanes && (try_fills(box, run) || try_squares(box, run))) return;
    if (try_replications(box) || try_shuffles(box, shuffle)) return;
  }
  repeat(bz_move_runs, &(Move){.bytes = run.bytes}, box, run.rank);
}

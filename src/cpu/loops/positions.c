#include "cpu/loops/positions.h"

#include "cpu/loops/grid.h"
#include "cpu/simd/template.h"

#include <string.h>

enum { FEW = 32 /* Elements, which are quicker to count than to shift. */ };

void bz_prepare_counting(Copy *copy, Ints shape, int itemsize, const int64_t *strides) {
  memcpy(copy->from_strides, strides, (size_t)shape.n * sizeof *strides);
  copy->rank = bz_merge_axes(shape, copy->extents, (int64_t *[]){copy->from_strides}, 1).rank;
  copy->itemsize = itemsize;
}

TEMPLATE void put(char *tile, int64_t i, int64_t position, int size) {
  if (size == 4)
    ((uint32_t *)tile)[i] = (uint32_t)position;
  else
    ((int64_t *)tile)[i] = position;
}

TEMPLATE void shift(char *restrict to, const char *restrict from, int64_t count, int64_t by, int size) {
  for (int64_t i = 0; size == 4 && i < count; i++) ((uint32_t *)to)[i] = ((const uint32_t *)from)[i] + (uint32_t)by;
  for (int64_t i = 0; size == 8 && i < count; i++) ((int64_t *)to)[i] = ((const int64_t *)from)[i] + by;
}

/* The tile starts with `done` of `count` runs, each of `run` elements and `step` beyond the one before. Fills in the
 * rest, doubling their number each time. */
TEMPLATE void repeat_runs(char *tile, int64_t run, int64_t done, int64_t count, int64_t step, int size) {
  for (; done < count; done *= 2)
    shift(tile + done * run * size, tile, MIN(done, count - done) * run, done * step, size);
}

/* Writes the largest box that starts at element `begin`, has whole inner axes, and ends by `end`. Gives its size. */
TEMPLATE int64_t count_box(const Copy *c, char *tile, int64_t start, int64_t begin, int64_t end, int size) {
  Piece piece;
  bz_next_piece((Grid){c->rank, c->extents}, begin, end, &piece);
  start += bz_piece_offset((Grid){c->rank, c->extents}, &piece, c->from_strides);
  int axis = c->rank - 1;
  int64_t counted = MIN(piece.columns, FEW), run = piece.columns;
  for (int64_t i = 0; i < counted; i++) put(tile, i, start + i * c->from_strides[axis], size);
  repeat_runs(tile, 1, counted, run, c->from_strides[axis], size);
  for (int64_t count = run; axis > 0 && count == c->extents[axis]; run *= count) {
    axis--;
    count = MIN(c->extents[axis] - piece.index[axis], (end - begin) / run);
    repeat_runs(tile, run, 1, count, c->from_strides[axis], size);
  }
  return run;
}

void bz_count_range(const Copy *copy, char *tile, int64_t start, int64_t begin, int64_t end) {
  for (int64_t count; begin < end; begin += count, tile += count * copy->itemsize)
    count =
        copy->itemsize == 4 ? count_box(copy, tile, start, begin, end, 4) : count_box(copy, tile, start, begin, end, 8);
}

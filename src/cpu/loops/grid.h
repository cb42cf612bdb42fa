/* Cuts a range of an index space, taken in row-major order, into rectangles over its last two axes. */
#pragma once

#include "base/shape.h"

/* An index space with a rank of at least 1, and no extent of 0. The rank may be BZ_MAX_RANK + 1, since a reduction's
 * partial results have an extra axis. */
typedef struct {
  int rank;
  const int64_t *extents;
} Grid;

/* The grid with the fewest axes that covers `shape`, for operands with these strides along it. Fills in `extents`, and
 * rewrites the strides to follow them. Each list has room for at least one axis. */
static inline Grid bz_merge_axes(Ints shape, int64_t *extents, int64_t *const *strides, int count) {
  int rank = 0;
  for (int axis = 0; axis < shape.n; axis++) {
    int64_t extent = shape.v[axis];
    if (extent == 1) continue;
    bool merges = rank > 0;
    for (int k = 0; k < count && merges; k++) merges = strides[k][rank - 1] == strides[k][axis] * extent;
    if (merges)
      extents[rank - 1] *= extent;
    else
      extents[rank++] = extent;
    for (int k = 0; k < count; k++) strides[k][rank - 1] = strides[k][axis];
  }
  for (int k = 0; rank == 0 && k < count; k++) strides[k][0] = 0;
  if (rank == 0) extents[rank++] = 1;
  return (Grid){rank, extents};
}

typedef struct {
  int64_t index[BZ_MAX_RANK + 1]; /* Of its first element. */
  int64_t rows, columns;
} Piece;

/* How many of `count` runs of `size` elements fit in `room`. It seldom has to divide. */
static inline int64_t bz_runs_within(int64_t room, int64_t size, int64_t count) {
  return count * size <= room ? count : room / size;
}

/* Makes the piece the largest rectangle from its index that has at most `room` elements: part of one row, or whole
 * rows. */
static inline void bz_fit_piece(Grid grid, int64_t room, Piece *piece) {
  int last = grid.rank - 1;
  int64_t width = grid.extents[last];
  piece->columns = MIN(width - piece->index[last], room);
  piece->rows = 1;
  if (last > 0 && piece->columns == width)
    piece->rows = bz_runs_within(room, width, grid.extents[last - 1] - piece->index[last - 1]);
}

/* The largest rectangle that starts at element `begin` and ends by `end`. */
static inline void bz_next_piece(Grid grid, int64_t begin, int64_t end, Piece *piece) {
  int64_t rest = begin;
  for (int axis = grid.rank - 1; axis > 0; axis--) {
    piece->index[axis] = rest % grid.extents[axis];
    rest /= grid.extents[axis];
  }
  piece->index[0] = rest;
  bz_fit_piece(grid, end - begin, piece);
}

static inline int64_t bz_piece_offset(Grid grid, const Piece *piece, const int64_t *strides) {
  int64_t offset = 0;
  for (int axis = 0; axis < grid.rank; axis++) offset += piece->index[axis] * strides[axis];
  return offset;
}

static inline int64_t bz_row_stride(Grid grid, const int64_t *strides) {
  return grid.rank > 1 ? strides[grid.rank - 2] : 0;
}

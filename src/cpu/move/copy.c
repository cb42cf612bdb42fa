#include "cpu/move/copy.h"

#include "base/settings.h"
#include "cpu/loops/grid.h"
#include "cpu/move/transpose.h"
#include "threads/pool.h"

#include <string.h>

enum { TASK_BYTES = 128 << 10, REPEATED_BYTES = 16 << 10, WORK_PER_BYTE = 3 };

void bz_prepare_copy(Copy *copy, Ints shape, int itemsize, const int64_t *to_strides, const int64_t *from_strides) {
  int64_t dense[BZ_MAX_RANK + 1];
  bz_dense_strides(shape, dense);
  int rank = 0;
  for (int axis = 0; axis < shape.n; axis++) {
    int64_t extent = shape.v[axis], to = (to_strides ? to_strides : dense)[axis] * itemsize;
    int64_t from = (from_strides ? from_strides : dense)[axis] * itemsize;
    if (extent == 1) continue;
    if (rank && copy->to_strides[rank - 1] == to * extent && copy->from_strides[rank - 1] == from * extent)
      copy->extents[rank - 1] *= extent;
    else
      copy->extents[rank++] = extent;
    copy->to_strides[rank - 1] = to;
    copy->from_strides[rank - 1] = from;
  }
  if (rank == 0) {
    copy->extents[rank++] = 1;
    copy->to_strides[0] = copy->from_strides[0] = itemsize;
  }
  copy->rank = rank;
  copy->itemsize = itemsize;
  copy->size = bz_product(shape);
}

typedef struct {
  int64_t rows, columns, to_row, to_column, from_row, from_column;
} Rectangle;

/* Always inlined with a constant size, so that each memcpy is a single move. */
TEMPLATE void copy_items(Rectangle r, char *to, const char *from, size_t size) {
  if (r.from_column == 0 && r.to_column == (int64_t)size) {
    for (int64_t row = 0; row < r.rows; row++) {
      uint64_t item = 0;
      memcpy(&item, from + row * r.from_row, size);
      bool clears = item == 0 && r.columns > CACHE_LINE;
      if (clears) memset(to + row * r.to_row, 0, (size_t)r.columns * size);
      for (int64_t c = 0; !clears && c < r.columns; c++) memcpy(to + row * r.to_row + c * (int64_t)size, &item, size);
    }
    return;
  }
  /* A few columns at a time, so that a transposed source uses each cache line that it loads. */
  int64_t tile = r.rows > 1 ? SQUARE : r.columns;
  for (int64_t first = 0; first < r.columns; first += tile)
    for (int64_t row = 0; row < r.rows; row++)
      for (int64_t c = first, end = MIN(first + tile, r.columns); c < end; c++)
        memcpy(to + row * r.to_row + c * r.to_column, from + row * r.from_row + c * r.from_column, size);
}

/* Transposes a tile whose sides are multiples of 4. It goes through a local buffer, so that each cache line of the
 * source is read once and only four of the target are open at a time: with a power-of-two stride, more would evict each
 * other. */
TEMPLATE void transpose_tile(Rectangle r, char *to, const char *from, int64_t rows, int64_t columns) {
  _Alignas(CACHE_LINE) uint32_t tile[SQUARE][SQUARE];
  for (int64_t c = 0; c < columns; c++) {
    __builtin_prefetch(from + (c + 2 * (int64_t)SQUARE) * r.from_column + CACHE_LINE - 4, 0, 2);
    for (int64_t row = 0; row < rows; row += 4) memcpy(&tile[c][row], from + c * r.from_column + row * 4, sizeof(Quad));
  }
  for (int64_t row = 0; row < rows; row += 4)
    UNROLLED for (int64_t c = 0; c < columns; c += 4)
        bz_transpose_quads(to + row * r.to_row + c * 4, r.to_row, &tile[c][row], sizeof *tile);
}

/* Transposes 4-byte items, except for the last rows % 4 and columns % 4. */
static void transpose_words(Rectangle r, char *to, const char *from) {
  SquaresFn *kernel = r.rows >= SQUARE && r.columns >= SQUARE ? bz_squares_kernel() : NULL;
  for (int64_t row = 0; row < r.rows; row += SQUARE) {
    int64_t squares = kernel && row + SQUARE <= r.rows ? r.columns / SQUARE : 0;
    if (squares) kernel(to + row * r.to_row, r.to_row, from + row * 4, r.from_column, squares);
    for (int64_t c = squares * SQUARE; c < r.columns; c += SQUARE) {
      int64_t rows = MIN(r.rows - row, SQUARE) / 4 * 4, columns = MIN(r.columns - c, SQUARE) / 4 * 4;
      char *target = to + row * r.to_row + c * 4;
      if (rows == SQUARE && columns == SQUARE)
        transpose_tile(r, target, from + row * 4 + c * r.from_column, SQUARE, SQUARE);
      else
        transpose_tile(r, target, from + row * 4 + c * r.from_column, rows, columns);
    }
  }
}

/* Replicates the first row of `to` by doubling, until the rows that are read would no longer fit the L1 cache. */
static void repeat_row(Rectangle r, char *to) {
  for (int64_t done = 1, step = 1; done < r.rows; done += step) {
    if (done * r.to_row <= REPEATED_BYTES) step = done;
    memcpy(to + done * r.to_row, to, (size_t)(MIN(step, r.rows - done) * r.to_row));
  }
}

static void copy_rectangle(Rectangle r, char *to, const char *from, int itemsize) {
  if (r.rows > 1 && r.from_row == 0 && r.to_column == itemsize && r.to_row == r.columns * itemsize) {
    copy_rectangle((Rectangle){1, r.columns, 0, r.to_column, 0, r.from_column}, to, from, itemsize);
    repeat_row(r, to);
    return;
  }
  if (itemsize == 4 && r.from_row == 4 && r.to_column == 4 && r.from_column && r.rows >= 4 && r.columns >= 4) {
    transpose_words(r, to, from);
    Rectangle right = r;
    right.columns = r.columns % 4;
    r.columns -= right.columns;
    copy_items(right, to + r.columns * 4, from + r.columns * r.from_column, 4);
    to += (r.rows - r.rows % 4) * r.to_row;
    from += (r.rows - r.rows % 4) * 4;
    r.rows %= 4;
  }
  if (r.to_column == itemsize && r.from_column == itemsize) {
    for (int64_t row = 0; row < r.rows; row++)
      memcpy(to + row * r.to_row, from + row * r.from_row, (size_t)(r.columns * itemsize));
    return;
  }
  switch (itemsize) {
  case 1: copy_items(r, to, from, 1); break;
  case 2: copy_items(r, to, from, 2); break;
  case 4: copy_items(r, to, from, 4); break;
  default: copy_items(r, to, from, 8);
  }
}

void bz_copy_range(const Copy *copy, CopyEnds ends, int64_t begin, int64_t end) {
  Grid grid = {copy->rank, copy->extents};
  for (Piece piece; begin < end; begin += piece.rows * piece.columns) {
    bz_next_piece(grid, begin, end, &piece);
    Rectangle r = {piece.rows,
                   piece.columns,
                   bz_row_stride(grid, copy->to_strides),
                   copy->to_strides[grid.rank - 1],
                   bz_row_stride(grid, copy->from_strides),
                   copy->from_strides[grid.rank - 1]};
    copy_rectangle(r, ends.to + (bz_piece_offset(grid, &piece, copy->to_strides) - ends.to_skipped),
                   ends.from + (bz_piece_offset(grid, &piece, copy->from_strides) - ends.from_skipped), copy->itemsize);
  }
}

typedef struct {
  const Copy *copy;
  CopyEnds ends;
  int64_t per_task;
} ParallelCopy;

static void copy_task(void *context, int64_t task, int worker) {
  const ParallelCopy *work = context;
  bz_copy_range(work->copy, work->ends, task * work->per_task, MIN((task + 1) * work->per_task, work->copy->size));
}

void bz_copy_all(const Copy *copy, char *to, const char *from) {
  if (copy->size == 0) return;
  int64_t per_task = TASK_BYTES / copy->itemsize;
  if (copy->rank > 1 && copy->from_strides[copy->rank - 1] != copy->itemsize)
    per_task = bz_round_up(per_task, SQUARE * copy->extents[copy->rank - 1]);
  int threads = bz_threads_for((double)copy->size * copy->itemsize * WORK_PER_BYTE);
  bz_parallel_for(threads, bz_ceil_div(copy->size, per_task), copy_task,
                  &(ParallelCopy){copy, {to, from, 0, 0}, per_task});
}

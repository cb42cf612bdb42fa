/* Packing: a factor is copied into the order in which a microkernel reads it. */
#include "cpu/matmul/kernels.h"
#include "cpu/move/transpose.h"

/* With a constant size and count, the inner loop unrolls or becomes a vector copy. */
TEMPLATE void transpose_items(char *restrict to, int64_t width, const Matrix *from, int64_t size, int64_t count) {
  int64_t stride = from->row_stride;
  const char *column = from->data;
  for (int64_t left = from->columns, next = from->column_stride; left > 0; left--, column += next, to += width * size)
    if (stride == size)
      memcpy(to, column, (size_t)(count * size));
    else
#pragma GCC unroll 16
      for (int64_t i = 0; i < count; i++) memcpy(to + i * size, column + i * stride, (size_t)size);
}

/* Transposes in squares, of which the last may overlap the one above it. Gives the number of columns done. */
static int64_t transpose_squares(float *to, int64_t width, const Matrix *from) {
  int64_t rows = from->rows, stride = from->row_stride, done = from->columns - from->columns % 4, first = 0;
  SquaresFn *kernel = rows % SQUARE == 0 ? bz_squares_kernel() : NULL;
  for (; kernel && first + SQUARE <= done; first += SQUARE)
    kernel((char *)(to + first * width), 4 * width, from->data + 4 * first, stride, rows / SQUARE);
  for (int64_t next = 0; next < rows; next += 4) {
    int64_t i = MIN(next, rows - 4);
    const char *row = from->data + i * stride;
    for (int64_t k = first; k < done; k += 4) bz_transpose_quads(to + k * width + i, 4 * width, row + 4 * k, stride);
  }
  return done;
}

void bz_transpose_into(void *to, int64_t width, Matrix from) {
  if (from.dtype == BZ_F32 && from.column_stride == 4 && from.rows >= 4) {
    int64_t done = transpose_squares(to, width, &from);
    to = (float *)to + done * width;
    from.data += 4 * done;
    from.columns -= done;
  }
  if (from.dtype == BZ_F32) switch (from.rows) {
    case 1: transpose_items(to, width, &from, 4, 1); break;
    case MICRO_ROWS: transpose_items(to, width, &from, 4, MICRO_ROWS); break;
    case 16: transpose_items(to, width, &from, 4, 16); break;
    case 32: transpose_items(to, width, &from, 4, 32); break;
    default: transpose_items(to, width, &from, 4, from.rows);
    }
  else
    switch (from.rows) {
    case 1: transpose_items(to, width, &from, 8, 1); break;
    case MICRO_ROWS: transpose_items(to, width, &from, 8, MICRO_ROWS); break;
    case 8: transpose_items(to, width, &from, 8, 8); break;
    case 16: transpose_items(to, width, &from, 8, 16); break;
    default: transpose_items(to, width, &from, 8, from.rows);
    }
}

/* Packs whole strips, each `bytes` wide, of a matrix whose columns are contiguous. It reads a few columns at a time,
 * and prefetches the next ones, since a column is too short for the hardware prefetcher. */
TEMPLATE void pack_columns(char *restrict to, int64_t bytes, const Matrix *m, int64_t strips) {
  enum { AT_ONCE = 4, AHEAD = 16 };
  const char *from = m->data;
  int64_t depth = m->columns, stride = m->column_stride;
  for (int64_t k = 0; k < depth; k += AT_ONCE) {
    int64_t end = MIN(k + AT_ONCE, depth);
    for (int64_t i = k + AHEAD; i < MIN(end + AHEAD, depth); i++)
      for (int64_t at = 0; at < MIN(strips * bytes, 8 * CACHE_LINE) + CACHE_LINE - 1; at += CACHE_LINE)
        __builtin_prefetch(from + i * stride + at, 0, 2);
    for (int64_t strip = 0; strip < strips; strip++)
      for (int64_t i = k; i < end; i++)
        memcpy(to + (strip * depth + i) * bytes, from + i * stride + strip * bytes, (size_t)bytes);
  }
}

void bz_pack_strips(void *to, int64_t width, Matrix from) {
  int64_t size = bz_itemsize(from.dtype), done = from.row_stride == size ? from.rows / width : 0;
  switch (done ? width * size : 0) {
  case 24: pack_columns(to, 24, &from, done); break;
  case 32: pack_columns(to, 32, &from, done); break;
  case 48: pack_columns(to, 48, &from, done); break;
  case 64: pack_columns(to, 64, &from, done); break;
  case 128: pack_columns(to, 128, &from, done); break;
  default: done = 0;
  }
  for (int64_t i = done * width; i < from.rows; i += width) {
    char *strip = (char *)to + i * from.columns * size;
    if (from.rows - i < width) memset(strip, 0, (size_t)(width * from.columns * size));
    bz_transpose_into(strip, width, bz_submatrix(&from, (Patch){i, MIN(from.rows - i, width), 0, from.columns}));
  }
}

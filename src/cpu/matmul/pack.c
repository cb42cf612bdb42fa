/* Packing: a factor is copied into the order in which a tile reads it. */
#include "cpu/matmul/gemm.h"
#include "cpu/move/transpose.h"

#include <string.h>

/* Always inlined with constants, so that the inner loop unrolls or becomes a vector copy. */
TEMPLATE void pack_as(char *restrict to, int width, Matrix from, int64_t size, int64_t count, int64_t depth) {
  for (int64_t k = 0; k < depth; k++) {
    const char *column = from.data + k * from.column_step * size;
    if (from.row_step == 1)
      memcpy(to + k * width * size, column, (size_t)(count * size));
    else
#pragma GCC unroll 16
      for (int64_t i = 0; i < count; i++)
        memcpy(to + (k * width + i) * size, column + i * from.row_step * size, (size_t)size);
  }
}

/* Rows that are contiguous are transposed four by four. The last group of rows may overlap the one before it. */
static void transpose_floats(float *to, int width, const float *from, int64_t step, int64_t count, int64_t depth) {
  for (int64_t next = 0; next < count; next += 4) {
    int64_t i = MIN(next, count - 4);
    const float *row = from + i * step;
    for (int64_t k = 0; k < depth; k += 4) bz_transpose_quads(to + k * width + i, width * 4, row + k, step * 4);
  }
}

/* Gives the depth that it has done. */
static int64_t transpose_squares(float *to, int width, const float *from, int64_t step, int64_t count, int64_t depth) {
  SquaresFn *kernel = count % SQUARE == 0 ? bz_squares_kernel() : NULL;
  int64_t k = 0;
  for (; kernel && k + SQUARE <= depth; k += SQUARE)
    kernel((char *)(to + k * width), (int64_t)width * 4, (const char *)(from + k), step * 4, count / SQUARE);
  return k;
}

void bz_pack(char *to, int width, Matrix from, Dtype dtype, int64_t count, int64_t depth) {
  if (count < width) memset(to, 0, (size_t)(width * depth * bz_itemsize(dtype)));
  if (dtype == BZ_F32 && from.column_step == 1 && count >= 4) {
    int64_t done = depth - depth % 4;
    int64_t k = transpose_squares((float *)to, width, (const float *)from.data, from.row_step, count, done);
    transpose_floats((float *)to + k * width, width, (const float *)from.data + k, from.row_step, count, done - k);
    to += done * width * 4;
    from.data += done * 4;
    depth -= done;
  }
  if (dtype == BZ_F32 && count == TILE_ROWS)
    pack_as(to, width, from, 4, TILE_ROWS, depth);
  else if (dtype == BZ_F32 && count == 16)
    pack_as(to, width, from, 4, 16, depth);
  else if (dtype == BZ_F32 && count == 32)
    pack_as(to, width, from, 4, 32, depth);
  else if (dtype == BZ_F32)
    pack_as(to, width, from, 4, count, depth);
  else if (count == TILE_ROWS)
    pack_as(to, width, from, 8, TILE_ROWS, depth);
  else if (count == 8)
    pack_as(to, width, from, 8, 8, depth);
  else if (count == 16)
    pack_as(to, width, from, 8, 16, depth);
  else
    pack_as(to, width, from, 8, count, depth);
}

/* Whole strips, of `bytes` across, from a matrix whose columns are contiguous. Those are read in order, a few at a
 * time, and are too short for the processor to see the next ones coming. */
TEMPLATE void pack_across(char *restrict to, int64_t bytes, const char *from, int64_t step, int64_t strips,
                          int64_t depth) {
  enum { AT_ONCE = 4, AHEAD = 16 };
  for (int64_t k = 0; k < depth; k += AT_ONCE) {
    int64_t end = MIN(k + AT_ONCE, depth);
    for (int64_t i = k + AHEAD; i < MIN(end + AHEAD, depth); i++)
      for (int64_t at = 0; at < MIN(strips * bytes, 8 * CACHE_LINE) + CACHE_LINE - 1; at += CACHE_LINE)
        __builtin_prefetch(from + i * step + at, 0, 2);
    for (int64_t strip = 0; strip < strips; strip++)
      for (int64_t i = k; i < end; i++)
        memcpy(to + (strip * depth + i) * bytes, from + i * step + strip * bytes, (size_t)bytes);
  }
}

void bz_pack_strips(char *to, int width, Matrix from, Dtype dtype, int64_t count, int64_t depth) {
  int64_t size = bz_itemsize(dtype), done = from.row_step == 1 ? count / width : 0, step = from.column_step * size;
  switch (done ? width * size : 0) {
  case 24: pack_across(to, 24, from.data, step, done, depth); break;
  case 48: pack_across(to, 48, from.data, step, done, depth); break;
  case 64: pack_across(to, 64, from.data, step, done, depth); break;
  case 128: pack_across(to, 128, from.data, step, done, depth); break;
  default: done = 0;
  }
  for (int64_t i = done * width; i < count; i += width)
    bz_pack(to + i * depth * size, width,
            (Matrix){from.data + i * from.row_step * size, from.row_step, from.column_step}, dtype,
            MIN(count - i, width), depth);
}

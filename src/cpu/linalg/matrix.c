#include "cpu/linalg/matrix.h"

#include "cpu/move/transpose.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A strided copy takes this many columns at a time, so that their cache lines serve the next rows too. */
enum { STRIP = 16 };

TEMPLATE char *item_at(const Matrix *x, int64_t i, int64_t j, int64_t size) {
  return (char *)x->data + (i * x->row_stride + j * x->column_stride) * size;
}

TEMPLATE void copy_rows(Matrix to, Matrix from, int64_t size) {
  enum { SHORT_BYTES = 128, PIECE = 32 };
  for (int64_t i = 0, bytes = from.columns * size; i < from.rows; i++) {
    char *row = item_at(&to, i, 0, size), *source = item_at(&from, i, 0, size);
    if (bytes > SHORT_BYTES || bytes % PIECE)
      memcpy(row, source, (size_t)bytes);
    else
      UNROLLED for (int at = 0; at < SHORT_BYTES; at += PIECE) if (at < bytes) memcpy(row + at, source + at, PIECE);
  }
}

/* Transposes a square that is 16 bytes wide. */
TEMPLATE void transpose_square(char *to, int64_t to_step, const char *from, int64_t from_step, int64_t size) {
  typedef uint64_t Pair __attribute__((vector_size(16)));
  if (size == 4) {
    bz_transpose_quads(to, to_step, from, from_step);
    return;
  }
  Pair a, b;
  memcpy(&a, from, sizeof a);
  memcpy(&b, from + from_step, sizeof b);
  memcpy(to, &(Pair){a[0], b[0]}, sizeof a);
  memcpy(to + to_step, &(Pair){a[1], b[1]}, sizeof b);
}

/* The last square along each axis overlaps the one before it. */
TEMPLATE void copy_strided(Matrix to, Matrix from, int64_t size) {
  int64_t side = 16 / size;
  bool in_squares = from.row_stride == 1 && to.column_stride == 1 && MIN(from.rows, from.columns) >= side;
  for (int64_t first = 0; first < from.columns; first += STRIP) {
    int64_t end = MIN(first + STRIP, from.columns);
    for (int64_t i = 0; in_squares && i < from.rows; i += side)
      for (int64_t j = first, row = MIN(i, from.rows - side); j < end; j += side) {
        int64_t column = MIN(j, from.columns - side);
        transpose_square(item_at(&to, row, column, size), to.row_stride * size, item_at(&from, row, column, size),
                         from.column_stride * size, size);
      }
    for (int64_t i = 0; !in_squares && i < from.rows; i++)
      for (int64_t j = first; j < end; j++) memcpy(item_at(&to, i, j, size), item_at(&from, i, j, size), (size_t)size);
  }
}

void bz_copy_items(Matrix to, Matrix from) {
  if (to.column_stride != 1) to = bz_transposed(to), from = bz_transposed(from);
  int size = bz_itemsize(from.dtype);
  if (from.column_stride == 1 && to.column_stride == 1 && from.columns >= 4)
    copy_rows(to, from, size);
  else if (size == 4)
    copy_strided(to, from, 4);
  else
    copy_strided(to, from, 8);
}

void bz_clear_outside(Matrix x, Triangle triangle) {
  int64_t size = bz_itemsize(x.dtype);
  for (int64_t i = 0; triangle != WHOLE && i < x.rows; i++) {
    int64_t first = triangle == LOWER ? i + 1 : 0, end = triangle == LOWER ? x.columns : MIN(i, x.columns);
    if (first < end) memset(item_at(&x, i, first, size), 0, (size_t)((end - first) * size));
  }
}

void bz_copy_matrix(char *to, Matrix from, Triangle triangle) {
  Matrix dense = bz_dense_matrix(to, from.dtype, from.rows, from.columns);
  if (from.column_stride == 1 && from.row_stride == from.columns)
    memcpy(to, from.data, (size_t)(from.rows * from.columns * bz_itemsize(from.dtype)));
  else
    bz_copy_items(dense, from);
  bz_clear_outside(dense, triangle);
}

static int64_t floats_in(Dtype dtype, int64_t count) { return dtype == BZ_C64 ? 2 * count : count; }

bool bz_all_finite(const char *items, Dtype dtype, int64_t count) {
  float largest = dtype == BZ_C64 ? FLT_MAX / 2 : FLT_MAX;
  int finite = 1;
  if (dtype == BZ_F64)
    for (int64_t i = 0; i < count; i++) finite &= fabs(((const double *)items)[i]) <= DBL_MAX;
  else
    for (int64_t i = 0, end = floats_in(dtype, count); i < end; i++)
      finite &= fabsf(((const float *)items)[i]) <= largest;
  return finite;
}

void bz_fill_identity(char *to, Dtype dtype, int64_t rows, int64_t columns) {
  memset(to, 0, (size_t)(rows * columns * bz_itemsize(dtype)));
  for (int64_t i = 0; i < MIN(rows, columns); i++) bz_set_real(to, dtype, floats_in(dtype, i * (columns + 1)), 1);
}

void bz_fill_nan(char *to, Dtype dtype, int64_t count) {
  if (dtype == BZ_F64)
    for (int64_t i = 0; i < count; i++) ((double *)to)[i] = NAN;
  else
    for (int64_t i = 0; i < floats_in(dtype, count); i++) ((float *)to)[i] = NAN;
}

static bool is_zero(const char *items, Dtype dtype, int64_t i) {
  if (dtype == BZ_F64) return ((const double *)items)[i] == 0;
  const float *item = (const float *)items + floats_in(dtype, i);
  return item[0] == 0 && (dtype != BZ_C64 || item[1] == 0);
}

bool bz_has_zero_on_diagonal(Matrix square) {
  for (int64_t i = 0; i < square.rows; i++)
    if (is_zero(square.data, square.dtype, i * (square.row_stride + square.column_stride))) return true;
  return false;
}

bool bz_find_row_places(int *places, int rows, const int *swaps, int count) {
  bool moves = false;
  for (int i = 0; i < rows; i++) places[i] = i;
  for (int i = count - 1; i >= 0; i--) {
    int kept = places[i];
    places[i] = places[swaps[i]];
    places[swaps[i]] = kept;
    moves |= swaps[i] != i;
  }
  return moves;
}

void bz_swap_rows(char *matrix, Dtype dtype, int64_t columns, int64_t a, int64_t b) {
  int64_t length = columns * (bz_itemsize(dtype) / 4);
  uint32_t *first = (uint32_t *)matrix + a * length, *second = (uint32_t *)matrix + b * length;
  for (int64_t i = 0; a != b && i < length; i++) {
    uint32_t word = first[i];
    first[i] = second[i];
    second[i] = word;
  }
}

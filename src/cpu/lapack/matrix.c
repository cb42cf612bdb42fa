#include "cpu/lapack/matrix.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* A strided copy takes this many columns at a time, so that their cache lines serve the next rows too. */
enum { STRIP = 16 };

static inline void copy_strided(char *to, Matrix from, int64_t size) {
  for (int64_t first = 0; first < from.columns; first += STRIP)
    for (int64_t i = 0, end = MIN(first + STRIP, from.columns); i < from.rows; i++)
      for (int64_t j = first; j < end; j++)
        memcpy(to + (i * from.columns + j) * size, from.data + (i * from.row_stride + j * from.column_stride) * size,
               (size_t)size);
}

static void clear_outside(char *x, Matrix shape, Triangle triangle) {
  int64_t size = bz_itemsize(shape.dtype);
  for (int64_t i = 0; i < shape.rows; i++) {
    int64_t first = triangle == LOWER ? i + 1 : 0, end = triangle == LOWER ? shape.columns : MIN(i, shape.columns);
    if (first < end) memset(x + (i * shape.columns + first) * size, 0, (size_t)((end - first) * size));
  }
}

void bz_copy_matrix(char *to, Matrix from, Triangle triangle) {
  int size = bz_itemsize(from.dtype);
  if (from.column_stride == 1 && from.row_stride == from.columns)
    memcpy(to, from.data, (size_t)(from.rows * from.columns * size));
  else if (size == 4)
    copy_strided(to, from, 4);
  else
    copy_strided(to, from, 8);
  if (triangle != WHOLE) clear_outside(to, from, triangle);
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
  for (int64_t i = 0; i < MIN(rows, columns); i++) {
    if (dtype == BZ_F64)
      ((double *)to)[i * (columns + 1)] = 1;
    else
      ((float *)to)[floats_in(dtype, i * (columns + 1))] = 1;
  }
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

bool bz_has_zero_on_diagonal(const char *square, Dtype dtype, int64_t n) {
  for (int64_t i = 0; i < n; i++)
    if (is_zero(square, dtype, i * (n + 1))) return true;
  return false;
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

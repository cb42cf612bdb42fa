/* Copying, filling and checking single matrices of 4-byte or 8-byte items. */
#pragma once

#include "base/dtype.h"

typedef struct {
  const char *data;
  Dtype dtype;
  int64_t rows, columns;
  int64_t row_stride, column_stride; /* In items. */
} Matrix;

typedef enum { WHOLE, LOWER, UPPER } Triangle;

static inline Matrix bz_dense_matrix(const char *data, Dtype dtype, int64_t rows, int64_t columns) {
  return (Matrix){data, dtype, rows, columns, columns, 1};
}

static inline Matrix bz_transposed(Matrix x) {
  return (Matrix){x.data, x.dtype, x.columns, x.rows, x.column_stride, x.row_stride};
}

/* Makes a dense copy, with zeros outside the triangle. */
void bz_copy_matrix(char *to, Matrix from, Triangle triangle);
/* A complex part above half the largest float counts as infinite, since OpenBLAS would compute its reciprocal as 0. */
bool bz_all_finite(const char *items, Dtype dtype, int64_t count);

/* Copies a matrix for LAPACK to read. False if it is not finite, since LAPACK might then loop, print, or stop the
 * process. */
static inline bool bz_load_matrix(char *to, Matrix from, Triangle triangle) {
  bz_copy_matrix(to, from, triangle);
  return bz_all_finite(to, from.dtype, from.rows * from.columns);
}

void bz_fill_identity(char *to, Dtype dtype, int64_t rows, int64_t columns);
void bz_fill_nan(char *to, Dtype dtype, int64_t count);
bool bz_has_zero_on_diagonal(const char *square, Dtype dtype, int64_t n);
void bz_swap_rows(char *matrix, Dtype dtype, int64_t columns, int64_t a, int64_t b);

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

/* One triangle of a dense square matrix, as the left side of a system. */
typedef struct {
  const char *data;
  int n;
  Triangle triangle;
  bool unit, adjoint;
} Triangular;

static inline Matrix bz_dense_matrix(const char *data, Dtype dtype, int64_t rows, int64_t columns) {
  return (Matrix){data, dtype, rows, columns, columns, 1};
}

static inline Matrix bz_transposed(Matrix x) {
  return (Matrix){x.data, x.dtype, x.columns, x.rows, x.column_stride, x.row_stride};
}

/* With its rows and its columns both in the opposite order. */
static inline Matrix bz_reversed(Matrix x) {
  int64_t last = (x.rows - 1) * x.row_stride + (x.columns - 1) * x.column_stride;
  return (Matrix){x.data + last * bz_itemsize(x.dtype), x.dtype, x.rows, x.columns, -x.row_stride, -x.column_stride};
}

static inline Matrix bz_columns_of(Matrix x, int64_t first, int64_t count) {
  x.data += first * x.column_stride * bz_itemsize(x.dtype);
  x.columns = count;
  return x;
}

/* These two count the parts of complex items. */
static inline double bz_real_at(const char *items, Dtype dtype, int64_t i) {
  return dtype == BZ_F64 ? ((const double *)items)[i] : ((const float *)items)[i];
}

static inline void bz_set_real(char *items, Dtype dtype, int64_t i, double value) {
  if (dtype == BZ_F64)
    ((double *)items)[i] = value;
  else
    ((float *)items)[i] = (float)value;
}

/* These two write to their first matrix. bz_clear_outside needs adjacent columns. */
void bz_copy_items(Matrix to, Matrix from);
void bz_clear_outside(Matrix x, Triangle triangle);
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
bool bz_has_zero_on_diagonal(Matrix square);
/* The row that each row becomes under the swaps. False if none moves. */
bool bz_find_row_places(int *places, int rows, const int *swaps, int count);
void bz_swap_rows(char *matrix, Dtype dtype, int64_t columns, int64_t a, int64_t b);

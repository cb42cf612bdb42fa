/* A matrix in any format and layout, and the packing of plain ones. */
#pragma once

#include "base/prefetch.h"
#include "graph/routine.h"

/* Strides count bytes. A quantized matrix has adjacent codes, and its scales and biases are dense. */
typedef struct {
  const char *data;
  int64_t rows, columns, row_stride, column_stride;
  Dtype dtype; /* Of plain items, or of the scales and biases. */
  Format format;
  const char *scales, *biases;
  intptr_t
      prefetch_offset; /* From the plain items that a GEMV reads to those that it prefetches. 0 means later rows. */
} Matrix;

/* A rectangle of a matrix. In a quantized one, its columns start and end at multiples of 16. */
typedef struct {
  int64_t row, rows, column, columns;
} Patch;

static inline bool bz_is_quantized(const Matrix *m) { return m->format.coding != CODING_PLAIN; }
static inline bool bz_has_adjacent_items(const Matrix *m) { return m->column_stride == bz_itemsize(m->dtype); }
static inline int bz_group_shift(const Matrix *m) { return __builtin_ctz((unsigned)m->format.group); }
static inline int64_t bz_groups_per_row(const Matrix *m) { return m->columns >> bz_group_shift(m); }
static inline int64_t bz_scale_stride(const Matrix *m) { return bz_groups_per_row(m) * bz_itemsize(m->dtype); }

/* ---- Plain matrices ---- */

/* `row_step` counts floats. */
static inline Matrix bz_float_matrix(const float *data, int64_t rows, int64_t columns, int64_t row_step) {
  return (Matrix){(const char *)data, rows, columns, 4 * row_step, 4, .dtype = BZ_F32};
}

static inline const char *bz_item_at(const Matrix *m, int64_t row, int64_t column) {
  return m->data + row * m->row_stride + column * m->column_stride;
}

static inline Matrix bz_submatrix(const Matrix *m, Patch p) {
  return (Matrix){
      bz_item_at(m, p.row, p.column), p.rows, p.columns, m->row_stride, m->column_stride, .dtype = m->dtype};
}

static inline Matrix bz_transposed(const Matrix *m) {
  return (Matrix){m->data, m->columns, m->rows, m->column_stride, m->row_stride, .dtype = m->dtype};
}

/* Copies item (i, k) of a float32 or float64 matrix to item k * width + i of `to`. */
void bz_transpose_into(void *to, int64_t width, Matrix from);
/* Packs the rows in strips of `width`, one strip after another. A strip is transposed, so that its rows lie along the
 * lanes of a microkernel. The last is filled up with zeros. */
void bz_pack_strips(void *to, int64_t width, Matrix from);

/* The kernels that add up stored rows, each times a factor. */
#pragma once

#include "cpu/decode_kernels.h"

TEMPLATE void add_columns(float *out, const char *from, const Rows *w, int64_t rows, const float *factors, Dtype dtype,
                          int vectors) {
  Floats sums[8] = {{0}};
  for (int64_t k = 0; k < rows; k++, from += w->row_bytes)
    UNROLLED for (int64_t v = 0; v < vectors; v++) sums[v] =
        multiply_add(load_as(from + v * LANES * size_of(dtype), dtype), splat(factors[k]), sums[v]);
  UNROLLED for (int64_t v = 0; v < vectors; v++) store(out + v * LANES, load(out + v * LANES) + sums[v]);
}

TEMPLATE void add_rows_as(float *out, const Rows *w, Patch patch, const float *factors, Dtype dtype) {
  const char *from = w->data + patch.row * w->row_bytes + patch.column * size_of(dtype);
  int64_t j = 0, wide = 8 * (int64_t)LANES;
  for (; j + wide <= patch.columns; j += wide)
    add_columns(out + j, from + j * size_of(dtype), w, patch.rows, factors, dtype, 8);
  for (; j + wide / 2 <= patch.columns; j += wide / 2)
    add_columns(out + j, from + j * size_of(dtype), w, patch.rows, factors, dtype, 4);
  for (; j + LANES <= patch.columns; j += LANES)
    add_columns(out + j, from + j * size_of(dtype), w, patch.rows, factors, dtype, 1);
  for (; j < patch.columns; j++) {
    float sum = 0;
    for (int64_t k = 0; k < patch.rows; k++)
      sum += item_as(from + k * w->row_bytes + j * size_of(dtype), dtype) * factors[k];
    out[j] += sum;
  }
}

static void add_rows(float *out, const Rows *w, Patch patch, const float *factors, float *scratch) {
  Rows decoded = bz_plain_rows(scratch, BZ_F32, patch.columns, patch.columns, 1);
  if (w->format.coding != CODING_PLAIN || w->step != 1) {
    decode(scratch, patch.columns, w, patch);
    w = &decoded;
    patch.row = patch.column = 0;
  }
  if (w->dtype == BZ_BF16)
    add_rows_as(out, w, patch, factors, BZ_BF16);
  else if (w->dtype == BZ_F16)
    add_rows_as(out, w, patch, factors, BZ_F16);
  else
    add_rows_as(out, w, patch, factors, BZ_F32);
}

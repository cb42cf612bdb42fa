/* Weighted sums of the rows of a matrix, which is read in place. Several sums share the loading of each row. */
#pragma once

#include "cpu/matmul/kernels/encodings.h"

/* A tile's sums must fit the registers. */
enum { SUM_VECTORS = 4, SUMS_AT_ONCE = REGISTERS == 16 ? 3 : 4 };

/* Taking the even and the odd items apart is the cheapest way to widen two vectors of bfloat16. */
TEMPLATE bool is_split(Dtype dtype, int vectors) { return dtype == BZ_BF16 && vectors % 2 == 0; }

TEMPLATE Floats load_part(const char *row, ptrdiff_t v, Dtype dtype, int vectors) {
  if (!is_split(dtype, vectors)) return load_as(row + v * LANES * size_of(dtype), dtype);
  return items_of(row + v / 2 * chunk_bytes(AS_BFLOAT16), (int)(v % 2), AS_BFLOAT16);
}

/* Puts back in order vector `v` of sums whose even and odd items were taken apart. */
TEMPLATE Floats rejoined(const Floats *sums, ptrdiff_t v) {
  Floats even = sums[v & ~1], odd = sums[v | 1];
#define ITEM(i) ((i) % 2 ? odd : even)[(v % 2 * LANES + (i)) / 2]
  return (Floats){EACH_LANE(ITEM)};
#undef ITEM
}

/* `count` sums, `vectors` wide, from column j on. */
TEMPLATE void add_tile(const RowSums *s, const char *from, const Matrix *w, int64_t rows, int64_t j, Dtype dtype,
                       int count, int vectors) {
  Floats sums[SUMS_AT_ONCE][SUM_VECTORS] = {{{0}}};
  int64_t row_stride = w->row_stride, ahead = w->prefetch_offset ? w->prefetch_offset : rows * row_stride;
  from += j * size_of(dtype);
  for (int64_t k = 0; k < rows; k++, from += row_stride) {
    UNROLLED for (int at = 0; at < vectors * LANES * size_of(dtype); at += CACHE_LINE)
        __builtin_prefetch(from + ahead + at);
    UNROLLED for (ptrdiff_t v = 0; v < vectors; v++) {
      Floats items = load_part(from, v, dtype, vectors);
      UNROLLED for (int i = 0; i < count; i++) sums[i][v] =
          multiply_add(items, splat(s->factors[i * s->factors_step + k]), sums[i][v]);
    }
  }
  UNROLLED for (int i = 0; i < count; i++) UNROLLED for (ptrdiff_t v = 0; v < vectors; v++) {
    float *out = s->out + i * s->out_step + j + v * LANES;
    store(out, load(out) + (is_split(dtype, vectors) ? rejoined(sums[i], v) : sums[i][v]));
  }
}

TEMPLATE void add_for_some(const RowSums *s, const Matrix *w, const Patch *patch, Dtype dtype, int count) {
  const char *from = w->data + patch->row * w->row_stride + patch->column * size_of(dtype);
  int64_t j = 0, wide = (int64_t)SUM_VECTORS * LANES;
  for (; j + wide <= patch->columns; j += wide) add_tile(s, from, w, patch->rows, j, dtype, count, SUM_VECTORS);
  for (; j + LANES <= patch->columns; j += LANES) add_tile(s, from, w, patch->rows, j, dtype, count, 1);
  for (; j < patch->columns; j++)
    for (int i = 0; i < count; i++) {
      float sum = 0;
      for (int64_t k = 0; k < patch->rows; k++)
        sum += item_as(from + k * w->row_stride + j * size_of(dtype), dtype) * s->factors[i * s->factors_step + k];
      s->out[i * s->out_step + j] += sum;
    }
}

TEMPLATE void add_rows_as(RowSums s, const Matrix *w, const Patch *patch, Dtype dtype) {
  for (;; s.count -= SUMS_AT_ONCE) {
    if (s.count >= SUMS_AT_ONCE)
      add_for_some(&s, w, patch, dtype, SUMS_AT_ONCE);
    else if (s.count == 3)
      add_for_some(&s, w, patch, dtype, 3);
    else if (s.count == 2)
      add_for_some(&s, w, patch, dtype, 2);
    else
      add_for_some(&s, w, patch, dtype, 1);
    if (s.count <= SUMS_AT_ONCE) return;
    s.out += SUMS_AT_ONCE * s.out_step;
    s.factors += SUMS_AT_ONCE * s.factors_step;
  }
}

static void add_rows(const RowSums *sums, const Matrix *w, Patch patch, float *scratch) {
  Matrix decoded;
  if (bz_is_quantized(w) || !bz_has_adjacent_items(w)) {
    decode(scratch, patch.columns, w, patch);
    decoded = bz_float_matrix(scratch, patch.rows, patch.columns, patch.columns);
    w = &decoded;
    patch.row = patch.column = 0;
  }
  if (w->dtype == BZ_BF16)
    add_rows_as(*sums, w, &patch, BZ_BF16);
  else if (w->dtype == BZ_F16)
    add_rows_as(*sums, w, &patch, BZ_F16);
  else
    add_rows_as(*sums, w, &patch, BZ_F32);
}

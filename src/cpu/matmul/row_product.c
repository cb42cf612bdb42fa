#include "cpu/matmul/row_product.h"

#include <string.h>

enum { LONGEST_SIDE = 256, TINY = 8 };

static void by_dots(const RowProduct *p, const void *vector, const void *matrix, void *out) {
  p->kernels->dots(p->depth, vector, matrix, p->column_step, out, p->count);
}

static void by_rows(const RowProduct *p, const void *vector, const void *matrix, void *out) {
  p->kernels->add_rows(p->depth, vector, matrix, p->depth_step, out, p->count, false);
}

/* Both sides are shorter than a vector. The next step waits for the result, so the matrix is gathered while the vector
 * is awaited, and up to four columns go out in one store, which a load of them all can be served from. */
#define TINY_PRODUCT(Real)                                                                                          \
  TEMPLATE void tiny_columns_##Real(const RowProduct *p, const Real *x, const Real *m, Real *out, int count) {      \
    typedef Real Four __attribute__((vector_size(4 * sizeof(Real))));                                               \
    Four sums = {0};                                                                                                \
    int64_t step = p->column_step;                                                                                  \
    for (const Real *end = x + p->depth; x < end; x++, m += p->depth_step)                                          \
      sums += *x * (Four){m[0], count > 1 ? m[step] : 0, count > 2 ? m[2 * step] : 0, count > 3 ? m[3 * step] : 0}; \
    memcpy(out, &sums, (size_t)count * sizeof(Real));                                                               \
  }                                                                                                                 \
  static void tiny_##Real(const RowProduct *p, const void *vector, const void *matrix, void *out) {                 \
    int64_t j = p->count > 4 ? 4 : 0;                                                                               \
    if (j) tiny_columns_##Real(p, vector, matrix, out, 4);                                                          \
    const Real *rest = (const Real *)matrix + j * p->column_step;                                                   \
    switch (p->count - j) {                                                                                         \
    case 1: tiny_columns_##Real(p, vector, rest, (Real *)out + j, 1); break;                                        \
    case 2: tiny_columns_##Real(p, vector, rest, (Real *)out + j, 2); break;                                        \
    case 3: tiny_columns_##Real(p, vector, rest, (Real *)out + j, 3); break;                                        \
    default: tiny_columns_##Real(p, vector, rest, (Real *)out + j, 4);                                              \
    }                                                                                                               \
  }

TINY_PRODUCT(float)
TINY_PRODUCT(double)

RowProduct bz_row_product(const Core *core, Isa isa) {
  const Place *in = core->inputs;
  if (core->routine != ROUTINE_MATMUL || bz_itemsize(in->dtype) == 2 || in[0].shape.n != 2 || in[1].shape.n != 2)
    return (RowProduct){0};
  int row = in[0].shape.v[0] == 1;
  const Place *vector = &in[!row], *matrix = &in[row];
  RowProduct p = {NULL,
                  NULL,
                  vector,
                  matrix,
                  vector->shape.v[row],
                  matrix->shape.v[row],
                  matrix->strides[!row],
                  matrix->strides[row]};
  if (vector->shape.v[!row] != 1 || vector->strides[row] != 1 || MAX(p.depth, p.count) > LONGEST_SIDE) return p;
  /* A lone column may come with any step, which must not decide the order of the sum. */
  if (p.count == 1) p.column_step = p.depth_step == 1 ? p.depth : 1;
  if (MAX(p.depth, p.count) < TINY)
    p.multiply = in->dtype == BZ_F64 ? tiny_double : tiny_float;
  else
    p.multiply = p.column_step == 1 ? by_rows : p.depth_step == 1 ? by_dots : NULL;
  /* Shorter vectors waste fewer lanes. */
  int64_t along_lanes = p.multiply == by_rows ? p.count : p.depth;
  p.kernels = bz_fit_columns(bz_gemm_kernels(isa, in->dtype), along_lanes);
  if (along_lanes < p.kernels->tile_columns / 2) p.kernels = bz_gemm_kernels(ISA_PORTABLE, in->dtype);
  return p;
}

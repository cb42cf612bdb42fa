/* A vector and a small matrix, as in each step of a recurrence, take less time than finding a method would. */
#pragma once

#include "cpu/gemm.h"
#include "plan/plan.h"

typedef struct {
  const GemmKernels *kernels;
  const Place *vector, *matrix;
  bool dotted; /* The matrix's items are adjacent along the depth. */
  int64_t depth, count, step;
} RowProduct;

/* False if the call is anything else. */
static inline bool bz_describe_row_product(RowProduct *p, const Call *call, Isa isa) {
  enum { LONGEST_SIDE = 256 };
  const Place *in = call->inputs;
  if (call->routine != ROUTINE_MATMUL || bz_itemsize(in->dtype) == 2 || in[0].shape.n != 2 || in[1].shape.n != 2)
    return false;
  int row = in[0].shape.v[0] == 1;
  const Place *vector = &in[!row], *matrix = &in[row];
  bool dotted = matrix->strides[row] != 1;
  *p = (RowProduct){
      bz_gemm_kernels(isa, in->dtype),     vector, matrix, dotted, vector->shape.v[row], matrix->shape.v[row],
      matrix->strides[dotted ? row : !row]};
  /* Shorter vectors waste fewer lanes. */
  p->kernels = bz_fit_columns(p->kernels, dotted ? p->depth : p->count);
  if ((dotted ? p->depth : p->count) < p->kernels->tile_columns / 2)
    p->kernels = bz_gemm_kernels(ISA_PORTABLE, in->dtype);
  return vector->shape.v[!row] == 1 && vector->strides[row] == 1 && (!dotted || matrix->strides[!row] == 1) &&
         MAX(p->depth, p->count) <= LONGEST_SIDE;
}

static inline void bz_multiply_row(const RowProduct *p, const char *vector, const char *matrix, char *out) {
  if (p->dotted)
    p->kernels->dots(p->depth, vector, matrix, p->step, out, p->count);
  else
    p->kernels->add_rows(p->depth, vector, matrix, p->step, out, p->count, false);
}

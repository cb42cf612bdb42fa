/* A vector and a small matrix, as in each step of a recurrence, take less time than finding a method would. */
#pragma once

#include "cpu/matmul/gemm.h"
#include "plan/plan.h"

typedef struct RowProduct {
  void (*multiply)(const struct RowProduct *p, const void *vector, const void *matrix, void *out);
  const GemmKernels *kernels;
  const Place *vector, *matrix;
  int64_t depth, count;
  int64_t depth_step, column_step; /* In the matrix. */
} RowProduct;

/* `multiply` is null if the call is anything else. */
RowProduct bz_row_product(const Core *core, Isa isa);

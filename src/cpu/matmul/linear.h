/* Rows of inputs times one matrix of weights, which is decoded as it is read. Sums are made in float32. */
#pragma once

#include "cpu/matmul/gemm.h"
#include "cpu/matmul/rows.h"
#include "plan/plan.h"

enum { FEW_ROWS = 8 };

/* No extent is 0. */
typedef struct Linear {
  const RowKernels *kernels;
  const GemmKernels *gemm, *pairs;
  Rows w;
  bool transposed; /* `w` has a row for each output column. Otherwise it has one for each step of the depth. */
  int64_t rows, columns, depth;
  const char *const *x; /* Where each row starts. */
  char *const *y;
  Dtype x_dtype, y_dtype;
  int64_t x_step;
  bool rounds;                   /* The inputs may be rounded to 8 bits. */
  const struct Linear *unpaired; /* If each item here is a pair of bfloat16: the product as it was given. */
} Linear;

/* The order of each sum depends on the shape alone. `memory` is aligned to 64 bytes, and also suits fewer rows. */
size_t bz_linear_memory(const Linear *linear, int threads);
void bz_linear(const Linear *linear, int threads, char *memory);

/* Whether the last of some products of the same inputs, with weights in one format, can be in one job with the rest. */
bool bz_can_share_job(const Linear *all, int count);
/* At most MOST_PRODUCTS of those, with the memory that the first needs. The results are those of bz_linear. */
void bz_linear_together(const Linear *all, int count, int threads, char *memory);

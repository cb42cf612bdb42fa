/* Matmul through cuBLASLt, which is loaded on first use. */
#pragma once

#include "cuda/offload.h"

/* A batch of matrices. Strides count items. */
typedef struct {
  int slot;
  int64_t offset;
  Dtype dtype;
  int64_t rows, columns;
  bool by_columns;      /* Column-major. */
  int64_t stride, step; /* The leading dimension, and the distance from one matrix to the next. */
} Matrices;

/* Adds the command c = a b, where c is row-major. Sums are made in c's dtype, which is float32 or float64. */
void bz_add_product(OffloadBuilder *builder, const Matrices *a, const Matrices *b, const Matrices *c, int64_t count);
/* Launches such a command. `addresses` has the values of its arguments. */
Error *bz_issue_product(const Product *product, const uint64_t *addresses, Handle stream);

/* What the tests of linear algebra share. */
#pragma once

#include "catalogue.h"

#define MATMUL(a, b) OP(mlx_matmul, a, b)
#define ADJOINT(a) OP(mlx_conjugate, OP(mlx_swapaxes, a, -1, -2))
#define AS_ROW(a) OP(mlx_expand_dims, a, -2)

/* As OP, for a function with two results. */
#define PAIR(function, ...)                                   \
  __extension__({                                             \
    mlx_array both[2] = {{0}};                                \
    OK((function)(both, both + 1, __VA_ARGS__, test_stream)); \
    ARRAYS(OWN(both[0]), OWN(both[1]));                       \
  })

static inline int extent(mlx_array x, int from_end) { return mlx_array_dim(x, (int)mlx_array_ndim(x) + from_end); }

static inline mlx_array first_columns(mlx_array x, int count) {
  return OP(mlx_take_axis, x, OP(mlx_arange, 0, count, 1, MLX_INT32), -1);
}

/* Adding 3, 6, 9, ... on the diagonal of a small matrix makes it well conditioned, with values far apart. */
static inline mlx_array dominant(mlx_array x) {
  mlx_dtype dtype = mlx_array_dtype(x);
  mlx_array steps = OP(mlx_arange, 3, 3 * extent(x, -1) + 1, 3, dtype);
  return ADD(x, MUL(OP(mlx_tril, OP(mlx_triu, OP(mlx_ones_like, x), 0), 0), steps));
}

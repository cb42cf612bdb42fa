#ifndef MLX_RANDOM_H
#define MLX_RANDOM_H

#include <complex.h>
#include <float.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "mlx/c/array.h"
#include "mlx/c/closure.h"
#include "mlx/c/map.h"
#include "mlx/c/stream.h"
#include "mlx/c/string.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

int mlx_random_bernoulli(mlx_array *res, const mlx_array p, const int *shape, size_t shape_num,
                         const mlx_array key /* optional */, const mlx_stream s);
int mlx_random_bits(mlx_array *res, const int *shape, size_t shape_num, int width, const mlx_array key /* optional */,
                    const mlx_stream s);
int mlx_random_categorical_shape(mlx_array *res, const mlx_array logits, int axis, const int *shape, size_t shape_num,
                                 const mlx_array key /* optional */, const mlx_stream s);
int mlx_random_categorical_num_samples(mlx_array *res, const mlx_array logits_, int axis, int num_samples,
                                       const mlx_array key /* optional */, const mlx_stream s);
int mlx_random_categorical(mlx_array *res, const mlx_array logits, int axis, const mlx_array key /* optional */,
                           const mlx_stream s);
int mlx_random_gumbel(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                      const mlx_array key /* optional */, const mlx_stream s);
int mlx_random_key(mlx_array *res, uint64_t seed);
int mlx_random_laplace(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, float loc, float scale,
                       const mlx_array key /* optional */, const mlx_stream s);
int mlx_random_normal_broadcast(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                                const mlx_array loc /* optional */, const mlx_array scale /* optional */,
                                const mlx_array key /* optional */, const mlx_stream s);
int mlx_random_normal(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, float loc, float scale,
                      const mlx_array key /* optional */, const mlx_stream s);
int mlx_random_permutation(mlx_array *res, const mlx_array x, int axis, const mlx_array key /* optional */,
                           const mlx_stream s);
int mlx_random_permutation_arange(mlx_array *res, int x, const mlx_array key /* optional */, const mlx_stream s);
int mlx_random_randint(mlx_array *res, const mlx_array low, const mlx_array high, const int *shape, size_t shape_num,
                       mlx_dtype dtype, const mlx_array key /* optional */, const mlx_stream s);
int mlx_random_seed(uint64_t seed);
int mlx_random_split_num(mlx_array *res, const mlx_array key, int num, const mlx_stream s);
int mlx_random_split(mlx_array *res_0, mlx_array *res_1, const mlx_array key, const mlx_stream s);
int mlx_random_truncated_normal(mlx_array *res, const mlx_array lower, const mlx_array upper, const int *shape,
                                size_t shape_num, mlx_dtype dtype, const mlx_array key /* optional */,
                                const mlx_stream s);
int mlx_random_uniform(mlx_array *res, const mlx_array low, const mlx_array high, const int *shape, size_t shape_num,
                       mlx_dtype dtype, const mlx_array key /* optional */, const mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif

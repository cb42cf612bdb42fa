/* Random numbers, from Threefry keys. Wherever MLX's draws have the right distribution, a key gives the same values:
 * exactly for bits, uniform, randint, bernoulli and permutation, and up to the rounding of log and erfinv for the
 * others. The comments below say where they differ.
 *
 * In every draw `key` is optional. Without one, the draw splits the calling thread's global key, unless it fails.
 * Parameters that are arrays must broadcast to `shape`. */
#ifndef MLX_RANDOM_H
#define MLX_RANDOM_H

#include <stdio.h>

#include "mlx/c/array.h"
#include "mlx/c/closure.h"
#include "mlx/c/distributed_group.h"
#include "mlx/c/io_types.h"
#include "mlx/c/map.h"
#include "mlx/c/stream.h"
#include "mlx/c/string.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Keys, which are uint32 of shape (2) ---- */

int mlx_random_key(mlx_array *res, uint64_t seed);

/* Sets the calling thread's global key, which otherwise starts from the clock. */
int mlx_random_seed(uint64_t seed);

/* Two new keys, or `num` of them as the rows of a matrix. */
int mlx_random_split(mlx_array *res_0, mlx_array *res_1, const mlx_array key, const mlx_stream s);
int mlx_random_split_num(mlx_array *res, const mlx_array key, int num, const mlx_stream s);

/* ---- Flat distributions ---- */

/* `width` is 1, 2 or 4 bytes, for uint8, uint16 or uint32. */
int mlx_random_bits(mlx_array *res, const int *shape, size_t shape_num, int width, const mlx_array key,
                    const mlx_stream s);

/* From `low` up to but without `high`, in float32, float16 or bfloat16. A draw that MLX rounds to `high` takes the
 * value below it. */
int mlx_random_uniform(mlx_array *res, const mlx_array low, const mlx_array high, const int *shape, size_t shape_num,
                       mlx_dtype dtype, const mlx_array key, const mlx_stream s);

/* From `low` up to but without `high`, over any range of 64-bit integers, which must fit `dtype`. That is checked for
 * bounds that are evaluated scalars. A float bound is truncated, and may be 2^64. An empty range gives `low`. The draws
 * are MLX's for a range of up to 2^18 values that comes within 2^18 of zero. */
int mlx_random_randint(mlx_array *res, const mlx_array low, const mlx_array high, const int *shape, size_t shape_num,
                       mlx_dtype dtype, const mlx_array key, const mlx_stream s);

/* True with probability `p`, which has a float dtype, and is rounded up to a multiple of 2^-32. */
int mlx_random_bernoulli(mlx_array *res, const mlx_array p, const int *shape, size_t shape_num, const mlx_array key,
                         const mlx_stream s);

/* ---- Shaped distributions ---- */

int mlx_random_normal(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, float loc, float scale,
                      const mlx_array key, const mlx_stream s);

/* `loc` and `scale` are optional. */
int mlx_random_normal_broadcast(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                                const mlx_array loc, const mlx_array scale, const mlx_array key, const mlx_stream s);

/* Vectors, on a new last axis. The batch axes of `mean` and `cov` broadcast with `shape`, and may enlarge it.
 * `dtype` must be float32. Needs LAPACK, as linalg.h does. */
int mlx_random_multivariate_normal(mlx_array *res, const mlx_array mean, const mlx_array cov, const int *shape,
                                   size_t shape_num, mlx_dtype dtype, const mlx_array key, const mlx_stream s);

/* The standard normal distribution between two bounds, in any real float dtype. The draws differ from MLX's in half
 * types, and for an interval that holds little of the mass. */
int mlx_random_truncated_normal(mlx_array *res, const mlx_array lower, const mlx_array upper, const int *shape,
                                size_t shape_num, mlx_dtype dtype, const mlx_array key, const mlx_stream s);

int mlx_random_laplace(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, float loc, float scale,
                       const mlx_array key, const mlx_stream s);

/* In float32, float16 or bfloat16. Half types are the float32 draws, rounded, which MLX's are not. */
int mlx_random_gumbel(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, const mlx_array key,
                      const mlx_stream s);

/* ---- Choices ---- */

/* uint32 classes, drawn from the softmax of `logits` along `axis`: one for each row, `num_samples` for each row on a
 * new last axis, or enough to fill `shape`. The draws differ from MLX's for more than 2^18 classes, and may where the
 * largest logit is beyond 1024 in magnitude. */
int mlx_random_categorical(mlx_array *res, const mlx_array logits, int axis, const mlx_array key, const mlx_stream s);
int mlx_random_categorical_num_samples(mlx_array *res, const mlx_array logits, int axis, int num_samples,
                                       const mlx_array key, const mlx_stream s);
int mlx_random_categorical_shape(mlx_array *res, const mlx_array logits, int axis, const int *shape, size_t shape_num,
                                 const mlx_array key, const mlx_stream s);

/* `x` shuffled along an axis, and the uint32 numbers below `x` shuffled. Beyond 2^20 items, a few pairs are in
 * another order than MLX's. */
int mlx_random_permutation(mlx_array *res, const mlx_array x, int axis, const mlx_array key, const mlx_stream s);
int mlx_random_permutation_arange(mlx_array *res, int x, const mlx_array key, const mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif

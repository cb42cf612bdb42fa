/* Random keys and draws. */
#include "ops/random/random.h"

#include "capi/call.h"
#include "graph/random_state.h"
#include "linalg/linalg.h"

/* ---- Keys ---- */

int mlx_random_key(mlx_array *res, uint64_t seed) {
  Scope s = bz_scope("key");
  return bz_leave(&s, res, bz_random_key(&s, seed));
}

int mlx_random_seed(uint64_t seed) {
  Scope s = bz_scope("seed");
  bz_set_random_state(&s, bz_random_key(&s, seed));
  return bz_finish(&s);
}

int mlx_random_split_num(mlx_array *res, const mlx_array key, int num, const mlx_stream stream) {
  Scope s = bz_enter("split", stream);
  return bz_leave(&s, res, bz_random_split(&s, bz_arg(&s, key), num));
}

int mlx_random_split(mlx_array *res_0, mlx_array *res_1, const mlx_array key, const mlx_stream stream) {
  Scope s = bz_enter("split", stream);
  Node *keys = bz_random_split(&s, bz_arg(&s, key), 2);
  return bz_leave_pair(&s, res_0, res_1, NODES(bz_random_row(&s, keys, 0), bz_random_row(&s, keys, 1)));
}

/* ---- Draws ---- */

/* The global key advances last, so that a call that fails for any reason leaves it alone. */
static int leave_draw(Scope *s, mlx_array *res, Draw draw, Node *x) {
  bz_store(s, res, x);
  bz_end_draw(s, draw);
  return bz_finish(s);
}

/* Null if the value is the neutral one, which needs no op. */
static Node *parameter(Scope *s, float value, float neutral) {
  return value == neutral ? NULL : bz_scalar(s, BZ_F32, value);
}

int mlx_random_bits(mlx_array *res, const int *shape, size_t shape_num, int width, const mlx_array key,
                    const mlx_stream stream) {
  Scope s = bz_enter("bits", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  return leave_draw(&s, res, draw, bz_random_bits(&s, draw.key, bz_arg_ints(&s, shape, shape_num), width));
}

int mlx_random_uniform(mlx_array *res, const mlx_array low, const mlx_array high, const int *shape, size_t shape_num,
                       mlx_dtype dtype, const mlx_array key, const mlx_stream stream) {
  Scope s = bz_enter("uniform", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  Node *out = bz_random_uniform(&s, draw.key, bz_arg_ints(&s, shape, shape_num), bz_arg_dtype(&s, dtype),
                                bz_arg(&s, low), bz_arg(&s, high));
  return leave_draw(&s, res, draw, out);
}

int mlx_random_randint(mlx_array *res, const mlx_array low, const mlx_array high, const int *shape, size_t shape_num,
                       mlx_dtype dtype, const mlx_array key, const mlx_stream stream) {
  Scope s = bz_enter("randint", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  Node *out = bz_random_randint(&s, draw.key, bz_arg_ints(&s, shape, shape_num), bz_arg_dtype(&s, dtype),
                                bz_arg(&s, low), bz_arg(&s, high));
  return leave_draw(&s, res, draw, out);
}

int mlx_random_bernoulli(mlx_array *res, const mlx_array p, const int *shape, size_t shape_num, const mlx_array key,
                         const mlx_stream stream) {
  Scope s = bz_enter("bernoulli", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  Node *out = bz_random_bernoulli(&s, draw.key, bz_arg_ints(&s, shape, shape_num), bz_arg(&s, p));
  return leave_draw(&s, res, draw, out);
}

int mlx_random_normal(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, float loc, float scale,
                      const mlx_array key, const mlx_stream stream) {
  Scope s = bz_enter("normal", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  Node *out = bz_random_normal(&s, draw.key, bz_arg_ints(&s, shape, shape_num), bz_arg_dtype(&s, dtype),
                               parameter(&s, loc, 0), parameter(&s, scale, 1));
  return leave_draw(&s, res, draw, out);
}

int mlx_random_normal_broadcast(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype,
                                const mlx_array loc, const mlx_array scale, const mlx_array key,
                                const mlx_stream stream) {
  Scope s = bz_enter("normal", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  Node *out = bz_random_normal(&s, draw.key, bz_arg_ints(&s, shape, shape_num), bz_arg_dtype(&s, dtype),
                               bz_optional_arg(loc), bz_optional_arg(scale));
  return leave_draw(&s, res, draw, out);
}

int mlx_random_multivariate_normal(mlx_array *res, const mlx_array mean, const mlx_array cov, const int *shape,
                                   size_t shape_num, mlx_dtype dtype, const mlx_array key, const mlx_stream stream) {
  Scope s = bz_enter("multivariate_normal", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  Node *out = bz_random_multivariate_normal(&s, draw.key, bz_arg_ints(&s, shape, shape_num), bz_arg_dtype(&s, dtype),
                                            bz_arg(&s, mean), bz_arg(&s, cov));
  return leave_draw(&s, res, draw, out);
}

int mlx_random_truncated_normal(mlx_array *res, const mlx_array lower, const mlx_array upper, const int *shape,
                                size_t shape_num, mlx_dtype dtype, const mlx_array key, const mlx_stream stream) {
  Scope s = bz_enter("truncated_normal", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  Node *out = bz_random_truncated_normal(&s, draw.key, bz_arg_ints(&s, shape, shape_num), bz_arg_dtype(&s, dtype),
                                         bz_arg(&s, lower), bz_arg(&s, upper));
  return leave_draw(&s, res, draw, out);
}

int mlx_random_laplace(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, float loc, float scale,
                       const mlx_array key, const mlx_stream stream) {
  Scope s = bz_enter("laplace", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  Node *out = bz_random_laplace(&s, draw.key, bz_arg_ints(&s, shape, shape_num), bz_arg_dtype(&s, dtype),
                                parameter(&s, loc, 0), parameter(&s, scale, 1));
  return leave_draw(&s, res, draw, out);
}

int mlx_random_gumbel(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype, const mlx_array key,
                      const mlx_stream stream) {
  Scope s = bz_enter("gumbel", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  Node *out = bz_random_gumbel(&s, draw.key, bz_arg_ints(&s, shape, shape_num), bz_arg_dtype(&s, dtype));
  return leave_draw(&s, res, draw, out);
}

int mlx_random_categorical(mlx_array *res, const mlx_array logits, int axis, const mlx_array key,
                           const mlx_stream stream) {
  Scope s = bz_enter("categorical", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  return leave_draw(&s, res, draw, bz_random_categorical(&s, draw.key, bz_arg(&s, logits), axis));
}

int mlx_random_categorical_num_samples(mlx_array *res, const mlx_array logits, int axis, int num_samples,
                                       const mlx_array key, const mlx_stream stream) {
  Scope s = bz_enter("categorical", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  return leave_draw(&s, res, draw, bz_random_categorical_samples(&s, draw.key, bz_arg(&s, logits), axis, num_samples));
}

int mlx_random_categorical_shape(mlx_array *res, const mlx_array logits, int axis, const int *shape, size_t shape_num,
                                 const mlx_array key, const mlx_stream stream) {
  Scope s = bz_enter("categorical", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  Node *out = bz_random_categorical_shape(&s, draw.key, bz_arg(&s, logits), axis, bz_arg_ints(&s, shape, shape_num));
  return leave_draw(&s, res, draw, out);
}

int mlx_random_permutation(mlx_array *res, const mlx_array x, int axis, const mlx_array key, const mlx_stream stream) {
  Scope s = bz_enter("permutation", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  return leave_draw(&s, res, draw, bz_random_permutation(&s, draw.key, bz_arg(&s, x), axis));
}

int mlx_random_permutation_arange(mlx_array *res, int x, const mlx_array key, const mlx_stream stream) {
  Scope s = bz_enter("permutation", stream);
  Draw draw = bz_begin_draw(&s, bz_optional_arg(key));
  return leave_draw(&s, res, draw, bz_random_order(&s, draw.key, x));
}

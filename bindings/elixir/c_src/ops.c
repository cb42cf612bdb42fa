/* Everything that gives one lazy tensor. An op is a row: its name, its function in braze, and its arguments. */
#include "nifs.h"

#define T(i) arg_array(c, i)
#define TENSORS(i) arg_arrays(c, i)
#define INT(i) arg_int(c, i)
#define INTS(i) ARG_INTS(c, i)
#define BOOL(i) arg_bool(c, i)
#define REAL(i) arg_double(c, i)
#define TYPE(i) arg_dtype(c, i)

#define UNARY(X, name) X(name, mlx_##name, T(0), stream)
#define BINARY(X, name) X(name, mlx_##name, T(0), T(1), stream)
#define REDUCTION(X, name) X(name, mlx_##name##_axes, T(0), INTS(1), BOOL(2), stream)

/* clang-format off */
#define OPS(X)                                                                                                        \
  UNARY(X, abs) UNARY(X, negative) UNARY(X, sign) UNARY(X, square) UNARY(X, sqrt) UNARY(X, rsqrt) UNARY(X, floor)     \
  UNARY(X, ceil) UNARY(X, exp) UNARY(X, expm1) UNARY(X, log) UNARY(X, log1p) UNARY(X, sigmoid) UNARY(X, erf)          \
  UNARY(X, erfinv) UNARY(X, sin) UNARY(X, cos) UNARY(X, tan) UNARY(X, arcsin) UNARY(X, arccos) UNARY(X, arctan)       \
  UNARY(X, sinh) UNARY(X, cosh) UNARY(X, tanh) UNARY(X, isnan) UNARY(X, isinf) UNARY(X, logical_not)                  \
  UNARY(X, bitwise_invert) UNARY(X, stop_gradient)                                                                    \
                                                                                                                      \
  BINARY(X, add) BINARY(X, subtract) BINARY(X, multiply) BINARY(X, divide) BINARY(X, floor_divide)                    \
  BINARY(X, remainder) BINARY(X, power) BINARY(X, maximum) BINARY(X, minimum) BINARY(X, arctan2) BINARY(X, equal)     \
  BINARY(X, not_equal) BINARY(X, less) BINARY(X, less_equal) BINARY(X, greater) BINARY(X, greater_equal)              \
  BINARY(X, logical_and) BINARY(X, logical_or) BINARY(X, bitwise_and) BINARY(X, bitwise_or) BINARY(X, bitwise_xor)    \
  BINARY(X, left_shift) BINARY(X, right_shift) BINARY(X, matmul)                                                      \
                                                                                                                      \
  REDUCTION(X, sum) REDUCTION(X, prod) REDUCTION(X, mean) REDUCTION(X, max) REDUCTION(X, min) REDUCTION(X, all)       \
  REDUCTION(X, any) REDUCTION(X, logsumexp)                                                                           \
                                                                                                                      \
  X(placeholder, braze_placeholder, shape(c, 0), arg_ints(c, 0), TYPE(1))                                             \
  X(arange, mlx_arange, REAL(0), REAL(1), REAL(2), TYPE(3), stream)                                                   \
  X(astype, mlx_astype, T(0), TYPE(1), stream)                                                                        \
  X(round, mlx_round, T(0), 0, stream)                                                                                \
  X(where, mlx_where, T(0), T(1), T(2), stream)                                                                       \
  X(tensordot, mlx_tensordot, T(0), T(1), INTS(2), INTS(3), stream)                                                   \
  X(argmax, mlx_argmax_axis, T(0), INT(1), false, stream)                                                             \
  X(argmin, mlx_argmin_axis, T(0), INT(1), false, stream)                                                             \
  X(sort, mlx_sort_axis, T(0), INT(1), stream)                                                                        \
  X(argsort, mlx_argsort_axis, T(0), INT(1), stream)                                                                  \
  X(softmax, mlx_softmax_axis, T(0), INT(1), true, stream)                                                            \
  X(cumsum, mlx_cumsum_axis, T(0), INT(1), false, true, (mlx_optional_dtype){0}, stream)                              \
  X(reshape, mlx_reshape, T(0), INTS(1), stream)                                                                      \
  X(broadcast_to, mlx_broadcast_to, T(0), INTS(1), stream)                                                            \
  X(transpose, mlx_transpose_axes, T(0), INTS(1), stream)                                                             \
  X(squeeze, mlx_squeeze_axes, T(0), INTS(1), stream)                                                                 \
  X(expand_dims, mlx_expand_dims_axes, T(0), INTS(1), stream)                                                         \
  X(concatenate, mlx_concatenate_axis, TENSORS(0), INT(1), stream)                                                    \
  X(stack, mlx_stack_axis, TENSORS(0), INT(1), stream)                                                                \
  X(pad, mlx_pad, T(0), INTS(2), INTS(3), INTS(4), T(1), "constant", stream)                                          \
  X(slice, mlx_slice, T(0), INTS(1), INTS(2), INTS(3), stream)                                                        \
  X(slice_dynamic, mlx_slice_dynamic, T(0), T(1), INTS(2), INTS(3), stream)                                           \
  X(slice_update_dynamic, mlx_slice_update_dynamic, T(0), T(1), T(2), INTS(3), stream)                                \
  X(take, mlx_take_axis, T(0), T(1), INT(2), stream)                                                                  \
  X(take_along_axis, mlx_take_along_axis, T(0), T(1), INT(2), stream)                                                 \
                                                                                                                      \
  X(key, mlx_random_key, arg_uint64(c, 0))                                                                            \
  X(split, mlx_random_split_num, T(0), INT(1), stream)                                                                \
  X(uniform, mlx_random_uniform, T(1), T(2), INTS(3), TYPE(4), T(0), stream)                                          \
  X(normal, mlx_random_normal, INTS(1), TYPE(2), 0, 1, T(0), stream)                                                  \
  X(categorical, mlx_random_categorical, T(1), INT(2), T(0), stream)
/* clang-format on */

/* Refuses BRAZE_OPEN, since every tensor here knows its shape. */
static const int *shape(Call *c, int i) {
  for (size_t axis = arg_ints(c, i); axis-- > 0;)
    if (c->ints[i][axis] < 0) call_reject(c, arg_term(c, i), "a shape with no negative extent");
  return c->ints[i];
}

#define DEFINE(name, function, ...) \
  static void build_##name(Call *c, mlx_array *res) { function(res, __VA_ARGS__); }
OPS(DEFINE)

#define ROW(name, ...) {#name, build_##name, 0},
static struct {
  const char *name;
  void (*build)(Call *c, mlx_array *res);
  ERL_NIF_TERM atom;
} ops[] = {OPS(ROW)};

void ops_open(ErlNifEnv *env) {
  for (size_t i = 0; i < COUNT(ops); i++) ops[i].atom = enif_make_atom(env, ops[i].name);
}

NIF(nif_op) {
  size_t i = 0;
  while (i < COUNT(ops) && ops[i].atom != argv[0]) i++; /* An atom has one representation. */
  const ERL_NIF_TERM *arguments;
  if (i == COUNT(ops) || !enif_get_tuple(env, argv[1], &argc, &arguments)) return enif_make_badarg(env);

  Call c = call_begin(env, argc, arguments);
  mlx_array res = mlx_array_new();
  ops[i].build(&c, &res);
  return call_finish(&c, tensor_term(&c, res));
}

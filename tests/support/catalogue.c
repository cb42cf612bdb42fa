#include "catalogue.h"

const Use *catalogue;

void for_each_use(void (*check)(const Use *use)) {
  for (const Use *use = catalogue; use; use = use->next) {
    size_t mark = pool_mark();
    describe("%s", use->name);
    check(use);
    pool_release(mark);
  }
}

mlx_array sample_input(Input input) { return random_array(input.dtype, input.shape, input.low, input.high); }

Arrays sample_inputs(const Use *use) {
  Arrays inputs = {.count = use->input_count};
  for (int i = 0; i < inputs.count; i++) inputs.at[i] = sample_input(use->inputs[i]);
  return inputs;
}

double rounding_of(const Use *use) { return use->is_single ? 1e-5 : 1e-13; }

/* ---- Element ops ---- */

#define UNARY(op, low, high) DEFINE_USE(op, false, OP(mlx_##op, x[0]), WITHIN(low, high, 2, 3))
#define BINARY(op) DEFINE_USE(op, false, OP(mlx_##op, x[0], x[1]), ANY(2, 1), ANY(3))
#define ON_WHOLE_NUMBERS(op) \
  DEFINE_USE(whole_##op, false, OP(mlx_##op, x[0], x[1]), WHOLE(-99, 99, 2, 3), WHOLE(1, 5, 3))

/* clang-format off */
UNARY(abs, -2, 2)        UNARY(negative, -2, 2)    UNARY(sign, -2, 2)          UNARY(square, -2, 2)
UNARY(floor, -2, 2)      UNARY(ceil, -2, 2)        UNARY(reciprocal, 0.5, 2)   UNARY(sqrt, 0.5, 2)
UNARY(rsqrt, 0.5, 2)     UNARY(exp, -2, 2)         UNARY(expm1, -2, 2)         UNARY(log, 0.5, 2)
UNARY(log2, 0.5, 2)      UNARY(log10, 0.5, 2)      UNARY(log1p, -0.5, 2)       UNARY(sin, -2, 2)
UNARY(cos, -2, 2)        UNARY(tan, -1, 1)         UNARY(arcsin, -0.9, 0.9)    UNARY(arccos, -0.9, 0.9)
UNARY(arctan, -2, 2)     UNARY(sinh, -2, 2)        UNARY(cosh, -2, 2)          UNARY(tanh, -2, 2)
UNARY(arcsinh, -2, 2)    UNARY(arccosh, 1.2, 3)    UNARY(arctanh, -0.9, 0.9)   UNARY(erf, -2, 2)
UNARY(erfinv, -0.9, 0.9) UNARY(sigmoid, -4, 4)     UNARY(degrees, -2, 2)       UNARY(radians, -2, 2)
UNARY(real, -2, 2)       UNARY(imag, -2, 2)        UNARY(conjugate, -2, 2)     UNARY(copy, -2, 2)
UNARY(isnan, -2, 2)      UNARY(isinf, -2, 2)       UNARY(isfinite, -2, 2)      UNARY(isposinf, -2, 2)
UNARY(isneginf, -2, 2)   UNARY(logical_not, -2, 2) UNARY(zeros_like, -2, 2)    UNARY(ones_like, -2, 2)

BINARY(add)     BINARY(subtract)   BINARY(multiply) BINARY(maximum)       BINARY(minimum) BINARY(logaddexp)
BINARY(less)    BINARY(less_equal) BINARY(greater)  BINARY(greater_equal) BINARY(equal)   BINARY(not_equal)
BINARY(arctan2) BINARY(logical_or) BINARY(logical_and)

ON_WHOLE_NUMBERS(floor_divide) ON_WHOLE_NUMBERS(remainder)   ON_WHOLE_NUMBERS(power)       ON_WHOLE_NUMBERS(divide)
ON_WHOLE_NUMBERS(bitwise_and)  ON_WHOLE_NUMBERS(bitwise_or)  ON_WHOLE_NUMBERS(bitwise_xor)
ON_WHOLE_NUMBERS(left_shift)   ON_WHOLE_NUMBERS(right_shift)
/* clang-format on */

static mlx_array stacked(Arrays arrays) { return OP(mlx_stack, vector_of(arrays)); }

USE(divide, DIV(x[0], x[1]), ANY(2, 1), POSITIVE(3))
USE(power, OP(mlx_power, x[0], x[1]), POSITIVE(2, 1), ANY(3))
USE(remainder, OP(mlx_remainder, x[0], x[1]), WITHIN(-9, 9, 2, 3), POSITIVE(3))
USE(floor_divide, OP(mlx_floor_divide, x[0], x[1]), WITHIN(-9, 9, 2, 3), POSITIVE(3))
USE(divmod, stacked(OPS(mlx_divmod, x[0], x[1])), WITHIN(-9, 9, 2, 3), POSITIVE(3))
USE(round, OP(mlx_round, x[0], 1), ANY(2, 3))
USE(bitwise_invert, OP(mlx_bitwise_invert, x[0]), WHOLE(-99, 99, 2, 3))
USE(where, OP(mlx_where, x[0], x[1], x[2]), MASK(2, 3), ANY(3), ANY(2, 1))
USE(clip, OP(mlx_clip, x[0], x[1], x[2]), ANY(2, 3), WITHIN(-1, 0, 3), WITHIN(0, 1, 2, 1))
USE(nan_to_num, OP(mlx_nan_to_num, x[0], 0, (mlx_optional_float){0}, (mlx_optional_float){0}), ANY(2, 3))
USE(isclose, OP(mlx_isclose, x[0], x[1], 0.1, 1, false), ANY(2, 3), ANY(3))
USE(allclose, OP(mlx_allclose, x[0], x[1], 0.1, 2, false), ANY(2, 3), ANY(3))
USE(array_equal, OP(mlx_array_equal, x[0], x[1], false), MASK(2), MASK(2))
USE(same_operand_twice, MUL(x[0], x[0]), ANY(2, 3))
USE(scalar_operand, MUL(x[0], x[1]), ANY_SCALAR, ANY(2, 3))
USE(unused_input, OP(mlx_sin, x[0]), ANY(2, 3), ANY(4))
USE(through_integers, MUL(x[0], OP(mlx_astype, x[0], MLX_INT32)), WITHIN(-9, 9, 2, 3))
SINGLE_USE(through_float32, OP(mlx_astype, OP(mlx_astype, x[0], MLX_FLOAT32), MLX_FLOAT64), ANY(2, 3))

/* ---- Complex ops, between real inputs and a real result ---- */

static mlx_array complex_from(const mlx_array *parts) { return ADD(parts[0], MUL(parts[1], C64("0+1j"))); }

static mlx_array parts_of(mlx_array z) {
  return OP(mlx_astype, stacked(ARRAYS(OP(mlx_real, z), OP(mlx_imag, z))), MLX_FLOAT64);
}

/* Away from zero, the poles and the branch cuts. */
#define PARTS(...) WITHIN(0.3, 0.7, __VA_ARGS__), WITHIN(0.3, 0.7, __VA_ARGS__)
#define COMPLEX_USE(label, expression, ...) DEFINE_USE(complex_##label, true, parts_of(expression), __VA_ARGS__)
#define COMPLEX_UNARY(op) COMPLEX_USE(op, OP(mlx_##op, complex_from(x)), PARTS(2))
#define COMPLEX_BINARY(op) COMPLEX_USE(op, OP(mlx_##op, complex_from(x), complex_from(x + 2)), PARTS(2, 2), PARTS(2))

/* clang-format off */
COMPLEX_UNARY(abs)        COMPLEX_UNARY(negative)   COMPLEX_UNARY(conjugate)  COMPLEX_UNARY(square)
COMPLEX_UNARY(reciprocal) COMPLEX_UNARY(sqrt)       COMPLEX_UNARY(rsqrt)      COMPLEX_UNARY(exp)
COMPLEX_UNARY(log)        COMPLEX_UNARY(log1p)      COMPLEX_UNARY(sin)        COMPLEX_UNARY(cos)
COMPLEX_UNARY(tan)        COMPLEX_UNARY(sinh)       COMPLEX_UNARY(cosh)       COMPLEX_UNARY(tanh)
COMPLEX_UNARY(arcsin)     COMPLEX_UNARY(arccos)     COMPLEX_UNARY(arctan)     COMPLEX_UNARY(arcsinh)
COMPLEX_UNARY(arccosh)    COMPLEX_UNARY(arctanh)    COMPLEX_UNARY(sign)       COMPLEX_BINARY(subtract)
COMPLEX_BINARY(multiply)  COMPLEX_BINARY(divide)    COMPLEX_BINARY(power)     COMPLEX_BINARY(matmul)
/* clang-format on */

COMPLEX_USE(sum, OP(mlx_sum_axis, complex_from(x), 0, false), PARTS(2, 3))
COMPLEX_USE(prod, OP(mlx_prod_axis, complex_from(x), 1, false), PARTS(2, 3))
COMPLEX_USE(cumprod, OP(mlx_cumprod_axis, complex_from(x), 1, false, true, NO_DTYPE), PARTS(2, 3))
COMPLEX_USE(logaddexp, OP(mlx_logaddexp, complex_from(x), complex_from(x + 2)), PARTS(2, 2), PARTS(2))
COMPLEX_USE(take, OP(mlx_take, complex_from(x), x[2]), PARTS(3), WHOLE(0, 3, 2, 2))
COMPLEX_USE(to_real, OP(mlx_astype, complex_from(x), MLX_FLOAT32), PARTS(2))

/* ---- Reductions, scans and sorting ---- */

#define REDUCTION(op, input)                                          \
  USE(op##_of_all, OP(mlx_##op, x[0], false), input(2, 3))            \
  USE(op##_of_rows, OP(mlx_##op##_axis, x[0], -1, true), input(2, 3)) \
  USE(op##_of_outer_axes, OP(mlx_##op##_axes, x[0], INTS(0, 2), false), input(2, 3, 2))

#define SCAN(op, ...)                                                                                      \
  USE(op##_forward, OP(mlx_##op##_axis, x[0], 1, false, true, ##__VA_ARGS__), ANY(2, 4))                   \
  USE(op##_backward, OP(mlx_##op##_axis, x[0], 0, true, true, ##__VA_ARGS__), ANY(4, 2))                   \
  USE(op##_exclusive, OP(mlx_tanh, OP(mlx_##op##_axis, x[0], -1, false, false, ##__VA_ARGS__)), ANY(2, 4)) \
  USE(op##_exclusive_backward, OP(mlx_tanh, OP(mlx_##op##_axis, x[0], 0, true, false, ##__VA_ARGS__)), ANY(4, 2))

REDUCTION(sum, ANY)
REDUCTION(mean, ANY)
REDUCTION(prod, ANY)
REDUCTION(max, ANY)
REDUCTION(min, ANY)
REDUCTION(logsumexp, ANY)
REDUCTION(all, MASK)
REDUCTION(any, MASK)
SCAN(cumsum, NO_DTYPE)
SCAN(cumprod, NO_DTYPE)
SCAN(cummax)
SCAN(cummin)
SCAN(logcumsumexp)
USE(var, OP(mlx_var_axis, x[0], 0, false, 0), ANY(2, 3))
USE(std, OP(mlx_std, x[0], true, 1), ANY(2, 3))
USE(argmax, OP(mlx_argmax_axis, x[0], 0, false), ANY(2, 3))
USE(argmin, OP(mlx_argmin, x[0], true), ANY(2, 3))
USE(softmax, OP(mlx_softmax_axis, x[0], -1, false), ANY(2, 3))
USE(softmax_of_all, OP(mlx_softmax, x[0], true), ANY(2, 3))
USE(sort, OP(mlx_sort_axis, x[0], 0), ANY(5, 2))
USE(sort_of_all, OP(mlx_sort, x[0]), ANY(2, 3))
USE(argsort, OP(mlx_argsort_axis, x[0], -1), ANY(2, 5))
USE(number_of_elements, MUL(x[0], OP(mlx_number_of_elements, x[0], INTS(0), true, MLX_FLOAT64)), ANY(2, 3))

/* ---- Shapes ---- */

static mlx_array pad(const mlx_array *x, const char *mode) {
  return OP(mlx_pad, x[0], INTS(1, 0), INTS(4, 0), INTS(1, 2), x[1], mode);
}

USE(reshape, OP(mlx_reshape, x[0], INTS(3, -1)), ANY(2, 3))
USE(flatten, OP(mlx_flatten, x[0], 0, 1), ANY(2, 3, 2))
USE(unflatten, OP(mlx_unflatten, x[0], 1, INTS(2, 3)), ANY(2, 6))
USE(squeeze, OP(mlx_squeeze, x[0]), ANY(2, 1, 3))
USE(expand_dims, OP(mlx_expand_dims_axes, x[0], INTS(0, -1)), ANY(2, 3))
USE(atleast_3d, OP(mlx_atleast_3d, x[0]), ANY(2))
USE(transpose, OP(mlx_transpose_axes, x[0], INTS(1, 2, 0)), ANY(2, 3, 4))
USE(moveaxis, OP(mlx_moveaxis, x[0], -1, 0), ANY(2, 3, 4))
USE(swapaxes, OP(mlx_swapaxes, x[0], 0, 1), ANY(2, 3))
USE(contiguous, OP(mlx_contiguous, OP(mlx_transpose, x[0]), false), ANY(2, 3))
USE(broadcast_to, OP(mlx_broadcast_to, x[0], INTS(4, 2, 3)), ANY(2, 1))
USE(broadcast_arrays, stacked(OPS(mlx_broadcast_arrays, VECTOR(x[0], x[1]))), ANY(2, 1), ANY(3))
USE(full, OP(mlx_full, INTS(2, 3), x[0], MLX_FLOAT64), ANY(3))
USE(full_like, OP(mlx_full_like, x[0], x[1], MLX_FLOAT64), ANY(2, 3), ANY_SCALAR)
USE(as_strided, OP(mlx_as_strided, x[0], INTS(3, 2), (int64_t[]){1, -1}, 2, 2), ANY(2, 3))
USE(view, OP(mlx_view, x[0], MLX_INT16), WHOLE(-99999, 99999, 3, 2))
USE(repeat, OP(mlx_repeat_axis, x[0], 3, 0), ANY(2, 3))
USE(tile, OP(mlx_tile, x[0], INTS(2, 1, 3)), ANY(2, 3))
USE(tril, OP(mlx_tril, x[0], 0), ANY(2, 3))
USE(triu, OP(mlx_triu, x[0], 1), ANY(2, 3, 2))
USE(concatenate, OP(mlx_concatenate_axis, VECTOR(x[0], x[1], x[0]), 1), ANY(3, 2), ANY(3, 1))
USE(concatenate_flat, OP(mlx_concatenate, VECTOR(x[0], x[1])), ANY(2, 3), ANY_SCALAR)
USE(stack, OP(mlx_stack_axis, VECTOR(x[0], x[1]), 1), ANY(2, 3), ANY(2, 3))
USE(split, stacked(OPS(mlx_split, x[0], 2, 0)), ANY(2, 3))
USE(split_sections, OPS(mlx_split_sections, x[0], INTS(1, 3), 1).at[1], ANY(2, 5))
USE(depends, first(arrays_in(GET(mlx_vector_array, mlx_depends, VECTOR(x[0]), VECTOR(x[1])))), ANY(2), ANY(3))
USE(pad_constant, pad(x, "constant"), ANY(2, 3), ANY_SCALAR)
USE(pad_edge, pad(x, "edge"), ANY(2, 3), ANY_SCALAR)
USE(pad_reflect, pad(x, "reflect"), ANY(2, 3), ANY_SCALAR)
USE(pad_symmetric, pad(x, "symmetric"), ANY(2, 3), ANY_SCALAR)
USE(pad_wrap, pad(x, "wrap"), ANY(2, 3), ANY_SCALAR)

/* ---- Slices and indices ---- */

#define SLICE_UPDATE(op) USE(op, OP(mlx_##op, x[0], x[1], INTS(0, 4), INTS(99, -6), INTS(1, -2)), ANY(2, 5), ANY(3))
#define SCATTER(op)                                                                                                \
  USE(op, OP(mlx_##op, x[0], VECTOR(x[1], x[2]), x[3], INTS(2, 0)), ANY(2, 3, 3), WHOLE(-3, 3, 5), WHOLE(0, 2, 1), \
      ANY(5, 1, 2, 1))                                                                                             \
  USE(op##_of_overlapping_blocks, OP(mlx_##op##_single, x[0], x[1], x[2], 0), ANY(4), WHOLE(0, 3, 3), ANY(3, 2))

USE(slice, OP(mlx_slice, x[0], INTS(-1, 1), INTS(-99, 99), INTS(-1, 2)), ANY(2, 5))
USE(slice_from_the_end, OP(mlx_slice, x[0], INTS(-1, 0), INTS(99, -1), INTS(1, 1)), ANY(2, 2))
SLICE_UPDATE(slice_update)
SLICE_UPDATE(slice_update_add)
SLICE_UPDATE(slice_update_prod)
SLICE_UPDATE(slice_update_max)
SLICE_UPDATE(slice_update_min)
USE(slice_dynamic, OP(mlx_slice_dynamic, x[0], x[1], INTS(1), INTS(1, 3)), ANY(2, 5), WHOLE(0, 3, 1))
USE(slice_update_dynamic, OP(mlx_slice_update_dynamic, x[0], x[1], x[2], INTS(1)), ANY(2, 5), ANY(2, 3), WHOLE(0, 3, 1))
USE(take, OP(mlx_take, x[0], x[1]), ANY(2, 3), WHOLE(-6, 6, 2, 4))
USE(take_axis, OP(mlx_take_axis, x[0], x[1], 1), ANY(2, 3, 2), WHOLE(-3, 3, 2, 4))
USE(take_along_axis, OP(mlx_take_along_axis, x[0], x[1], 1), ANY(2, 3), WHOLE(0, 3, 2, 4))
USE(take_along_broadcast, OP(mlx_take_along_axis, x[0], x[1], 1), ANY(1, 3, 2), WHOLE(0, 3, 2, 4, 1))
USE(put_along_axis, OP(mlx_put_along_axis, x[0], x[1], x[2], 1), ANY(2, 3), WHOLE(0, 3, 2, 4), ANY(4))
USE(scatter_add_axis, OP(mlx_scatter_add_axis, x[0], x[1], x[2], 0), ANY(3, 2), WHOLE(0, 3, 4, 2), ANY(4, 2))
USE(gather, OP(mlx_gather, x[0], VECTOR(x[1], x[2]), INTS(2, 0), INTS(1, 2, 2)), ANY(2, 3, 4), WHOLE(0, 3, 4),
    WHOLE(0, 2, 2, 1))
SCATTER(scatter)
SCATTER(scatter_add)
SCATTER(scatter_prod)
SCATTER(scatter_max)
SCATTER(scatter_min)

/* ---- Products and layers ---- */

USE(matmul, OP(mlx_matmul, x[0], x[1]), ANY(2, 3), ANY(3, 4))
USE(matmul_of_batches, OP(mlx_matmul, x[0], x[1]), ANY(2, 1, 4, 2), ANY(3, 2, 5))
USE(matmul_of_batch_and_matrix, OP(mlx_matmul, x[0], x[1]), ANY(2, 4, 3), ANY(3, 2))
USE(matmul_of_vectors, OP(mlx_matmul, x[0], x[1]), ANY(2), ANY(2))
USE(matmul_of_vector_and_batch, OP(mlx_matmul, x[0], x[1]), ANY(3), ANY(2, 3, 4))
USE(addmm, OP(mlx_addmm, x[0], x[1], x[2], 2, -0.5), ANY(4), ANY(2, 3), ANY(3, 4))
USE(gelu, gelu(x), ANY(2, 3))
USE(layer_norm, layer_norm(x), ANY(2, 5))
USE(attention, OP(mlx_matmul, OP(mlx_softmax_axis, OP(mlx_matmul, x[0], OP(mlx_transpose, x[1])), -1, false), x[1]),
    ANY(4, 3), ANY(2, 3))

/* ---- Random draws ---- */

SINGLE_USE(bits, OP(mlx_random_bits, INTS(5), 1, x[0]), KEY)
SINGLE_USE(split_key, OP(mlx_random_split_num, x[0], 3), KEY)
SINGLE_USE(uniform, OP(mlx_astype, OP(mlx_random_uniform, x[1], x[2], INTS(2, 3), MLX_FLOAT32, x[0]), MLX_FLOAT64), KEY,
           ANY(3), ANY_SCALAR)
SINGLE_USE(normal, OP(mlx_astype, OP(mlx_random_normal_broadcast, INTS(3), MLX_FLOAT32, x[1], x[2], x[0]), MLX_FLOAT64),
           KEY, ANY(3), POSITIVE(3))
SINGLE_USE(randint, OP(mlx_random_randint, x[1], x[2], INTS(3), MLX_INT32, x[0]), KEY, WHOLE(0, 9, 3), WHOLE(50, 99, 1))
SINGLE_USE(bernoulli, OP(mlx_random_bernoulli, x[1], INTS(4, 3), x[0]), KEY, WITHIN(0, 1, 3))
SINGLE_USE(categorical, OP(mlx_random_categorical, x[1], -1, x[0]), KEY, ANY(2, 5))
USE(permutation, OP(mlx_random_permutation, x[1], 0, x[0]), KEY, ANY(5, 2))

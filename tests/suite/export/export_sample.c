/* Files of version 1 must open, and mean the same, in every later release.
 *
 * tests/data/version1.mlxfn was written by `braze-tests --child write_sample` from the function below, and uses every
 * op of the format. It is never written again: a new op gets a new function, and a file of its own. */
#include "braze/export.h"
#include "braze/host.h"
#include "braze/ops.h"
#include "support/exported.h"

#define SAMPLE TEST_DATA "version1.mlxfn"

static void keep(mlx_vector_array all, mlx_array x) { OK(mlx_vector_array_append_value(all, x)); }

static void keep_all(mlx_vector_array all, Arrays list) {
  for (int i = 0; i < list.count; i++) keep(all, list.at[i]);
}

#define KEEP(...) keep(all, OP(__VA_ARGS__))
#define KEEP_GRADIENT(formula, ...) keep_all(all, apply(gradient(closure(formula)), ARRAYS(__VA_ARGS__)))
#define KEEP_PAIR(function, ...)                                               \
  do {                                                                         \
    mlx_array pair[] = {OWN(mlx_array_new_int(0)), OWN(mlx_array_new_int(0))}; \
    OK(function(&pair[0], &pair[1], __VA_ARGS__, test_stream));                \
    keep_all(all, ARRAYS(pair[0], pair[1]));                                   \
  } while (0)

static void elements(mlx_vector_array all, mlx_array x, mlx_array y) {
  static const UnaryOp unary[] = {
      mlx_abs,      mlx_negative,  mlx_sign,        mlx_square,        mlx_floor,   mlx_ceil,
      mlx_sqrt,     mlx_rsqrt,     mlx_exp,         mlx_expm1,         mlx_log,     mlx_log2,
      mlx_log10,    mlx_log1p,     mlx_sigmoid,     mlx_erf,           mlx_erfinv,  mlx_sin,
      mlx_cos,      mlx_tan,       mlx_arcsin,      mlx_arccos,        mlx_arctan,  mlx_sinh,
      mlx_cosh,     mlx_tanh,      mlx_arcsinh,     mlx_arccosh,       mlx_arctanh, braze_erfc,
      braze_lgamma, braze_digamma, mlx_logical_not, mlx_stop_gradient, mlx_copy,    mlx_to_fp8};
  static const BinaryOp binary[] = {mlx_add,        mlx_subtract,  mlx_multiply, mlx_divide,     mlx_remainder,
                                    mlx_power,      mlx_maximum,   mlx_minimum,  mlx_logaddexp,  mlx_arctan2,
                                    mlx_equal,      mlx_not_equal, mlx_less,     mlx_less_equal, mlx_logical_and,
                                    mlx_logical_or, mlx_matmul};
  static const BinaryOp bitwise[] = {mlx_bitwise_and, mlx_bitwise_or, mlx_bitwise_xor, mlx_left_shift, mlx_right_shift};
  mlx_array whole = OP(mlx_astype, times(x, 3), MLX_INT32), z = ADD(x, MUL(y, C64("1j")));
  FOR_EACH(op, unary) KEEP(*op, x);
  FOR_EACH(op, binary) KEEP(*op, x, y);
  FOR_EACH(op, bitwise) KEEP(*op, whole, I32("[1, 2, 3, 4]"));
  KEEP(braze_trunc_divide, x, y);
  KEEP(mlx_multiply, OP(mlx_sign, x), OP(mlx_remainder, OP(mlx_abs, x), OP(mlx_abs, y))); /* The file has fmod. */
  KEEP(mlx_bitwise_invert, whole);
  KEEP(mlx_round, x, 0);
  KEEP(mlx_sqrt, z);
  KEEP(mlx_abs, z);
  KEEP(mlx_where, whole, x, y);
}

FORMULA(joined, OP(mlx_square, OP(mlx_concatenate_axis, VECTOR(x[0], OP(mlx_reshape, x[1], INTS(-1, 4))), 0)))
FORMULA(scaled, MUL(x[0], OP(mlx_mean_axis, x[0], 0, false)))

static void shapes(mlx_vector_array all, mlx_array x, mlx_array y) {
  KEEP(mlx_squeeze_axis, OP(mlx_transpose_axes, OP(mlx_expand_dims, x, 1), INTS(2, 0, 1)), 2);
  KEEP(mlx_flatten, OP(mlx_broadcast_to, x, INTS(2, 4, 4)), 0, 1);
  KEEP(mlx_contiguous, OP(mlx_slice, x, INTS(3, 1), INTS(0, 4), INTS(-1, 2)), false);
  KEEP(mlx_slice_update, x, F32("[7, 8]"), INTS(1, 0), INTS(3, 4), INTS(1, 3));
  KEEP(mlx_view, x, MLX_UINT16);
  KEEP(mlx_transpose_axes, counting(MLX_FLOAT32, SHAPE(2, 3, 4)), INTS(2, 0, 1)); /* A constant. */
  KEEP_GRADIENT(joined, x, y);
  KEEP_GRADIENT(scaled, x);
  keep_all(all, jvp(closure(scaled), ARRAYS(x), ARRAYS(y)).derivatives);
}

FORMULA(running_product, OP(mlx_cumprod_axis, x[0], 1, true, true, NO_DTYPE))

static void along_axes(mlx_vector_array all, mlx_array x, mlx_array y) {
  int (*const reductions[])(mlx_array *, mlx_array, int, bool, mlx_stream) = {
      mlx_sum_axis, mlx_prod_axis, mlx_max_axis, mlx_min_axis, mlx_argmax_axis, mlx_argmin_axis};
  int (*const scans[])(mlx_array *, mlx_array, int, bool, bool, mlx_stream) = {mlx_cummax_axis, mlx_cummin_axis,
                                                                               mlx_logcumsumexp_axis};
  int (*const scatters[])(mlx_array *, mlx_array, mlx_vector_array, mlx_array, const int *, size_t, mlx_stream) = {
      mlx_scatter, mlx_scatter_add, mlx_scatter_prod, mlx_scatter_max, mlx_scatter_min};
  FOR_EACH(op, reductions) KEEP(*op, x, 1, false);
  KEEP(mlx_cumsum_axis, x, 0, false, true, NO_DTYPE);
  KEEP(mlx_cumprod_axis, x, 0, false, true, NO_DTYPE);
  FOR_EACH(op, scans) KEEP(*op, x, 0, false, true);
  FOR_EACH(op, scatters) KEEP(*op, x, VECTOR(I32("[2, 0, 2, 1]")), OP(mlx_expand_dims, y, 2), INTS(1));
  KEEP(mlx_argmax_axis, OP(mlx_sqrt, x), 1, false); /* Some are NaN. */
  KEEP(mlx_argmin_axis, OP(mlx_sqrt, x), 1, false);
  KEEP(mlx_gather, x, VECTOR(I32("[2, 0]"), I32("[1, 3]")), INTS(1, 0), INTS(1, 2));
  KEEP(mlx_take_along_axis, y, OP(mlx_argsort_axis, x, 0), 0);
  KEEP(mlx_partition_axis, x, 2, 1);
  KEEP(mlx_argpartition_axis, x, 1, 0);
  KEEP(mlx_searchsorted, OP(mlx_sort, x), x, "right");
  KEEP_GRADIENT(running_product, x);
}

FORMULA(convolved, OP(mlx_square, OP(mlx_conv1d, x[0], x[1], 2, 3, 1, 2)))

static void signals(mlx_vector_array all, mlx_array x, mlx_array y) {
  KEEP(mlx_fft_ifft, OP(mlx_fft_fft, x, 4, 0, MLX_FFT_NORM_ORTHO), 3, 1, MLX_FFT_NORM_BACKWARD);
  KEEP(mlx_fft_irfft, OP(mlx_fft_rfft, x, 4, 1, MLX_FFT_NORM_BACKWARD), 5, 0, MLX_FFT_NORM_ORTHO);
  KEEP(mlx_hadamard_transform, x, (mlx_optional_float){0});
  KEEP_GRADIENT(convolved, OP(mlx_expand_dims, x, 0), OP(mlx_reshape, y, INTS(2, 4, 2)));
}

static void models(mlx_vector_array all, mlx_array x, mlx_array y) {
  /* The sample's float modes took the nearest power of two for a scale, and broke ties towards zero. */
  static const char *const float_modes[] = {
      "[[1.5, 0.25, -0.375, 0.125], [0.25, 1.5, 0.75, -0.5], [-0.5, 0.75, 3, 0], [1, -0.125, 0.5, 1]]",
      "[[1.75, 0.3125, -0.40625, 0.1015625], [0.203125, 1.375, 0.6875, -0.625], [-0.5, 0.8125, 2.5, 0],"
      " [0.875, -0.1015625, 0.4375, 0.875]]",
      "[[1.875, 0.3125, -0.46875, 0.15625], [0.234375, 1.40625, 0.703125, -0.703125], [-0.4375, 0.875, 2.625, 0],"
      " [0.8125, -0.1015625, 0.40625, 1.21875]]"};
  mlx_array rows = OP(mlx_tile, x, INTS(1, 16)), q = OP(mlx_reshape, x, INTS(1, 2, 2, 4)),
            k = OP(mlx_reshape, y, INTS(1, 1, 4, 4));
  mlx_optional_int usual = {0};
  Arrays w = OPS(mlx_quantize, rows, usual, usual, "affine", NO_ARRAY);
  KEEP(mlx_dequantize, w.at[0], w.at[1], w.at[2], usual, usual, "affine", NO_ARRAY, (mlx_optional_dtype){0});
  KEEP(mlx_quantized_matmul, rows, w.at[0], w.at[1], w.at[2], true, usual, usual, "affine");
  FOR_EACH(text, float_modes) {
    mlx_array values = OP(mlx_tile, F32(*text), INTS(1, 16));
    KEEP(mlx_astype, values, MLX_BFLOAT16);
    KEEP(mlx_matmul, rows, OP(mlx_transpose, values));
  }
  keep_all(all, OPS(mlx_quantize, rows, usual, usual, "mxfp4", NO_ARRAY));
  KEEP(mlx_segmented_mm, x, y, OP(mlx_astype, I32("[[0, 3], [1, 4]]"), MLX_UINT32));
  KEEP(mlx_gather_mm, q, k, I32("[1, 0]"), I32("[0, 0]"), false);
  KEEP(mlx_fast_scaled_dot_product_attention, q, k, k, 0.5f, "causal", NO_ARRAY, NO_ARRAY, false);
  KEEP(mlx_fast_scaled_dot_product_attention, q, k, k, 0.25f, "", F32("[0, -1, 1, 2]"), F32("[0.5, 1]"), false);
}

FORMULA(singular_values, first(OPS(mlx_linalg_svd, x[0], false)))
FORMULA(left_vectors, OP(mlx_abs, first(OPS(mlx_linalg_svd, x[0], true))))
FORMULA(solved, OP(mlx_linalg_solve, x[0], x[1]))

static void matrices(mlx_vector_array all, mlx_array x, mlx_array y) {
  mlx_array positive = OP(mlx_matmul, x, OP(mlx_transpose, x));
  KEEP(mlx_linalg_inv, x);
  KEEP(mlx_linalg_tri_inv, x, true);
  KEEP(mlx_linalg_pinv, x);
  KEEP(mlx_linalg_cholesky, positive, false);
  KEEP(mlx_linalg_solve_triangular, x, y, true);
  KEEP(mlx_linalg_eigvalsh, x, "U");
  KEEP(mlx_linalg_eigvals, x);
  KEEP(mlx_random_multivariate_normal, F32("[1, 2, 3, 4]"), positive, INTS(2), MLX_FLOAT32, NO_ARRAY);
  KEEP_PAIR(mlx_linalg_lu_factor, x);
  KEEP_PAIR(mlx_linalg_qr, x);
  KEEP_PAIR(mlx_linalg_eigh, x, "L");
  KEEP_PAIR(mlx_linalg_eig, x);
  KEEP_PAIR(mlx_linalg_slogdet, x);
  keep(all, singular_values(&x));
  KEEP_GRADIENT(singular_values, x);
  KEEP_GRADIENT(left_vectors, x);
  KEEP_GRADIENT(solved, x, y);
}

static int every_op(mlx_vector_array *res, const mlx_vector_array args, const mlx_map_string_to_array kwargs) {
  void (*const parts[])(mlx_vector_array, mlx_array, mlx_array) = {elements, shapes, along_axes,
                                                                   signals,  models, matrices};
  mlx_array x = first(arrays_in(args)), y = GET(mlx_array, mlx_map_string_to_array_get, kwargs, "y");
  mlx_vector_array all = OWN(mlx_vector_array_new());
  if (mlx_array_ndim(x) == 0)
    keep(all, MUL(ADD(x, y), F32("[1, 2, 3]")));
  else
    FOR_EACH(part, parts) (*part)(all, x, y);
  return mlx_vector_array_set(res, all);
}

static mlx_map_string_to_array with_y(mlx_array y) {
  mlx_map_string_to_array kwargs = OWN(mlx_map_string_to_array_new());
  OK(mlx_map_string_to_array_insert(kwargs, "y", y));
  return kwargs;
}

#define X F32("[[1.9, 0.3, -0.4, 0.1], [0.2, 1.4, 0.7, -0.6], [-0.5, 0.8, 2.6, 0], [0.9, -0.1, 0.45, 1.2]]")
#define Y F32("[[0.5, 0.3, 1.5, -1], [2, -0.7, 0.25, 1], [1.1, 0.8, -2, 0.6], [-0.3, 1.3, 0.4, 3]]")

CHILD(write_sample) {
  mlx_function_exporter e =
      braze_function_exporter_new_kwargs("sample.mlxfn", OWN(mlx_closure_kwargs_new_func(every_op)), true);
  OK(braze_function_exporter_set_metadata(e, "a sample"));
  OK(mlx_function_exporter_apply_kwargs(e, VECTOR(X), with_y(Y)));
  OK(mlx_function_exporter_apply_kwargs(e, VECTOR(F32("0")), with_y(F32("0"))));
  mlx_function_exporter_free(e);
}

TEST(version_1_gives_the_values_of_the_function_that_it_was_traced_from) {
  mlx_imported_function f = mlx_imported_function_new(SAMPLE);
  CHECK_TEXT(mlx_string_data(GET(mlx_string, braze_imported_function_metadata, f)), "a sample");
  OK(mlx_random_seed(3));
  mlx_vector_array got = GET(mlx_vector_array, mlx_imported_function_apply_kwargs, f, VECTOR(X), with_y(Y));
  OK(mlx_random_seed(3));
  mlx_vector_array want = GET(mlx_vector_array, every_op, VECTOR(X), with_y(Y));
  CHECK_EQUAL(mlx_vector_array_size(got), mlx_vector_array_size(want));
  OK(mlx_eval(got));
  OK(mlx_eval(want));
  for (size_t i = 0; i < mlx_vector_array_size(want); i++) {
    describe("output %zu", i);
    EXPECT_CLOSE(GET(mlx_array, mlx_vector_array_get, got, i), GET(mlx_array, mlx_vector_array_get, want, i), 1e-4);
  }
  got = GET(mlx_vector_array, mlx_imported_function_apply_kwargs, f, VECTOR(F32("2")), with_y(F32("0.5")));
  EXPECT_F32(first(arrays_in(got)), "[2.5, 5, 7.5]");
  mlx_imported_function_free(f);
}

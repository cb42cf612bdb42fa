/* The short compositions that the array API standard and NumPy name. */
#include "braze/ops.h"
#include "support/catalogue.h"

#define AS(dtype) ((mlx_optional_dtype){dtype, true})
#define GRID I32("[[1, 2, 3], [4, 5, 6]]")

static mlx_array stacked(Arrays arrays) { return OP(mlx_stack, vector_of(arrays)); }

USE(positive, OP(mlx_positive, x[0]), ANY(2, 3))
USE(logical_xor, OP(mlx_logical_xor, x[0], x[1]), MASK(2, 3), ANY(3))
USE(zeros_like_dtype, OP(mlx_zeros_like_dtype, x[0], MLX_INT8), ANY(2, 3))
USE(ones_like_dtype, OP(mlx_ones_like_dtype, x[0], MLX_FLOAT64), MASK(2, 3))
USE(count_nonzero, OP(mlx_count_nonzero, x[0], true), WHOLE(-1, 2, 2, 3))
USE(count_nonzero_of_rows, OP(mlx_count_nonzero_axis, x[0], -1, false), ANY(2, 3))
USE(count_nonzero_of_outer_axes, OP(mlx_count_nonzero_axes, x[0], INTS(0, 2), false), MASK(2, 3, 2))
USE(flat_cumsum, OP(mlx_cumsum, x[0], true, true, AS(MLX_FLOAT64)), ANY(2, 3))
USE(flat_cummax, OP(mlx_cummax, x[0], false, true), ANY(2, 3))
USE(diff, OP(mlx_diff, x[0], 2, -1), ANY(2, 4))
USE(diff_down, OP(mlx_diff, x[0], 1, 0), ANY(2, 3))
USE(flip, OP(mlx_flip, x[0]), ANY(2, 3))
USE(flip_axis, OP(mlx_flip_axis, x[0], -1), ANY(2, 3))
USE(flip_axes, OP(mlx_flip_axes, x[0], INTS(2, 0)), ANY(2, 2, 3))
USE(unstack, stacked(OPS(mlx_unstack_axis, x[0], 1)), ANY(2, 3))
USE(median_of_all, OP(mlx_median, x[0], false), ANY(2, 3))
USE(main_trace, OP(mlx_trace, x[0]), ANY(3, 3, 2))
USE(vecdot, OP(mlx_vecdot, x[0], x[1], -1), ANY(2, 3), ANY(3))
USE(vecdot_down, OP(mlx_vecdot, x[0], x[1], 0), ANY(2, 1), ANY(2, 3))
USE(convolve, OP(braze_convolve, x[0], x[1], "same"), ANY(2), ANY(5))
USE(unique_sized, first(OPS(braze_unique_sized, needing(x[1], x[0]), 8, x[1])), ANY(2, 3), ANY_SCALAR)

TEST(element_ops_and_filled_arrays) {
  EXPECT_F32(OP(mlx_positive, F32("[-1, 2]")), "[-1, 2]");
  EXPECT_BOOLS(OP(mlx_logical_xor, F32("[0, nan, 0, 2]"), C64("[0, 0, 0+1j, 1]")), "[0, 1, 1, 0]");
  EXPECT(OP(mlx_zeros_like_dtype, GRID, MLX_FLOAT16), MLX_FLOAT16, "[[0, 0, 0], [0, 0, 0]]");
  EXPECT(OP(mlx_ones_like_dtype, BOOLS("[0, 1]"), MLX_COMPLEX64), MLX_COMPLEX64, "[1, 1]");
}

TEST(ranges_stop_short) {
  EXPECT_F32(OP(mlx_linspace_endpoint, 0, 1, 4, false, MLX_FLOAT32), "[0, 0.25, 0.5, 0.75]");
  EXPECT_F32(OP(mlx_linspace_endpoint, 0, 1, 3, true, MLX_FLOAT32), "[0, 0.5, 1]");
  EXPECT_I32(OP(mlx_linspace_endpoint, 0, 10, 4, false, MLX_INT32), "[0, 2, 5, 7]");
  EXPECT_F32(OP(mlx_linspace_endpoint, 3, 9, 1, false, MLX_FLOAT32), "[3]");
  EXPECT_SHAPE(OP(mlx_linspace_endpoint, 3, 9, 0, false, MLX_FLOAT32), 0);
  EXPECT_F32(OP(mlx_arange, 3, 9, INFINITY, MLX_FLOAT32), "[3]");
  EXPECT_SHAPE(OP(mlx_arange, 3, 9, -INFINITY, MLX_FLOAT32), 0);
}

TEST(count_nonzero_counts_nan_and_imaginary_numbers) {
  mlx_array x = C64("[[0, 0+1j, nan], [-0, 0, 2]]");
  EXPECT_I32(OP(mlx_count_nonzero, x, false), "3");
  EXPECT_I32(OP(mlx_count_nonzero_axis, x, 0, true), "[[0, 1, 2]]");
  EXPECT_I32(OP(mlx_count_nonzero_axes, x, NO_INTS, false), "[[0, 1, 1], [0, 0, 1]]");
  EXPECT_I32(OP(mlx_count_nonzero, F32("[]"), false), "0");
}

TEST(a_sum_over_no_axis_keeps_its_dtype) {
  EXPECT(OP(mlx_sum_axes, ARRAY(MLX_INT8, "[1, 2]"), NO_INTS, false), MLX_INT8, "[1, 2]");
  EXPECT_BOOLS(OP(mlx_prod, BOOLS("1"), false), "1");
}

TEST(scans_flatten_and_cast) {
  EXPECT_I32(OP(mlx_cumsum, GRID, false, true, NO_DTYPE), "[1, 3, 6, 10, 15, 21]");
  EXPECT_I32(OP(mlx_cumsum, GRID, true, false, NO_DTYPE), "[20, 18, 15, 11, 6, 0]");
  EXPECT_F32(OP(mlx_cumprod, GRID, false, true, AS(MLX_FLOAT32)), "[1, 2, 6, 24, 120, 720]");
  EXPECT_I32(OP(mlx_cummax, I32("[[1, 3], [2, 4]]"), false, true), "[1, 3, 3, 4]");
  EXPECT_I32(OP(mlx_cummin, I32("[[1, 3], [2, 4]]"), true, true), "[1, 2, 2, 4]");
  EXPECT_F32(OP(mlx_logcumsumexp, F32("[[-inf], [3]]"), false, true), "[-inf, 3]");
  EXPECT_I32(OP(mlx_cumsum_axis, ARRAY(MLX_INT8, "[100, 100]"), 0, false, true, AS(MLX_INT32)), "[100, 200]");
  EXPECT_I32(OP(mlx_cumsum, I32("3"), false, true, NO_DTYPE), "[3]");
}

TEST(median_and_trace_have_defaults) {
  EXPECT_F32(OP(mlx_median, GRID, true), "[[3.5]]");
  EXPECT_F32(OP(mlx_median_axis, GRID, -1, false), "[2, 5]");
  EXPECT_I32(OP(mlx_trace, GRID), "6");
  EXPECT_I32(OP(mlx_trace, ARRAY(MLX_INT8, "[[100, 0], [0, 100]]")), "200");
}

TEST(diff_is_taken_as_often_as_asked) {
  mlx_array squares = I32("[0, 1, 4, 9]");
  EXPECT_I32(OP(mlx_diff, squares, 0, 0), "[0, 1, 4, 9]");
  EXPECT_I32(OP(mlx_diff, squares, 2, -1), "[2, 2]");
  EXPECT_I32(OP(mlx_diff, GRID, 1, 0), "[[3, 3, 3]]");
  EXPECT_BOOLS(OP(mlx_diff, BOOLS("[1, 0, 0, 1]"), 1, 0), "[1, 0, 1]");
  EXPECT_SHAPE(OP(mlx_diff, GRID, INT32_MAX, 1), 2, 0);
}

TEST(flip_and_unstack) {
  EXPECT_I32(OP(mlx_flip, GRID), "[[6, 5, 4], [3, 2, 1]]");
  EXPECT_I32(OP(mlx_flip_axis, GRID, -1), "[[3, 2, 1], [6, 5, 4]]");
  EXPECT_I32(OP(mlx_flip_axes, GRID, INTS(0, -2)), "[[4, 5, 6], [1, 2, 3]]");
  EXPECT_I32(OP(mlx_flip, I32("7")), "7");
  Arrays rows = OPS(mlx_unstack, GRID), columns = OPS(mlx_unstack_axis, GRID, -1);
  CHECK_EQUAL(rows.count, 2);
  EXPECT_I32(rows.at[1], "[4, 5, 6]");
  CHECK_EQUAL(columns.count, 3);
  EXPECT_I32(columns.at[2], "[3, 6]");
  CHECK_EQUAL(OPS(mlx_unstack, F32("[]")).count, 0);
}

TEST(vecdot_conjugates_and_counts_the_axis_in_each_operand) {
  EXPECT(OP(mlx_vecdot, C64("[0+1j, 2]"), C64("[0+1j, 0+1j]"), -1), MLX_COMPLEX64, "1+2j");
  EXPECT_I32(OP(mlx_vecdot, GRID, I32("[1, 10]"), 0), "[41, 52, 63]");
  EXPECT(OP(mlx_vecdot, ARRAY(MLX_FLOAT16, "[300, 300]"), ARRAY(MLX_FLOAT16, "[300, -299]"), 0), MLX_FLOAT16, "300");
}

TEST(convolve_keeps_the_overlaps_of_its_mode) {
  mlx_array signal = F32("[1, 2, 3]"), kernel = F32("[1, 10]");
  EXPECT_F32(OP(braze_convolve, signal, kernel, "full"), "[1, 12, 23, 30]");
  EXPECT_F32(OP(braze_convolve, kernel, signal, "same"), "[1, 12, 23]");
  EXPECT_F32(OP(braze_convolve, signal, kernel, "valid"), "[12, 23]");
}

TEST(unique_fills_or_drops_to_a_size) {
  mlx_array x = F32("[[3, 1, nan], [nan, 1, 3]]");
  Arrays padded = OPS(braze_unique_sized, x, 5, NO_ARRAY), cut = OPS(braze_unique_sized, x, 1, NO_ARRAY);
  EXPECT_F32(padded.at[0], "[1, 3, nan, nan, 1]");
  EXPECT(padded.at[1], MLX_UINT32, "[1, 0, 2, 3, 1]");
  EXPECT(padded.at[2], MLX_UINT32, "[[1, 0, 2], [3, 0, 1]]");
  EXPECT_I32(padded.at[3], "[2, 2, 1, 1, 0]");
  EXPECT(cut.at[2], MLX_UINT32, "[[0, 0, 0], [0, 0, 0]]");
  EXPECT_I32(cut.at[3], "[2]");
  EXPECT_I32(first(OPS(braze_unique_sized, I32("[5, 5]"), 3, F32("[-1]"))), "[5, -1, -1]");
  EXPECT_I32(first(OPS(braze_unique_sized, I32("[]"), 2, I32("9"))), "[9, 9]");
  EXPECT_SHAPE(first(OPS(braze_unique_sized, I32("[]"), 0, NO_ARRAY)), 0);
}

/* ---- The order of an einsum ---- */

static mlx_array matrix(int rows, int columns) { return OP(mlx_ones, INTS(rows, columns), MLX_FLOAT32); }

static void expect_path(const char *subscripts, mlx_vector_array operands, const int *want, size_t count) {
  mlx_vector_int path = GET(mlx_vector_int, braze_einsum_path, subscripts, operands);
  CHECK_EQUAL(mlx_vector_int_size(path), count);
  for (size_t i = 0; i < count; i++) {
    int position = -1;
    OK(mlx_vector_int_get(&position, path, i));
    CHECK_EQUAL(position, want[i]);
  }
}

TEST(einsum_path_gives_the_cheapest_order) {
  mlx_vector_array chain = VECTOR(matrix(2, 3), matrix(3, 40), matrix(40, 2));
  expect_path("ij,jk,kl->il", chain, INTS(1, 2, 0, 1));
  CHECK_TEXT(mlx_string_data(GET(mlx_string, braze_einsum_report, "ij,jk,kl->il", chain)),
             "ij,jk,kl->il\nAll at once: 4 loops, 480 terms\nIn this order: at most 3 loops, 252 terms\n");
  expect_path("ij,jk,kl,lm", VECTOR(matrix(9, 9), matrix(9, 1), matrix(1, 9), matrix(9, 9)), INTS(0, 1, 0, 1, 0, 1));
  expect_path("ii", VECTOR(matrix(2, 2)), NO_INTS);
}

/* ---- Under transforms, and with bad arguments ---- */

static int traces;

static mlx_array adapting(const mlx_array *x) {
  traces++;
  mlx_array rows =
      OP(mlx_vecdot, OP(mlx_flip_axis, x[0], 1), OPS(mlx_unstack_axis, OP(mlx_expand_dims, x[0], 0), 0).at[0], 1);
  mlx_array counts = OP(mlx_count_nonzero_axis, OP(mlx_trunc, OP(mlx_diff, x[0], 1, 1)), 1, false);
  return OP(mlx_cumsum, ADD(MUL(rows, OP(mlx_ones_like_dtype, rows, MLX_INT8)), counts), false, true, NO_DTYPE);
}

TEST(a_shapeless_trace_serves_any_number_of_rows) {
  mlx_closure f = shapeless(closure(adapting));
  traces = 0;
  EXPECT_F32(CALL(f, F32("[[1, 2], [3, 3]]")), "[5, 23]");
  EXPECT_F32(CALL(f, F32("[[1, 2], [3, 3], [0, 5]]")), "[5, 23, 24]");
  CHECK_EQUAL(traces, 1);
}

TEST(mistakes_are_named) {
  mlx_array result = NO_ARRAY, v = F32("[1, 2]");
  mlx_vector_array list = {0};
  mlx_vector_int path = {0};
  FAILS("diff|-1", mlx_diff(&result, v, -1, 0, test_stream));
  FAILS("diff|axis 1", mlx_diff(&result, v, 0, 1, test_stream));
  FAILS("flip|axis 4", mlx_flip_axes(&result, v, INTS(0, 4), test_stream));
  FAILS("unstack|axis 0", mlx_unstack(&list, F32("1"), test_stream));
  FAILS("vecdot|3 and 2", mlx_vecdot(&result, GRID, v, -1, test_stream));
  FAILS("vecdot|needs vectors", mlx_vecdot(&result, F32("1"), v, -1, test_stream));
  FAILS("searchsorted|middle", mlx_searchsorted(&result, v, v, "middle", test_stream));
  FAILS("convolve|wide", braze_convolve(&result, v, v, "wide", test_stream));
  FAILS("convolve|(0)", braze_convolve(&result, v, F32("[]"), "full", test_stream));
  FAILS("unique|-1", braze_unique_sized(&list, v, -1, NO_ARRAY, test_stream));
  FAILS("unique|one element", braze_unique_sized(&list, v, 1, v, test_stream));
  FAILS("unique|needs a fill_value", braze_unique_sized(&list, F32("[]"), 1, NO_ARRAY, test_stream));
  FAILS("einsum_path|label", braze_einsum_path(&path, "i->z", VECTOR(v)));
}

/* Diagonals, rolls, grids, windows and masks. The expected values are NumPy's. */
#include "braze/ops.h"
#include "support/catalogue.h"

USE(diagonal, OP(mlx_diagonal, x[0], 1, 2, 0), ANY(4, 2, 3))
USE(diag, OP(mlx_diag, x[0], -1), ANY(3))
USE(trace, OP(mlx_trace_axes, x[0], 0, 0, 1, MLX_FLOAT64), ANY(3, 3, 2))
USE(roll, OP(mlx_roll, x[0], INTS(2)), ANY(2, 3))
USE(roll_axes, OP(mlx_roll_axes, x[0], INTS(1, -1), INTS(0, 1)), ANY(2, 3))
USE(meshgrid, OP(mlx_stack, vector_of(OPS(mlx_meshgrid, VECTOR(x[0], x[1]), false, "xy"))), ANY(2), ANY(3))
USE(masked_scatter, OP(mlx_masked_scatter, x[0], x[1], x[2]), ANY(2, 2, 3), MASK(2, 2), ANY(40, 3))

TEST(diagonals_are_read_summed_and_built) {
  mlx_array x = I32("[[1, 2, 3], [4, 5, 6]]"), cube = counting(MLX_FLOAT32, SHAPE(2, 2, 3));
  EXPECT_I32(OP(mlx_diagonal, x, 1, 0, 1), "[2, 6]");
  EXPECT_I32(OP(mlx_diagonal, x, 1, -1, 0), "[4]");
  EXPECT_I32(OP(mlx_diagonal, x, INT32_MIN, 0, 1), "[]");
  EXPECT_F32(OP(mlx_diagonal, cube, 0, 0, 2), "[[0, 7], [3, 10]]");
  EXPECT_I32(OP(mlx_diag, x, 0), "[1, 5]");
  EXPECT_F32(OP(mlx_diag, F32("[nan, 2]"), -1), "[[0, 0, 0], [nan, 0, 0], [0, 2, 0]]");
  EXPECT_BOOLS(OP(mlx_diag, BOOLS("[]"), 1), "[[0]]");
  EXPECT_F32(OP(mlx_trace_axes, cube, 0, 0, 1, MLX_FLOAT32), "[9, 11, 13]");
  EXPECT_I32(OP(mlx_trace_axes, F32("[[100.7, 0], [0, 100.7]]"), 0, 0, 1, MLX_INT8), "200");
  EXPECT_I32(OP(mlx_trace_axes, x, 5, 0, 1, MLX_INT32), "0");
}

TEST(rolls_wrap_round) {
  mlx_array x = I32("[[1, 2, 3], [4, 5, 6]]");
  EXPECT_I32(OP(mlx_roll, x, INTS(1, 1)), "[[5, 6, 1], [2, 3, 4]]");
  EXPECT_I32(OP(mlx_roll_axis, x, INTS(-4), 1), "[[2, 3, 1], [5, 6, 4]]");
  EXPECT_I32(OP(mlx_roll_axis, x, INTS(INT32_MAX, INT32_MAX), -1), "[[2, 3, 1], [5, 6, 4]]");
  EXPECT_I32(OP(mlx_roll_axes, x, INTS(1, 3, 1), INTS(1, 0, 1)), "[[5, 6, 4], [2, 3, 1]]");
  EXPECT_I32(OP(mlx_roll_axes, x, INTS(1, -2), INTS(1)), "[[2, 3, 1], [5, 6, 4]]");
  EXPECT_I32(OP(mlx_roll, I32("[]"), INTS(1)), "[]");
  EXPECT_I32(OP(mlx_roll, I32("7"), INTS(1)), "7");
}

TEST(linspace_includes_both_ends_exactly) {
  EXPECT_F32(OP(mlx_linspace, 1, -1, 5, MLX_FLOAT32), "[1, 0.5, 0, -0.5, -1]");
  EXPECT_I32(OP(mlx_linspace, 0, 10, 4, MLX_INT32), "[0, 3, 6, 10]");
  EXPECT(OP(mlx_linspace, -1e308, 1e308, 3, MLX_FLOAT64), MLX_FLOAT64, "[-1e308, 0, 1e308]");
  CHECK_EQUAL(item_of(OP(mlx_max, OP(mlx_linspace, 0, 1, 50, MLX_FLOAT64), false)), 1);
  EXPECT(OP(mlx_linspace, 3, 9, 2, MLX_COMPLEX64), MLX_COMPLEX64, "[3, 9]");
  EXPECT_F32(OP(mlx_linspace, 3, 9, 1, MLX_FLOAT32), "[3]");
  EXPECT_F32(OP(mlx_linspace, 3, 9, 0, MLX_FLOAT32), "[]");
}

TEST(windows_have_their_known_values) {
  static const struct {
    int (*window)(mlx_array *, int, mlx_stream);
    const char *of_seven;
  } cases[] = {
      {mlx_bartlett, "[0, 0.33333333, 0.66666667, 1, 0.66666667, 0.33333333, 0]"},
      {mlx_blackman, "[0, 0.13, 0.63, 1, 0.63, 0.13, 0]"},
      {mlx_hamming, "[0.08, 0.31, 0.77, 1, 0.77, 0.31, 0.08]"},
      {mlx_hanning, "[0, 0.25, 0.75, 1, 0.75, 0.25, 0]"},
  };
  FOR_EACH(c, cases) {
    EXPECT_F32(OP(c->window, 7), c->of_seven);
    EXPECT_F32(OP(c->window, 1), "[1]");
    EXPECT_F32(OP(c->window, -1), "[]");
  }
}

TEST(meshgrid_gives_each_array_an_axis) {
  mlx_vector_array coordinates = VECTOR(I32("[1, 2, 3]"), F32("[[4], [5]]"));
  Arrays xy = OPS(mlx_meshgrid, coordinates, false, "xy"), ij = OPS(mlx_meshgrid, coordinates, true, "ij");
  EXPECT_I32(xy.at[0], "[[1, 2, 3], [1, 2, 3]]");
  EXPECT_F32(xy.at[1], "[[4, 4, 4], [5, 5, 5]]");
  EXPECT_I32(ij.at[0], "[[1], [2], [3]]");
  EXPECT_F32(ij.at[1], "[[4, 5]]");
  EXPECT_I32(first(OPS(mlx_meshgrid, VECTOR(I32("7")), false, "xy")), "[7]");
}

TEST(complex_floor_division_only_divides) {
  EXPECT(OP(mlx_floor_divide, C64("[1+3j]"), I32("2")), MLX_COMPLEX64, "[0.5+1.5j]");
}

/* ---- Masks ---- */

TEST(masked_scatter_deals_out_the_source_in_order) {
  mlx_array x = I32("[[1, 2], [3, 4]]"), mask = BOOLS("[[0, 1], [1, 0]]");
  EXPECT_I32(OP(mlx_masked_scatter, x, mask, F32("[7.5, 8, 9]")), "[[1, 7], [8, 4]]");
  EXPECT_I32(OP(mlx_masked_scatter, x, mask, I32("9")), "[[1, 9], [9, 4]]");
  EXPECT_I32(OP(mlx_masked_scatter, x, BOOLS("[1, 1]"), I32("[7, 8]")), "[[7, 8], [7, 8]]");
  EXPECT_I32(OP(mlx_masked_scatter, x, BOOLS("[1, 1]"), I32("[[7], [8]]")), "[[7, 7], [8, 8]]");
  EXPECT_I32(OP(mlx_masked_scatter, x, BOOLS("1"), I32("[[[5, 6]]]")), "[[5, 6], [5, 6]]");
  EXPECT_SAME(OP(mlx_masked_scatter, x, BOOLS("[[0, 0], [0, 0]]"), I32("[]")), x);
  mlx_array too_few = OP(mlx_masked_scatter, x, mask, I32("[7]")), none = OP(mlx_masked_scatter, x, mask, I32("[]"));
  FAILS("out of range", mlx_array_eval(too_few));
  FAILS("out of range", mlx_array_eval(none));
}

TEST(nonzero_gives_positions_on_each_axis) {
  Arrays positions = OPS(braze_nonzero, OP(mlx_transpose, F32("[[[0, nan]], [[-0, 0]], [[2, -1]]]")));
  CHECK_EQUAL(positions.count, 3);
  EXPECT(positions.at[0], MLX_UINT32, "[0, 1, 1]");
  EXPECT(positions.at[1], MLX_UINT32, "[0, 0, 0]");
  EXPECT(positions.at[2], MLX_UINT32, "[2, 0, 2]");
  EXPECT(first(OPS(braze_nonzero, C64("[0, 0+1j]"))), MLX_UINT32, "[1]");
  EXPECT(OPS(braze_nonzero, I32("[[], []]")).at[1], MLX_UINT32, "[]");
}

FORMULA(positive_squares, OP(braze_masked_select, MUL(x[0], x[0]), OP(mlx_greater, x[0], F32("0"))))
FORMULA(both_ends, OP(braze_masked_select, x[0], BOOLS("[1, 0, 1]")))
FORMULA(distinct, first(OPS(braze_unique, x[0])))

TEST(masked_select_reads_items_and_has_a_gradient) {
  mlx_array x = I32("[[1, 2], [3, 4]]");
  EXPECT_I32(OP(braze_masked_select, x, BOOLS("[[0, 1], [1, 1]]")), "[2, 3, 4]");
  EXPECT_I32(OP(braze_masked_select, x, BOOLS("[0, 1]")), "[[3, 4]]");
  EXPECT_SHAPE(OP(braze_masked_select, x, BOOLS("0")), 0, 2, 2);
  EXPECT_F32(CALL(gradient(closure(positive_squares)), F32("[3, -1, 2]")), "[6, 0, 4]");
  EXPECT_F32(CALL(compiled(closure(both_ends)), F32("[3, -1, 2]")), "[3, 2]");
  EXPECT_F32(CALL(batched(closure(both_ends)), F32("[[1, 2, 3], [4, 5, 6]]")), "[[1, 3], [4, 6]]");
}

TEST(unique_gives_values_positions_inverse_and_counts) {
  Arrays found = OPS(braze_unique, F32("[[3, nan, 0, 3], [-0, nan, -inf, 3]]"));
  EXPECT_F32(found.at[0], "[-inf, 0, 3, nan]");
  EXPECT(found.at[1], MLX_UINT32, "[6, 2, 0, 1]");
  EXPECT(found.at[2], MLX_UINT32, "[[2, 3, 1, 2], [1, 3, 0, 2]]");
  EXPECT(found.at[3], MLX_INT32, "[1, 2, 3, 2]");
  EXPECT(OPS(braze_unique, BOOLS("1")).at[3], MLX_INT32, "[1]");
  Arrays none = OPS(braze_unique, F32("[]"));
  for (int i = 0; i < 4; i++) EXPECT_SHAPE(none.at[i], 0);
  EXPECT_F32(CALL(gradient(closure(distinct)), F32("[2, 1, 2]")), "[1, 1, 0]");
}

static Arrays try_nonzero(Arrays x, void *context) {
  mlx_vector_array result = {0};
  FAILS("nonzero|depends on values", braze_nonzero(&result, x.at[0], test_stream));
  FAILS("unique|depends on values", braze_unique(&result, x.at[0], test_stream));
  mlx_array selected = {0};
  FAILS("masked_select|depends on values", braze_masked_select(&selected, x.at[0], x.at[0], test_stream));
  return x;
}

TEST(shapes_cannot_depend_on_traced_values) {
  mlx_array x = BOOLS("[[1, 0]]");
  EXPECT_SAME(CALL(compiled(closure_with(try_nonzero, NULL)), x), x);
  EXPECT_SAME(CALL(batched(closure_with(try_nonzero, NULL)), x), x);
}

TEST(patterns_that_do_not_fit_are_refused) {
  mlx_array result = {0}, x = F32("[[1, 2, 3]]"), v = F32("[1, 2]");
  mlx_vector_array list = {0};
  FAILS("diagonal|(2)", mlx_diagonal(&result, v, 0, 0, 1, test_stream));
  FAILS("trace|1 twice", mlx_trace_axes(&result, x, 0, 1, -1, MLX_FLOAT32, test_stream));
  FAILS("diag|()", mlx_diag(&result, F32("1"), 0, test_stream));
  FAILS("diag|-2147483648", mlx_diag(&result, v, INT32_MIN, test_stream));
  FAILS("roll|(0,1)", mlx_roll_axes(&result, x, INTS(1), INTS(0, 1), test_stream));
  FAILS("roll|5", mlx_roll_axis(&result, x, INTS(0), 5, test_stream));
  FAILS("linspace|-1", mlx_linspace(&result, 0, 1, -1, MLX_FLOAT32, test_stream));
  FAILS("meshgrid|\"yx\"", mlx_meshgrid(&list, VECTOR(v), false, "yx", test_stream));
  FAILS("masked_scatter|float32", mlx_masked_scatter(&result, x, x, v, test_stream));
  FAILS("masked_scatter|(2)|(1,3)", mlx_masked_scatter(&result, x, BOOLS("[1]"), v, test_stream));
  FAILS("masked_scatter|too many axes", mlx_masked_scatter(&result, v, BOOLS("[1, 0]"), x, test_stream));
  FAILS("masked_select|(2)|(1,3)", braze_masked_select(&result, x, BOOLS("[1, 0]"), test_stream));
  FAILS("nonzero|scalar", braze_nonzero(&list, F32("1"), test_stream));
}

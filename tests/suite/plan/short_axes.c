/* Reductions over short rows and narrow columns, and positions in long rows, whose loops change with their extents. */
#include "support/functions.h"

/* With so few rows, a loop takes them one at a time. */
enum { FEW_ROWS = 50, ROWS = 20 * FEW_ROWS + 7 };

static mlx_array rows_of(mlx_array x, int first, int end) {
  return OP(mlx_take_axis, x, OP(mlx_arange, first, end, 1, MLX_INT32), 0);
}

FORMULA(sums, OP(mlx_sum_axis, x[0], -1, false))
FORMULA(products, OP(mlx_prod_axis, x[0], -1, false))
FORMULA(peaks, OP(mlx_max_axis, x[0], -1, false))
FORMULA(places, OP(mlx_argmin_axis, x[0], -1, false))
FORMULA(weighted_softmax, softmax_by_hand((mlx_array[]){MUL(x[0], x[1])}))
FORMULA(first_of_softmax, MUL(rows_of(OP(mlx_transpose, softmax_by_hand(x)), 0, 1), sums(x)))

static void check_against_few_rows(Formula formula, mlx_array x, mlx_array weights, int axis) {
  mlx_array all = evaluated(CALL(closure(formula), x, weights));
  const int starts[] = {0, 400, ROWS - FEW_ROWS};
  FOR_EACH(start, starts) {
    mlx_array picks = OP(mlx_arange, *start, *start + FEW_ROWS, 1, MLX_INT32);
    EXPECT_SAME(OP(mlx_take_axis, all, picks, axis),
                CALL(closure(formula), evaluated(rows_of(x, *start, *start + FEW_ROWS)), weights));
  }
}

TEST(many_short_rows_give_the_bits_of_a_few) {
  const int widths[] = {2, 3, 10, 16, 31};
  const mlx_dtype floats[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_BFLOAT16};
  const Formula formulas[] = {sums, products, peaks, places, weighted_softmax, first_of_softmax};
  FOR_EACH(width, widths)
    FOR_EACH(dtype, floats) {
      Host values = host_random(*dtype, SHAPE(ROWS, *width), -2, 2);
      for (int i = 0; i < 3 * *width; i++) values.at[i] = i < *width || random_below(2) ? -0.0 : 0.0;
      values.at[ROWS * *width - 2] = NAN;
      mlx_array x = array_of(values), weights = random_array(*dtype, SHAPE(*width), 1, 2);
      FOR_EACH(formula, formulas)
        FOR_EACH_ISA {
          describe("formula %d on rows of %d %s", (int)(formula - formulas), *width, dtypes[*dtype].name);
          size_t mark = pool_mark();
          check_against_few_rows(*formula, x, weights, *formula == first_of_softmax);
          pool_release(mark);
        }
    }
}

TEST(narrow_columns_are_summed_and_compared) {
  const int widths[] = {2, 3, 8, 17, 24, 48};
  enum { BATCH = 70, LENGTH = 41 };
  FOR_EACH(width, widths) {
    describe("%d columns", *width);
    Host x = host_random(MLX_INT16, SHAPE(BATCH, LENGTH, *width), -99, 99);
    x.dtype = MLX_FLOAT32;
    Host totals = host_zeros(x.dtype, SHAPE(BATCH, *width)), lows = host_zeros(x.dtype, totals.shape);
    for (size_t i = 0; i < x.size; i++) {
      size_t row = i / *width, at = row / LENGTH * *width + i % *width;
      totals.at[at] += x.at[i];
      if (row % LENGTH == 0 || creall(x.at[i]) < creall(lows.at[at])) lows.at[at] = x.at[i];
    }
    FOR_EACH_LAYOUT(layout)
      FOR_EACH_ISA {
        mlx_array array = array_in_layout(x, layout);
        mlx_array sum = OP(mlx_sum_axis, array, 1, false), low = OP(mlx_min_axis, array, 1, false);
        OK(mlx_eval(VECTOR(sum, low)));
        EXPECT_HOST(sum, totals, 0);
        EXPECT_HOST(low, lows, 0);
      }
  }
}

/* The last two segments of the row overlap. */
TEST(the_first_extreme_of_a_long_row_is_found_in_any_segment) {
  enum { LENGTH = 5 * 4096 + 100 };
  const int firsts[] = {0, 4095, 4096, 4 * 4096 + 200, 5 * 4096, LENGTH - 1};
  const mlx_dtype types[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_INT64, MLX_UINT8};
  FOR_EACH(dtype, types) {
    Host x = host_random(*dtype, SHAPE(COUNT(firsts), LENGTH), 1, 99);
    Host expected = host_zeros(MLX_UINT32, SHAPE(COUNT(firsts)));
    for (size_t row = 0; row < COUNT(firsts); row++) {
      Number extreme = *dtype == MLX_FLOAT64 ? NAN : 100;
      x.at[row * LENGTH + firsts[row]] = x.at[row * LENGTH + LENGTH - 1] = extreme;
      expected.at[row] = firsts[row];
    }
    mlx_array array = array_of(x);
    FOR_EACH_ISA {
      EXPECT_HOST(OP(mlx_argmax_axis, array, 1, false), expected, 0);
      EXPECT_HOST(OP(mlx_argmin_axis, SUB(scalar_like(array, 100), array), 1, false), expected, 0);
    }
  }
}

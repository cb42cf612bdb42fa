/* Reductions, against plain loops. */
#include "support/axes.h"
#include "support/folds.h"

/* ---- Reductions ---- */

static mlx_dtype bool_dtype(mlx_dtype dtype) { return MLX_BOOL; }

static mlx_dtype widened_dtype(mlx_dtype dtype) {
  if (is_inexact(dtype) || dtypes[dtype].size >= 4) return dtype;
  return dtypes[dtype].kind == UNSIGNED ? MLX_UINT32 : MLX_INT32;
}

typedef struct {
  Fold fold;
  int (*over_axes)(mlx_array *, mlx_array, const int *, size_t, bool, mlx_stream);
  int (*over_axis)(mlx_array *, mlx_array, int, bool, mlx_stream);
  int (*over_all)(mlx_array *, mlx_array, bool, mlx_stream);
} Reduction;

static const Reduction reductions[] = {
    {{"sum", add, 0, widened_dtype, 0, 120}, mlx_sum_axes, mlx_sum_axis, mlx_sum},
    {{"mean", add, 0, float_dtype_for, 0, 120}, mlx_mean_axes, mlx_mean_axis, mlx_mean},
    {{"prod", multiply, 1, widened_dtype, -1.5, 2.5}, mlx_prod_axes, mlx_prod_axis, mlx_prod},
    {{"max", larger, -INFINITY, same_dtype, -120, 120}, mlx_max_axes, mlx_max_axis, mlx_max},
    {{"min", smaller, INFINITY, same_dtype, -120, 120}, mlx_min_axes, mlx_min_axis, mlx_min},
    {{"all", both, 1, bool_dtype, 0, 2}, mlx_all_axes, mlx_all_axis, mlx_all},
    {{"any", either, 0, bool_dtype, 0, 2}, mlx_any_axes, mlx_any_axis, mlx_any},
    {{"logsumexp", add_logs, -INFINITY, float_dtype_for, -5, 5}, mlx_logsumexp_axes, mlx_logsumexp_axis, mlx_logsumexp},
};

/* Keeps the reduced axes, with length 1. */
static Host reduce(const Reduction *reduction, Host x, unsigned mask) {
  const Fold *fold = &reduction->fold;
  Host result = host_zeros(fold->result_dtype(x.dtype), reduced_shape(x.shape, mask, true));
  for (size_t i = 0; i < result.size; i++) result.at[i] = identity_of(fold, result.dtype);
  for (size_t i = 0; i < x.size; i++) {
    Number *total = &result.at[offset_of(result.shape, position_of(x.shape, i))];
    *total = fold->combine(*total, x.at[i]);
  }
  if (reduction->over_all == mlx_mean)
    for (size_t i = 0; i < result.size; i++) result.at[i] /= (long double)x.size / result.size;
  return result;
}

static void check_reduction(const Reduction *reduction, Host x, unsigned mask, Layout layout) {
  size_t mark = pool_mark();
  describe("%s of %s %s over %s in layout %d", reduction->fold.name, dtypes[x.dtype].name, shape_text(x.shape),
           shape_text(axes_in(mask)), layout);
  bool keepdims = random_below(2);
  Host want = reduce(reduction, x, mask);
  want.shape = reduced_shape(x.shape, mask, keepdims);
  Shape axes = axes_in(mask);
  mlx_array input = array_in_layout(x, layout);
  FOR_EACH_ISA
    EXPECT_HOST(OP(reduction->over_axes, input, DIMS(axes), keepdims), want, tolerance_for(want.dtype));
  pool_release(mark);
}

TEST(every_reduction_dtype_and_subset_of_axes) {
  FOR_EACH(reduction, reductions)
    FOR_EACH_DTYPE(dtype) {
      if (!is_defined(&reduction->fold, dtype)) continue;
      Host x = input_for(&reduction->fold, dtype, SHAPE(3, 2, 2, 19));
      for (unsigned mask = 1; mask < 16; mask++) check_reduction(reduction, x, mask, random_below(LAYOUT_COUNT));
    }
}

TEST(long_rows_and_tall_columns) {
  const Shape shapes[] = {SHAPE(2, 16411), SHAPE(9001, 3), SHAPE(301, 131)};
  OK(braze_set_threads(3));
  FOR_EACH(reduction, reductions)
    FOR_EACH(shape, shapes) {
      Host x = input_for(&reduction->fold, MLX_FLOAT32, *shape);
      for (unsigned mask = 1; mask < 4; mask++) check_reduction(reduction, x, mask, mask == 3 ? TRANSPOSED : DENSE);
      pool_drop(x.at);
    }
}

TEST(rows_of_every_short_length) {
  FOR_EACH(reduction, reductions)
    for (int n = 1; n <= 40; n++) {
      check_reduction(reduction, input_for(&reduction->fold, MLX_FLOAT32, SHAPE(3, n)), 2, DENSE);
      check_reduction(reduction, input_for(&reduction->fold, MLX_FLOAT32, SHAPE(3, n)), 1, DENSE);
    }
}

TEST(the_axis_and_whole_array_forms) {
  FOR_EACH(reduction, reductions) {
    describe("%s", reduction->fold.name);
    Host x = input_for(&reduction->fold, MLX_FLOAT32, SHAPE(3, 4, 5));
    EXPECT_HOST(OP(reduction->over_axis, array_of(x), -2, true), reduce(reduction, x, 2), 1e-6);
    EXPECT_HOST(OP(reduction->over_axes, array_of(x), INTS(-1, 0), true), reduce(reduction, x, 5), 1e-6);
    EXPECT_HOST(OP(reduction->over_all, array_of(x), true), reduce(reduction, x, 7), 1e-6);
    CHECK_EQUAL(item_of(OP(reduction->over_all, F32("1"), false)), 1);
  }
}

TEST(no_axes_means_no_reduction) {
  EXPECT_F32(OP(mlx_sum_axes, F32("[1, 2]"), NO_INTS, false), "[1, 2]");
  EXPECT_F32(OP(mlx_max_axes, F32("[1, 2]"), NO_INTS, true), "[1, 2]");
}

TEST(empty_axes_reduce_to_the_identity) {
  mlx_array empty = F32("[[], []]");
  FOR_EACH_ISA {
    EXPECT_F32(OP(mlx_sum_axis, empty, 1, false), "[0, 0]");
    EXPECT_F32(OP(mlx_prod_axis, empty, 1, false), "[1, 1]");
    EXPECT_F32(OP(mlx_mean, empty, false), "nan");
    EXPECT_BOOLS(OP(mlx_all, empty, false), "1");
    EXPECT_BOOLS(OP(mlx_any, empty, false), "0");
    EXPECT_F32(OP(mlx_max_axis, empty, 0, false), "[]");
  }
}

TEST(nan_reaches_the_result_from_any_position) {
  FOR_EACH(dtype, real_dtypes)
    FOR_EACH(reduction, reductions) {
      Host x = host_random(*dtype, SHAPE(38, 37), 1, 1.1);
      for (int i = 0; i < 37; i++) x.at[i * 38] = NAN;
      check_reduction(reduction, x, 1, DENSE);
      check_reduction(reduction, x, 2, DENSE);
    }
}

TEST(integer_sums_are_exact_and_wrap) {
  EXPECT(SUM(ARRAY(MLX_INT64, "[9007199254740993, 2]")), MLX_INT64, "9007199254740995");
  EXPECT_I32(SUM(I32("[2147483647, 1]")), "-2147483648");
  EXPECT(OP(mlx_max, ARRAY(MLX_UINT32, "[1, 4000000000]"), false), MLX_UINT32, "4000000000");
}

TEST(big_sums_stay_accurate) {
  enum { N = 3000000 };
  mlx_array tenths = evaluated(OP(mlx_contiguous, OP(mlx_broadcast_to, F32("0.1"), INTS(N / 3, 3)), false));
  FOR_EACH_ISA {
    EXPECT_NEAR(SUM(tenths), MLX_FLOAT32, "300000", 1e-5);
    EXPECT_NEAR(OP(mlx_sum_axis, tenths, 0, false), MLX_FLOAT32, "[100000, 100000, 100000]", 1e-5);
    EXPECT(SUM(OP(mlx_ones, INTS(60000), MLX_FLOAT16)), MLX_FLOAT16, "60000");
    EXPECT(SUM(OP(mlx_ones, INTS(65536), MLX_BFLOAT16)), MLX_BFLOAT16, "65536");
    EXPECT(OP(mlx_mean, OP(mlx_ones, INTS(100000), MLX_FLOAT16), false), MLX_FLOAT16, "1");
  }
}

TEST(logsumexp_survives_extremes) {
  mlx_array x = F32("[[1000, 1000], [-inf, -inf], [inf, 0], [-1000, -inf]]");
  EXPECT_NEAR(OP(mlx_logsumexp_axis, x, 1, false), MLX_FLOAT32, "[1000.693147, -inf, inf, -1000]", 1e-7);
}

TEST(variance_and_deviation) {
  mlx_array x = I32("[[1, 3, 8], [5, 3, 4]]");
  EXPECT_NEAR(OP(mlx_var, x, false, 0), MLX_FLOAT32, "4.6666667", 1e-6);
  EXPECT_NEAR(OP(mlx_var_axis, x, 1, true, 1), MLX_FLOAT32, "[[13], [1]]", 1e-6);
  EXPECT_NEAR(OP(mlx_var_axes, x, INTS(0), false, 0), MLX_FLOAT32, "[4, 0, 4]", 1e-6);
  EXPECT_NEAR(OP(mlx_std, x, true, 1), MLX_FLOAT32, "[[2.3664319]]", 1e-6);
  EXPECT_NEAR(OP(mlx_std_axis, x, 0, false, 0), MLX_FLOAT32, "[2, 0, 2]", 1e-6);
  EXPECT_NEAR(OP(mlx_std_axes, x, INTS(-1), false, 1), MLX_FLOAT32, "[3.6055513, 1]", 1e-6);
  EXPECT_F32(OP(mlx_var, F32("[1000001, 1000003]"), false, 0), "1");
  EXPECT_F32(OP(mlx_var, F32("[1, 2]"), false, 2), "inf");
  EXPECT_NEAR(OP(mlx_var, C64("[1+1j, 2]"), false, 0), MLX_FLOAT32, "0.5", 1e-6);
}

TEST(number_of_elements) {
  mlx_array x = counting(MLX_FLOAT32, SHAPE(2, 3, 4));
  EXPECT_I32(OP(mlx_number_of_elements, x, INTS(0, -1), false, MLX_INT32), "8");
  EXPECT_F32(OP(mlx_number_of_elements, x, INTS(2), true, MLX_FLOAT32), "0.25");
}

/* ---- Argmax and argmin ---- */

static Host best_positions(Host x, int axis, bool largest) {
  Host result = host_zeros(MLX_UINT32, reduced_shape(x.shape, 1u << axis, false));
  for (size_t number = 0; number < result.size; number++) {
    Line line = line_of(x.shape, axis, number);
    int best = 0;
    for (int i = 1; i < line.length; i++) {
      Number held = *on_line(x, line, best), next = *on_line(x, line, i);
      if (largest ? precedes(held, next) : precedes(next, held)) best = i;
    }
    result.at[number] = best;
  }
  return result;
}

TEST(argmax_and_argmin_find_the_first_extreme) {
  const Shape shapes[] = {SHAPE(3, 4, 37), SHAPE(2, 17001)};
  FOR_EACH_DTYPE(dtype)
    FOR_EACH(shape, shapes) {
      Host x = host_random(dtype, *shape, -100, 100);
      for (int axis = 0; axis < shape->rank; axis++) {
        describe("%s %s along %d", dtypes[dtype].name, shape_text(*shape), axis);
        mlx_array input = array_in_layout(x, random_below(LAYOUT_COUNT));
        EXPECT_HOST(OP(mlx_argmax_axis, input, axis, false), best_positions(x, axis, true), 0);
        EXPECT_HOST(OP(mlx_argmin_axis, input, axis, false), best_positions(x, axis, false), 0);
      }
    }
}

FORMULA(column_argmax, OP(mlx_argmax_axis, x[0], 0, false))
FORMULA(row_argmin, OP(mlx_argmin_axis, x[0], 1, true))

/* Unfused, the core compares one element at a time. */
TEST(argmax_of_many_lines_agrees_with_the_core_on_ties_and_special_values) {
  static const mlx_dtype floats[] = {MLX_BFLOAT16, MLX_FLOAT32, MLX_FLOAT64};
  const Number values[] = {NAN, INFINITY, -INFINITY, -0.0, 0.0, -0.0, 0.0, -1, -1, 1};
  const Shape shapes[] = {SHAPE(3, 2001), SHAPE(2001, 3), SHAPE(21, 19, 17)};
  FOR_EACH(dtype, floats)
    FOR_EACH(shape, shapes) {
      Host x = host_zeros(*dtype, *shape);
      for (size_t i = 0; i < x.size; i++) x.at[i] = values[random_below(COUNT(values))];
      mlx_array input = array_in_layout(x, random_below(LAYOUT_COUNT));
      FOR_EACH_ISA {
        EXPECT_SAME(column_argmax(&input), unfused(column_argmax, ARRAYS(input)));
        EXPECT_SAME(row_argmin(&input), unfused(row_argmin, ARRAYS(input)));
      }
    }
}

TEST(argmax_flattens) {
  EXPECT(OP(mlx_argmax, F32("[[1, nan], [3, 3]]"), true), MLX_UINT32, "[[1]]");
  EXPECT(OP(mlx_argmin, F32("[1, nan, 0]"), false), MLX_UINT32, "1");
  EXPECT(OP(mlx_argmax, F32("[nan, 5]"), false), MLX_UINT32, "0");
  EXPECT(OP(mlx_argmax, F32("[-inf, -inf]"), false), MLX_UINT32, "0");
}

TEST(the_first_nan_wins_argmax) {
  EXPECT(OP(mlx_argmax_axis, F32("[[1, nan, nan], [3, inf, nan], [3, 4, 4]]"), 1, false), MLX_UINT32, "[1, 2, 1]");
  EXPECT(OP(mlx_argmin_axis, F32("[[1, 2], [nan, 0]]"), 0, true), MLX_UINT32, "[[1, 1]]");
  static const mlx_dtype inexact[] = {MLX_FLOAT16, MLX_FLOAT32, MLX_FLOAT64, MLX_COMPLEX64};
  FOR_EACH(dtype, inexact) {
    mlx_array columns = ARRAY(*dtype, "[[inf, -inf, 1], [nan, inf, -inf], [-inf, nan, inf], [nan, nan, inf]]");
    EXPECT(OP(mlx_argmax_axis, columns, 0, false), MLX_UINT32, "[1, 2, 2]");
    EXPECT(OP(mlx_argmin_axis, columns, 0, false), MLX_UINT32, "[1, 2, 1]");
  }
  /* The root of 70 - i is NaN from 71 on, beyond the first vectors. */
  mlx_array roots = OP(mlx_sqrt, OP(mlx_arange, 70, -130, -1, MLX_FLOAT32));
  EXPECT(OP(mlx_argmax_axis, roots, 0, false), MLX_UINT32, "71");
}

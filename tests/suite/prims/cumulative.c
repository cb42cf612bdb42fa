/* Running sums, products and extremes, against plain loops. */
#include "support/axes.h"
#include "support/folds.h"

static mlx_dtype counting_dtype(mlx_dtype dtype) { return dtype == MLX_BOOL ? MLX_INT32 : dtype; }

static int cumsum(mlx_array *res, mlx_array x, int axis, bool reverse, bool inclusive, mlx_stream s) {
  return mlx_cumsum_axis(res, x, axis, reverse, inclusive, NO_DTYPE, s);
}

static int cumprod(mlx_array *res, mlx_array x, int axis, bool reverse, bool inclusive, mlx_stream s) {
  return mlx_cumprod_axis(res, x, axis, reverse, inclusive, NO_DTYPE, s);
}

typedef struct {
  Fold fold;
  int (*op)(mlx_array *, mlx_array, int, bool, bool, mlx_stream);
} Scan;

static const Scan scans[] = {
    {{"cumsum", add, 0, counting_dtype, 0, 120}, cumsum},
    {{"cumprod", multiply, 1, same_dtype, -1.5, 2.5}, cumprod},
    {{"cummax", larger, -INFINITY, same_dtype, -120, 120}, mlx_cummax_axis},
    {{"cummin", smaller, INFINITY, same_dtype, -120, 120}, mlx_cummin_axis},
    {{"logcumsumexp", add_logs, -INFINITY, float_dtype_for, -5, 5}, mlx_logcumsumexp_axis},
};

static Host scan_by_loop(const Fold *fold, Host x, int axis, bool reverse, bool inclusive) {
  Host result = host_zeros(fold->result_dtype(x.dtype), x.shape);
  for (size_t number = 0; number < line_count(x.shape, axis); number++) {
    Line line = line_of(x.shape, axis, number);
    Number total = identity_of(fold, result.dtype);
    for (int step = 0; step < line.length; step++) {
      int i = reverse ? line.length - 1 - step : step;
      Number next = fold->combine(total, *on_line(x, line, i));
      *on_line(result, line, i) = inclusive ? next : total;
      total = next;
    }
  }
  return result;
}

static void check_scan(const Scan *scan, Host x, int axis, bool reverse, bool inclusive) {
  size_t mark = pool_mark();
  describe("%s of %s along %d, reverse %d, inclusive %d", scan->fold.name, dtypes[x.dtype].name, axis, reverse,
           inclusive);
  Host want = scan_by_loop(&scan->fold, x, axis, reverse, inclusive);
  mlx_array input = array_in_layout(x, random_below(LAYOUT_COUNT));
  EXPECT_HOST(OP(scan->op, input, axis, reverse, inclusive), want, tolerance_for(want.dtype));
  pool_release(mark);
}

TEST(every_scan_dtype_axis_and_direction) {
  FOR_EACH(scan, scans)
    FOR_EACH_DTYPE(dtype) {
      if (!is_defined(&scan->fold, dtype)) continue;
      Host x = input_for(&scan->fold, dtype, SHAPE(3, 5, 19));
      /* The complex identities of max and min are left open, so those scans are only checked when inclusive. */
      bool has_identity = dtype != MLX_COMPLEX64 || isfinite(scan->fold.identity);
      for (int axis = 0; axis < 3; axis++)
        for (int way = has_identity ? 0 : 2; way < 4; way++) check_scan(scan, x, axis, way & 1, way & 2);
    }
}

TEST(long_scans) {
  OK(braze_set_threads(3));
  check_scan(&scans[0], host_random(MLX_INT32, SHAPE(3, 40001), -99, 99), 1, true, false);
  check_scan(&scans[0], host_random(MLX_INT32, SHAPE(301, 401), -99, 99), 0, false, true);
}

TEST(scans_of_nan_and_of_nothing) {
  EXPECT_F32(OP(mlx_cummax_axis, F32("[1, nan, 3]"), 0, false, true), "[1, nan, nan]");
  EXPECT_F32(OP(mlx_logcumsumexp_axis, F32("[-inf, -inf, 1000]"), 0, false, true), "[-inf, -inf, 1000]");
  EXPECT_F32(OP(mlx_cumsum_axis, F32("[[], []]"), -1, false, true, NO_DTYPE), "[[], []]");
}

/* The lengths lie on both sides of a vector, a group of vectors, a batch, a strip of columns and a segment. */
TEST(scans_of_many_extents) {
  const Shape shapes[] = {SHAPE(5, 15, 1), SHAPE(3, 16, 1), SHAPE(2, 301, 1), SHAPE(1, 4099, 1),
                          SHAPE(2, 35, 3), SHAPE(2, 9, 71), SHAPE(1, 5, 1030)};
  const mlx_dtype wide[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_INT32, MLX_UINT32, MLX_INT64, MLX_UINT64};
  FOR_EACH(scan, scans)
    FOR_EACH(dtype, wide)
      FOR_EACH(shape, shapes) {
        if (scan->fold.combine == add_logs && !is_inexact(*dtype)) continue;
        Host x = input_for(&scan->fold, *dtype, *shape);
        FOR_EACH_ISA
          check_scan(scan, x, 1, random_below(2), random_below(2));
      }
}

/* A drift makes the extremes change all along the row. */
static mlx_array long_row(mlx_dtype dtype, Shape shape, double drift) {
  Host x = host_random(dtype, shape, -1000, 1000);
  for (size_t i = 0; i < x.size; i++) x.at[i] += (int)(drift * (double)i);
  return array_of(x);
}

CPU_TEST(a_scan_has_the_same_bits_on_any_threads_and_instructions) {
  const Shape shapes[] = {SHAPE(1, 140001, 1), SHAPE(1, 400, 333)};
  const mlx_dtype some[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_INT32};
  FOR_EACH(dtype, some)
    FOR_EACH(shape, shapes) {
      mlx_array x = long_row(*dtype, *shape, 0.1);
      FOR_EACH(scan, scans) {
        size_t mark = pool_mark();
        bool reverse = scan->fold.combine == smaller || (scan->fold.combine != larger && random_below(2));
        bool inclusive = random_below(2);
        describe("%s of %s %s", scan->fold.name, dtypes[*dtype].name, shape_text(*shape));
        OK(braze_set_threads(1));
        mlx_array alone = evaluated(OP(scan->op, x, 1, reverse, inclusive));
        FOR_EACH_ISA {
          OK(braze_set_threads(2 + random_below(4)));
          EXPECT_SAME(OP(scan->op, x, 1, reverse, inclusive), alone);
        }
        pool_release(mark);
      }
    }
}

/* Sampling by a search of such a sum relies on this, and most parallel orders of addition break it. */
TEST(a_running_sum_of_weights_never_falls_and_skips_zeros) {
  Host x = host_random(MLX_FLOAT64, SHAPE(100003), 0, 1);
  for (size_t i = 0; i < x.size; i++) x.at[i] = random_below(2) ? 0 : ldexp((double)creall(x.at[i]), -random_below(60));
  OK(braze_set_threads(3));
  FOR_EACH_ISA {
    const double *sums = data_of(OP(cumsum, array_of(x), 0, false, true));
    const double *before = data_of(OP(cumsum, array_of(x), 0, false, false));
    size_t wrong = 0;
    for (size_t i = 1; i < x.size; i++)
      wrong += before[i] != sums[i - 1] || (x.at[i] == 0 ? sums[i] != sums[i - 1] : sums[i] < sums[i - 1]);
    CHECK(wrong == 0);
  }
}

TEST(a_nan_stays_in_a_long_scan) {
  const mlx_dtype reals[] = {MLX_FLOAT32, MLX_FLOAT64};
  FOR_EACH(scan, scans)
    FOR_EACH(dtype, reals) {
      Host x = input_for(&scan->fold, *dtype, SHAPE(40, 40));
      for (size_t i = 0; i < 40; i++) x.at[i * 41] = NAN;
      FOR_EACH_ISA
        for (int axis = 0; axis < 2; axis++) check_scan(scan, x, axis, random_below(2), true);
    }
}

TEST(logcumsumexp_keeps_tiny_terms_and_infinities) {
  mlx_array x = ARRAY(MLX_FLOAT64, "[[0, -40], [0, -720], [-720, 0]]");
  const double *y = data_of(OP(mlx_logcumsumexp_axis, x, 1, false, true));
  CHECK(y[0] == 0 && fabs(y[1] / exp(-40) - 1) < 1e-15 && fabs(y[3] / exp(-720) - 1) < 1e-10 && y[5] == y[3]);
  EXPECT_F32(OP(mlx_logcumsumexp_axis, F32("[3, -inf, inf, inf, -1]"), 0, false, true), "[3, 3, inf, inf, inf]");
}

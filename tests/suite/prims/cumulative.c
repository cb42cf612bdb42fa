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

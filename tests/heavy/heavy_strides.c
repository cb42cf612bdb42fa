/* Every op on inputs whose elements lie more than 2^32 apart. Only the pages that hold them take memory. */
#include "sparse.h"
#include "support/catalogue.h"

enum { GAP_ROWS = 5, GAP_COLUMNS = 1 << 30 };

/* The same values, with a gap after each step along the axis. What follows that axis stays dense. */
static mlx_array spread(mlx_array x, int axis) {
  Shape shape = shape_of(x), inner = {0};
  for (int i = axis + 1; i < shape.rank; i++) inner.dim[inner.rank++] = shape.dim[i];
  int run = (int)size_of(inner), runs = (int)(size_of(shape) / run);
  size_t run_bytes = run * mlx_array_itemsize(x), step = mlx_array_itemsize(x) * GAP_ROWS * GAP_COLUMNS;
  void *data;
  mlx_array whole = sparse_array(mlx_array_dtype(x), SHAPE(runs, GAP_ROWS, GAP_COLUMNS), &data);
  for (int i = 0; i < runs; i++) memcpy((char *)data + i * step, (const char *)data_of(x) + i * run_bytes, run_bytes);
  return OP(mlx_reshape, OP(mlx_slice, whole, INTS(0, 0, 0), INTS(runs, 1, run), INTS(1, 1, 1)), DIMS(shape));
}

static void check_spread(mlx_closure f, Arrays x, int axis_from_end, double tolerance) {
  size_t mark = pool_mark();
  Arrays far = x;
  for (int i = 0; i < x.count; i++)
    if ((int)mlx_array_ndim(x.at[i]) >= axis_from_end)
      far.at[i] = spread(x.at[i], (int)mlx_array_ndim(x.at[i]) - axis_from_end);
  Arrays want = apply(f, x);
  FOR_EACH_ISA {
    Arrays got = apply(f, far);
    for (int i = 0; i < want.count; i++) EXPECT_CLOSE(got.at[i], want.at[i], tolerance);
  }
  pool_release(mark);
}

static void check_use(const Use *use) {
  for (int axis_from_end = 1; axis_from_end <= 3; axis_from_end++)
    check_spread(closure(use->formula), sample_inputs(use), axis_from_end, rounding_of(use));
}

TEST(every_op) { for_each_use(check_use); }

#define SOME(value) ((mlx_optional_int){value, true})
#define ROWS(x, count) OP(mlx_slice, x, INTS(0, 0), INTS(count, 128), INTS(1, 1))
#define HEAD(x) OP(mlx_expand_dims_axes, x, INTS(0, 1))

/* With one row, a few and many, since each has kernels of its own. */
static Arrays tuned_kernels(Arrays x, void *rows) {
  mlx_array a = ROWS(x.at[0], *(int *)rows), b = x.at[0];
  return ARRAYS(
      OP(mlx_matmul, a, b), OP(mlx_matmul, a, OP(mlx_transpose, b)), OP(mlx_matmul, OP(mlx_transpose, a), a),
      OP(mlx_quantized_matmul, a, x.at[1], x.at[2], x.at[3], true, SOME(64), SOME(4), "affine"),
      OP(mlx_fast_scaled_dot_product_attention, HEAD(a), HEAD(b), HEAD(b), 0.1f, "", NO_ARRAY, NO_ARRAY, false),
      softmax_by_hand(&a), OP(mlx_sum_axis, b, 0, false), ADD(b, OP(mlx_transpose, b)));
}

TEST(the_tuned_kernels) {
  const mlx_dtype kinds[] = {MLX_FLOAT32, MLX_BFLOAT16};
  int row_counts[] = {1, 5, 128};
  FOR_EACH(dtype, kinds) {
    mlx_array x = random_array(*dtype, SHAPE(128, 128), -1, 1);
    Arrays w = OPS(mlx_quantize, x, SOME(64), SOME(4), "affine", NO_ARRAY);
    FOR_EACH(rows, row_counts) {
      describe("%d rows of %s", *rows, dtypes[*dtype].name);
      check_spread(closure_with(tuned_kernels, rows), ARRAYS(x, w.at[0], w.at[1], w.at[2]), 2,
                   100 * epsilon_of(*dtype));
    }
  }
}

TEST(the_inputs_here_are_views_and_not_copies) {
  const void *data = NULL;
  int64_t strides[2] = {0};
  OK(braze_array_layout(&data, strides, spread(F32("[[1, 2], [3, 4]]"), 0)));
  CHECK_EQUAL(strides[0], (int64_t)GAP_ROWS * GAP_COLUMNS);
}

/* The limits of docs/limits.md: what reaches one works, and what passes it is refused at once. */
#include "support/functions.h"

#define BYTES(...) OP(mlx_broadcast_to, ARRAY(MLX_UINT8, "7"), INTS(__VA_ARGS__))

static mlx_array with_rank(int rank) {
  int shape[32] = {2};
  for (int axis = 1; axis < rank; axis++) shape[axis] = 1;
  return OP(mlx_reshape, F32("[2, 1]"), shape, rank);
}

TEST(an_array_has_up_to_32_axes) {
  mlx_array x = with_rank(32), res = {0};
  EXPECT_F32(SUM(ADD(x, OP(mlx_transpose, x))), "12");
  EXPECT_F32(OP(mlx_squeeze, OP(mlx_cumsum_axis, OP(mlx_sort_axis, x, 0), 0, false, true, NO_DTYPE)), "[1, 3]");
  FAILS("32|33", mlx_expand_dims(&res, x, 0, test_stream));
  FAILS("32|33", mlx_stack(&res, VECTOR(x, x), test_stream));
  FAILS("32|33", mlx_zeros(&res, (int[33]){0}, 33, MLX_BOOL, test_stream));
}

TEST(an_axis_has_up_to_int_max_elements) {
  mlx_array x = BYTES(INT32_MAX), res = {0};
  EXPECT(OP(mlx_slice, x, INTS(INT32_MAX - 1), INTS(INT32_MAX), INTS(1)), MLX_UINT8, "[7]");
  EXPECT(OP(mlx_take, x, I32("[2147483646, -2147483647]")), MLX_UINT8, "[7, 7]");
  FAILS("too long|2147483648", mlx_concatenate(&res, VECTOR(x, BYTES(1)), test_stream));
  FAILS("too long", mlx_pad(&res, x, INTS(0), INTS(0), INTS(1), F32("0"), "constant", test_stream));
  FAILS("too long|2147483647", mlx_repeat(&res, x, 2, test_stream));
  FAILS("too long|2147483647", mlx_tile(&res, x, INTS(2), test_stream));
  FAILS("too long", mlx_arange(&res, 0, 0x1p31, 1, MLX_INT64, test_stream));
}

TEST(an_array_has_up_to_2_to_the_56_elements) {
  mlx_array x = BYTES(1 << 28, 1 << 28), res = {0};
  CHECK_EQUAL(mlx_array_size(x), 0x1p56);
  CHECK_EQUAL(mlx_array_nbytes(OP(mlx_astype, x, MLX_FLOAT64)), 0x1p59);
  EXPECT(OP(mlx_slice, x, INTS(-1, -1), INTS(INT32_MAX, INT32_MAX), INTS(1, 1)), MLX_UINT8, "[[7]]");
  FAILS("too many elements", mlx_stack(&res, VECTOR(x, x), test_stream));
  FAILS("too many elements", mlx_add(&res, x, BYTES(2, 1, 1), test_stream));
  FAILS("too many elements", mlx_zeros(&res, INTS(1 << 28, (1 << 28) + 1), MLX_BOOL, test_stream));
}

TEST(an_op_that_flattens_needs_the_elements_to_fit_one_axis) {
  mlx_array x = BYTES(1 << 16, 1 << 15), res = {0};
  const char *cause = "(65536,32768)|too long";
  FAILS(cause, mlx_flatten(&res, x, 0, -1, test_stream));
  FAILS(cause, mlx_argmax(&res, x, false, test_stream));
  FAILS(cause, mlx_sort(&res, x, test_stream));
  FAILS(cause, mlx_median_axes(&res, x, INTS(0, 1), false, test_stream));
  FAILS(cause, mlx_take(&res, x, I32("0"), test_stream));
  EXPECT_SHAPE(OP(mlx_argmax_axis, x, 0, false), 1 << 15);
}

TEST(a_matrix_must_suit_lapacks_integers) {
  mlx_array res = {0};
  FAILS("(46341,46341)|32-bit", mlx_linalg_inv(&res, OP(mlx_astype, BYTES(46341, 46341), MLX_FLOAT32), test_stream));
}

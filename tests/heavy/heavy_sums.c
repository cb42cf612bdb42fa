/* The accuracy of very long sums. */
#include "support/functions.h"

enum { LENGTH = 100000000 };

/* The wider sum is the test's own. Equal values are the hard case, since their roundings all lean one way. */
static void check_sums(mlx_array x) {
  const float *values = mlx_array_data_float32(x);
  long double exact = 0;
  for (int i = 0; values && i < LENGTH; i++) exact += values[i];
  const int widths[] = {1, 4, 10000};
  FOR_EACH(width, widths) {
    describe("by columns of a width of %d", *width);
    Host sums = host_of(OP(mlx_sum_axis, OP(mlx_reshape, x, INTS(-1, *width)), 0, false));
    long double total = 0;
    for (size_t i = 0; i < sums.size; i++) total += creall(sums.at[i]);
    CHECK_RANGE(total / exact - 1, -1e-6, 1e-6);
  }
  describe("over axes that lie apart");
  mlx_array halves = OP(mlx_sum_axes, OP(mlx_reshape, x, INTS(5000, 2, -1)), INTS(0, 2), false);
  CHECK_RANGE(item_of(SUM(halves)) / exact - 1, -1e-6, 1e-6);
  DROP(x);
}

TEST(a_hundred_million_positive_floats_sum_to_within_a_millionth) {
  check_sums(OP(mlx_random_uniform, F32("0"), F32("1"), INTS(LENGTH), MLX_FLOAT32, NO_ARRAY));
  check_sums(OP(mlx_full, INTS(LENGTH), F32("0.1"), MLX_FLOAT32));
  check_sums(OP(mlx_full, INTS(LENGTH), F32("0.7"), MLX_FLOAT32));
  check_sums(OP(mlx_arange, 1, LENGTH + 1, 1, MLX_FLOAT32));
}

/* Horizontal fusion: products of one array run as one step. Each must give the bits that it gives alone. */
#include "support/control.h"
#include "support/quantized.h"

static const Format four_bits = {"affine", 4, 64};

static Arrays stored(const Format *f, mlx_dtype dtype, Shape shape) {
  Arrays w = quantized(random_array(dtype, shape, -1, 1), f);
  OK(mlx_eval(vector_of(w)));
  return w;
}

static mlx_array product(mlx_array x, Arrays w, const Format *f) {
  return OP(mlx_quantized_matmul, x, STORED(w), true, FORMAT(f));
}

static mlx_array halves(Shape shape) { return random_array(MLX_BFLOAT16, shape, -1, 1); }

CPU_TEST(products_share_a_launch_and_keep_their_bits) {
  const int columns[] = {301, 1, 64, 37, 200}, rows[] = {1, 3, 8, 9, 70};
  FOR_EACH(f, formats)
    FOR_EACH(m, rows) {
      size_t mark = pool_mark();
      describe("%s %d %d: %d rows", f->mode, f->bits, f->group, *m);
      mlx_array x = halves(SHAPE(*m, 1, 5 * f->group));
      Arrays together = {0}, alone = {0};
      FOR_EACH(n, columns) {
        Arrays w = stored(f, MLX_BFLOAT16, SHAPE(*n, 5 * f->group));
        OK(braze_set_threads(1));
        alone.at[alone.count++] = evaluated(product(x, w, f));
        together.at[together.count++] = product(x, w, f);
      }
      OK(braze_set_threads(3));
      CHECK_EQUAL(cost_of(together).launches, 2); /* Four, and one. */
      for (int k = 0; k < alone.count; k++) EXPECT_SAME(together.at[k], alone.at[k]);
      pool_release(mark);
    }
}

TEST(the_matrices_may_lie_in_different_ways) {
  FOR_EACH_LAYOUT(layout) {
    mlx_array x = array_in_layout(host_random(MLX_FLOAT16, SHAPE(2, 96), -1, 1), layout);
    Host values = host_random(MLX_FLOAT16, SHAPE(96, 40), -1, 1);
    mlx_array turned = OP(mlx_transpose, random_array(MLX_FLOAT16, SHAPE(50, 96), -1, 1));
    mlx_array weights[] = {turned, array_in_layout(values, layout), random_array(MLX_FLOAT16, SHAPE(3, 96, 1), -1, 1)};
    Arrays together = {0};
    FOR_EACH(w, weights) together.at[together.count++] = OP(mlx_matmul, x, *w);
    OK(mlx_eval(vector_of(together)));
    for (int k = 0; k < together.count; k++) EXPECT_SAME(together.at[k], OP(mlx_matmul, x, weights[k]));
  }
}

CPU_TEST(only_products_that_are_ready_and_alike_move_up) {
  const Format eight_bits = {"affine", 8, 64};
  mlx_array x = halves(SHAPE(1, 64));
  Arrays a = stored(&four_bits, MLX_BFLOAT16, SHAPE(64, 64)), b = stored(&eight_bits, MLX_BFLOAT16, SHAPE(64, 64));
  CHECK_EQUAL(COST(product(x, a, &four_bits), product(x, b, &eight_bits)).launches, 2);
  mlx_array early = product(x, a, &four_bits);
  Arrays later = a;
  later.at[1] = ADD(a.at[1], OP(mlx_transpose, early));
  mlx_array late = product(x, later, &four_bits);
  CHECK_EQUAL(COST(early, late).launches, 2); /* The sum is the first product's epilogue. */
  EXPECT_SAME(late, product(x, later, &four_bits));
}

/* The inputs are the state and a slice to add to it. */
static Arrays gated_step(Arrays in, void *matrices) {
  const mlx_array *w = matrices;
  mlx_array gate = OP(mlx_sigmoid, OP(mlx_matmul, in.at[0], OP(mlx_transpose, w[0])));
  return ARRAYS(ADD(MUL(gate, OP(mlx_matmul, in.at[0], OP(mlx_transpose, w[1]))), in.at[1]));
}

TEST(products_are_joined_in_the_body_of_a_scan) {
  mlx_array w[] = {halves(SHAPE(32, 32)), halves(SHAPE(32, 32))}, xs = halves(SHAPE(4, 1, 32));
  mlx_array start = halves(SHAPE(1, 32)), state = start;
  for (int i = 0; i < 4; i++)
    state = evaluated(first(gated_step(ARRAYS(state, OP(mlx_take_axis, xs, scalar(MLX_INT32, i), 0)), w)));
  EXPECT_SAME(first(scan(closure_with(gated_step, w), ARRAYS(start), ARRAYS(xs), NO_LENGTH, false)), state);
}

TEST(a_failure_between_two_products_reaches_neither) {
  mlx_array x = halves(SHAPE(1, 64));
  Arrays w = stored(&four_bits, MLX_BFLOAT16, SHAPE(8, 64));
  mlx_array earlier = product(x, w, &four_bits), bad = OP(mlx_take, earlier, I32("99")),
            later = product(x, w, &four_bits);
  FAILS("99", mlx_eval(VECTOR(bad, later)));
  EXPECT_SAME(later, earlier);
}

/* The inputs are the arrays to multiply. Each matrix meets all of them before the next matrix meets any. */
static Arrays totals_by_matrix(Arrays xs, void *matrices) {
  mlx_array total = F32("0");
  for (int k = 0; k < 4; k++)
    for (int i = 0; i < xs.count; i++)
      total = ADD(total, SUM(OP(mlx_square, OP(mlx_matmul, xs.at[i], ((mlx_array *)matrices)[k]))));
  return ARRAYS(total);
}

CPU_TEST(joining_products_keeps_few_results_waiting) {
  mlx_array w[4];
  Arrays xs = {0};
  for (size_t k = 0; k < COUNT(w); k++) w[k] = random_array(MLX_FLOAT32, SHAPE(16, 16), -1, 1);
  while (xs.count < MAX_ARRAYS) xs.at[xs.count++] = random_array(MLX_FLOAT32, SHAPE(8192, 16), -1, 1);
  OK(braze_set_threads(1));
  mlx_array total = first(apply(closure_with(totals_by_matrix, w), xs));
  CHECK_RANGE(COST(total).bytes_allocated, 0, 4 * mlx_array_nbytes(xs.at[0]));
}

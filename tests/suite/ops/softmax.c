/* Softmax, against plain loops. */
#include "support/axes.h"
#include "support/exported.h"

static Host softmax_by_loop(Host x, unsigned mask) {
  Host totals = host_zeros(x.dtype, reduced_shape(x.shape, mask, true));
  Host result = host_zeros(float_dtype_for(x.dtype), x.shape);
  for (size_t i = 0; i < x.size; i++) result.at[i] = expl(creall(x.at[i]));
  for (size_t i = 0; i < x.size; i++) totals.at[offset_of(totals.shape, position_of(x.shape, i))] += result.at[i];
  for (size_t i = 0; i < x.size; i++)
    result.at[i] /= creall(totals.at[offset_of(totals.shape, position_of(x.shape, i))]);
  return result;
}

TEST(softmax_over_every_subset_of_axes) {
  FOR_EACH(dtype, real_dtypes)
    for (unsigned mask = 1; mask < 8; mask++) {
      Shape axes = axes_in(mask);
      describe("over %s", shape_text(axes));
      Host x = host_random(*dtype, SHAPE(2, 3, 21), -6, 6), want = softmax_by_loop(x, mask);
      mlx_array input = array_in_layout(x, random_below(LAYOUT_COUNT));
      FOR_EACH_ISA
        EXPECT_HOST(OP(mlx_softmax_axes, input, DIMS(axes), mask & 1), want, 2 * epsilon_of(*dtype));
    }
}

TEST(softmax_of_long_rows) {
  Host x = host_random(MLX_FLOAT32, SHAPE(3, 20011), -3, 3), want = softmax_by_loop(x, 2);
  for (size_t i = 0; i < want.size; i++) want.at[i] *= 0x1p20;
  FOR_EACH_ISA
    EXPECT_HOST(times(OP(mlx_softmax_axis, array_of(x), -1, false), 0x1p20), want, 3e-6);
}

TEST(softmax_defaults_to_all_axes_and_survives_extremes) {
  EXPECT_F32(OP(mlx_softmax, I32("[[7, 7], [7, 7]]"), false), "[[0.25, 0.25], [0.25, 0.25]]");
  EXPECT_F32(OP(mlx_softmax, F32("[1e30, -inf, 1e30, 0]"), true), "[0.5, 0, 0.5, 0]");
  EXPECT_F32(OP(mlx_softmax, F32("[]"), false), "[]");
}

FORMULA(hinted, ADD(OP(mlx_logsumexp, x[0], false), OP(mlx_mean, MUL(OP(mlx_softmax, x[0], false), x[0]), false)))

CHILD(write_hints) { OK(mlx_export_function("hints.mlxfn", closure(hinted), VECTOR(F32("[0, 0]")), false)); }

TEST(the_sample_of_hints_still_opens) {
  mlx_closure f = imported(TEST_DATA "hints.mlxfn");
  EXPECT_F32(CALL(f, F32("[0, 0]")), "0.69314718");
  EXPECT_F32(CALL(gradient(f), F32("[0, 0]")), "[0.75, 0.75]");
}

FORMULA(first_probability, SUM(MUL(OP(mlx_softmax, x[0], false), F32("[1, 0]"))))

TEST(a_probability_that_rounds_to_1_keeps_its_slope) {
  mlx_array logits = F32("[20, 0]");
  mlx_closure plain = closure(first_probability), ways[] = {plain, round_trip(plain, ARRAYS(logits), false)};
  FOR_EACH(f, ways) EXPECT_CLOSE(times(CALL(gradient(*f), logits), 1e9), F32("[2.0611536, -2.0611536]"), 1e-6);
}

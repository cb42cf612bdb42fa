/* Cross-entropy, above all where logsumexp less the target's logit would cancel. */
#include "support/catalogue.h"

FORMULA(loss, OP(mlx_fast_cross_entropy, x[0], x[1]))
FORMULA(loss_of_class_0, OP(mlx_fast_cross_entropy, x[0], I32("0")))

static mlx_array slope_for_class_0(const char *logits) { return CALL(gradient(closure(loss_of_class_0)), F32(logits)); }

TEST(the_loss_is_minus_the_log_probability_in_float32) {
  static const mlx_dtype kinds[] = {MLX_FLOAT32, MLX_FLOAT16, MLX_BFLOAT16, MLX_FLOAT64};
  enum { CLASSES = 70 };
  FOR_EACH(dtype, kinds) {
    describe("%s", dtypes[*dtype].name);
    Host x = host_random(*dtype, SHAPE(2, 3, CLASSES), -9, 9), want = host_zeros(MLX_FLOAT32, SHAPE(2, 3));
    Host targets = host_random(MLX_UINT8, want.shape, 0, CLASSES);
    for (size_t i = 0; i < want.size; i++) {
      Number *row = x.at + i * CLASSES, total = 0;
      for (int j = 0; j < CLASSES; j++) total += cexpl(row[j]);
      want.at[i] = clogl(total) - row[(int)creall(targets.at[i])];
    }
    EXPECT_HOST(OP(mlx_fast_cross_entropy, array_of(x), array_of(targets)), want, 3e-7);
  }
}

TEST(large_logits_lose_nothing) {
  EXPECT_NEAR(CALL(closure(loss), F32("[[1e7, 10000001], [-3e38, -3e38], [-1e30, 1]]"), I32("[0, 1, 0]")), MLX_FLOAT32,
              "[1.31326169, 0.69314718, 1e30]", 2e-7);
  EXPECT_NEAR(slope_for_class_0("[1e7, 10000001]"), MLX_FLOAT32, "[-0.73105858, 0.73105858]", 2e-7);
  EXPECT_NEAR(slope_for_class_0("[-1e30, 0, 1]"), MLX_FLOAT32, "[-1, 0.26894142, 0.73105858]", 2e-7);
}

TEST(a_confident_prediction_keeps_its_small_loss_and_gradient) {
  EXPECT_NEAR(times(CALL(closure(loss_of_class_0), F32("[40, 0, 0]")), exp(40)), MLX_FLOAT32, "2", 3e-7);
  EXPECT_NEAR(times(slope_for_class_0("[40, 0, 0]"), exp(40)), MLX_FLOAT32, "[-2, 1, 1]", 3e-7);
  EXPECT_F32(slope_for_class_0("[200, 0]"), "[0, 0]");
}

TEST(masked_classes_count_for_nothing) {
  EXPECT_NEAR(CALL(closure(loss), F32("[[2, -inf], [-inf, 2], [0, inf], [1, nan], [nan, 1]]"), I32("[0, 0, 0, 0, 0]")),
              MLX_FLOAT32, "[0, inf, inf, nan, nan]", 0);
  EXPECT_F32(slope_for_class_0("[2, -inf]"), "[0, 0]");
  EXPECT_F32(slope_for_class_0("[2]"), "[0]");
  EXPECT_F32(slope_for_class_0("[-inf, 2]"), "[-1, 1]");
  EXPECT_F32(slope_for_class_0("[3, -inf, 3]"), "[-0.5, 0, 0.5]");
}

TEST(bad_targets_are_named) {
  mlx_array x = F32("[[0, -inf]]"), out = NO_ARRAY;
  EXPECT_F32(OP(mlx_fast_cross_entropy, x, I32("[-2]")), "[0]");
  FAILS("index 2 is out of range", mlx_array_eval(OP(mlx_fast_cross_entropy, x, I32("[2]"))));
  FAILS("index -100 is out of range", mlx_array_eval(OP(mlx_fast_cross_entropy, x, I32("[-100]"))));
  FAILS("cross_entropy|(1,2)|(2)", mlx_fast_cross_entropy(&out, x, I32("[0, 0]"), test_stream));
  FAILS("integer targets|float32", mlx_fast_cross_entropy(&out, x, F32("[0]"), test_stream));
  FAILS("float logits|int32", mlx_fast_cross_entropy(&out, I32("[[0, 1]]"), I32("[0]"), test_stream));
}

SINGLE_USE(cross_entropy, OP(mlx_astype, loss(x), MLX_FLOAT64), ANY(2, 3), WHOLE(0, 3, 2))

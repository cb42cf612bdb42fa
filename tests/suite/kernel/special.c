/* erfc, lgamma and digamma, against libm's long double functions and values from mpmath. */
#include "braze/ops.h"
#include "support/catalogue.h"

USE(erfc, OP(braze_erfc, x[0]), ANY(2, 3))
USE(lgamma, OP(braze_lgamma, x[0]), WITHIN(0.5, 4, 2, 3))
USE(digamma, OP(braze_digamma, x[0]), WITHIN(0.5, 30, 2, 3))
USE(digamma_of_negatives, OP(braze_digamma, x[0]), WITHIN(-2.7, -2.3, 2, 3))

static void expect_within_ulps(mlx_dtype dtype, long double x, long double got, long double want, double ulps) {
  if (!(fabsl(got - want) <= ulps * ulp_at(dtype, want)))
    report(HERE, "at %.17Lg got %.17Lg, want %.17Lg", x, got, want);
}

TEST(erfc_and_lgamma_match_libm) {
  static const struct {
    const char *name;
    UnaryOp op;
    long double (*exact)(long double);
    double low, high;
  } cases[] = {
      {"erfc", braze_erfc, erfcl, -6, 6},
      {"erfc", braze_erfc, erfcl, 6, 27},
      {"lgamma", braze_lgamma, lgammal, 0.01, 3},
      {"lgamma", braze_lgamma, lgammal, 3, 5000},
      {"lgamma", braze_lgamma, lgammal, -1.9, -1.1},
  };
  FOR_EACH_ISA
    FOR_EACH(c, cases)
      FOR_EACH(dtype, real_dtypes) {
        describe("%s in %s", c->name, dtypes[*dtype].name);
        Host x = host_random(*dtype, SHAPE(100), c->low, c->high), y = host_of(OP(c->op, array_of(x)));
        for (size_t i = 0; i < x.size; i++)
          expect_within_ulps(*dtype, creall(x.at[i]), creall(y.at[i]), c->exact(creall(x.at[i])), 2);
      }
}

FORMULA(digamma, OP(braze_digamma, x[0]))

TEST(digamma_and_its_derivatives_match_mpmath) {
  static const struct {
    float x;
    long double derivatives[4];
  } cases[] = {
      {1e-6f, {-1000000.579738777267L, 1000000005051.159535L, -2000000015148543832.0L, 6.000000060594175393e+24L}},
      {0.5f, {-1.963510026021423479L, 4.934802200544679309L, -16.82879664423432L, 97.40909103400243724L}},
      {1.4616321f, {-1.203605254910666949e-8L, 0.9676722564619306569L, -0.8855263572587372322L, 1.550998614673361905L}},
      {3.25f, {1.016990911068179036L, 0.3597982903095798751L, -0.1281569471391151207L, 0.0904333553246557393L}},
      {9.99f, {2.250700348735219178L, 0.1052769526826665604L, -0.01107307106411852782L, 0.00232721610773416343L}},
      {12.5f, {2.485195651274912048L, 0.08328522460157837044L, -0.006932436585788240791L, 0.001153412804913405146L}},
      {1e6f, {13.81551005796419077L, 1.000000500000166667e-6L, -1.0000010000005e-12L, 2.000003000002e-18L}},
      {-0.125f, {7.195982928452304618L, 66.00574095792491814L, 1020.541052766333027L, 24586.8589054962553L}},
      {-3.5f, {1.388870926359528902L, 9.620879298050348244L, -0.06155682132102769455L, 194.7878595594625079L}},
      {-20.25f, {6.174235633614483769L, 19.69102535100871143L, 124.0227855247438421L, 1558.545232943890196L}},
  };
  mlx_closure f = closure(digamma);
  for (int order = 0; order < 4; order++, f = gradient(f))
    FOR_EACH(c, cases)
      for (mlx_dtype dtype = MLX_FLOAT32; dtype <= MLX_FLOAT64; dtype++) {
        describe("order %d in %s", order, dtypes[dtype].name);
        double ulps = dtype == MLX_FLOAT32 ? 1 : 4 * (order + 1);
        expect_within_ulps(dtype, c->x, item_of(CALL(f, scalar(dtype, c->x))), c->derivatives[order], ulps);
      }
}

/* The reflection formula subtracts two terms near 3, so the error is small beside those, not beside the result. */
TEST(digamma_has_a_small_absolute_error_near_a_negative_zero) {
  EXPECT_NEAR(OP(braze_digamma, scalar(MLX_FLOAT64, -20.75)), MLX_FLOAT64, "-0.085143521734187154", 1e-15);
}

TEST(lgamma_is_finite_up_to_its_overflow) {
  expect_within_ulps(MLX_FLOAT32, 4.08e36f, item_of(OP(braze_lgamma, scalar(MLX_FLOAT32, 4.08e36f))), lgammal(4.08e36f),
                     1);
  EXPECT_F32(OP(braze_lgamma, F32("4.09e36")), "inf");
}

/* digamma(x + 1) = digamma(x) + 1 / x ties the reflection formula to the direct one, and each to itself. */
TEST(digamma_obeys_its_recurrence_on_both_sides_of_zero) {
  mlx_array x = OP(mlx_arange, -12 + 0x1p-7, 12, 0x1p-6, MLX_FLOAT64), y = OP(braze_digamma, x);
  mlx_array next = OP(braze_digamma, ADD(x, scalar(MLX_FLOAT64, 1)));
  Host at = host_of(x), lower = host_of(y), upper = host_of(next);
  for (size_t i = 0; i < at.size; i++) {
    long double step = 1 / creall(at.at[i]), size = 4 + cabsl(lower.at[i]) + cabsl(upper.at[i]);
    CHECK_RANGE(fabsl(creall(upper.at[i] - lower.at[i]) - step) / size, 0, 2 * epsilon_of(MLX_FLOAT64));
  }
  FOR_EACH_ISA
    EXPECT_SAME(OP(braze_digamma, x), y);
}

FORMULA(summed_digamma, OP(mlx_sum, OP(braze_digamma, x[0]), false))

TEST(special_functions_at_poles_and_infinities) {
  mlx_array x = F32("[0, -0, -2, inf, -inf, nan]"), result = {0};
  EXPECT_F32(OP(braze_lgamma, x), "[inf, inf, inf, inf, inf, nan]");
  EXPECT_F32(OP(braze_digamma, x), "[-inf, inf, nan, inf, nan, nan]");
  EXPECT_F32(CALL(gradient(closure(summed_digamma)), x), "[inf, inf, inf, 0, nan, nan]");
  EXPECT_F32(OP(braze_erfc, F32("[0, inf, -inf, nan]")), "[1, 0, 2, nan]");
  EXPECT_F32(OP(braze_lgamma, I32("[1, 2]")), "[0, 0]");
  EXPECT_F32(OP(braze_digamma, I32("1")), "-0.5772156649");
  FAILS("digamma|complex64", braze_digamma(&result, C64("1"), test_stream));
}

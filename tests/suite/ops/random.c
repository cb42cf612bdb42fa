/* Random numbers. The expected values come from the contract and from the mlx 0.32.5 wheel. */
#include "support/functions.h"

/* For the draws that go through log or erfinv. */
static const double TOLERANCE = 2e-6;

static mlx_array key(uint64_t seed) { return GET(mlx_array, mlx_random_key, seed); }

static mlx_array unit_uniform(int count, mlx_array with_key) {
  return OP(mlx_random_uniform, F32("0"), F32("1"), &count, 1, MLX_FLOAT32, with_key);
}

TEST(a_key_holds_the_halves_of_its_seed) { EXPECT(key(0x500000007), MLX_UINT32, "[5, 7]"); }

TEST(bits_are_threefry_words) {
  FOR_EACH_ISA {
    EXPECT(OP(mlx_random_bits, NO_INTS, 4, key(0)), MLX_UINT32, "0x6b200159");
    EXPECT(OP(mlx_random_bits, INTS(3), 4, key(0)), MLX_UINT32, "[4146024105, 1351547692, 2718843009]");
    EXPECT(OP(mlx_random_bits, INTS(2, 2), 4, key(0)), MLX_UINT32,
           "[[4146024105, 967050713], [2718843009, 1272950319]]");
    EXPECT(OP(mlx_random_bits, INTS(2), 2, key(0)), MLX_UINT16, "[0x0159, 0x6b20]");
    EXPECT(OP(mlx_random_bits, INTS(3), 1, key(0)), MLX_UINT8, "[0x59, 0x01, 0x20]");
    EXPECT(OP(mlx_random_bits, INTS(0), 4, key(0)), MLX_UINT32, "[]");
  }
}

TEST(keys_split) {
  mlx_array a = I32("0"), b = I32("0");
  OK(mlx_random_split(&a, &b, key(42), test_stream));
  EXPECT(a, MLX_UINT32, "[2465931498, 3679230171]");
  EXPECT(b, MLX_UINT32, "[255383827, 267815257]");
  EXPECT(OP(mlx_random_split_num, key(42), 3), MLX_UINT32,
         "[[3134548294, 3733159049], [3746501087, 894150801], [801545058, 2363201431]]");
}

TEST(a_key_may_be_a_strided_view) {
  FOR_EACH_LAYOUT(layout)
    EXPECT_SAME(unit_uniform(5, array_in_layout(host_of(key(42)), layout)), unit_uniform(5, key(42)));
}

TEST(uniform_is_bit_exact) {
  static const struct {
    mlx_dtype dtype;
    const char *want;
  } cases[] = {
      {MLX_FLOAT32, "[3.10873222, 4.08435678, -0.62493372, -0.542700052, -0.693630219]"},
      {MLX_FLOAT16, "[3.109375, 4.0859375, -0.625, -0.54296875, -0.693359375]"},
      {MLX_BFLOAT16, "[3.125, 4.09375, -0.625, -0.546875, -0.6953125]"},
  };
  FOR_EACH(c, cases)
    FOR_EACH_ISA
      EXPECT(OP(mlx_random_uniform, I32("-2"), I32("5"), INTS(5), c->dtype, key(42)), c->dtype, c->want);
  EXPECT_F32(OP(mlx_random_uniform, F32("[0, 10]"), F32("[[1], [20]]"), INTS(2, 2), MLX_FLOAT32, key(42)),
             "[[0.574144423, 2.29026222], [1.18922365, 10.6235561]]");
}

TEST(a_long_draw_is_the_same_on_any_number_of_threads) {
  for (int threads = 1; threads <= 3; threads += 2)
    FOR_EACH_ISA {
      OK(braze_set_threads(threads));
      EXPECT_F32(OP(mlx_slice, evaluated(unit_uniform(100001, key(42))), INTS(0), INTS(100001), INTS(25000)),
                 "[0.0722830817, 0.248565957, 0.604231536, 0.672242641, 0.331344664]");
    }
}

TEST(uniform_never_reaches_its_upper_bound) {
  mlx_array draws = OP(mlx_random_uniform, F32("0"), F32("1"), INTS(5000), MLX_BFLOAT16, key(1));
  EXPECT(OP(mlx_max, draws, false), MLX_BFLOAT16, "0.99609375");
}

TEST(randint_rounds_down) {
  EXPECT_I32(OP(mlx_random_randint, I32("0"), I32("10"), INTS(12), MLX_INT32, key(42)),
             "[6, 1, 3, 9, 0, 2, 7, 5, 2, 3, 2, 2]");
  EXPECT(OP(mlx_random_randint, I32("0"), I32("200"), INTS(5), MLX_UINT8, key(42)), MLX_UINT8,
         "[145, 173, 39, 41, 37]");
  /* The first draw, moved down by 5. */
  EXPECT_I32(OP(mlx_random_randint, I32("-5"), I32("5"), INTS(12), MLX_INT32, key(42)),
             "[1, -4, -2, 4, -5, -3, 2, 0, -3, -2, -3, -3]");
}

TEST(bernoulli_is_bit_exact) {
  EXPECT_BOOLS(OP(mlx_random_bernoulli, F32("0.3"), INTS(12), key(42)), "[0, 1, 0, 0, 1, 1, 0, 0, 1, 0, 1, 1]");
  EXPECT_I32(OP(mlx_sum_axis, OP(mlx_random_bernoulli, F32("[0, 1]"), INTS(999, 2), key(1)), 0, false), "[0, 999]");
}

TEST(permutations_are_bit_exact) {
  EXPECT(OP(mlx_random_permutation_arange, 9, key(42)), MLX_UINT32, "[5, 2, 7, 1, 6, 8, 0, 4, 3]");
  EXPECT_I32(OP(mlx_random_permutation, counting(MLX_INT32, SHAPE(2, 4)), 1, key(42)), "[[2, 3, 0, 1], [6, 7, 4, 5]]");
}

TEST(normal_draws) {
  static const struct {
    mlx_dtype dtype;
    int count;
    float loc, scale;
    const char *want;
  } cases[] = {
      {MLX_FLOAT32, 5, 0, 1, "[0.612265408, 1.12258863, -0.854413033, -0.812732399, -0.890404701]"},
      {MLX_FLOAT32, 3, 10, 2, "[10.3738708, 7.43869972, 6.88137436]"},
      {MLX_FLOAT16, 3, 0, 1, "[0.186889648, -1.28125, -1.55859375]"},
      {MLX_BFLOAT16, 3, 0, 1, "[0.186523438, -1.28125, -1.5546875]"},
      {MLX_COMPLEX64, 2, 0, 1, "[0.132183462+0.75330478j, -1.10260057-1.08561778j]"},
  };
  FOR_EACH(c, cases)
    EXPECT_NEAR(OP(mlx_random_normal, &c->count, 1, c->dtype, c->loc, c->scale, key(42)), c->dtype, c->want, TOLERANCE);
  EXPECT_NEAR(OP(mlx_random_normal_broadcast, INTS(3), MLX_FLOAT32, F32("[0, 10, 20]"), F32("[1, 2, 3]"), key(42)),
              MLX_FLOAT32, "[0.186935648, 7.43869972, 15.3220615]", TOLERANCE);
  EXPECT_NEAR(OP(mlx_random_normal_broadcast, INTS(5), MLX_FLOAT32, NO_ARRAY, NO_ARRAY, key(42)), MLX_FLOAT32,
              cases[0].want, TOLERANCE);
}

TEST(gumbel_laplace_and_truncated_normal_draws) {
  EXPECT_NEAR(OP(mlx_random_gumbel, INTS(4), MLX_FLOAT32, key(42)), MLX_FLOAT32,
              "[0.589013696, 1.86600649, -1.03759873, -1.02061534]", TOLERANCE);
  EXPECT_NEAR(OP(mlx_random_laplace, INTS(4), MLX_FLOAT32, 1, 2, key(42)), MLX_FLOAT32,
              "[0.678984165, -1.49846435, 5.25856781, 5.16350794]", TOLERANCE);
  EXPECT_NEAR(OP(mlx_random_truncated_normal, F32("-1"), F32("0.5"), INTS(4), MLX_FLOAT32, key(42)), MLX_FLOAT32,
              "[-0.0889432207, 0.292578578, -0.876656473, -0.870993674]", TOLERANCE);
}

TEST(categorical_draws) {
  mlx_array flat = OP(mlx_zeros, INTS(6, 5), MLX_FLOAT32), logits = F32("[[0, 1, 2], [2, 1, 0]]");
  EXPECT(OP(mlx_random_categorical, flat, -1, key(42)), MLX_UINT32, "[1, 1, 1, 0, 2, 1]");
  EXPECT(OP(mlx_random_categorical, flat, 0, key(42)), MLX_UINT32, "[3, 2, 4, 2, 2]");
  EXPECT(OP(mlx_random_categorical_num_samples, logits, -1, 5, key(42)), MLX_UINT32,
         "[[2, 2, 2, 2, 2], [0, 1, 1, 0, 0]]");
  EXPECT(OP(mlx_random_categorical_shape, logits, -1, INTS(4, 2), key(42)), MLX_UINT32,
         "[[2, 0], [2, 0], [2, 0], [2, 1]]");
}

TEST(the_global_key_advances_when_a_draw_is_made_not_when_it_is_evaluated) {
  OK(mlx_random_seed(7));
  mlx_array earlier = unit_uniform(3, NO_ARRAY);
  unit_uniform(3, key(1));
  EXPECT_F32(unit_uniform(3, NO_ARRAY), "[0.584717035, 0.436813712, 0.706478179]");
  EXPECT_F32(earlier, "[0.0777458325, 0.174454302, 0.83264631]");
}

/* The values are MLX's. */
TEST(multivariate_normal_matches_mlx) {
  mlx_array key = GET(mlx_array, mlx_random_key, 1), mean = F32("[1, -2]"), cov = F32("[[2, 1], [1, 3]]"),
            out = NO_ARRAY;
  mlx_array covs = F32("[[[2, 1], [1, 3]], [[4, 0], [0, 0]]]");
  EXPECT_NEAR(OP(mlx_random_multivariate_normal, mean, cov, INTS(2), MLX_FLOAT32, key), MLX_FLOAT32,
              "[[1.087951, -2.72792], [2.6602, -1.723457]]", 1e-5);
  EXPECT_NEAR(OP(mlx_random_multivariate_normal, mean, covs, INTS(2, 1), MLX_FLOAT32, key), MLX_FLOAT32,
              "[[[0.431354, 0.754845], [-2.094752, -2.0]], [[1.847517, -4.33788], [-2.994181, -2.0]]]", 1e-5);
  FAILS("float16", mlx_random_multivariate_normal(&out, mean, cov, NO_INTS, MLX_FLOAT16, key, test_stream));
  FAILS("(1)|(2,2)", mlx_random_multivariate_normal(&out, F32("[1]"), cov, NO_INTS, MLX_FLOAT32, key, test_stream));
  FAILS("(3)|broadcast", mlx_random_multivariate_normal(&out, mean, covs, INTS(3), MLX_FLOAT32, key, test_stream));
}

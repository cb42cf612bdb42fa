/* Whole quotients: rounded down, and toward zero. */
#include "braze/ops.h"
#include "support/catalogue.h"
#include "support/exported.h"

USE(trunc, OP(mlx_trunc, x[0]), WITHIN(-9, 9, 2, 3))
USE(trunc_divide, OP(braze_trunc_divide, x[0], x[1]), WITHIN(-9, 9, 2, 3), POSITIVE(3))

static const mlx_dtype signed_dtypes[] = {MLX_INT8,    MLX_INT16,    MLX_INT32,   MLX_INT64,
                                          MLX_FLOAT16, MLX_BFLOAT16, MLX_FLOAT32, MLX_FLOAT64};

TEST(a_quotient_is_rounded_down_or_toward_zero) {
  FOR_EACH_ISA
    FOR_EACH(dtype, signed_dtypes) {
      mlx_array a = ARRAY(*dtype, "[7, -7, 7, -7, -6, -1, 127, -128]"),
                b = ARRAY(*dtype, "[2, 2, -2, -2, 3, 127, -128, 3]");
      EXPECT(OP(mlx_floor_divide, a, b), *dtype, "[3, -4, -4, 3, -2, -1, -1, -43]");
      EXPECT(OP(braze_trunc_divide, a, b), *dtype, "[3, -3, -3, 3, -2, 0, 0, -42]");
      Arrays both = OPS(mlx_divmod, a, b);
      EXPECT(both.at[0], *dtype, "[3, -4, -4, 3, -2, -1, -1, -43]");
      EXPECT(both.at[1], *dtype, "[1, 1, -1, -1, 0, 126, -1, 1]");
    }
}

TEST(integers_divide_by_zero_and_at_their_limits) {
  FOR_EACH_ISA {
    EXPECT_I32(OP(mlx_floor_divide, I32("[-5, 5, -2147483648, -2147483648]"), I32("[0, 0, -1, 2147483647]")),
               "[0, 0, -2147483648, -2]");
    EXPECT(OP(mlx_floor_divide, ARRAY(MLX_UINT32, "4294967295"), I32("-2")), MLX_INT64, "-2147483648");
    EXPECT(OP(mlx_floor_divide, ARRAY(MLX_UINT8, "255"), ARRAY(MLX_UINT8, "2")), MLX_UINT8, "127");
  }
}

/* The float nearest to 0.1 is a little more, so it goes into 1 only nine times, though the ratio rounds to 10. */
TEST(a_ratio_that_rounds_to_a_whole_number_does_not_raise_the_quotient) {
  FOR_EACH_ISA {
    EXPECT_F32(OP(mlx_floor_divide, F32("[1, -1, -1, -1e-30]"), F32("[0.1, -0.1, 0.1, 1e30]")), "[9, 9, -10, -1]");
    EXPECT(OP(mlx_floor_divide, ARRAY(MLX_FLOAT64, "1"), ARRAY(MLX_FLOAT64, "0.1")), MLX_FLOAT64, "9");
    EXPECT(OP(mlx_floor_divide, ARRAY(MLX_BFLOAT16, "1"), ARRAY(MLX_BFLOAT16, "0.1")), MLX_BFLOAT16, "9");
    EXPECT_F32(OP(mlx_floor_divide, F32("[inf, 1, -1, nan, 3e38]"), F32("[2, inf, 0, 1, 0.1]")),
               "[inf, 0, -inf, nan, inf]");
    mlx_array a = OP(mlx_arange, -500, 500, 1, MLX_FLOAT32), b = F32("0.1");
    Arrays both = OPS(mlx_divmod, a, b);
    EXPECT_CLOSE(ADD(MUL(both.at[0], b), both.at[1]), a, 1e-6);
  }
}

TEST(trunc_rounds_toward_zero) {
  EXPECT_SAME(OP(mlx_trunc, F32("[2.9, -2.9, -0.5, inf]")), F32("[2, -2, -0, inf]"));
  EXPECT_F32(OP(mlx_trunc, F32("nan")), "nan");
  EXPECT_I32(OP(mlx_trunc, I32("[-3, 3]")), "[-3, 3]");
  mlx_array result = NO_ARRAY;
  FAILS("trunc|complex64", mlx_trunc(&result, C64("0+1j"), test_stream));
}

/* ---- In files ---- */

FORMULA(halved, OP(mlx_floor_divide, x[0], I32("2")))

CHILD(write_floor_quotient) {
  OK(mlx_export_function("floor_quotient.mlxfn", closure(halved), VECTOR(I32("0")), false));
}

TEST(the_sample_of_floor_quotient_still_opens) {
  EXPECT_I32(CALL(imported(TEST_DATA "floor_quotient.mlxfn"), I32("-7")), "-4");
}

/* The sample is shapeless, and comes from a release in which argmax passed over a NaN, and integer division truncated.
 * It gives the rows' argmax, their argmin, their argmax as complex numbers, n / 2, and the remainder from divmod. */
TEST(a_file_keeps_the_meaning_that_its_ops_had) {
  mlx_array rows = F32("[[1, nan, 3, 0], [nan, 1, 5, 0], [-inf, nan, -inf, nan], [2, 2, nan, 2]]");
  Arrays got = apply(imported(TEST_DATA "truncating.mlxfn"), ARRAYS(rows, I32("[-7, 7, -1]")));
  EXPECT(got.at[0], MLX_UINT32, "[2, 0, 0, 0]");
  EXPECT(got.at[1], MLX_UINT32, "[3, 0, 0, 0]");
  EXPECT(got.at[2], MLX_UINT32, "[2, 0, 0, 0]");
  EXPECT_I32(got.at[3], "[-3, 3, 0]");
  EXPECT_I32(got.at[4], "[-1, 1, -1]");
}

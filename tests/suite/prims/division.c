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

/* ---- Against C's operators ---- */

/* Every magnitude is as likely as any other, and a third of the values lie next to a power of two. */
static uint64_t any_integer(void) {
  uint64_t bits =
      random_below(3) ? random_word() >> random_below(64) : (UINT64_C(1) << random_below(64)) + random_below(5) - 2;
  return random_below(2) ? bits : 0 - bits;
}

static __int128 wrapped(mlx_dtype dtype, __int128 value) {
  uint64_t bits = (uint64_t)value;
  return (__int128)creall(load_element(dtype, &bits, 0));
}

enum { ROWS = 300, COLUMNS = 75 };

/* The divisor of dividend `i`, where `b` has one for each dividend or one for each row. */
static __int128 divisor_of(Host b, size_t i) { return (__int128)creall(b.at[b.size == ROWS ? i / COLUMNS : i]); }

static void check_integer_division(Host a, Host b) {
  Host toward_zero = host_zeros(a.dtype, a.shape), down = host_zeros(a.dtype, a.shape),
       rest = host_zeros(a.dtype, a.shape);
  for (size_t i = 0; i < a.size; i++) {
    __int128 x = (__int128)creall(a.at[i]), y = divisor_of(b, i);
    if (y == 0) continue;
    __int128 lowered = x / y - (x % y != 0 && (x < 0) != (y < 0));
    toward_zero.at[i] = (long double)wrapped(a.dtype, x / y);
    down.at[i] = (long double)wrapped(a.dtype, lowered);
    rest.at[i] = (long double)(x - lowered * y);
  }
  FOR_EACH_ISA {
    EXPECT_SAME(OP(braze_trunc_divide, array_of(a), array_of(b)), array_of(toward_zero));
    EXPECT_SAME(OP(mlx_floor_divide, array_of(a), array_of(b)), array_of(down));
    EXPECT_SAME(OP(mlx_remainder, array_of(a), array_of(b)), array_of(rest));
  }
}

/* Half of the dividends are within 1 of a multiple of the divisor, where an estimate of the quotient goes wrong. */
TEST(integer_division_is_exact_at_every_magnitude) {
  static const int divisors_in_a_row[] = {1, COLUMNS};
  for (mlx_dtype dtype = MLX_UINT8; dtype <= MLX_INT64; dtype++)
    FOR_EACH(columns, divisors_in_a_row) {
      describe("%s with %d divisors in a row", dtypes[dtype].name, *columns);
      size_t mark = pool_mark();
      Host a = host_zeros(dtype, SHAPE(ROWS, COLUMNS)), b = host_zeros(dtype, SHAPE(ROWS, *columns));
      for (size_t i = 0; i < b.size; i++) b.at[i] = (long double)wrapped(dtype, any_integer());
      for (size_t i = 0; i < a.size; i++) {
        __int128 x = wrapped(dtype, any_integer()), y = divisor_of(b, i);
        a.at[i] = (long double)(i % 2 && y ? wrapped(dtype, x - x % y + random_below(3) - 1) : x);
      }
      check_integer_division(a, b);
      pool_release(mark);
    }
}

TEST(float_remainders_are_exact_at_every_ratio) {
  for (mlx_dtype dtype = MLX_FLOAT32; dtype <= MLX_FLOAT64; dtype++) {
    Host edges = host_parse(dtype, "[1, 1, 0, -0, 1, -1, 0.1, -3, 16777216, 9007199254740992, inf, -inf, nan]");
    edges.at[0] = highest_of(dtype);
    edges.at[1] = ulp_at(dtype, 0);
    Host a = host_zeros(dtype, SHAPE(9001)), b = host_zeros(dtype, a.shape), want = host_zeros(dtype, a.shape);
    int reach = ilogbl(highest_of(dtype)) + dtypes[dtype].precision;
    for (size_t i = 0; i < a.size; i++) {
      bool is_edge = i < edges.size * edges.size;
      long double y = creall(round_to(dtype, ldexpl(random_between(-1, 1), random_below(2 * reach) - reach)));
      long double ratio = ldexpl(random_between(-1, 1), random_below(dtypes[dtype].precision + 8) - 4);
      a.at[i] = is_edge ? edges.at[i / edges.size] : round_to(dtype, y * (i % 2 ? rintl(ratio) : ratio));
      b.at[i] = is_edge ? edges.at[i % edges.size] : y;
      double divisor = (double)creall(b.at[i]), rest = fmod((double)creall(a.at[i]), divisor);
      want.at[i] = round_to(dtype, rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest);
    }
    FOR_EACH_ISA
      EXPECT_SAME(OP(mlx_remainder, array_of(a), array_of(b)), array_of(want));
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

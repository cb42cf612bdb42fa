/* Element ops on all 14 dtypes, against C's own arithmetic. */
#include "support/functions.h"

/* ---- Promotion ---- */

#define B MLX_BOOL
#define U8 MLX_UINT8
#define U16 MLX_UINT16
#define U32 MLX_UINT32
#define U64 MLX_UINT64
#define S8 MLX_INT8
#define S16 MLX_INT16
#define S32 MLX_INT32
#define S64 MLX_INT64
#define H MLX_FLOAT16
#define F MLX_FLOAT32
#define D MLX_FLOAT64
#define BF MLX_BFLOAT16
#define C MLX_COMPLEX64

/* clang-format off */
static const mlx_dtype promoted[DTYPE_COUNT][DTYPE_COUNT] = {
    {B,   U8,  U16, U32, U64, S8,  S16, S32, S64, H, F, D, BF, C},
    {U8,  U8,  U16, U32, U64, S16, S16, S32, S64, H, F, D, BF, C},
    {U16, U16, U16, U32, U64, S32, S32, S32, S64, H, F, D, BF, C},
    {U32, U32, U32, U32, U64, S64, S64, S64, S64, H, F, D, BF, C},
    {U64, U64, U64, U64, U64, F,   F,   F,   F,   H, F, D, BF, C},
    {S8,  S16, S32, S64, F,   S8,  S16, S32, S64, H, F, D, BF, C},
    {S16, S16, S32, S64, F,   S16, S16, S32, S64, H, F, D, BF, C},
    {S32, S32, S32, S64, F,   S32, S32, S32, S64, H, F, D, BF, C},
    {S64, S64, S64, S64, F,   S64, S64, S64, S64, H, F, D, BF, C},
    {H,   H,   H,   H,   H,   H,   H,   H,   H,   H, F, D, F,  C},
    {F,   F,   F,   F,   F,   F,   F,   F,   F,   F, F, D, F,  C},
    {D,   D,   D,   D,   D,   D,   D,   D,   D,   D, D, D, D,  C},
    {BF,  BF,  BF,  BF,  BF,  BF,  BF,  BF,  BF,  F, F, D, BF, C},
    {C,   C,   C,   C,   C,   C,   C,   C,   C,   C, C, C, C,  C},
};
/* clang-format on */

TEST(dtypes_promote_as_the_contract_says) {
  FOR_EACH_DTYPE(a)
    FOR_EACH_DTYPE(b) {
      describe("%s with %s", dtypes[a].name, dtypes[b].name);
      mlx_array x = ARRAY(a, "[1, 0]"), y = ARRAY(b, "1");
      EXPECT(ADD(x, y), promoted[a][b], "[2, 1]");
      EXPECT(DIV(x, y), float_dtype_for(promoted[a][b]), "[1, 0]");
      EXPECT(OP(mlx_where, BOOLS("[0, 1]"), x, y), promoted[a][b], "[1, 0]");
      EXPECT(OP(mlx_concatenate, VECTOR(x, y)), promoted[a][b], "[1, 0, 1]");
      EXPECT_BOOLS(OP(mlx_less, x, y), "[0, 1]");
    }
}

/* ---- The references ---- */

/* What an op gives for each kind of dtype. A null function means that the case is not covered here. */
typedef struct {
  const char *name;
  UnaryOp unary;
  BinaryOp binary;
  enum { SAME_DTYPE, GIVES_BOOL, GIVES_FLOAT } result;
  bool skip_bool;
  Integer (*on_integers)(Integer a, Integer b);
  double (*on_reals)(double a, double b);
  Number (*on_complex)(Number a, Number b);
} Element;

#define ON_INTEGERS(name, expression) \
  static Integer name##_integers(Integer a, Integer b) { return expression; }
#define ON_REALS(name, expression) \
  static double name##_reals(double a, double b) { return expression; }
#define ON_COMPLEX(name, expression) \
  static Number name##_complex(Number a, Number b) { return expression; }
#define ON_ORDERED(name, expression) \
  ON_INTEGERS(name, expression)      \
  ON_REALS(name, expression)
#define ON_ALL(name, expression) \
  ON_ORDERED(name, expression)   \
  ON_COMPLEX(name, expression)

static Integer wrapping_power(Integer base, Integer exponent) {
  if (exponent < 0) return base == 1 || base == -1 ? (exponent % 2 ? base : 1) : 0;
  uint64_t result = 1;
  for (uint64_t factor = base; exponent > 0; exponent /= 2, factor *= factor)
    if (exponent % 2) result *= factor;
  return result;
}

/* Moves a truncated remainder to the divisor's side of zero. */
#define WITH_SIGN_OF(b, remainder) \
  ((remainder) != 0 && ((remainder) < 0) != ((b) < 0) ? (remainder) + (b) : (remainder))

/* clang-format off */
ON_ALL(add, a + b)
ON_ALL(subtract, a - b)
ON_INTEGERS(multiply, (uint64_t)a * (uint64_t)b) ON_REALS(multiply, a * b) ON_COMPLEX(multiply, a * b)
ON_REALS(divide, a / b) ON_COMPLEX(divide, a / b)
ON_INTEGERS(floor_divide, b ? a / b - (a % b != 0 && (a < 0) != (b < 0)) : 0)
ON_INTEGERS(remainder, b ? WITH_SIGN_OF(b, a % b) : 0) ON_REALS(remainder, WITH_SIGN_OF(b, fmod(a, b)))
ON_INTEGERS(power, wrapping_power(a, b))
ON_ALL(maximum, larger(a, b))
ON_ALL(minimum, smaller(a, b))
ON_ALL(equal, a == b)
ON_ALL(not_equal, a != b)
ON_ALL(less, precedes(a, b))
ON_ALL(less_equal, precedes(a, b) || a == b)
ON_ALL(greater, precedes(b, a))
ON_ALL(greater_equal, precedes(b, a) || a == b)
ON_ALL(logical_and, a != 0 && b != 0)
ON_ALL(logical_or, a != 0 || b != 0)
ON_INTEGERS(bitwise_and, a & b)
ON_INTEGERS(bitwise_or, a | b)
ON_INTEGERS(bitwise_xor, a ^ b)

ON_ALL(negative, -a)
ON_ORDERED(abs, a < 0 ? -a : a)
ON_ORDERED(sign, (a > 0) - (a < 0)) ON_COMPLEX(sign, a == 0 ? 0 : a / cabsl(a))
ON_INTEGERS(square, (uint64_t)a * (uint64_t)a) ON_REALS(square, a * a) ON_COMPLEX(square, a * a)
ON_REALS(reciprocal, 1 / a) ON_COMPLEX(reciprocal, 1 / a)
ON_INTEGERS(floor, a) ON_REALS(floor, floor(a))
ON_INTEGERS(ceil, a) ON_REALS(ceil, ceil(a))
ON_INTEGERS(round, a) ON_REALS(round, rint(a)) ON_COMPLEX(round, make_complex(rint(creall(a)), rint(cimagl(a))))
ON_ORDERED(conjugate, a) ON_COMPLEX(conjugate, conjl(a))
ON_ORDERED(real, a)
ON_ORDERED(imag, 0)
ON_ALL(copy, a)
ON_ALL(stop_gradient, a)
ON_ALL(zeros_like, 0)
ON_ALL(ones_like, 1)
ON_ALL(logical_not, a == 0)
ON_INTEGERS(bitwise_invert, ~a)
ON_ORDERED(isnan, isnan((double)a) != 0)
ON_ORDERED(isinf, isinf((double)a) != 0)
ON_ORDERED(isfinite, isfinite((double)a) != 0)
ON_ORDERED(isposinf, (double)a == INFINITY)
ON_ORDERED(isneginf, (double)a == -INFINITY)
/* clang-format on */

#define INTEGERS(op) .name = #op, .on_integers = op##_integers
#define ORDERED(op) INTEGERS(op), .on_reals = op##_reals
#define ALL(op) ORDERED(op), .on_complex = op##_complex
#define INEXACT(op) .name = #op, .on_reals = op##_reals, .on_complex = op##_complex, .result = GIVES_FLOAT

static int round_to_whole(mlx_array *res, mlx_array x, mlx_stream stream) { return mlx_round(res, x, 0, stream); }

static const Element elements[] = {
    {ALL(add), .binary = mlx_add},
    {ALL(subtract), .binary = mlx_subtract},
    {ALL(multiply), .binary = mlx_multiply},
    {INEXACT(divide), .binary = mlx_divide},
    {INTEGERS(floor_divide), .binary = mlx_floor_divide},
    {ORDERED(remainder), .binary = mlx_remainder},
    {INTEGERS(power), .binary = mlx_power},
    {ALL(maximum), .binary = mlx_maximum},
    {ALL(minimum), .binary = mlx_minimum},
    {ALL(equal), .binary = mlx_equal, .result = GIVES_BOOL},
    {ALL(not_equal), .binary = mlx_not_equal, .result = GIVES_BOOL},
    {ALL(less), .binary = mlx_less, .result = GIVES_BOOL},
    {ALL(less_equal), .binary = mlx_less_equal, .result = GIVES_BOOL},
    {ALL(greater), .binary = mlx_greater, .result = GIVES_BOOL},
    {ALL(greater_equal), .binary = mlx_greater_equal, .result = GIVES_BOOL},
    {ALL(logical_and), .binary = mlx_logical_and, .result = GIVES_BOOL},
    {ALL(logical_or), .binary = mlx_logical_or, .result = GIVES_BOOL},
    {INTEGERS(bitwise_and), .binary = mlx_bitwise_and},
    {INTEGERS(bitwise_or), .binary = mlx_bitwise_or},
    {INTEGERS(bitwise_xor), .binary = mlx_bitwise_xor},

    {ALL(negative), .unary = mlx_negative, .skip_bool = true},
    {ORDERED(abs), .unary = mlx_abs},
    {ALL(sign), .unary = mlx_sign},
    {ALL(square), .unary = mlx_square},
    {INEXACT(reciprocal), .unary = mlx_reciprocal},
    {ORDERED(floor), .unary = mlx_floor},
    {ORDERED(ceil), .unary = mlx_ceil},
    {ALL(round), .unary = round_to_whole},
    {ALL(conjugate), .unary = mlx_conjugate},
    {ORDERED(real), .unary = mlx_real},
    {ORDERED(imag), .unary = mlx_imag},
    {ALL(copy), .unary = mlx_copy},
    {ALL(stop_gradient), .unary = mlx_stop_gradient},
    {ALL(zeros_like), .unary = mlx_zeros_like},
    {ALL(ones_like), .unary = mlx_ones_like},
    {ALL(logical_not), .unary = mlx_logical_not, .result = GIVES_BOOL},
    {INTEGERS(bitwise_invert), .unary = mlx_bitwise_invert, .skip_bool = true},
    {ORDERED(isnan), .unary = mlx_isnan, .result = GIVES_BOOL},
    {ORDERED(isinf), .unary = mlx_isinf, .result = GIVES_BOOL},
    {ORDERED(isfinite), .unary = mlx_isfinite, .result = GIVES_BOOL},
    {ORDERED(isposinf), .unary = mlx_isposinf, .result = GIVES_BOOL},
    {ORDERED(isneginf), .unary = mlx_isneginf, .result = GIVES_BOOL},
};

/* ---- Checking every op on every pair of awkward values ---- */

static Host awkward_values(mlx_dtype dtype) {
  if (dtype == MLX_COMPLEX64)
    return host_parse(dtype, "[1, 0+1j, -2.5+0.5j, 3-4j, 3+4j, -1-1j, 0.1+7j, 100-0.3j, 0+0.25j]");
  bool is_real = is_inexact(dtype);
  Host values =
      host_parse(dtype, is_real ? "[0, 0, 0, 0, -0, 1, -1, 0.5, 1.5, -2.5, 0.1, 7, -100.3, 3001, inf, -inf, nan]"
                                : "[0, 0, 0, 0, 1, -1, 2, -2, 3, 7, -7, 100, -100, 30001, -1234567891]");
  values.at[0] = lowest_of(dtype);
  values.at[1] = highest_of(dtype);
  values.at[2] = is_real ? ulp_at(dtype, 0) : highest_of(dtype) - 1;
  return values;
}

/* Reduced modulo 2^64 first, since a Number holds no more. */
static Number from_integer(Integer value) { return (int64_t)(uint64_t)value; }

static Number reference(const Element *element, mlx_dtype dtype, Number a, Number b) {
  a = round_to(dtype, a);
  b = round_to(dtype, b);
  if (dtype == MLX_COMPLEX64) return element->on_complex(a, b);
  if (is_inexact(dtype)) return element->on_reals(creall(a), creall(b));
  return from_integer(element->on_integers((Integer)creall(a), (Integer)creall(b)));
}

static bool covers(const Element *element, mlx_dtype dtype) {
  if (dtype == MLX_BOOL && element->skip_bool) return false;
  return dtype == MLX_COMPLEX64 ? !!element->on_complex
         : is_inexact(dtype)    ? !!element->on_reals
                                : !!element->on_integers;
}

static void check_element(const Element *element, mlx_dtype dtype) {
  mlx_dtype working = element->result == GIVES_FLOAT ? float_dtype_for(dtype) : dtype;
  if (!covers(element, working)) return;
  Host values = awkward_values(dtype);
  int n = (int)values.size;
  Host a = host_zeros(dtype, SHAPE(n, n)), b = host_zeros(dtype, a.shape);
  Host want = host_zeros(element->result == GIVES_BOOL ? MLX_BOOL : working, a.shape);
  for (size_t i = 0; i < want.size; i++) {
    a.at[i] = values.at[i / n];
    b.at[i] = values.at[i % n];
    want.at[i] = reference(element, working, a.at[i], b.at[i]);
  }
  double tolerance = want.dtype == MLX_COMPLEX64 ? 3 * FLT_EPSILON : 0;
  FOR_EACH_ISA
    FOR_EACH_LAYOUT(layout) {
      describe("%s of %s in layout %d", element->name, dtypes[dtype].name, layout);
      mlx_array x = array_in_layout(a, layout), y = array_of(layout == DENSE ? b : values);
      EXPECT_HOST(element->unary ? OP(element->unary, x) : OP(element->binary, x, y), want, tolerance);
    }
}

static void check_elements_of_kind(Kind kind) {
  FOR_EACH(element, elements)
    FOR_EACH_DTYPE(dtype) {
      size_t mark = pool_mark();
      if (dtypes[dtype].kind == kind) check_element(element, dtype);
      pool_release(mark);
    }
}

TEST(ops_on_bools) { check_elements_of_kind(BOOLEAN); }
TEST(ops_on_unsigned_integers) { check_elements_of_kind(UNSIGNED); }
TEST(ops_on_signed_integers) { check_elements_of_kind(SIGNED); }
TEST(ops_on_reals) { check_elements_of_kind(REAL); }
TEST(ops_on_complex_numbers) { check_elements_of_kind(COMPLEX); }

TEST(shifts_by_every_count) {
  for (mlx_dtype dtype = MLX_UINT8; dtype <= MLX_INT64; dtype++) {
    Host values = awkward_values(dtype);
    int bits = 8 * (int)dtypes[dtype].size, n = (int)values.size;
    Host left = host_zeros(dtype, SHAPE(bits, n)), right = host_zeros(dtype, left.shape);
    for (size_t i = 0; i < left.size; i++) {
      Integer value = (Integer)creall(values.at[i % n]);
      left.at[i] = (uint64_t)value << (i / n);
      right.at[i] = from_integer(value >> (i / n));
    }
    FOR_EACH_ISA {
      EXPECT_HOST(OP(mlx_left_shift, array_of(values), counting(dtype, SHAPE(bits, 1))), left, 0);
      EXPECT_HOST(OP(mlx_right_shift, array_of(values), counting(dtype, SHAPE(bits, 1))), right, 0);
    }
  }
}

/* A float outside an integer's range converts as the processor sees fit. */
static bool cast_is_defined(mlx_dtype from, mlx_dtype to, long double x) {
  if (!is_inexact(from) || is_inexact(to) || to == MLX_BOOL) return true;
  return x >= lowest_of(to) && x <= highest_of(to);
}

TEST(casts_between_all_dtypes) {
  FOR_EACH_DTYPE(from)
    FOR_EACH_DTYPE(to) {
      describe("%s to %s", dtypes[from].name, dtypes[to].name);
      Host samples[] = {awkward_values(from), host_random(from, SHAPE(101), -70000, 70000),
                        host_random(from, SHAPE(37), 0, fminl(highest_of(from), 0x1p64))};
      FOR_EACH(values, samples) {
        for (size_t i = 0; i < values->size; i++)
          if (!cast_is_defined(from, to, creall(values->at[i]))) values->at[i] = 0;
        Host want = *values;
        want.dtype = to;
        FOR_EACH_ISA
          EXPECT_HOST(OP(mlx_astype, array_of(*values), to), want, 0);
      }
    }
}

TEST(every_length_covers_the_last_element_and_no_more) {
  FOR_EACH_DTYPE(dtype)
    for (int n = 0; n <= 70; n++) {
      describe("%d of %s", n, dtypes[dtype].name);
      Host x = host_random(dtype, SHAPE(n), -9, 9), want = host_zeros(dtype, x.shape);
      for (int i = 0; i < n; i++) want.at[i] = x.at[i] + 1;
      FOR_EACH_ISA
        EXPECT_HOST(plus(array_of(x), 1), want, 0);
    }
}

TEST(operands_broadcast) {
  const Shape pairs[][2] = {
      {SCALAR, SHAPE(3)},
      {SHAPE(4, 1), SHAPE(9)},
      {SHAPE(2, 1, 17), SHAPE(3, 1)},
      {SHAPE(0, 3), SHAPE(1, 3)},
      {SHAPE(1), SHAPE(2, 0)},
      {SHAPE(2, 1, 3, 1, 2, 1, 2), SHAPE(2, 1, 3, 1, 2, 1)},
      {SHAPE(700, 1), SHAPE(1, 131)},
  };
  FOR_EACH(pair, pairs) {
    Host a = host_random(MLX_INT32, (*pair)[0], -999, 999), b = host_random(MLX_INT32, (*pair)[1], -999, 999);
    Shape shape;
    assert_true(broadcast_shapes(a.shape, b.shape, &shape));
    Host want = host_zeros(MLX_INT32, shape);
    for (size_t i = 0; i < want.size; i++)
      want.at[i] = a.at[offset_of(a.shape, position_of(shape, i))] - b.at[offset_of(b.shape, position_of(shape, i))];
    FOR_EACH_ISA
      FOR_EACH_LAYOUT(layout) EXPECT_HOST(SUB(array_in_layout(a, layout), array_of(b)), want, 0);
  }
}

/* ---- Particular rules ---- */

TEST(floor_divide_and_divmod_round_down) {
  FOR_EACH(dtype, real_dtypes)
    EXPECT(OP(mlx_floor_divide, ARRAY(*dtype, "[7, -7, 7.5, 1]"), ARRAY(*dtype, "[2, 2, -2, 0]")), *dtype,
           "[3, -4, -4, inf]");
  const mlx_dtype both_kinds[] = {MLX_INT8, MLX_INT64, MLX_FLOAT32};
  FOR_EACH(dtype, both_kinds) {
    Arrays result = OPS(mlx_divmod, ARRAY(*dtype, "[7, -7, 7]"), ARRAY(*dtype, "[2, 2, -2]"));
    EXPECT(result.at[0], *dtype, "[3, -4, -4]");
    EXPECT(result.at[1], *dtype, "[1, 1, -1]");
  }
  EXPECT_I32(OP(mlx_stack, GET(mlx_vector_array, mlx_divmod, I32("5"), I32("0"), test_stream)), "[0, 0]");
}

TEST(zeros_keep_their_sign) {
  FOR_EACH(dtype, real_dtypes)
    FOR_EACH_ISA {
      mlx_array zeros = ARRAY(*dtype, "[0, -0]");
      EXPECT_SAME(OP(mlx_negative, zeros), ARRAY(*dtype, "[-0, 0]"));
      EXPECT_SAME(OP(mlx_abs, zeros), ARRAY(*dtype, "[0, 0]"));
      EXPECT_SAME(plus(zeros, 0), ARRAY(*dtype, "[0, 0]"));
      EXPECT_SAME(OP(mlx_ceil, ARRAY(*dtype, "-0.5")), ARRAY(*dtype, "-0"));
    }
}

TEST(fusion_neither_contracts_nor_skips_a_rounding) {
  FOR_EACH(dtype, real_dtypes)
    FOR_EACH_ISA {
      double epsilon = epsilon_of(*dtype);
      mlx_array above = scalar(*dtype, 1 + epsilon), below = scalar(*dtype, 1 - epsilon);
      EXPECT(plus(MUL(above, below), -1), *dtype, "0");
    }
}

TEST(round_takes_decimals) {
  EXPECT_F32(OP(mlx_round, F32("[1.25, 1.35, 2.5]"), 1), "[1.2, 1.4, 2.5]");
  EXPECT_I32(OP(mlx_round, I32("[15, 25, -15, 14]"), -1), "[20, 20, -20, 10]");
  EXPECT(OP(mlx_round, C64("1.26-0.34j"), 1), MLX_COMPLEX64, "1.3-0.3j");
}

TEST(clip_takes_either_bound) {
  EXPECT_I32(OP(mlx_clip, I32("[1, 5, 9]"), I32("2"), I32("[7, 4, 7]")), "[2, 4, 7]");
  EXPECT_F32(OP(mlx_clip, I32("[1, 5]"), F32("1.5"), NO_ARRAY), "[1.5, 5]");
  EXPECT_F32(OP(mlx_clip, F32("[nan, 5]"), NO_ARRAY, F32("2")), "[nan, 2]");
}

TEST(where_broadcasts_and_takes_any_condition) {
  EXPECT_F32(OP(mlx_where, F32("[[0], [nan]]"), F32("[1, 2]"), F32("inf")), "[[inf, inf], [1, 2]]");
}

TEST(nan_to_num_replaces_what_is_not_finite) {
  mlx_optional_float absent = {0}, seven = {7, true};
  EXPECT_F32(OP(mlx_nan_to_num, F32("[nan, inf, -inf, 1]"), 2, seven, (mlx_optional_float){-8, true}), "[2, 7, -8, 1]");
  EXPECT(OP(mlx_nan_to_num, ARRAY(MLX_FLOAT16, "[inf, -inf]"), 0, absent, absent), MLX_FLOAT16, "[65504, -65504]");
  EXPECT_I32(OP(mlx_nan_to_num, I32("3"), 0, seven, seven), "3");
  EXPECT(OP(mlx_nan_to_num, C64("nan+infj"), 2, seven, seven), MLX_COMPLEX64, "2+7j");
  FOR_EACH(dtype, real_dtypes)
    EXPECT_SAME(OP(mlx_nan_to_num, ARRAY(*dtype, "inf"), 0, absent, absent), scalar(*dtype, highest_of(*dtype)));
}

TEST(closeness_and_equality) {
  mlx_array a = F32("[1, 100, inf, inf, nan, 0]"), b = F32("[1.2, 109, inf, -inf, nan, 0.01]");
  EXPECT_BOOLS(OP(mlx_isclose, a, b, 0.1, 0, false), "[0, 1, 1, 0, 0, 0]");
  EXPECT_BOOLS(OP(mlx_isclose, a, b, 0, 0.5, true), "[1, 0, 1, 0, 1, 1]");
  EXPECT_BOOLS(OP(mlx_allclose, a, a, 0, 0, true), "1");
  EXPECT_BOOLS(OP(mlx_allclose, a, a, 1, 1, false), "0");
  EXPECT_BOOLS(OP(mlx_array_equal, a, a, true), "1");
  EXPECT_BOOLS(OP(mlx_array_equal, a, a, false), "0");
  EXPECT_BOOLS(OP(mlx_array_equal, I32("[1, 2]"), F32("[1, 2]"), false), "1");
  EXPECT_BOOLS(OP(mlx_array_equal, I32("[1, 1]"), I32("[1]"), false), "0");
}

TEST(complex_numbers_divide_by_zero_and_infinity_as_in_c) {
  mlx_array quotients = OP(mlx_divide, C64("1-2j"), F32("[0, inf, 2]"));
  EXPECT_F32(OP(mlx_real, quotients), "[inf, 0, 0.5]");
  EXPECT_F32(OP(mlx_abs, OP(mlx_imag, quotients)), "[inf, 0, 1]");
}

TEST(parts_of_complex_numbers_are_float32) {
  mlx_array z = C64("[3-4j, 3e30+4e30j, 0]");
  EXPECT_F32(OP(mlx_real, z), "[3, 3e30, 0]");
  EXPECT_F32(OP(mlx_imag, z), "[-4, 4e30, 0]");
  EXPECT_NEAR(OP(mlx_abs, z), MLX_FLOAT32, "[5, 5e30, 0]", 2e-7);
  EXPECT_BOOLS(OP(mlx_isnan, C64("[1+nanj, nan, 1+infj]")), "[1, 1, 0]");
}

TEST(bitwise_ops_on_bools) {
  EXPECT_BOOLS(OP(mlx_bitwise_invert, BOOLS("[1, 0]")), "[0, 1]");
  EXPECT(OP(mlx_left_shift, BOOLS("1"), BOOLS("1")), MLX_UINT8, "2");
}

TEST(angles_convert) {
  EXPECT_NEAR(OP(mlx_degrees, I32("[1, -2]")), MLX_FLOAT32, "[57.29577951, -114.591559]", 2e-7);
  EXPECT_NEAR(OP(mlx_radians, ARRAY(MLX_FLOAT64, "180")), MLX_FLOAT64, "3.14159265358979324", 3e-16);
}

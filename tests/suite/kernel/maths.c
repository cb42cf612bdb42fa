/* The maths functions against libm's long double versions, in units in the last place (ULPs).
 * BRAZE_TEST_ULPS=1 takes 32 times the samples and prints the largest errors found. */
#include "braze/ops.h"
#include "support/functions.h"

static long double exact_rsqrt(long double x) { return 1 / sqrtl(x); }

static long double exact_sigmoid(long double x) { return x < 0 ? expl(x) / (1 + expl(x)) : 1 / (1 + expl(-x)); }

/* Newton's method from Winitzki's approximation. In the tails erfc keeps the digits that erf loses. */
static long double exact_erfinv(long double x) {
  long double p = fabsl(x);
  if (!(p < 1)) return p == 1 ? x * INFINITY : NAN;
  double logarithm = log1p(-p) + log1p(p), middle = 2 / (M_PI * 0.147) + logarithm / 2;
  long double y = p < 0.1 ? p : sqrt(sqrt(middle * middle - logarithm / 0.147) - middle);
  for (int step = 0; step < 6; step++) y -= (p < 0.5 ? erfl(y) - p : 1 - p - erfcl(y)) * expl(y * y) * sqrtl(M_PIl) / 2;
  return copysignl(y, x);
}

static long double exact_logaddexp(long double a, long double b) {
  if (isnan(a) || isnan(b)) return NAN;
  return a == b ? a + M_LN2l : fmaxl(a, b) + log1pl(expl(-fabsl(a - b)));
}

/* Below 0 lgamma has roots, near which only its absolute error is small. */
static int lgamma_of_magnitude(mlx_array *result, mlx_array x, mlx_stream stream) {
  return braze_lgamma(result, OP(mlx_abs, x), stream);
}

static long double exact_lgamma_of_magnitude(long double x) { return lgammal(fabsl(x)); }

typedef struct {
  const char *name;
  UnaryOp op;
  long double (*exact)(long double);
  double low, high; /* The range that gets extra samples. */
  double float32_ulps, float64_ulps;
} Function;

static const Function functions[] = {
    {"exp", mlx_exp, expl, -105, 90, 3, 1},
    {"expm1", mlx_expm1, expm1l, -20, 90, 1, 1},
    {"log", mlx_log, logl, 0, 4, 3, 1},
    {"log2", mlx_log2, log2l, 0, 4, 1, 1},
    {"log10", mlx_log10, log10l, 0, 4, 1, 1},
    {"log1p", mlx_log1p, log1pl, -1, 3, 1, 1},
    {"sqrt", mlx_sqrt, sqrtl, 0, 4, 0.501, 0.501},
    {"rsqrt", mlx_rsqrt, exact_rsqrt, 0, 4, 3, 2},
    {"sin", mlx_sin, sinl, -200, 200, 1, 1},
    {"cos", mlx_cos, cosl, -200, 200, 1, 1},
    {"tan", mlx_tan, tanl, -200, 200, 1, 1},
    {"arcsin", mlx_arcsin, asinl, -1, 1, 1, 1},
    {"arccos", mlx_arccos, acosl, -1, 1, 1, 1},
    {"arctan", mlx_arctan, atanl, -10, 10, 1, 1},
    {"sinh", mlx_sinh, sinhl, -90, 90, 1, 1},
    {"cosh", mlx_cosh, coshl, -90, 90, 1, 1},
    {"tanh", mlx_tanh, tanhl, -10, 10, 3, 1},
    {"arcsinh", mlx_arcsinh, asinhl, -10, 10, 1, 1},
    {"arccosh", mlx_arccosh, acoshl, 1, 10, 1, 1},
    {"arctanh", mlx_arctanh, atanhl, -1, 1, 1, 1},
    {"erf", mlx_erf, erfl, -4.5, 4.5, 3, 1},
    {"erfc", braze_erfc, erfcl, -6, 28, 1.3, 1.3},
    {"erfinv", mlx_erfinv, exact_erfinv, -1, 1, 3, 1.5},
    {"lgamma", lgamma_of_magnitude, exact_lgamma_of_magnitude, 0, 8, 1, 1},
    {"sigmoid", mlx_sigmoid, exact_sigmoid, -105, 20, 3, 3},
};

static bool is_thorough(void) {
  const char *setting = getenv("BRAZE_TEST_ULPS");
  return setting && strcmp(setting, "1") == 0;
}

static Host special_values(mlx_dtype dtype) {
  Host values =
      host_parse(dtype, "[0, 0, 0, 0, 0, -0, 1, -1, 2, -2, 0.5, 3, -3, inf, -inf, nan, 88.7, 89.4, -89.4, 709.7, "
                        "710.4, -710.4, -745, 0.223453641, 1.5707963267948966, 3.141592653589793]");
  values.at[0] = highest_of(dtype);
  values.at[1] = lowest_of(dtype);
  values.at[2] = ulp_at(dtype, 0);
  values.at[3] = -ulp_at(dtype, 0);
  return values;
}

/* Random bit patterns reach every binade, subnormals and NaNs included. */
static Number any_value(mlx_dtype dtype) {
  void *bits = pool_alloc(1, sizeof(uint64_t));
  memcpy(bits, &(uint64_t){random_word()}, sizeof(uint64_t));
  Number value = load_element(dtype, bits, 0);
  pool_release(pool_mark() - 1);
  return value;
}

/* Near 0, 1 and -1, where a careless formula cancels. */
static Number delicate_value(mlx_dtype dtype) {
  double distance = ldexp(random_between(-1, 1), -random_below(dtypes[dtype].precision));
  return round_to(dtype, random_below(3) - 1 + distance);
}

static Host samples(mlx_dtype dtype, double low, double high) {
  int count = (dtype == MLX_FLOAT32 ? 30001 : dtype == MLX_FLOAT64 ? 12001 : 3001) * (is_thorough() ? 32 : 1);
  Host x = host_random(dtype, SHAPE(count), low, high), specials = special_values(dtype);
  for (size_t i = 0; i + 1 < x.size; i += 3) {
    x.at[i] = any_value(dtype);
    x.at[i + 1] = delicate_value(dtype);
  }
  memcpy(x.at, specials.at, specials.size * sizeof(Number));
  return x;
}

static double error_in_ulps(mlx_dtype dtype, long double got, long double exact) {
  if (isnan(got) || isnan(exact)) return isnan(got) && isnan(exact) ? 0 : INFINITY;
  if (got == 0 && exact == 0) return !signbit(got) == !signbit(exact) ? 0 : INFINITY;
  /* Infinity counts as the value after the largest finite one. */
  long double top = highest_of(dtype), beyond = top + ulp_at(dtype, top);
  if (isinf(exact)) return got == exact ? 0 : INFINITY;
  got = fminl(fmaxl(got, -beyond), beyond);
  exact = fminl(fmaxl(exact, -beyond), beyond);
  return fabsl(got - exact) / ulp_at(dtype, fminl(fabsl(exact), top));
}

typedef struct {
  double ulps;
  size_t at;
} Worst;

static Worst worst_error(Host got, const long double *exact) {
  Worst worst = {0, 0};
  for (size_t i = 0; i < got.size; i++) {
    double ulps = error_in_ulps(got.dtype, creall(got.at[i]), exact[i]);
    if (ulps > worst.ulps) worst = (Worst){ulps, i};
  }
  return worst;
}

static void check_accuracy(const char *name, mlx_array result, Host x, const long double *exact, double max_ulps) {
  Host got = host_of(result);
  Worst worst = worst_error(got, exact);
  if (is_thorough()) printf("%-8s %-8s %.3f ULPs\n", name, dtypes[x.dtype].name, worst.ulps);
  describe("%s of %s %.17Lg gives %.17Lg for %.17Lg", name, dtypes[x.dtype].name, creall(x.at[worst.at]),
           creall(got.at[worst.at]), exact[worst.at]);
  CHECK_EQUAL(got.dtype, x.dtype);
  CHECK_RANGE(worst.ulps, 0, max_ulps);
  describe("%s", name);
}

static void check_function(const Function *f, mlx_dtype dtype) {
  Host x = samples(dtype, f->low, f->high);
  long double *exact = pool_alloc(x.size, sizeof *exact);
  for (size_t i = 0; i < x.size; i++) exact[i] = f->exact(creall(x.at[i]));
  mlx_array input = array_of(x), result = OP(f->op, input);
  double max_ulps = dtype == MLX_FLOAT32 ? f->float32_ulps : dtype == MLX_FLOAT64 ? f->float64_ulps : 0.501;
  check_accuracy(f->name, result, x, exact, max_ulps);
  FOR_EACH_ISA
    EXPECT_SAME(OP(f->op, input), result);
}

static void check_functions(mlx_dtype dtype) {
  FOR_EACH(f, functions) {
    size_t mark = pool_mark();
    check_function(f, dtype);
    pool_release(mark);
  }
}

TEST(float32_functions_match_libm) { check_functions(MLX_FLOAT32); }
TEST(float64_functions_match_libm) { check_functions(MLX_FLOAT64); }
TEST(float16_functions_match_libm) { check_functions(MLX_FLOAT16); }
TEST(bfloat16_functions_match_libm) { check_functions(MLX_BFLOAT16); }

static void check_binary(const char *name, BinaryOp op, long double (*function)(long double, long double),
                         mlx_dtype dtype) {
  Host a = samples(dtype, -2, 20), b = samples(dtype, -20, 20), specials = special_values(dtype);
  for (size_t i = 0; i < specials.size * specials.size; i++) {
    a.at[i] = specials.at[i / specials.size];
    b.at[i] = specials.at[i % specials.size];
  }
  long double *exact = pool_alloc(a.size, sizeof *exact);
  for (size_t i = 0; i < a.size; i++) exact[i] = function(creall(a.at[i]), creall(b.at[i]));
  mlx_array x = array_of(a), y = array_of(b), result = OP(op, x, y);
  check_accuracy(name, result, a, exact, 1);
  FOR_EACH_ISA
    EXPECT_SAME(OP(op, x, y), result);
}

TEST(binary_functions_match_libm) {
  FOR_EACH(dtype, real_dtypes) {
    check_binary("power", mlx_power, powl, *dtype);
    check_binary("arctan2", mlx_arctan2, atan2l, *dtype);
  }
}

TEST(the_modulus_of_a_complex_number_matches_libm) {
  Host re = samples(MLX_FLOAT32, -2, 2), im = samples(MLX_FLOAT32, -2, 2), z = host_zeros(MLX_COMPLEX64, re.shape);
  Host specials = special_values(MLX_FLOAT32);
  long double *exact = pool_alloc(z.size, sizeof *exact);
  for (size_t i = 0; i < z.size; i++) {
    bool is_special = i < specials.size * specials.size;
    re.at[i] = is_special ? specials.at[i / specials.size] : re.at[i];
    z.at[i] = __builtin_complex(creall(re.at[i]), creall(is_special ? specials.at[i % specials.size] : im.at[i]));
    exact[i] = hypotl(creall(z.at[i]), cimagl(z.at[i]));
  }
  FOR_EACH_ISA
    check_accuracy("abs", OP(mlx_abs, array_of(z)), re, exact, 0.501);
}

/* Next to a multiple of pi / 2, all but the last digits of an angle cancel. */
TEST(angles_near_right_angles_keep_their_digits) {
  for (mlx_dtype dtype = MLX_FLOAT32; dtype <= MLX_FLOAT64; dtype++) {
    Host x = host_zeros(dtype, SHAPE(4001));
    long double *exact = pool_alloc(x.size, sizeof *exact);
    for (size_t i = 0; i < x.size; i++) x.at[i] = round_to(dtype, rintl(exp2l(random_between(0, 44))) * M_PI_2l);
    FOR_EACH(f, functions) {
      if (f->op != mlx_sin && f->op != mlx_cos && f->op != mlx_tan) continue;
      for (size_t i = 0; i < x.size; i++) exact[i] = f->exact(creall(x.at[i]));
      check_accuracy(f->name, OP(f->op, array_of(x)), x, exact, 1);
    }
  }
}

/* The exponent magnifies any error in the base's logarithm, most of all where the result is about to leave the range.
 */
TEST(large_powers_match_libm) {
  FOR_EACH(dtype, real_dtypes) {
    Host x = samples(*dtype, 0.6, 1.5), y = host_random(*dtype, x.shape, -1.2, 1.01);
    long double *exact = pool_alloc(x.size, sizeof *exact), reach = logl(highest_of(*dtype));
    for (size_t i = 0; i < x.size; i++) {
      y.at[i] = round_to(*dtype, creall(y.at[i]) * reach / logl(fabsl(creall(x.at[i]))));
      exact[i] = powl(creall(x.at[i]), creall(y.at[i]));
    }
    check_accuracy("power", OP(mlx_power, array_of(x), array_of(y)), x, exact, 1);
  }
}

/* A scalar exponent picks a formula when the op is built. An array of the same value takes the general path. */
static mlx_array power_both_ways(mlx_array x, mlx_dtype dtype, double exponent) {
  Host scalar = host_parse(dtype, "0"), array = host_parse(dtype, "[0]");
  scalar.at[0] = array.at[0] = exponent;
  mlx_array result = OP(mlx_power, x, array_of(scalar));
  FOR_EACH_ISA {
    EXPECT_SAME(OP(mlx_power, x, array_of(scalar)), result);
    EXPECT_SAME(OP(mlx_power, x, array_of(array)), result);
  }
  return result;
}

TEST(constant_exponents_match_libm_and_the_general_power) {
  static const double exponents[] = {-3, -2, -1.5, -1, -0.5, -0.0, 0.5, 1, 1.5, 2, 3, 4};
  FOR_EACH(dtype, real_dtypes) {
    Host x = samples(*dtype, -4, 4);
    long double *exact = pool_alloc(x.size, sizeof *exact);
    FOR_EACH(exponent, exponents) {
      describe("%s to the power %g", dtypes[*dtype].name, *exponent);
      for (size_t i = 0; i < x.size; i++) exact[i] = powl(creall(x.at[i]), *exponent);
      check_accuracy("power", power_both_ways(array_of(x), *dtype, *exponent), x, exact, 1);
    }
  }
}

TEST(constant_exponents_of_integers_match_the_general_power) {
  for (mlx_dtype dtype = MLX_UINT8; dtype <= MLX_INT64; dtype++)
    for (int exponent = dtype >= MLX_INT8 ? -2 : 0; exponent <= 5; exponent++) {
      describe("%s to the power %d", dtypes[dtype].name, exponent);
      power_both_ways(OP(mlx_negative, ARRAY(dtype, "[0, 1, 2, 7, 127]")), dtype, exponent);
    }
}

/* Only a vector that holds a huge angle calls the library, and its other lanes must not notice. */
TEST(a_huge_angle_leaves_its_neighbours_alone) {
  Host x = host_random(MLX_FLOAT32, SHAPE(75), -100, 100), want = host_of(OP(mlx_sin, array_of(x)));
  Number huge = 1e30f, sine = host_of(OP(mlx_sin, F32("[1e30]"))).at[0];
  CHECK_RANGE(error_in_ulps(MLX_FLOAT32, creall(sine), sinl(1e30f)), 0, 1);
  for (size_t i = 0; i < x.size; i++) {
    Number angle = x.at[i], before = want.at[i];
    x.at[i] = huge;
    want.at[i] = sine;
    FOR_EACH_ISA
      EXPECT_SAME(OP(mlx_sin, array_of(x)), array_of(want));
    x.at[i] = angle;
    want.at[i] = before;
  }
}

/* Its result can cancel to nothing, so the error is measured against 1 at the least. */
TEST(logaddexp_neither_overflows_nor_loses_the_smaller_term) {
  FOR_EACH(dtype, real_dtypes) {
    Host x = host_parse(*dtype, "[0, 1, -1, 0.3, -7, 20, 1000, -1000, 60000, inf, -inf, nan]");
    int n = (int)x.size;
    Host want = host_zeros(*dtype, SHAPE(n, n));
    for (size_t i = 0; i < want.size; i++) want.at[i] = exact_logaddexp(creall(x.at[i / n]), creall(x.at[i % n]));
    FOR_EACH_ISA
      EXPECT_HOST(OP(mlx_logaddexp, OP(mlx_expand_dims, array_of(x), 1), array_of(x)), want, 2 * epsilon_of(*dtype));
  }
}

TEST(logaddexp_is_within_two_ulps_of_its_result_or_of_one) {
  FOR_EACH(dtype, real_dtypes) {
    Host a = samples(*dtype, -4, 1), b = samples(*dtype, -20, 4);
    Host got = host_of(OP(mlx_logaddexp, array_of(a), array_of(b)));
    long double worst = 0;
    for (size_t i = 0; i < got.size; i++) {
      long double exact = exact_logaddexp(creall(a.at[i]), creall(b.at[i]));
      if (isfinite(exact))
        worst = fmaxl(worst, fabsl(creall(got.at[i]) - exact) / ulp_at(*dtype, fmaxl(fabsl(exact), 1)));
    }
    if (is_thorough()) printf("logaddexp %-8s %.3Lf ULPs\n", dtypes[*dtype].name, worst);
    CHECK_RANGE(worst, 0, 2);
  }
}

/* Each neighbouring value, on both sides of the largest argument that has a finite result. */
TEST(exp_is_right_up_to_overflow) {
  FOR_EACH(dtype, real_dtypes) {
    Host x = host_zeros(*dtype, SHAPE(64));
    long double exact[64], edge = creall(round_to(*dtype, logl(highest_of(*dtype))));
    for (int i = 0; i < 64; i++) {
      x.at[i] = edge + (i - 60) * ulp_at(*dtype, edge);
      exact[i] = expl(creall(x.at[i]));
    }
    FOR_EACH_ISA {
      mlx_array result = OP(mlx_exp, array_of(x));
      check_accuracy("exp", result, x, exact, 1);
      Host got = host_of(result);
      for (int i = 0; i < 64; i++) CHECK(!isinf(creall(got.at[i])) == (exact[i] <= highest_of(*dtype)));
    }
  }
}

TEST(sin_and_cos_are_right_at_1e30) {
  const mlx_dtype wide_enough[] = {MLX_BFLOAT16, MLX_FLOAT32, MLX_FLOAT64};
  FOR_EACH(dtype, wide_enough) {
    Host x = host_parse(*dtype, "[1e30]");
    FOR_EACH_ISA {
      check_accuracy("sin", OP(mlx_sin, array_of(x)), x, &(long double){sinl(creall(x.at[0]))}, 1);
      check_accuracy("cos", OP(mlx_cos, array_of(x)), x, &(long double){cosl(creall(x.at[0]))}, 1);
    }
  }
}

TEST(integers_and_bools_are_computed_as_float32) {
  FOR_EACH(f, functions)
    for (mlx_dtype dtype = MLX_BOOL; dtype <= MLX_INT64; dtype++) {
      describe("%s of %s", f->name, dtypes[dtype].name);
      EXPECT_SAME(OP(f->op, ARRAY(dtype, "[0, 1]")), OP(f->op, F32("[0, 1]")));
    }
}

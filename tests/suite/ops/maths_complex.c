/* The maths functions of complex arguments, against libm's. */
#include "support/functions.h"

static Number complex_expm1(Number z) { return cexpl(z) - 1; }
static Number complex_log1p(Number z) { return clogl(1 + z); }
static Number complex_log2(Number z) { return clogl(z) / M_LN2l; }
static Number complex_log10(Number z) { return clogl(z) / M_LN10l; }
static Number complex_rsqrt(Number z) { return 1 / csqrtl(z); }
static Number complex_sigmoid(Number z) { return 1 / (1 + cexpl(-z)); }

static const struct {
  const char *name;
  UnaryOp op;
  Number (*exact)(Number);
  bool in_libm;
} cases[] = {
    {"exp", mlx_exp, cexpl, true},
    {"expm1", mlx_expm1, complex_expm1, false},
    {"log", mlx_log, clogl, true},
    {"log1p", mlx_log1p, complex_log1p, false},
    {"log2", mlx_log2, complex_log2, false},
    {"log10", mlx_log10, complex_log10, false},
    {"sqrt", mlx_sqrt, csqrtl, true},
    {"rsqrt", mlx_rsqrt, complex_rsqrt, false},
    {"sin", mlx_sin, csinl, true},
    {"cos", mlx_cos, ccosl, true},
    {"tan", mlx_tan, ctanl, true},
    {"sinh", mlx_sinh, csinhl, true},
    {"cosh", mlx_cosh, ccoshl, true},
    {"tanh", mlx_tanh, ctanhl, true},
    {"arcsin", mlx_arcsin, casinl, true},
    {"arccos", mlx_arccos, cacosl, true},
    {"arctan", mlx_arctan, catanl, true},
    {"arcsinh", mlx_arcsinh, casinhl, true},
    {"arccosh", mlx_arccosh, cacoshl, true},
    {"arctanh", mlx_arctanh, catanhl, true},
    {"sigmoid", mlx_sigmoid, complex_sigmoid, false},
};

TEST(complex_functions_match_libm) {
  Host z = host_random(MLX_COMPLEX64, SHAPE(201), -2.5, 2.5), want = host_zeros(z.dtype, z.shape);
  FOR_EACH(c, cases) {
    describe("%s", c->name);
    for (size_t i = 0; i < z.size; i++) want.at[i] = c->exact(z.at[i]);
    FOR_EACH_ISA
      EXPECT_HOST(OP(c->op, array_of(z)), want, 1e-5);
  }
  describe("power");
  Host w = host_random(MLX_COMPLEX64, z.shape, -2, 2);
  for (size_t i = 0; i < z.size; i++) want.at[i] = cpowl(z.at[i], w.at[i]);
  EXPECT_HOST(OP(mlx_power, array_of(z), array_of(w)), want, 1e-5);
  describe("logaddexp");
  for (size_t i = 0; i < z.size; i++) want.at[i] = clogl(cexpl(z.at[i]) + cexpl(w.at[i]));
  EXPECT_HOST(OP(mlx_logaddexp, array_of(z), array_of(w)), want, 1e-5);
}

/* ---- Special values, which are those of Annex G of the C standard ---- */

/* Every pair of these: the axes, the branch points and both sides of each cut, the extremes, infinities and NaN. */
static Host special_points(void) {
  static const float sizes[] = {0, 1e-45f, 1e-20f, 1e-5f, 0.5f, 1, 2, 4, 100, 1e20f, 3e38f, INFINITY, NAN};
  int count = 2 * COUNT(sizes);
  Host z = host_zeros(MLX_COMPLEX64, SHAPE(count * count));
  for (int i = 0; i < count; i++)
    for (int j = 0; j < count; j++)
      z.at[i * count + j] = make_complex(copysignf(sizes[i / 2], i % 2 - 0.5f), copysignf(sizes[j / 2], j % 2 - 0.5f));
  return z;
}

static bool is_same_part(long double got, long double want, bool has_sign) {
  want = creall(round_to(MLX_FLOAT32, want));
  if (isnan(want) || isnan(got)) return isnan(want) && isnan(got);
  if (has_sign && !signbit(got) != !signbit(want)) return false;
  return fabsl(got) == fabsl(want) ||
         (isfinite(want) && fabsl(fabsl(got) - fabsl(want)) <= 2 * ulp_at(MLX_FLOAT32, want));
}

static bool is_finite(Number z) { return isfinite(creall(z)) && isfinite(cimagl(z)); }
static bool has_nan(Number z) { return isnan(creall(z)) || isnan(cimagl(z)); }
static bool is_infinite(Number z) { return isinf(creall(z)) || isinf(cimagl(z)); }

static void report_point(Number z, Number got, Number want) {
  report(HERE, "at (%Lg, %Lg) it is (%.9Lg, %.9Lg), and should be (%.9Lg, %.9Lg)", creall(z), cimagl(z), creall(got),
         cimagl(got), creall(want), cimagl(want));
}

/* The standard leaves open the signs of some zeros and infinities: those beside a NaN, or made from one, or from the
 * sine of an infinity. */
static bool has_open_signs(UnaryOp op, Number z, Number want) {
  if (has_nan(want) || has_nan(z)) return true;
  return op == mlx_tan ? isinf(creall(z)) : (op == mlx_exp || op == mlx_tanh) && isinf(cimagl(z));
}

TEST(complex_functions_have_the_special_values_of_libm) {
  Host z = special_points();
  FOR_EACH(c, cases) {
    if (!c->in_libm) continue;
    describe("%s", c->name);
    Host got = host_of(OP(c->op, array_of(z)));
    for (size_t i = 0; i < z.size; i++) {
      Number want = c->exact(z.at[i]);
      bool fixed = !has_open_signs(c->op, z.at[i], want);
      bool fixed_re = fixed || isnormal(creall(want));
      bool fixed_im = fixed || (isnormal(cimagl(want)) && !isnan(cimagl(z.at[i])));
      if (!is_same_part(creall(got.at[i]), creall(want), fixed_re) ||
          !is_same_part(cimagl(got.at[i]), cimagl(want), fixed_im))
        report_point(z.at[i], got.at[i], want);
    }
  }
}

TEST(functions_that_libm_lacks_follow_the_same_rules) {
  EXPECT(OP(mlx_expm1, C64("[-inf+infj, -inf+nanj, inf+0j, inf+infj, nan+0j]")), MLX_COMPLEX64,
         "[-1, -1, inf+0j, inf+nanj, nan+0j]");
  mlx_array infinite = C64("[inf+nanj, nan-infj, -inf+nanj]");
  const UnaryOp logarithms[] = {mlx_log1p, mlx_log2, mlx_log10};
  FOR_EACH(op, logarithms) EXPECT(OP(*op, infinite), MLX_COMPLEX64, "[inf+nanj, inf+nanj, inf+nanj]");
  EXPECT_F32(OP(mlx_abs, infinite), "[inf, inf, inf]");
  EXPECT(OP(mlx_rsqrt, infinite), MLX_COMPLEX64, "[0, 0, 0]");
  EXPECT(OP(mlx_rsqrt, C64("0")), MLX_COMPLEX64, "inf+nanj");
  EXPECT(OP(mlx_sigmoid, C64("[inf+infj, -inf+infj, -inf+1j]")), MLX_COMPLEX64, "[1, 0, 0]");
  EXPECT(OP(mlx_sign, C64("[inf+1j, 2-infj]")), MLX_COMPLEX64, "[1, 0-1j]");
  EXPECT(OP(mlx_power, C64("[0, 0, 0, inf+nanj, inf+infj]"), C64("[0, 2, -1, 0, -2]")), MLX_COMPLEX64,
         "[1, 0, inf+nanj, 1, 0]");
}

/* Of an infinite or a zero quotient, the standard fixes only that it is one. */
static bool is_same_quotient(Number got, Number want) {
  want = round_to(MLX_COMPLEX64, want);
  if (is_infinite(want) || is_infinite(got)) return is_infinite(want) && is_infinite(got);
  if (!is_finite(want)) return has_nan(got);
  return cabsl(got - want) <= 2 * ulp_at(MLX_FLOAT32, cabsl(want));
}

TEST(complex_division_keeps_zeros_and_infinities) {
  Host z = special_points();
  Host got = host_of(OP(mlx_divide, OP(mlx_expand_dims, array_of(z), 1), array_of(z)));
  for (size_t i = 0; i < got.size && failure_count() < 10; i++) {
    Number a = z.at[i / z.size], b = z.at[i % z.size];
    bool open = has_nan(a) && !is_infinite(a); /* The standard says nothing of such a dividend. */
    if (open || is_same_quotient(got.at[i], a / b)) continue;
    describe("(%Lg, %Lg) over a divisor", creall(a), cimagl(a));
    report_point(b, got.at[i], a / b);
  }
}

/* The maths functions of complex arguments, against libm's. */
#include "support/functions.h"

static Number complex_expm1(Number z) { return cexpl(z) - 1; }
static Number complex_log1p(Number z) { return clogl(1 + z); }
static Number complex_log2(Number z) { return clogl(z) / M_LN2l; }
static Number complex_log10(Number z) { return clogl(z) / M_LN10l; }
static Number complex_rsqrt(Number z) { return 1 / csqrtl(z); }
static Number complex_sigmoid(Number z) { return 1 / (1 + cexpl(-z)); }

TEST(complex_functions_match_libm) {
  static const struct {
    const char *name;
    UnaryOp op;
    Number (*exact)(Number);
  } cases[] = {
      {"exp", mlx_exp, cexpl},
      {"expm1", mlx_expm1, complex_expm1},
      {"log", mlx_log, clogl},
      {"log1p", mlx_log1p, complex_log1p},
      {"log2", mlx_log2, complex_log2},
      {"log10", mlx_log10, complex_log10},
      {"sqrt", mlx_sqrt, csqrtl},
      {"rsqrt", mlx_rsqrt, complex_rsqrt},
      {"sin", mlx_sin, csinl},
      {"cos", mlx_cos, ccosl},
      {"tan", mlx_tan, ctanl},
      {"sinh", mlx_sinh, csinhl},
      {"cosh", mlx_cosh, ccoshl},
      {"tanh", mlx_tanh, ctanhl},
      {"arcsin", mlx_arcsin, casinl},
      {"arccos", mlx_arccos, cacosl},
      {"arctan", mlx_arctan, catanl},
      {"arcsinh", mlx_arcsinh, casinhl},
      {"arccosh", mlx_arccosh, cacoshl},
      {"arctanh", mlx_arctanh, catanhl},
      {"sigmoid", mlx_sigmoid, complex_sigmoid},
  };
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

/* The first and second derivatives of the element ops, over their whole range, against closed forms in long double. */
#include "braze/ops.h"
#include "support/exported.h"

typedef long double Real;

/* ---- Derivatives of a function that works element by element ---- */

typedef struct {
  mlx_closure f;
  int arg;
  bool forward;
  Arrays operands;
} Partial;

static Arrays of_one_operand(Arrays x, void *context) {
  const Partial *p = context;
  Arrays operands = p->operands;
  operands.at[p->arg] = x.at[0];
  return apply(p->f, operands);
}

static Arrays partial_body(Arrays x, void *context) {
  Partial p = *(const Partial *)context;
  p.operands = x;
  mlx_array operand = x.at[p.arg], ones = OP(mlx_ones_like, operand);
  return (p.forward ? jvp : vjp)(closure_with(of_one_operand, &p), ARRAYS(operand), ARRAYS(ones)).derivatives;
}

static mlx_closure partial(mlx_closure f, int arg, bool forward) {
  Partial *p = pool_alloc(1, sizeof *p);
  *p = (Partial){f, arg, forward, NO_ARRAYS};
  return closure_with(partial_body, p);
}

static const char *mode_name(bool forward) { return forward ? "jvp" : "vjp"; }

/* ---- Samples and judging ---- */

enum { MOST_SAMPLES = 4096 };

static void add_sample(Host *x, Real value) {
  x->at[x->size++] = round_to(x->dtype, value);
  x->at[x->size++] = round_to(x->dtype, -value);
  x->shape = SHAPE((int)x->size);
}

/* Of both signs: the extremes, `count` magnitudes between them, as many where exp is in range, and some near 1. */
static Host whole_range(mlx_dtype dtype, int count) {
  Host x = host_zeros(dtype, SHAPE(MOST_SAMPLES));
  x.size = 0;
  Real least = ulp_at(dtype, 0), most = ldexpl(1 - epsilon_of(dtype), dtypes[dtype].max_exponent);
  const Real marks[] = {0, least, 0.5, 1, 2, 3, most, INFINITY};
  FOR_EACH(mark, marks) add_sample(&x, *mark);
  for (int i = 0; i < count; i++) {
    Real part = (i + random_between(0, 1)) / count;
    add_sample(&x, least * powl(most / least, part));
    add_sample(&x, -logl(least) * part * part);
    if (i % 4 == 0) add_sample(&x, 1 + (i % 8 ? 1 : -1) * powl(epsilon_of(dtype), part));
  }
  return x;
}

/* `want` is NaN where there is no derivative. At a pole, or beyond the dtype, anything but a finite value will do. */
static bool is_right(mlx_dtype dtype, Real got, Real want, Real ulps) {
  if (isnan(want)) return true;
  if (isinf(creall(round_to(dtype, want)))) return !isfinite(got) || fabsl(got - want) <= ulps * ulp_at(dtype, got);
  return fabsl(got - want) <= ulps * ulp_at(dtype, want);
}

/* Whether a rule can hold the value, and a small multiple of it, without loss. Half types are computed in float32. */
static bool is_held(mlx_dtype dtype, Real x) {
  return x == 0 || fabsl(log2l(fabsl(x))) < (dtype == MLX_FLOAT64 ? 1022 : 126);
}

/* Half types are computed in float32, so they need no allowance for an ill-conditioned function. */
static Real allowed_ulps(mlx_dtype dtype, Real condition) { return dtypes[dtype].size == 2 ? 2 : 8 + condition; }

/* ---- Of one operand ---- */

typedef struct {
  Real first, second;
  Real condition; /* How many ulps the derivatives move when an intermediate value is rounded. */
} Slopes;

static const Slopes undefined = {NAN, NAN, 0};

static Real sech(Real x) { return 1 / coshl(x); }
static Real logistic(Real x) { return 1 / (1 + expl(-x)); }
static Real logistic_slope(Real x) { return logistic(x) * logistic(-x); }
/* A product in which a factor that has decayed to 0 beats an infinite one. */
static Real decayed(Real small, Real large) { return small == 0 ? 0 : small * large; }

static Slopes of_exp(Real x) { return (Slopes){expl(x), expl(x), 0}; }
static Slopes of_scaled_log(Real x, Real k) { return x > 0 ? (Slopes){k / x, -k / (x * x), 0} : undefined; }
static Slopes of_log(Real x) { return of_scaled_log(x, 1); }
static Slopes of_log2(Real x) { return of_scaled_log(x, M_LOG2El); }
static Slopes of_log10(Real x) { return of_scaled_log(x, M_LOG10El); }
static Slopes of_log1p(Real x) { return of_log(1 + x); }
static Slopes of_sigmoid(Real x) { return (Slopes){logistic_slope(x), -logistic_slope(x) * tanhl(x / 2), 0}; }
static Slopes of_tanh(Real x) { return (Slopes){sech(x) * sech(x), -2 * sech(x) * sech(x) * tanhl(x), 0}; }
static Slopes of_sinh(Real x) { return (Slopes){coshl(x), sinhl(x), 0}; }
static Slopes of_cosh(Real x) { return (Slopes){sinhl(x), coshl(x), 0}; }
static Slopes of_sin(Real x) { return (Slopes){cosl(x), -sinl(x), 0}; }
static Slopes of_cos(Real x) { return (Slopes){-sinl(x), -cosl(x), 0}; }
static Slopes of_tan(Real x) { return (Slopes){powl(cosl(x), -2), 2 * tanl(x) * powl(cosl(x), -2), 0}; }
static Slopes of_abs(Real x) { return (Slopes){(x > 0) - (x < 0), 0, 0}; }
static Slopes of_square(Real x) { return (Slopes){2 * x, 2, 0}; }
static Slopes negated(Slopes d) { return (Slopes){-d.first, -d.second, d.condition}; }

static Slopes of_power_to(Real x, Real p) {
  if (x <= 0 && p != rintl(p)) return undefined;
  return (Slopes){p * powl(x, p - 1), decayed(p * (p - 1), powl(x, p - 2)), 0};
}
static Slopes of_sqrt(Real x) { return of_power_to(x, 0.5); }
static Slopes of_rsqrt(Real x) { return of_power_to(x, -0.5); }
static Slopes of_reciprocal(Real x) { return of_power_to(x, -1); }

static Slopes of_erf(Real x) {
  Real slope = M_2_SQRTPIl * expl(-x * x);
  return (Slopes){slope, decayed(slope, -2 * x), fminl(x * x, 1000)};
}
static Slopes of_erfc(Real x) { return negated(of_erf(x)); }

static Slopes of_erfinv(Real x) {
  if (!(fabsl(x) < 1)) return undefined;
  Real a = fabsl(x), y = a < 0.5 ? a : sqrtl(-logl(1 - a));
  for (int i = 0; i < 30; i++) y -= (a < 0.5 ? erfl(y) - a : 1 - a - erfcl(y)) / of_erf(y).first;
  Real slope = 1 / of_erf(y).first;
  return (Slopes){slope, 2 * copysignl(y, x) * slope * slope, 16 * y * y};
}

static Slopes of_arcsin(Real x) {
  Real slope = 1 / sqrtl((1 - x) * (1 + x));
  return isinf(x) ? undefined : (Slopes){slope, x * powl(slope, 3), 0};
}
static Slopes of_arccos(Real x) { return negated(of_arcsin(x)); }

static Slopes of_arctan(Real x) {
  Real slope = 1 / (1 + x * x);
  return (Slopes){slope, decayed(slope * slope, -2 * x), 0};
}

static Slopes of_arcsinh(Real x) {
  Real slope = 1 / hypotl(1, x);
  return (Slopes){slope, decayed(powl(slope, 3), -x), 0};
}

static Slopes of_arccosh(Real x) {
  Real slope = 1 / sqrtl((x - 1) * (x + 1));
  return x < 1 ? undefined : (Slopes){slope, decayed(powl(slope, 3), -x), 0};
}

static Slopes of_arctanh(Real x) {
  Real slope = 1 / ((1 - x) * (1 + x));
  return fabsl(x) > 1 ? undefined : (Slopes){slope, 2 * x * slope * slope, 0};
}

typedef struct {
  const char *name;
  UnaryOp op;
  Slopes (*exact)(Real x);
  double exponent; /* Without an op, it is the power. */
} UnaryCase;

static Arrays unary_body(Arrays x, void *context) {
  const UnaryCase *c = context;
  return ARRAYS(c->op ? OP(c->op, x.at[0]) : OP(mlx_power, x.at[0], scalar_like(x.at[0], c->exponent)));
}

static void expect_slopes(const UnaryCase *c, mlx_closure derivative, Host x, int order) {
  Host got = host_of(CALL(derivative, array_of(x)));
  int wrong = 0;
  for (size_t i = 0; i < got.size && wrong < 3; i++) {
    Real at = creall(x.at[i]);
    Slopes d = c->op ? c->exact(at) : of_power_to(at, c->exponent);
    Real want = order == 1 ? d.first : d.second;
    Real lower = c->op ? 1 : powl(at, c->exponent - order); /* The derivative of a power is a multiple of it. */
    if (isfinite(lower) && !is_held(x.dtype, lower)) continue;
    if (is_right(x.dtype, creall(got.at[i]), want, allowed_ulps(x.dtype, d.condition))) continue;
    report(HERE, "at %.9Lg it is %.9Lg, and should be %.9Lg", at, creall(got.at[i]), want);
    wrong++;
  }
}

TEST(unary_derivatives_are_right_over_the_whole_range) {
#define CASE(name) \
  { #name, mlx_##name, of_##name, 0 }
#define POWER(exponent) \
  { "power " #exponent, NULL, NULL, exponent }
  /* clang-format off */
  static const UnaryCase cases[] = {
      CASE(exp), CASE(log), CASE(log2), CASE(log10), CASE(log1p), CASE(sigmoid), CASE(erf), CASE(erfinv),
      CASE(sin), CASE(cos), CASE(tan), CASE(arcsin), CASE(arccos), CASE(arctan),
      CASE(sinh), CASE(cosh), CASE(tanh), CASE(arcsinh), CASE(arccosh), CASE(arctanh),
      CASE(abs), CASE(square), CASE(sqrt), CASE(rsqrt), CASE(reciprocal),
      {"expm1", mlx_expm1, of_exp, 0}, {"erfc", braze_erfc, of_erfc, 0},
      POWER(-2), POWER(-1.5), POWER(-1), POWER(-0.5), POWER(0.25), POWER(0.5), POWER(1), POWER(1.5), POWER(2), POWER(3),
      POWER(4), POWER(5)};
  /* clang-format on */
  FOR_EACH(dtype, real_dtypes) {
    Host x = whole_range(*dtype, 600);
    FOR_EACH(c, cases)
      for (int inner = 0; inner < 2; inner++) {
        size_t mark = pool_mark();
        mlx_closure slope = partial(closure_with(unary_body, (void *)c), 0, inner);
        describe("%s of %s in %s", mode_name(inner), c->name, dtypes[*dtype].name);
        expect_slopes(c, slope, x, 1);
        for (int outer = 0; outer < 2; outer++) {
          describe("%s of %s of %s in %s", mode_name(outer), mode_name(inner), c->name, dtypes[*dtype].name);
          expect_slopes(c, partial(slope, 0, outer), x, 2);
        }
        pool_release(mark);
      }
  }
}

/* ---- Of two ---- */

typedef struct {
  Real first[2], second[3]; /* The second are by a twice, by both, and by b twice. */
  Real condition;
  Real mixed_terms; /* The size of the terms of the mixed derivative, which has zeros where they cancel. */
  Real factors[3];  /* A derivative need be right only if these, which it is a multiple of, are in range. */
} Partials;

static const Partials no_partials = {{NAN, NAN}, {NAN, NAN, NAN}, .condition = 0};

static Partials of_divide(Real a, Real b) {
  if (b == 0 || isinf(a)) return no_partials;
  return (Partials){{1 / b, -a / (b * b)}, {0, -1 / (b * b), 2 * a / (b * b * b)}, .factors = {a / b, 1 / b}};
}

static Partials of_logaddexp(Real a, Real b) {
  Real gap = a - b, curve = logistic_slope(gap);
  return (Partials){{logistic(gap), logistic(-gap)}, {curve, -curve, curve}, .condition = fminl(fabsl(gap), 1000)};
}

static Partials of_arctan2(Real a, Real b) {
  Real n = a * a + b * b, curve = 2 * a * b / (n * n);
  if (isinf(n)) return (Partials){.first = {0, 0}};
  return (Partials){
      {b / n, -a / n}, {-curve, (a - b) * (a + b) / (n * n), curve}, 0, 1 / n, {a / sqrtl(n), b / sqrtl(n), sqrtl(n)}};
}

static Partials of_power(Real a, Real b) {
  if (!(a > 0) || isinf(a) || isinf(b)) return no_partials;
  Real y = powl(a, b), log = logl(a);
  return (Partials){{b * y / a, y * log},
                    {decayed(b * (b - 1), y / (a * a)), y / a * (1 + b * log), y * log * log},
                    fminl(2 * fabsl(log) * (fabsl(b) + 2), 1e4),
                    y / a,
                    {y, y / a, y / (a * a)}};
}

static Partials of_remainder(Real a, Real b) {
  if (b == 0 || isinf(a) || isinf(b)) return no_partials;
  Real rest = fmodl(a, b), multiple = rintl((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
  return (Partials){.first = {1, -multiple}};
}

typedef struct {
  const char *name;
  BinaryOp op;
  Partials (*exact)(Real a, Real b);
} BinaryCase;

static Arrays binary_body(Arrays x, void *context) {
  return ARRAYS(OP(((const BinaryCase *)context)->op, x.at[0], x.at[1]));
}

enum { FIRST_ONLY = -1 };

static void expect_partials(const BinaryCase *c, mlx_closure derivative, Host a, Host b, int inner, int outer) {
  Host got = host_of(CALL(derivative, array_of(a), array_of(b)));
  int wrong = 0;
  for (size_t i = 0; i < got.size && wrong < 3; i++) {
    Real x = creall(a.at[i]), y = creall(b.at[i]);
    Partials d = c->exact(x, y);
    Real want = outer == FIRST_ONLY ? d.first[inner] : d.second[inner + outer],
         ulps = allowed_ulps(a.dtype, d.condition);
    if (!is_held(a.dtype, d.factors[0]) || !is_held(a.dtype, d.factors[1]) || !is_held(a.dtype, d.factors[2])) continue;
    if (outer != FIRST_ONLY && d.mixed_terms > 1 && !is_held(a.dtype, d.mixed_terms)) continue;
    if (outer == !inner && d.mixed_terms > fabsl(want)) ulps *= ulp_at(a.dtype, d.mixed_terms) / ulp_at(a.dtype, want);
    if (is_right(a.dtype, creall(got.at[i]), want, ulps)) continue;
    report(HERE, "at %.9Lg, %.9Lg it is %.9Lg, and should be %.9Lg", x, y, creall(got.at[i]), want);
    wrong++;
  }
}

TEST(binary_derivatives_are_right_over_the_whole_range) {
  static const BinaryCase cases[] = {{"divide", mlx_divide, of_divide},
                                     {"logaddexp", mlx_logaddexp, of_logaddexp},
                                     {"arctan2", mlx_arctan2, of_arctan2},
                                     {"power", mlx_power, of_power},
                                     {"remainder", mlx_remainder, of_remainder}};
  FOR_EACH(dtype, real_dtypes) {
    Host x = whole_range(*dtype, 16), a = host_zeros(*dtype, SHAPE((int)(x.size * x.size)));
    Host b = host_zeros(*dtype, a.shape);
    for (size_t i = 0; i < a.size; i++) {
      a.at[i] = x.at[i / x.size];
      b.at[i] = x.at[i % x.size];
    }
    FOR_EACH(c, cases)
      for (int k = 0; k < 4; k++) {
        size_t mark = pool_mark();
        int inner = k / 2, forward = k % 2;
        mlx_closure slope = partial(closure_with(binary_body, (void *)c), inner, forward);
        describe("%s of %s by operand %d in %s", mode_name(forward), c->name, inner, dtypes[*dtype].name);
        expect_partials(c, slope, a, b, inner, FIRST_ONLY);
        for (int j = 0; j < 4; j++) {
          describe("%s of %s of %s by operands %d and %d in %s", mode_name(j % 2), mode_name(forward), c->name, inner,
                   j / 2, dtypes[*dtype].name);
          expect_partials(c, partial(slope, j / 2, j % 2), a, b, inner, j / 2);
        }
        pool_release(mark);
      }
  }
}

/* ---- Compositions ---- */

/* The gradient at x is `want`, within a few ulps. */
static void expect_gradient(mlx_closure f, mlx_dtype dtype, Real x, Real want) {
  describe("at %Lg in %s", x, dtypes[dtype].name);
  Real margin = 4 * ulp_at(dtype, want);
  CHECK_RANGE(item_of(CALL(gradient(f), scalar(dtype, x))), want - margin, want + margin);
}

FORMULA(elu, OP(mlx_where, OP(mlx_greater, x[0], scalar_like(x[0], 0)), x[0], plus(OP(mlx_exp, x[0]), -1)))
FORMULA(cubic_gate, OP(mlx_tanh, OP(mlx_power, x[0], scalar_like(x[0], 3))))

TEST(a_slope_that_overflows_does_not_spoil_a_cotangent_of_zero) {
  FOR_EACH(dtype, real_dtypes) {
    Real huge = ldexpl(1, dtypes[*dtype].max_exponent - 1);
    expect_gradient(closure(elu), *dtype, 1000, 1);
    expect_gradient(gradient(closure(elu)), *dtype, 1000, 0);
    expect_gradient(closure(cubic_gate), *dtype, huge, 0);
  }
}

FORMULA(square_of_root, OP(mlx_square, OP(mlx_sqrt, x[0])))
FORMULA(sigmoid, OP(mlx_sigmoid, x[0]))

TEST(a_pole_is_not_hidden_by_a_cotangent_of_zero) {
  EXPECT_F32(CALL(gradient(closure(square_of_root)), F32("0")), "nan");
}

TEST(a_scaled_loss_recovers_a_slope_below_the_range_of_float16) {
  mlx_array slope =
      vjp(closure(sigmoid), ARRAYS(scalar(MLX_FLOAT16, 18)), ARRAYS(scalar(MLX_FLOAT16, 32768))).derivatives.at[0];
  CHECK_RANGE(item_of(slope) / (32768 * logistic_slope(18)), 0.999, 1.001);
}

FORMULA(complex_tanh, OP(mlx_tanh, x[0]))

TEST(complex_tanh_keeps_its_slope_in_the_tails) {
  Host z = host_parse(MLX_COMPLEX64, "[20+0j, -30+1j, 40-2j]");
  Host slopes = host_of(CALL(partial(closure(complex_tanh), 0, true), array_of(z)));
  for (size_t i = 0; i < z.size; i++) CHECK_RANGE(cabsl(slopes.at[i] * cpowl(ccoshl(z.at[i]), 2) - 1), 0, 1e-6);
}

FORMULA(modulus, OP(mlx_abs, x[0]))

TEST(the_modulus_has_a_direction_at_any_size) {
  EXPECT_NEAR(CALL(gradient(closure(modulus)), C64("[3e38+3e38j, 1e-45-1e-45j, inf+1j, 0]")), MLX_COMPLEX64,
              "[0.70710678+0.70710678j, 0.70710678-0.70710678j, 1, 0]", 2e-7);
}

/* ---- In files ---- */

FORMULA(every_slope, ADD(ADD(OP(mlx_sigmoid, x[0]), OP(mlx_erf, x[0])), ADD(OP(mlx_arcsinh, x[0]), OP(mlx_exp, x[0]))))

CHILD(write_slopes) {
  OK(mlx_export_function("slopes.mlxfn", gradient(closure(every_slope)), VECTOR(F32("0")), false));
}

TEST(the_sample_of_slopes_still_opens) {
  Real want = of_sigmoid(0.5).first + of_erf(0.5).first + of_arcsinh(0.5).first + of_exp(0.5).first;
  EXPECT_CLOSE(CALL(imported(TEST_DATA "slopes.mlxfn"), F32("0.5")), scalar(MLX_FLOAT32, want), 1e-6);
}

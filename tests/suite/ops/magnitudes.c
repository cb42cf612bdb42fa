/* Norms, deviations and log-sums of very large and very small numbers. Each scales or shifts in a known way, so the
 * answer at an ordinary size judges the others. */
#include "support/functions.h"

typedef long double Real;

static Host scaled_by(Host x, Real factor, mlx_dtype dtype) {
  Host scaled = host_zeros(dtype, x.shape);
  for (size_t i = 0; i < x.size; i++) scaled.at[i] = round_to(dtype, x.at[i] * factor);
  return scaled;
}

/* ---- Norms ---- */

static Real row_norm(const Number *row, int length, Real order) {
  Real peak = cabsl(row[0]), total = 0;
  for (int i = 0; i < length; i++) peak = (order > 0 ? fmaxl : fminl)(peak, cabsl(row[i]));
  for (int i = 0; i < length; i++) total += powl(cabsl(row[i]) / peak, order);
  return isinf(order) ? peak : peak * powl(total, 1 / order);
}

static Arrays norm_body(Arrays x, void *order) {
  return ARRAYS(OP(mlx_real, OP(mlx_linalg_norm, x.at[0], *(const double *)order, INTS(1), false)));
}

static const mlx_dtype inexact_dtypes[] = {MLX_FLOAT16, MLX_BFLOAT16, MLX_FLOAT32, MLX_FLOAT64, MLX_COMPLEX64};

enum { SCALE_COUNT = 9 };

/* Powers of two from near the least normal number to near the largest. */
static Real scale_number(int k, mlx_dtype dtype) {
  return ldexpl(1, (k - SCALE_COUNT / 2) * ((dtypes[dtype].max_exponent - 8) / (SCALE_COUNT / 2)));
}

static double tolerance_for(mlx_dtype dtype) { return epsilon_of(dtype) * (dtypes[dtype].size == 2 ? 2 : 200); }

static void expect_scaled(mlx_array got, Real scale, Host want, double tolerance) {
  Host found = host_of(got);
  CHECK_EQUAL(found.size, want.size);
  for (size_t i = 0; i < found.size && i < want.size; i++)
    CHECK_RANGE(cabsl(found.at[i] / scale - want.at[i]), 0, tolerance * fmaxl(1, cabsl(want.at[i])));
}

TEST(vector_norms_and_their_gradients_hold_at_every_scale) {
  enum { ROWS = 3, LENGTH = 5 };
  static const double orders[] = {2, 1, 3, 1.5, 0.5, 20, -1, -2, -0.5, INFINITY, -INFINITY};
  FOR_EACH(dtype, inexact_dtypes) {
    Host x = host_random(*dtype, SHAPE(ROWS, LENGTH), 1, 4);
    FOR_EACH(order, orders) {
      Host norms = host_zeros(*dtype, SHAPE(ROWS)), slopes = host_zeros(*dtype, x.shape);
      for (size_t i = 0; i < x.size; i++) {
        Real norm = row_norm(&x.at[i / LENGTH * LENGTH], LENGTH, *order), size = cabsl(x.at[i]);
        norms.at[i / LENGTH] = norm;
        slopes.at[i] = x.at[i] / size * (isinf(*order) ? size == norm : powl(size / norm, *order - 1));
      }
      mlx_closure f = closure_with(norm_body, (void *)order);
      for (int k = 0; k < SCALE_COUNT; k++) {
        Real scale = scale_number(k, *dtype);
        describe("order %g of %s at %Lg", *order, dtypes[*dtype].name, scale);
        mlx_array a = array_of(scaled_by(x, scale, *dtype));
        expect_scaled(CALL(f, a), scale, norms, tolerance_for(*dtype));
        expect_scaled(CALL(gradient(f), a), 1, slopes, tolerance_for(*dtype));
      }
    }
  }
}

FORMULA(frobenius, OP(mlx_linalg_norm_matrix, x[0], "fro", INTS(0, 1), false))
FORMULA(nuclear, OP(mlx_linalg_norm_matrix, x[0], "nuc", INTS(0, 1), false))
FORMULA(largest_singular, OP(mlx_real, OP(mlx_linalg_norm, x[0], 2, INTS(0, 1), false)))
FORMULA(least_singular, OP(mlx_real, OP(mlx_linalg_norm, x[0], -2, INTS(0, 1), false)))
FORMULA(largest_column, OP(mlx_real, OP(mlx_linalg_norm, x[0], 1, INTS(0, 1), false)))
FORMULA(deviation, OP(mlx_std_axis, x[0], 1, false, 0))
FORMULA(sample_deviation, OP(mlx_std, x[0], false, 1))

TEST(matrix_norms_and_deviations_hold_at_every_scale) {
  const Formula formulas[] = {frobenius,      nuclear,   largest_singular, least_singular,
                              largest_column, deviation, sample_deviation};
  FOR_EACH(dtype, inexact_dtypes) {
    Host x = host_random(*dtype, SHAPE(3, 4), 1, 4);
    FOR_EACH(formula, formulas) {
      mlx_closure f = closure(*formula);
      Host values = host_of(CALL(f, array_of(x))), slopes = host_of(CALL(gradient(f), array_of(x)));
      for (int k = 0; k < SCALE_COUNT; k++) {
        Real scale = scale_number(k, *dtype);
        describe("formula %d of %s at %Lg", (int)(formula - formulas), dtypes[*dtype].name, scale);
        mlx_array a = array_of(scaled_by(x, scale, *dtype));
        expect_scaled(CALL(f, a), scale, values, tolerance_for(*dtype));
        expect_scaled(CALL(gradient(f), a), 1, slopes, tolerance_for(*dtype));
      }
    }
  }
}

FORMULA(weighted_rms_norm, MUL(OP(mlx_fast_rms_norm, x[0], NO_ARRAY, 0), counting(mlx_array_dtype(x[0]), SHAPE(4))))
FORMULA(weighted_layer_norm,
        MUL(OP(mlx_fast_layer_norm, x[0], NO_ARRAY, NO_ARRAY, 0), counting(mlx_array_dtype(x[0]), SHAPE(4))))

TEST(the_norms_of_layers_hold_where_squares_overflow) {
  const Formula formulas[] = {weighted_rms_norm, weighted_layer_norm};
  FOR_EACH(dtype, real_dtypes) {
    Host x = host_random(*dtype, SHAPE(3, 4), 1, 4);
    FOR_EACH(formula, formulas) {
      mlx_closure f = closure(*formula);
      Host values = host_of(CALL(f, array_of(x))), slopes = host_of(CALL(gradient(f), array_of(x)));
      for (int k = SCALE_COUNT / 2; k < SCALE_COUNT; k++) {
        Real scale = scale_number(k, *dtype);
        describe("formula %d of %s at %Lg", (int)(formula - formulas), dtypes[*dtype].name, scale);
        mlx_array a = array_of(scaled_by(x, scale, *dtype));
        expect_scaled(CALL(f, a), 1, values, tolerance_for(*dtype));
        expect_scaled(CALL(gradient(f), a), 1 / scale, slopes, tolerance_for(*dtype));
      }
    }
  }
}

TEST(layer_norm_holds_where_the_sum_of_a_row_overflows) {
  EXPECT_NEAR(OP(mlx_fast_layer_norm, F32("[2e38, 3e38]"), NO_ARRAY, NO_ARRAY, 1e-5f), MLX_FLOAT32, "[-1, 1]", 1e-6);
}

TEST(norms_at_the_ends_of_the_range) {
  static const double orders[] = {2, 3};
  FOR_EACH(dtype, real_dtypes)
    FOR_EACH(order, orders) {
      describe("order %g of %s", *order, dtypes[*dtype].name);
      mlx_closure f = closure_with(norm_body, (void *)order);
      EXPECT(CALL(f, ARRAY(*dtype, "[[0, 0], [inf, 1], [nan, 1]]")), *dtype, "[0, inf, nan]");
      EXPECT(CALL(gradient(f), ARRAY(*dtype, "[[0, 0]]")), *dtype, "[[0, 0]]");
      EXPECT(CALL(f, OP(mlx_zeros, INTS(1, 0), *dtype)), *dtype, "[0]");
      Real least = ulp_at(*dtype, 0), most = ldexpl(0.75, dtypes[*dtype].max_exponent);
      mlx_array ones = ARRAY(*dtype, "[[1, 0, -1]]");
      CHECK_EQUAL(item_of(CALL(f, times(ones, least))), least);
      CHECK_RANGE(item_of(CALL(f, times(ones, most / 2))) / most / powl(2, 1 / *order - 1), 0.99, 1.01);
    }
}

TEST(equal_elements_have_no_deviation) {
  EXPECT_F32(CALL(closure(deviation), F32("[[0.1, 0.1, 0.1], [3e38, 3e38, 3e38]]")), "[0, 0]");
}

/* ---- Log-sums ---- */

typedef struct {
  bool reverse, inclusive;
} Direction;

static Arrays running_body(Arrays x, void *context) {
  const Direction *d = context;
  return ARRAYS(OP(mlx_logcumsumexp_axis, x.at[0], 0, d->reverse, d->inclusive));
}

static bool is_summed(Direction d, size_t i, size_t j) { return i == j ? d.inclusive : (j > i) == d.reverse; }

/* The slope of result i by element j. */
static Real running_slope(Host x, Direction d, size_t i, size_t j) {
  if (!is_summed(d, i, j) || creall(x.at[j]) == -INFINITY) return 0;
  Real total = 0;
  for (size_t k = 0; k < x.size; k++) total += is_summed(d, i, k) ? expl(creall(x.at[k] - x.at[j])) : 0;
  return 1 / total;
}

static void expect_running_slopes(Host x, Direction d) {
  Host t = host_random(x.dtype, x.shape, -1, 1), pushed = host_zeros(x.dtype, x.shape);
  Host pulled = host_zeros(x.dtype, x.shape);
  for (size_t i = 0; i < x.size; i++)
    for (size_t j = 0; j < x.size; j++) {
      pushed.at[i] += running_slope(x, d, i, j) * t.at[j];
      pulled.at[j] += running_slope(x, d, i, j) * t.at[i];
    }
  mlx_closure f = closure_with(running_body, &d);
  double tolerance = epsilon_of(x.dtype) * (x.dtype == MLX_FLOAT64 ? 16 : 1);
  EXPECT_HOST(jvp(f, ARRAYS(array_of(x)), ARRAYS(array_of(t))).derivatives.at[0], pushed, tolerance);
  EXPECT_HOST(vjp(f, ARRAYS(array_of(x)), ARRAYS(array_of(t))).derivatives.at[0], pulled, tolerance);
}

static const Real levels[] = {0, 1e3, -1e4, 1e6, -1e9, 1e17, -1e30};

TEST(logcumsumexp_has_its_slopes_at_every_level) {
  Host pattern = host_parse(MLX_FLOAT64, "[-inf, -inf, 0, 0, 1, -inf, -2, 300, 301, -500, 300, -inf]");
  FOR_EACH(dtype, real_dtypes)
    FOR_EACH(level, levels)
      for (int k = 0; k < 4 && isfinite(creall(round_to(*dtype, *level))); k++) {
        describe("direction %d of %s at %Lg", k, dtypes[*dtype].name, *level);
        Host x = host_zeros(*dtype, pattern.shape);
        for (size_t i = 0; i < x.size; i++) x.at[i] = round_to(*dtype, creall(pattern.at[i]) + *level);
        expect_running_slopes(x, (Direction){k / 2, k % 2});
      }
}

TEST(an_infinity_takes_all_the_slope_of_logcumsumexp) {
  mlx_closure f = closure_with(running_body, &(Direction){false, true});
  EXPECT_F32(CALL(gradient(f), F32("[1, inf, 2]")), "[1, 2, 0]");
}

FORMULA(log_sum, OP(mlx_logsumexp, x[0], false))
FORMULA(log_add, OP(mlx_logaddexp, x[0], x[1]))
FORMULA(weighed_softmax, MUL(OP(mlx_softmax, x[0], false), F32("[4, 0, 1]")))

TEST(log_sums_and_softmax_have_their_slopes_at_every_level) {
  FOR_EACH(level, levels) {
    describe("at %Lg", *level);
    mlx_array x = plus(F32("[0, 0, -inf]"), *level), one = scalar(MLX_FLOAT32, *level);
    EXPECT_F32(CALL(gradient(closure(log_sum)), x), "[0.5, 0.5, 0]");
    EXPECT_F32(CALL(gradient(closure(weighed_softmax)), x), "[1, -1, 0]");
    EXPECT_F32(CALL(gradient(closure(log_add)), one, one), "0.5");
  }
}

TEST(an_infinite_logit_is_not_given_a_gradient_of_zero) {
  EXPECT_F32(CALL(closure(log_sum), F32("[inf, 1]")), "inf");
  CHECK(creall(host_of(CALL(gradient(closure(log_sum)), F32("[inf, 1]"))).at[0]) != 0);
  CHECK(item_of(jvp(closure(log_sum), ARRAYS(F32("[inf, 1]")), ARRAYS(F32("[1, 1]"))).derivatives.at[0]) != 0);
}

/* Products whose factors lie at the ends of float32's range, or far apart in it, against sums in long double. */
#include "support/quantized.h"

#include <float.h>

enum { COLUMNS = 11, DEPTH = 640 };
static const int row_counts[] = {1, 3, 35};
static const mlx_dtype wide_ranging[] = {MLX_FLOAT32, MLX_BFLOAT16};

static mlx_array times_power(mlx_array x, int exponent) {
  Host h = host_of(x);
  for (size_t i = 0; i < h.size; i++) h.at[i] *= ldexpl(1, exponent);
  return array_of(h);
}

/* Each result may err by its own rounding, and by a small share of the sum of its terms' sizes. */
static void expect_product(mlx_array got, Host x, Host w, bool transposed, double share) {
  Host y = host_of(got);
  int depth = x.shape.dim[x.shape.rank - 1], columns = y.shape.dim[y.shape.rank - 1];
  for (size_t at = 0; at < y.size; at++) {
    long double want = 0, size = 0;
    for (size_t k = 0, j = at % columns; k < (size_t)depth; k++) {
      long double term =
          creall(x.at[at / columns * depth + k]) * creall(w.at[transposed ? j * depth + k : k * columns + j]);
      want += term;
      size += fabsl(term);
    }
    long double error = share * size + epsilon_of(y.dtype) * fmaxl(fabsl(want), FLT_MIN), found = creall(y.at[at]);
    if (isfinite(want) ? fabsl(found - want) <= error : isnan(want) ? isnan(found) : found == want) continue;
    report(HERE, "result %zu is %Lg, not %Lg", at, found, want);
    return;
  }
}

static void check_quantized(mlx_array x, Arrays w, const Format *f, bool transposed, double share) {
  Host inputs = host_of(x), values = decoded(w, f);
  FOR_EACH_ISA
    expect_product(OP(mlx_quantized_matmul, x, STORED(w), transposed, FORMAT(f)), inputs, values, transposed, share);
}

/* Weights of about 2^exponent. nvfp4's scales have no such range, and stay as they are. */
static Arrays weights_near(const Format *f, mlx_dtype dtype, Shape shape, int exponent) {
  Arrays w = quantized(random_array(dtype, shape, -1, 1), f);
  for (int k = 1; w.count == 3 && k < 3; k++) w.at[k] = times_power(w.at[k], exponent);
  if (w.count == 3 || f->group == 16) return w;
  Host scales = host_of(w.at[1]);
  for (size_t i = 0; i < scales.size; i++) scales.at[i] = fminl(fmaxl(creall(scales.at[i]) + exponent, 0), 254);
  w.at[1] = array_of(scales);
  return w;
}

static void check_extremes(const Format *f, mlx_dtype dtype, int rows, bool transposed, double share) {
  static const struct {
    int x, w;
  } exponents[] = {{127, -30}, {100, -100}, {85, 20}, {-110, 30}, {-128, 100}, {-40, 127}, {0, -118}, {-60, -58}};
  FOR_EACH(e, exponents) {
    if (f->group == 16 && abs(e->x) > 120) continue; /* The result would be out of range. */
    size_t mark = pool_mark();
    describe("%s %d %d %s: %d rows of 2^%d by 2^%d, %d", f->mode, f->bits, f->group, dtypes[dtype].name, rows, e->x,
             e->w, transposed);
    mlx_array x = times_power(random_array(dtype, SHAPE(rows, transposed ? DEPTH : COLUMNS), -1, 1), e->x);
    check_quantized(x, weights_near(f, dtype, SHAPE(COLUMNS, DEPTH), e->w), f, transposed, share);
    pool_release(mark);
  }
}

TEST(huge_and_tiny_factors_give_their_ordinary_product) {
  FOR_EACH(f, formats)
    FOR_EACH(dtype, wide_ranging)
      FOR_EACH(rows, row_counts) {
        check_extremes(f, *dtype, *rows, true, 2e-6);
        if (*rows < 10 || f->bits == 4) check_extremes(f, *dtype, *rows, false, 2e-6);
      }
}

CPU_TEST(rounded_activations_have_the_same_range) {
  OK(braze_set_activations("int8"));
  FOR_EACH(f, formats)
    FOR_EACH(rows, row_counts)
      if (f->bits == 4 || f->bits == 8) check_extremes(f, MLX_FLOAT32, *rows, true, 3e-3);
  OK(braze_set_activations("exact"));
}

/* Weights from -8 to 7, of which every 16th input meets the 0 in the first row, and its neighbours in the others. */
static Arrays whole_weights(const Format *f, mlx_dtype dtype) {
  Host values = host_zeros(dtype, SHAPE(COLUMNS, DEPTH));
  for (size_t i = 0; i < values.size; i++) values.at[i] = (int)((i + i / DEPTH + 8) % 16) - 8;
  Arrays w = quantized(array_of(values), f);
  if (f->bits == 4) return w;
  Host codes = host_zeros(MLX_UINT8, values.shape);
  for (size_t i = 0; i < values.size; i++) codes.at[i] = values.at[i] + 8;
  return ARRAYS(OP(mlx_view, array_of(codes), MLX_UINT32), OP(mlx_ones_like, w.at[1]),
                times(OP(mlx_ones_like, w.at[2]), -8));
}

TEST(an_outlier_that_meets_a_zero_leaves_the_other_inputs_their_product) {
  static const struct {
    mlx_dtype dtype;
    double outlier, others;
  } cases[] = {{MLX_FLOAT32, 1e6, 1},    {MLX_FLOAT32, 1e30, 1e-30}, {MLX_BFLOAT16, 1e7, 1},
               {MLX_BFLOAT16, 1, 1e-30}, {MLX_FLOAT16, 4000, 1e-3},  {MLX_FLOAT32, INFINITY, 1}};
  FOR_EACH(f, formats)
    FOR_EACH(c, cases)
      FOR_EACH(rows, row_counts) {
        if (strcmp(f->mode, "affine") != 0 || f->bits % 4) continue;
        size_t mark = pool_mark();
        describe("%d %d %s: %d rows, %g among %g", f->bits, f->group, dtypes[c->dtype].name, *rows, c->outlier,
                 c->others);
        Host x = host_random(c->dtype, SHAPE(*rows, DEPTH), -c->others, c->others);
        x.at[x.size - 48] = c->outlier;
        check_quantized(array_of(x), whole_weights(f, c->dtype), f, true, 1e-5);
        pool_release(mark);
      }
}

TEST(gathered_and_sibling_products_have_the_same_range) {
  const Format f = {"affine", 4, 64};
  Arrays w = weights_near(&f, MLX_BFLOAT16, SHAPE(1, 600, 128), -100),
         other = weights_near(&f, MLX_BFLOAT16, SHAPE(1, 7, 128), -90);
  for (int rows = 2; rows < 400; rows += 298) {
    mlx_array x = evaluated(times_power(random_array(MLX_BFLOAT16, SHAPE(rows, 1, 128), -1, 1), 126));
    Arrays y = ARRAYS(OP(mlx_quantized_matmul, x, STORED(w), true, FORMAT(&f)),
                      OP(mlx_quantized_matmul, x, STORED(other), true, FORMAT(&f)),
                      OP(mlx_gather_qmm, x, STORED(other), NO_ARRAY, I32("[0]"), true, FORMAT(&f), false));
    OK(mlx_eval(vector_of(y)));
    for (int k = 0; k < y.count; k++) expect_product(y.at[k], host_of(x), decoded(k ? other : w, &f), true, 2e-6);
  }
}

TEST(bfloat16_subnormals_count_at_any_number_of_rows) {
  static const struct {
    int x, w;
  } exponents[] = {{-128, 100}, {100, -128}, {-125, 90}, {90, -125}, {-62, -62}, {126, -100}};
  FOR_EACH(e, exponents)
    FOR_EACH(rows, row_counts) {
      describe("%d rows of 2^%d by 2^%d", *rows, e->x, e->w);
      mlx_array x = times_power(random_array(MLX_BFLOAT16, SHAPE(*rows, 678), 0, 1), e->x),
                w = times_power(random_array(MLX_BFLOAT16, SHAPE(COLUMNS, 678), 0, 1), e->w);
      FOR_EACH_ISA
        expect_product(OP(mlx_matmul, x, OP(mlx_swapaxes, w, 0, 1)), host_of(x), host_of(w), true, 2e-6);
    }
}

TEST(a_float16_group_that_spans_most_of_the_range_dequantizes) {
  const Format f = {"affine", 4, 32};
  Arrays w = ARRAYS(random_array(MLX_UINT32, SHAPE(2, 4), 0, 4e9), ARRAY(MLX_FLOAT16, "[[6144], [-6144]]"),
                    ARRAY(MLX_FLOAT16, "[[-49152], [49152]]"));
  Host want = decoded(w, &f);
  want.dtype = MLX_FLOAT16;
  EXPECT_HOST(OP(mlx_dequantize, STORED(w), FORMAT(&f), NO_ARRAY, OWN_DTYPE), want, 0);
}

/* The loops before and after a matmul or a convolution run in its step, and give the bits that they give alone. */
#include "support/functions.h"
#include "support/quantized.h"

static const Format four_bits = {"affine", 4, 64};

/* The arrays of a layer. The two matrices have a row for each column of the result. */
enum { X, W, V, BIAS, RESIDUAL, GAINS, CODES };

static mlx_array linear(mlx_array x, mlx_array w) { return OP(mlx_matmul, x, OP(mlx_transpose, w)); }
static mlx_array silu(mlx_array x) { return MUL(x, OP(mlx_sigmoid, x)); }
static mlx_array normed(const mlx_array *x) { return OP(mlx_fast_rms_norm, x[X], x[GAINS], 1e-5f); }

static mlx_array quantized_linear(mlx_array x, const mlx_array *w) {
  return OP(mlx_quantized_matmul, x, w[0], w[1], w[2], true, FORMAT(&four_bits));
}

FORMULA(bias_and_gelu, gelu((mlx_array[]) { ADD(linear(x[X], x[W]), x[BIAS]) }))
FORMULA(gated, MUL(silu(linear(x[X], x[W])), linear(x[X], x[V])))
FORMULA(residual, ADD(x[RESIDUAL], linear(x[X], x[W])))
FORMULA(comparison, OP(mlx_greater, linear(x[X], x[W]), x[BIAS]))
FORMULA(quantized_with_bias, silu(ADD(quantized_linear(x[X], x + CODES), x[BIAS])))

static mlx_array norm_and_gate(const mlx_array *x) {
  mlx_array h = normed(x);
  return MUL(silu(quantized_linear(h, x + CODES)), quantized_linear(h, x + CODES + 3));
}

static const struct {
  const char *name;
  Formula formula;
} layers[] = {{"bias and GELU", bias_and_gelu},
              {"gated", gated},
              {"residual", residual},
              {"comparison", comparison},
              {"quantized", quantized_with_bias},
              {"norm and gate", norm_and_gate}};

static Arrays layer_arrays(mlx_dtype dtype, int batch, int rows, int depth, int columns) {
  Arrays a = ARRAYS(random_array(dtype, SHAPE(batch, rows, depth), -1, 1),
                    random_array(dtype, SHAPE(columns, depth), -0.3, 0.3),
                    random_array(dtype, SHAPE(columns, depth), -0.3, 0.3), random_array(dtype, SHAPE(columns), -1, 1),
                    random_array(dtype, SHAPE(batch, rows, columns), -1, 1), random_array(dtype, SHAPE(depth), 0.5, 2));
  for (int matrix = W; matrix <= V; matrix++) {
    Arrays w = quantized(a.at[matrix], &four_bits);
    for (int k = 0; k < w.count; k++) a.at[a.count++] = w.at[k];
  }
  OK(mlx_eval(vector_of(a)));
  return a;
}

static void check_one_step(Formula formula, Arrays inputs) {
  OK(braze_set_threads(1));
  mlx_array expected = unfused(formula, inputs), result = first(apply(closure(formula), inputs));
  OK(braze_set_threads(3));
  CHECK_EQUAL(COST(result).launches, 1);
  EXPECT_SAME(result, expected);
}

CPU_TEST(a_layer_is_one_step_at_any_size) {
  static const struct {
    int batch, rows, depth, columns;
  } sizes[] = {{1, 1, 64, 1}, {1, 1, 128, 700}, {2, 3, 64, 5}, {3, 3, 192, 50}, {1, 70, 640, 130}, {2, 151, 64, 97}};
  FOR_EACH(dtype, single_and_half)
    FOR_EACH(n, sizes) {
      size_t mark = pool_mark();
      Arrays inputs = layer_arrays(*dtype, n->batch, n->rows, n->depth, n->columns);
      FOR_EACH(layer, layers)
        FOR_EACH_ISA {
          describe("%s, dtype %d, %d by %d by %d by %d", layer->name, *dtype, n->batch, n->rows, n->depth, n->columns);
          check_one_step(layer->formula, inputs);
        }
      pool_release(mark);
    }
}

FORMULA(masked_scores, ADD(times(OP(mlx_matmul, x[0], x[1]), 0.3), x[2]))

CPU_TEST(an_epilogue_broadcasts_along_any_of_the_rows_axes) {
  const Shape masks[] = {SHAPE(7, 20), SHAPE(2, 1, 1, 20), SHAPE(3, 7, 1), SHAPE(2, 3, 1, 1), SCALAR};
  const mlx_dtype floats[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_BFLOAT16};
  FOR_EACH(dtype, floats)
    FOR_EACH(mask, masks) {
      describe("dtype %d, mask %d", *dtype, (int)(mask - masks));
      check_one_step(masked_scores,
                     ARRAYS(random_array(*dtype, SHAPE(2, 3, 7, 9), -1, 1),
                            random_array(*dtype, SHAPE(2, 3, 9, 20), -1, 1), random_array(*dtype, *mask, -1, 1)));
    }
}

static mlx_array convolution(const mlx_array *x) { return OP(mlx_conv2d, x[0], x[1], 1, 1, 1, 1, 1, 1, 1); }
static mlx_array upsampling(const mlx_array *x) {
  return OP(mlx_conv_transpose2d, x[0], x[1], 2, 2, 1, 1, 1, 1, 0, 0, 1);
}

FORMULA(convolution_and_bias, silu(ADD(convolution(x), x[2])))
FORMULA(upsampling_and_bias, silu(ADD(upsampling(x), x[2])))

static mlx_array convolution_and_batch_norm(const mlx_array *x) {
  mlx_array features = convolution(x);
  return silu(MUL(features, OP(mlx_rsqrt, OP(mlx_exp, x[2]))));
}

CPU_TEST(a_convolution_has_an_epilogue) {
  Arrays inputs =
      ARRAYS(random_array(MLX_FLOAT32, SHAPE(2, 19, 23, 5), -1, 1),
             random_array(MLX_FLOAT32, SHAPE(40, 3, 3, 5), -1, 1), random_array(MLX_FLOAT32, SHAPE(40), -1, 1));
  FOR_EACH_ISA {
    check_one_step(convolution_and_bias, inputs);
    check_one_step(upsampling_and_bias, inputs);
    mlx_array result = first(apply(closure(convolution_and_batch_norm), inputs));
    CHECK_EQUAL(COST(result).launches, 2); /* The scale of each channel, and then all the rest. */
    EXPECT_SAME(result, unfused(convolution_and_batch_norm, inputs));
  }
}

FORMULA(product, linear(x[X], x[W]))

CPU_TEST(a_product_that_is_read_again_is_stored_as_well) {
  FOR_EACH(dtype, single_and_half) {
    Arrays inputs = layer_arrays(*dtype, 1, 40, 64, 300);
    mlx_array before = product(inputs.at), after = gelu((mlx_array[]){ADD(before, inputs.at[BIAS])});
    CHECK_EQUAL(COST(before, after).launches, 1);
    EXPECT_SAME(before, unfused(product, inputs));
    EXPECT_SAME(after, unfused(bias_and_gelu, inputs));
  }
}

FORMULA(plus_own_product, ADD(x[0], linear(x[0], x[1])))
FORMULA(plus_own_normed_product, ADD(x[0], linear(OP(mlx_fast_rms_norm, x[0], NO_ARRAY, 1e-5f), x[1])))
FORMULA(plus_own_left_product, ADD(x[0], OP(mlx_matmul, x[1], x[0])))

CPU_TEST(an_epilogue_never_overwrites_what_its_step_still_reads) {
  const Formula formulas[] = {plus_own_product, plus_own_normed_product, plus_own_left_product};
  FOR_EACH(dtype, single_and_half)
    FOR_EACH(formula, formulas) {
      Host values = host_random(*dtype, SHAPE(300, 300), -1, 1);
      mlx_array w = random_array(*dtype, SHAPE(300, 300), -1, 1), x = array_of(values);
      mlx_array expected = unfused(*formula, ARRAYS(array_of(values), w)), result = CALL(closure(*formula), x, w);
      DROP(x);
      EXPECT_SAME(result, expected);
    }
}

CPU_TEST(a_layer_allocates_little_but_its_result) {
  FOR_EACH(dtype, single_and_half) {
    Arrays inputs = layer_arrays(*dtype, 1, 4096, 64, 1024);
    FOR_EACH(layer, layers) {
      describe("%s, dtype %d", layer->name, *dtype);
      size_t mark = pool_mark();
      OK(braze_set_threads(1));
      mlx_array result = first(apply(closure(layer->formula), inputs));
      CHECK_RANGE(COST(result).bytes_allocated - mlx_array_nbytes(result), 0, 2 << 20);
      pool_release(mark);
    }
  }
}

/* Attention and quantized products stay on the GPU, and give the CPU's values. */
#include "support/quantized.h"

/* Declares `want` and `got`: the same expression on the CPU, evaluated, and on the GPU, not yet. */
#define ON_BOTH(expression)               \
  use_cpu(true);                          \
  start_counting();                       \
  mlx_array want = evaluated(expression); \
  CHECK_EQUAL(counted().gpu_steps, 0);    \
  use_cpu(false);                         \
  mlx_array got = (expression)

/* Gives the number of plans that it made. */
static int check_on_gpu(mlx_array got, mlx_array want, double tolerance) {
  start_counting();
  evaluated(got);
  braze_counters counts = counted();
  CHECK(counts.launches > 0);
  CHECK_EQUAL(counts.gpu_steps, counts.launches);
  EXPECT_CLOSE(got, want, tolerance);
  return (int)counts.plans;
}

static mlx_array stored(mlx_dtype dtype, Shape shape) { return evaluated(random_array(dtype, shape, -1, 1)); }
static double tolerance_for(mlx_dtype dtype) { return dtype == MLX_FLOAT32 ? 3e-5 : epsilon_of(dtype); }

/* ---- Attention ---- */

static mlx_array corner(mlx_array x, Shape shape) {
  return OP(mlx_slice, x, INTS(0, 0, 0, 0), DIMS(shape), INTS(1, 1, 1, 1));
}

/* The slices are not held, as a model's are not. */
static mlx_array attend(mlx_array q, mlx_array cache, Shape seen, mlx_array mask, Shape masked) {
  mlx_array kv = corner(cache, seen), part = mask.ctx ? corner(mask, masked) : NO_ARRAY;
  mlx_array result =
      OP(mlx_fast_scaled_dot_product_attention, q, kv, kv, 0.25f, mask.ctx ? "" : "causal", part, NO_ARRAY, false);
  DROP(kv);
  if (mask.ctx) DROP(part);
  return result;
}

GPU_TEST(a_growing_cache_keeps_one_plan_on_the_gpu) {
  FOR_EACH(dtype, single_and_half) {
    mlx_array q = stored(*dtype, SHAPE(1, 4, 2, 64)), cache = stored(*dtype, SHAPE(1, 2, 300, 64));
    for (int length = 1; length < 300; length += 59) {
      describe("%s, %d keys", dtypes[*dtype].name, length);
      ON_BOTH(attend(q, cache, SHAPE(1, 2, length, 64), NO_ARRAY, SCALAR));
      CHECK_RANGE(check_on_gpu(got, want, tolerance_for(*dtype)), 0, length == 1);
    }
  }
}

GPU_TEST(one_plan_serves_any_heads_of_a_cache_and_any_part_of_a_mask) {
  const struct {
    int heads, keys;
    Shape mask;
  } cases[] = {
      {1, 1, {4, {1, 1, 1, 1}}}, {2, 40, {4, {2, 4, 3, 40}}}, {4, 9, {4, {1, 4, 1, 9}}}, {2, 7, {4, {2, 1, 3, 1}}}};
  const mlx_dtype mask_dtypes[] = {MLX_BOOL, MLX_FLOAT32};
  mlx_array q = stored(MLX_FLOAT32, SHAPE(2, 4, 3, 8)), cache = stored(MLX_FLOAT32, SHAPE(2, 4, 50, 8));
  FOR_EACH(dtype, mask_dtypes) {
    mlx_array mask = stored(*dtype, SHAPE(2, 4, 3, 50));
    FOR_EACH(c, cases) {
      describe("%d heads, %d keys, a %s mask of %s", c->heads, c->keys, dtypes[*dtype].name, shape_text(c->mask));
      ON_BOTH(attend(q, cache, SHAPE(2, c->heads, c->keys, 8), mask, c->mask));
      CHECK_RANGE(check_on_gpu(got, want, 1e-6), 0, c == cases);
    }
  }
}

GPU_TEST(attention_takes_wide_heads_and_many_queries) {
  const Shape shapes[] = {SHAPE(1, 1, 2, 128), SHAPE(1, 1, 2, 256), SHAPE(1, 1, 2, 300), SHAPE(1, 1, 2, 512),
                          SHAPE(1, 30, 35, 4)};
  FOR_EACH(shape, shapes) {
    describe("queries of %s", shape_text(*shape));
    Shape seen = SHAPE(1, 1, shape->dim[1] > 1 ? 40 : 140, shape->dim[3]);
    mlx_array q = stored(MLX_BFLOAT16, *shape), cache = stored(MLX_BFLOAT16, SHAPE(1, 1, 141, shape->dim[3]));
    ON_BOTH(attend(q, cache, seen, NO_ARRAY, SCALAR));
    check_on_gpu(got, want, tolerance_for(MLX_BFLOAT16));
  }
}

static mlx_array laid_out(mlx_dtype dtype, Shape shape, Layout layout) {
  return evaluated(array_in_layout(host_random(dtype, shape, -1, 1), layout));
}

/* There are more queries than keys, so the causal mask leaves the first few none. */
GPU_TEST(attention_takes_every_layout_masking_and_sinks) {
  FOR_EACH(dtype, single_and_half)
    FOR_EACH_LAYOUT(layout) {
      mlx_array q = laid_out(*dtype, SHAPE(2, 2, 5, 40), layout), k = laid_out(*dtype, SHAPE(2, 1, 3, 40), layout),
                v = laid_out(*dtype, SHAPE(2, 1, 3, 70), layout),
                sinks = layout % 2 ? stored(*dtype, SHAPE(2)) : NO_ARRAY;
      mlx_array masks[] = {NO_ARRAY, laid_out(MLX_BOOL, SHAPE(5, 3), layout), laid_out(*dtype, SHAPE(2, 1, 3), layout)};
      FOR_EACH(mask, masks) {
        describe("%s, layout %d, masking %d", dtypes[*dtype].name, layout, (int)(mask - masks));
        /* It runs where its queries were made, so each side makes its own. */
        ON_BOTH(OP(mlx_fast_scaled_dot_product_attention, OP(mlx_stop_gradient, q), k, v, 0.5f,
                   mask->ctx ? "" : "causal", *mask, sinks, false));
        check_on_gpu(got, want, tolerance_for(*dtype));
      }
    }
}

/* The plan does not depend on the width of these, which the GPU's code would. */
GPU_TEST(sliced_queries_and_keys_may_change_their_width) {
  mlx_array x = stored(MLX_FLOAT32, SHAPE(1, 1, 3, 80)), v = stored(MLX_FLOAT32, SHAPE(1, 1, 3, 4));
  for (int width = 8; width < 80; width += 32) {
    mlx_array results[2];
    for (int on_cpu = 1; on_cpu >= 0; on_cpu--) {
      use_cpu(on_cpu);
      mlx_array part = corner(x, SHAPE(1, 1, 3, width));
      results[on_cpu] = OP(mlx_fast_scaled_dot_product_attention, part, part, v, 0.1f, "", NO_ARRAY, NO_ARRAY, false);
      DROP(part);
      evaluated(results[on_cpu]);
    }
    EXPECT_CLOSE(results[0], results[1], 1e-6);
  }
}

/* ---- Products ---- */

static Arrays stored_weights(const Format *f, Shape shape) {
  use_cpu(true);
  Arrays w = quantized(stored(MLX_BFLOAT16, shape), f);
  for (int k = 0; k < w.count; k++) evaluated(w.at[k]);
  use_cpu(false);
  return w;
}

GPU_TEST(quantized_products_stay_on_the_gpu) {
  FOR_EACH(f, formats) {
    Arrays w = stored_weights(f, SHAPE(5, 1408));
    for (int rows = 1; rows < 10; rows += 8)
      for (int transpose = 0; transpose < 2; transpose++) {
        describe("%s %d %d: %d rows, %d", f->mode, f->bits, f->group, rows, transpose);
        mlx_array x = stored(MLX_BFLOAT16, SHAPE(rows, 1, transpose ? 1408 : 5));
        ON_BOTH(OP(mlx_quantized_matmul, x, STORED(w), transpose, FORMAT(f)));
        check_on_gpu(got, want, tolerance_for(MLX_BFLOAT16));
      }
  }
}

GPU_TEST(experts_are_chosen_on_the_gpu_and_the_first_bad_index_is_named) {
  const Format f = {"affine", 4, 64};
  Arrays w = stored_weights(&f, SHAPE(2, 3, 5, 128));
  mlx_array x = stored(MLX_BFLOAT16, SHAPE(2, 3, 128)), left = I32("[[1], [-2]]"),
            right = ARRAY(MLX_INT8, "[5, -4, 0]");
  ON_BOTH(OP(mlx_gather_qmm, x, STORED(w), left, right, true, FORMAT(&f), false));
  check_on_gpu(got, want, tolerance_for(MLX_BFLOAT16));
  FAILS("index 6 is out of range for a batch of 6 matrices",
        mlx_array_eval(OP(mlx_gather_qmm, x, STORED(w), I32("[0, 0, 2]"), I32("[1, 6, 9]"), true, FORMAT(&f), false)));
  FAILS("index -3 is out of range for a batch of 2 matrices",
        mlx_array_eval(OP(mlx_gather_qmm, x, STORED(w), I32("[0, -3]"), I32("[1, 6]"), true, FORMAT(&f), false)));
}

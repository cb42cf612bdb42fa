/* Attention, indexing and quantized products stay on the GPU, and give the CPU's values. */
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

/* ---- Indexing ---- */

static mlx_array key(void) { return GET(mlx_array, mlx_random_key, 7); }
static mlx_array first_column(mlx_array x) { return OP(mlx_take_axis, x, I32("[0]"), 1); }

/* x[0] is a matrix, and x[1] has its shape and holds indices for either axis. */
FORMULA(flat_lookup, OP(mlx_take, x[0], x[1]))
FORMULA(row_lookup, OP(mlx_take_axis, x[0], first_column(x[1]), 0))
FORMULA(lookup_along_rows, OP(mlx_take_along_axis, x[0], x[1], 1))
FORMULA(lookup_by_two, OP(mlx_gather, x[0], VECTOR(x[1], first_column(x[1])), INTS(0, 1), INTS(1, 1)))
FORMULA(put_along_rows, OP(mlx_put_along_axis, x[0], x[1], x[0], 1))
FORMULA(add_along_columns, OP(mlx_scatter_add_axis, x[0], x[1], x[0], 0))
FORMULA(add_one_to_each_row, OP(mlx_scatter_add_axis, plus(x[0], 1), first_column(x[1]), first_column(x[0]), 1))
FORMULA(peaks_of_rows,
        OP(mlx_scatter_max_single, x[0], first_column(x[1]), OP(mlx_expand_dims_axes, x[0], INTS(1, 2)), 0))
FORMULA(side_by_side, OP(mlx_concatenate_axis, VECTOR(x[0], plus(x[0], 1)), 1))
FORMULA(stacked, OP(mlx_stack_axis, VECTOR(x[0], plus(x[0], 1)), 2))
FORMULA(padded, OP(mlx_pad_symmetric, x[0], 2, scalar_like(x[0], 1), "constant"))
FORMULA(padded_with_edges, OP(mlx_pad_symmetric, x[0], 2, scalar_like(x[0], 1), "edge"))
FORMULA(rolled, OP(mlx_roll_axis, x[0], INTS(3), 1))
FORMULA(lower_triangle, OP(mlx_tril, x[0], 1))
FORMULA(whole_steps, OP(mlx_arange, 3, 100, 2, mlx_array_dtype(x[0])))
FORMULA(fractional_steps, OP(mlx_arange, 0.5, 100, 1.25, mlx_array_dtype(x[0])))
FORMULA(identity_matrix, OP(mlx_eye, 9, 11, 1, mlx_array_dtype(x[0])))
FORMULA(random_words, OP(mlx_random_bits, INTS(7, 9), 4, key()))
FORMULA(random_bytes, OP(mlx_random_bits, INTS(7, 9), 1, key()))
FORMULA(uniform_noise, OP(mlx_random_uniform, F32("0"), F32("1"), INTS(7, 9), MLX_FLOAT32, key()))
FORMULA(normal_noise, OP(mlx_random_normal, INTS(7, 9), MLX_FLOAT32, 0, 1, key()))

GPU_TEST(indexing_joining_counting_and_drawing_stay_on_the_gpu) {
  const Formula formulas[] = {flat_lookup,
                              row_lookup,
                              lookup_along_rows,
                              lookup_by_two,
                              put_along_rows,
                              add_along_columns,
                              add_one_to_each_row,
                              peaks_of_rows,
                              side_by_side,
                              stacked,
                              padded,
                              padded_with_edges,
                              rolled,
                              lower_triangle,
                              whole_steps,
                              fractional_steps,
                              identity_matrix,
                              random_words,
                              random_bytes,
                              uniform_noise,
                              normal_noise};
  const mlx_dtype widths[] = {MLX_UINT8, MLX_BFLOAT16, MLX_FLOAT32, MLX_INT64, MLX_FLOAT64};
  FOR_EACH(dtype, widths) {
    /* Small whole numbers make every order of adding exact. */
    Host whole = host_random(MLX_INT32, SHAPE(19, 23), 0, 9);
    whole.dtype = *dtype;
    mlx_array x[] = {array_of(whole),
                     random_array(dtypes[*dtype].size == 8 ? MLX_INT64 : MLX_INT16, whole.shape, -19, 19)};
    FOR_EACH(formula, formulas) {
      describe("formula %d of %s", (int)(formula - formulas), dtypes[*dtype].name);
      ON_BOTH((*formula)(x));
      check_on_gpu(got, want, 0);
    }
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

GPU_TEST(experts_are_chosen_on_the_gpu_and_a_bad_index_is_named) {
  const Format f = {"affine", 4, 64};
  Arrays w = stored_weights(&f, SHAPE(2, 3, 5, 128));
  mlx_array x = stored(MLX_BFLOAT16, SHAPE(2, 3, 128)), left = I32("[[1], [-2]]"),
            right = ARRAY(MLX_INT8, "[5, -4, 0]");
  ON_BOTH(OP(mlx_gather_qmm, x, STORED(w), left, right, true, FORMAT(&f), false));
  check_on_gpu(got, want, tolerance_for(MLX_BFLOAT16));
  FAILS("index 9 is out of range for a batch of 6 matrices",
        mlx_array_eval(OP(mlx_gather_qmm, x, STORED(w), I32("[0, 0, 1]"), I32("[1, 6, 9]"), true, FORMAT(&f), false)));
  FAILS("index -3 is out of range for a batch of 2 matrices",
        mlx_array_eval(OP(mlx_gather_qmm, x, STORED(w), I32("[0, -3]"), I32("[1, 6]"), true, FORMAT(&f), false)));
}

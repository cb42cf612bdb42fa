/* Every way in which the matmul driver and the convolution finish a tile gives an epilogue the bits of the plain
 * product. */
#include "support/functions.h"
#include "support/quantized.h"

#include <pthread.h>
#include <unistd.h>

static const Format four_bits = {"affine", 4, 64};

static mlx_array evaluated_in(mlx_dtype dtype, Shape shape, Layout layout) {
  return evaluated(array_in_layout(host_random(dtype, shape, -1, 1), layout));
}

/* The formula's first result in one eval on three threads, against a step for each op on one thread. */
static void check_fused(Formula formula, Arrays inputs) {
  FOR_EACH_ISA {
    OK(braze_set_threads(1));
    OK(mlx_set_compile_mode(MLX_COMPILE_MODE_NO_FUSE));
    mlx_array expected = evaluated(first(apply(compiled(closure(formula)), inputs)));
    OK(mlx_set_compile_mode(MLX_COMPILE_MODE_ENABLED));
    OK(braze_set_threads(3));
    EXPECT_SAME(first(apply(closure(formula), inputs)), expected);
  }
}

/* The first can accumulate in its result. The second cannot, since the dtype changes. */
FORMULA(gate, MUL(OP(mlx_matmul, x[0], x[1]), OP(mlx_matmul, x[0], x[2])))
FORMULA(gate_as_half, OP(mlx_astype, gate(x), MLX_FLOAT16))

static mlx_array side_by_side(const mlx_array *x) {
  Arrays parts = ARRAYS(times(OP(mlx_matmul, x[0], x[1]), 3), OP(mlx_matmul, x[0], x[3]),
                        gate_as_half(ARRAYS(x[0], x[2], x[2]).at));
  for (int k = 0; k < parts.count; k++) parts.at[k] = OP(mlx_astype, parts.at[k], mlx_array_dtype(x[0]));
  return OP(mlx_concatenate_axis, vector_of(parts), -1);
}

CPU_TEST(every_method_runs_epilogues_in_every_layout) {
  static const int sizes[][3] = {{1, 3, 5},     {3, 0, 4},      {2, 300, 600},  {1, 40000, 3},
                                 {9, 5000, 17}, {20, 300, 130}, {70, 90, 1},    {300, 70, 3},
                                 {200, 80, 20}, {60, 200, 600}, {55, 2300, 70}, {50, 2100, 250},
                                 {900, 3, 17},  {3, 9, 1500},   {130, 20, 300}, {70, 40, 800}};
  const mlx_dtype floats[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_BFLOAT16};
  const Formula formulas[] = {gate, gate_as_half, side_by_side};
  FOR_EACH(n, sizes)
    for (int turned = 0; turned < 4; turned++) {
      size_t mark = pool_mark();
      mlx_dtype dtype = floats[(turned + (n - sizes)) % 3];
      Layout first_layout = turned & 1 ? TRANSPOSED : DENSE, second_layout = turned & 2 ? TRANSPOSED : DENSE;
      Shape w = SHAPE((*n)[1], (*n)[2]);
      Arrays inputs = ARRAYS(evaluated_in(dtype, SHAPE((*n)[0], (*n)[1]), turned == 2 ? STRIDED : DENSE),
                             evaluated_in(dtype, w, first_layout), evaluated_in(dtype, w, second_layout),
                             evaluated_in(dtype, SHAPE((*n)[1], 2 * (*n)[2] / 3 + 1), first_layout));
      describe("%s, %d by %d by %d, turned %d", dtypes[dtype].name, (*n)[0], (*n)[1], (*n)[2], turned);
      FOR_EACH(formula, formulas) check_fused(*formula, inputs);
      pool_release(mark);
    }
}

FORMULA(scaled, times(OP(mlx_matmul, x[0], x[1]), 3))
FORMULA(compared, OP(mlx_greater, scaled(x), scalar(mlx_array_dtype(x[0]), 0.5)))

CPU_TEST(batches_run_epilogues_however_their_rows_are_listed) {
  const Shape pairs[][2] = {{SHAPE(900, 3, 4), SHAPE(900, 4, 5)},
                            {SHAPE(3, 60, 70), SHAPE(3, 70, 80)},
                            {SHAPE(4, 1, 5, 20), SHAPE(3, 20, 33)},
                            {SHAPE(2, 3, 11, 20), SHAPE(3, 20, 70)},
                            {SHAPE(5, 7, 20), SHAPE(20, 33)}};
  FOR_EACH(pair, pairs)
    FOR_EACH(dtype, single_and_half)
      FOR_EACH_LAYOUT(layout) {
        size_t mark = pool_mark();
        describe("%s %s in layout %d", dtypes[*dtype].name, shape_text((*pair)[0]), layout);
        mlx_array w = evaluated_in(*dtype, (*pair)[1], DENSE);
        Arrays inputs = ARRAYS(evaluated_in(*dtype, (*pair)[0], layout), w, evaluated_in(*dtype, (*pair)[1], DENSE));
        check_fused(scaled, inputs);
        check_fused(compared, inputs);
        check_fused(gate, inputs);
        pool_release(mark);
      }
}

/* Only the first product is small enough for its batch to be stacked. */
FORMULA(narrow_and_wide, OP(mlx_concatenate_axis, VECTOR(OP(mlx_matmul, x[0], x[1]), OP(mlx_matmul, x[0], x[2])), -1))

CPU_TEST(a_small_product_has_the_same_bits_beside_a_large_one) {
  const Shape shapes[] = {SHAPE(5, 2, 30), SHAPE(3, 60, 30)};
  FOR_EACH(shape, shapes)
    FOR_EACH(dtype, single_and_half)
      FOR_EACH_LAYOUT(layout)
        check_fused(narrow_and_wide,
                    ARRAYS(evaluated_in(*dtype, *shape, layout), evaluated_in(*dtype, SHAPE(30, 3), TRANSPOSED),
                           evaluated_in(*dtype, SHAPE(30, 200), TRANSPOSED)));
}

FORMULA(normed_gate, gate(ARRAYS(OP(mlx_fast_rms_norm, x[0], x[3], 1e-5f), x[1], x[2]).at))

CPU_TEST(a_shallow_product_runs_its_prologue_for_every_tile) {
  check_fused(normed_gate,
              ARRAYS(evaluated_in(MLX_BFLOAT16, SHAPE(150, 32), DENSE),
                     evaluated_in(MLX_BFLOAT16, SHAPE(32, 300), DENSE),
                     evaluated_in(MLX_BFLOAT16, SHAPE(32, 300), DENSE), evaluated_in(MLX_BFLOAT16, SHAPE(32), DENSE)));
}

static mlx_array normed_product(const mlx_array *x) {
  mlx_array normed = OP(mlx_fast_rms_norm, x[0], x[1], 1e-5f);
  return times(OP(mlx_quantized_matmul, normed, x[2], x[3], x[4], true, FORMAT(&four_bits)), 0.25);
}

/* The gains are so large that every prescaled sum overflows. */
CPU_TEST(the_float64_pass_sees_the_prologue_and_comes_before_the_epilogue) {
  const int row_counts[] = {1, 5, 40};
  Arrays w = quantized(random_array(MLX_BFLOAT16, SHAPE(150, 128), -1, 1), &four_bits);
  FOR_EACH(rows, row_counts) {
    Arrays inputs = ARRAYS(random_array(MLX_BFLOAT16, SHAPE(*rows, 128), -1, 1),
                           random_array(MLX_BFLOAT16, SHAPE(128), 1e33, 2e33), w.at[0], w.at[1], w.at[2]);
    OK(mlx_eval(vector_of(inputs)));
    check_fused(normed_product, inputs);
    CHECK_RANGE(item_of(OP(mlx_max, OP(mlx_abs, normed_product(inputs.at)), false)), 1e33, 1e35);
  }
}

CPU_TEST(a_row_with_a_nan_leaves_the_others_their_float64_pass) {
  Arrays w = quantized(random_array(MLX_BFLOAT16, SHAPE(300, 128), -1, 1), &four_bits);
  Host x = host_random(MLX_BFLOAT16, SHAPE(300, 128), -1, 1);
  mlx_array gains = random_array(MLX_BFLOAT16, SHAPE(128), 1e33, 2e33);
  mlx_array clean = evaluated(normed_product(ARRAYS(array_of(x), gains, w.at[0], w.at[1], w.at[2]).at));
  x.at[(size_t)3 * 128] = NAN;
  mlx_array got = evaluated(normed_product(ARRAYS(array_of(x), gains, w.at[0], w.at[1], w.at[2]).at));
  mlx_array is_spoilt = OP(mlx_equal, counting(MLX_INT32, SHAPE(300, 1)), scalar(MLX_INT32, 3));
  EXPECT_SAME(got, OP(mlx_where, is_spoilt, scalar(MLX_BFLOAT16, NAN), clean));
}

static void *evaluate(void *array) { return mlx_array_eval(*(mlx_array *)array) ? NULL : array; }

/* The deepest calls are those of a prologue in the float64 pass. */
CPU_TEST(products_fit_a_small_stack) {
#ifdef BRAZE_SANITIZED
  const long bytes = 256 << 10;
#else
  const long bytes = 64 << 10;
#endif
  const int depths[] = {128, 256, 576, 1536};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  long least = sysconf(_SC_THREAD_STACK_MIN);
  assert_int_equal(pthread_attr_setstacksize(&attributes, (size_t)(least > bytes ? least : bytes)), 0);
  FOR_EACH(depth, depths) {
    Arrays w = quantized(random_array(MLX_BFLOAT16, SHAPE(600, *depth), -1, 1), &four_bits);
    Arrays inputs = ARRAYS(random_array(MLX_BFLOAT16, SHAPE(1, *depth), -1, 1),
                           random_array(MLX_BFLOAT16, SHAPE(*depth), 1e33, 2e33), w.at[0], w.at[1], w.at[2]);
    OK(mlx_eval(vector_of(inputs)));
    mlx_array expected = evaluated(normed_product(inputs.at)), got = normed_product(inputs.at);
    pthread_t thread;
    void *done = NULL;
    assert_int_equal(pthread_create(&thread, &attributes, evaluate, &got), 0);
    pthread_join(thread, &done);
    assert_non_null(done);
    EXPECT_SAME(got, expected);
  }
  pthread_attr_destroy(&attributes);
}

static int groups_of(const mlx_array *x) { return mlx_array_dim(x[0], 3) / mlx_array_dim(x[1], 3); }

FORMULA(biased_convolution, ADD(OP(mlx_conv2d, x[0], x[1], 1, 1, 1, 1, 1, 1, groups_of(x)), x[2]))
FORMULA(biased_upsampling, ADD(OP(mlx_conv_transpose2d, x[0], x[1], 3, 2, 0, 0, 1, 1, 0, 0, groups_of(x)), x[2]))

CPU_TEST(convolutions_run_epilogues_with_any_groups_and_blocks) {
  static const struct {
    int width, channels, features, groups;
  } cases[] = {{9, 4, 70, 1}, {150, 3, 5, 1}, {12, 150, 150, 150}, {12, 36, 18, 3}, {20, 24, 80, 2}};
  FOR_EACH(c, cases)
    FOR_EACH(dtype, single_and_half) {
      size_t mark = pool_mark();
      describe("%s, %d channels to %d in %d groups", dtypes[*dtype].name, c->channels, c->features, c->groups);
      Arrays inputs = ARRAYS(evaluated_in(*dtype, SHAPE(2, 13, c->width, c->channels), DENSE),
                             evaluated_in(*dtype, SHAPE(c->features, 2, 3, c->channels / c->groups), DENSE),
                             evaluated_in(*dtype, SHAPE(c->features), DENSE));
      check_fused(biased_convolution, inputs);
      check_fused(biased_upsampling, inputs);
      pool_release(mark);
    }
}

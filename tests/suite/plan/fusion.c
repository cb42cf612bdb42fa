/* Fusion and reuse, seen through braze_stats. */
#include "support/functions.h"

static mlx_array matrix(int rows, int columns) { return random_array(MLX_FLOAT32, SHAPE(rows, columns), -2, 2); }

FORMULA(softmax, OP(mlx_softmax_axis, x[0], -1, false))

static const struct {
  const char *name;
  Formula formula;
} layers[] = {{"gelu", gelu}, {"softmax", softmax}, {"softmax by hand", softmax_by_hand}, {"layer norm", layer_norm}};

/* ---- Fusion ---- */

TEST(a_layer_is_one_launch_and_one_buffer) {
  mlx_array x = matrix(256, 1000);
  FOR_EACH(layer, layers)
    FOR_EACH_ISA {
      mlx_closure f = closure(layer->formula);
      const char *const ways[] = {"with intermediates held", "plain", "compiled", "shapeless"};
      mlx_array results[] = {layer->formula(&x), CALL(f, x), CALL(compiled(f), x), CALL(shapeless(f), x)};
      for (size_t way = 0; way < COUNT(ways); way++) {
        describe("%s, %s", layer->name, ways[way]);
        braze_counters cost = COST(results[way]);
        CHECK_EQUAL(cost.launches, 1);
        CHECK_RANGE(cost.bytes_allocated, mlx_array_nbytes(x), 1.5 * mlx_array_nbytes(x));
      }
    }
}

TEST(leaves_and_views_are_not_launches) {
  mlx_array x = matrix(100, 200), part = OP(mlx_slice, x, INTS(0, 9), INTS(100, 189), INTS(2, 1));
  braze_counters cost =
      COST(x, OP(mlx_transpose, x), OP(mlx_reshape, x, INTS(-1)), OP(mlx_broadcast_to, part, INTS(3, 50, 180)));
  CHECK_EQUAL(cost.launches, 0);
  CHECK_EQUAL(cost.bytes_allocated, 0);
}

TEST(views_casts_and_reductions_join_the_kernel_that_reads_them) {
  mlx_array x = matrix(200, 200);
  CHECK_EQUAL(COST(OP(mlx_exp, ADD(OP(mlx_transpose, x), OP(mlx_astype, x, MLX_FLOAT16)))).launches, 1);
  CHECK_EQUAL(COST(OP(mlx_sum_axis, OP(mlx_square, plus(x, 1)), 1, false)).launches, 1);
  CHECK_EQUAL(COST(OP(mlx_sum_axis, OP(mlx_square, plus(x, 1)), 0, false)).launches, 1);
}

TEST(outputs_that_share_their_work_share_a_kernel) {
  mlx_array shared = OP(mlx_tanh, matrix(100, 200));
  CHECK_EQUAL(COST(plus(shared, 1), times(shared, 2)).launches, 1);
}

TEST(a_compiled_element_function_fuses_with_its_neighbours) {
  mlx_closure f = compiled(closure(gelu));
  CHECK_EQUAL(COST(plus(CALL(f, CALL(f, times(matrix(100, 200), 2))), 1)).launches, 1);
}

FORMULA(repeated_and_dead_work, (OP(mlx_sort, x[0]), ADD(OP(mlx_matmul, x[0], x[0]), OP(mlx_matmul, x[0], x[0]))))

TEST(compile_merges_duplicates_and_drops_dead_code) {
  CHECK_RANGE(COST(CALL(compiled(closure(repeated_and_dead_work)), matrix(64, 64))).launches, 1, 2);
}

static Arrays largest_first(Arrays in, void *unused) {
  mlx_array raised = plus(in.at[0], 1);
  return ARRAYS(raised, SUM(raised), OP(mlx_max_axis, raised, 0, false), in.at[0]);
}

TEST(a_compiled_function_gives_its_outputs_in_their_own_order) {
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(300, 300), -1, 1);
  Arrays got = apply(compiled(closure_with(largest_first, NULL)), ARRAYS(x)), want = largest_first(ARRAYS(x), NULL);
  for (int i = 0; i < want.count; i++) EXPECT_SAME(got.at[i], want.at[i]);
}

TEST(a_costly_held_value_is_not_computed_twice) {
  mlx_array x = matrix(100, 100), product = OP(mlx_matmul, x, x);
  evaluated(plus(product, 1));
  CHECK_EQUAL(COST(product).launches, 0);
}

TEST(a_small_held_value_does_not_pin_a_large_buffer) {
  size_t before = active_memory();
  mlx_array x = matrix(1000, 1000), totals = OP(mlx_sum_axis, x, 1, false);
  evaluated(plus(totals, 1));
  DROP(x);
  CHECK_RANGE(active_memory() - before, 0, 100000);
}

/* ---- Reuse ---- */

TEST(new_shapes_need_no_new_kernels) {
  FOR_EACH(layer, layers)
    FOR_EACH_ISA {
      describe("%s", layer->name);
      mlx_closure plain = closure(layer->formula), f = compiled(plain);
      for (int rows = 3; rows <= 52; rows++) {
        size_t mark = pool_mark();
        mlx_array x = matrix(rows, rows % 2 ? 64 : 77);
        EXPECT_SAME(CALL(f, x), CALL(plain, x));
        if (rows == 3) start_counting();
        pool_release(mark);
      }
      CHECK_EQUAL(counted().kernels_emitted, 0);
    }
}

/* As a decoder builds for each token: the same structure, with another offset and another scalar. */
static mlx_array decoding_step(mlx_array table, int position) {
  mlx_array rows = times(OP(mlx_slice, table, INTS(position, 0), INTS(position + 40, 200), INTS(1, 1)), position + 0.5);
  return layer_norm(&rows);
}

TEST(a_rebuilt_graph_reuses_its_plan_with_new_offsets_and_scalars) {
  mlx_array table = matrix(100, 200);
  evaluated(decoding_step(table, 1));
  for (int position = 2; position < 10; position++) {
    mlx_array result = decoding_step(table, position);
    braze_counters cost = COST(result);
    CHECK_EQUAL(cost.plans, 0);
    CHECK_EQUAL(cost.plan_hits, 1);
    CHECK_EQUAL(cost.kernels_emitted, 0);
    mlx_array rows = evaluated(OP(mlx_take_axis, table, OP(mlx_arange, position, position + 40, 1, MLX_INT32), 0));
    rows = evaluated(times(rows, position + 0.5));
    EXPECT_SAME(result, layer_norm(&rows));
  }
}

TEST(shapes_that_never_recur_do_not_push_out_a_plan_in_use) {
  mlx_array x = matrix(3, 5);
  for (int i = 0; i < 2; i++) evaluated(times(x, 2));
  for (int length = 1; length < 2500; length++) evaluated(OP(mlx_arange, 0, length, 1, MLX_INT32));
  CHECK_EQUAL(COST(times(x, 2)).plan_hits, 1);
}

static mlx_array combine(mlx_array a, mlx_array b) { return SUM(plus(times(SUB(MUL(a, a), b), 2), 1)); }

TEST(a_plan_is_not_reused_for_other_aliasing_or_strides) {
  mlx_array x = counting(MLX_INT32, SHAPE(30, 30)), zeros = evaluated(times(x, 0));
  mlx_array columns = evaluated(OP(mlx_broadcast_to, counting(MLX_INT32, SHAPE(30, 1)), INTS(30, 30)));
  const int sum = 899 * 900 / 2, sum_of_squares = 899 * 900 / 6 * 1799;
  CHECK_EQUAL(item_of(combine(x, x)), 2 * (sum_of_squares - sum) + 900);
  CHECK_EQUAL(item_of(combine(x, zeros)), 2 * sum_of_squares + 900);
  CHECK_EQUAL(item_of(combine(x, columns)), 2 * (sum_of_squares - 30 * 435) + 900);
}

TEST(temporaries_share_memory_by_lifetime) {
  mlx_array weights = matrix(64, 64), x = matrix(4096, 64);
  for (int layer = 0; layer < 24; layer++) {
    OK(mlx_matmul(&x, x, weights, test_stream));
    OK(mlx_tanh(&x, x, test_stream));
  }
  size_t before = active_memory(), peak = 0;
  OK(mlx_reset_peak_memory());
  evaluated(x);
  OK(mlx_get_peak_memory(&peak));
  CHECK_RANGE(peak, 1, before + 6 * mlx_array_nbytes(x));
}

/* ---- Results too large for the cache, which are written past it ---- */

static mlx_array centred(mlx_array x) { return SUB(x, OP(mlx_max_axis, x, -1, true)); }

TEST(a_large_result_is_whole_whatever_its_width_and_alignment) {
  const struct {
    mlx_dtype dtype;
    int rows, columns;
  } cases[] = {
      {MLX_FLOAT32, 8200, 1040}, {MLX_FLOAT32, 8200, 1031}, {MLX_FLOAT64, 87400, 48}, {MLX_INT16, 16400, 1040}};
  FOR_EACH(c, cases) {
    describe("%s, %d columns", dtypes[c->dtype].name, c->columns);
    size_t mark = pool_mark();
    mlx_array row = counting(c->dtype, SHAPE(c->columns)), heights = OP(mlx_arange, 0, c->rows, 1, c->dtype);
    mlx_array large = evaluated(centred(ADD(OP(mlx_expand_dims, heights, 1), row)));
    EXPECT_SAME(OP(mlx_max_axis, large, 0, false), centred(row));
    EXPECT_SAME(OP(mlx_min_axis, large, 0, false), centred(row));
    pool_release(mark);
  }
}

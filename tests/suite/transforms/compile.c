/* Compiled functions and their cache. */
#include "support/catalogue.h"

/* Adds `amount` to its first input, and counts its calls. */
typedef struct {
  int amount, calls, failures_left;
} Adder;

static Arrays add_amount(Arrays x, void *context) {
  Adder *adder = context;
  adder->calls++;
  return adder->failures_left-- > 0 ? NO_ARRAYS : ARRAYS(plus(x.at[0], adder->amount));
}

static mlx_closure adding(Adder *adder) { return closure_with(add_amount, adder); }

static mlx_closure compiled_as(mlx_closure f, uintptr_t id, uint64_t constant) {
  return GET(mlx_closure, mlx_detail_compile, f, id, false, &constant, 1);
}

/* How many of two calls ran the callback. */
static int calls_in_two(mlx_closure f, Adder *adder) {
  int before = adder->calls;
  CHECK_EQUAL(item_of(CALL(f, I32("10"))), 10 + adder->amount);
  CHECK_EQUAL(item_of(CALL(f, I32("20"))), 20 + adder->amount);
  return adder->calls - before;
}

static void check_use(const Use *use) {
  mlx_closure f = compiled(closure(use->formula));
  start_counting();
  for (int call = 0; call < 2; call++) {
    Arrays inputs = sample_inputs(use);
    EXPECT_SAME(first(apply(f, inputs)), use->formula(inputs.at));
  }
  CHECK(counted().traces == 1 && counted().cache_hits == 1);
}

TEST(every_op_gives_the_same_bits_compiled) { for_each_use(check_use); }

/* ---- The cache ---- */

TEST(the_first_call_traces_and_later_calls_replay) {
  Adder adder = {.amount = 1};
  mlx_closure f = compiled(adding(&adder));
  CHECK_EQUAL(adder.calls, 0);
  CHECK_EQUAL(calls_in_two(f, &adder), 1);
  CHECK(!is_available(CALL(f, I32("1"))));
}

TEST(entries_accumulate_by_count_shape_and_dtype) {
  Adder adder = {.amount = 1};
  mlx_closure f = compiled(adding(&adder));
  for (int round = 0; round < 2; round++) {
    EXPECT_I32(CALL(f, I32("[1, 2]")), "[2, 3]");
    EXPECT_F32(CALL(f, F32("[1, 2]")), "[2, 3]");
    EXPECT_I32(CALL(f, I32("[1, 2, 3]")), "[2, 3, 4]");
    EXPECT_I32(CALL(f, I32("[[1, 2]]")), "[[2, 3]]");
    EXPECT_I32(CALL(f, I32("[1, 2]"), I32("0")), "[2, 3]");
    CHECK_EQUAL(adder.calls, 5);
  }
}

TEST(the_layout_of_an_input_needs_no_new_trace) {
  mlx_closure f = compiled(closure(layer_norm));
  Host x = host_random(MLX_FLOAT32, SHAPE(9, 21), -1, 1);
  start_counting();
  FOR_EACH_LAYOUT(layout)
    FOR_EACH_ISA {
      mlx_array input = evaluated(array_in_layout(x, layout));
      EXPECT_SAME(CALL(f, input), layer_norm(&input));
    }
  CHECK_EQUAL(counted().traces, 1);
}

TEST(each_compile_call_makes_a_new_id) {
  Adder adder = {.amount = 1};
  mlx_closure f = adding(&adder);
  CHECK_EQUAL(calls_in_two(compiled(f), &adder), 1);
  CHECK_EQUAL(calls_in_two(compiled(f), &adder), 1);
}

TEST(closures_with_one_id_and_constants_share_a_trace) {
  Adder one = {.amount = 1}, two = {.amount = 2};
  mlx_closure f = compiled_as(adding(&one), 7, 0);
  CHECK_EQUAL(calls_in_two(f, &one), 1);
  DROP(f);
  EXPECT_I32(CALL(compiled_as(adding(&two), 7, 0), I32("10")), "11");
  CHECK_EQUAL(calls_in_two(compiled_as(adding(&two), 7, (uint64_t)1 << 63), &two), 1);
  CHECK_EQUAL(calls_in_two(compiled_as(adding(&two), 8, 0), &two), 1);
  CHECK_EQUAL(calls_in_two(GET(mlx_closure, mlx_detail_compile, adding(&two), 7, false, NULL, 0), &two), 1);
  CHECK_EQUAL(calls_in_two(GET(mlx_closure, mlx_detail_compile, adding(&two), 7, true, NULL, 0), &two), 1);
}

TEST(erase_drops_one_id_and_clear_drops_all) {
  Adder adder = {.amount = 1};
  mlx_closure f = compiled_as(adding(&adder), 1, 0), g = compiled_as(adding(&adder), 2, 0),
              h = compiled(adding(&adder));
  CHECK_EQUAL(calls_in_two(f, &adder) + calls_in_two(g, &adder) + calls_in_two(h, &adder), 3);
  OK(mlx_detail_compile_erase(compile_cache(), 1));
  OK(mlx_detail_compile_erase(compile_cache(), 999));
  CHECK_EQUAL(calls_in_two(f, &adder), 1);
  CHECK_EQUAL(calls_in_two(g, &adder) + calls_in_two(h, &adder), 0);
  OK(mlx_detail_compile_clear_cache(compile_cache()));
  CHECK_EQUAL(calls_in_two(f, &adder) + calls_in_two(g, &adder) + calls_in_two(h, &adder), 3);
}

TEST(a_lazy_result_outlives_its_entry) {
  mlx_closure f = compiled(closure(softmax_by_hand));
  mlx_array result = CALL(f, F32("[3, 3]"));
  DROP(f);
  OK(mlx_detail_compile_clear_cache(compile_cache()));
  EXPECT_F32(result, "[0.5, 0.5]");
}

TEST(a_failed_trace_is_not_cached) {
  Adder adder = {.amount = 1, .failures_left = 1};
  mlx_closure f = compiled(adding(&adder));
  FAILS("", apply_status(f, ARRAYS(I32("1"))));
  CHECK_EQUAL(calls_in_two(f, &adder), 1);
}

enum { CONSTANT_BYTES = 4096 };

static Arrays add_large_constant(Arrays x, void *context) {
  return ARRAYS(ADD(x.at[0], counting(MLX_FLOAT32, SHAPE(CONSTANT_BYTES / 4))));
}

TEST(the_cache_is_bounded_and_keeps_what_is_in_use) {
  Adder adder = {.amount = 1};
  mlx_closure f = closure_with(add_large_constant, NULL), busy = compiled(adding(&adder));
  size_t before = active_memory();
  for (int variant = 0; variant < 3000; variant++) {
    size_t mark = pool_mark();
    evaluated(CALL(compiled_as(f, 1, variant), F32("1")));
    calls_in_two(busy, &adder);
    pool_release(mark);
  }
  CHECK_RANGE(active_memory() - before, 0, 1100 * CONSTANT_BYTES);
  CHECK_RANGE(adder.calls, 1, 3);
}

TEST(entries_go_with_the_last_copy_of_their_closure) {
  size_t before = active_memory(), mark = pool_mark();
  evaluated(CALL(compiled(closure_with(add_large_constant, NULL)), F32("1")));
  pool_release(mark);
  CHECK_EQUAL(active_memory(), before);
}

static int echo(mlx_vector_array *res, const mlx_vector_array in, void *payload) {
  return mlx_vector_array_set(res, in);
}

static Arrays call_through(Arrays x, void *f) { return apply(checkpointed((mlx_closure){f}), x); }

TEST(the_cache_keeps_no_closure_and_no_input) {
  int releases = 0;
  size_t before = active_memory(), mark = pool_mark();
  mlx_closure f = OWN(mlx_closure_new_func_payload(echo, &releases, count_release));
  mlx_array x = counting(MLX_INT32, SHAPE(9999));
  EXPECT_SAME(CALL(compiled_as(f, 1, 0), x), x);
  EXPECT_SAME(CALL(compiled_as(closure_with(call_through, f.ctx), 2, 0), x), x);
  pool_release(mark);
  CHECK_EQUAL(releases, 1);
  CHECK_EQUAL(active_memory(), before);
}

/* ---- Modes ---- */

TEST(disabling_affects_only_closures_made_meanwhile) {
  Adder adder = {.amount = 1};
  mlx_closure earlier = compiled(adding(&adder));
  OK(mlx_disable_compile());
  mlx_closure meanwhile = compiled(adding(&adder));
  CHECK_EQUAL(calls_in_two(earlier, &adder), 1);
  OK(mlx_enable_compile());
  CHECK_EQUAL(calls_in_two(meanwhile, &adder), 2);
  CHECK_EQUAL(calls_in_two(compiled(adding(&adder)), &adder), 1);
}

TEST(every_mode_gives_the_same_bits_and_all_but_one_cache) {
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(30, 70), -2, 2);
  for (mlx_compile_mode mode = MLX_COMPILE_MODE_DISABLED; mode <= MLX_COMPILE_MODE_ENABLED; mode++) {
    describe("mode %d", mode);
    OK(mlx_set_compile_mode(mode));
    Adder adder = {.amount = 1};
    CHECK_EQUAL(calls_in_two(compiled(adding(&adder)), &adder), mode == MLX_COMPILE_MODE_DISABLED ? 2 : 1);
    EXPECT_SAME(CALL(compiled(closure(layer_norm)), x), layer_norm(&x));
  }
  FAILS("77", mlx_set_compile_mode((mlx_compile_mode)77));
}

TEST(under_another_transform_the_callback_is_simply_called) {
  Adder adder = {.amount = 1};
  mlx_closure f = compiled(adding(&adder));
  start_counting();
  for (int call = 0; call < 2; call++) EXPECT_F32(CALL(gradient(f), F32("5")), "1");
  CHECK(adder.calls == 2 && counted().traces == 0);
  mlx_closure outer = compiled(gradient(f));
  for (int call = 0; call < 2; call++) EXPECT_F32(CALL(outer, F32("5")), "1");
  CHECK(adder.calls == 3 && counted().traces == 1);
}

/* ---- What a trace holds ---- */

static Arrays assorted_outputs(Arrays x, void *context) {
  mlx_array difference = SUB(x.at[0], x.at[1]);
  return ARRAYS(difference, x.at[1], SUM(difference), plus(I32("6"), 1), difference, SUB(x.at[0], x.at[1]),
                OP(mlx_expand_dims, difference, 0));
}

TEST(results_may_be_inputs_constants_repeats_and_views) {
  mlx_closure f = compiled(closure_with(assorted_outputs, NULL));
  mlx_array same = I32("[1, 1]");
  EXPECT_I32(CALL(f, same, same), "[0, 0]");
  const char *const want[] = {"[4, 5]", "[1, 2]", "9", "7", "[4, 5]", "[4, 5]", "[[4, 5]]"};
  Arrays outputs = apply(f, ARRAYS(I32("[5, 7]"), I32("[1, 2]")));
  assert_int_equal(outputs.count, COUNT(want));
  for (int i = outputs.count; i-- > 0;) EXPECT_I32(outputs.at[i], want[i]);
}

FORMULA(constant, I32("[4, 2]"))

TEST(a_function_may_have_no_inputs) {
  mlx_closure f = compiled(closure(constant));
  for (int call = 0; call < 2; call++) EXPECT_I32(first(apply(f, NO_ARRAYS)), "[4, 2]");
}

TEST(captured_arrays_are_frozen_at_trace_time) {
  mlx_array captured = plus(I32("[9, 19]"), 1);
  mlx_closure f = compiled(closure_with(add_captured, &captured));
  EXPECT_I32(CALL(f, I32("1")), "[11, 21]");
  OK(mlx_slice_update(&captured, captured, I32("0"), INTS(0), INTS(1), INTS(1), test_stream));
  EXPECT_I32(captured, "[0, 20]");
  EXPECT_I32(CALL(f, I32("2")), "[12, 22]");
}

TEST(capturing_one_of_the_inputs_is_an_error) {
  mlx_array x = I32("[1, 2]"), derived = times(x, 2);
  FAILS("input 0|captured", apply_status(compiled(closure_with(add_captured, &x)), ARRAYS(x)));
  FAILS("input 0|captured", apply_status(compiled(closure_with(add_captured, &derived)), ARRAYS(x)));
}

FORMULA(scale_precisely, times(OP(mlx_abs, x[0]), 1 + 2 * epsilon_of(mlx_array_dtype(x[0]))))
FORMULA(signed_zeros, SUB(DIV(x[0], F32("0")), DIV(x[0], F32("-0"))))
FORMULA(tempting_identities, OP(mlx_stack, VECTOR(times(x[0], 0), SUB(x[0], x[0]), DIV(x[0], x[0]), plus(x[0], 0))))

TEST(simplification_changes_no_bit) {
  FOR_EACH(dtype, real_dtypes)
    EXPECT_SAME(CALL(compiled(closure(scale_precisely)), scalar(*dtype, -4)),
                scalar(*dtype, 4 + 8 * epsilon_of(*dtype)));
  EXPECT_F32(CALL(compiled(closure(signed_zeros)), F32("1")), "inf");
  EXPECT_SAME(CALL(compiled(closure(tempting_identities)), F32("[inf, -0]")),
              F32("[[nan, -0], [nan, 0], [nan, nan], [inf, 0]]"));
}

static Arrays read_and_leak(Arrays x, void *leaked) {
  mlx_array doubled = times(x.at[0], 2);
  mlx_string text = mlx_string_new();
  float item = 0;
  FAILS("", mlx_array_item_float32(&item, doubled));
  FAILS("", mlx_array_tostring(&text, x.at[0]));
  FAILS("", mlx_async_eval(VECTOR(doubled)));
  EXPECT_F32(plus(F32("1"), 2), "3");
  OK(mlx_array_set(leaked, doubled));
  return ARRAYS(doubled);
}

TEST(a_traced_value_cannot_be_read_during_the_trace_or_after) {
  mlx_array leaked = F32("0");
  EXPECT_F32(CALL(compiled(closure_with(read_and_leak, &leaked)), F32("4")), "8");
  FAILS("", mlx_array_eval(leaked));
}

/* ---- The global random key ---- */

FORMULA(draw, OP(mlx_random_bits, INTS(4), 4, NO_ARRAY))

static mlx_array draw_twice(const mlx_array *x) {
  mlx_array earlier = draw(x);
  return SUB(earlier, draw(x));
}

TEST(compiled_draws_follow_the_global_key_as_plain_ones_do) {
  mlx_closure plain = closure(draw_twice), versions[] = {compiled(plain), shapeless(compiled(plain))};
  FOR_EACH(f, versions)
    for (int seed = 1; seed <= 2; seed++) {
      OK(mlx_random_seed(seed));
      mlx_array want[3];
      FOR_EACH(result, want) *result = first(apply(plain, NO_ARRAYS));
      mlx_array next = draw(NULL);
      OK(mlx_random_seed(seed));
      FOR_EACH(result, want) EXPECT_SAME(first(apply(*f, NO_ARRAYS)), *result);
      EXPECT_SAME(draw(NULL), next);
    }
}

static Arrays draw_and_fail(Arrays x, void *context) {
  draw(x.at);
  return NO_ARRAYS;
}

TEST(a_trace_that_fails_or_draws_nothing_leaves_the_key_alone) {
  OK(mlx_random_seed(3));
  mlx_array want = draw(NULL);
  OK(mlx_random_seed(3));
  FAILS("", apply_status(compiled(closure_with(draw_and_fail, NULL)), NO_ARRAYS));
  evaluated(CALL(compiled(closure(gelu)), F32("1")));
  EXPECT_SAME(draw(NULL), want);
}

/* ---- A training loop ---- */

FORMULA(squared_error, OP(mlx_mean, OP(mlx_square, SUB(OP(mlx_matmul, x[1], x[0]), x[2])), false))

static Arrays descend(Arrays x, void *context) {
  Derived loss = value_and_grad(closure(squared_error), x, INTS(0));
  return ARRAYS(SUB(x.at[0], first(loss.derivatives)), first(loss.values));
}

TEST(a_compiled_step_fits_a_linear_model_in_constant_memory) {
  mlx_array features = random_array(MLX_FLOAT32, SHAPE(200, 3), -1, 1), weights = F32("[0, 0, 0]");
  mlx_array targets = evaluated(OP(mlx_matmul, features, F32("[2, -1, 0.5]")));
  mlx_closure step = compiled(closure_with(descend, NULL));
  size_t settled = 0;
  for (int i = 0; i < 50; i++) {
    size_t mark = pool_mark();
    OK(mlx_array_set(&weights, evaluated(CALL(step, weights, features, targets))));
    pool_release(mark);
    if (i == 1) settled = active_memory();
  }
  CHECK_EQUAL(active_memory(), settled);
  EXPECT_NEAR(weights, MLX_FLOAT32, "[2, -1, 0.5]", 1e-5);
}

/* ---- What a compiled function leaves behind ---- */

FORMULA(noisy_lookup, ADD(OP(mlx_take, x[0], x[1]), OP(mlx_astype, SUM(draw(NULL)), MLX_FLOAT32)))

TEST(a_failed_call_does_not_spoil_the_random_key) {
  mlx_closure f = compiled(closure(noisy_lookup));
  FAILS("9", mlx_array_eval(CALL(f, F32("[1, 2]"), I32("9"))));
  OK(mlx_array_eval(CALL(f, F32("[1, 2]"), I32("1"))));
  OK(mlx_array_eval(draw(NULL)));
}

static Arrays large_and_small(Arrays x, void *context) {
  return ARRAYS(ADD(x.at[0], OP(mlx_astype, SUM(draw(NULL)), MLX_FLOAT32)), SUM(x.at[0]));
}

TEST(neither_the_key_nor_a_lazy_sibling_keeps_an_output_alive) {
  mlx_array x = counting(MLX_FLOAT32, SHAPE(100000));
  size_t before = active_memory();
  mlx_vector_array outputs = {0};
  OK(mlx_closure_apply(&outputs, compiled(closure_with(large_and_small, NULL)), VECTOR(x)));
  Arrays both = arrays_in(outputs);
  OK(mlx_vector_array_free(outputs));
  OK(mlx_array_eval(both.at[0]));
  DROP(both.at[0]);
  CHECK_RANGE(active_memory() - before, 0, 1000);
  CHECK_RANGE(item_of(both.at[1]), 4.9999e9, 5.0e9);
}

FORMULA(weigh_by_position, SUM(MUL(x[0], OP(mlx_arange, 0, mlx_array_size(x[0]), 1, MLX_FLOAT32))))

TEST(folded_constants_count_against_the_cache) {
  enum { LENGTH = 2 << 20, SHAPES = 48 }; /* 384 MB of constants in all. */
  mlx_closure f = compiled(closure(weigh_by_position));
  for (int i = 0; i < SHAPES; i++) {
    mlx_array result = CALL(f, OP(mlx_zeros, INTS(LENGTH + i), MLX_FLOAT32));
    DROP(result);
  }
  CHECK_RANGE(active_memory(), 0, 256 << 20);
}

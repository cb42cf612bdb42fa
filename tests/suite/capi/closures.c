/* The six kinds of closure: calling them, their payloads, and their failures. */
#include "support/functions.h"

/* A payload. Callbacks that have one return its `status` and count their calls. */
typedef struct {
  int status, calls, releases;
} Tally;

static void release(void *tally) { ((Tally *)tally)->releases++; }

static int finish(void *payload, int status) {
  Tally *tally = payload;
  tally->calls++;
  return status ? status : tally->status;
}

static int echo(mlx_vector_array *res, const mlx_vector_array in) {
  CHECK(res->ctx == NULL);
  return mlx_vector_array_set(res, in);
}

static int echo_tally(mlx_vector_array *res, const mlx_vector_array in, void *tally) {
  return finish(tally, echo(res, in));
}

static int pick_key(mlx_vector_array *res, const mlx_vector_array in, const mlx_map_string_to_array named) {
  return mlx_vector_array_set_value(res,
                                    ADD(first(arrays_in(in)), GET(mlx_array, mlx_map_string_to_array_get, named, "k")));
}

static int pick_key_tally(mlx_vector_array *res, const mlx_vector_array in, const mlx_map_string_to_array named,
                          void *tally) {
  return finish(tally, pick_key(res, in, named));
}

static int echo_and_negate(mlx_vector_array *values, mlx_vector_array *gradients, const mlx_vector_array in) {
  return echo(values, in) || mlx_vector_array_set_value(gradients, OP(mlx_negative, first(arrays_in(in))));
}

static int echo_and_negate_tally(mlx_vector_array *values, mlx_vector_array *gradients, const mlx_vector_array in,
                                 void *tally) {
  return finish(tally, echo_and_negate(values, gradients, in));
}

static int join_three(mlx_vector_array *res, const mlx_vector_array a, const mlx_vector_array b,
                      const mlx_vector_array c) {
  return mlx_vector_array_set_value(
      res, OP(mlx_stack, VECTOR(first(arrays_in(a)), first(arrays_in(b)), first(arrays_in(c)))));
}

static int join_three_tally(mlx_vector_array *res, const mlx_vector_array a, const mlx_vector_array b,
                            const mlx_vector_array c, void *tally) {
  return finish(tally, join_three(res, a, b, c));
}

static int join_last_number(mlx_vector_array *res, const mlx_vector_array a, const mlx_vector_array b,
                            const int *numbers, size_t count) {
  return join_three(res, a, b, VECTOR(scalar(MLX_INT32, numbers[count - 1])));
}

static int join_last_number_tally(mlx_vector_array *res, const mlx_vector_array a, const mlx_vector_array b,
                                  const int *numbers, size_t count, void *tally) {
  return finish(tally, join_last_number(res, a, b, numbers, count));
}

static int echo_last_axis(mlx_vector_array *res, mlx_vector_int *res_axes, const mlx_vector_array in, const int *axes,
                          size_t count) {
  return echo(res, in) || mlx_vector_int_set_value(res_axes, axes[count - 1]);
}

static int echo_last_axis_tally(mlx_vector_array *res, mlx_vector_int *res_axes, const mlx_vector_array in,
                                const int *axes, size_t count, void *tally) {
  return finish(tally, echo_last_axis(res, res_axes, in, axes, count));
}

static void check_plain(mlx_closure f) { EXPECT_I32(CALL(f, I32("1")), "1"); }

static void check_kwargs(mlx_closure_kwargs f) {
  mlx_map_string_to_array named = OWN(mlx_map_string_to_array_new());
  OK(mlx_map_string_to_array_insert(named, "k", I32("20")));
  EXPECT_I32(first(arrays_in(GET(mlx_vector_array, mlx_closure_kwargs_apply, f, VECTOR(I32("1")), named))), "21");
}

static void check_value_and_grad(mlx_closure_value_and_grad f) {
  mlx_vector_array values = VECTOR(I32("0")), gradients = VECTOR(I32("0"));
  OK(mlx_closure_value_and_grad_apply(&values, &gradients, f, VECTOR(I32("1"))));
  EXPECT_I32(first(arrays_in(values)), "1");
  EXPECT_I32(first(arrays_in(gradients)), "-1");
}

static void check_custom(mlx_closure_custom f) {
  mlx_vector_array a = VECTOR(I32("1")), b = VECTOR(I32("2")), c = VECTOR(I32("3"));
  EXPECT_I32(first(arrays_in(GET(mlx_vector_array, mlx_closure_custom_apply, f, a, b, c))), "[1, 2, 3]");
}

static void check_custom_jvp(mlx_closure_custom_jvp f) {
  mlx_vector_array a = VECTOR(I32("1")), b = VECTOR(I32("2"));
  EXPECT_I32(first(arrays_in(GET(mlx_vector_array, mlx_closure_custom_jvp_apply, f, a, b, INTS(0, 7)))), "[1, 2, 7]");
}

static void check_custom_vmap(mlx_closure_custom_vmap f) {
  mlx_vector_array outputs = VECTOR(I32("0"));
  mlx_vector_int axes = OWN(mlx_vector_int_new());
  int axis = 0;
  OK(mlx_closure_custom_vmap_apply(&outputs, &axes, f, VECTOR(I32("1")), INTS(0, 7)));
  OK(mlx_vector_int_get(&axis, axes, 0));
  EXPECT_I32(first(arrays_in(outputs)), "1");
  CHECK_EQUAL(axis, 7);
}

/* Calls a closure made each way, and checks that the payload lives exactly as long as the last copy. */
#define CHECK_KIND(Type, callback, check)                                            \
  do {                                                                               \
    check(OWN(Type##_new_func(callback)));                                           \
    Tally tally = {0};                                                               \
    Type original = OWN(Type##_new_func_payload(callback##_tally, &tally, release)); \
    Type copy = GET(Type, Type##_set, original);                                     \
    DROP(original);                                                                  \
    check(copy);                                                                     \
    CHECK(tally.calls == 1 && tally.releases == 0);                                  \
    DROP(copy);                                                                      \
    CHECK_EQUAL(tally.releases, 1);                                                  \
  } while (0)

TEST(plain_closures) { CHECK_KIND(mlx_closure, echo, check_plain); }
TEST(keyword_closures) { CHECK_KIND(mlx_closure_kwargs, pick_key, check_kwargs); }
TEST(value_and_grad_closures) { CHECK_KIND(mlx_closure_value_and_grad, echo_and_negate, check_value_and_grad); }
TEST(custom_vjp_closures) { CHECK_KIND(mlx_closure_custom, join_three, check_custom); }
TEST(custom_jvp_closures) { CHECK_KIND(mlx_closure_custom_jvp, join_last_number, check_custom_jvp); }
TEST(custom_vmap_closures) { CHECK_KIND(mlx_closure_custom_vmap, echo_last_axis, check_custom_vmap); }

static int negate(mlx_array *res, const mlx_array x) { return mlx_negative(res, x, test_stream); }

TEST(a_unary_closure_takes_exactly_one_input) {
  mlx_closure f = OWN(mlx_closure_new_unary(negate));
  EXPECT_I32(CALL(f, I32("4")), "-4");
  FAILS("", apply_status(f, ARRAYS(I32("1"), I32("2"))));
  FAILS("", apply_status(f, NO_ARRAYS));
}

TEST(the_result_vector_may_be_the_input_vector) {
  mlx_vector_array vector = VECTOR(I32("4"));
  OK(mlx_closure_apply(&vector, OWN(mlx_closure_new_unary(negate)), vector));
  EXPECT_I32(first(arrays_in(vector)), "-4");
}

TEST(a_failing_callback_fails_the_call_and_leaves_the_result_alone) {
  static Tally failing = {.status = 5};
  mlx_closure f = OWN(mlx_closure_new_func_payload(echo_tally, &failing, NULL));
  mlx_closure_custom g = OWN(mlx_closure_custom_new_func_payload(join_three_tally, &failing, NULL));
  mlx_vector_array in = VECTOR(I32("1")), result = VECTOR(I32("9"));
  FAILS("mlx_closure", mlx_closure_apply(&result, f, in));
  FAILS("mlx_closure_custom", mlx_closure_custom_apply(&result, g, in, in, in));
  EXPECT_I32(first(arrays_in(result)), "9");
}

static int forget_the_result(mlx_vector_array *res, const mlx_vector_array in) { return 0; }

TEST(a_result_left_empty_is_an_error) {
  FAILS("", apply_status(OWN(mlx_closure_new_func(forget_the_result)), NO_ARRAYS));
}

static int store_new_handle(mlx_vector_array *res, const mlx_vector_array in) {
  *res = mlx_vector_array_new_value(I32("6"));
  return 0;
}

TEST(a_callback_may_store_a_handle_of_its_own) {
  EXPECT_I32(first(apply(OWN(mlx_closure_new_func(store_new_handle)), NO_ARRAYS)), "6");
}

TEST(an_inner_failure_reaches_the_handler_twice) {
  expect_errors();
  CHECK_EQUAL(apply_status(OWN(mlx_closure_new_unary(negate)), ARRAYS(BOOLS("1"))), 1);
  CHECK_EQUAL(stop_expecting_errors(), 2);
}

TEST(derived_closures_keep_the_payload_alive) {
  mlx_closure (*const transforms[])(mlx_closure) = {compiled, shapeless, checkpointed};
  FOR_EACH(transform, transforms) {
    Tally tally = {0};
    size_t mark = pool_mark();
    mlx_closure f = OWN(mlx_closure_new_func_payload(echo_tally, &tally, release)), derived = (*transform)(f);
    DROP(f);
    EXPECT_I32(CALL(derived, I32("1")), "1");
    CHECK_EQUAL(tally.releases, 0);
    pool_release(mark);
    CHECK_EQUAL(tally.releases, 1);
  }
}

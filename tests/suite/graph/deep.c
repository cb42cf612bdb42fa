/* No walk of a graph may recurse: everything here runs on a 256 KB stack. */
#include "support/control.h"

#include <pthread.h>

static void *run_and_clean_up(void *work) {
  (*(void (**)(void))work)();
  pool_release(0);
  return NULL;
}

static void on_a_small_stack(void (*work)(void)) {
  pthread_attr_t attributes;
  pthread_t thread;
  pthread_attr_init(&attributes);
  assert_int_equal(pthread_attr_setstacksize(&attributes, 256 * 1024), 0);
  assert_int_equal(pthread_create(&thread, &attributes, run_and_clean_up, &work), 0);
  pthread_join(thread, NULL);
  pthread_attr_destroy(&attributes);
}

#define SMALL_STACK_TEST(name)                  \
  static void name##_work(void);                \
  TEST(name) { on_a_small_stack(name##_work); } \
  static void name##_work(void)

/* Applies x -> -(x + 1), which is its own inverse, an even number of times. */
static mlx_array chain(mlx_array x, int nodes) {
  mlx_array one = F32("1"), end = GET(mlx_array, mlx_array_set, x);
  for (int i = 0; i < nodes; i += 2) {
    OK(mlx_add(&end, end, one, test_stream));
    OK(mlx_negative(&end, end, test_stream));
  }
  return end;
}

FORMULA(long_chain, OP(mlx_square, chain(x[0], 1000000)))
FORMULA(shorter_chain, OP(mlx_square, chain(x[0], 60000)))

SMALL_STACK_TEST(a_million_nodes_are_freed_unevaluated) {
  size_t before = active_memory(), mark = pool_mark();
  chain(counting(MLX_FLOAT32, SHAPE(1000)), 1000000);
  pool_release(mark);
  CHECK_EQUAL(active_memory(), before);
}

SMALL_STACK_TEST(a_million_nodes_are_evaluated) { EXPECT_F32(chain(F32("[3, 4]"), 1000000), "[3, 4]"); }

SMALL_STACK_TEST(a_million_nodes_are_differentiated_and_compiled) {
  mlx_closure slope = compiled(gradient(closure(long_chain)));
  EXPECT_F32(CALL(slope, F32("3")), "6");
  EXPECT_F32(CALL(slope, F32("5")), "10");
}

SMALL_STACK_TEST(a_long_chain_goes_through_the_other_transforms) {
  mlx_closure f = closure(shorter_chain), adapting = shapeless(f);
  EXPECT_F32(first(jvp(f, ARRAYS(F32("3")), ARRAYS(F32("1"))).derivatives), "6");
  EXPECT_F32(CALL(batched(f), F32("[3, 4]")), "[9, 16]");
  EXPECT_F32(CALL(gradient(checkpointed(f)), F32("3")), "6");
  EXPECT_F32(CALL(adapting, F32("[3]")), "[9]");
  EXPECT_F32(CALL(adapting, F32("[3, 4]")), "[9, 16]");
}

SMALL_STACK_TEST(a_long_chain_of_views_is_evaluated) {
  mlx_array x = F32("[[1, 2], [3, 4]]");
  for (int i = 0; i < 30001; i++) {
    OK(mlx_transpose(&x, x, test_stream));
    OK(mlx_reshape(&x, x, INTS(4), test_stream));
    OK(mlx_reshape(&x, x, INTS(2, 2), test_stream));
  }
  EXPECT_F32(x, "[[1, 3], [2, 4]]");
}

FORMULA(total_minus_each, SUB(SUM(x[0]), x[0]))

SMALL_STACK_TEST(a_long_chain_of_compiled_calls_is_evaluated) {
  mlx_closure swap = compiled(closure(total_minus_each));
  mlx_vector_array state = VECTOR(F32("[1, 2]"));
  for (int i = 0; i < 30001; i++) OK(mlx_closure_apply(&state, swap, state));
  EXPECT_F32(first(arrays_in(state)), "[2, 1]");
}

FORMULA(add_self, ADD(x[0], x[0]))

static mlx_array double_100_times(const mlx_array *x) {
  mlx_array result = x[0];
  for (int i = 0; i < 100; i++) result = add_self(&result);
  return result;
}

SMALL_STACK_TEST(a_shared_node_is_visited_once_and_not_once_per_path) {
  mlx_closure f = closure(double_100_times);
  EXPECT_F32(CALL(f, F32("1")), "0x1p100");
  EXPECT_F32(CALL(compiled(batched(gradient(f))), F32("[1]")), "[0x1p100]");
}

SMALL_STACK_TEST(branches_nest_to_a_limit_under_every_transform) {
  mlx_array x = SCALAR_PLACEHOLDER(MLX_FLOAT32);
  mlx_closure same = graph(ARRAYS(x), ARRAYS(x)), f = graph(ARRAYS(x), ARRAYS(MUL(x, x)));
  for (int level = 0; level < 32; level++) f = graph(ARRAYS(x), cond(x, f, same, ARRAYS(x)));
  EXPECT_F32(CALL(compiled(f), F32("3")), "9");
  EXPECT_F32(CALL(gradient(f), F32("3")), "6");
  EXPECT_F32(first(jvp(f, ARRAYS(F32("3")), ARRAYS(F32("1"))).derivatives), "6");
  EXPECT_F32(CALL(batched(f), F32("[3, 0]")), "[9, 0]");
  mlx_vector_array res = {0};
  FAILS("at most 32 deep", braze_cond(&res, x, f, same, VECTOR(x), test_stream));
}

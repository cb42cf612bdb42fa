/* Async eval. */
#include "support/parallel.h"

#include <pthread.h>

TEST(async_results_are_awaited_by_every_kind_of_read) {
  mlx_array results[4];
  for (int i = 0; i < 4; i++) {
    results[i] = SUM(large(i));
    OK(mlx_async_eval(VECTOR(results[i])));
  }
  CHECK_EQUAL(item_of(results[0]), 0);
  CHECK_EQUAL(item_of(plus(results[1], 1)), LARGE + 1);
  OK(_mlx_array_wait(results[2]));
  CHECK(is_available(results[2]));
  OK(mlx_synchronize(cpu));
  CHECK(is_available(results[3]));
  CHECK_EQUAL(item_of(results[3]), 3 * LARGE);
}

TEST(synchronize_starts_nothing_and_empty_lists_are_fine) {
  mlx_array x = plus(I32("1"), 1);
  OK(mlx_eval(vector_of(NO_ARRAYS)));
  OK(mlx_async_eval(vector_of(NO_ARRAYS)));
  OK(mlx_synchronize(cpu));
  CHECK(!is_available(x));
  OK(_mlx_array_wait(x));
  EXPECT_I32(x, "2");
}

TEST(a_pipeline_of_async_steps_may_drop_its_handles) {
  mlx_array state = large(0);
  for (int step = 0; step < 100; step++) {
    size_t mark = pool_mark();
    OK(mlx_array_set(&state, plus(state, 1)));
    OK(mlx_async_eval(VECTOR(state, SUM(state))));
    pool_release(mark);
  }
  CHECK_EQUAL(item_of(SUM(state)), 100 * LARGE);
}

/* Wider and larger than the queue's thread looks ahead. */
TEST(a_large_graph_with_shared_parts_is_evaluated_whole) {
  enum { WIDTH = 600, DEPTH = 8 };
  mlx_array level[WIDTH];
  for (int i = 0; i < WIDTH; i++) level[i] = scalar(MLX_INT32, 1);
  for (int d = 0; d < DEPTH; d++) {
    mlx_array wraps = level[0];
    for (int i = 0; i < WIDTH; i++) level[i] = ADD(level[i], i + 1 < WIDTH ? level[i + 1] : wraps);
  }
  mlx_array total = SUM(OP(mlx_stack, OWN(mlx_vector_array_new_data(level, WIDTH))));
  OK(mlx_async_eval(VECTOR(total)));
  CHECK_EQUAL(item_of(total), WIDTH << DEPTH);
}

TEST(an_async_failure_is_reported_when_the_array_is_read) {
  mlx_array bad = OP(mlx_take, F32("[1]"), large(55));
  OK(mlx_async_eval(VECTOR(bad)));
  FAILS("55", mlx_array_eval(bad));
}

static void wait_for_the_host(void *lock) {
  pthread_mutex_lock(lock);
  pthread_mutex_unlock(lock);
}

/* As a binding whose destructors take an interpreter's lock. */
TEST(a_result_is_ready_before_its_inputs_destructors_run) {
  static const int data[] = {1, 2};
  pthread_mutex_t lock;
  pthread_mutexattr_t reentrant;
  pthread_mutexattr_init(&reentrant);
  pthread_mutexattr_settype(&reentrant, PTHREAD_MUTEX_RECURSIVE);
  pthread_mutex_init(&lock, &reentrant);
  pthread_mutex_lock(&lock);
  mlx_array x = mlx_array_new_data_managed_payload((void *)data, INTS(2), MLX_INT32, &lock, wait_for_the_host);
  mlx_array total = SUM(x);
  OK(mlx_array_free(x));
  OK(mlx_async_eval(VECTOR(total)));
  CHECK_EQUAL(item_of(total), 3);
  pthread_mutex_unlock(&lock);
  OK(mlx_synchronize(cpu));
}

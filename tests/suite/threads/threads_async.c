/* Async eval. */
#include "support/parallel.h"

#include <math.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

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
  OK(mlx_synchronize(test_stream));
  CHECK(is_available(results[3]));
  CHECK_EQUAL(item_of(results[3]), 3 * LARGE);
}

TEST(synchronize_starts_nothing_and_empty_lists_are_fine) {
  mlx_array x = plus(I32("1"), 1);
  OK(mlx_eval(vector_of(NO_ARRAYS)));
  OK(mlx_async_eval(vector_of(NO_ARRAYS)));
  OK(mlx_synchronize(test_stream));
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
  OK(mlx_synchronize(test_stream));
}

/* ---- A thread that waits helps, in a worker's place ---- */

enum { TOKENS = 12, FEATURES = 1024 };

typedef struct {
  mlx_array weights, start, expected;
} Model;

/* Many short jobs, whose sums round differently in another order. */
static mlx_array next_state(const Model *m, mlx_array x) {
  for (int layer = 0; layer < 16; layer++) x = OP(mlx_sin, OP(mlx_matmul, x, OP(mlx_transpose, m->weights)));
  return x;
}

/* The answer comes from one thread. It then leaves more than there are cores. */
static Model model_with_answer(void) {
  Model m = {.weights = evaluated(random_array(MLX_BFLOAT16, SHAPE(FEATURES, FEATURES), -1, 1)),
             .start = evaluated(random_array(MLX_BFLOAT16, SHAPE(1, FEATURES), -1, 1))};
  OK(braze_set_threads(1));
  m.expected = m.start;
  for (int token = 0; token < TOKENS; token++) m.expected = evaluated(next_state(&m, m.expected));
  OK(braze_set_threads((int)fmin((double)sysconf(_SC_NPROCESSORS_ONLN) + 1, 256)));
  return m;
}

static double busy_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* Only a host that works between its waits is asked to help. */
static void keep_busy(void) {
  for (double start = busy_seconds(); busy_seconds() - start < 250e-6;) continue;
}

/* As a language model's host does, it queues each step before it waits for the last. */
static mlx_array decode(const Model *m, void (*between)(int token)) {
  mlx_array x = m->start;
  for (int token = 0; token < TOKENS; token++) {
    keep_busy();
    mlx_array next = next_state(m, x);
    OK(mlx_async_eval(VECTOR(next)));
    OK(mlx_array_eval(x));
    if (between) between(token);
    x = next;
  }
  return evaluated(x);
}

static void decode_and_check(void *model) { EXPECT_SAME(decode(model, NULL), ((const Model *)model)->expected); }
static void decode_as_one_of_many(int number, void *model) { decode_and_check(model); }

TEST(threads_that_wait_at_once_all_get_the_answer) {
  Model m = model_with_answer();
  decode_and_check(&m);
  in_parallel(decode_as_one_of_many, &m);
}

static void wander_off(int token) {
  if (token == 2) usleep(5000);
  if (token == 5) CHECK_EQUAL(item_of(SUM(large(token))), token * LARGE);
  if (token == 7 || token == 9) OK(braze_set_threads(token == 7 ? 1 : 64));
}

TEST(a_host_may_sleep_or_compute_or_change_the_threads_between_waits) {
  Model m = model_with_answer();
  EXPECT_SAME(decode(&m, wander_off), m.expected);
}

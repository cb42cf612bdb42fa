/* Several callers at once, async eval, and fork. */
#include "support/functions.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { CALLERS = 4, LARGE = 300000 };

typedef struct {
  void (*work)(int number, void *shared);
  void *shared;
  int number;
  pthread_barrier_t *start;
} Caller;

static void *run_caller(void *argument) {
  const Caller *caller = argument;
  pthread_barrier_wait(caller->start);
  caller->work(caller->number, caller->shared);
  pool_release(0);
  return NULL;
}

static void in_parallel(void (*work)(int number, void *shared), void *shared) {
  pthread_t threads[CALLERS];
  Caller callers[CALLERS];
  pthread_barrier_t start;
  pthread_barrier_init(&start, NULL, CALLERS);
  for (int i = 0; i < CALLERS; i++) {
    callers[i] = (Caller){work, shared, i, &start};
    if (pthread_create(&threads[i], NULL, run_caller, &callers[i]) != 0) abort();
  }
  FOR_EACH(thread, threads) pthread_join(*thread, NULL);
  pthread_barrier_destroy(&start);
}

/* LARGE elements, each equal to `value`, that take real work to compute. */
static mlx_array large(int value) { return plus(times(OP(mlx_arange, 0, LARGE, 1, MLX_INT32), 0), value); }

/* ---- Sharing ---- */

enum { SHARED_COUNT = 200 };

static void use_shared_arrays(int number, void *shared) {
  const mlx_array *arrays = shared;
  for (int i = 0; i < SHARED_COUNT; i++) {
    if ((i + number) % 3 == 0) OK(mlx_async_eval(VECTOR(arrays[i])));
    if ((i + number) % 3 == 1) CHECK_EQUAL(creall(host_of(arrays[i]).at[1]), 2 + i);
    CHECK_EQUAL(item_of(SUM(plus(arrays[i], number))), 28 + 8 * (i + number));
  }
}

TEST(threads_share_lazy_arrays) {
  mlx_array arrays[SHARED_COUNT];
  arrays[0] = OP(mlx_transpose, OP(mlx_reshape, OP(mlx_arange, 0, 8, 1, MLX_INT32), INTS(4, 2)));
  for (int i = 1; i < SHARED_COUNT; i++) arrays[i] = plus(arrays[i - 1], 1);
  in_parallel(use_shared_arrays, arrays);
}

static void sum_large_arrays(int number, void *shared) {
  for (int i = 0; i < 10; i++)
    CHECK_EQUAL(item_of(SUM(ADD(*(mlx_array *)shared, large(number)))), LARGE * (1 + number));
}

TEST(callers_share_the_thread_pool) {
  OK(braze_set_threads(3));
  mlx_array ones = large(1);
  in_parallel(sum_large_arrays, &ones);
}

FORMULA(sum_of_squares, SUM(OP(mlx_square, x[0])))

static void call_with_many_shapes(int number, void *f) {
  for (int i = 0; i < 200; i++) {
    int n = 1 + i % 7;
    EXPECT_SAME(CALL((mlx_closure){f}, counting(MLX_FLOAT32, SHAPE(n))), times(counting(MLX_FLOAT32, SHAPE(n)), 2));
    if (number == 0 && i % 20 == 0) OK(mlx_detail_compile_clear_cache());
  }
}

TEST(threads_share_a_compiled_function_while_its_cache_is_cleared) {
  in_parallel(call_with_many_shapes, compiled(gradient(closure(sum_of_squares))).ctx);
  in_parallel(call_with_many_shapes, shapeless(gradient(closure(sum_of_squares))).ctx);
}

static void call_once(int number, void *f) { EXPECT_F32(CALL((mlx_closure){f}, F32("[1, 2]")), "5"); }

TEST(the_compile_cache_is_process_wide) {
  mlx_closure f = compiled(closure(sum_of_squares));
  call_once(0, f.ctx);
  start_counting();
  in_parallel(call_once, f.ctx);
  CHECK_EQUAL(counted().traces, 0);
}

static void free_one(int number, void *arrays) { OK(mlx_array_free(((mlx_array *)arrays)[number])); }

TEST(any_thread_may_free_an_array) {
  size_t before = active_memory(), mark = pool_mark();
  mlx_array common = evaluated(large(1)), arrays[CALLERS] = {0};
  FOR_EACH(array, arrays) OK(mlx_negative(array, common, cpu));
  pool_release(mark);
  in_parallel(free_one, arrays);
  CHECK_EQUAL(active_memory(), before);
}

static void seed_and_draw(int number, void *shared) {
  for (int i = 0; i < 50; i++) {
    OK(mlx_random_seed(7));
    EXPECT_F32(OP(mlx_random_uniform, F32("0"), F32("1"), INTS(3), MLX_FLOAT32, NO_ARRAY),
               "[0.0777458325, 0.174454302, 0.83264631]");
  }
  CHECK(!mlx_stream_equal(OWN(mlx_default_cpu_stream_new()), cpu));
}

TEST(each_thread_has_its_own_global_key_and_default_stream) { in_parallel(seed_and_draw, NULL); }

static void read_failed_array(int number, void *bad) { FAILS("55", mlx_array_eval(plus(*(mlx_array *)bad, number))); }

TEST(an_evaluation_error_is_reported_on_each_calling_thread) {
  OK(braze_set_threads(3));
  mlx_array bad = OP(mlx_take, F32("[1]"), large(55));
  in_parallel(read_failed_array, &bad);
}

/* ---- Async eval ---- */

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

TEST(an_async_failure_is_reported_when_the_array_is_read) {
  mlx_array bad = OP(mlx_take, F32("[1]"), large(55));
  OK(mlx_async_eval(VECTOR(bad)));
  FAILS("55", mlx_array_eval(bad));
}

/* ---- Fork ---- */

static bool computes_on_threads(void) {
  mlx_array total = SUM(large(2));
  return mlx_async_eval(VECTOR(total)) == 0 && item_of(total) == 2 * LARGE && item_of(SUM(large(3))) == 3 * LARGE;
}

TEST(a_forked_child_can_keep_computing) {
  OK(braze_set_threads(3));
  CHECK(computes_on_threads());
  mlx_array in_flight = SUM(large(4));
  OK(mlx_async_eval(VECTOR(in_flight)));
  pid_t child = fork();
  if (child == 0) {
    alarm(120); /* Turns a deadlock into a failure. */
    _exit(computes_on_threads() && item_of(in_flight) == 4 * LARGE ? 0 : 1);
  }
  int status = -1;
  assert_true(child > 0 && waitpid(child, &status, 0) == child);
  CHECK_EQUAL(status, 0);
  CHECK(computes_on_threads());
}

TEST(a_forked_child_never_sees_half_an_update) {
  for (int delay = 0; delay < 8; delay++) {
    mlx_array counts = evaluated(large(0)), square = OP(mlx_ones, INTS(300, 300), MLX_FLOAT32);
    OK(mlx_scatter_add_single(&counts, counts, I32("0"), I32("[1]"), 0, cpu));
    mlx_array slow = OP(mlx_matmul, ADD(square, OP(mlx_take, counts, I32("0"))), square);
    OK(mlx_async_eval(VECTOR(slow)));
    usleep(200 * delay);
    pid_t child = fork();
    if (child == 0) {
      alarm(120);
      _exit(item_of(SUM(counts)) == 1 ? 0 : 1);
    }
    int status = -1;
    assert_true(child > 0 && waitpid(child, &status, 0) == child);
    CHECK_EQUAL(status, 0);
    OK(mlx_synchronize(cpu));
  }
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

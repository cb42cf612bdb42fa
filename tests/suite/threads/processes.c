/* Forking and exiting, whatever the other threads are doing. */
#include "support/control.h"
#include "support/files.h"
#include "support/parallel.h"

#include <fenv.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static void compute_on_threads(void *unused) {
  mlx_array total = SUM(large(2));
  OK(mlx_async_eval(VECTOR(total)));
  CHECK_EQUAL(item_of(total), 2 * LARGE);
  CHECK_EQUAL(item_of(SUM(large(3))), 3 * LARGE);
}

/* As a Fortran or a numerical host may have them. */
static void compute_under_traps(void *unused) {
  mlx_array x = F32("[1, 0, 25]"), nearest = evaluated(OP(mlx_exp, x));
  mlx_array quotients = DIV(x, x), powers = OP(mlx_exp, x), wide = OP(mlx_arccosh, ARRAY(MLX_FLOAT64, "[1, 0]"));
  fesetround(FE_UPWARD);
  feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW);
  OK(mlx_eval(VECTOR(quotients, powers, wide)));
  volatile float one = 1;
  CHECK(one + 0x1p-30f > 1);
  fesetenv(FE_DFL_ENV);
  EXPECT_F32(quotients, "[1, nan, 1]");
  EXPECT_SAME(powers, nearest);
  EXPECT(wide, MLX_FLOAT64, "[0, nan]");
}

CPU_TEST(the_hosts_traps_and_rounding_are_set_aside_and_put_back) {
  CHECK_EQUAL(in_fork(compute_under_traps, NULL), 0);
}

/* ---- Fork, with async work ---- */

enum { QUEUED = 20 };

static void read_queued(void *totals) {
  for (int i = QUEUED - 1; i >= 0; i--) CHECK_EQUAL(item_of(((mlx_array *)totals)[i]), i * LARGE);
  OK(mlx_synchronize(test_stream));
  compute_on_threads(NULL);
}

CPU_TEST(a_forked_child_takes_over_the_queue) {
  OK(braze_set_threads(3));
  compute_on_threads(NULL);
  mlx_array totals[QUEUED];
  for (int i = 0; i < QUEUED; i++) totals[i] = SUM(large(i));
  FOR_EACH(total, totals) OK(mlx_async_eval(VECTOR(*total)));
  CHECK_EQUAL(in_fork(read_queued, totals), 0);
  read_queued(totals);
}

static void expect_total_of_one(void *x) { CHECK_EQUAL(item_of(SUM(*(mlx_array *)x)), 1); }

CPU_TEST(a_forked_child_never_sees_half_an_update) {
  for (int delay = 0; delay < 8; delay++) {
    mlx_array counts = evaluated(large(0)), square = OP(mlx_ones, INTS(300, 300), MLX_FLOAT32);
    OK(mlx_scatter_add_single(&counts, counts, I32("0"), I32("[1]"), 0, test_stream));
    mlx_array slow = OP(mlx_matmul, ADD(square, OP(mlx_take, counts, I32("0"))), square);
    OK(mlx_async_eval(VECTOR(slow)));
    usleep(200 * delay);
    CHECK_EQUAL(in_fork(expect_total_of_one, &counts), 0);
    OK(mlx_synchronize(test_stream));
  }
}

/* ---- Fork, with threads that take every lock in turn. A sanitizer's own locks do not survive that. ---- */

#if !defined(BRAZE_SANITIZED) && !defined(__SANITIZE_THREAD__)
static void use_everything(void *unused) {
  size_t mark = pool_mark();
  install_recording_handler();
  EXPECT_F32(CALL(compiled(closure(softmax_by_hand)), F32("[1, 1]")), "[0.5, 0.5]");
  EXPECT(OP(mlx_linalg_tri_inv, C64("[[2]]"), false), MLX_COMPLEX64, "[[0.5]]");
  compute_on_threads(NULL);
  OK(mlx_clear_cache());
  pool_release(mark);
}

static void fork_or_work(int number, void *shared) {
  atomic_int *forks_left = shared;
  while (*forks_left > 0) {
    use_everything(NULL);
    if (number < 2 && (*forks_left)-- > 0) CHECK_EQUAL(in_fork(use_everything, NULL), 0);
  }
}

CPU_TEST(threads_may_fork_while_others_work) {
  OK(braze_set_threads(3));
  use_everything(NULL);
  atomic_int forks_left = 30;
  in_parallel(fork_or_work, &forks_left);
}
#endif

/* ---- Fork, with an eval that waits for the host, or never ends ---- */

typedef struct {
  Memory memory; /* First, so that this is a reader's descriptor. */
  void (*interlude)(void *self);
  sem_t begun, resumed;
  mlx_array x;
} Slow;

static size_t read_after_interlude(void *descriptor, char *data, size_t count, size_t offset) {
  Slow *slow = descriptor;
  void (*interlude)(void *) = slow->interlude;
  slow->interlude = NULL;
  if (interlude) interlude(slow);
  return memory_calls.read_at_offset(slow, data, count, offset);
}

/* Its `x` is a lazy [0, 1], whose first reading runs the interlude. */
static Slow *slow_load(void (*interlude)(void *self)) {
  Slow *slow = pool_alloc(1, sizeof *slow);
  *slow = (Slow){.memory.limit = sizeof slow->memory.data, .interlude = interlude};
  OK(sem_init(&slow->begun, 0, 0) | sem_init(&slow->resumed, 0, 0));
  mlx_io_vtable calls = memory_calls;
  calls.read_at_offset = read_after_interlude;
  calls.free = NULL;
  mlx_io_writer writer = mlx_io_writer_new(slow, calls);
  mlx_io_reader reader = mlx_io_reader_new(slow, calls);
  OK(mlx_save_writer(writer, I32("[0, 1]")));
  slow->x = OP(mlx_load_reader, reader);
  OK(mlx_io_writer_free(writer) | mlx_io_reader_free(reader));
  return slow;
}

static void wait_to_resume(void *slow) {
  sem_post(&((Slow *)slow)->begun);
  sem_wait(&((Slow *)slow)->resumed);
}

/* As in a binding whose readers need an interpreter's lock, which the thread that forks holds. */
CPU_TEST(a_fork_does_not_wait_for_a_reader) {
  Slow *slow = slow_load(wait_to_resume);
  OK(mlx_async_eval(VECTOR(slow->x)));
  sem_wait(&slow->begun);
  CHECK_EQUAL(in_fork(expect_total_of_one, &slow->x), 0);
  sem_post(&slow->resumed);
  expect_total_of_one(&slow->x);
  OK(mlx_synchronize(test_stream));
}

static void sum_here(void *unused) { CHECK_EQUAL(item_of(SUM(I32("[1, 2]"))), 3); }
static void fork_and_compute(void *unused) { CHECK_EQUAL(in_fork(sum_here, NULL), 0); }

static bool fork_and_stop(void *unused) {
  fork_and_compute(NULL);
  return true;
}

static mlx_array long_product(int size, int steps) {
  mlx_array identity = OP(mlx_identity, size, MLX_FLOAT32), x = identity;
  for (int i = 0; i < steps; i++) x = OP(mlx_matmul, x, identity);
  return x;
}

CPU_TEST(a_callback_may_fork_in_the_middle_of_an_eval) {
  expect_total_of_one(&slow_load(fork_and_compute)->x);
  FAILS("interrupted", braze_eval_until(VECTOR(long_product(300, 2000)), fork_and_stop, NULL));
}

FORMULA(is_finite, OP(mlx_isfinite, x[0]))
FORMULA(negated, OP(mlx_negative, x[0]))
static mlx_array endless(void) { return first(while_loop(closure(is_finite), closure(negated), ARRAYS(F32("1")))); }

static void start(mlx_array x) {
  start_counting();
  OK(mlx_async_eval(VECTOR(x)));
  wait_for_a_launch();
}

static bool is_over(void *over) { return *(atomic_bool *)over; }

static void loop_or_fork(int number, void *over) {
  if (number == 1) FAILS("interrupted", braze_eval_until(VECTOR(endless()), is_over, over));
  if (number != 0) return;
  wait_for_a_launch();
  fork_and_compute(NULL);
  *(atomic_bool *)over = true;
}

CPU_TEST(a_fork_does_not_wait_for_an_endless_loop) {
  start_counting();
  atomic_bool over = false;
  in_parallel(loop_or_fork, &over);
}

/* ---- Exit ---- */

static ssize_t linger(void *unused, const char *data, size_t size) {
  usleep(100000);
  return (ssize_t)size;
}

/* Streams are flushed last, so the work goes on for a while after every library has been finalised. */
static void exit_slowly(void) {
  alarm(120);
  fputc('.', fopencookie(NULL, "w", (cookie_io_functions_t){.write = linger}));
  exit(failure_count());
}

CHILD(exit_during_kernels) {
  start(long_product(300, 1000));
  for (int i = 0; i < QUEUED; i++) OK(mlx_async_eval(VECTOR(large(i))));
  exit_slowly();
}

CHILD(exit_during_lapack) {
  mlx_array a = random_array(MLX_COMPLEX64, SHAPE(200, 200), -1, 1);
  start(OP(mlx_linalg_inv, OP(mlx_broadcast_to, a, INTS(300, 200, 200))));
  usleep(10000);
  exit_slowly();
}

CHILD(exit_during_an_endless_loop) {
  start(endless());
  exit_slowly();
}

CHILD(exit_during_a_read) {
  Slow *slow = slow_load(wait_to_resume);
  start(slow->x);
  sem_wait(&slow->begun);
  exit_slowly();
}

static void end_thread(void *unused) { pthread_exit(NULL); }

static void read_once(int number, void *x) {
  if (number == 0) mlx_array_eval(*(mlx_array *)x);
}

/* What the thread held is lost, so this leaves without a sanitizer's search for leaks. */
CHILD(exit_of_a_reading_thread) {
  Slow *slow = slow_load(end_thread);
  in_parallel(read_once, &slow->x);
  CHECK_EQUAL(in_fork(expect_total_of_one, &slow->x), 0);
  _exit(failure_count());
}

TEST(a_process_may_exit_with_work_in_flight) {
  static const char *const children[] = {"exit_during_kernels", "exit_during_lapack", "exit_during_an_endless_loop",
                                         "exit_during_a_read", "exit_of_a_reading_thread"};
  FOR_EACH(child, children) {
    describe("%s", *child);
    Outcome outcome = run_child(*child, "BRAZE_THREADS=2");
    CHECK_EQUAL(outcome.status, 0);
    CHECK_TEXT(outcome.err, "");
  }
}

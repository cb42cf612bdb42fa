/* What is special to a GPU: where work runs, how arrays cross, and how plans are replayed. */
#include "support/parallel.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

static mlx_stream cpu_stream(void) { return OWN(mlx_default_cpu_stream_new()); }
static mlx_array on_cpu(BinaryOp op, mlx_array a, mlx_array b) { return GET(mlx_array, op, a, b, cpu_stream()); }

/* ---- Devices ---- */

GPU_TEST(the_queries_say_that_there_is_one) {
  mlx_device gpu = OWN(mlx_device_new_type(MLX_GPU, 0));
  bool has_first = false, has_second = true, has_metal = true;
  int count = 0;
  OK(mlx_device_is_available(&has_first, gpu));
  OK(mlx_device_is_available(&has_second, OWN(mlx_device_new_type(MLX_GPU, 1))));
  OK(mlx_metal_is_available(&has_metal));
  OK(mlx_device_count(&count, MLX_GPU));
  CHECK(has_first && !has_second && !has_metal && count == 1);
  mlx_device_info info = GET(mlx_device_info, mlx_device_info_get, gpu);
  const char *architecture = "";
  size_t memory = 0;
  OK(mlx_device_info_get_string(&architecture, info, "architecture"));
  OK(mlx_device_info_get_size(&memory, info, "total_memory"));
  CHECK(strncmp(architecture, "sm_", 3) == 0 && memory >= 1 << 30);
  CHECK_EQUAL(mlx_device_info_get_size(&memory, info, "architecture"), 2);
}

GPU_TEST(the_gpu_gives_its_identity_and_its_free_memory) {
  mlx_device_info info = GET(mlx_device_info, mlx_device_info_get, OWN(mlx_device_new_type(MLX_GPU, 0)));
  const char *uuid = "", *bus = "";
  size_t total = 0, unused = 0;
  OK(mlx_device_info_get_string(&uuid, info, "uuid"));
  OK(mlx_device_info_get_string(&bus, info, "pci_bus_id"));
  OK(mlx_device_info_get_size(&total, info, "total_memory"));
  OK(mlx_device_info_get_size(&unused, info, "free_memory"));
  CHECK(strncmp(uuid, "GPU-", 4) == 0 && strlen(uuid) == 40 && uuid[12] == '-' && uuid[27] == '-');
  CHECK(strchr(bus, ':') && strchr(bus, '.'));
  CHECK_RANGE(unused, 1, total);
}

CHILD(sort_on_the_default_device) {
  mlx_device device = mlx_device_new();
  OK(mlx_get_default_device(&device));
  mlx_stream stream = GET(mlx_stream, mlx_get_default_stream, OWN(device));
  mlx_array sorted = GET(mlx_array, mlx_sort, GET(mlx_array, mlx_negative, I32("[1, 3, 2]"), stream), stream);
  const int32_t *items = data_of(GET(mlx_array, mlx_abs, sorted, stream));
  printf("%s: %d %d %d, with %d steps on the GPU", mlx_string_data(GET(mlx_string, mlx_device_tostring, device)),
         items[0], items[1], items[2], (int)counted().gpu_steps);
}

GPU_TEST(what_has_no_kernel_runs_on_the_cpu_and_the_log_says_so) {
  Outcome outcome = run_child("sort_on_the_default_device", "BRAZE_LOG=device");
  CHECK_TEXT(outcome.out, "Device(gpu, 0): 3 2 1, with 2 steps on the GPU");
  CHECK(strstr(outcome.err, "braze: sort runs on the CPU: it has no GPU kernel\n"));
}

TEST(the_gpu_can_be_turned_off) {
  Outcome outcome = run_child("sort_on_the_default_device", "BRAZE_DEVICE=cpu");
  CHECK_TEXT(outcome.out, "Device(cpu, 0): 3 2 1, with 0 steps on the GPU");
  CHECK_TEXT(outcome.err, "");
}

GPU_TEST(the_stream_chooses_the_device) {
  mlx_array x = F32("[1, 2]"), sum = ADD(x, x);
  CHECK_EQUAL(COST(sum).gpu_steps, 1);
  mlx_array product = on_cpu(mlx_multiply, sum, x);
  CHECK_EQUAL(COST(product).gpu_steps, 0);
  EXPECT_F32(SUB(product, sum), "[0, 4]");
}

TEST(attention_can_be_given_a_device) {
  mlx_array x = F32("[[[[1, 2]]]]");
  mlx_array here = OP(mlx_fast_scaled_dot_product_attention, x, x, x, 1, "", NO_ARRAY, NO_ARRAY, false);
  mlx_array there =
      GET(mlx_array, mlx_fast_scaled_dot_product_attention, x, x, x, 1, "", NO_ARRAY, NO_ARRAY, true, cpu_stream());
  CHECK_EQUAL(COST(here).gpu_steps > 0, testing_gpu);
  CHECK_EQUAL(COST(there).gpu_steps, 0);
  EXPECT_F32(ADD(here, there), "[[[[2, 4]]]]");
}

GPU_TEST(cublaslt_is_found) {
  mlx_array x = F32("[[1, 2], [3, 4]]"), square = OP(mlx_matmul, x, x);
  CHECK_EQUAL(COST(square).gpu_steps, 1);
  EXPECT_F32(square, "[[7, 10], [15, 22]]");
}

FORMULA(sine_of_square, OP(mlx_sin, MUL(x[0], x[0])))

GPU_TEST(transforms_keep_the_device) {
  mlx_closure f = closure(sine_of_square),
              transformed[] = {gradient(f), batched(f), compiled(f), shapeless(f), gradient(checkpointed(f))};
  FOR_EACH(g, transformed) {
    describe("transform %d", (int)(g - transformed));
    braze_counters cost = COST(CALL(*g, F32("[1, 2]")));
    CHECK(cost.launches > 0 && cost.gpu_steps == cost.launches);
  }
}

/* ---- Memory ---- */

TEST(what_the_host_writes_is_seen) {
  static float managed[2];
  mlx_array adopted = OWN(mlx_array_new_data_managed(managed, INTS(2), MLX_FLOAT32, NULL));
  mlx_array lent = evaluated(plus(F32("[1, 2]"), 1));
  OK(braze_array_begin_loan(lent));
  float *borrowed = (float *)data_of(lent);
  for (int i = 0; i < 3; i++) {
    managed[0] = borrowed[0] = (float)i;
    CHECK_EQUAL(item_of(SUM(ADD(adopted, lent))), 2 * i + 3);
  }
  borrowed[1] = 10;
  OK(braze_array_end_loan(lent));
  CHECK_EQUAL(item_of(SUM(lent)), 12);
  FAILS("not on loan", braze_array_end_loan(lent));
}

GPU_TEST(an_array_may_be_updated_in_place_on_each_side_in_turn) {
  mlx_array x = mlx_array_new();
  OK(mlx_zeros(&x, INTS(6), MLX_INT32, test_stream));
  for (int i = 0; i < 6; i++) {
    OK(mlx_slice_update(&x, x, scalar(MLX_INT32, i + 1), INTS(i), INTS(i + 1), INTS(1),
                        i % 2 ? cpu_stream() : test_stream));
    OK(mlx_array_eval(x));
  }
  CHECK_EQUAL(item_of(SUM(OWN(x))), 21);
}

GPU_TEST(running_out_of_memory_is_an_error_like_any_other) {
  size_t memory = 0;
  mlx_device_info info = GET(mlx_device_info, mlx_device_info_get, OWN(mlx_device_new_type(MLX_GPU, 0)));
  OK(mlx_device_info_get_size(&memory, info, "total_memory"));
  mlx_array row = evaluated(OP(mlx_arange, 0, 1 << 18, 1, MLX_FLOAT32));
  mlx_array huge = plus(OP(mlx_broadcast_to, row, INTS((int)(memory >> 20) + 1, 1 << 18)), 1);
  FAILS("out of memory", mlx_array_eval(huge));
  CHECK_EQUAL(item_of(OP(mlx_max, row, false)), (1 << 18) - 1);
}

typedef struct {
  mlx_array read, unread;
  mlx_closure with_constant;
} Inheritance;

FORMULA(plus_a_constant, ADD(x[0], plus(OP(mlx_arange, 0, 4, 1, MLX_FLOAT32), 1)))

static void use_after_fork(void *inheritance) {
  const Inheritance *in = inheritance;
  EXPECT_F32(plus(in->read, 1), "[3, 4]");
  FAILS_WITH("on the GPU|fork", !mlx_array_data_float32(in->unread));
  EXPECT_F32(CALL(in->with_constant, F32("[1]")), "[2, 3, 4, 5]");
}

/* The unread array is a view, which also shows that evaluating one leaves its buffer on the GPU. */
GPU_TEST(the_child_of_a_fork_computes_on_the_cpu) {
  mlx_array whole = evaluated(plus(F32("[[1, 2]]"), 2));
  Inheritance in = {plus(F32("[1, 2]"), 1), evaluated(OP(mlx_transpose, whole)), compiled(closure(plus_a_constant))};
  EXPECT_F32(in.read, "[2, 3]");
  EXPECT_F32(CALL(in.with_constant, F32("[1]")), "[2, 3, 4, 5]");
  CHECK_EQUAL(in_fork(use_after_fork, &in), 0);
  EXPECT_F32(in.unread, "[[3], [4]]");
}

/* A child starts with a CPU stream. */
static void move_to_the_gpu(void) { OK(mlx_stream_set(&test_stream, OWN(mlx_default_gpu_stream_new()))); }

CHILD(exit_with_work_queued) {
  move_to_the_gpu();
  mlx_array x = evaluated(random_array(MLX_FLOAT32, SHAPE(64, 64), -0.1, 0.1));
  for (int i = 0; i < 60; i++) {
    x = OP(mlx_tanh, OP(mlx_matmul, x, x));
    OK(mlx_async_eval(VECTOR(x)));
    if (i == 5) OK(mlx_array_eval(x));
  }
  exit(7);
}

GPU_TEST(a_host_may_exit_while_the_gpu_is_busy) { CHECK_EQUAL(run_child("exit_with_work_queued", NULL).status, 7); }

CHILD(exit_while_compiling) {
  move_to_the_gpu();
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(64, 64), -1, 1);
  for (int i = 0; i < 2; i++) evaluated(layer_norm((mlx_array[]){gelu(&x), x, x}));
  usleep(10000);
  exit(7);
}

GPU_TEST(a_host_may_exit_while_the_driver_compiles) {
  CHECK_EQUAL(run_child("exit_while_compiling", "CUDA_CACHE_DISABLE=1").status, 7);
}

static struct {
  pthread_t thread;
  mlx_array input;
  atomic_int rounds;
  atomic_bool must_stop;
  time_t exit_time;
} worker;

static void *keep_working(void *unused) {
  for (; !worker.must_stop; worker.rounds++) {
    mlx_array sum = mlx_array_new();
    mlx_add(&sum, worker.input, worker.input, test_stream);
    mlx_array_eval(sum);
    mlx_array_free(sum);
  }
  return NULL;
}

/* It runs where a handler of the driver's compiler would. For a second, only the worker's round in hand may end. */
static void stop_the_worker(void) {
  int before = worker.rounds;
  usleep(20000);
  printf("%s, ", worker.rounds - before <= 1 || time(NULL) > worker.exit_time ? "held back" : "working");
  worker.must_stop = true;
  pthread_join(worker.thread, NULL);
  printf("%g", item_of(SUM(worker.input)));
}

CHILD(exit_beside_a_worker) {
  move_to_the_gpu();
  worker.input = evaluated(plus(F32("[1, 2]"), 1));
  pthread_create(&worker.thread, NULL, keep_working, NULL);
  while (!worker.rounds) usleep(1000);
  atexit(stop_the_worker);
  worker.exit_time = time(NULL);
  exit(7);
}

GPU_TEST(exit_holds_other_threads_back_but_its_handlers_may_wait_for_them) {
  Outcome outcome = run_child("exit_beside_a_worker", NULL);
  CHECK_EQUAL(outcome.status, 7);
  CHECK_TEXT(outcome.out, "held back, 5");
}

/* ---- Graphs ---- */

/* Two branches, which may run side by side, and an index that may be bad. */
static mlx_array table_step(const mlx_array *x) {
  mlx_array product = OP(mlx_matmul, x[0], OP(mlx_identity, 3, MLX_FLOAT32));
  return ADD(OP(mlx_take_axis, plus(x[0], 1), x[1], 0), SUB(product, x[0]));
}

/* Calls it with row `row` last, and gives the number of replays. */
static uint64_t take_a_step(mlx_closure step, mlx_array *table, int row, int status) {
  size_t mark = pool_mark();
  mlx_array next = CALL(step, *table, OWN(mlx_array_new_data((int[]){0, row}, INTS(2), MLX_INT32)));
  start_counting();
  if (status)
    FAILS("index -7 is out of range for axis 0", mlx_array_eval(next));
  else
    OK(mlx_array_set(table, evaluated(next)));
  pool_release(mark);
  return counted().gpu_replays;
}

GPU_TEST(a_compiled_function_replays_as_one_graph) {
  const char *kernels = getenv("BRAZE_GPU_KERNELS");
  bool compiles = !kernels || strcmp(kernels, "interpreted") != 0;
  mlx_closure step = compiled(closure(table_step));
  mlx_array table = mlx_array_new_data((float[]){0, 0, 0, 1, 1, 1}, INTS(2, 3), MLX_FLOAT32);
  int steps = 0, in_a_row = 0;
  /* The kernels are compiled in the background, which takes as long as it takes. */
  for (time_t end = time(NULL) + 60; compiles ? in_a_row < 20 && time(NULL) < end : steps < 20; steps++)
    in_a_row = take_a_step(step, &table, 1, 0) == 1 ? in_a_row + 1 : 0;
  CHECK_EQUAL(in_a_row, compiles ? 20 : 0);
  CHECK_EQUAL(take_a_step(step, &table, -7, 1), compiles);
  CHECK_EQUAL(take_a_step(step, &table, -1, 0), compiles);
  CHECK_EQUAL(item_of(SUM(OWN(table))), 6 * (steps + 1) + 3);
}

/* ---- Kernels ---- */

GPU_TEST(a_new_shape_needs_no_new_code) {
  for (int rows = 40; rows < 60; rows++) {
    mlx_array y = softmax_by_hand((mlx_array[]){random_array(MLX_FLOAT32, SHAPE(rows, 2 * rows), -3, 3)});
    uint64_t new_kernels = COST(y).kernels_emitted;
    CHECK(rows == 40 || new_kernels == 0);
  }
}

FORMULA(column_sums, OP(mlx_sum_axis, MUL(x[0], x[1]), 0, false))
FORMULA(row_peaks, OP(mlx_max_axis, ADD(x[0], x[2]), -1, false))
FORMULA(total, SUM(x[0]))
FORMULA(comparison, OP(mlx_less, x[0], x[1]))

static void compare_with_cpu(Formula formula, const mlx_array *inputs) {
  size_t mark = pool_mark();
  mlx_array got = formula(inputs);
  braze_counters cost = COST(got);
  CHECK_EQUAL(cost.gpu_steps, cost.launches);
  use_cpu(true);
  mlx_array want = formula(inputs);
  use_cpu(false);
  EXPECT_SAME(got, want);
  pool_release(mark);
}

/* Only these have threads that take several packs, so each is tried where a pack is aligned and where it is not. */
GPU_TEST(large_kernels_give_the_cpus_bits) {
  const Formula formulas[] = {gelu, softmax_by_hand, layer_norm, column_sums, row_peaks, total, comparison};
  const struct {
    mlx_dtype dtype;
    int rows, columns, skipped;
  } cases[] = {{MLX_FLOAT32, 513, 1024, 0},  {MLX_FLOAT32, 131, 4004, 1}, {MLX_FLOAT32, 2111, 249, 0},
               {MLX_BFLOAT16, 517, 1016, 0}, {MLX_FLOAT16, 33, 16384, 4}, {MLX_FLOAT32, 13, 40412, 0}};
  FOR_EACH(c, cases) {
    size_t mark = pool_mark();
    mlx_array all = random_array(c->dtype, SHAPE(c->rows * c->columns + c->skipped), -3, 3);
    mlx_array part = OP(mlx_slice, all, INTS(c->skipped), INTS(INT32_MAX), INTS(1));
    mlx_array inputs[] = {evaluated(OP(mlx_reshape, part, INTS(c->rows, c->columns))),
                          random_array(c->dtype, SHAPE(c->columns), 1, 2),
                          random_array(c->dtype, SHAPE(c->columns), -1, 1)};
    FOR_EACH(formula, formulas) {
      describe("case %d, formula %d", (int)(c - cases), (int)(formula - formulas));
      compare_with_cpu(*formula, inputs);
    }
    pool_release(mark);
  }
}

FORMULA(sine, OP(mlx_sin, x[0]))
FORMULA(cosine, OP(mlx_cos, x[0]))

GPU_TEST(angles_of_every_size_give_the_cpus_bits) {
  mlx_array any_float = OP(mlx_view, random_array(MLX_UINT32, SHAPE(50000), 0, 0x1p32), MLX_FLOAT32);
  compare_with_cpu(sine, &any_float);
  compare_with_cpu(cosine, &any_float);
}

FORMULA(sum_of_two, ADD(x[0], x[1]))
FORMULA(difference_of_two, SUB(x[0], x[1]))
FORMULA(product_of_two, MUL(x[0], x[1]))
FORMULA(mixture, SUB(ADD(MUL(OP(mlx_sqrt, x[0]), x[1]), x[0]), OP(mlx_abs, x[1])))

/* The second operands are any bits, then the first's own, and then nearly its opposite. */
GPU_TEST(bfloats_of_every_size_give_the_cpus_bits) {
  const Formula formulas[] = {sum_of_two, difference_of_two, product_of_two, mixture};
  mlx_array bits = random_array(MLX_UINT16, SHAPE(1 << 19), 0, 0x1p16);
  mlx_array others[] = {random_array(MLX_UINT16, SHAPE(1 << 19), 0, 0x1p16), bits,
                        OP(mlx_bitwise_xor, bits, random_array(MLX_UINT16, SHAPE(1 << 19), 0x8000, 0x8004))};
  FOR_EACH(other, others) {
    mlx_array inputs[] = {evaluated(OP(mlx_view, bits, MLX_BFLOAT16)), evaluated(OP(mlx_view, *other, MLX_BFLOAT16))};
    FOR_EACH(formula, formulas) compare_with_cpu(*formula, inputs);
  }
}

TEST(a_scatter_keeps_subnormals_and_the_last_of_many_updates) {
  mlx_array places = OP(mlx_zeros, INTS(3000), MLX_INT32), tiny = scalar(MLX_FLOAT32, 0x1p-149);
  mlx_array sums = OP(mlx_scatter_add_axis, F32("[0]"), places, OP(mlx_broadcast_to, tiny, INTS(3000)), 0);
  CHECK_EQUAL(item_of(sums), 3000 * 0x1p-149);
  EXPECT_F32(OP(mlx_put_along_axis, F32("[0]"), places, counting(MLX_FLOAT32, SHAPE(3000)), 0), "[2999]");
}

/* Each of these sums depends on its order. */
GPU_TEST(a_scatter_of_few_rows_or_of_long_ones_adds_them_in_turn) {
  const Shape shapes[] = {SHAPE(16, 1, 70), SHAPE(17, 1, 1 << 16)};
  FOR_EACH(shape, shapes) {
    size_t width = shape->dim[2];
    Host rows = host_random(MLX_FLOAT32, *shape, -1, 1), places = host_random(MLX_INT32, SHAPE(shape->dim[0]), 0, 2);
    Host table = host_random(MLX_FLOAT32, SHAPE(2, width), -1, 1);
    mlx_array got = OP(mlx_scatter_add_single, array_of(table), array_of(places), array_of(rows), 0);
    for (size_t i = 0; i < rows.size; i++) {
      Number *total = &table.at[(size_t)creall(places.at[i / width]) * width + i % width];
      *total = (float)*total + (float)rows.at[i];
    }
    EXPECT_HOST(got, table, 0);
  }
}

/* Work that never repeats must hold steady memory. A round of each kind overfills the caches that it uses. */
#include "process.h"
#include "support/control.h"
#include "support/files.h"

#include <malloc.h>

enum { WARM_ROUNDS = 2, ROUNDS = 4 };

static long heap_in_use(void) {
  struct mallinfo2 heap = mallinfo2();
  return (long)(heap.uordblks + heap.hblkhd);
}

/* The heap may grow by 16 bytes a step, which is less than any block. Pages, which machine code takes, by 1 KB. */
static void soak(int steps_per_round, void (*step)(int number)) {
  long heap = 0, resident = 0, measured_steps = (ROUNDS - WARM_ROUNDS) * steps_per_round;
  for (int number = 0; number < ROUNDS * steps_per_round; number++) {
    if (number == WARM_ROUNDS * steps_per_round) {
      heap = heap_in_use();
      resident = footprint().resident;
    }
    step(number);
    pool_release(0);
  }
  CHECK_RANGE(heap_in_use() - heap, -INFINITY, 16 * measured_steps);
  CHECK_RANGE(footprint().resident - resident, -INFINITY, 1024 * measured_steps);
}

/* A small shape of its own for each number below 2^15. A larger array may have a larger plan, so the numbers are
 * shuffled, and every round has the same mixture of sizes. */
static mlx_array ones_for(int number) {
  number = number * 20251 % (1 << 15);
  return OP(mlx_ones, INTS(2 + number % 64, 2 + number / 64 % 64, 2 + number / 4096), MLX_FLOAT32);
}

FORMULA(total, SUM(ADD(x[0], x[0])))

static void expect_total(mlx_array got, mlx_array ones) { CHECK_EQUAL(item_of(got), 2 * mlx_array_size(ones)); }

/* A plan is kept for long only when it comes round again, after others. */
static void new_shape(int number) {
  mlx_array x = ones_for(number), earlier = ones_for(number < 8 ? number : number - 8);
  expect_total(total(&x), x);
  expect_total(total(&earlier), earlier);
}

TEST(new_shapes) { soak(5000, new_shape); }

static void new_kernel(int number) {
  static const BinaryOp ops[] = {mlx_add, mlx_subtract, mlx_maximum, mlx_minimum};
  mlx_array x = I32("[0, 0]"), y = I32("[0, 0]");
  for (int digit = 0; digit < 8; digit++) x = OP(ops[number >> 2 * digit & 3], x, y);
  EXPECT_I32(x, "[0, 0]");
}

TEST(new_kernels) {
  start_counting();
  soak(5000, new_kernel);
  CHECK_RANGE(counted().kernels_emitted, ROUNDS * 5000, INFINITY);
}

static Arrays scale_and_split(Arrays x, void *number) {
  return OPS(mlx_split, OP(mlx_cumsum_axis, times(x.at[0], *(int *)number), 0, false, true, NO_DTYPE), 2, 0);
}

static void short_lived_function(int number) {
  CHECK_EQUAL(item_of(CALL(compiled(closure_with(scale_and_split, &number)), F32("[1, 2]"))), number);
}

TEST(short_lived_compiled_functions) { soak(3000, short_lived_function); }

/* These traces outlive their closures, and nothing erases them. */
static void new_constant(int number) {
  mlx_closure f = GET(mlx_closure, mlx_detail_compile, closure_with(scale_and_split, &number), 1, number % 2,
                      (uint64_t[]){number}, 1);
  for (int call = 0; call < 2; call++) CHECK_EQUAL(item_of(CALL(f, F32("[1, 2]"))), number);
}

TEST(changing_constants) { soak(3000, new_constant); }

static mlx_closure lasting;

static void new_shape_for_one_function(int number) {
  mlx_array x = ones_for(number);
  expect_total(CALL(lasting, x), x);
}

TEST(one_compiled_function_of_new_shapes) {
  for (int is_shapeless = 0; is_shapeless < 2; is_shapeless++) {
    OK(mlx_compile(&lasting, closure(total), is_shapeless));
    soak(3000, new_shape_for_one_function);
  }
  OK(mlx_closure_free(lasting));
}

FORMULA(negated, OP(mlx_negative, x[0]))

/* Each op has a result that is read and one that is dropped unevaluated. */
static void several_results(int number) {
  mlx_array x = scalar(MLX_INT32, number), q = {0}, r = {0};
  CHECK_EQUAL(item_of(OPS(mlx_divmod, x, I32("7")).at[1]), number % 7);
  CHECK_EQUAL(item_of(first(cond(BOOLS("1"), closure(negated), closure(negated), ARRAYS(x)))), -number);
  OK(mlx_linalg_qr(&q, &r, F32("[[2]]"), test_stream));
  OK(mlx_async_eval(VECTOR(OWN(q))));
  OK(mlx_array_free(r));
  CHECK_EQUAL(fabs(item_of(q)), 1);
}

TEST(ops_with_several_results) { soak(3000, several_results); }

/* Norms and Fourier transforms have caches of their own. Lengths come round again only after their plans have gone. */
static void new_layer(int number) {
  int length = 2 + number % 1000;
  mlx_array x = OP(mlx_ones, INTS(length), MLX_FLOAT32);
  evaluated(OP(mlx_fast_rms_norm, x, x, 1e-9f * (float)number));
  evaluated(OP(mlx_fft_rfft, x, length, 0, MLX_FFT_NORM_BACKWARD));
}

TEST(new_norms_and_fourier_transforms) { soak(3000, new_layer); }

TEST(arrays_that_were_loaded_together_give_back_their_memory_one_by_one) {
  enum { ARRAY_COUNT = 64, ITEMS = 125001, BYTES = 4 * ITEMS };
  mlx_array model = evaluated(counting(MLX_FLOAT32, SHAPE(ITEMS))), loaded[ARRAY_COUNT];
  const char *path = saved("a.npy", model);
  size_t active = active_memory();
  for (int i = 0; i < ARRAY_COUNT; i++) loaded[i] = OP(mlx_load, path);
  mlx_vector_array all = OWN(mlx_vector_array_new_data(loaded, ARRAY_COUNT));
  OK(mlx_eval(all));
  DROP(all);
  CHECK_EQUAL(active_memory() - active, (size_t)ARRAY_COUNT * BYTES);
  Footprint full = footprint();
  for (int i = 0; i < ARRAY_COUNT; i += 2) DROP(loaded[i]);
  CHECK_RANGE(full.resident - footprint().resident, 0.45 * ARRAY_COUNT * BYTES, INFINITY);
  for (int i = 1; i < ARRAY_COUNT; i += 2) {
    CHECK(memcmp(data_of(loaded[i]), data_of(model), BYTES) == 0);
    DROP(loaded[i]);
  }
  CHECK_RANGE(full.mapped - footprint().mapped, ARRAY_COUNT * BYTES, INFINITY);
  CHECK_EQUAL(active_memory(), active);
}

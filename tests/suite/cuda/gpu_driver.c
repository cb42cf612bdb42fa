/* What the back end must not assume of NVIDIA's libraries. Some of it only the simulated driver can bring about. */
#include "support/parallel.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Null on a real GPU. */
static void *simulation(const char *name) {
  void *driver = dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  return driver ? dlsym(driver, name) : NULL;
}

/* A child starts with a CPU stream. */
static void move_to_the_gpu(void) { OK(mlx_stream_set(&test_stream, OWN(mlx_default_gpu_stream_new()))); }

/* ---- cuBLASLt ---- */

CHILD(square_a_matrix) {
  move_to_the_gpu();
  mlx_array x = F32("[[1, 2], [3, 4]]"), square = OP(mlx_matmul, x, x);
  int steps = (int)COST(square).gpu_steps;
  printf("%g, with %d on the GPU", item_of(SUM(square)), steps);
}

/* The first has the soname of a real one, so the loader would give it again for that name. */
GPU_TEST(a_cublaslt_that_is_of_no_use_gives_way_to_the_next) {
  const char *const settings[] = {"BRAZE_CUBLASLT=" STALLED_CUBLAS, "BRAZE_CUBLASLT=" OTHER_MPI};
  FOR_EACH(setting, settings) {
    describe("%s", *setting);
    Outcome outcome = run_child("square_a_matrix", *setting);
    CHECK_TEXT(outcome.out, "54, with 1 on the GPU");
    CHECK_TEXT(outcome.err, "");
  }
}

GPU_TEST(the_user_is_told_if_no_cublaslt_starts) {
  if (!simulation("fake_bytes_in_use")) return;
  Outcome outcome = run_child("square_a_matrix", "FAKE_CUBLAS_STALLS=1");
  CHECK_TEXT(outcome.out, "54, with 0 on the GPU");
  CHECK(strstr(outcome.err, "matrix products run on the CPU") && strstr(outcome.err, "does not start"));
}

/* ---- Uploads ---- */

/* Each kernel's arguments are sent from the same place, one after another. */
CHILD(interpret_several_kernels) {
  move_to_the_gpu();
  mlx_array sums = OP(mlx_sum_axis, plus(F32("[[1, 2], [3, 4]]"), 1), 1, false);
  printf("%g", item_of(SUM(times(OP(mlx_take, sums, I32("[1, 1, 0]")), 2))));
}

GPU_TEST(interpreted_kernels_each_get_their_own_arguments) {
  CHECK_TEXT(run_child("interpret_several_kernels", "BRAZE_GPU_KERNELS=interpreted").out, "46");
}

GPU_TEST(many_small_arrays_arrive_intact) {
  enum { ARRAYS = 100, LENGTH = 9000 };
  mlx_vector_array parts = OWN(mlx_vector_array_new());
  int32_t *items = pool_alloc(LENGTH, sizeof *items);
  for (int i = 0; i < ARRAYS; i++) {
    items[0] = items[LENGTH - 1] = i;
    OK(mlx_vector_array_append_value(parts, OWN(mlx_array_new_data(items, INTS(LENGTH), MLX_INT32))));
  }
  CHECK_EQUAL(item_of(SUM(OP(mlx_concatenate, parts))), ARRAYS * (ARRAYS - 1));
}

static struct {
  mlx_array array;
  pthread_t thread;
  atomic_bool is_done;
} borrower;

static void *borrow_and_write(void *unused) {
  OK(braze_array_begin_loan(borrower.array));
  *(float *)mlx_array_data_float32(borrower.array) = 10;
  OK(braze_array_end_loan(borrower.array));
  borrower.is_done = true;
  return NULL;
}

/* The loan may have to wait for the upload, so the upload does not wait for it for ever. */
static void start_borrower(void) {
  OK(pthread_create(&borrower.thread, NULL, borrow_and_write, NULL));
  for (int i = 0; i < 200 && !borrower.is_done; i++) usleep(1000);
}

GPU_TEST(a_write_on_loan_during_an_upload_is_seen_afterwards) {
  void (*after_next_upload)(void (*)(void));
  if (!(*(void **)&after_next_upload = simulation("fake_after_next_upload"))) return;
  borrower.array = F32("[1, 2]");
  after_next_upload(start_borrower);
  evaluated(SUM(borrower.array));
  OK(pthread_join(borrower.thread, NULL));
  CHECK_EQUAL(item_of(SUM(borrower.array)), 12);
}

/* ---- The cache ---- */

/* Fills three quarters of a card of 16 MB, frees it all, and prints how many whole MB are still taken. */
static void fill_and_free(void) {
  size_t mark = pool_mark(), (*bytes_in_use)(void);
  for (int i = 0; i < 12; i++) evaluated(OP(mlx_arange, i, i + (1 << 18), 1, MLX_INT32));
  pool_release(mark);
  evaluated(plus(I32("1"), 1)); /* The driver frees memory in the stream's order. */
  *(void **)&bytes_in_use = simulation("fake_bytes_in_use");
  printf("%zu ", bytes_in_use() >> 20);
}

CHILD(cache_on_a_small_card) {
  move_to_the_gpu();
  size_t usual = 0, unused = 0;
  fill_and_free();
  OK(mlx_set_cache_limit(&usual, 17 << 19));
  fill_and_free();
  OK(mlx_set_cache_limit(&unused, 0));
  fill_and_free();
  OK(mlx_set_cache_limit(&unused, usual));
  fill_and_free();
}

/* Small blocks may take the place of one large one. */
GPU_TEST(the_cache_is_a_quarter_of_the_card_unless_the_host_sets_a_limit) {
  if (!simulation("fake_bytes_in_use")) return;
  const int limits[] = {4, 8, 0, 4};
  char *text = (char *)run_child("cache_on_a_small_card", "FAKE_GPU_BYTES=0x1000000").out;
  FOR_EACH(limit, limits) CHECK_RANGE(strtol(text, &text, 10), *limit - 1, *limit);
}

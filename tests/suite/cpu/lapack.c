/* Finding LAPACK, sharing a process with OpenBLAS's threads, and what only large matrices show. */
#include "support/matrices.h"
#include "support/parallel.h"

#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

/* Complex, so that it goes to LAPACK, and large enough that OpenBLAS would share the work out, if it were let. */
static uint32_t checksum_of_an_inverse(void) {
  seed_samples(1);
  mlx_array inverse = OP(mlx_linalg_inv, random_array(MLX_COMPLEX64, SHAPE(2, 160, 160), -1, 1));
  return (uint32_t)item_of(SUM(OP(mlx_view, inverse, MLX_UINT32)));
}

CHILD(print_checksum) { printf("%u", checksum_of_an_inverse()); }

TEST(no_setting_of_openblas_changes_a_result) {
  Outcome alone = run_child("print_checksum", "OPENBLAS_NUM_THREADS=1");
  CHECK_EQUAL(alone.status, 0);
  CHECK_TEXT(run_child("print_checksum", "OPENBLAS_NUM_THREADS=4").out, alone.out);
}

TEST(a_file_that_is_not_lapack_is_passed_over) {
  const char *usual = run_child("print_checksum", NULL).out;
  CHECK_TEXT(run_child("print_checksum", "BRAZE_LAPACK=/nowhere/liblapack.so").out, usual);
  CHECK_TEXT(run_child("print_checksum", "BRAZE_LAPACK=libm.so.6").out, usual);
  CHECK_TEXT(run_child("print_checksum", "BRAZE_LAPACK=" WIDE_LAPACK).out, usual);
}

TEST(the_host_keeps_its_own_openblas_thread_count) {
  void *openblas = dlopen("libopenblas.so.0", RTLD_NOW);
  if (!openblas) skip();
  int (*get)(void) = (int (*)(void))dlsym(openblas, "openblas_get_num_threads");
  int before = get();
  checksum_of_an_inverse();
  CHECK_EQUAL(get(), before);
}

static void check_inverse(void *want) { CHECK_EQUAL(checksum_of_an_inverse(), *(uint32_t *)want); }

TEST(the_child_of_a_fork_can_go_on) {
  uint32_t want = checksum_of_an_inverse();
  CHECK_EQUAL(in_fork(check_inverse, &want), 0);
  check_inverse(&want);
}

/* Long enough that OpenBLAS shares it out. */
static void add_with_openblas(void *openblas) {
  void (*axpy)(int, float, const float *, int, float *, int) = dlsym(openblas, "cblas_saxpy");
  float *x = pool_alloc(2 * (size_t)LARGE, sizeof(float));
  x[LARGE - 1] = 3;
  axpy(LARGE, 2, x, 1, x + LARGE, 1);
  CHECK_EQUAL(x[2 * LARGE - 1], 6);
}

/* OpenBLAS stops its threads before a fork. Giving it its setting back would start them again. */
TEST(a_fork_during_a_factorisation_leaves_openblas_usable) {
  mlx_array inverse = OP(mlx_linalg_inv, random_array(MLX_COMPLEX64, SHAPE(4, 250, 250), -1, 1));
  void *openblas = dlopen("libopenblas.so.0", RTLD_NOW);
  if (!openblas) skip();
  start_counting();
  OK(mlx_async_eval(VECTOR(inverse)));
  wait_for_a_launch();
  usleep(2000);
  CHECK_EQUAL(in_fork(add_with_openblas, openblas), 0);
}

/* LAPACK would like 32 times the longer side as workspace, and works that out in an int. */
TEST(a_wide_matrix_needs_little_workspace) {
  static const mlx_dtype kinds[] = {MLX_FLOAT32, MLX_COMPLEX64};
  FOR_EACH(dtype, kinds) {
    mlx_array a = evaluated(random_array(*dtype, SHAPE(2, 1 << 14), -1, 1));
    start_counting();
    Arrays qr = PAIR(mlx_linalg_qr, a);
    OK(mlx_eval(vector_of(qr)));
    CHECK_RANGE(counted().bytes_allocated, 0, 5 * mlx_array_nbytes(a));
    EXPECT_CLOSE(MATMUL(qr.at[0], qr.at[1]), a, 1e-5);
  }
}

FORMULA(spectrum, OP(mlx_linalg_eigvals, x[0]))

/* Scaling a matrix scales its eigenvalues. At this size LAPACK's order can depend on whether it finds vectors too. */
TEST(each_eigenvalue_gets_its_own_tangent) {
  mlx_array a = random_array(MLX_FLOAT32, SHAPE(150, 150), -1, 1);
  Derived found = jvp(closure(spectrum), ARRAYS(a), ARRAYS(a));
  EXPECT_CLOSE(first(found.derivatives), first(found.values), 1e-3);
}

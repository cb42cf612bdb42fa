/* Finding LAPACK, sharing a process with OpenBLAS's threads, and what only large matrices show. */
#include "support/matrices.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

/* Large enough that OpenBLAS would share the work out, if it were let. */
static uint32_t checksum_of_an_inverse(void) {
  seed_samples(1);
  mlx_array inverse = OP(mlx_linalg_inv, random_array(MLX_FLOAT32, SHAPE(2, 160, 160), -1, 1));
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
}

TEST(the_host_keeps_its_own_openblas_thread_count) {
  void *openblas = dlopen("libopenblas.so.0", RTLD_NOW);
  if (!openblas) skip();
  int (*get)(void) = (int (*)(void))dlsym(openblas, "openblas_get_num_threads");
  int before = get();
  checksum_of_an_inverse();
  CHECK_EQUAL(get(), before);
}

TEST(the_child_of_a_fork_can_go_on) {
  uint32_t want = checksum_of_an_inverse();
  pid_t child = fork();
  if (child == 0) _exit(checksum_of_an_inverse() != want);
  int status = -1;
  CHECK(waitpid(child, &status, 0) == child);
  CHECK_EQUAL(status, 0);
  CHECK_EQUAL(checksum_of_an_inverse(), want);
}

FORMULA(spectrum, OP(mlx_linalg_eigvals, x[0]))

/* Scaling a matrix scales its eigenvalues. At this size LAPACK's order can depend on whether it finds vectors too. */
TEST(each_eigenvalue_gets_its_own_tangent) {
  mlx_array a = random_array(MLX_FLOAT32, SHAPE(150, 150), -1, 1);
  Derived found = jvp(closure(spectrum), ARRAYS(a), ARRAYS(a));
  EXPECT_CLOSE(first(found.derivatives), first(found.values), 1e-3);
}

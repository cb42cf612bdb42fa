/* Under a cap on the address space, as `ulimit -v` sets, what cannot fit is an error and what can is computed. */
#include "process.h"
#include "support/files.h"
#include "support/functions.h"

/* Each has a process of its own, in which nothing is loaded or started yet. The alarm turns a hang into a failure. */
#define CAPPED_TEST(name)                            \
  static void name##_work(void);                     \
  CHILD(name##_child) {                              \
    alarm(120);                                      \
    begin_test();                                    \
    OK(braze_set_threads(2));                        \
    set_limit(RLIMIT_AS, 6 * GIB);                   \
    name##_work();                                   \
    if (end_test() > 0) exit(EXIT_FAILURE);          \
  }                                                  \
  TEST(name) {                                       \
    Outcome child = run_child(#name "_child", NULL); \
    CHECK_EQUAL(child.status, 0);                    \
    CHECK_TEXT(child.err, "");                       \
  }                                                  \
  static void name##_work(void)

static void expect_to_work(void) { EXPECT_F32(OP(mlx_matmul, F32("[[1, 2]]"), F32("[[3], [4]]")), "[[11]]"); }

#define CANNOT_FIT(call)            \
  do {                              \
    FAILS("] out of memory", call); \
    expect_to_work();               \
  } while (0)

/* As many ones as one likes, in no memory. */
#define ONES(...) OP(mlx_broadcast_to, F32("1"), INTS(__VA_ARGS__))

enum { SIDE = 1 << 16 };

CAPPED_TEST(results_that_cannot_fit) {
  mlx_array x = ONES(SIDE, SIDE), row = OP(mlx_arange, 0, SIDE, 1, MLX_FLOAT32), heads = ONES(1, SIDE, 256, 256);
  const mlx_array results[] = {
      ADD(OP(mlx_expand_dims, row, 1), row),
      OP(mlx_contiguous, x, false),
      OP(mlx_arange, 0, INT32_MAX, 1, MLX_INT64),
      OP(mlx_random_normal, INTS(SIDE, SIDE), MLX_FLOAT32, 0, 1, NO_ARRAY),
      OP(mlx_concatenate_axis, VECTOR(x, x), 0),
      OP(mlx_take_axis, x, OP(mlx_astype, row, MLX_INT32), 0),
      OP(mlx_cumsum_axis, x, 0, false, true, NO_DTYPE),
      OP(mlx_sort_axis, x, 1),
      OP(mlx_matmul, ONES(SIDE, 2), ONES(2, SIDE)),
      OP(mlx_conv1d, ONES(SIDE, SIDE, 1), ONES(1, 3, 1), 1, 1, 1, 1),
      OP(mlx_fft_rfft, x, SIDE, 1, MLX_FFT_NORM_BACKWARD),
      OP(mlx_fast_scaled_dot_product_attention, heads, heads, heads, 1, "", NO_ARRAY, NO_ARRAY, false),
      OP(mlx_linalg_inv, ONES(45000, 45000)),
  };
  FOR_EACH(result, results) {
    describe("result %d", (int)(result - results));
    CANNOT_FIT(mlx_array_eval(*result));
  }
}

FORMULA(last_running_total,
        OP(mlx_take, OP(mlx_take_axis, OP(mlx_cumsum_axis, x[0], 0, false, true, NO_DTYPE), I32("-1"), 0), I32("0")))

CAPPED_TEST(temporaries_that_cannot_fit) {
  mlx_closure f = shapeless(closure(last_running_total));
  CANNOT_FIT(mlx_array_eval(CALL(f, ONES(SIDE, SIDE))));
  CANNOT_FIT(mlx_array_eval(CALL(gradient(f), ONES(SIDE, SIDE))));
  mlx_array queued = CALL(f, ONES(SIDE, SIDE));
  OK(mlx_async_eval(VECTOR(queued)));
  CANNOT_FIT(mlx_array_eval(queued));
  EXPECT_F32(CALL(f, ONES(3, 2)), "3");
  /* Here the result fits, and the routine's own scratch memory does not. */
  CANNOT_FIT(mlx_array_eval(OP(mlx_argsort, ONES(1 << 29))));
  CANNOT_FIT(mlx_array_eval(first(OPS(mlx_linalg_svd, ONES(16000, 16000), true))));
}

CAPPED_TEST(copies_that_cannot_fit) {
  mlx_array x = {0};
  CANNOT_FIT(mlx_array_set_data(&x, "never read", INTS(SIDE, SIDE), MLX_FLOAT32));
  FAILS_WITH("] out of memory", mlx_array_data_float32(ONES(SIDE, SIDE)) == NULL);
  const char header[] = "\x93NUMPY\1\0\x41\0{'descr': '<f4', 'fortran_order': False, 'shape': (65536,65536)}\n";
  const char *path = put_file("sparse.npy", (Blob){(char *)header, sizeof header - 1});
  CHECK(truncate(path, sizeof header - 1 + 16 * GIB) == 0);
  CANNOT_FIT(mlx_array_eval(OP(mlx_load, path)));
}

static int draw(long mebibytes) {
  mlx_array x = OP(mlx_random_bits, INTS((int)mebibytes, MIB / 4), 4, NO_ARRAY);
  int status = mlx_array_eval(x);
  DROP(x);
  return status;
}

/* Sizes are rounded up for the pool, and the pool keeps what is freed. Neither may turn a request away. */
CAPPED_TEST(whatever_fits_is_computed) {
  OK(draw(8));
  set_limit(RLIMIT_AS, footprint().mapped + 290 * MIB);
  OK(draw(200));
  OK(draw(260));
  CANNOT_FIT(draw(300));
  OK(draw(260));
}

/* LAPACK is loaded on first use, and OpenBLAS maps its own memory. With any room, that works or is an error. */
CAPPED_TEST(linear_algebra_with_little_room) {
  mlx_array identities = evaluated(OP(mlx_broadcast_to, OP(mlx_identity, 200, MLX_COMPLEX64), INTS(4, 200, 200)));
  long start = footprint().mapped;
  int status = 1;
  for (long room = 8 * MIB; status != 0 && room < 64 * GIB; room += room / 4) {
    describe("with %ld MiB", room / MIB);
    set_limit(RLIMIT_AS, start + room);
    expect_errors();
    mlx_array inverses = OP(mlx_linalg_inv, identities);
    status = mlx_array_eval(inverses);
    if (status == 0) EXPECT_CLOSE(inverses, identities, 0); /* The sign of a zero depends on LAPACK's kernels. */
    if (stop_expecting_errors() > 0 && !strstr(error_messages(), "] out of memory"))
      report(HERE, "%s", error_messages());
  }
  CHECK_EQUAL(status, 0);
}

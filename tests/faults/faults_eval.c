/* Evaluation, and the routines at sizes that need memory or threads of their own, while those are refused. */
#include "support/control.h"
#include "survive.h"

#include <sys/wait.h>
#include <unistd.h>

#define SOME(value) ((mlx_optional_int){value, true})

PROGRAM(a_graph_is_built_and_evaluated, FLOATS(4, 9), FLOATS(9, 5)) {
  mlx_array hidden = OP(mlx_matmul, x.at[0], x.at[1]);
  return ARRAYS(softmax_by_hand(&hidden), evaluated(OP(mlx_argmax, hidden, false)));
}

PROGRAM(a_graph_is_interpreted, FLOATS(4, 9)) {
  const char *isa = NULL;
  OK(braze_get_isa(&isa));
  OK(braze_set_isa("portable"));
  mlx_array result = evaluated(layer_norm(x.at));
  OK(braze_set_isa(isa));
  return ARRAYS(result);
}

PROGRAM(a_long_graph_outgrows_every_list, FLOATS(3)) {
  mlx_array total = x.at[0];
  for (int i = 0; i < 70; i++) total = ADD(total, x.at[0]);
  return ARRAYS(total);
}

PROGRAM(arrays_are_evaluated_in_the_background, FLOATS(4, 9)) {
  mlx_array early = OP(mlx_cumsum_axis, x.at[0], 1, false, true, NO_DTYPE), late = OP(mlx_exp, early);
  OK(mlx_async_eval(VECTOR(early)));
  OK(mlx_async_eval(VECTOR(late)));
  return ARRAYS(ADD(early, late));
}

/* Of each size of buffer: in a block, pooled, and mapped. */
PROGRAM(caches_are_updated_in_place_and_grown, FLOATS(1, 64)) {
  static const int lengths[] = {8, 256, 9000};
  Arrays caches = {0};
  FOR_EACH(rows, lengths) {
    mlx_array old = evaluated(OP(mlx_contiguous, OP(mlx_broadcast_to, x.at[0], INTS(*rows, 64)), false));
    mlx_array updated = OP(mlx_slice_update, old, x.at[0], INTS(3, 0), INTS(4, 64), INTS(1, 1));
    caches.at[caches.count++] = OP(mlx_concatenate_axis, VECTOR(updated, x.at[0]), 0);
  }
  return caches;
}

PROGRAM(a_view_is_read_through_a_dense_copy, FLOATS(4, 9)) {
  mlx_array turned = OP(mlx_transpose, x.at[0]);
  const float *data = mlx_array_data_float32(turned);
  return ARRAYS(data ? OWN(mlx_array_new_float(data[1])) : NO_ARRAY);
}

PROGRAM(shapes_depend_on_values, I32("[[3, 0], [3, 1]]"), BOOLS("[0, 1]")) {
  Arrays found = joined(OPS(braze_unique, x.at[0]), OPS(braze_nonzero, x.at[0]));
  return joined(found, ARRAYS(OP(braze_masked_select, x.at[0], x.at[1])));
}

PROGRAM(a_group_of_one_communicates, FLOATS(3)) {
  mlx_distributed_group group = {0};
  OK(mlx_distributed_init(&group, false, NULL));
  Arrays results = ARRAYS(OP(mlx_distributed_all_sum, x.at[0], group), OP(mlx_distributed_all_gather, x.at[0], group));
  OK(mlx_distributed_group_free(group));
  return results;
}

/* ---- Routines ---- */

PROGRAM(products_of_many_rows_and_of_few, FLOATS(70, 80), FLOATS(80, 70), FLOATS(2, 80)) {
  return ARRAYS(OP(mlx_matmul, x.at[0], x.at[1]), OP(mlx_matmul, x.at[2], x.at[1]));
}

PROGRAM(siblings_need_memory_together_and_apart, FLOATS(2, 2048), FLOATS(1, 2048)) {
  mlx_array row = OP(mlx_astype, x.at[1], MLX_BFLOAT16), w = evaluated(OP(mlx_astype, x.at[0], MLX_BFLOAT16));
  mlx_array turned = OP(mlx_transpose, w), upright = OP(mlx_reshape, w, INTS(2048, 2)), other = OP(mlx_negative, row);
  return ARRAYS(OP(mlx_matmul, row, turned), OP(mlx_matmul, row, turned), OP(mlx_matmul, other, turned),
                OP(mlx_matmul, other, upright));
}

PROGRAM(quantized_products, FLOATS(32, 128), FLOATS(1, 128), FLOATS(20, 128)) {
  Arrays w = OPS(mlx_quantize, x.at[0], SOME(64), SOME(4), "affine", NO_ARRAY), products = {0};
  for (int i = 1; i < x.count; i++)
    products.at[products.count++] =
        OP(mlx_quantized_matmul, x.at[i], w.at[0], w.at[1], w.at[2], true, SOME(64), SOME(4), "affine");
  return products;
}

PROGRAM(attention_for_many_queries_and_for_one, FLOATS(1, 2, 40, 16), FLOATS(1, 2, 1, 16)) {
  Arrays results = x;
  for (int i = 0; i < x.count; i++)
    results.at[i] = OP(mlx_fast_scaled_dot_product_attention, x.at[i], x.at[0], x.at[0], 0.25f, "causal", NO_ARRAY,
                       NO_ARRAY, false);
  return results;
}

PROGRAM(fourier_transforms_of_prime_and_long_lengths, FLOATS(2, 127), FLOATS(1 << 15)) {
  return ARRAYS(OP(mlx_fft_fft, x.at[0], 127, 1, MLX_FFT_NORM_BACKWARD),
                OP(mlx_fft_rfft, x.at[1], 1 << 15, 0, MLX_FFT_NORM_BACKWARD));
}

PROGRAM(matrices_are_factorized, FLOATS(20, 20)) {
  return joined(OPS(mlx_linalg_svd, x.at[0], true), ARRAYS(OP(mlx_linalg_inv, x.at[0])));
}

PROGRAM(long_lines_are_sorted_scanned_and_reduced, FLOATS(20000)) {
  return ARRAYS(OP(mlx_argsort, x.at[0]), OP(mlx_cumsum_axis, x.at[0], 0, false, true, NO_DTYPE), SUM(x.at[0]));
}

/* ---- Threads ---- */

static mlx_array shared_work(mlx_array x) {
  mlx_array early = OP(mlx_exp, x), late = OP(mlx_matmul, early, early);
  OK(mlx_async_eval(VECTOR(early)));
  return evaluated(late);
}

/* The library's threads start once in a process, and again in the child of a fork. */
static bool works_in_a_child(long threads_allowed, mlx_array x, mlx_array want) {
  pid_t child = fork();
  if (child == 0) {
    start_refusing(REFUSE_THREADS, threads_allowed);
    EXPECT_SAME(shared_work(x), want);
    CHECK_EQUAL(stop_refusing(), threads_allowed);
    EXPECT_SAME(shared_work(x), want);
    _exit(end_test() > 0);
  }
  int status = -1;
  return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

TEST(work_goes_on_without_the_threads_that_cannot_start) {
  enum { THREADS = 4 }; /* The caller is one, and the background's is one more. */
  OK(braze_set_threads(THREADS));
  mlx_array x = FLOATS(400, 400), want = shared_work(x);
  for (long allowed = 0; allowed < THREADS; allowed++) CHECK(works_in_a_child(allowed, x, want));
}

/* Shapeless compilation adapts where it can, traces again where it cannot, and is never silently wrong. */
#include "support/catalogue.h"

/* ---- Every op ---- */

static Arrays inputs_with(const Use *use, int in_place_of_two) {
  Use resized = *use;
  for (Input *input = resized.inputs; input < resized.inputs + use->input_count; input++)
    for (int axis = 0; axis < input->shape.rank; axis++)
      if (input->shape.dim[axis] == 2) input->shape.dim[axis] = in_place_of_two;
  return sample_inputs(&resized);
}

/* Whatever length the trace saw, each later call succeeds or fails as the plain function does. */
static void check_against_plain(const Use *use, mlx_closure plain) {
  static const int sequences[][4] = {{2, 3, 1, 0}, {1, 2, 6, 2}, {0, 2, 1, 4}};
  FOR_EACH(lengths, sequences) {
    mlx_closure f = shapeless(plain);
    FOR_EACH(length, *lengths) {
      describe("%s, first called with %d, now with %d", use->name, (*lengths)[0], *length);
      Arrays inputs = inputs_with(use, *length), want = attempt(plain, inputs), got = attempt(f, inputs);
      if (got.count != want.count) report(HERE, "%d results, expected %d. %s", got.count, want.count, error_messages());
      for (int i = 0; i < got.count && i < want.count; i++) EXPECT_CLOSE(got.at[i], want.at[i], rounding_of(use));
    }
  }
}

static void check_value(const Use *use) { check_against_plain(use, closure(use->formula)); }

TEST(every_op_agrees_with_the_plain_function_on_new_shapes) { for_each_use(check_value); }

static void check_gradient(const Use *use) {
  if (mlx_array_dtype(use->formula(sample_inputs(use).at)) != MLX_FLOAT64) return;
  check_against_plain(use, sine_gradient(closure(use->formula)));
}

TEST(every_gradient_agrees_with_the_plain_one_on_new_shapes) { for_each_use(check_gradient); }

/* ---- Adapting without a new trace ---- */

FORMULA(total, SUM(x[0]))
FORMULA(average, OP(mlx_mean, OP(mlx_square, x[0]), false))
FORMULA(variance, OP(mlx_var_axis, x[0], 0, false, 0))
FORMULA(peak, OP(mlx_max_axis, x[0], 1, false))
FORMULA(log_total, OP(mlx_logsumexp_axis, x[0], 0, true))
FORMULA(softmax, OP(mlx_square, OP(mlx_softmax_axis, x[0], -1, false)))
FORMULA(running_sum, OP(mlx_cumsum_axis, OP(mlx_square, x[0]), 0, true, false, NO_DTYPE))
FORMULA(gram, OP(mlx_matmul, x[0], OP(mlx_transpose, x[0])))
FORMULA(first_and_last_row, OP(mlx_take_axis, x[0], I32("[0, -1]"), 0))
FORMULA(best_of_each_row, OP(mlx_take_along_axis, x[0], OP(mlx_argmax_axis, x[0], 1, true), 1))
FORMULA(joined, OP(mlx_square, OP(mlx_concatenate_axis, VECTOR(x[0], OP(mlx_exp, x[0])), 0)))
FORMULA(flattened, OP(mlx_cumsum_axis, OP(mlx_flatten, OP(mlx_transpose, x[0]), 0, -1), 0, false, true, NO_DTYPE))
FORMULA(outer_product, MUL(OP(mlx_sum_axis, x[0], 1, true), OP(mlx_sum_axis, x[0], 0, false)))
FORMULA(per_element, MUL(x[0], OP(mlx_number_of_elements, x[0], INTS(0, 1), true, MLX_FLOAT64)))
FORMULA(whole_slice, OP(mlx_slice, x[0], INTS(0, 0), INTS(INT32_MAX, INT32_MAX), INTS(1, 1)))

#define NAMED(formula) \
  { #formula, formula }

static const struct {
  const char *name;
  Formula formula;
} adaptable[] = {
    NAMED(gelu),
    NAMED(layer_norm),
    NAMED(softmax_by_hand),
    NAMED(softmax),
    NAMED(total),
    NAMED(average),
    NAMED(variance),
    NAMED(peak),
    NAMED(log_total),
    NAMED(running_sum),
    NAMED(gram),
    NAMED(first_and_last_row),
    NAMED(best_of_each_row),
    NAMED(joined),
    NAMED(flattened),
    NAMED(outer_product),
    NAMED(per_element),
    NAMED(whole_slice),
};

/* Returns the number of traces. */
static int check_changing_shapes(mlx_closure plain) {
  const Shape shapes[] = {SHAPE(1, 1), SHAPE(3, 3), SHAPE(2, 17), SHAPE(40, 1), SHAPE(1, 5), SHAPE(3, 3)};
  mlx_closure f = shapeless(plain);
  start_counting();
  FOR_EACH(shape, shapes) {
    mlx_array x = random_array(MLX_FLOAT64, *shape, -2, 2);
    EXPECT_CLOSE(CALL(f, x), CALL(plain, x), 1e-13);
  }
  return (int)counted().traces;
}

TEST(common_ops_adapt_without_a_new_trace) {
  FOR_EACH(c, adaptable) {
    describe("%s", c->name);
    CHECK_EQUAL(check_changing_shapes(closure(c->formula)), 1);
  }
}

TEST(their_gradients_adapt_too) {
  FOR_EACH(c, adaptable) {
    describe("%s", c->name);
    CHECK_EQUAL(check_changing_shapes(gradient(closure(c->formula))), 1);
  }
}

TEST(their_second_derivatives_are_right_whether_or_not_they_trace_again) {
  FOR_EACH(c, adaptable) {
    describe("%s", c->name);
    check_changing_shapes(sine_gradient(gradient(closure(c->formula))));
  }
}

FORMULA(product, MUL(x[0], x[1]))

TEST(a_gradient_sums_over_whichever_axes_broadcast_in_this_call) {
  mlx_closure f = shapeless(gradient(closure(product)));
  EXPECT_F32(CALL(f, F32("[1, 1]"), F32("[2, 3]")), "[2, 3]");
  EXPECT_F32(CALL(f, F32("[1]"), F32("[2, 3]")), "[5]");
  EXPECT_F32(CALL(f, F32("[1, 1, 1]"), F32("[2]")), "[2, 2, 2]");
}

FORMULA(stacked, OP(mlx_stack, VECTOR(x[0], x[1])))

TEST(shapes_are_checked_again_on_every_call) {
  mlx_closure f = shapeless(closure(product));
  EXPECT_F32(CALL(f, F32("[1, 2]"), F32("[3, 4]")), "[3, 8]");
  FAILS("77", apply_status(f, ARRAYS(F32("[1, 2]"), counting(MLX_FLOAT32, SHAPE(77)))));
  EXPECT_F32(CALL(f, F32("[2]"), F32("[3, 4, 5]")), "[6, 8, 10]");
  mlx_closure g = shapeless(closure(stacked));
  EXPECT_F32(CALL(g, F32("[1]"), F32("[2]")), "[[1], [2]]");
  FAILS("77", apply_status(g, ARRAYS(F32("[1]"), counting(MLX_FLOAT32, SHAPE(77)))));
}

/* ---- Tracing again ---- */

FORMULA(divide_by_rows, DIV(x[0], scalar_like(x[0], mlx_array_dim(x[0], 0))))
FORMULA(divide_by_first_of_shape, DIV(x[0], scalar_like(x[0], mlx_array_shape(x[0])[0])))
FORMULA(divide_by_size, DIV(x[0], scalar_like(x[0], mlx_array_size(x[0]))))
FORMULA(divide_by_bytes, DIV(x[0], scalar_like(x[0], mlx_array_nbytes(x[0]))))
FORMULA(divide_by_stride, DIV(x[0], scalar_like(x[0], mlx_array_strides(x[0])[0])))
FORMULA(divide_by_derived_length, DIV(x[0], scalar_like(x[0], mlx_array_dim(flattened(x), 0))))
FORMULA(divide_by_rank, DIV(x[0], scalar_like(x[0], mlx_array_ndim(x[0]))))

TEST(reading_an_extent_pins_it) {
  static const struct {
    const char *name;
    Formula formula;
    int least_traces, most_traces;
  } cases[] = {
      {"dim", divide_by_rows, 2, 2},       {"shape", divide_by_first_of_shape, 3, 3},
      {"size", divide_by_size, 3, 3},      {"nbytes", divide_by_bytes, 3, 3},
      {"strides", divide_by_stride, 2, 3}, {"dim of a result", divide_by_derived_length, 3, 3},
      {"ndim", divide_by_rank, 1, 1},
  };
  const Shape shapes[] = {SHAPE(2, 3), SHAPE(2, 5), SHAPE(4, 5), SHAPE(2, 3), SHAPE(4, 5)};
  FOR_EACH(c, cases) {
    describe("%s", c->name);
    mlx_closure f = shapeless(closure(c->formula));
    start_counting();
    FOR_EACH(shape, shapes) {
      mlx_array x = counting(MLX_FLOAT32, *shape);
      EXPECT_SAME(CALL(f, x), c->formula(&x));
    }
    CHECK_RANGE(counted().traces, c->least_traces, c->most_traces);
  }
}

FORMULA(first_column, OP(mlx_slice, x[0], INTS(0, 0), INTS(INT32_MAX, 1), INTS(1, 1)))

TEST(a_slice_does_not_pin_an_axis_that_it_takes_whole) {
  mlx_closure f = shapeless(closure(first_column));
  start_counting();
  EXPECT_F32(CALL(f, F32("[[1, 2]]")), "[[1]]");
  EXPECT_F32(CALL(f, F32("[[1, 2], [3, 4]]")), "[[1], [3]]");
  CHECK_EQUAL(counted().traces, 1);
}

TEST(a_new_rank_or_dtype_traces_again) {
  mlx_closure f = shapeless(closure(total));
  start_counting();
  EXPECT_F32(CALL(f, F32("[7]")), "7");
  EXPECT_F32(CALL(f, F32("[1, 2, 4]")), "7");
  CHECK_EQUAL(counted().traces, 1);
  EXPECT_F32(CALL(f, F32("[[3], [4]]")), "7");
  EXPECT_I32(CALL(f, I32("[7]")), "7");
  CHECK_EQUAL(counted().traces, 3);
}

FORMULA(mean_of_product, OP(mlx_mean, MUL(x[0], x[1]), false))
FORMULA(map_over_the_first, first(vmap(closure(mean_of_product), ARRAYS(x[0], x[1]), (int[]){0, NOT_MAPPED}, 0)))

TEST(an_unmapped_input_of_vmap_may_change_shape) {
  mlx_closure f = shapeless(closure(map_over_the_first));
  EXPECT_F32(CALL(f, F32("[1, 2]"), F32("[1, 3]")), "[2, 4]");
  EXPECT_F32(CALL(f, F32("[1, 2]"), F32("[1, 3, 5, 7]")), "[4, 8]");
}

FORMULA(sum_of_cubes, SUM(MUL(x[0], MUL(x[0], x[0]))))
FORMULA(hessian_row, first(jvp(gradient(closure(sum_of_cubes)), ARRAYS(x[0]), ARRAYS(x[1])).derivatives))
FORMULA(hessian, first(vmap(closure(hessian_row), ARRAYS(x[0], x[1]), (int[]){NOT_MAPPED, 0}, 0)))

TEST(a_tangent_may_be_mapped_where_its_primal_is_not) {
  mlx_closure f = shapeless(closure(hessian));
  EXPECT_F32(CALL(f, F32("[1, 2]"), F32("[[1, 0], [0, 1]]")), "[[6, 0], [0, 12]]");
  EXPECT_F32(CALL(f, F32("[1, 2, 3]"), F32("[[0, 0, 1]]")), "[[0, 0, 18]]");
}

TEST(traces_of_one_function_do_not_evict_each_other) {
  mlx_closure functions[8];
  FOR_EACH(f, functions) *f = shapeless(closure(divide_by_rows));
  start_counting();
  for (int columns = 1; columns <= 6; columns++)
    FOR_EACH(f, functions) CALL(*f, counting(MLX_FLOAT32, SHAPE(2 + columns % 2, columns)));
  CHECK_EQUAL(counted().traces, 2 * COUNT(functions));
}

/* jvp against finite differences, vjp against jvp, and the rules of value_and_grad. */
#include "support/catalogue.h"

/* A function with some of its inputs held fixed. */
typedef struct {
  mlx_closure whole;
  Arrays inputs;
  unsigned varying; /* A bit for each input that the closure takes. */
} Partial;

static Arrays call_partial(Arrays given, void *context) {
  const Partial *partial = context;
  Arrays inputs = partial->inputs;
  for (int i = 0, next = 0; i < inputs.count; i++)
    if (partial->varying >> i & 1) inputs.at[i] = given.at[next++];
  return apply(partial->whole, inputs);
}

static Arrays subset(Arrays arrays, unsigned mask) {
  Arrays chosen = NO_ARRAYS;
  for (int i = 0; i < arrays.count; i++)
    if (mask >> i & 1) chosen.at[chosen.count++] = arrays.at[i];
  return chosen;
}

static unsigned real_inputs(const Use *use) {
  unsigned mask = 0;
  for (int i = 0; i < use->input_count; i++) mask |= (use->inputs[i].dtype == MLX_FLOAT64) << i;
  return mask;
}

static Arrays random_like(Arrays arrays) {
  for (int i = 0; i < arrays.count; i++) arrays.at[i] = random_array(MLX_FLOAT64, shape_of(arrays.at[i]), -1, 1);
  return arrays;
}

static Arrays moved(Arrays point, Arrays direction, double distance) {
  for (int i = 0; i < point.count; i++) {
    Host x = host_of(point.at[i]), v = host_of(direction.at[i]);
    for (size_t j = 0; j < x.size; j++) x.at[j] += distance * v.at[j];
    point.at[i] = array_of(x);
  }
  return point;
}

static double inner_product(Arrays a, Arrays b) {
  long double total = 0;
  for (int i = 0; i < a.count; i++) {
    expect_shape(HERE, a.at[i], shape_of(b.at[i]));
    Host x = host_of(a.at[i]), y = host_of(b.at[i]);
    CHECK_EQUAL(x.dtype, y.dtype);
    for (size_t j = 0; j < x.size && j < y.size; j++) total += creall(x.at[j] * y.at[j]);
  }
  return total;
}

/* Checks J v against a central difference, and then that <u, J v> = <J' u, v>. */
static void check_derivatives(mlx_closure f, Arrays point, bool is_single) {
  double step = is_single ? 2e-3 : 1e-6;
  Arrays v = random_like(point), values = apply(f, point), u = random_like(values);
  Arrays ahead = apply(f, moved(point, v, step)), behind = apply(f, moved(point, v, -step));
  Derived forward = jvp(f, point, v), backward = vjp(f, point, u);
  if (forward.derivatives.count != values.count || backward.derivatives.count != point.count) {
    report(HERE, "derivatives are missing");
    return;
  }
  for (int i = 0; i < values.count; i++) {
    Host slope = host_of(ahead.at[i]), start = host_of(behind.at[i]);
    for (size_t j = 0; j < slope.size; j++) slope.at[j] = (slope.at[j] - start.at[j]) / (2 * step);
    EXPECT_HOST(forward.derivatives.at[i], slope, is_single ? 2e-3 : 1e-6);
    EXPECT_SAME(forward.values.at[i], values.at[i]);
    EXPECT_SAME(backward.values.at[i], values.at[i]);
  }
  double along = inner_product(forward.derivatives, u), allowed = (is_single ? 1e-5 : 1e-12) * (1 + fabs(along));
  CHECK_RANGE(inner_product(backward.derivatives, v), along - allowed, along + allowed);
}

static bool has_real_result(const Use *use, Arrays inputs) {
  return mlx_array_dtype(use->formula(inputs.at)) == MLX_FLOAT64;
}

static void check_each_subset(const Use *use) {
  Partial partial = {closure(use->formula), sample_inputs(use), 0};
  if (!has_real_result(use, partial.inputs)) return;
  for (unsigned all = real_inputs(use), mask = all; mask != 0; mask = (mask - 1) & all) {
    describe("%s for the inputs 0x%x", use->name, mask);
    partial.varying = mask;
    check_derivatives(closure_with(call_partial, &partial), subset(partial.inputs, mask), use->is_single);
  }
}

TEST(every_op_for_each_subset_of_its_inputs) { for_each_use(check_each_subset); }

/* The sine makes the cotangent depend on the inputs, so the rules' own ops get differentiated in every operand. */
static Arrays sine_of_partial(Arrays given, void *partial) {
  return ARRAYS(OP(mlx_sin, first(call_partial(given, partial))));
}

static void check_second_order(const Use *use) {
  Partial partial = {closure(use->formula), sample_inputs(use), real_inputs(use)};
  if (!partial.varying || !has_real_result(use, partial.inputs)) return;
  mlx_closure slope = gradient(closure_with(sine_of_partial, &partial));
  check_derivatives(slope, subset(partial.inputs, partial.varying), use->is_single);
}

TEST(every_op_to_second_order) { for_each_use(check_second_order); }

/* ---- Awkward points ---- */

FORMULA(power, OP(mlx_power, x[0], x[1]))
FORMULA(product, OP(mlx_prod, x[0], false))
FORMULA(running_product, OP(mlx_cumprod_axis, x[0], 0, false, true, NO_DTYPE))
FORMULA(peak, OP(mlx_max, x[0], false))
FORMULA(magnitude, OP(mlx_abs, x[0]))
FORMULA(log_total, OP(mlx_logsumexp, x[0], false))
FORMULA(deviation, OP(mlx_std, x[0], false, 0))
FORMULA(squashed, ADD(OP(mlx_sigmoid, x[0]), OP(mlx_tanh, x[0])))
FORMULA(through_integers, OP(mlx_astype, OP(mlx_astype, x[0], MLX_INT32), MLX_FLOAT32))
FORMULA(half_stopped, MUL(x[0], OP(mlx_stop_gradient, x[0])))
FORMULA(square, MUL(x[0], x[0]))
FORMULA(multiply_both, MUL(x[0], x[1]))

TEST(gradients_at_awkward_points) {
  static const struct {
    const char *name;
    Formula f;
    const char *at, *want;
  } cases[] = {
      {"prod with a zero", product, "[2, 0, 3]", "[0, 6, 0]"},
      {"prod with two zeros", product, "[2, 0, 0]", "[0, 0, 0]"},
      {"cumprod with zeros", running_product, "[2, 0, 3, 0]", "[1, 8, 0, 0]"},
      {"max with a tie", peak, "[1, 3, 3]", "[0, 0.5, 0.5]"},
      {"abs at zero", magnitude, "[0, -1]", "[0, -1]"},
      {"logsumexp with a masked entry", log_total, "[-inf, 0]", "[0, 1]"},
      {"std of equal values", deviation, "[3, 3]", "[0, 0]"},
      {"saturation", squashed, "[-1000, 1000]", "[0, 0]"},
      {"a cast to integer", through_integers, "[1.5, 2]", "[0, 0]"},
      {"stop_gradient", half_stopped, "[3, 4]", "[3, 4]"},
      {"an empty array", square, "[]", "[]"},
  };
  FOR_EACH(c, cases) {
    describe("%s", c->name);
    EXPECT_F32(CALL(gradient(closure(c->f)), F32(c->at)), c->want);
  }
}

TEST(power_has_finite_derivatives_at_base_zero) {
  Arrays slopes = apply(gradient(closure(power)), ARRAYS(F32("[0, 0, 0]"), F32("[3, 1, 2]")));
  EXPECT_F32(slopes.at[0], "[0, 1, 0]");
  EXPECT_F32(slopes.at[1], "[0, 0, 0]");
}

static mlx_array exponent;
FORMULA(raised, OP(mlx_power, x[0], exponent))

TEST(a_constant_exponent_gives_the_slope_that_an_array_of_it_does) {
  static const char *const values[] = {"-2", "-1.5", "-1", "-0.5", "0", "0.5", "1", "1.5", "2", "3", "4", "4.3"};
  mlx_array x = F32("[0, -0, 0.3, -1.7, 1e20, inf]"), ones = OP(mlx_ones_like, x);
  FOR_EACH(value, values) {
    describe("to the power %s", *value);
    exponent = F32(*value);
    mlx_array slope = first(jvp(closure(raised), ARRAYS(x), ARRAYS(ones)).derivatives);
    exponent = MUL(exponent, ones);
    EXPECT_SAME(first(jvp(closure(raised), ARRAYS(x), ARRAYS(ones)).derivatives), slope);
  }
}

FORMULA(cube, OP(mlx_power, x[0], F32("3")))

TEST(a_constant_exponent_adds_no_nan_for_a_negative_base) {
  EXPECT_F32(first(jvp(closure(cube), ARRAYS(F32("-2")), ARRAYS(F32("1"))).derivatives), "12");
  EXPECT_F32(CALL(gradient(gradient(gradient(closure(cube)))), F32("-2")), "6");
}

TEST(a_gradient_has_its_inputs_dtype) {
  FOR_EACH(dtype, real_dtypes) {
    Arrays slopes = apply(gradient(closure(multiply_both)), ARRAYS(ARRAY(*dtype, "2"), F32("[3, 4]")));
    EXPECT(slopes.at[0], *dtype, "7");
    EXPECT_F32(slopes.at[1], "[2, 2]");
  }
  EXPECT_I32(CALL(gradient(closure(square)), I32("3")), "6");
}

FORMULA(real_of_square, OP(mlx_real, MUL(x[0], x[0])))

TEST(a_complex_gradient_points_uphill) {
  EXPECT(CALL(gradient(closure(real_of_square)), C64("1+2j")), MLX_COMPLEX64, "2-4j");
}

/* ---- The calling conventions ---- */

static Arrays loss_and_extra(Arrays x, void *context) { return ARRAYS(MUL(x.at[0], x.at[2]), times(x.at[0], 10)); }

TEST(gradients_come_in_argument_order_and_ignore_auxiliary_outputs) {
  Arrays inputs = ARRAYS(F32("2"), F32("[5, 5]"), F32("3"));
  Derived result = value_and_grad(closure_with(loss_and_extra, NULL), inputs, INTS(-1, 1, 0));
  assert_true(result.values.count == 2 && result.derivatives.count == 3);
  EXPECT_F32(result.values.at[0], "6");
  EXPECT_F32(result.values.at[1], "20");
  EXPECT_F32(result.derivatives.at[0], "3");
  EXPECT_F32(result.derivatives.at[1], "[0, 0]");
  EXPECT_F32(result.derivatives.at[2], "2");
}

TEST(one_array_passed_twice_is_two_inputs) {
  mlx_array x = F32("3");
  EXPECT_F32(first(value_and_grad(closure(multiply_both), ARRAYS(x, x), INTS(0)).derivatives), "3");
  EXPECT_F32(first(jvp(closure(multiply_both), ARRAYS(x, x), ARRAYS(F32("1"), F32("10"))).derivatives), "33");
}

TEST(a_captured_copy_of_the_input_is_a_constant) {
  mlx_array x = F32("3");
  EXPECT_F32(CALL(gradient(closure_with(times_captured, &x)), x), "3");
}

static Arrays itself_twice_and_a_constant(Arrays x, void *context) { return ARRAYS(x.at[0], x.at[0], F32("[7]")); }

TEST(outputs_may_be_inputs_repeats_or_constants) {
  mlx_closure f = closure_with(itself_twice_and_a_constant, NULL);
  Arrays tangents = jvp(f, ARRAYS(F32("1")), ARRAYS(F32("5"))).derivatives;
  EXPECT_F32(tangents.at[1], "5");
  EXPECT_F32(tangents.at[2], "[0]");
  EXPECT_F32(first(vjp(f, ARRAYS(F32("1")), ARRAYS(F32("2"), I32("30"), F32("[400]"))).derivatives), "32");
}

static mlx_array square_then_branch(const mlx_array *x) {
  mlx_array y = MUL(x[0], x[0]);
  return item_of(y) > 5 ? MUL(y, x[0]) : y;
}

TEST(evaluating_inside_the_callback_keeps_the_gradient) {
  mlx_closure f = closure(square_then_branch);
  EXPECT_F32(CALL(gradient(f), F32("2")), "4");
  EXPECT_F32(CALL(gradient(f), F32("3")), "27");
  EXPECT_F32(CALL(gradient(gradient(f)), F32("3")), "18");
  EXPECT_F32(first(jvp(f, ARRAYS(F32("3")), ARRAYS(F32("1"))).derivatives), "27");
}

/* x * d/dy (x * y) at y = x, whose derivative is 2x only if the two levels are kept apart. */
static mlx_array inner_gradient(const mlx_array *x) {
  return MUL(x[0], CALL(gradient(closure_with(times_captured, (void *)x)), x[0]));
}

TEST(nested_gradients_do_not_confuse_their_variables) {
  EXPECT_F32(CALL(gradient(closure(inner_gradient)), F32("5")), "10");
}

FORMULA(async_inside, mlx_async_eval(VECTOR(square(x))) == 0 ? x[0] : NO_ARRAY)

TEST(misuse_is_reported) {
  mlx_closure f = closure(square);
  mlx_closure_value_and_grad unused = {0};
  mlx_vector_array a = {0}, b = {0}, pair = VECTOR(F32("[1, 2]"));
  FAILS("", mlx_value_and_grad(&unused, f, NO_INTS));
  FAILS_WITH("(1,1)", value_and_grad(f, ARRAYS(F32("[[1]]")), INTS(0)).values.count == 0);
  FAILS_WITH("77", value_and_grad(f, ARRAYS(F32("1")), INTS(77)).values.count == 0);
  FAILS_WITH("", value_and_grad(f, ARRAYS(F32("1")), INTS(0, -1)).values.count == 0);
  FAILS("jvp|(3)", mlx_jvp(&a, &b, f, pair, VECTOR(F32("[1, 2, 3]"))));
  FAILS("jvp", mlx_jvp(&a, &b, f, pair, vector_of(NO_ARRAYS)));
  FAILS("vjp|(1)", mlx_vjp(&a, &b, f, pair, VECTOR(F32("[1]"))));
  FAILS("vjp", mlx_vjp(&a, &b, f, pair, VECTOR(F32("[1, 2]"), F32("[1, 2]"))));
  FAILS("async_eval", mlx_vjp(&a, &b, closure(async_inside), pair, pair));
  CHECK(!unused.ctx && !a.ctx && !b.ctx);
}

/* ---- Running products and long loops ---- */

FORMULA(sum_of_running_products, SUM(OP(mlx_cumprod_axis, x[0], 0, false, true, NO_DTYPE)))

TEST(a_running_product_has_exact_derivatives_at_zeros_and_subnormals) {
  mlx_closure slope = gradient(closure(sum_of_running_products));
  EXPECT_F32(CALL(slope, F32("[1e-39, 2]")), "[3, 1e-39]");
  EXPECT_F32(first(jvp(slope, ARRAYS(F32("[0, 0]")), ARRAYS(F32("[1, 0]"))).derivatives), "[0, 1]");
  EXPECT_F32(first(jvp(slope, ARRAYS(F32("[0, 0]")), ARRAYS(F32("[0, 1]"))).derivatives), "[1, 0]");
}

enum { LOOP_ROWS = 100, LOOP_COLUMNS = 1000 };

static mlx_array add_rows_one_by_one(const mlx_array *x) {
  mlx_array total = F32("0");
  for (int i = 0; i < LOOP_ROWS; i++) {
    mlx_array row = i % 2 ? OP(mlx_take_axis, x[0], scalar(MLX_INT32, i), 0)
                          : OP(mlx_slice, x[0], INTS(i, 0), INTS(i + 1, LOOP_COLUMNS), INTS(1, 1));
    total = ADD(total, SUM(row));
  }
  return total;
}

TEST(the_gradient_of_a_loop_over_rows_fills_one_array) {
  mlx_array x = counting(MLX_FLOAT32, SHAPE(LOOP_ROWS, LOOP_COLUMNS));
  mlx_array slope = CALL(gradient(closure(add_rows_one_by_one)), x);
  start_counting();
  evaluated(slope);
  CHECK_RANGE(counted().bytes_allocated, 0, 2 * mlx_array_nbytes(x));
  EXPECT_SAME(slope, OP(mlx_ones_like, x));
}

static mlx_array join_many(const mlx_array *x) {
  mlx_vector_array parts = OWN(mlx_vector_array_new());
  for (int i = 0; i < 1500; i++) OK(mlx_vector_array_append_value(parts, times(x[0], i)));
  return OP(mlx_concatenate_axis, parts, 0);
}

TEST(very_many_parts_keep_their_order_and_their_cotangents) {
  mlx_array positions = OP(mlx_arange, 0, 1500, 1, MLX_FLOAT64);
  Derived d = vjp(closure(join_many), ARRAYS(ARRAY(MLX_FLOAT64, "[1]")), ARRAYS(positions));
  EXPECT_SAME(first(d.values), positions);
  CHECK_EQUAL(item_of(first(d.derivatives)), 1499.0 * 1500 * 2999 / 6);
}

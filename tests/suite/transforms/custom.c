/* Custom functions, checkpoint, and every order of nesting the transforms. */
#include "support/catalogue.h"

FORMULA(product, MUL(x[0], x[1]))

/* The rules are wrong on purpose, so that their use shows. */

/* Gives 10 * cotangent + the other input, and the output. */
static int marked_vjp(mlx_vector_array *res, const mlx_vector_array primals, const mlx_vector_array cotangents,
                      const mlx_vector_array outputs) {
  mlx_array slope = ADD(times(first(arrays_in(cotangents)), 10), arrays_in(primals).at[1]);
  return mlx_vector_array_set(res, VECTOR(slope, first(arrays_in(outputs))));
}

/* Gives the sum of tangent * 100 * (argument number + 1). */
static int marked_jvp(mlx_vector_array *res, const mlx_vector_array primals, const mlx_vector_array tangents,
                      const int *argnums, size_t count) {
  CHECK(mlx_vector_array_size(primals) == 2 && mlx_vector_array_size(tangents) == count);
  mlx_array total = F32("0");
  for (size_t i = 0; i < count; i++) total = ADD(total, times(arrays_in(tangents).at[i], 100 * (argnums[i] + 1)));
  return mlx_vector_array_set_value(res, total);
}

/* Gives the first input negated, with its batch moved to the last axis. */
static int marked_vmap(mlx_vector_array *res, mlx_vector_int *res_axes, const mlx_vector_array inputs, const int *axes,
                       size_t count) {
  CHECK(count == 2 && axes[0] >= 0 && axes[1] == NOT_MAPPED);
  mlx_array result = OP(mlx_negative, OP(mlx_moveaxis, first(arrays_in(inputs)), axes[0], -1));
  return mlx_vector_array_set_value(res, result) || mlx_vector_int_set_value(res_axes, (int)mlx_array_ndim(result) - 1);
}

enum { HAS_VJP = 1, HAS_JVP = 2, HAS_VMAP = 4 };

static mlx_closure with_rules(mlx_closure f, unsigned rules) {
  return GET(mlx_closure, mlx_custom_function, f,
             OWN(rules & HAS_VJP ? mlx_closure_custom_new_func(marked_vjp) : mlx_closure_custom_new()),
             OWN(rules & HAS_JVP ? mlx_closure_custom_jvp_new_func(marked_jvp) : mlx_closure_custom_jvp_new()),
             OWN(rules & HAS_VMAP ? mlx_closure_custom_vmap_new_func(marked_vmap) : mlx_closure_custom_vmap_new()));
}

static mlx_closure without_rules(mlx_closure f) { return with_rules(f, 0); }

TEST(each_rule_is_used_if_given_and_falls_back_if_not) {
  for (unsigned rules = 0; rules < 8; rules++) {
    describe("rules 0x%x", rules);
    mlx_closure f = with_rules(closure(product), rules);
    Arrays point = ARRAYS(F32("2"), F32("3"));
    EXPECT_F32(first(apply(f, point)), "6");
    Arrays slopes = vjp(f, point, ARRAYS(F32("5"))).derivatives;
    EXPECT_F32(slopes.at[0], rules & HAS_VJP ? "53" : "15");
    EXPECT_F32(slopes.at[1], rules & HAS_VJP ? "6" : "10");
    EXPECT_F32(first(jvp(f, point, ARRAYS(F32("1"), F32("10"))).derivatives), rules & HAS_JVP ? "2100" : "23");
    EXPECT_F32(first(vmap(f, ARRAYS(F32("[[1, 2], [3, 4]]"), F32("3")), (int[]){0, NOT_MAPPED}, 0)),
               rules & HAS_VMAP ? "[[-1, -2], [-3, -4]]" : "[[3, 6], [9, 12]]");
  }
}

static Arrays vary_the_second(Arrays x, void *f) { return apply((mlx_closure){f}, ARRAYS(F32("2"), x.at[0])); }

TEST(a_jvp_rule_gets_only_the_tangents_that_exist) {
  mlx_closure f = closure_with(vary_the_second, with_rules(closure(product), HAS_JVP).ctx);
  EXPECT_F32(first(jvp(f, ARRAYS(F32("3")), ARRAYS(F32("1"))).derivatives), "200");
}

TEST(a_vjp_rule_survives_the_other_transforms) {
  mlx_closure f = GET(mlx_closure, mlx_custom_vjp, closure(product), OWN(mlx_closure_custom_new_func(marked_vjp)));
  mlx_closure (*const transforms[])(mlx_closure) = {compiled, shapeless, checkpointed, batched};
  FOR_EACH(transform, transforms) {
    describe("transform %d", (int)(transform - transforms));
    EXPECT_F32(CALL((*transform)(gradient(f)), F32("[1, 2]"), F32("[3, 4]")), "[13, 14]");
    EXPECT_F32(CALL(gradient((*transform)(f)), F32("[1, 2]"), F32("[3, 4]")), "[13, 14]");
  }
}

static Arrays capture_the_second(Arrays x, void *captured) {
  OK(mlx_array_set(captured, x.at[1]));
  return apply(without_rules(closure_with(times_captured, captured)), ARRAYS(x.at[0]));
}

TEST(captured_arrays_get_their_gradients_through_a_custom_function) {
  mlx_array captured = F32("0");
  Arrays slopes = apply(gradient(closure_with(capture_the_second, &captured)), ARRAYS(F32("2"), F32("3")));
  EXPECT_F32(slopes.at[0], "3");
  EXPECT_F32(slopes.at[1], "2");
}

static int too_few(mlx_vector_array *res, const mlx_vector_array primals, const mlx_vector_array cotangents,
                   const mlx_vector_array outputs) {
  return mlx_vector_array_set(res, cotangents);
}

static int wrong_shape(mlx_vector_array *res, const mlx_vector_array primals, const mlx_vector_array cotangents,
                       const mlx_vector_array outputs) {
  return mlx_vector_array_set(res, VECTOR(counting(MLX_FLOAT32, SHAPE(77)), F32("[1, 2]")));
}

static int too_many(mlx_vector_array *res, mlx_vector_int *res_axes, const mlx_vector_array inputs, const int *axes,
                    size_t count) {
  return mlx_vector_array_set(res, inputs) || mlx_vector_int_set_value(res_axes, 0);
}

TEST(a_rule_that_returns_the_wrong_arrays_is_an_error) {
  mlx_closure f = closure(product);
  mlx_closure a = GET(mlx_closure, mlx_custom_vjp, f, OWN(mlx_closure_custom_new_func(too_few)));
  mlx_closure b = GET(mlx_closure, mlx_custom_vjp, f, OWN(mlx_closure_custom_new_func(wrong_shape)));
  FAILS("", apply_status(gradient(a), ARRAYS(F32("[1, 2]"), F32("[1, 2]"))));
  FAILS("77", apply_status(gradient(b), ARRAYS(F32("[1, 2]"), F32("[1, 2]"))));
  mlx_closure c = GET(mlx_closure, mlx_custom_function, f, mlx_closure_custom_new(), mlx_closure_custom_jvp_new(),
                      OWN(mlx_closure_custom_vmap_new_func(too_many)));
  FAILS("vmap", apply_status(batched(c), ARRAYS(F32("[1, 2]"), F32("[1, 2]"))));
}

/* ---- Checkpoint ---- */

static Arrays counted_gelu(Arrays x, void *calls) {
  ++*(int *)calls;
  return ARRAYS(gelu(x.at));
}

TEST(checkpoint_needs_no_callback_for_the_backward_pass) {
  int calls = 0;
  mlx_closure f = checkpointed(closure_with(counted_gelu, &calls));
  mlx_array x = F32("[-1, 0.5, 2]");
  EXPECT_SAME(CALL(f, x), gelu(&x));
  CHECK_EQUAL(calls, 1);
  EXPECT_SAME(CALL(gradient(f), x), CALL(gradient(closure(gelu)), x));
  CHECK_EQUAL(calls, 2);
}

static Arrays sine_and_product(Arrays x, void *context) { return ARRAYS(OP(mlx_sin, x.at[0]), product(x.at)); }

static Arrays second_output(Arrays x, void *f) { return ARRAYS(apply((mlx_closure){f}, x).at[1]); }

TEST(an_unused_output_of_a_wrapped_function_adds_nothing) {
  mlx_closure f = closure_with(sine_and_product, NULL), wrapped[] = {checkpointed(f), without_rules(f)};
  FOR_EACH(g, wrapped) EXPECT_F32(CALL(gradient(closure_with(second_output, g->ctx)), F32("2"), F32("3")), "3");
}

static mlx_array draw(void) { return OP(mlx_random_uniform, F32("0"), F32("1"), INTS(8), MLX_FLOAT32, NO_ARRAY); }

FORMULA(times_a_draw, MUL(x[0], draw()))

TEST(checkpoint_replays_the_same_draws) {
  mlx_closure f = checkpointed(closure(times_a_draw));
  mlx_closure slopes[] = {gradient(f), compiled(gradient(f))};
  FOR_EACH(slope, slopes) {
    OK(mlx_random_seed(5));
    mlx_array want = draw(), next = draw();
    OK(mlx_random_seed(5));
    EXPECT_SAME(CALL(*slope, counting(MLX_FLOAT32, SHAPE(8))), want);
    EXPECT_SAME(draw(), next);
  }
}

/* ---- Nesting ---- */

/* Its k-th derivative is (x + k) e^x. */
FORMULA(x_exp_x, MUL(x[0], OP(mlx_exp, x[0])))

static Arrays forward_slope_body(Arrays x, void *f) {
  return jvp((mlx_closure){f}, x, ARRAYS(OP(mlx_ones_like, x.at[0]))).derivatives;
}

static mlx_closure forward_slope(mlx_closure f) { return closure_with(forward_slope_body, f.ctx); }

typedef struct {
  const char *name;
  mlx_closure (*wrap)(mlx_closure);
  int derivatives;
} Transform;

static const Transform transforms[] = {
    {"grad", gradient, 1},        {"jvp", forward_slope, 1},   {"vmap", batched, 0},
    {"compile", compiled, 0},     {"shapeless", shapeless, 0}, {"checkpoint", checkpointed, 0},
    {"custom", without_rules, 0},
};

TEST(any_three_transforms_nest_in_any_order) {
  const Shape calls[] = {SHAPE(2, 3, 4), SHAPE(2, 3, 4), SHAPE(3, 1, 5)};
  FOR_EACH(outer, transforms)
    FOR_EACH(middle, transforms)
      FOR_EACH(inner, transforms) {
        size_t mark = pool_mark();
        mlx_closure f = outer->wrap(middle->wrap(inner->wrap(closure(x_exp_x))));
        int order = outer->derivatives + middle->derivatives + inner->derivatives;
        FOR_EACH(shape, calls) {
          describe("%s of %s of %s, call %d", outer->name, middle->name, inner->name, (int)(shape - calls));
          Host x = host_random(MLX_FLOAT64, *shape, -2, 2), want = host_zeros(MLX_FLOAT64, *shape);
          for (size_t i = 0; i < x.size; i++) want.at[i] = (x.at[i] + order) * cexpl(x.at[i]);
          EXPECT_HOST(CALL(f, array_of(x)), want, 1e-14);
        }
        pool_release(mark);
      }
}

static void check_gradient_of_batch(const Use *use) {
  Arrays inputs = NO_ARRAYS;
  for (; inputs.count < use->input_count; inputs.count++) {
    Input input = use->inputs[inputs.count];
    if (input.dtype != MLX_FLOAT64) return;
    inputs.at[inputs.count] = OP(mlx_stack, VECTOR(sample_input(input), sample_input(input), sample_input(input)));
  }
  mlx_closure f = closure(use->formula);
  if (mlx_array_dtype(first(apply(batched(f), inputs))) != MLX_FLOAT64) return;
  Arrays got = apply(compiled(batched(gradient(f))), inputs), want = apply(gradient(batched(f)), inputs);
  for (int i = 0; i < inputs.count; i++) EXPECT_CLOSE(got.at[i], want.at[i], rounding_of(use));
}

TEST(grad_and_vmap_commute_for_every_op) { for_each_use(check_gradient_of_batch); }

FORMULA(halved, times(x[0], 0.5))

static Arrays halved_result(Arrays x, void *f) { return ARRAYS(halved(apply(*(mlx_closure *)f, x).at)); }

/* Were the work to double at each level, this would never end. */
TEST(a_jvp_passes_through_deeply_nested_checkpoints) {
  enum { DEPTH = 40 };
  mlx_closure levels[DEPTH + 1] = {closure(halved)};
  for (int i = 0; i < DEPTH; i++) levels[i + 1] = checkpointed(closure_with(halved_result, &levels[i]));
  Derived found = jvp(levels[DEPTH], ARRAYS(F32("3")), ARRAYS(times(F32("5"), ldexp(1, DEPTH + 1))));
  EXPECT_F32(first(found.derivatives), "5");
}

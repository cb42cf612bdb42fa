/* Functions built from placeholders, with no callback. */
#include "support/catalogue.h"
#include "support/control.h"
#include "support/exported.h"

#include <pthread.h>

#define NO_VECTOR ((mlx_vector_array){0})

static Arrays gradients(Arrays outputs, Arrays placeholders, mlx_vector_array cotangents) {
  return arrays_in(GET(mlx_vector_array, braze_gradients, vector_of(outputs), vector_of(placeholders), cotangents));
}

static Arrays placeholders_for(Arrays in) {
  for (int i = 0; i < in.count; i++) {
    Shape shape = shape_of(in.at[i]);
    in.at[i] = GET(mlx_array, braze_placeholder, DIMS(shape), mlx_array_dtype(in.at[i]));
  }
  return in;
}

TEST(every_op_and_its_gradient_give_the_same_from_placeholders) {
  for (const Use *use = catalogue; use; use = use->next) {
    size_t mark = pool_mark();
    describe("%s", use->name);
    Arrays in = sample_inputs(use), symbols = placeholders_for(in);
    mlx_array out = use->formula(symbols.at), want = use->formula(in.at);
    mlx_closure f = graph(symbols, ARRAYS(out));
    EXPECT_CLOSE(first(apply(compiled(f), in)), want, rounding_of(use));
    mlx_array weight = OP(mlx_ones_like, want),
              slope = first(vjp(closure(use->formula), in, ARRAYS(weight)).derivatives);
    EXPECT_CLOSE(first(vjp(f, in, ARRAYS(weight)).derivatives), slope, rounding_of(use));
    EXPECT_CLOSE(first(apply(graph(symbols, gradients(ARRAYS(out), symbols, VECTOR(weight))), in)), slope,
                 rounding_of(use));
    pool_release(mark);
  }
}

/* From any number of rows and some weights, the mean square of their product, and its gradient in the weights. */
static mlx_closure regression(void) {
  mlx_array x = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN, 2), w = PLACEHOLDER(MLX_FLOAT32, 2);
  mlx_array loss = OP(mlx_mean, OP(mlx_square, OP(mlx_matmul, x, w)), false);
  return graph(ARRAYS(x, w), joined(ARRAYS(loss), gradients(ARRAYS(loss), ARRAYS(w), NO_VECTOR)));
}

TEST(an_open_extent_takes_any_value_under_every_transform_and_in_a_file) {
  mlx_closure plain = regression();
  mlx_array w = F32("[1, -1]"), one = F32("[[3, 1]]"), two = F32("[[1, 2], [5, 2]]");
  mlx_closure ways[] = {plain, compiled(plain), shapeless(plain), checkpointed(plain),
                        round_trip(plain, ARRAYS(two, w), true)};
  FOR_EACH(f, ways) {
    EXPECT_F32(CALL(*f, one, w), "4");
    EXPECT_F32(CALL(*f, two, w), "5");
    EXPECT_F32(apply(*f, ARRAYS(two, w)).at[1], "[14, 4]");
    EXPECT_F32(jvp(*f, ARRAYS(one, w), ARRAYS(F32("[[0, 0]]"), F32("[1, 0]"))).derivatives.at[1], "[18, 6]");
    EXPECT_F32(first(vmap(*f, ARRAYS(one, F32("[[1, 0], [0, 1]]")), (int[]){NOT_MAPPED, 0}, 0)), "[9, 1]");
  }
}

TEST(only_the_extents_that_depend_on_an_open_one_are_open) {
  mlx_array x = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN, 6), res = {0};
  mlx_array y = OP(mlx_transpose, OP(mlx_reshape, OP(mlx_concatenate_axis, VECTOR(x, x), 0), INTS(-1, 3)));
  int shape[2];
  OK(braze_array_extents(shape, y));
  CHECK(shape[0] == 3 && shape[1] == BRAZE_OPEN);
  CHECK_EQUAL(mlx_array_dim(y, 0), 3);
  EXPECT_SHAPE(OP(mlx_sum_axis, y, 1, false), 3);
  FAILS_WITH("mlx_array_dim|axis 1|(3,?)|open", mlx_array_dim(y, 1) == 0);
  FAILS("tile|axis 0|(?,6)|open", mlx_tile(&res, x, INTS(2, 1), test_stream));
  FAILS("add|(?,6)|(5,6)", mlx_add(&res, x, counting(MLX_FLOAT32, SHAPE(5, 6)), test_stream));
  for (int rows = 2; rows < 1000; rows++)
    FAILS("add", mlx_add(&res, x, OP(mlx_ones, INTS(rows, 1), MLX_FLOAT32), test_stream));
  EXPECT_SHAPE(CALL(graph(ARRAYS(x), ARRAYS(y)), counting(MLX_FLOAT32, SHAPE(5, 6))), 3, 20);
}

TEST(bodies_made_of_placeholders_may_use_those_of_the_function_around_them) {
  mlx_array xs = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN, BRAZE_OPEN), w = SCALAR_PLACEHOLDER(MLX_FLOAT32);
  mlx_array state = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN), x = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN);
  mlx_closure step = graph(ARRAYS(state, x), ARRAYS(ADD(MUL(state, w), x), OP(mlx_mean, state, false)));
  mlx_array zeros = OP(mlx_zeros_like, OP(mlx_sum_axis, xs, 0, false));
  Arrays out = scan(step, ARRAYS(zeros), ARRAYS(xs), NO_LENGTH, false);
  mlx_closure plain = graph(ARRAYS(xs, w), joined(out, gradients(ARRAYS(SUM(out.at[1])), ARRAYS(w), NO_VECTOR)));
  mlx_closure ways[] = {plain, compiled(plain), shapeless(plain)};
  FOR_EACH(f, ways) {
    Arrays got = apply(*f, ARRAYS(F32("[[1, 3], [0, 0], [1, 1]]"), F32("2")));
    EXPECT_F32(got.at[0], "[5, 13]");
    EXPECT_F32(got.at[1], "[0, 2, 4]");
    EXPECT_F32(got.at[2], "2");
    EXPECT_F32(CALL(*f, F32("[[1], [1]]"), F32("2")), "[3]");
  }
}

TEST(a_function_that_uses_an_outer_placeholder_may_be_given_constants) {
  mlx_array k = SCALAR_PLACEHOLDER(MLX_FLOAT32), x = SCALAR_PLACEHOLDER(MLX_FLOAT32);
  mlx_closure scale = graph(ARRAYS(x), ARRAYS(MUL(x, k))), below = graph(ARRAYS(x), ARRAYS(OP(mlx_less, x, k)));
  mlx_closure twice = graph(ARRAYS(x), ARRAYS(ADD(x, x)));
  mlx_array scaled = CALL(scale, F32("2"));
  Arrays power = while_loop(below, twice, ARRAYS(F32("1")));
  Arrays got = apply(compiled(graph(ARRAYS(k), ARRAYS(scaled, first(power)))), ARRAYS(F32("5")));
  EXPECT_F32(got.at[0], "10");
  EXPECT_F32(got.at[1], "8");
  FAILS("depends on a placeholder", mlx_array_eval(scaled));
  FAILS("placeholder", apply_status(compiled(scale), ARRAYS(F32("2"))));
}

static void *square_it(void *x) { return (void *)(intptr_t)mlx_square(x, *(mlx_array *)x, test_stream); }

TEST(building_may_move_between_threads_and_a_function_holds_what_it_needs) {
  mlx_array x = SCALAR_PLACEHOLDER(MLX_FLOAT32), three = F32("3"), y = ADD(x, three);
  pthread_t thread;
  CHECK(!pthread_create(&thread, NULL, square_it, &y) && !pthread_join(thread, NULL));
  mlx_closure f = compiled(graph(ARRAYS(x), ARRAYS(y, x, three)));
  DROP(x);
  DROP(y);
  Arrays got = apply(f, ARRAYS(three));
  EXPECT_F32(got.at[0], "36");
  EXPECT_F32(got.at[2], "3");
  EXPECT_F32(CALL(f, F32("1")), "16");
}

static void *apply_many(void *f) {
  intptr_t wrong = 0;
  for (int rows = 1; rows < 40; rows++) {
    mlx_array x = {0}, y = {0};
    mlx_vector_array out = {0};
    float got = 0;
    mlx_ones(&x, &rows, 1, MLX_FLOAT32, test_stream);
    mlx_vector_array in = mlx_vector_array_new_value(x);
    wrong += mlx_closure_apply(&out, *(mlx_closure *)f, in) || mlx_vector_array_get(&y, out, 0) ||
             mlx_array_item_float32(&got, y) || got != (float)rows;
    mlx_vector_array_free(in);
    mlx_vector_array_free(out);
    mlx_array_free(x);
    mlx_array_free(y);
  }
  return (void *)wrong;
}

TEST(threads_may_apply_one_function_to_different_extents) {
  mlx_array x = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN);
  mlx_closure plain = graph(ARRAYS(x), ARRAYS(SUM(x))), ways[] = {plain, plain, compiled(plain), shapeless(plain)};
  pthread_t threads[2 * COUNT(ways)];
  for (size_t i = 0; i < COUNT(threads); i++) CHECK(!pthread_create(&threads[i], NULL, apply_many, &ways[i / 2]));
  FOR_EACH(thread, threads) {
    void *wrong = thread;
    CHECK(!pthread_join(*thread, &wrong) && !wrong);
  }
}

TEST(a_deep_graph_of_placeholders_has_a_value_and_a_gradient) {
  mlx_array x = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN), y = ADD(x, x);
  for (int i = 2; i < 50000; i++) OK(mlx_add(&y, y, x, test_stream));
  mlx_closure f = graph(ARRAYS(x), joined(ARRAYS(y), gradients(ARRAYS(SUM(y)), ARRAYS(x), NO_VECTOR)));
  Arrays got = apply(f, ARRAYS(F32("[1, 2]")));
  EXPECT_F32(got.at[0], "[50000, 100000]");
  EXPECT_F32(got.at[1], "[50000, 50000]");
}

/* The gradient of sum(w p p) in p, at w, where w is whatever the transform gives. */
static mlx_array slope_at(const mlx_array *x) {
  mlx_array p = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN), w = SUM(x[0]);
  return CALL(graph(ARRAYS(p), gradients(ARRAYS(SUM(MUL(w, MUL(p, p)))), ARRAYS(p), NO_VECTOR)), x[0]);
}

TEST(placeholders_may_be_made_inside_a_transform_and_meet_its_arrays) {
  mlx_closure plain = closure(slope_at), ways[] = {plain, compiled(plain), shapeless(plain), checkpointed(plain)};
  FOR_EACH(f, ways) {
    EXPECT_F32(CALL(*f, F32("[1, 2]")), "[6, 12]");
    EXPECT_F32(CALL(*f, F32("[1, 0, 1]")), "[4, 0, 4]");
    EXPECT_F32(CALL(gradient(*f), F32("[1, 2]")), "[12, 12]");
    EXPECT_F32(first(jvp(*f, ARRAYS(F32("[1, 2]")), ARRAYS(F32("[1, 0]"))).derivatives), "[8, 4]");
  }
}

TEST(placeholders_name_what_is_wrong_with_their_use) {
  mlx_array x = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN, 2), y = PLACEHOLDER(MLX_FLOAT32, BRAZE_OPEN, 2), res = {0};
  mlx_closure sum = graph(ARRAYS(x, y), ARRAYS(ADD(x, y))), f = {0};
  mlx_vector_array list = {0};
  FAILS("placeholder|-2", braze_placeholder(&res, INTS(3, -2), MLX_FLOAT32));
  FAILS("depends on a placeholder", mlx_array_eval(SUM(x)));
  FAILS("input 1 is not a placeholder", braze_closure_new_graph(&f, VECTOR(x, ADD(x, y)), VECTOR(x)));
  FAILS("inputs 0 and 2 are the same", braze_closure_new_graph(&f, VECTOR(x, y, x), VECTOR(x)));
  FAILS("output 0 needs a cotangent|(?,2)", braze_gradients(&list, VECTOR(x), VECTOR(x), NO_VECTOR));
  FAILS("1 inputs for 2 placeholders", apply_status(sum, ARRAYS(F32("[[1, 2]]"))));
  FAILS("input 1 is int32 (1,2)|float32 (?,2)", apply_status(sum, ARRAYS(F32("[[1, 2]]"), I32("[[1, 2]]"))));
  FAILS("input 0 is float32 (1,1)", apply_status(sum, ARRAYS(F32("[[1]]"), F32("[[1, 2]]"))));
  FAILS("(2,2)|(3,2)",
        apply_status(sum, ARRAYS(counting(MLX_FLOAT32, SHAPE(2, 2)), counting(MLX_FLOAT32, SHAPE(3, 2)))));
  CHECK(!res.ctx && !f.ctx && !list.ctx);
}

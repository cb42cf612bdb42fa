/* cond and while_loop. */
#include "support/control.h"

#define LESS(a, b) OP(mlx_less, a, b)
#define TAKE(a, i) OP(mlx_take, a, i)

FORMULA(root, MUL(OP(mlx_sqrt, x[0]), x[1]))
FORMULA(negated, OP(mlx_negative, x[0]))
FORMULA(root_or_negated,
        first(cond(LESS(scalar_like(x[0], 0), x[0]), closure(root), closure(negated), ARRAYS(x[0], x[1]))))

TEST(a_cond_and_its_derivatives_follow_the_branch_that_is_taken) {
  mlx_closure plain = closure(root_or_negated), ways[] = {plain, compiled(plain), shapeless(plain)};
  FOR_EACH(f, ways) {
    Arrays above = ARRAYS(F32("4"), F32("3")), below = ARRAYS(F32("-4"), F32("3")), ones = ARRAYS(F32("1"), F32("1"));
    EXPECT_F32(first(apply(*f, above)), "6");
    EXPECT_F32(first(apply(*f, below)), "4");
    EXPECT_F32(first(jvp(*f, above, ones).derivatives), "2.75");
    EXPECT_F32(first(jvp(*f, below, ones).derivatives), "-1");
    EXPECT_F32(apply(gradient(*f), above).at[1], "2");
    EXPECT_F32(apply(gradient(*f), below).at[1], "0");
  }
}

static Arrays share_the_second(Arrays x, void *f) { return vmap((mlx_closure){f}, x, (int[]){0, NOT_MAPPED}, 0); }
static mlx_closure over_first(mlx_closure f) { return closure_with(share_the_second, f.ctx); }

TEST(members_of_a_batch_take_their_own_branches_and_no_nan_leaks_from_the_other) {
  mlx_closure f = closure(root_or_negated);
  Arrays mixed = ARRAYS(F32("[-1, 4, 0, 16]"), F32("3"));
  EXPECT_F32(first(apply(over_first(f), mixed)), "[1, 6, 0, 12]");
  EXPECT_F32(first(apply(over_first(gradient(f)), mixed)), "[-1, 0.75, -1, 0.375]");
  Arrays slopes = apply(compiled(gradient(over_first(f))), mixed);
  EXPECT_F32(slopes.at[0], "[-1, 0.75, -1, 0.375]");
  EXPECT_F32(slopes.at[1], "6");
  EXPECT_F32(apply(gradient(over_first(f)), ARRAYS(F32("[-1, -2]"), F32("3"))).at[1], "0");
  EXPECT_F32(CALL(over_first(over_first(f)), F32("[[-1, -2], [4, -3]]"), F32("3")), "[[1, 2], [6, 3]]");
  EXPECT_F32(first(vmap(f, ARRAYS(F32("4"), F32("[1, 2]")), (int[]){NOT_MAPPED, 0}, 0)), "[2, 4]");
  EXPECT_SHAPE(evaluated(CALL(over_first(f), counting(MLX_FLOAT32, SHAPE(0)), F32("3"))), 0);
}

static Arrays look_up(Arrays none, void *x) { return ARRAYS(TAKE(((mlx_array *)x)[1], ((mlx_array *)x)[0])); }
FORMULA(nothing_found, F32("-1"))
FORMULA(guarded, first(cond(LESS(x[0], I32("3")), closure_with(look_up, (void *)x), closure(nothing_found), NO_ARRAYS)))

TEST(an_index_in_a_branch_that_is_not_taken_never_fails) {
  mlx_closure plain = closure(guarded), ways[] = {plain, compiled(plain), shapeless(plain)};
  mlx_array table = F32("[5, 6, 7]");
  FOR_EACH(f, ways) {
    EXPECT_F32(CALL(*f, I32("2"), table), "7");
    EXPECT_F32(CALL(*f, I32("9"), table), "-1");
    EXPECT_F32(CALL(over_first(*f), I32("[9, 1, 3]"), table), "[-1, 6, -1]");
    EXPECT_F32(CALL(over_first(*f), I32("[9, 8]"), table), "[-1, -1]");
    FAILS("-7|out of range", mlx_array_eval(CALL(*f, I32("-7"), table)));
  }
}

static Arrays mean_of_captured(Arrays none, void *x) { return ARRAYS(OP(mlx_mean, ((mlx_array *)x)[1], false)); }
FORMULA(mean_if, first(cond(x[0], closure_with(mean_of_captured, (void *)x), closure(nothing_found), NO_ARRAYS)))

TEST(a_shapeless_branch_follows_the_extents_of_what_it_captures) {
  mlx_closure f = shapeless(closure(mean_if));
  EXPECT_F32(CALL(f, BOOLS("1"), F32("[1, 3]")), "2");
  EXPECT_F32(CALL(f, BOOLS("1"), F32("[1, 3, 5, 7]")), "4");
}

/* Counts the steps of Collatz's sequence, and multiplies by a factor at each. */
FORMULA(halved, OP(mlx_floor_divide, x[0], I32("2")))
FORMULA(tripled, ADD(MUL(x[0], I32("3")), I32("1")))
FORMULA(above_one, LESS(I32("1"), x[0]))
static Arrays collatz_step(Arrays x, void *factor) {
  mlx_array next =
      first(cond(OP(mlx_remainder, x.at[0], I32("2")), closure(tripled), closure(halved), ARRAYS(x.at[0])));
  return ARRAYS(next, ADD(x.at[1], I32("1")), MUL(x.at[2], *(mlx_array *)factor));
}
static Arrays collatz(Arrays x, void *unused) {
  return while_loop(closure(above_one), closure_with(collatz_step, &x.at[1]), ARRAYS(x.at[0], I32("0"), F32("1")));
}

TEST(a_while_loop_runs_until_its_test_fails_under_every_transform_but_vjp) {
  mlx_closure plain = closure_with(collatz, NULL), ways[] = {plain, compiled(plain), shapeless(plain)};
  FOR_EACH_ISA
    FOR_EACH(f, ways) {
      EXPECT_I32(apply(*f, ARRAYS(I32("27"), F32("1"))).at[1], "111");
      EXPECT_F32(apply(*f, ARRAYS(I32("1"), F32("2"))).at[2], "1");
      EXPECT_F32(jvp(*f, ARRAYS(I32("8"), F32("2")), ARRAYS(I32("0"), F32("1"))).derivatives.at[2], "12");
      Arrays each = apply(over_first(*f), ARRAYS(I32("[6, 1, 0, 4]"), F32("2")));
      EXPECT_I32(each.at[1], "[8, 0, 0, 2]");
      EXPECT_F32(each.at[2], "[256, 1, 1, 4]");
      EXPECT_F32(vmap(*f, ARRAYS(I32("4"), F32("[2, 3]")), (int[]){NOT_MAPPED, 0}, 0).at[2], "[4, 9]");
    }
  mlx_vector_array values = {0}, slopes = {0};
  FAILS("while_loop has no reverse derivative",
        mlx_vjp(&values, &slopes, plain, VECTOR(I32("4"), F32("2")), VECTOR(I32("0"), I32("0"), F32("1"))));
}

FORMULA(below_size, LESS(x[0], scalar(MLX_INT32, mlx_array_dim(x[1], 0))))
static Arrays write_square(Arrays x, void *unused) {
  mlx_array place = OP(mlx_reshape, x.at[0], INTS(1));
  return ARRAYS(ADD(x.at[0], I32("1")), OP(mlx_put_along_axis, x.at[1], place, MUL(place, place), 0));
}

TEST(a_loop_fills_an_array_and_leaves_its_input_alone) {
  mlx_array empty = I32("[9, 9, 9, 9]");
  EXPECT_I32(while_loop(closure(below_size), closure_with(write_square, NULL), ARRAYS(I32("1"), empty)).at[1],
             "[9, 1, 4, 9]");
  EXPECT_I32(empty, "[9, 9, 9, 9]");
}

FORMULA(always, BOOLS("1"))
static bool stop_at_once(void *unused) { return true; }

TEST(an_endless_loop_can_be_interrupted_and_never_starts_on_a_failed_input) {
  Arrays endless = while_loop(closure(always), closure(negated), ARRAYS(F32("1")));
  FAILS("interrupted", braze_eval_until(vector_of(endless), stop_at_once, NULL));
  CHECK(!is_available(first(endless)));
  mlx_array failed = TAKE(F32("[1]"), I32("5"));
  FAILS("out of range", mlx_array_eval(first(while_loop(closure(always), closure(negated), ARRAYS(failed)))));
}

TEST(an_endless_loop_can_be_interrupted_after_an_update_of_an_array_that_nobody_holds) {
  mlx_array old = mlx_array_new_data((float[]){1, 2, 3}, (int[]){3}, 1, MLX_FLOAT32);
  mlx_array updated = OP(mlx_slice_update, old, F32("[5]"), INTS(1), INTS(2), INTS(1));
  mlx_array_free(old);
  Arrays endless = while_loop(closure(always), closure(negated), ARRAYS(updated));
  FAILS("interrupted", braze_eval_until(vector_of(endless), stop_at_once, NULL));
  EXPECT_F32(updated, "[1, 5, 3]");
}

FORMULA(plus_endless, ADD(x[0], plus(first(while_loop(closure(always), closure(negated), ARRAYS(F32("1")))), 1)))
FORMULA(below_ten, LESS(x[0], F32("10")))
FORMULA(doubled, times(x[0], 2))
FORMULA(plus_sixteen, ADD(x[0], first(while_loop(closure(below_ten), closure(doubled), ARRAYS(F32("1"))))))

TEST(a_compiled_loop_over_constants_waits_for_an_evaluation_which_can_be_interrupted) {
  mlx_closure (*ways[])(mlx_closure) = {compiled, shapeless};
  for (size_t i = 0; i < COUNT(ways); i++) {
    mlx_closure endless = ways[i](closure(plus_endless)), f = ways[i](closure(plus_sixteen));
    for (int call = 0; call < 2; call++)
      FAILS("interrupted", braze_eval_until(VECTOR(CALL(endless, F32("1"))), stop_at_once, NULL));
    mlx_array early = CALL(f, F32("[1]"));
    EXPECT_F32(CALL(f, F32("[1, 2]")), "[17, 18]");
    EXPECT_F32(CALL(f, F32("[3, 4]")), "[19, 20]");
    EXPECT_F32(CALL(f, F32("[0, 1, 2]")), "[16, 17, 18]");
    EXPECT_F32(early, "[17]");
  }
}

static Arrays two_results(Arrays x, void *unused) { return ARRAYS(x.at[0], x.at[0]); }
static Arrays reading(Arrays x, void *unused) { return mlx_array_eval(x.at[0]) ? ARRAYS(NO_ARRAY) : x; }

TEST(branches_and_loops_name_what_is_wrong_with_them) {
  mlx_vector_array res = {0}, one = VECTOR(F32("1"));
  mlx_closure same = closure(negated), two = closure_with(two_results, NULL);
  FAILS("cond|one element|(2)", braze_cond(&res, BOOLS("[1, 0]"), same, same, one, test_stream));
  FAILS("gave 1 and 2 arrays", braze_cond(&res, BOOLS("1"), same, two, one, test_stream));
  FAILS("output 0 is float32 ()|bool ()", braze_cond(&res, BOOLS("1"), same, closure(always), one, test_stream));
  FAILS("arguments of a branch", braze_cond(&res, BOOLS("1"), closure_with(reading, NULL), same, one, test_stream));
  FAILS("while_loop|one array, got 2", braze_while_loop(&res, two, same, one, test_stream));
  FAILS("one element|(2)", braze_while_loop(&res, same, same, VECTOR(F32("[1, 2]")), test_stream));
  FAILS("2 arrays for a state of 1", braze_while_loop(&res, same, two, one, test_stream));
  FAILS("array 0 of the state as bool ()", braze_while_loop(&res, closure(always), closure(always), one, test_stream));
  CHECK(!res.ctx);
}

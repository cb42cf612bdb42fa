/* Checkpoints that capture arrays of a graph that is built again: a body's, the host's placeholders' or vmap's. */
#include "support/control.h"

/* A backward pass may come after the callback has returned and emptied its pool. */
static mlx_array captured;

static mlx_closure capturing(mlx_array x, Formula formula) {
  OK(mlx_array_set(&captured, x));
  return checkpointed(closure(formula));
}

static void forget_captured(void) {
  mlx_array_free(captured);
  captured = NO_ARRAY;
}

FORMULA(scaled, MUL(x[0], plus(captured, 1)))
FORMULA(scaled_within, CALL(checkpointed(closure(scaled)), x[0]))
/* Each is x[0] (2 x[1] + 1). */
FORMULA(step, CALL(capturing(times(x[1], 2), scaled), x[0]))
FORMULA(nested_step, CALL(capturing(times(x[1], 2), scaled_within), x[0]))

static Arrays scan_with(Arrays x, void *step) {
  return scan((mlx_closure){step}, ARRAYS(x.at[0]), ARRAYS(x.at[1]), NO_LENGTH, false);
}

TEST(a_checkpoint_may_capture_the_arrays_of_a_body) {
  mlx_closure steps[] = {closure(step), closure(nested_step)};
  FOR_EACH(body, steps) {
    mlx_closure f = closure_with(scan_with, body->ctx), ways[] = {gradient(f), compiled(gradient(f))};
    Arrays in = ARRAYS(F32("2"), F32("[1, 2, 3]"));
    FOR_EACH(slopes, ways) {
      EXPECT_F32(first(apply(*slopes, in)), "105");
      EXPECT_F32(apply(*slopes, in).at[1], "[140, 84, 60]");
    }
    EXPECT_F32(first(jvp(f, in, ARRAYS(F32("1"), F32("[1, 1, 1]"))).derivatives), "389");
    Arrays batch = ARRAYS(F32("[2, 2]"), F32("[[1, 2], [0, 3]]"));
    EXPECT_F32(first(apply(batched(gradient(f)), batch)), "[15, 7]");
    EXPECT_F32(first(apply(gradient(batched(f)), batch)), "[15, 7]");
  }
  forget_captured();
}

TEST(a_checkpoint_may_capture_the_arrays_of_vmap) {
  Arrays in = ARRAYS(F32("[2, 2]"), F32("[1, 2]"));
  EXPECT_F32(first(apply(gradient(batched(closure(step))), in)), "[3, 5]");
  EXPECT_F32(first(apply(gradient(batched(batched(closure(step)))), ARRAYS(F32("[[2, 2]]"), F32("[[1, 2]]")))),
             "[[3, 5]]");
  forget_captured();
}

TEST(a_checkpoint_may_capture_placeholders) {
  mlx_array x = SCALAR_PLACEHOLDER(MLX_FLOAT32), w = SCALAR_PLACEHOLDER(MLX_FLOAT32);
  mlx_closure slopes = gradient(graph(ARRAYS(x, w), ARRAYS(step((mlx_array[]){x, w}))));
  EXPECT_F32(CALL(slopes, F32("2"), F32("3")), "7");
  EXPECT_F32(CALL(compiled(slopes), F32("2"), F32("4")), "9");
  mlx_closure swapped = graph(ARRAYS(x, w), apply(slopes, ARRAYS(w, times(x, 10))));
  EXPECT_F32(CALL(swapped, F32("2"), F32("3")), "41");
  forget_captured();
}

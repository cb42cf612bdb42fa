/* scan, against the same steps written out one after another. */
#include "support/control.h"

typedef struct {
  const char *name;
  Arrays (*step)(Arrays in, mlx_array w); /* `in` is the state and then a slice. `w` is captured. */
  int states;
  Shape state, slice, w;
} Recurrence;

#define STEP(name, ...)                        \
  static Arrays name(Arrays in, mlx_array w) { \
    const mlx_array *x = in.at;                \
    return ARRAYS(__VA_ARGS__);                \
  }

static Arrays twice(mlx_array x) { return ARRAYS(x, x); }
static Arrays smooth(Arrays in, mlx_array w) { return twice(ADD(MUL(in.at[0], w), in.at[1])); }
static Arrays recurrent(Arrays in, mlx_array w) {
  return twice(OP(mlx_tanh, ADD(OP(mlx_matmul, in.at[0], w), in.at[1])));
}
static Arrays twins(Arrays in, mlx_array w) {
  return twice(OP(mlx_tanh, ADD(MUL(MUL(in.at[0], in.at[1]), w), in.at[2])));
}
STEP(swap, x[1], ADD(MUL(x[0], w), x[2]), x[0])
STEP(keep, x[0], MUL(x[0], x[1]), w)
STEP(turn, OP(mlx_transpose, MUL(x[0], w)), SUM(MUL(x[0], x[1])))
STEP(normalise, OP(mlx_softmax, ADD(MUL(x[0], w), x[1]), false))
STEP(reverse, ADD(OP(mlx_slice, MUL(x[0], w), INTS(-1), INTS(-4), INTS(-1)), x[1]), OP(mlx_sin, x[0]))
STEP(update, OP(mlx_slice_update, x[0], MUL(x[1], SUM(MUL(x[0], w))), INTS(1), INTS(3), INTS(1)))
STEP(update_other, x[1], OP(mlx_slice_update, x[0], MUL(x[2], w), INTS(1), INTS(3), INTS(1)))
STEP(cut_gradient, ADD(MUL(OP(mlx_stop_gradient, x[0]), x[0]), MUL(w, x[1])))

static Arrays inner_step(Arrays in, void *w) {
  return ARRAYS(OP(mlx_sin, ADD(MUL(in.at[0], *(mlx_array *)w), in.at[1])));
}
static Arrays nested(Arrays in, mlx_array w) {
  return twice(first(scan(closure_with(inner_step, &w), ARRAYS(in.at[0]), ARRAYS(in.at[1]), NO_LENGTH, false)));
}

FORMULA(squashed, OP(mlx_tanh, ADD(MUL(x[0], x[1]), x[2])))
STEP(saving, CALL(checkpointed(closure(squashed)), x[0], w, x[1]))

static const Recurrence recurrences[] = {
    {"scalar", smooth, 1, {0}, {0}, {0}},
    {"narrow", smooth, 1, {1, {7}}, {1, {7}}, {0}},
    {"whole vector", smooth, 1, {1, {8}}, {1, {8}}, {1, {8}}},
    {"half vector", smooth, 1, {1, {4}}, {0}, {0}},
    {"pair", smooth, 1, {1, {2}}, {1, {2}}, {1, {2}}},
    {"twins", twins, 2, {1, {3}}, {1, {3}}, {0}},
    {"wide", smooth, 1, {2, {3, 11}}, {1, {11}}, {2, {3, 1}}},
    {"large", smooth, 1, {1, {701}}, {0}, {1, {701}}},
    {"empty", smooth, 1, {1, {0}}, {1, {0}}, {0}},
    {"recurrent", recurrent, 1, {1, {5}}, {1, {5}}, {2, {5, 5}}},
    {"recurrent pair", recurrent, 1, {1, {2}}, {1, {2}}, {2, {2, 2}}},
    {"recurrent triple", recurrent, 1, {1, {3}}, {1, {3}}, {2, {3, 3}}},
    {"recurrent rows", recurrent, 1, {2, {3, 6}}, {1, {6}}, {2, {6, 6}}},
    {"swap", swap, 2, {1, {3}}, {1, {3}}, {0}},
    {"keep", keep, 1, {1, {2}}, {0}, {1, {2}}},
    {"turn", turn, 1, {2, {2, 2}}, {1, {2}}, {2, {2, 2}}},
    {"normalise", normalise, 1, {1, {4}}, {1, {4}}, {0}},
    {"reverse", reverse, 1, {1, {3}}, {1, {3}}, {1, {3}}},
    {"update", update, 1, {1, {4}}, {1, {2}}, {1, {4}}},
    {"update_other", update_other, 2, {1, {4}}, {1, {2}}, {0}},
    {"cut_gradient", cut_gradient, 1, {0}, {0}, {0}},
    {"nested", nested, 1, {1, {2}}, {2, {3, 2}}, {0}},
    {"checkpoint", saving, 1, {1, {2}}, {1, {2}}, {0}},
};

/* As functions of the state, the array to scan and the captured array. */
typedef struct {
  const Recurrence *r;
  bool reverse;
  mlx_array w;
} Run;

static Arrays one_step(Arrays in, void *run) { return ((Run *)run)->r->step(in, ((Run *)run)->w); }

static Arrays scanned(Arrays in, void *context) {
  Run run = *(Run *)context;
  run.w = in.at[--in.count];
  mlx_array xs = in.at[--in.count];
  return scan(closure_with(one_step, &run), in, ARRAYS(xs), NO_LENGTH, run.reverse);
}

static Arrays unrolled(Arrays in, void *context) {
  const Run *run = context;
  mlx_array w = in.at[--in.count], xs = in.at[--in.count];
  int length = mlx_array_dim(xs, 0);
  Arrays *steps = pool_alloc((size_t)length, sizeof *steps);
  for (int n = 0; n < length; n++) {
    int t = run->reverse ? length - 1 - n : n;
    steps[t] = run->r->step(joined(in, ARRAYS(OP(mlx_take_axis, xs, scalar(MLX_INT32, t), 0))), w);
    in = arrays_from(steps[t].at, (size_t)in.count);
  }
  for (int k = in.count; k < steps->count; k++) {
    mlx_vector_array parts = OWN(mlx_vector_array_new());
    for (int t = 0; t < length; t++) OK(mlx_vector_array_append_value(parts, steps[t].at[k]));
    in.at[in.count++] = OP(mlx_stack, parts);
  }
  return in;
}

static Shape stacked(Shape shape, int length) {
  memmove(shape.dim + 1, shape.dim, (size_t)shape.rank++ * sizeof(int));
  shape.dim[0] = length;
  return shape;
}

static Arrays inputs_for(const Recurrence *r, mlx_dtype dtype, int length) {
  Arrays in = NO_ARRAYS;
  while (in.count < r->states) in.at[in.count++] = random_array(dtype, r->state, -1, 1);
  Host xs = host_random(dtype, stacked(r->slice, length), -1, 1);
  return joined(in, ARRAYS(array_in_layout(xs, (Layout)(length % LAYOUT_COUNT)), random_array(dtype, r->w, -0.9, 0.9)));
}

static Arrays likes(Arrays model, int batch) {
  for (int i = 0; i < model.count; i++)
    model.at[i] =
        random_array(MLX_FLOAT64, batch ? stacked(shape_of(model.at[i]), batch) : shape_of(model.at[i]), -1, 1);
  return model;
}

static void expect_all_close(Arrays got, Arrays want, double tolerance) {
  CHECK_EQUAL(got.count, want.count);
  OK(mlx_eval(vector_of(got)));
  for (int i = 0; i < got.count; i++) EXPECT_CLOSE(got.at[i], want.at[i], tolerance);
}

static Arrays loss(Arrays in, void *f) {
  Arrays out = apply((mlx_closure){f}, in);
  mlx_array total = SUM(OP(mlx_cos, out.at[0]));
  for (int i = 1; i < out.count; i++) total = ADD(total, SUM(OP(mlx_sin, out.at[i])));
  return ARRAYS(total);
}

static mlx_closure slope(mlx_closure f) { return gradient(closure_with(loss, f.ctx)); }

#define FOR_EACH_RUN(run)                                                                                              \
  for (Run run = {.r = recurrences}; run.r < recurrences + COUNT(recurrences); run.r += run.reverse, run.reverse ^= 1) \
    if (describe("%s%s", run.r->name, run.reverse ? ", reversed" : ""), true)

CPU_TEST(a_scan_gives_the_bits_of_its_steps_written_out) {
  FOR_EACH_ISA
    FOR_EACH_RUN(run) FOR_EACH(dtype, real_dtypes) {
      size_t mark = pool_mark();
      Arrays in = inputs_for(run.r, *dtype, 1 + random_below(8));
      expect_all_close(scanned(in, &run), unrolled(in, &run), 0);
      expect_all_close(apply(compiled(closure_with(scanned, &run)), in), unrolled(in, &run), 0);
      pool_release(mark);
    }
}

TEST(a_long_scan_hands_its_state_from_one_run_of_steps_to_the_next) {
  FOR_EACH_ISA
    for (Run run = {.r = recurrences}; run.r < recurrences + 3; run.r++, run.reverse ^= 1) {
      Arrays in = inputs_for(run.r, MLX_FLOAT32, 1100);
      expect_all_close(scanned(in, &run), unrolled(in, &run), 0);
    }
}

TEST(a_scan_has_the_derivatives_of_its_steps_to_second_order) {
  FOR_EACH_RUN(run) {
    size_t mark = pool_mark();
    mlx_closure f = closure_with(scanned, &run), model = closure_with(unrolled, &run);
    Arrays in = inputs_for(run.r, MLX_FLOAT64, 3), tangents = likes(in, 0);
    expect_all_close(jvp(f, in, tangents).derivatives, jvp(model, in, tangents).derivatives, 1e-12);
    expect_all_close(apply(slope(f), in), apply(slope(model), in), 1e-12);
    expect_all_close(apply(compiled(slope(f)), in), apply(slope(model), in), 1e-12);
    expect_all_close(jvp(slope(f), in, tangents).derivatives, jvp(slope(model), in, tangents).derivatives, 1e-11);
    expect_all_close(apply(slope(slope(f)), in), apply(slope(slope(model)), in), 1e-10);
    pool_release(mark);
  }
}

TEST(a_scan_and_its_gradient_map_over_any_of_their_inputs) {
  FOR_EACH_RUN(run) for (int mapped = 0; mapped < run.r->states + 2; mapped++) {
    size_t mark = pool_mark();
    mlx_closure f = closure_with(scanned, &run), model = closure_with(unrolled, &run);
    Arrays in = inputs_for(run.r, MLX_FLOAT64, 3);
    int axes[] = {NOT_MAPPED, NOT_MAPPED, NOT_MAPPED, NOT_MAPPED};
    axes[mapped] = 0;
    in.at[mapped] = likes(in, 2).at[mapped];
    expect_all_close(vmap(f, in, axes, 0), vmap(model, in, axes, 0), 1e-12);
    expect_all_close(vmap(slope(f), in, axes, 0), vmap(slope(model), in, axes, 0), 1e-12);
    pool_release(mark);
  }
}

TEST(a_shapeless_scan_takes_any_length_and_traces_again_for_another_state) {
  Run run = {.r = &recurrences[1]};
  mlx_closure f = shapeless(slope(closure_with(scanned, &run))), model = slope(closure_with(unrolled, &run));
  start_counting();
  for (int length = 2; length < 5; length++) {
    Arrays in = inputs_for(run.r, MLX_FLOAT64, length);
    expect_all_close(apply(f, in), apply(model, in), 1e-12);
  }
  CHECK_EQUAL(counted().traces, 1);
  Arrays in = inputs_for(&(Recurrence){"other", smooth, 1, {1, {2}}, {1, {2}}, {0}}, MLX_FLOAT64, 3);
  expect_all_close(apply(f, in), apply(model, in), 1e-12);
}

TEST(a_scan_is_one_step_whatever_its_length_and_its_gradient_runs_forwards_once) {
  Run run = {.r = recurrences};
  Arrays in = inputs_for(run.r, MLX_FLOAT64, 10000);
  OK(mlx_eval(vector_of(in)));
  start_counting();
  OK(mlx_eval(vector_of(scanned(in, &run))));
  CHECK_EQUAL(counted().launches, 1);
  mlx_closure both = compiled(slope(closure_with(scanned, &run)));
  Arrays slopes = apply(both, in);
  start_counting();
  OK(mlx_eval(vector_of(slopes)));
  CHECK_RANGE(counted().launches, 2, 4); /* The two scans, and the loss's slope between them. */
}

static Arrays count_up(Arrays in, void *unused) {
  mlx_array next = ADD(in.at[0], scalar_like(in.at[0], 1));
  return ARRAYS(next, OP(mlx_logical_not, in.at[1]), next, in.at[1]);
}

TEST(a_state_may_have_any_dtype_and_a_scan_needs_only_a_length) {
  FOR_EACH_ISA
    FOR_EACH_DTYPE(dtype) {
      if (dtype == MLX_BOOL) continue;
      describe("%s", dtypes[dtype].name);
      Arrays out =
          scan(closure_with(count_up, NULL), ARRAYS(scalar(dtype, 1), BOOLS("1")), NO_ARRAYS, LENGTH(3), false);
      EXPECT(out.at[0], dtype, "4");
      EXPECT_BOOLS(out.at[1], "0");
      EXPECT(out.at[2], dtype, "[2, 3, 4]");
      EXPECT_BOOLS(out.at[3], "[1, 0, 1]");
    }
  Arrays none = scan(closure_with(count_up, NULL), ARRAYS(F32("[5, 6]"), BOOLS("1")), NO_ARRAYS, LENGTH(0), true);
  EXPECT_F32(none.at[0], "[5, 6]");
  EXPECT_SHAPE(none.at[2], 0, 2);
}

static Arrays draw(Arrays in, void *unused) {
  return ARRAYS(OP(mlx_random_uniform, F32("0"), F32("1"), NO_INTS, MLX_FLOAT32, NO_ARRAY));
}
static Arrays draw_three(Arrays in, void *unused) {
  return scan(closure_with(draw, NULL), NO_ARRAYS, NO_ARRAYS, LENGTH(3), false);
}

TEST(each_step_and_each_call_draws_new_random_numbers) {
  mlx_closure plain = closure_with(draw_three, NULL), fast = compiled(plain);
  OK(mlx_random_seed(7));
  Host once = host_of(first(apply(plain, NO_ARRAYS))), again = host_of(first(apply(plain, NO_ARRAYS)));
  CHECK(once.at[0] != once.at[1] && once.at[1] != once.at[2] && once.at[0] != again.at[0]);
  OK(mlx_random_seed(7));
  EXPECT_HOST(first(apply(fast, NO_ARRAYS)), once, 0);
  EXPECT_HOST(first(apply(fast, NO_ARRAYS)), again, 0);
}

FORMULA(widened, OP(mlx_astype, x[0], MLX_FLOAT64))
FORMULA(summed, ADD(x[0], x[1]))

TEST(a_scan_names_what_is_wrong_with_its_arguments) {
  mlx_vector_array last = {0}, ys = {0}, zero = VECTOR(F32("0")), none = vector_of(NO_ARRAYS),
                   row = VECTOR(F32("[1, 2]"));
  mlx_closure sum = closure(summed);
  FAILS("scan|float64 ()|started as float32 ()",
        braze_scan(&last, &ys, closure(widened), zero, row, NO_LENGTH, false, test_stream));
  FAILS("float32 (2)|started as float32 ()",
        braze_scan(&last, &ys, sum, zero, VECTOR(F32("[[1, 2]]")), NO_LENGTH, false, test_stream));
  FAILS("1 arrays for a state of 2",
        braze_scan(&last, &ys, sum, VECTOR(F32("0"), F32("0")), row, NO_LENGTH, false, test_stream));
  FAILS("different lengths|(2)|(1)",
        braze_scan(&last, &ys, sum, zero, VECTOR(F32("[1, 2]"), F32("[1]")), NO_LENGTH, false, test_stream));
  FAILS("is a scalar", braze_scan(&last, &ys, sum, zero, zero, NO_LENGTH, false, test_stream));
  FAILS("needs a length", braze_scan(&last, &ys, sum, zero, none, NO_LENGTH, false, test_stream));
  FAILS("length is 3|(2)", braze_scan(&last, &ys, sum, zero, row, LENGTH(3), false, test_stream));
  FAILS("negative|-1", braze_scan(&last, &ys, sum, zero, none, LENGTH(-1), false, test_stream));
  FAILS("mlx_closure", braze_scan(&last, &ys, (mlx_closure){0}, zero, row, NO_LENGTH, false, test_stream));
  CHECK(!last.ctx && !ys.ctx);
}

FORMULA(adding_checkpoint, ADD(x[0], CALL(checkpointed(closure(summed)), F32("1"), F32("2"))))

TEST(a_body_may_checkpoint_arrays_from_outside) {
  Arrays last = scan(closure(adding_checkpoint), ARRAYS(F32("0")), NO_ARRAYS, LENGTH(4), false);
  EXPECT_F32(first(last), "12");
}

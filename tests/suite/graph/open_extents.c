/* With extents left open, an op adapts or says that it cannot. It is never silently wrong. */
#include "support/catalogue.h"
#include "support/control.h"

#include <limits.h>

/* Which axes are open: those of the chosen inputs that have this extent in the use. */
typedef struct {
  int extent;
  unsigned inputs;
} Opening;

static Use resized(const Use *use, Opening open, int extent) {
  Use copy = *use;
  for (int i = 0; i < use->input_count; i++)
    for (int axis = 0; open.inputs >> i & 1 && axis < use->inputs[i].shape.rank; axis++)
      if (use->inputs[i].shape.dim[axis] == open.extent) copy.inputs[i].shape.dim[axis] = extent;
  return copy;
}

static bool has_open_axis(const Use *use) {
  for (const Input *input = use->inputs; input < use->inputs + use->input_count; input++)
    for (int axis = 0; axis < input->shape.rank; axis++)
      if (input->shape.dim[axis] == BRAZE_OPEN) return true;
  return false;
}

static void check_refusal(const char *message) {
  bool says_why = strstr(message, "open") || strstr(message, "?");
  if (!says_why || strstr(message, "240") || strstr(message, "720")) report(HERE, "refused with: %s", message);
}

/* Whether it adapts. */
static bool check_opening(const Use *use, mlx_closure plain, Opening open, const char *what) {
  Use symbolic = resized(use, open, BRAZE_OPEN);
  if (!has_open_axis(&symbolic)) return false;
  Arrays symbols = {.count = use->input_count};
  for (int i = 0; i < symbols.count; i++)
    symbols.at[i] = GET(mlx_array, braze_placeholder, DIMS(symbolic.inputs[i].shape), use->inputs[i].dtype);
  describe("%s of %s, with %d open in inputs %x", what, use->name, open.extent, open.inputs);
  expect_errors();
  Arrays outputs = apply(plain, symbols);
  if (stop_expecting_errors()) {
    check_refusal(error_messages());
    return false;
  }
  mlx_closure f = graph(symbols, outputs);
  const int extents[] = {open.extent, 0, 1, 7};
  FOR_EACH(extent, extents) {
    describe("%s of %s, with %d for %d in inputs %x", what, use->name, *extent, open.extent, open.inputs);
    Use sized = resized(use, open, *extent);
    Arrays in = sample_inputs(&sized), want = attempt(plain, in), got = attempt(f, in);
    if (*extent == 0 && !got.count && strstr(error_messages(), "no elements to choose")) continue; /* A softmax. */
    if (got.count != want.count) report(HERE, "%d results, expected %d. %s", got.count, want.count, error_messages());
    for (int i = 0; i < got.count && i < want.count; i++) EXPECT_CLOSE(got.at[i], want.at[i], rounding_of(use));
  }
  return true;
}

static void check_openings(const Use *use, mlx_closure plain, const char *what) {
  for (int extent = 1; extent <= 5; extent++) {
    check_opening(use, plain, (Opening){extent, ~0u}, what);
    for (int i = 0; use->input_count > 1 && i < use->input_count; i++)
      check_opening(use, plain, (Opening){extent, 1u << i}, what);
  }
}

static void check_value(const Use *use) { check_openings(use, closure(use->formula), "value"); }

TEST(every_op_adapts_to_an_open_extent_or_says_that_it_cannot) { for_each_use(check_value); }

static void check_gradient(const Use *use) {
  if (mlx_array_dtype(use->formula(sample_inputs(use).at)) != MLX_FLOAT64) return;
  check_openings(use, sine_gradient(closure(use->formula)), "gradient");
}

TEST(every_gradient_adapts_to_an_open_extent_or_says_that_it_cannot) { for_each_use(check_gradient); }

/* ---- What models do, to a batch of sequences: the extents of 3 are open ---- */

static mlx_array heads(mlx_array x, int count) {
  return OP(mlx_swapaxes, OP(mlx_unflatten, x, -1, INTS(count, -1)), 1, 2);
}

static mlx_array attend(mlx_array q, mlx_array k) {
  return OP(mlx_fast_scaled_dot_product_attention, q, k, k, 0.5f, "causal", NO_ARRAY, NO_ARRAY, false);
}

static mlx_array as_single(mlx_array x) { return OP(mlx_astype, x, MLX_FLOAT32); }
static mlx_array labels(mlx_array x) { return OP(mlx_argmin_axis, x, -1, true); }

#define FEATURES(from, to) INTS(0, 0, from), INTS(INT_MAX, INT_MAX, to), INTS(1, 1, 1)
#define WEIGHTS(...) counting(MLX_FLOAT64, SHAPE(__VA_ARGS__))

FORMULA(softmax, OP(mlx_softmax_axis, x[0], 1, false))
FORMULA(normed, OP(mlx_fast_rms_norm, OP(mlx_fast_layer_norm, x[0], WEIGHTS(8), WEIGHTS(8), 1e-5f), WEIGHTS(8), 1e-5f))
FORMULA(embedded, OP(mlx_take_axis, OP(mlx_sum_axes, x[0], INTS(0, 1), false), labels(x[0]), 0))
FORMULA(one_hot, MUL(x[0], OP(mlx_equal, labels(x[0]), WEIGHTS(8))))
FORMULA(cross_entropy,
        OP(mlx_mean, SUB(OP(mlx_logsumexp_axis, x[0], -1, true), OP(mlx_take_along_axis, x[0], labels(x[0]), -1)),
           false))
FORMULA(attended, attend(heads(x[0], 2), heads(x[0], 2)))
FORMULA(grouped, attend(heads(as_single(x[0]), 4), heads(as_single(OP(mlx_slice, x[0], FEATURES(0, 4))), 2)))
FORMULA(turned, OP(mlx_fast_rope, heads(x[0], 2), 2, false, (mlx_optional_float){100, true}, 1, 3, NO_ARRAY))
FORMULA(halves, MUL(OPS(mlx_split, x[0], 2, -1).at[0], OP(mlx_slice, x[0], FEATURES(4, 8))))
FORMULA(updated, OP(mlx_slice_update, x[0], OP(mlx_sum_axis, x[0], -1, true), FEATURES(1, 3)))
FORMULA(padded, OP(mlx_pad, x[0], INTS(0, 2), INTS(0, 1), INTS(0, 2), F32("7"), "constant"))
FORMULA(repeated, OP(mlx_repeat_axis, x[0], 2, 1))
FORMULA(convolved, OP(mlx_conv1d, OP(mlx_expand_dims, OP(mlx_flatten, x[0], 0, 1), 2), WEIGHTS(2, 2, 1), 2, 1, 1, 1))

#define LAYER(formula) ((Use){#formula, formula, true, 1, {ANY(3, 3, 8)}, NULL})

TEST(common_layers_and_their_gradients_adapt) {
  const Use layers[] = {LAYER(softmax),  LAYER(normed),   LAYER(embedded), LAYER(one_hot), LAYER(cross_entropy),
                        LAYER(attended), LAYER(grouped),  LAYER(turned),   LAYER(halves),  LAYER(updated),
                        LAYER(padded),   LAYER(repeated), LAYER(convolved)};
  FOR_EACH(use, layers) {
    mlx_closure ways[] = {closure(use->formula), sine_gradient(closure(use->formula))};
    FOR_EACH(f, ways) {
      if (!check_opening(use, *f, (Opening){3, 1}, f == ways ? "value" : "gradient"))
        report(HERE, "%s", error_messages());
      Arrays in = ARRAYS(sample_input(ANY(2, 5, 8))),
             symbols = ARRAYS(PLACEHOLDER(MLX_FLOAT64, BRAZE_OPEN, BRAZE_OPEN, 8));
      EXPECT_CLOSE(first(apply(compiled(graph(symbols, apply(*f, symbols))), in)), first(apply(*f, in)),
                   rounding_of(use));
    }
  }
}

/* ---- Stand-ins stay hidden ---- */

TEST(a_long_stride_does_not_turn_an_open_extent_into_a_known_one) {
  mlx_array x = PLACEHOLDER(MLX_FLOAT64, 1, BRAZE_OPEN, 1), res = {0};
  FAILS("conv1d|axis 1|(1,?,1)|open", mlx_conv1d(&res, x, WEIGHTS(1, 1, 1), 1000, 0, 1, 1, test_stream));
}

TEST(no_message_or_answer_gives_a_number_for_an_open_extent) {
  mlx_array x = PLACEHOLDER(MLX_FLOAT64, 1, BRAZE_OPEN, 1), res = {0};
  FAILS("conv1d|(1,?,1), (1,500,1)|open", mlx_conv1d(&res, x, WEIGHTS(1, 500, 1), 1, 0, 1, 1, test_stream));
  FAILS("(1,?,1) by (2,3)|inner extents", mlx_matmul(&res, x, WEIGHTS(2, 3), test_stream));
  FAILS("add|(1,?,1), (240,1)|open", mlx_add(&res, x, WEIGHTS(240, 1), test_stream));
  FAILS("(-1,-1,-1,-1,-1,-1)|open", braze_placeholder(&res, INTS(-1, -1, -1, -1, -1, -1), MLX_BOOL));
  FAILS_WITH("open", mlx_array_size(x) == 0);
  FAILS_WITH("open", mlx_array_nbytes(x) == 0);
  FAILS_WITH("open", mlx_array_shape(x) == NULL);
  FAILS_WITH("open", mlx_array_strides(x) == NULL);
}

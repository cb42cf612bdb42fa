/* Every op survives a file: its values, its derivatives, its batching, and its behaviour on new shapes. */
#include "support/catalogue.h"
#include "support/exported.h"

static void expect_agreement(const Use *use, mlx_closure got, mlx_closure want, Arrays inputs) {
  Arrays found = apply(got, inputs), wanted = apply(want, inputs);
  CHECK_EQUAL(found.count, wanted.count);
  for (int i = 0; i < found.count && i < wanted.count; i++) EXPECT_CLOSE(found.at[i], wanted.at[i], rounding_of(use));
}

static bool has_slope(const Use *use) { return mlx_array_dtype(use->formula(sample_inputs(use).at)) == MLX_FLOAT64; }

static Arrays sample_batch(const Use *use) {
  Arrays a = sample_inputs(use), b = sample_inputs(use);
  for (int i = 0; i < a.count; i++) a.at[i] = OP(mlx_stack, VECTOR(a.at[i], b.at[i]));
  return a;
}

static void check_transforms_of_import(const Use *use) {
  mlx_closure plain = closure(use->formula), f = round_trip(plain, sample_inputs(use), false);
  expect_agreement(use, f, plain, sample_inputs(use));
  expect_agreement(use, batched(f), batched(plain), sample_batch(use));
  if (has_slope(use)) expect_agreement(use, sine_gradient(f), sine_gradient(plain), sample_inputs(use));
}

TEST(every_imported_op_has_its_values_batching_and_gradient) { for_each_use(check_transforms_of_import); }

static void check_export_of_batch(const Use *use) {
  mlx_closure plain = batched(closure(use->formula));
  expect_agreement(use, round_trip(plain, sample_batch(use), true), plain, sample_batch(use));
}

TEST(every_batched_op_can_be_exported) { for_each_use(check_export_of_batch); }

static Arrays resized_inputs(const Use *use, int in_place_of_two) {
  Arrays inputs = {.count = use->input_count};
  for (int i = 0; i < inputs.count; i++) {
    Input input = use->inputs[i];
    for (int *extent = input.shape.dim; extent < input.shape.dim + input.shape.rank; extent++)
      *extent = *extent == 2 ? in_place_of_two : *extent;
    inputs.at[i] = sample_input(input);
  }
  return inputs;
}

static bool succeeds(mlx_closure f, Arrays inputs) {
  expect_errors();
  mlx_eval(vector_of(apply(f, inputs)));
  return stop_expecting_errors() == 0;
}

/* A call gives what the plain function gives, or fails because that does, or names the assumption that it breaks.
 * An op may also refuse an empty array, where a new trace would have taken another path. */
static void check_new_shapes(const Use *use, mlx_closure plain) {
  mlx_closure f = round_trip(plain, sample_inputs(use), true);
  expect_agreement(use, f, plain, sample_inputs(use));
  for (int length = 0; length <= 3; length += 1 + (length == 1)) {
    describe("%s, with %d in place of 2", use->name, length);
    Arrays inputs = resized_inputs(use, length);
    bool is_valid = succeeds(plain, inputs);
    if (succeeds(f, inputs))
      expect_agreement(use, f, plain, inputs);
    else if (is_valid && length > 0 && !strstr(error_messages(), "was traced assuming"))
      report(HERE, "failed for another reason: %s", error_messages());
  }
}

static void check_shapeless(const Use *use) {
  check_new_shapes(use, closure(use->formula));
  if (has_slope(use)) check_new_shapes(use, sine_gradient(closure(use->formula)));
}

TEST(no_shapeless_export_of_an_op_or_its_gradient_is_silently_wrong) { for_each_use(check_shapeless); }

/* What braze/host.h offers to language bindings. */
#include "support/files.h"
#include "support/functions.h"

#include <errno.h>
#include <unistd.h>

/* ---- Pinned values ---- */

static int pinned_int(mlx_array x) { return (int)item_of(GET(mlx_array, braze_array_pinned, x)); }

FORMULA(repeat_by_input, OP(mlx_repeat, x[0], pinned_int(plus(x[1], 1))))

TEST(a_pinned_value_keys_the_trace) {
  mlx_closure ways[] = {compiled(closure(repeat_by_input)), shapeless(closure(repeat_by_input))};
  FOR_EACH(f, ways) {
    start_counting();
    for (int round = 0; round < 2; round++) {
      EXPECT_F32(CALL(*f, F32("[1, 2]"), I32("1")), "[1, 1, 2, 2]");
      EXPECT_F32(CALL(*f, F32("[3, 4]"), I32("0")), "[3, 4]");
      EXPECT_F32(CALL(*f, F32("[5, 6]"), I32("1")), "[5, 5, 6, 6]");
    }
    CHECK_EQUAL(counted().traces, 2);
  }
}

FORMULA(pins_one_or_two, OP(mlx_repeat, x[0], pinned_int(x[1]) ? pinned_int(x[2]) : 1))

TEST(a_trace_may_pin_more_than_an_earlier_one) {
  mlx_closure f = compiled(closure(pins_one_or_two));
  for (int round = 0; round < 2; round++) {
    EXPECT_F32(CALL(f, F32("[7]"), I32("0"), I32("2")), "[7]");
    EXPECT_F32(CALL(f, F32("[7]"), I32("1"), I32("2")), "[7, 7]");
    EXPECT_F32(CALL(f, F32("[7]"), I32("1"), I32("3")), "[7, 7, 7]");
  }
}

TEST(a_value_is_pinned_through_a_gradient) {
  mlx_closure f = compiled(gradient(closure(repeat_by_input)));
  EXPECT_F32(CALL(f, F32("[1, 2]"), I32("2")), "[3, 3]");
  EXPECT_F32(CALL(f, F32("[1, 2]"), I32("4")), "[5, 5]");
}

static Arrays try_to_pin(Arrays inputs, void *context) {
  mlx_array value = NO_ARRAY;
  FAILS("Attempting to eval an array", braze_array_pinned(&value, inputs.at[0]));
  return inputs;
}

TEST(floats_large_inputs_and_mapped_values_cannot_be_pinned) {
  mlx_closure f = closure_with(try_to_pin, NULL);
  CALL(compiled(f), F32("2"));
  CALL(compiled(f), counting(MLX_INT32, SHAPE(2000)));
  CALL(batched(f), I32("[1, 2]"));
}

/* ---- Interrupting ---- */

static bool always(void *asked) { return *(bool *)asked = true; }

/* The chain doubles until it lasts long enough to be asked, so the machine's speed does not matter. */
CPU_TEST(an_interrupted_array_can_be_evaluated_later) {
  mlx_array shift = evaluated(OP(mlx_identity, 200, MLX_FLOAT32)), start = counting(MLX_FLOAT32, SHAPE(200, 200));
  bool asked = false;
  for (int length = 4; !asked && length < 1 << 16; length *= 2) {
    mlx_array x = mlx_array_new();
    OK(mlx_array_set(&x, start));
    for (int i = 0; i < length; i++) OK(mlx_matmul(&x, x, shift, test_stream));
    expect_errors();
    int status = braze_eval_until(VECTOR(OWN(x)), always, &asked);
    CHECK_EQUAL(stop_expecting_errors(), asked);
    CHECK_EQUAL(status, asked);
    CHECK_EQUAL(is_available(x), !asked);
    EXPECT_SAME(x, start);
  }
  CHECK(asked);
}

/* ---- Memory and the random key ---- */

TEST(a_layout_has_the_real_strides) {
  mlx_array x = evaluated(counting(MLX_FLOAT32, SHAPE(2, 3)));
  const void *data;
  int64_t strides[2];
  OK(braze_array_layout(&data, strides, OP(mlx_transpose, x)));
  CHECK(data == data_of(x) && strides[0] == 1 && strides[1] == 3);
}

TEST(the_random_key_can_be_saved_and_put_back) {
  mlx_array key = mlx_array_new();
  OK(braze_get_random_state(&key));
  mlx_array drawn = OP(mlx_random_bits, INTS(4), 4, NO_ARRAY);
  OK(braze_set_random_state(OWN(key)));
  EXPECT_SAME(OP(mlx_random_bits, INTS(4), 4, NO_ARRAY), drawn);
  FAILS("uint32|float32", braze_set_random_state(F32("[1, 2]")));
}

static mlx_array peek_at_the_key(const mlx_array *x) {
  mlx_array key = mlx_array_new();
  OK(braze_get_random_state(&key));
  return OP(mlx_bitwise_xor, OWN(key), x[0]);
}

TEST(a_compiled_function_may_read_the_global_key_without_drawing) {
  mlx_closure f = compiled(closure(peek_at_the_key));
  for (int seed = 1; seed < 3; seed++) {
    OK(mlx_random_seed(seed));
    EXPECT(CALL(f, ARRAY(MLX_UINT32, "8")), MLX_UINT32, seed == 1 ? "[8, 9]" : "[8, 10]");
  }
}

TEST(the_sum_of_a_transposed_array_lies_in_row_major_order) {
  mlx_array sums = OP(mlx_sum_axis, OP(mlx_transpose, evaluated(counting(MLX_INT32, SHAPE(20, 10, 30)))), 1, false);
  const void *data;
  int64_t strides[2];
  OK(braze_array_layout(&data, strides, sums));
  CHECK(strides[0] == 20 && strides[1] == 1 && ((const int32_t *)data)[1] == 3000 + 45 * 30);
}

/* ---- Files in the host's own formats ---- */

static int write_text(int descriptor, void *text) { return write(descriptor, text, strlen(text)) < 0; }
static int write_and_give_up(int descriptor, void *text) { return write_text(descriptor, text) + 7; }

TEST(a_file_is_replaced_only_if_it_is_filled) {
  const char *path = put_file("own", (Blob)BLOB("old"));
  int files = scratch_count();
  FAILS("own|(7)", braze_replace_file(path, write_and_give_up, "half"));
  FAILS("needs a function", braze_replace_file(path, NULL, NULL));
  CHECK(blobs_equal(file_contents(path), (Blob)BLOB("old")));
  OK(braze_replace_file(path, write_text, "newer"));
  CHECK(blobs_equal(file_contents(path), (Blob)BLOB("newer")));
  CHECK_EQUAL(scratch_count(), files);
}

static int errno_after_failure(const char *path, int (*fill)(int, void *)) {
  expect_errors();
  errno = EDOM;
  int status = braze_replace_file(path, fill, "text"), cause = errno;
  CHECK(stop_expecting_errors() == 1 && status == 1);
  return cause;
}

TEST(a_failed_replacement_leaves_the_reason_in_errno) {
  CHECK_EQUAL(errno_after_failure(scratch("missing/own"), write_text), ENOENT);
  CHECK_EQUAL(errno_after_failure(scratch(""), write_text), EISDIR);
  CHECK_EQUAL(errno_after_failure(scratch("own"), write_and_give_up), 0);
  CHECK_EQUAL(errno_after_failure(NULL, write_text), 0);
}

static Arrays peek(Arrays x, void *seen) {
  mlx_array doubled = times(x.at[0], 2);
  Arrays values = arrays_in(GET(mlx_vector_array, braze_traced_values, VECTOR(doubled, F32("7"))));
  *(double *)seen = item_of(values.at[0]) + item_of(values.at[1]);
  return ARRAYS(doubled);
}

TEST(a_traced_array_has_a_value_in_the_call_that_traces_it) {
  double seen = 0;
  mlx_closure f = compiled(closure_with(peek, &seen));
  EXPECT_F32(CALL(f, F32("1.5")), "3");
  EXPECT_F32(CALL(f, F32("4")), "8");
  CHECK_EQUAL(seen, 10);
}

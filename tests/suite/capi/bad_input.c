/* Bad input gives status 1 and a message that names the op and the value. It changes nothing and leaks nothing. */
#include "support/catalogue.h"

typedef struct {
  size_t memory, mark;
} Before;

static Before prepare(void) { return (Before){.memory = active_memory(), .mark = pool_mark()}; }

static void check_untouched(Place place, Before before, mlx_array result) {
  expect_values(place, result, host_parse(MLX_INT32, "42"), 0);
  pool_release(before.mark);
  check_equal(place, "active memory", active_memory(), before.memory);
}

/* `words` lists what the message must contain, separated by '|'. */
#define REJECTS(words, function, ...)                          \
  do {                                                         \
    Before before = prepare();                                 \
    mlx_array result = I32("42");                              \
    FAILS(words, function(&result, __VA_ARGS__, test_stream)); \
    check_untouched(HERE, before, result);                     \
  } while (0)

#define REJECTS_LIST(words, function, ...)                     \
  do {                                                         \
    Before before = prepare();                                 \
    mlx_vector_array result = VECTOR(I32("42"));               \
    FAILS(words, function(&result, __VA_ARGS__, test_stream)); \
    check_untouched(HERE, before, first(arrays_in(result)));   \
  } while (0)

#define FLOATS(...) counting(MLX_FLOAT32, SHAPE(__VA_ARGS__))
#define INDICES(...) OP(mlx_zeros, INTS(__VA_ARGS__), MLX_INT32)

TEST(element_ops) {
  REJECTS("add|(2,3)|(77)", mlx_add, FLOATS(2, 3), FLOATS(77));
  REJECTS("where|77", mlx_where, BOOLS("[1, 0]"), F32("1"), FLOATS(77));
  REJECTS("negative|bool", mlx_negative, BOOLS("1"));
  REJECTS("bitwise_and|float32", mlx_bitwise_and, F32("1"), I32("1"));
  REJECTS("bitwise_invert|float32", mlx_bitwise_invert, F32("1"));
  REJECTS("left_shift|float32", mlx_left_shift, I32("1"), F32("1"));
  REJECTS("floor|complex64", mlx_floor, C64("1"));
  REJECTS("erf|complex64", mlx_erf, C64("1"));
  REJECTS("clip", mlx_clip, F32("1"), NO_ARRAY, NO_ARRAY);
  REJECTS("astype|77", mlx_astype, F32("1"), (mlx_dtype)77);
  REJECTS_LIST("divmod|77", mlx_divmod, FLOATS(2), FLOATS(77));
}

TEST(making_arrays) {
  REJECTS("zeros|-77", mlx_zeros, INTS(2, -77), MLX_FLOAT32);
  REJECTS("ones|2147483647", mlx_ones, INTS(INT32_MAX, INT32_MAX, INT32_MAX), MLX_FLOAT32);
  REJECTS("zeros", mlx_zeros, NULL, 2, MLX_FLOAT32);
  REJECTS("full|77", mlx_full, INTS(2), FLOATS(77), MLX_FLOAT32);
  REJECTS("arange|nan", mlx_arange, 0, NAN, 1, MLX_FLOAT32);
  REJECTS("arange", mlx_arange, 0, 1, 0, MLX_FLOAT32);
  REJECTS("arange", mlx_arange, 0, 1e18, 1, MLX_INT64);
  REJECTS("eye|-77", mlx_eye, -77, 2, 0, MLX_FLOAT32);
  REJECTS("tril", mlx_tril, FLOATS(3), 0);
}

TEST(shapes_and_views) {
  REJECTS("reshape|77", mlx_reshape, FLOATS(2, 3), INTS(77));
  REJECTS("reshape|-1", mlx_reshape, FLOATS(2, 3), INTS(-1, -1));
  REJECTS("reshape|-3", mlx_reshape, FLOATS(2, 3), INTS(-2, -3));
  REJECTS("reshape", mlx_reshape, FLOATS(0), INTS(0, -1));
  REJECTS("unflatten|77", mlx_unflatten, FLOATS(6), 0, INTS(77, -1));
  REJECTS("flatten", mlx_flatten, FLOATS(2, 3), 1, 0);
  REJECTS("squeeze|77", mlx_squeeze_axis, FLOATS(77), 0);
  REJECTS("expand_dims|77", mlx_expand_dims, FLOATS(2), 77);
  REJECTS("transpose", mlx_transpose_axes, FLOATS(2, 3), INTS(0, 0));
  REJECTS("transpose", mlx_transpose_axes, FLOATS(2, 3), INTS(0));
  REJECTS("swapaxes|-77", mlx_swapaxes, FLOATS(2, 3), 0, -77);
  REJECTS("moveaxis|77", mlx_moveaxis, FLOATS(2, 3), 0, 77);
  REJECTS("broadcast_to|77", mlx_broadcast_to, FLOATS(2), INTS(77));
  REJECTS("broadcast_to", mlx_broadcast_to, FLOATS(2), INTS(1));
  REJECTS("view", mlx_view, counting(MLX_UINT8, SHAPE(3)), MLX_INT32);
  REJECTS("as_strided", mlx_as_strided, FLOATS(6), INTS(3), (int64_t[]){3}, 1, 0);
  REJECTS("as_strided", mlx_as_strided, FLOATS(6), INTS(3), (int64_t[]){-1}, 1, 1);
  REJECTS("as_strided", mlx_as_strided, FLOATS(6), INTS(5), (int64_t[]){INT64_C(1) << 62}, 1, 0);
  REJECTS("as_strided", mlx_as_strided, FLOATS(6), INTS(2, 2), (int64_t[]){1}, 1, 0);
  REJECTS("repeat|-77", mlx_repeat, FLOATS(2), -77);
  REJECTS("repeat", mlx_repeat, FLOATS(4), 1 << 30);
  REJECTS("tile|-77", mlx_tile, FLOATS(2), INTS(-77));
}

TEST(slices_padding_and_joins) {
  REJECTS("slice", mlx_slice, FLOATS(2, 3), INTS(0), INTS(1), INTS(1));
  REJECTS("slice|0", mlx_slice, FLOATS(2), INTS(0), INTS(1), INTS(0));
  REJECTS("slice_update|77", mlx_slice_update, FLOATS(5), FLOATS(77), INTS(0), INTS(2), INTS(1));
  REJECTS("slice|float32", mlx_slice_dynamic, FLOATS(5), F32("[0]"), INTS(0), INTS(1));
  REJECTS("slice|77", mlx_slice_dynamic, FLOATS(5), I32("[0]"), INTS(0), INTS(77));
  REJECTS("slice_update|77", mlx_slice_update_dynamic, FLOATS(5), FLOATS(1), I32("[0]"), INTS(77));
  REJECTS("pad|-77", mlx_pad, FLOATS(2), INTS(0), INTS(-77), INTS(0), F32("0"), "constant");
  REJECTS("pad", mlx_pad, FLOATS(2), INTS(0), INTS(1, 1), INTS(0), F32("0"), "constant");
  REJECTS("pad|mirror", mlx_pad_symmetric, FLOATS(2), 1, F32("0"), "mirror");
  REJECTS("pad", mlx_pad_symmetric, FLOATS(2), 1, F32("0"), NULL);
  REJECTS("pad", mlx_pad_symmetric, FLOATS(2), INT32_MAX, F32("0"), "constant");
  const char *const copying_modes[] = {"edge", "reflect", "symmetric", "wrap"};
  FOR_EACH(mode, copying_modes) REJECTS("pad", mlx_pad_symmetric, FLOATS(0), 1, F32("0"), *mode);
  REJECTS("concatenate", mlx_concatenate, vector_of(NO_ARRAYS));
  REJECTS("concatenate|77", mlx_concatenate_axis, VECTOR(FLOATS(2, 3), FLOATS(2, 77)), 0);
  REJECTS("stack|77", mlx_stack, VECTOR(FLOATS(2), FLOATS(77)));
  REJECTS_LIST("split|77", mlx_split, FLOATS(77), 2, 0);
  REJECTS_LIST("split|0", mlx_split, FLOATS(4), 0, 0);
  REJECTS_LIST("broadcast_arrays|77", mlx_broadcast_arrays, VECTOR(FLOATS(2), FLOATS(77)));
}

TEST(reductions_and_products) {
  REJECTS("sum|77", mlx_sum_axis, FLOATS(2), 77, false);
  REJECTS("mean", mlx_mean_axes, FLOATS(2, 3), INTS(1, -1), false);
  REJECTS("max", mlx_max, FLOATS(0), false);
  REJECTS("argmin", mlx_argmin_axis, FLOATS(2, 0), 1, false);
  REJECTS("logsumexp", mlx_logsumexp, FLOATS(0), false);
  REJECTS("cumsum|-77", mlx_cumsum_axis, FLOATS(2), -77, false, true, NO_DTYPE);
  REJECTS("softmax|77", mlx_softmax_axis, FLOATS(2), 77, false);
  REJECTS("sort|77", mlx_sort_axis, FLOATS(2), 77);
  REJECTS("matmul|(2,3)|(77,2)", mlx_matmul, FLOATS(2, 3), FLOATS(77, 2));
  REJECTS("matmul|77", mlx_matmul, FLOATS(2, 1, 1), FLOATS(77, 1, 1));
  REJECTS("matmul|int32", mlx_matmul, I32("[1]"), I32("[1]"));
  REJECTS("matmul", mlx_matmul, F32("1"), FLOATS(1));
  REJECTS("addmm|77", mlx_addmm, FLOATS(77), FLOATS(2, 2), FLOATS(2, 2), 1, 1);
}

TEST(indexing) {
  REJECTS("take|float32", mlx_take, FLOATS(2), F32("0"));
  REJECTS("take|77", mlx_take_axis, FLOATS(2), I32("0"), 77);
  REJECTS("take_along_axis", mlx_take_along_axis, FLOATS(2, 3), INDICES(2), 0);
  REJECTS("put_along_axis|77", mlx_put_along_axis, FLOATS(2), INDICES(2), FLOATS(77), 0);
  REJECTS("gather|77", mlx_gather_single, FLOATS(2), INDICES(2), 0, INTS(77));
  REJECTS("gather", mlx_gather_single, FLOATS(2), INDICES(2), 0, INTS(1, 1));
  REJECTS("gather", mlx_gather, FLOATS(2, 2), VECTOR(INDICES(1)), INTS(0, 1), INTS(1, 1));
  REJECTS("gather|77", mlx_gather, FLOATS(2, 2), VECTOR(INDICES(2), INDICES(77)), INTS(0, 1), INTS(1, 1));
  REJECTS("scatter|77", mlx_scatter_single, FLOATS(2), INDICES(2), FLOATS(77, 1), 0);
  REJECTS("scatter_add|77", mlx_scatter_add_single, FLOATS(2), INDICES(2), FLOATS(2, 77), 0);
  REJECTS("scatter_max", mlx_scatter_max_single, FLOATS(2), INDICES(2), FLOATS(2), 0);
}

TEST(random_draws) {
  REJECTS("bits|77", mlx_random_bits, INTS(2), 77, NO_ARRAY);
  REJECTS("bits|int32", mlx_random_bits, INTS(2), 4, I32("[1, 2]"));
  REJECTS("split|77", mlx_random_split_num, counting(MLX_UINT32, SHAPE(77)), 2);
  REJECTS("uniform|float64", mlx_random_uniform, F32("0"), F32("1"), INTS(2), MLX_FLOAT64, NO_ARRAY);
  REJECTS("uniform|77", mlx_random_uniform, FLOATS(77), F32("1"), INTS(2), MLX_FLOAT32, NO_ARRAY);
  REJECTS("normal|int32", mlx_random_normal, INTS(2), MLX_INT32, 0, 1, NO_ARRAY);
  REJECTS("randint|float32", mlx_random_randint, I32("0"), I32("5"), INTS(2), MLX_FLOAT32, NO_ARRAY);
  REJECTS("bernoulli|int32", mlx_random_bernoulli, I32("1"), INTS(2), NO_ARRAY);
  REJECTS("categorical|77", mlx_random_categorical, FLOATS(2), 77, NO_ARRAY);
  REJECTS("categorical|77", mlx_random_categorical_shape, FLOATS(77, 2), -1, NO_INTS, NO_ARRAY);
  REJECTS("permutation|-77", mlx_random_permutation_arange, -77, NO_ARRAY);
}

TEST(constructors_and_accessors) {
  float data[1] = {0}, item = 5;
  FAILS_WITH("-77", mlx_array_new_data(data, INTS(-77), MLX_FLOAT32).ctx == NULL);
  FAILS_WITH("77", mlx_array_new_data(data, INTS(1), (mlx_dtype)77).ctx == NULL);
  FAILS_WITH("", mlx_array_new_data(NULL, INTS(1), MLX_FLOAT32).ctx == NULL);
  FAILS_WITH("", mlx_array_new_data(data, NULL, -1, MLX_FLOAT32).ctx == NULL);
  FAILS_WITH("77", mlx_array_dim(FLOATS(2), 77) == 0);
  FAILS("item|77", mlx_array_item_float32(&item, FLOATS(77)));
  FAILS("item", mlx_array_item_float32(&item, FLOATS(0)));
  CHECK_EQUAL(item, 5);
}

/* ---- Empty handles ---- */

static void check_empty_inputs(const Use *use) {
  bool has_optional_inputs = strcmp(use->name, "clip") == 0 || use->inputs[0].dtype == MLX_UINT32; /* A random key. */
  if (has_optional_inputs || strcmp(use->name, "unused_input") == 0) return;
  for (int i = 0; i < use->input_count; i++) {
    Arrays inputs = sample_inputs(use);
    inputs.at[i] = NO_ARRAY;
    FAILS_WITH("expected a non-empty mlx_array", use->formula(inputs.at).ctx == NULL);
  }
}

TEST(every_op_rejects_an_empty_array) { for_each_use(check_empty_inputs); }

TEST(other_functions_reject_empty_handles) {
  mlx_array array = {0};
  mlx_string text = {0};
  mlx_vector_array vector = {0};
  mlx_closure f = {0};
  mlx_stream stream = {0};
  mlx_device device = {0};
  mlx_map_string_to_array map = {0};
  FAILS("expected a non-empty mlx_stream", mlx_exp(&array, F32("1"), stream));
  FAILS("expected a non-empty mlx_array", mlx_array_set(&array, NO_ARRAY));
  FAILS("expected a non-empty mlx_array", mlx_array_tostring(&text, NO_ARRAY));
  FAILS("expected a non-empty mlx_array", mlx_array_eval(NO_ARRAY));
  FAILS("expected a non-empty mlx_vector_array", mlx_eval(vector));
  FAILS("expected a non-empty mlx_vector_array", mlx_vector_array_append_value(vector, F32("1")));
  FAILS("expected a non-empty mlx_closure", mlx_compile(&f, f, false));
  FAILS("expected a non-empty mlx_closure", mlx_closure_apply(&vector, f, VECTOR(F32("1"))));
  FAILS("expected a non-empty mlx_map_string_to_array", mlx_map_string_to_array_insert(map, "k", F32("1")));
  FAILS_WITH("mlx_array", mlx_array_size(NO_ARRAY) == 0 && mlx_array_shape(NO_ARRAY) == NULL);
  FAILS_WITH("mlx_array", mlx_array_dtype(NO_ARRAY) == MLX_BOOL && mlx_array_data_bool(NO_ARRAY) == NULL);
  FAILS_WITH("mlx_string", mlx_string_data(text) == NULL);
  FAILS_WITH("mlx_stream", !mlx_stream_equal(stream, test_stream));
  FAILS_WITH("mlx_device", !mlx_device_equal(device, device));
  FAILS_WITH("mlx_map_string_to_array", mlx_map_string_to_array_iterator_new(map).ctx == NULL);
  CHECK(!array.ctx && !text.ctx && !vector.ctx && !f.ctx);
}

/* ---- Running out of memory ---- */

TEST(an_array_too_large_for_memory_fails_at_evaluation) {
  mlx_array side = OP(mlx_arange, 0, 1 << 20, 1, MLX_FLOAT32);
  mlx_array huge = ADD(OP(mlx_reshape, side, INTS(-1, 1, 1)), ADD(OP(mlx_reshape, side, INTS(-1, 1)), FLOATS(1 << 16)));
  FAILS("memory", mlx_array_eval(huge));
  FAILS("memory", mlx_array_eval(huge));
  mlx_array scanned =
      OP(mlx_cumsum_axis, OP(mlx_broadcast_to, side, INTS(1 << 20, 1 << 16, 1 << 20)), 0, false, true, NO_DTYPE);
  mlx_array corner = plus(OP(mlx_slice, scanned, INTS(0, 0, 0), INTS(1, 1, 1), INTS(1, 1, 1)), 1);
  DROP(scanned); /* Now only a temporary is too large. */
  FAILS("memory", mlx_array_eval(corner));
  EXPECT_F32(OP(mlx_max, side, false), "1048575");
}

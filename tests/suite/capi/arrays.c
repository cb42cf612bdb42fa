/* Array handles: constructors, properties, reading, and who owns what. */
#include "support/functions.h"

TEST(scalar_constructors_give_evaluated_scalars) {
  EXPECT_BOOLS(OWN(mlx_array_new_bool(true)), "1");
  EXPECT_I32(OWN(mlx_array_new_int(-7)), "-7");
  EXPECT_F32(OWN(mlx_array_new_float(0.1f)), "0.1");
  EXPECT_F32(OWN(mlx_array_new_float32(-2.5f)), "-2.5");
  EXPECT(OWN(mlx_array_new_double(0.1)), MLX_FLOAT64, "0.1");
  EXPECT(OWN(mlx_array_new_float64(1e300)), MLX_FLOAT64, "1e300");
  EXPECT(OWN(mlx_array_new_complex(1, -2)), MLX_COMPLEX64, "1-2j");
  CHECK(is_available(OWN(mlx_array_new_int(1))));
  CHECK(mlx_array_shape(OWN(mlx_array_new_int(1))) != NULL);
}

TEST(setters_replace_the_value_that_copies_of_the_handle_see) {
  mlx_array x = mlx_array_new();
  CHECK(x.ctx == NULL);
  OK(mlx_array_set_bool(&x, true));
  mlx_array copy = OWN(x);
  EXPECT_BOOLS(copy, "1");
  OK(mlx_array_set_int(&x, 3));
  EXPECT_I32(copy, "3");
  OK(mlx_array_set_float(&x, 4));
  EXPECT_F32(copy, "4");
  OK(mlx_array_set_float32(&x, 5));
  EXPECT_F32(copy, "5");
  OK(mlx_array_set_double(&x, 0.1));
  EXPECT(copy, MLX_FLOAT64, "0.1");
  OK(mlx_array_set_float64(&x, 0.2));
  EXPECT(copy, MLX_FLOAT64, "0.2");
  OK(mlx_array_set_complex(&x, 1, 2));
  EXPECT(copy, MLX_COMPLEX64, "1+2j");
  OK(mlx_array_set_data(&x, (int16_t[]){1, -2}, INTS(2, 1), MLX_INT16));
  EXPECT(copy, MLX_INT16, "[[1], [-2]]");
  OK(mlx_array_set(&x, x));
  EXPECT(copy, MLX_INT16, "[[1], [-2]]");
}

TEST(set_makes_an_independent_handle) {
  mlx_array x = I32("1"), y = GET(mlx_array, mlx_array_set, x);
  OK(mlx_array_set_int(&x, 2));
  EXPECT_I32(y, "1");
}

TEST(a_result_may_be_an_input) {
  mlx_array x = F32("[1, 2]"), copy = x;
  for (int i = 0; i < 3; i++) OK(mlx_add(&x, x, x, test_stream));
  EXPECT_F32(copy, "[8, 16]");
}

TEST(inputs_can_be_freed_before_evaluation) {
  mlx_array x = F32("[1, 2]"), square = MUL(x, x), total = ADD(square, x);
  DROP(x);
  DROP(square);
  CHECK(!is_available(total));
  EXPECT_F32(total, "[2, 6]");
  CHECK(is_available(total));
}

TEST(new_data_copies) {
  float data[] = {1, 2};
  mlx_array x = OWN(mlx_array_new_data(data, INTS(2), MLX_FLOAT32));
  data[0] = 9;
  EXPECT_F32(x, "[1, 2]");
}

TEST(every_dtype_has_its_size_and_keeps_its_values) {
  FOR_EACH_DTYPE(dtype) {
    describe("%s", dtypes[dtype].name);
    Host host = host_random(dtype, SHAPE(2, 3, 4), -100, 100);
    host.at[0] = lowest_of(dtype);
    host.at[1] = highest_of(dtype);
    mlx_array x = array_of(host);
    CHECK_EQUAL(mlx_dtype_size(dtype), dtypes[dtype].size);
    CHECK_EQUAL(mlx_array_itemsize(x), dtypes[dtype].size);
    CHECK_EQUAL(mlx_array_nbytes(x), 24 * dtypes[dtype].size);
    FOR_EACH_LAYOUT(layout) EXPECT_HOST(array_in_layout(host, layout), host, 0);
  }
}

TEST(properties_are_known_without_evaluation) {
  mlx_array x = OP(mlx_exp, counting(MLX_INT32, SHAPE(2, 3, 4)));
  CHECK_EQUAL(mlx_array_dtype(x), MLX_FLOAT32);
  CHECK_EQUAL(mlx_array_ndim(x), 3);
  CHECK_EQUAL(mlx_array_size(x), 24);
  CHECK_EQUAL(mlx_array_dim(x, 0), 2);
  CHECK_EQUAL(mlx_array_dim(x, -1), 4);
  assert_memory_equal(mlx_array_shape(x), ((int[]){2, 3, 4}), 3 * sizeof(int));
  assert_memory_equal(mlx_array_strides(x), ((size_t[]){12, 4, 1}), 3 * sizeof(size_t));
  CHECK(!is_available(x));
}

static bool flag_of(int (*query)(bool *, mlx_array), mlx_array x) {
  bool flag = false;
  OK(query(&flag, x));
  return flag;
}

TEST(data_is_row_major_and_strides_and_flags_agree) {
  mlx_array views[] = {
      OP(mlx_transpose, F32("[[0, 0], [1, 1], [2, 2]]")),
      OP(mlx_broadcast_to, F32("[0, 1, 2]"), INTS(2, 3)),
      array_in_layout(host_parse(MLX_FLOAT32, "[[0, 1, 2], [0, 1, 2]]"), REVERSED),
      array_in_layout(host_parse(MLX_FLOAT32, "[[0, 1, 2], [0, 1, 2]]"), STRIDED),
  };
  FOR_EACH(view, views) {
    assert_memory_equal(mlx_array_data_float32(*view), ((float[]){0, 1, 2, 0, 1, 2}), 6 * sizeof(float));
    assert_memory_equal(mlx_array_strides(*view), ((size_t[]){3, 1}), 2 * sizeof(size_t));
    CHECK(flag_of(_mlx_array_is_contiguous, *view));
    CHECK(flag_of(_mlx_array_is_row_contiguous, *view));
    CHECK(!flag_of(_mlx_array_is_col_contiguous, *view));
  }
  CHECK(flag_of(_mlx_array_is_col_contiguous, F32("[1, 2]")));
}

TEST(a_data_pointer_lasts_as_long_as_its_array) {
  mlx_array x = OP(mlx_transpose, counting(MLX_FLOAT32, SHAPE(2, 2)));
  const float *data = mlx_array_data_float32(x);
  evaluated(plus(x, 1));
  CHECK(mlx_array_data_float32(x) == data);
  CHECK_EQUAL(data[1], 2);
}

TEST(an_empty_array_has_data) { CHECK(data_of(OP(mlx_zeros, INTS(0, 3), MLX_FLOAT32)) != NULL); }

#define CHECK_ITEM(function, Type, x, want) \
  do {                                      \
    Type item = 0;                          \
    OK(function(&item, x));                 \
    CHECK(item == (want));                  \
  } while (0)

TEST(item_reads_each_dtype_at_any_rank) {
  CHECK_ITEM(mlx_array_item_bool, bool, BOOLS("[1]"), true);
  CHECK_ITEM(mlx_array_item_uint8, uint8_t, ARRAY(MLX_UINT8, "255"), 255);
  CHECK_ITEM(mlx_array_item_uint16, uint16_t, ARRAY(MLX_UINT16, "65535"), 65535);
  CHECK_ITEM(mlx_array_item_uint32, uint32_t, scalar(MLX_UINT32, UINT32_MAX), UINT32_MAX);
  CHECK_ITEM(mlx_array_item_uint64, uint64_t, scalar(MLX_UINT64, UINT64_MAX), UINT64_MAX);
  CHECK_ITEM(mlx_array_item_int8, int8_t, ARRAY(MLX_INT8, "-128"), -128);
  CHECK_ITEM(mlx_array_item_int16, int16_t, ARRAY(MLX_INT16, "-300"), -300);
  CHECK_ITEM(mlx_array_item_int32, int32_t, SUM(I32("[3, -9]")), -6);
  CHECK_ITEM(mlx_array_item_int64, int64_t, scalar(MLX_INT64, INT64_MIN + 1), INT64_MIN + 1);
  union { /* The half types are native on AArch64, and integers elsewhere. */
    float16_t half;
    bfloat16_t brain;
    uint16_t bits;
  } read = {.bits = 0};
  OK(mlx_array_item_float16(&read.half, ARRAY(MLX_FLOAT16, "1")));
  CHECK_EQUAL(read.bits, 0x3c00);
  OK(mlx_array_item_bfloat16(&read.brain, ARRAY(MLX_BFLOAT16, "1")));
  CHECK_EQUAL(read.bits, 0x3f80);
  CHECK_ITEM(mlx_array_item_float32, float, F32("[[2.5]]"), 2.5f);
  CHECK_ITEM(mlx_array_item_float64, double, scalar(MLX_FLOAT64, 0.1), 0.1);
  CHECK_ITEM(mlx_array_item_complex64, mlx_complex64_t, C64("1-2j"), 1 - 2 * I);
}

TEST(item_of_another_dtype_reinterprets_the_same_width_and_converts_the_rest) {
  CHECK_ITEM(mlx_array_item_int32, int32_t, F32("3"), 0x40400000);
  CHECK_ITEM(mlx_array_item_uint32, uint32_t, I32("-1"), UINT32_MAX);
  CHECK_ITEM(mlx_array_item_float64, double, F32("2.5"), 2.5);
  CHECK_ITEM(mlx_array_item_int64, int64_t, I32("-4"), -4);
  CHECK_ITEM(mlx_array_item_float32, float, ARRAY(MLX_FLOAT16, "1.5"), 1.5f);
  CHECK_ITEM(mlx_array_item_bool, bool, I32("256"), true);
  CHECK_ITEM(mlx_array_item_bool, bool, C64("0+1j"), true);
  CHECK_ITEM(mlx_array_item_float32, float, scalar(MLX_UINT64, 0x1p63), 0x1p63f);
  CHECK_ITEM(mlx_array_item_float64, double, I32("-4"), -4);
}

/* ---- Managed buffers ---- */

static void count_call(void *counter) { ++*(int *)counter; }

TEST(a_managed_buffer_is_adopted_and_released_after_its_last_reader) {
  float data[] = {1, 2, 3};
  int releases = 0;
  mlx_array x = OWN(mlx_array_new_data_managed_payload(data, INTS(3), MLX_FLOAT32, &releases, count_call));
  CHECK(mlx_array_data_float32(x) == data);
  mlx_array square = MUL(x, x);
  DROP(x);
  CHECK_EQUAL(releases, 0);
  EXPECT_F32(square, "[1, 4, 9]");
  CHECK_EQUAL(releases, 1);
  assert_memory_equal(data, ((float[]){1, 2, 3}), sizeof data);
}

TEST(a_managed_destructor_gets_the_data_and_may_be_null) {
  int data[] = {10};
  OK(mlx_array_free(mlx_array_new_data_managed(data, INTS(1), MLX_INT32, count_call)));
  CHECK_EQUAL(data[0], 11);
  mlx_array x = OWN(mlx_array_new_data_managed(data, INTS(1), MLX_INT32, NULL));
  EXPECT_I32(x, "[11]");
  DROP(x);
}

TEST(a_held_intermediate_does_not_read_a_managed_buffer_again) {
  enum { N = 5000 };
  float *data = pool_alloc(N, sizeof(float));
  mlx_array x = OWN(mlx_array_new_data_managed(data, INTS(N), MLX_FLOAT32, NULL));
  mlx_array held = plus(x, 1);
  EXPECT_F32(SUM(times(held, 2)), "10000");
  data[0] = 100;
  EXPECT_F32(SUM(held), "5000");
}

TEST(a_managed_buffer_need_not_be_aligned_for_vectors) {
  float *data = pool_alloc(101, sizeof(float));
  for (int i = 0; i <= 100; i++) data[i] = i;
  mlx_array x = OWN(mlx_array_new_data_managed(data + 1, INTS(100), MLX_FLOAT32, NULL));
  FOR_EACH_ISA
    EXPECT_F32(SUM(ADD(x, x)), "10100");
}

/* ---- Text ---- */

static const char *text_of(mlx_array x) { return mlx_string_data(GET(mlx_string, mlx_array_tostring, x)); }

TEST(arrays_print_as_the_contract_says) {
  static const struct {
    mlx_dtype dtype;
    const char *values, *text;
  } cases[] = {
      {MLX_FLOAT32, "2", "array(2, dtype=float32)"},
      {MLX_BOOL, "[1, 0]", "array([true, false], dtype=bool)"},
      {MLX_INT8, "[-128, 65]", "array([-128, 65], dtype=int8)"},
      {MLX_UINT8, "[255]", "array([255], dtype=uint8)"},
      {MLX_UINT64, "18446744073709551615", "array(18446744073709551615, dtype=uint64)"},
      {MLX_INT64, "-9223372036854775807", "array(-9223372036854775807, dtype=int64)"},
      {MLX_FLOAT16, "0.1", "array(0.0999756, dtype=float16)"},
      {MLX_BFLOAT16, "1.5", "array(1.5, dtype=bfloat16)"},
      {MLX_FLOAT64, "[1e-7, 1234567]", "array([1e-07, 1.23457e+06], dtype=float64)"},
      {MLX_FLOAT32, "[-0, -inf, nan]", "array([-0, -inf, nan], dtype=float32)"},
      {MLX_COMPLEX64, "[1-2.5j, 0+1j]", "array([1-2.5j, 0+1j], dtype=complex64)"},
      {MLX_INT32, "[]", "array([], dtype=int32)"},
      {MLX_INT32, "[1, 2, 3, 4, 5, 6]", "array([1, 2, 3, 4, 5, 6], dtype=int32)"},
      {MLX_INT32, "[1, 2, 3, 4, 5, 6, 7]", "array([1, 2, 3, ..., 5, 6, 7], dtype=int32)"},
      {MLX_INT32, "[[1, 2], [3, 4]]", "array([[1, 2],\n       [3, 4]], dtype=int32)"},
      {MLX_INT32, "[[[1], [2]], [[3], [4]]]", "array([[[1],\n        [2]],\n       [[3],\n        [4]]], dtype=int32)"},
      {MLX_INT32, "[[1], [2], [3], [4], [5], [6], [7]]",
       "array([[1],\n       [2],\n       [3],\n       ...,\n       [5],\n       [6],\n       [7]], dtype=int32)"},
  };
  FOR_EACH(c, cases) {
    FOR_EACH_LAYOUT(layout) CHECK_TEXT(text_of(array_in_layout(host_parse(c->dtype, c->values), layout)), c->text);
  }
  FOR_EACH_DTYPE(dtype) CHECK(strstr(text_of(scalar(dtype, 1)), dtypes[dtype].name));
}

/* Long sorts, partitions, medians and searches, against qsort and plain loops. */
#include "braze/ops.h"
#include "support/catalogue.h"
#include "support/exported.h"

#include <stdlib.h>

USE(partition, OP(mlx_partition_axis, x[0], 2, 0), ANY(5, 2))
USE(partition_of_all, OP(mlx_partition, x[0], -2), ANY(2, 3))
USE(argpartition, OP(mlx_argpartition_axis, x[0], 1, -1), ANY(2, 5))
USE(topk_of_many, OP(mlx_topk_axis, x[0], 17, 0), ANY(19))
USE(topk, OP(mlx_topk_axis, x[0], 2, 1), ANY(2, 5))
USE(median_of_odd_count, OP(mlx_median_axes, x[0], INTS(0), false), ANY(5, 2))
USE(median_of_even_count, OP(mlx_median_axes, x[0], INTS(2, 0), true), ANY(2, 2, 3))
USE(searchsorted, OP(mlx_searchsorted, OP(mlx_sort, x[0]), x[1], "left"), ANY(5), ANY(2, 3))

typedef struct {
  Number value;
  int position;
} Entry;

static int compare_values(Number a, Number b) {
  bool a_nan = isnan(creall(a)), b_nan = isnan(creall(b));
  return a_nan || b_nan ? a_nan - b_nan : precedes(b, a) - precedes(a, b);
}

static int compare_entries(const void *a, const void *b) {
  const Entry *x = a, *y = b;
  int order = compare_values(x->value, y->value);
  return order ? order : x->position - y->position;
}

static Host stable_order(Host x) {
  Entry *entries = pool_alloc(x.size, sizeof *entries);
  for (size_t i = 0; i < x.size; i++) entries[i] = (Entry){x.at[i], (int)i};
  qsort(entries, x.size, sizeof *entries, compare_entries);
  Host order = host_zeros(MLX_UINT32, x.shape);
  for (size_t i = 0; i < x.size; i++) order.at[i] = entries[i].position;
  return order;
}

/* A vector with wide and narrow gaps, many ties, and the special values. */
static Host mixed_line(mlx_dtype dtype, int length) {
  static const double specials[] = {NAN, -0.0, 0, INFINITY, -INFINITY};
  double range = fmin(highest_of(dtype), 1e15);
  Host x = host_random(dtype, SHAPE(length), -range, range);
  for (int i = 0; i < length; i++) {
    int kind = random_below(8);
    if (kind < 2) x.at[i] = x.at[random_below(length)];
    if (kind == 2 || kind == 3) x.at[i] = round_to(dtype, 1 + random_below(50) * (is_inexact(dtype) ? 1e-9 : 1));
    if (kind == 4 && is_inexact(dtype)) x.at[i] = specials[random_below(COUNT(specials))];
  }
  return x;
}

/* The positions on each side of kth must be those that a stable sort puts there. */
static mlx_array check_partition(mlx_array x, Host order, int kth) {
  mlx_array positions = OP(mlx_argpartition, x, kth);
  Host got = host_of(positions);
  int *side = pool_alloc(order.size, sizeof *side), wrong = 0;
  for (int i = 0; i < (int)order.size; i++) side[(int)creall(order.at[i])] = 2 + (i > kth) - (i < kth);
  for (int i = 0; i < (int)order.size; i++) {
    int *unused = &side[(size_t)creall(got.at[i]) % order.size];
    wrong += *unused != 2 + (i > kth) - (i < kth);
    *unused = 0;
  }
  CHECK_EQUAL(wrong, 0);
  EXPECT_SAME(OP(mlx_partition, x, kth - (int)order.size), OP(mlx_take, x, positions));
  return positions;
}

/* On every instruction set, and on each number of threads up to `most_threads`. */
static void check_line(Host x, Layout layout, int most_threads) {
  size_t mark = pool_mark();
  Host order = stable_order(x);
  mlx_array input = array_in_layout(x, layout), want = array_of(order), sorted = OP(mlx_take, input, want);
  int length = (int)x.size, near_end = random_below(length / 200 + 1);
  int places[] = {length / 2, random_below(length), random_below(2) ? near_end : length - 1 - near_end};
  int few = 1 + random_below(length < 17 ? length : 16);
  mlx_array partitions[COUNT(places)], top = OP(mlx_slice, sorted, INTS(length - few), INTS(length), INTS(1));
  for (size_t i = 0; i < COUNT(places); i++) partitions[i] = check_partition(input, order, places[i]);
  FOR_EACH_ISA
    for (int threads = 1; threads <= most_threads; threads++) {
      OK(braze_set_threads(threads));
      EXPECT_SAME(OP(mlx_argsort, input), want);
      EXPECT_SAME(OP(mlx_sort, input), sorted);
      if (few < length) EXPECT_SAME(OP(mlx_topk, input, few), top);
      for (size_t i = 0; i < COUNT(places); i++) {
        EXPECT_SAME(OP(mlx_argpartition, input, places[i]), partitions[i]);
        EXPECT_SAME(OP(mlx_partition, input, places[i]), OP(mlx_take, input, partitions[i]));
      }
    }
  pool_release(mark);
}

TEST(sorts_and_partitions_of_every_length_are_stable) {
  static const int lengths[] = {1, 7, 32, 33, 64, 65, 300, 2100};
  FOR_EACH_DTYPE(dtype)
    FOR_EACH(length, lengths) {
      describe("%d of %s", *length, dtypes[dtype].name);
      check_line(mixed_line(dtype, *length), (Layout)random_below(LAYOUT_COUNT), 1);
    }
  for (int length = 2; length < 280; length += length < 70 ? 1 : 3) {
    describe("length %d", length);
    check_line(mixed_line(MLX_FLOAT32, length), DENSE, 1);
    check_line(mixed_line(MLX_FLOAT64, length), DENSE, 1);
  }
}

static double noise(int i) { return random_between(-9, 9); }
static double rising(int i) { return i; }
static double falling(int i) { return -i; }
static double few_values(int i) { return random_below(3); }
static double mostly_masked(int i) { return random_below(200) ? -INFINITY : noise(i); }
static double some_nans(int i) { return random_below(50) ? noise(i) : NAN; }
static double late_nan(int i) { return i == 2000 ? NAN : (i % 2 ? INFINITY : -INFINITY); }
static double last_nan(int i) { return i == 3000 ? NAN : noise(i); }
static double extremes_at_intervals(int i) { return i % 61 ? noise(i) : (i % 2 ? 1 : -1) * (100 + i); }

TEST(the_ends_of_long_lines_of_floats_are_found) {
  enum { LENGTH = 3001 };
  static double (*const patterns[])(int) = {noise,     rising,   falling,  few_values,           mostly_masked,
                                            some_nans, late_nan, last_nan, extremes_at_intervals};
  FOR_EACH(pattern, patterns) {
    describe("pattern %d", (int)(pattern - patterns));
    Host x = host_zeros(MLX_FLOAT32, SHAPE(LENGTH));
    int largest = 0, smallest = 0;
    for (int i = 0; i < LENGTH; i++) {
      x.at[i] = (float)(*pattern)(i);
      if (isnan(creall(x.at[i])) && !isnan(creall(x.at[largest]))) largest = smallest = i;
      if (creall(x.at[i]) > creall(x.at[largest])) largest = i;
      if (creall(x.at[i]) < creall(x.at[smallest])) smallest = i;
    }
    mlx_array input = array_of(x);
    CHECK_EQUAL(item_of(OP(mlx_argmax, input, false)), largest);
    CHECK_EQUAL(item_of(OP(mlx_argmin, input, false)), smallest);
    Host order = stable_order(x);
    static const int places[] = {0, 150, LENGTH - 150, LENGTH - 1};
    FOR_EACH(kth, places) check_partition(input, order, *kth);
  }
}

static double constant(int i) { return 5; }
static double falling_in_steps(int i) { return -(i / 3); }
static double rising_then_falling(int i) { return -abs(i - 1500); }
static double nearly_rising(int i) { return random_below(300) ? i : random_below(3000); }
static double sawtooth(int i) { return i % 1000; }
static double bytes(int i) { return random_below(256); }
static double shorts(int i) { return random_below(65536) - 32768; }
static double signed_zeros(int i) { return noise(i) * random_below(2); }
static double one_common_value(int i) { return random_below(20) ? 7 : 100 * noise(i); }
static double powers_of_two(int i) { return ldexp(1, __builtin_ctz(i + 1) * 3 % 31); }
static double close_but_for_outliers(int i) { return i % 997 ? random_below(5000) : i % 2 ? 0x1p62 : -0x1p62; }
static double wide_noise(int i) { return noise(i) * 1e8; }

static double (*const orders[])(int) = {
    wide_noise, rising, falling, constant,     falling_in_steps, rising_then_falling, nearly_rising,         sawtooth,
    few_values, bytes,  shorts,  signed_zeros, one_common_value, powers_of_two,       close_but_for_outliers};

static Host patterned_line(mlx_dtype dtype, int length, double (*pattern)(int)) {
  Host x = host_zeros(dtype, SHAPE(length));
  for (int i = 0; i < length; i++) x.at[i] = round_to(dtype, pattern(i));
  return x;
}

TEST(lines_in_special_orders_are_sorted) {
  static const mlx_dtype wide[] = {MLX_FLOAT32, MLX_INT32, MLX_FLOAT64, MLX_INT64};
  FOR_EACH(dtype, wide)
    FOR_EACH(pattern, orders) {
      describe("pattern %d of %s", (int)(pattern - orders), dtypes[*dtype].name);
      check_line(patterned_line(*dtype, 200, *pattern), DENSE, 1);
      check_line(patterned_line(*dtype, 3001, *pattern), DENSE, 1);
    }
}

TEST(threads_share_one_long_line) {
  enum { LENGTH = 70001 };
  check_line(mixed_line(MLX_FLOAT32, LENGTH), DENSE, 3);
  check_line(mixed_line(MLX_FLOAT64, LENGTH), STRIDED, 3);
  static double (*const patterns[])(int) = {few_values, shorts, one_common_value, nearly_rising,
                                            close_but_for_outliers};
  FOR_EACH(pattern, patterns) {
    describe("pattern %d", (int)(pattern - patterns));
    check_line(patterned_line(MLX_INT64, LENGTH, *pattern), DENSE, 2);
  }
}

TEST(sorted_nans_keep_their_signs_and_payloads) {
  enum { LENGTH = 150 };
  Host bits = host_zeros(MLX_UINT32, SHAPE(LENGTH)), want = host_zeros(MLX_UINT32, SHAPE(LENGTH));
  for (int i = 0; i < LENGTH / 2; i++) {
    bits.at[2 * i] = want.at[LENGTH / 2 + i] = (i % 3 ? 0x7fc00100 : 0xffc00100) - (uint32_t)i;
    bits.at[2 * i + 1] = want.at[LENGTH / 2 - 1 - i] = 0x3f800000 - i;
  }
  mlx_array x = OP(mlx_view, array_of(bits), MLX_FLOAT32);
  FOR_EACH_ISA
    EXPECT_HOST(OP(mlx_view, OP(mlx_sort, x), MLX_UINT32), want, 0);
}

TEST(partitions_and_topk_work_along_an_axis) {
  mlx_array x = I32("[[5, 1, 9], [2, 8, 3], [7, 4, 6]]");
  EXPECT_I32(OP(mlx_partition_axis, x, 1, 0), "[[2, 1, 3], [5, 4, 6], [7, 8, 9]]");
  EXPECT(OP(mlx_argpartition_axis, x, -2, 1), MLX_UINT32, "[[1, 0, 2], [0, 2, 1], [1, 2, 0]]");
  EXPECT_I32(OP(mlx_topk_axis, x, 1, 0), "[[7, 8, 9]]");
  EXPECT_I32(OP(mlx_sort, OP(mlx_topk, x, 4)), "[6, 7, 8, 9]");
  EXPECT_SHAPE(OP(mlx_topk_axis, x, 0, 1), 3, 0);
  EXPECT_SAME(OP(mlx_topk_axis, x, 3, 1), x);
}

FORMULA(top_two, OP(mlx_topk_axis, x[0], 2, 1))

CHILD(write_sorted_top) {
  OK(mlx_export_function("sorted_top.mlxfn", closure(top_two), VECTOR(F32("[[0, 0, 0, 0]]")), false));
}

TEST(the_sample_of_sorted_top_still_opens) {
  EXPECT_F32(CALL(imported(TEST_DATA "sorted_top.mlxfn"), F32("[[3, 9, 1, 4]]")), "[[4, 9]]");
}

TEST(the_gradient_of_topk_goes_to_the_last_of_equal_elements) {
  EXPECT_F32(CALL(gradient(closure(top_two)), F32("[[5, 5, 9, 5, 1]]")), "[[0, 0, 1, 1, 0]]");
}

TEST(the_median_is_the_middle_or_the_mean_of_two) {
  mlx_array x = I32("[[5, 1, 9, 0], [2, 8, 3, 3], [7, 4, 6, 1]]");
  EXPECT_F32(OP(mlx_median_axes, x, INTS(0), false), "[5, 4, 6, 1]");
  EXPECT_F32(OP(mlx_median_axes, x, INTS(-1), true), "[[3], [3], [5]]");
  EXPECT_F32(OP(mlx_median_axes, x, INTS(1, 0), false), "3.5");
  EXPECT_F32(OP(mlx_median_axes, I32("3"), NO_INTS, false), "3");
  EXPECT_F32(OP(mlx_median_axes, F32("[[1, nan, 3], [1, inf, inf]]"), INTS(1), false), "[nan, inf]");
  EXPECT_F32(OP(mlx_median_axes, F32("[3e38, 3e38]"), INTS(0), false), "3e38");
  EXPECT(OP(mlx_median_axes, ARRAY(MLX_FLOAT16, "[61440, 40960]"), INTS(0), false), MLX_FLOAT16, "51200");
  EXPECT(OP(mlx_median_axes, C64("[1+2j, 0+3j]"), INTS(0), false), MLX_COMPLEX64, "0.5+2.5j");
}

static void check_search(Host line, Host values, bool right) {
  Host want = host_zeros(MLX_UINT32, values.shape);
  for (size_t i = 0; i < values.size; i++)
    for (size_t k = 0; k < line.size; k++) want.at[i] += compare_values(line.at[k], values.at[i]) < (int)right;
  mlx_array sorted = array_in_layout(host_of(OP(mlx_sort, array_of(line))), REVERSED);
  EXPECT_HOST(OP(mlx_searchsorted, sorted, array_in_layout(values, STRIDED), right ? "right" : "left"), want, 0);
}

TEST(searchsorted_counts_the_elements_before) {
  FOR_EACH_DTYPE(dtype)
    for (int right = 0; right < 2; right++) {
      describe("%s", dtypes[dtype].name);
      Host line = mixed_line(dtype, 37);
      check_search(line, line, right);
      check_search(line, mixed_line(dtype, dtype == MLX_FLOAT32 ? 2100 : 20), right);
    }
  EXPECT(OP(mlx_searchsorted, I32("[]"), I32("[[1], [2]]"), "right"), MLX_UINT32, "[[0], [0]]");
  EXPECT(OP(mlx_searchsorted, I32("[1, 2, 3]"), F32("2.5"), "left"), MLX_UINT32, "2");
}

TEST(bad_positions_and_axes_are_refused) {
  mlx_array result = {0}, x = F32("[[1, 2, 3]]");
  FAILS("partition|position 3|(1,3)", mlx_partition_axis(&result, x, 3, 1, test_stream));
  FAILS("argpartition|-4", mlx_argpartition(&result, x, -4, test_stream));
  FAILS("partition|axis", mlx_partition_axis(&result, F32("1"), 0, 0, test_stream));
  FAILS("topk|4 of 3", mlx_topk(&result, x, 4, test_stream));
  FAILS("topk|-1", mlx_topk_axis(&result, x, -1, 0, test_stream));
  FAILS("median|at least one axis", mlx_median_axes(&result, x, NO_INTS, false, test_stream));
  FAILS("median|7", mlx_median_axes(&result, x, INTS(7), false, test_stream));
  FAILS("median|no elements", mlx_median_axes(&result, F32("[]"), INTS(0), false, test_stream));
  FAILS("searchsorted|(1,3)", mlx_searchsorted(&result, x, x, "left", test_stream));
}

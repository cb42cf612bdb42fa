/* Arrays of more than 2^31 elements. Each test holds up to 4.3 GB. BRAZE_TEST_HEAVY=all adds those that need 9 GB. */
#include "sparse.h"
#include "support/functions.h"

#include <sys/mman.h>

/* The last 129 rows start beyond element 2^31. */
enum { ROWS = 32896, COLUMNS = 65537, LAST = ROWS - 1 };
static const int64_t SIZE = (int64_t)ROWS * COLUMNS;

static mlx_array count_to(int length, mlx_dtype dtype) {
  return OP(mlx_astype, OP(mlx_arange, 0, length, 1, MLX_INT32), dtype);
}

/* The low byte of row + column, unevaluated. */
static mlx_array table(void) {
  return ADD(OP(mlx_expand_dims, count_to(ROWS, MLX_UINT8), 1), count_to(COLUMNS, MLX_UINT8));
}

static uint8_t entry(int64_t row, int64_t column) { return (uint8_t)(row + column); }

static double item_at(mlx_array x, int row, int column) {
  return item_of(OP(mlx_slice, x, INTS(row, column), INTS(row + 1, column + 1), INTS(1, 1)));
}

/* Reads the memory itself, at a place in every row. */
static void expect_entries(mlx_array x, int64_t (*source_row)(int64_t row), int shift) {
  const uint8_t *data = mlx_array_data_uint8(x);
  int64_t wrong = 0;
  for (int64_t row = 0; data && row < ROWS; row++) {
    int64_t column = (LAST - row) * 7919 % COLUMNS;
    wrong += data[row * COLUMNS + COLUMNS - 1 - column] != entry(source_row(row) + shift, COLUMNS - 1 - column);
  }
  CHECK_EQUAL(wrong, 0);
}

static int64_t same(int64_t row) { return row; }
static int64_t mirrored(int64_t row) { return LAST - row; }

static void expect_and_drop(mlx_array x, int64_t (*source_row)(int64_t row), int shift) {
  expect_entries(x, source_row, shift);
  DROP(x);
}

TEST(element_ops_and_copies) {
  mlx_array x = evaluated(table());
  CHECK_EQUAL(mlx_array_size(x), SIZE);
  expect_entries(x, same, 0);
  expect_and_drop(plus(x, 3), same, 3);
  expect_and_drop(OP(mlx_slice, x, INTS(LAST, 0), INTS(-ROWS - 1, COLUMNS), INTS(-1, 1)), mirrored, 0);
  expect_and_drop(OP(mlx_concatenate_axis, vector_of(OPS(mlx_split_sections, x, INTS(LAST), 0)), 0), same, 0);
  expect_and_drop(OP(mlx_take_axis, x, SUB(scalar(MLX_INT32, LAST), count_to(ROWS, MLX_INT32)), 0), mirrored, 0);
  expect_and_drop(OWN(mlx_array_new_data(data_of(x), (int[]){ROWS, COLUMNS}, 2, MLX_UINT8)), same, 0);
}

TEST(indices_and_updates) {
  mlx_array x = evaluated(table()), last = I32("[-1]"), columns = I32("[5]");
  CHECK_EQUAL(item_at(x, LAST, COLUMNS - 2), entry(LAST, COLUMNS - 2));
  CHECK_EQUAL(item_of(OP(mlx_gather, x, VECTOR(last, columns), INTS(0, 1), INTS(1, 1))), entry(LAST, 5));
  CHECK_EQUAL(item_of(OP(mlx_slice_dynamic, x, I32("[32895, 9]"), INTS(0, 1), INTS(1, 1))), entry(LAST, 9));
  mlx_array added = OP(mlx_scatter_add, x, VECTOR(last, columns), ARRAY(MLX_UINT8, "[[[2]]]"), INTS(0, 1));
  mlx_array set = OP(mlx_slice_update, added, ARRAY(MLX_UINT8, "77"), INTS(LAST, 6), INTS(ROWS, 7), INTS(1, 1));
  DROP(added);
  const uint8_t *data = mlx_array_data_uint8(set), want[] = {entry(LAST, 4), entry(LAST, 7), 77, entry(LAST, 7)};
  CHECK(data && memcmp(data + SIZE - COLUMNS + 4, want, sizeof want) == 0);
}

TEST(reductions) {
  mlx_array x = evaluated(table()), wide = OP(mlx_astype, x, MLX_UINT64);
  /* A row is 256 whole cycles, and its first entry again. */
  int64_t cycles = 256 * (255 * 256 / 2), total = 0;
  for (int row = 0; row < ROWS; row++) total += cycles + entry(row, 0);
  mlx_array sum = SUM(wide);
  DROP(wide);
  CHECK_EQUAL(item_of(sum), total);
  CHECK_EQUAL(item_at(OP(mlx_sum_axis, x, 1, true), LAST, 0), cycles + entry(LAST, 0));
  CHECK_EQUAL(item_at(OP(mlx_sum_axis, x, 0, true), 0, 0), ROWS / 256 * (255 * 256 / 2) + 127 * 128 / 2);
  CHECK_EQUAL(item_of(OP(mlx_mean, OP(mlx_ones, INTS(ROWS, COLUMNS), MLX_FLOAT64), false)), 1);
}

TEST(random_bits) {
  mlx_array bytes = evaluated(OP(mlx_random_bits, INTS(ROWS, COLUMNS), 1, NO_ARRAY));
  CHECK_RANGE(item_of(OP(mlx_mean, OP(mlx_slice, bytes, INTS(LAST, 0), INTS(ROWS, COLUMNS), INTS(1, 1)), false)), 126,
              129);
}

/* Zeros, but for a last row that starts 1, 5, -2. */
static mlx_array marked_floats(void) {
  void *data;
  mlx_array x = sparse_array(MLX_FLOAT32, SHAPE(ROWS, COLUMNS), &data);
  memcpy((float *)data + SIZE - COLUMNS, (float[]){1, 5, -2}, 3 * sizeof(float));
  madvise(data, SIZE * sizeof(float), MADV_HUGEPAGE); /* Reading then takes far fewer faults. */
  return x;
}

TEST(searches_and_products) {
  mlx_array x = marked_floats();
  CHECK_EQUAL(item_at(OP(mlx_argmax_axis, x, 1, true), LAST, 0), 1);
  CHECK_EQUAL(item_at(OP(mlx_matmul, x, OP(mlx_expand_dims, count_to(COLUMNS, MLX_FLOAT32), 1)), LAST, 0), 1);
  CHECK_EQUAL(item_at(OP(mlx_matmul, OP(mlx_expand_dims, count_to(ROWS, MLX_FLOAT32), 0), x), 0, 1), 5 * LAST);
}

static void expect_last_row_to_start(mlx_array x, float first, float second) {
  const float *data = mlx_array_data_float32(x);
  CHECK(data && data[SIZE - COLUMNS] == first && data[SIZE - COLUMNS + 1] == second);
  DROP(x);
}

/* These give 32 bits for each element at the least. */
static void scans_sorts_and_wide_products(void) {
  mlx_array x = marked_floats(), left = OP(mlx_slice, x, INTS(0, 0), INTS(ROWS, 3), INTS(1, 1));
  expect_last_row_to_start(OP(mlx_cumsum_axis, x, 1, false, true, NO_DTYPE), 1, 6);
  expect_last_row_to_start(OP(mlx_sort_axis, x, 1), -2, 0);
  expect_last_row_to_start(OP(mlx_matmul, left, OP(mlx_ones, INTS(3, COLUMNS), MLX_FLOAT32)), 4, 4);
}

__attribute__((constructor)) static void add_the_heaviest(void) {
  const char *setting = getenv("BRAZE_TEST_HEAVY");
  if (setting && strcmp(setting, "all") == 0)
    add_entry(__FILE__, "scans_sorts_and_wide_products", scans_sorts_and_wide_products, ON_ANY_DEVICE);
}

/* The words are never stored. The last row's are numbered beyond 2^32. */
TEST(a_draw_of_more_than_32_bits_of_words_is_even) {
  enum { SIDE = 1 << 16, SPREAD = 128 /* The standard deviation of a row's count. */ };
  mlx_array words = OP(mlx_random_bits, INTS(SIDE + 1, SIDE), 4, GET(mlx_array, mlx_random_key, 1));
  mlx_array top = OP(mlx_right_shift, words, scalar(MLX_UINT32, 31));
  mlx_array counts = OP(mlx_sum_axis, top, 1, false), lowest = OP(mlx_min, counts, false);
  mlx_array highest = OP(mlx_max, counts, false);
  CHECK_RANGE(item_of(lowest), SIDE / 2 - 6 * SPREAD, SIDE / 2 - 3 * SPREAD);
  CHECK_RANGE(item_of(highest), SIDE / 2 + 3 * SPREAD, SIDE / 2 + 6 * SPREAD);
}

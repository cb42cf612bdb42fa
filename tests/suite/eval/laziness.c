/* Laziness does not show: no op is done again and again, none sees a later write, and small arrays keep no large ones.
 */
#include "braze/host.h"
#include "support/functions.h"

enum { ROWS = 64, COLUMNS = 1024, ROW_BYTES = 4 * COLUMNS, MATRIX_BYTES = ROWS * ROW_BYTES };

static mlx_array matrix(void) { return counting(MLX_FLOAT32, SHAPE(ROWS, COLUMNS)); }
static mlx_array rows_of(mlx_array x, int first, int end) {
  return OP(mlx_slice, x, INTS(first, 0), INTS(end, COLUMNS), INTS(1, 1));
}

/* ---- Repeated work ---- */

FORMULA(decay, plus(OP(mlx_tanh, times(x[0], 0.5)), 1))

TEST(a_loop_that_reads_only_a_summary_of_its_state_does_not_redo_its_steps) {
  mlx_closure ways[] = {closure(decay), compiled(closure(decay))};
  FOR_EACH(step, ways) {
    mlx_array x = F32("[0, 1, 2]");
    for (int i = 0; i < 300; i++) {
      size_t mark = pool_mark();
      OK(mlx_array_set(&x, CALL(*step, x)));
      pool_release(mark);
      CHECK_RANGE(COST(SUM(x)).launches, 1, 2);
      pool_release(mark);
    }
  }
}

/* ---- Memory ---- */

FORMULA(first_row, rows_of(x[0], 0, 1))
FORMULA(first_column, OP(mlx_slice, x[0], INTS(0, 0), INTS(ROWS, 1), INTS(1, 1)))
FORMULA(row_of_a_result, rows_of(OP(mlx_cumsum_axis, x[0], 0, false, true, NO_DTYPE), 0, 1))
FORMULA(flat_row_of_a_half, OP(mlx_reshape, rows_of(rows_of(x[0], 0, ROWS / 2), 0, 1), INTS(-1)))
FORMULA(contiguous_half, OP(mlx_contiguous, rows_of(x[0], 0, ROWS / 2), false))
FORMULA(contiguous_of_a_stored_half, OP(mlx_contiguous, evaluated(rows_of(x[0], 0, ROWS / 2)), false))
FORMULA(copied_half, OP(braze_array_copy, rows_of(x[0], 0, ROWS / 2)))

static mlx_array halved_again_and_again(const mlx_array *x) {
  mlx_array part = x[0];
  for (int rows = ROWS / 2; rows > 0; rows /= 2) part = evaluated(rows_of(part, 0, rows));
  return part;
}

FORMULA(repeated_row, OP(mlx_broadcast_to, first_row(x), INTS(ROWS, COLUMNS)))
FORMULA(repeated_column, OP(mlx_broadcast_to, first_column(x), INTS(3, ROWS, COLUMNS)))

static const struct {
  const char *name;
  Formula formula;
  bool compiles;
  double most_kept; /* As a multiple of the result's own size. */
} parts[] = {{"row", first_row, true, 1},
             {"column", first_column, true, 1},
             {"repeated row", repeated_row, true, 1.0 / ROWS},
             {"repeated column", repeated_column, true, 1.0 / COLUMNS},
             {"row of a result", row_of_a_result, true, 1},
             {"view of a view", flat_row_of_a_half, true, 1},
             {"contiguous", contiguous_half, true, 1},
             {"contiguous of a view", contiguous_of_a_stored_half, false, 1},
             {"copy", copied_half, false, 1},
             {"halves", halved_again_and_again, false, 8}};

TEST(a_part_of_an_array_does_not_keep_the_whole) {
  FOR_EACH(part, parts)
    for (int compiles = 0; compiles <= part->compiles; compiles++) {
      describe("%s%s", part->name, compiles ? ", compiled" : "");
      mlx_array kept = F32("0");
      size_t before = active_memory(), mark = pool_mark();
      mlx_closure f = compiles ? compiled(closure(part->formula)) : closure(part->formula);
      OK(mlx_array_set(&kept, evaluated(CALL(f, matrix()))));
      pool_release(mark);
      CHECK_RANGE(active_memory() - before, 0, part->most_kept * (double)mlx_array_nbytes(kept));
      EXPECT_SAME(kept, part->formula(ARRAYS(matrix()).at));
    }
}

TEST(overlapping_windows_take_no_more_than_the_array_again) {
  mlx_array x = matrix();
  size_t before = active_memory();
  for (int first = 0; first + 4 <= ROWS; first++) evaluated(rows_of(x, first, first + 4));
  CHECK_RANGE(active_memory() - before, 0, MATRIX_BYTES);
}

TEST(copies_that_have_been_freed_do_not_stop_later_ones) {
  size_t before = active_memory();
  mlx_array x = matrix();
  for (int i = 0; i < 2 * ROWS; i++) DROP(evaluated(first_row(&x)));
  evaluated(first_row(&x));
  DROP(x);
  CHECK_RANGE(active_memory() - before, 0, ROW_BYTES);
}

TEST(a_lazy_sum_does_not_keep_all_its_terms) {
  mlx_array total = F32("0");
  size_t before = active_memory(), mark = pool_mark();
  for (int i = 0; i < 20; i++) OK(mlx_add(&total, total, matrix(), test_stream));
  evaluated(SUM(total));
  pool_release(mark);
  CHECK_RANGE(active_memory() - before, 0, 2 * MATRIX_BYTES);
}

static Arrays two_small_and_a_large(Arrays x, void *unused) {
  return ARRAYS(SUM(x.at[0]), OP(mlx_max, x.at[0], false), plus(x.at[0], 1));
}

TEST(a_lazy_result_does_not_keep_its_dropped_siblings) {
  mlx_closure f = compiled(closure_with(two_small_and_a_large, NULL));
  mlx_array x = matrix();
  for (int drops_first = 0; drops_first < 2; drops_first++) {
    size_t before = active_memory();
    Arrays results = apply(f, ARRAYS(x));
    if (drops_first) DROP(results.at[2]);
    evaluated(results.at[0]);
    if (!drops_first) DROP(results.at[2]);
    CHECK_RANGE(active_memory() - before, 0, ROW_BYTES);
    CHECK_EQUAL(item_of(results.at[1]), ROWS * COLUMNS - 1);
  }
}

/* ---- Loans ---- */

static float *borrow(mlx_array x) {
  const void *data = NULL;
  OK(braze_array_begin_loan(x) || braze_array_layout(&data, (int64_t[2]){0}, x));
  return (float *)data;
}

TEST(a_write_on_loan_reaches_no_array_that_an_eval_has_used) {
  for (int lends_first = 0; lends_first < 2; lends_first++)
    for (int through_view = 0; through_view < 2; through_view++) {
      describe("%s, %s", lends_first ? "lent first" : "lent after", through_view ? "a view" : "the array");
      mlx_array x = matrix(), lent = through_view ? first_row(&x) : x;
      float *memory = lends_first ? borrow(lent) : NULL;
      mlx_array direct = plus(x, 2), indirect = times(plus(OP(mlx_transpose, x), 1), 3);
      evaluated(ADD(SUM(direct), SUM(indirect)));
      (lends_first ? memory : borrow(lent))[0] = -50;
      CHECK_EQUAL(item_of(OP(mlx_min, direct, false)), 2);
      CHECK_EQUAL(item_of(OP(mlx_min, indirect, false)), 3);
      CHECK_EQUAL(item_of(OP(mlx_min, x, false)), -50);
      OK(braze_array_end_loan(lent));
    }
}

TEST(a_write_on_loan_does_not_overtake_an_asynchronous_eval) {
  for (int lends_first = 0; lends_first < 2; lends_first++) {
    mlx_array x = matrix(), row = first_row(&x), square = counting(MLX_FLOAT32, SHAPE(200, 200));
    float *memory = lends_first ? borrow(row) : NULL;
    mlx_array least = OP(mlx_min, x, false);
    OK(mlx_async_eval(VECTOR(OP(mlx_matmul, square, square))) || mlx_async_eval(VECTOR(least)));
    (lends_first ? memory : borrow(row))[0] = -50;
    CHECK_EQUAL(item_of(least), 0);
    OK(braze_array_end_loan(row));
  }
}

static bool is_lent_in_place(mlx_array x) {
  return mlx_array_data_float32(GET(mlx_array, braze_array_unshared, x, 1)) == mlx_array_data_float32(x);
}

TEST(an_array_is_lent_in_place_unless_something_else_would_see_a_write) {
  mlx_array viewed = matrix(), read = matrix(), aliased = matrix(), captured = matrix();
  CHECK(is_lent_in_place(viewed));
  evaluated(OP(mlx_transpose, viewed));
  CHECK(!is_lent_in_place(viewed));
  plus(read, 1);
  CHECK(!is_lent_in_place(read));
  GET(mlx_array, mlx_array_set, aliased);
  CHECK(!is_lent_in_place(aliased));
  CALL(compiled(closure_with(add_captured, &captured)), F32("1"));
  CHECK(!is_lent_in_place(OP(mlx_reshape, captured, INTS(-1))));
}

static bool is_on_loan(mlx_array x) {
  bool found = false;
  OK(braze_array_is_on_loan(&found, x));
  return found;
}

TEST(a_write_on_loan_reaches_new_views_and_no_new_op) {
  mlx_array x = matrix();
  float *memory = borrow(x);
  mlx_array view = OP(mlx_transpose, x), packed = OP(mlx_reshape, view, INTS(-1));
  mlx_array direct = plus(x, 1), indirect = plus(view, 2), least = OP(mlx_min, x, false);
  memory[0] = -50;
  CHECK(is_on_loan(view) && !is_on_loan(packed));
  CHECK_EQUAL(item_of(OP(mlx_min, direct, false)), 1);
  CHECK_EQUAL(item_of(OP(mlx_min, indirect, false)), 2);
  CHECK_EQUAL(item_of(OP(mlx_min, packed, false)), 0);
  CHECK_EQUAL(item_of(least), 0);
  CHECK_EQUAL(item_of(OP(mlx_min, plus(view, 1), false)), -49);
  OK(braze_array_end_loan(x));
}

TEST(views_on_loan_keep_only_their_pages_once_their_array_is_dropped) {
  size_t before = active_memory();
  mlx_array x = matrix();
  float *memory = borrow(x);
  mlx_array row = first_row(&x);
  OK(braze_array_begin_loan(row) || braze_array_end_loan(x));
  GET(mlx_vector_array, braze_compact_views, VECTOR(row));
  CHECK(active_memory() - before >= MATRIX_BYTES);
  DROP(x);
  mlx_array same = first(arrays_in(GET(mlx_vector_array, braze_compact_views, VECTOR(row))));
  CHECK_RANGE(active_memory() - before, ROW_BYTES, MATRIX_BYTES / 2);
  memory[0] = -50;
  CHECK_EQUAL(item_of(OP(mlx_min, same, false)), -50);
  CHECK_EQUAL(item_of(OP(mlx_max, same, false)), COLUMNS - 1);
  OK(braze_array_end_loan(row));
}

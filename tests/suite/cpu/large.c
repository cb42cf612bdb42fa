/* The methods that only large arrays reach. Values are small whole numbers, so every order of adding is exact. */
#include "support/functions.h"

static const int thread_counts[] = {1, 2, 5};
static const mlx_dtype every_width[] = {MLX_INT8, MLX_FLOAT16, MLX_FLOAT32, MLX_FLOAT64};

static Host whole_numbers(mlx_dtype dtype, Shape shape) {
  Host host = host_zeros(dtype, shape);
  for (size_t i = 0; i < host.size; i++) host.at[i] = random_below(15) - 7;
  return host;
}

static Number element_for(Host x, Shape shape, size_t i) { return x.at[offset_of(x.shape, position_of(shape, i))]; }

static Host combined(Host a, Host b, Number (*combine)(Number, Number)) {
  Host result = host_zeros(a.dtype, a.shape);
  for (size_t i = 0; i < a.size; i++) result.at[i] = combine(a.at[i], element_for(b, a.shape, i));
  return result;
}

/* Over the axes on which `to` has an extent of 1. */
static Host reduced(Host x, Shape to, Number (*combine)(Number, Number), Number start) {
  Host result = host_zeros(x.dtype, to);
  for (size_t i = 0; i < result.size; i++) result.at[i] = start;
  for (size_t i = 0; i < x.size; i++) {
    Number *total = &result.at[offset_of(to, position_of(x.shape, i))];
    *total = combine(*total, x.at[i]);
  }
  return result;
}

static mlx_array reduce(__typeof__(mlx_sum_axes) *op, mlx_array x, Shape to) {
  Shape axes = {0};
  for (int axis = 0; axis < to.rank; axis++)
    if (to.dim[axis] == 1) axes.dim[axes.rank++] = axis;
  return OP(op, x, DIMS(axes), true);
}

/* ---- Reductions ---- */

static void check_reduction(mlx_dtype dtype, Shape from, Shape to) {
  size_t mark = pool_mark();
  Host x = whole_numbers(dtype, from), sums = reduced(x, to, add, 0), least = reduced(x, to, smaller, 99);
  FOR_EACH_LAYOUT(layout) {
    describe("%s %s to %s in layout %d", dtypes[dtype].name, shape_text(from), shape_text(to), layout);
    mlx_array array = array_in_layout(x, layout);
    FOR_EACH_ISA {
      EXPECT_HOST(reduce(mlx_sum_axes, array, to), sums, 0);
      EXPECT_HOST(reduce(mlx_min_axes, array, to), least, 0);
    }
  }
  pool_release(mark);
}

TEST(a_transposed_array_is_reduced_over_any_axes) {
  for (int axes = 1; axes < 8; axes++)
    check_reduction(MLX_FLOAT32, SHAPE(9, 1, 17, 13), SHAPE(axes & 1 ? 1 : 9, 1, axes & 2 ? 1 : 17, axes & 4 ? 1 : 13));
}

TEST(long_narrow_columns_are_reduced_to_their_last_row) {
  const int sizes[][2] = {{257, 2}, {4096, 2}, {7001, 3}, {300, 8}, {1025, 31}, {513, 32}};
  const mlx_dtype kinds[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_INT32};
  for (size_t i = 0; i < COUNT(sizes); i++)
    check_reduction(kinds[i % COUNT(kinds)], SHAPE(sizes[i][0], sizes[i][1]), SHAPE(1, sizes[i][1]));
  check_reduction(MLX_INT64, SHAPE(20, 19, 2, 3), SHAPE(1, 1, 2, 3));
}

TEST(columns_are_reduced_in_the_kernel_that_reads_their_results) {
  const Shape shapes[] = {SHAPE(301, 7, 9), SHAPE(40, 32, 16), SHAPE(2000, 3, 2)};
  FOR_EACH(shape, shapes) {
    describe("%s", shape_text(*shape));
    Shape to = SHAPE(shape->dim[0], 1, shape->dim[2]);
    Host x = whole_numbers(MLX_FLOAT32, *shape), raised = combined(x, reduced(x, to, larger, -99), add);
    Host want = combined(raised, reduced(raised, to, add, 0), multiply);
    mlx_array array = array_of(x);
    FOR_EACH_ISA {
      mlx_array middle = ADD(array, reduce(mlx_max_axes, array, to));
      mlx_array got = MUL(middle, reduce(mlx_sum_axes, middle, to));
      start_counting();
      EXPECT_HOST(got, want, 0);
      CHECK_EQUAL(counted().launches, 1);
    }
  }
}

/* As in the gradient of a layer norm. */
CPU_TEST(long_columns_are_summed_in_the_kernel_that_computes_their_rows) {
  const Shape shapes[] = {SHAPE(1024, 48), SHAPE(1301, 33), SHAPE(9, 130, 200)};
  FOR_EACH(shape, shapes) {
    Shape rows = *shape, columns = *shape;
    rows.dim[rows.rank - 1] = columns.dim[0] = columns.dim[rows.rank - 2] = 1;
    Host x = whole_numbers(MLX_FLOAT32, *shape), raised = combined(x, reduced(x, rows, add, 0), add);
    mlx_array array = array_of(x);
    FOR_EACH_ISA
      FOR_EACH(threads, thread_counts) {
        describe("%s on %d threads", shape_text(*shape), *threads);
        OK(braze_set_threads(*threads));
        mlx_array middle = ADD(array, reduce(mlx_sum_axes, array, rows)), sums = reduce(mlx_sum_axes, middle, columns);
        start_counting();
        OK(mlx_eval(VECTOR(middle, sums)));
        CHECK_EQUAL(counted().launches, 2); /* The second adds the segments. */
        EXPECT_HOST(middle, raised, 0);
        EXPECT_HOST(sums, reduced(raised, columns, add, 0), 0);
      }
  }
}

TEST(rounded_sums_do_not_depend_on_the_threads) {
  const Shape cases[][2] = {{SHAPE(50001, 3), SHAPE(1, 3)},
                            {SHAPE(50, 60, 70), SHAPE(50, 1, 70)},
                            {SHAPE(3001, 5, 7), SHAPE(1, 5, 1)},
                            {SHAPE(40, 5001), SHAPE(1, 5001)}};
  FOR_EACH(pair, cases) {
    mlx_array dense = random_array(MLX_FLOAT32, (*pair)[0], -1, 1);
    mlx_array views[] = {dense, OP(mlx_transpose, evaluated(OP(mlx_contiguous, OP(mlx_transpose, dense), false)))};
    FOR_EACH(x, views) {
      mlx_array first = NO_ARRAY;
      FOR_EACH(threads, thread_counts) {
        describe("%s on %d threads", shape_text((*pair)[0]), *threads);
        OK(braze_set_threads(*threads));
        mlx_array sums = evaluated(reduce(mlx_sum_axes, OP(mlx_sin, *x), (*pair)[1]));
        if (first.ctx) EXPECT_SAME(sums, first);
        first = sums;
      }
    }
  }
}

TEST(ten_thousand_bfloat16_ones_sum_to_the_nearest_value) {
  mlx_array ones = array_of(host_of(OP(mlx_ones, INTS(10000, 2), MLX_BFLOAT16)));
  FOR_EACH_ISA {
    EXPECT(SUM(OP(mlx_ones, INTS(10000), MLX_BFLOAT16)), MLX_BFLOAT16, "9984");
    EXPECT(OP(mlx_sum_axis, ones, 0, false), MLX_BFLOAT16, "[9984, 9984]");
    EXPECT(OP(mlx_take_axis, OP(mlx_cumsum_axis, ones, 0, false, true, NO_DTYPE), I32("-1"), 0), MLX_BFLOAT16,
           "[9984, 9984]");
  }
}

/* ---- Element ops and copies ---- */

static void check_sum_of_two(mlx_dtype dtype, Shape shape, Shape other) {
  size_t mark = pool_mark();
  describe("%s %s and %s", dtypes[dtype].name, shape_text(shape), shape_text(other));
  Host a = whole_numbers(dtype, shape), b = whole_numbers(dtype, other), want = combined(a, b, add);
  mlx_array x = array_of(a), y = array_of(b);
  FOR_EACH_ISA
    EXPECT_HOST(ADD(x, y), want, 0);
  pool_release(mark);
}

TEST(a_short_row_is_repeated_along_many) {
  FOR_EACH(dtype, every_width) {
    check_sum_of_two(*dtype, SHAPE(6001, 3), SHAPE(3));
    check_sum_of_two(*dtype, SHAPE(10, 7, 15), SHAPE(15));
  }
}

TEST(many_small_planes_end_in_every_length_of_tail) {
  FOR_EACH(dtype, every_width)
    for (int columns = 2; columns <= 9; columns++)
      check_sum_of_two(*dtype, SHAPE(41, 3, columns), SHAPE(41, 1, columns));
  check_sum_of_two(MLX_FLOAT32, SHAPE(2, 701, 5, 3), SHAPE(701, 1, 3));
}

TEST(transposes_cross_the_edges_of_their_tiles) {
  const Shape shapes[] = {SHAPE(4, 5), SHAPE(35, 18), SHAPE(128, 256), SHAPE(1031, 37), SHAPE(21, 3, 302)};
  OK(braze_set_threads(3));
  FOR_EACH(shape, shapes)
    for (size_t i = 0; i < (size_of(*shape) < 1000 ? COUNT(every_width) : 1); i++) {
      size_t mark = pool_mark();
      mlx_dtype dtype = every_width[(i + 2) % COUNT(every_width)];
      describe("%s %s", dtypes[dtype].name, shape_text(*shape));
      Host x = whole_numbers(dtype, *shape);
      mlx_array turned = array_in_layout(x, TRANSPOSED);
      EXPECT_HOST(ADD(turned, array_of(x)), combined(x, x, add), 0);
      EXPECT_HOST(OP(mlx_contiguous, turned, false), x, 0);
      pool_release(mark);
    }
}

/* More than there are registers for their addresses, around a call that changes those registers. */
TEST(a_loop_follows_many_operands_from_row_to_row) {
  FOR_EACH_ISA {
    Host want = whole_numbers(MLX_INT32, SHAPE(5, 43));
    mlx_array got = array_of(want);
    for (int i = 0; i < 9; i++) {
      Host term = whole_numbers(MLX_INT32, i % 3 ? SHAPE(5, 43) : i % 2 ? SHAPE(43) : SHAPE(5, 1));
      want = combined(want, term, add);
      got = ADD(got, OP(mlx_floor_divide, times(array_of(term), 3), I32("3")));
    }
    EXPECT_HOST(got, want, 0);
  }
}

/* ---- Results written over what they read ---- */

enum { SIDE = 131 };

static mlx_array top_of(mlx_array x) { return OP(mlx_max_axis, x, -1, true); }
static mlx_array down(mlx_array x) { return OP(mlx_cumsum_axis, x, 0, false, true, NO_DTYPE); }

FORMULA(doubled, ADD(x[0], x[0]))
FORMULA(plus_own_maximum, ADD(x[0], top_of(x[0])))
FORMULA(plus_own_transpose, ADD(x[0], OP(mlx_transpose, x[0])))
FORMULA(plus_own_first_row, ADD(x[0], OP(mlx_slice, x[0], INTS(0, 0), INTS(1, SIDE), INTS(1, 1))))
FORMULA(plus_own_reverse, ADD(x[0], OP(mlx_slice, x[0], INTS(SIDE - 1, 0), INTS(-SIDE - 1, SIDE), INTS(-1, 1))))
FORMULA(read_after_a_store, ADD(top_of(down(doubled(x))), x[0]))
FORMULA(over_a_temporary, down(plus_own_maximum((mlx_array[]){down(x[0])})))

/* The handles that the formula makes are gone before the eval, and so is the input's, unless it is held. */
static mlx_array evaluate_on(Formula formula, Host input, bool is_held, bool compiles) {
  mlx_array x = array_of(input), y = CALL(compiles ? compiled(closure(formula)) : closure(formula), x);
  if (!is_held) DROP(x);
  start_counting();
  evaluated(y);
  if (is_held) EXPECT_HOST(x, input, 0);
  return y;
}

TEST(a_result_takes_over_only_an_input_that_nothing_else_reads) {
  const struct {
    Formula formula;
    bool in_place;
  } cases[] = {
      {doubled, true},           {plus_own_maximum, true},    {plus_own_transpose, false}, {plus_own_first_row, false},
      {plus_own_reverse, false}, {read_after_a_store, false}, {over_a_temporary, false}};
  Host input = whole_numbers(MLX_FLOAT32, SHAPE(SIDE, SIDE));
  FOR_EACH(row, cases) {
    size_t mark = pool_mark();
    mlx_array want = evaluate_on(row->formula, input, true, false);
    FOR_EACH_ISA
      for (int compiles = 0; compiles < 2; compiles++) {
        describe("case %d, compiled %d", (int)(row - cases), compiles);
        mlx_array got = evaluate_on(row->formula, input, false, compiles);
        if (row->in_place) CHECK_RANGE(counted().bytes_allocated, 0, mlx_array_nbytes(got) / 2);
        EXPECT_SAME(got, want);
      }
    pool_release(mark);
  }
}

TEST(a_temporary_takes_over_the_one_that_it_reads) {
  Host x = whole_numbers(MLX_FLOAT32, SHAPE(SIDE, SIDE));
  mlx_array sums = evaluated(down(array_of(x))), want = down(evaluated(plus_own_maximum(&sums)));
  mlx_array got = evaluate_on(over_a_temporary, x, true, false);
  CHECK_RANGE(counted().bytes_allocated, 0, 2.5 * mlx_array_nbytes(got));
  EXPECT_SAME(got, want);
}

/* ---- Routines ---- */

TEST(threads_share_a_scatter_and_keep_its_order) {
  enum { ROWS = 37, WIDTH = 83, UPDATES = 1100 };
  Host places = host_random(MLX_INT32, SHAPE(UPDATES), 0, ROWS), start = whole_numbers(MLX_FLOAT32, SHAPE(ROWS, WIDTH));
  Host updates = whole_numbers(MLX_FLOAT32, SHAPE(UPDATES, 1, WIDTH));
  Host sums = combined(start, start, replace), latest = combined(start, start, replace);
  for (size_t i = 0; i < updates.size; i++) {
    size_t at = (size_t)creall(places.at[i / WIDTH]) * WIDTH + i % WIDTH;
    sums.at[at] += latest.at[at] = updates.at[i];
  }
  mlx_array x = array_of(start), indices = array_of(places), rows = array_of(updates);
  FOR_EACH(threads, thread_counts) {
    OK(braze_set_threads(*threads));
    EXPECT_HOST(OP(mlx_scatter_add_single, x, indices, rows, 0), sums, 0);
    EXPECT_HOST(OP(mlx_scatter_single, x, indices, rows, 0), latest, 0);
  }
}

TEST(many_updates_to_a_small_array_combine_alike_on_any_threads) {
  enum { ROWS = 50, UPDATES = 70001 };
  const mlx_dtype types[] = {MLX_INT32, MLX_UINT64, MLX_FLOAT32, MLX_FLOAT64};
  Host places = host_random(MLX_INT32, SHAPE(UPDATES), 1, ROWS); /* The first row is left alone. */
  FOR_EACH(dtype, types)
    for (int width = 1; width <= 3; width += 2) {
      size_t mark = pool_mark();
      describe("dtype %d, %d wide", *dtype, width);
      Host start = host_random(*dtype, SHAPE(ROWS, width), 0, 9),
           updates = host_random(MLX_UINT16, SHAPE(UPDATES, 1, width), 0, 3000);
      updates.dtype = *dtype;
      for (size_t i = 0; i < start.size; i++) start.at[i] = i == 0 ? -0.0 : floorl(creall(start.at[i]));
      Host sums = combined(start, start, replace), peaks = combined(start, start, replace);
      for (size_t i = 0; i < updates.size; i++) {
        size_t at = (size_t)creall(places.at[i / width]) * width + i % width;
        sums.at[at] += updates.at[i];
        peaks.at[at] = fmaxl(creall(peaks.at[at]), creall(updates.at[i]));
      }
      mlx_array x = array_of(start), indices = array_of(places), rows = array_of(updates);
      FOR_EACH(threads, thread_counts) {
        OK(braze_set_threads(*threads));
        EXPECT_SAME(OP(mlx_scatter_add_single, x, indices, rows, 0), array_of(sums));
        EXPECT_SAME(OP(mlx_scatter_max_single, x, indices, rows, 0), array_of(peaks));
      }
      pool_release(mark);
    }
}

CPU_TEST(a_long_scatter_rounds_alike_and_names_its_first_bad_index_on_any_threads) {
  enum { UPDATES = 300000 };
  Host places = host_random(MLX_INT64, SHAPE(UPDATES), -20, 20);
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(20), -1, 1), good = array_of(places);
  mlx_array updates = random_array(MLX_FLOAT32, SHAPE(UPDATES, 1), -1, 1);
  mlx_array first = evaluated(OP(mlx_scatter_add_single, x, good, updates, 0));
  places.at[200000] = -21;
  places.at[290000] = 77;
  FOR_EACH(threads, thread_counts) {
    OK(braze_set_threads(*threads));
    EXPECT_SAME(OP(mlx_scatter_add_single, x, good, updates, 0), first);
    FAILS("index -21", mlx_array_eval(OP(mlx_scatter_add_single, x, array_of(places), updates, 0)));
    FAILS("index -21", mlx_array_eval(OP(mlx_take, x, array_of(places))));
  }
}

TEST(a_product_of_depth_one_fuses_with_its_reader) {
  Host a = whole_numbers(MLX_FLOAT32, SHAPE(3, 1, 37, 1)), b = whole_numbers(MLX_FLOAT32, SHAPE(2, 1, 19));
  Host want = combined(combined(host_zeros(MLX_FLOAT32, SHAPE(3, 2, 37, 19)), a, add), b, multiply);
  mlx_array got = OP(mlx_maximum, OP(mlx_matmul, array_of(a), array_of(b)), F32("-99"));
  start_counting();
  EXPECT_HOST(got, want, 0);
  CHECK_EQUAL(counted().launches, 1);
}

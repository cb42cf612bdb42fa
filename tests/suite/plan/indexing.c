/* Gathers, scatters, concatenations, counters, random bits and row scans run in the loops around them. */
#include "support/control.h"

enum { SPARE_BYTES = 256 << 10 }; /* For one thread's workspace. It is less than any array here that might be stored. */

/* Checks that the formula is one step, with the bits of separate steps, and stores little but its result. */
static void check_fused(Formula formula, Arrays inputs) {
  mlx_array expected = unfused(formula, inputs);
  FOR_EACH_ISA {
    mlx_array result = first(apply(closure(formula), inputs));
    OK(braze_set_threads(1));
    braze_counters cost = COST(result);
    CHECK_EQUAL(cost.launches, 1);
    CHECK_RANGE(cost.bytes_allocated, 0, mlx_array_nbytes(result) + SPARE_BYTES);
    EXPECT_SAME(result, expected);
    OK(braze_set_threads(3));
    EXPECT_SAME(first(apply(closure(formula), inputs)), expected);
  }
}

typedef struct {
  const char *name;
  Formula formula;
} Case;

enum { ROWS = 601, COLUMNS = 599 };
/* Two matrices, a matrix of indices for either axis, a vector of such indices, and a key. */
enum { X, Y, PLACES, PICKS, KEY };

static void check_all_fused(const Case *cases, size_t count) {
  static const mlx_dtype floats[] = {MLX_FLOAT32, MLX_BFLOAT16};
  Shape shape = SHAPE(ROWS, COLUMNS);
  FOR_EACH(dtype, floats) {
    Arrays inputs = ARRAYS(random_array(*dtype, shape, -1, 1), random_array(*dtype, shape, -1, 1),
                           random_array(MLX_INT32, shape, -COLUMNS, COLUMNS),
                           random_array(MLX_UINT32, SHAPE(ROWS), 0, COLUMNS), GET(mlx_array, mlx_random_key, 5));
    OK(mlx_eval(vector_of(inputs)));
    for (const Case *c = cases; c < cases + count; c++) {
      describe("%s of %s", c->name, dtypes[*dtype].name);
      size_t mark = pool_mark();
      check_fused(c->formula, inputs);
      pool_release(mark);
    }
  }
}

static mlx_array exponential(mlx_array x) { return OP(mlx_exp, x); }

/* ---- Gathers ---- */

FORMULA(items, MUL(exponential(OP(mlx_take, x[X], x[PLACES])), x[Y]))
FORMULA(rows, ADD(exponential(OP(mlx_take_axis, x[X], x[PICKS], 0)), x[Y]))
FORMULA(along_rows, SUB(OP(mlx_take_along_axis, x[X], x[PLACES], 1), x[Y]))
FORMULA(by_computed_indices, MUL(OP(mlx_take, x[X], times(OP(mlx_abs, x[PLACES]), 3)), x[Y]))
FORMULA(by_gathered_indices, MUL(OP(mlx_take, x[X], OP(mlx_take, x[PICKS], x[PLACES])), x[Y]))
FORMULA(row_totals, OP(mlx_sum_axis, MUL(OP(mlx_take, x[X], x[PLACES]), x[Y]), 1, false))

static mlx_array by_two_indices(const mlx_array *x) {
  mlx_array blocks =
      OP(mlx_gather, x[X], VECTOR(x[PLACES], OP(mlx_negative, OP(mlx_abs, x[PLACES]))), INTS(1, 0), INTS(1, 1));
  return MUL(OP(mlx_squeeze, blocks), x[Y]);
}

CPU_TEST(a_gather_inside_a_formula_is_one_step) {
  static const Case cases[] = {{"items", items},
                               {"rows", rows},
                               {"along rows", along_rows},
                               {"computed indices", by_computed_indices},
                               {"gathered indices", by_gathered_indices},
                               {"row totals", row_totals},
                               {"two indices", by_two_indices}};
  check_all_fused(cases, COUNT(cases));
}

/* ---- Concatenations, counters, random bits and scans ---- */

FORMULA(side_by_side, OP(mlx_concatenate_axis, VECTOR(exponential(x[X]), MUL(x[X], x[Y])), 1))
FORMULA(end_to_end, OP(mlx_concatenate_axis, VECTOR(exponential(x[X]), MUL(x[X], x[Y])), 0))
FORMULA(interleaved, OP(mlx_stack_axis, VECTOR(exponential(x[X]), MUL(x[X], x[Y])), 2))
FORMULA(after_joining, exponential(side_by_side(x)))
FORMULA(padded_rows, OP(mlx_pad, exponential(x[X]), INTS(1), INTS(2), INTS(3), scalar_like(x[X], 0), "constant"))
FORMULA(around_padding, exponential(padded_rows(x)))

CPU_TEST(a_concatenation_or_a_pad_runs_with_its_neighbours) {
  static const Case cases[] = {{"side by side", side_by_side}, {"end to end", end_to_end},
                               {"interleaved", interleaved},   {"after joining", after_joining},
                               {"padded rows", padded_rows},   {"around padding", around_padding}};
  check_all_fused(cases, COUNT(cases));
}

static mlx_array positions(const mlx_array *x) {
  return OP(mlx_reshape, OP(mlx_arange, 0, ROWS * COLUMNS, 1, MLX_FLOAT32), INTS(ROWS, COLUMNS));
}

FORMULA(ramp, MUL(OP(mlx_sqrt, positions(x)), x[X]))
FORMULA(shifted_diagonal, ADD(x[X], OP(mlx_eye, ROWS, COLUMNS, 1, mlx_array_dtype(x[X]))))
FORMULA(triangle, exponential(OP(mlx_tril, MUL(x[X], x[Y]), 0)))
FORMULA(dropout, MUL(x[X], OP(mlx_random_bernoulli, F32("0.9"), INTS(ROWS, COLUMNS), x[KEY])))
FORMULA(noisy, ADD(x[X], OP(mlx_random_normal, INTS(ROWS, COLUMNS), MLX_FLOAT32, 0, 1, x[KEY])))
FORMULA(mean_draw, OP(mlx_mean_axis,
                      OP(mlx_random_uniform, F32("0"), F32("1"), INTS(ROWS, COLUMNS), MLX_FLOAT32, x[KEY]), 1, false))

CPU_TEST(counters_and_random_draws_are_never_stored) {
  static const Case cases[] = {{"ramp", ramp},         {"diagonal", shifted_diagonal},
                               {"triangle", triangle}, {"dropout", dropout},
                               {"noise", noisy},       {"mean draw", mean_draw}};
  check_all_fused(cases, COUNT(cases));
}

FORMULA(running_products, SUB(OP(mlx_cumsum_axis, MUL(x[X], x[Y]), 1, false, true, NO_DTYPE), x[Y]))
FORMULA(drawdown, OP(mlx_max_axis, SUB(OP(mlx_cummax_axis, exponential(x[X]), 1, true, true), x[X]), 1, false))

CPU_TEST(a_scan_of_rows_runs_with_its_neighbours) {
  static const Case cases[] = {{"running products", running_products}, {"drawdown", drawdown}};
  check_all_fused(cases, COUNT(cases));
}

/* ---- Scatters ---- */

FORMULA(squared_error, SUM(OP(mlx_square, SUB(x[1], OP(mlx_take, x[0], x[2])))))

CPU_TEST(a_loss_over_groups_and_its_gradient_make_one_pass) {
  enum { GROUPS = 50, SIZE = 400009 };
  /* Small whole numbers make every order of adding exact. */
  Host a = host_random(MLX_INT32, SHAPE(GROUPS), -2, 3), y = host_random(MLX_INT32, SHAPE(SIZE), -2, 3);
  Host g = host_random(MLX_INT32, y.shape, 0, GROUPS), slopes = host_zeros(MLX_FLOAT32, a.shape),
       loss = host_zeros(MLX_FLOAT32, SCALAR);
  a.dtype = y.dtype = MLX_FLOAT32;
  for (size_t i = 0; i < SIZE; i++) {
    int group = (int)creall(g.at[i]);
    Number error = y.at[i] - a.at[group];
    loss.at[0] += error * error;
    slopes.at[group] -= 2 * error;
  }
  Arrays inputs = ARRAYS(array_of(a), array_of(y), array_of(g));
  OK(braze_set_threads(1));
  FOR_EACH_ISA {
    Derived d = value_and_grad(closure(squared_error), inputs, INTS(0));
    braze_counters cost = COST(first(d.values), first(d.derivatives));
    CHECK_EQUAL(cost.launches, 2); /* The pass, and then the sums of its parts. */
    CHECK_RANGE(cost.bytes_allocated, 0, SPARE_BYTES);
    EXPECT_HOST(first(d.values), loss, 0);
    EXPECT_HOST(first(d.derivatives), slopes, 0);
  }
}

FORMULA(add_rows, OP(mlx_scatter_add_single, x[0], x[1], exponential(x[2]), 0))

CPU_TEST(indexed_adds_give_the_same_bits_on_any_number_of_threads) {
  /* One table, several, and the routine, for items and for rows. */
  static const struct {
    int entries, updates, width;
  } sizes[] = {{7, 16000, 1},  {7, 300007, 1},  {5000, 300007, 1}, {200000, 300007, 1},
               {11, 40009, 5}, {11, 3001, 131}, {2000, 3001, 131}};
  static const mlx_dtype floats[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_BFLOAT16};
  static const int thread_counts[] = {2, 3, 7};
  FOR_EACH(dtype, floats)
    FOR_EACH(n, sizes) {
      size_t mark = pool_mark();
      Arrays inputs = ARRAYS(random_array(*dtype, SHAPE(n->entries, n->width), -1, 1),
                             random_array(MLX_INT32, SHAPE(n->updates), -n->entries, n->entries),
                             random_array(*dtype, SHAPE(n->updates, 1, n->width), -4, 4));
      OK(braze_set_threads(1));
      mlx_array expected = unfused(add_rows, inputs);
      FOR_EACH(threads, thread_counts)
        FOR_EACH_ISA {
          describe("%d rows of %d %s into %d, on %d threads", n->updates, n->width, dtypes[*dtype].name, n->entries,
                   *threads);
          OK(braze_set_threads(*threads));
          EXPECT_SAME(first(apply(closure(add_rows), inputs)), expected);
        }
      pool_release(mark);
    }
}

/* ---- Bad indices. In each formula x[0] is a vector that x[1] indexes, and the result has x[0]'s shape. ---- */

enum { ENTRIES = 40 };

static mlx_array as_column(mlx_array x) { return OP(mlx_expand_dims, x, 1); }
static mlx_array as_floats(mlx_array x) { return OP(mlx_astype, x, MLX_FLOAT32); }

FORMULA(with_lookups, ADD(x[0], SUM(OP(mlx_abs, OP(mlx_take, x[0], x[1])))))
FORMULA(with_tallies, OP(mlx_scatter_add_single, x[0], x[1], as_column(as_floats(x[1])), 0))
FORMULA(with_replacements, OP(mlx_put_along_axis, x[0], x[1], as_floats(x[1]), 0))

static Arrays directly(Arrays x, void *formula) { return ARRAYS((*(Formula *)formula)(x.at)); }

/* The bad index is in the second of three rounds. */
static Arrays in_a_scan(Arrays x, void *formula) {
  mlx_array zeros = OP(mlx_zeros_like, x.at[1]), rounds = OP(mlx_stack, VECTOR(zeros, x.at[1], zeros));
  return scan(closure_with(directly, formula), ARRAYS(x.at[0]), ARRAYS(rounds), NO_LENGTH, false);
}

FORMULA(has_rounds_left, OP(mlx_less, x[2], I32("3")))

static Arrays while_body(Arrays x, void *formula) {
  mlx_array indices = MUL(x.at[1], OP(mlx_equal, x.at[2], I32("1")));
  return ARRAYS((*(Formula *)formula)(ARRAYS(x.at[0], indices).at), x.at[1], plus(x.at[2], 1));
}

static Arrays in_a_while_loop(Arrays x, void *formula) {
  return while_loop(closure(has_rounds_left), closure_with(while_body, formula), ARRAYS(x.at[0], x.at[1], I32("0")));
}

/* The same plan then runs with good indices, and must have forgotten the bad one. */
static void check_bad_index(mlx_closure f, int count) {
  Host indices = host_random(MLX_INT32, SHAPE(count), -ENTRIES, ENTRIES);
  mlx_array table = OP(mlx_ones, INTS(ENTRIES), MLX_FLOAT32), good = array_of(indices);
  mlx_array expected = evaluated(CALL(f, evaluated(table), good));
  static const struct {
    int index;
    const char *words;
  } cases[] = {{ENTRIES, "index 40 is out of range|extent 40"}, {-ENTRIES - 1, "index -41 is out of range|extent 40"}};
  FOR_EACH(c, cases) {
    indices.at[count - 1] = c->index;
    mlx_array result = CALL(f, table, array_of(indices));
    FAILS(c->words, mlx_array_eval(result));
    EXPECT_SAME(CALL(f, table, good), expected);
  }
}

TEST(a_bad_index_in_a_fused_loop_is_named_and_then_forgotten) {
  static Formula formulas[] = {with_lookups, with_tallies, with_replacements};
  static const Body settings[] = {directly, in_a_scan, in_a_while_loop};
  static const int counts[] = {1, 37, 70001};
  OK(braze_set_threads(3));
  FOR_EACH(formula, formulas)
    FOR_EACH(setting, settings)
      FOR_EACH(count, counts)
        FOR_EACH_ISA {
          describe("formula %d, setting %d, %d indices", (int)(formula - formulas), (int)(setting - settings), *count);
          size_t mark = pool_mark();
          mlx_closure f = closure_with(*setting, formula);
          check_bad_index(f, *count);
          check_bad_index(compiled(f), *count);
          pool_release(mark);
        }
}

TEST(a_bad_index_spares_the_other_results_of_its_loop) {
  mlx_array indices = I32("[0, 9, 1]"), doubled = times(indices, 2);
  mlx_array bad = ADD(OP(mlx_take, I32("[5, 6]"), indices), doubled),
            good = OP(mlx_take, I32("[5, 6]"), OP(mlx_sign, indices));
  FAILS("index 9", mlx_eval(VECTOR(doubled, bad, good)));
  EXPECT_I32(doubled, "[0, 18, 2]");
  EXPECT_I32(good, "[5, 6, 6]");
  FAILS("index 9", mlx_array_eval(bad));
}

/* ---- Results that overwrite indices or offsets. A GPU's spare threads load another thread's element, and may find a
 * result there. ---- */

FORMULA(permuted, OP(mlx_take_axis, plus(x[0], 1), x[1], 0))
FORMULA(permuted_twice, OP(mlx_take_axis, permuted(x), OP(mlx_abs, x[1]), 0))

TEST(a_result_is_never_taken_for_the_index_that_it_replaced) {
  const Formula formulas[] = {permuted, permuted_twice};
  FOR_EACH(formula, formulas)
    for (int count = 8193; count < 10000; count += 257) {
      describe("formula %d, %d indices", (int)(formula - formulas), count);
      mlx_array table = random_array(MLX_FLOAT32, SHAPE(count), 1, 2);
      mlx_array indices = evaluated(OP(mlx_abs, random_array(MLX_INT32, SHAPE(count), 0, count)));
      mlx_array expected = unfused(*formula, ARRAYS(table, indices)), result = CALL(closure(*formula), table, indices);
      DROP(indices);
      EXPECT_SAME(result, expected);
    }
}

/* The reshaped piece's rows of 3 run on from one row of 4 into the next. */
TEST(a_reshaped_piece_keeps_its_place_in_nested_concatenations) {
  mlx_array piece = OP(mlx_reshape, plus(evaluated(counting(MLX_FLOAT32, SHAPE(2, 2, 3))), 1), INTS(3, 4));
  mlx_array inner = OP(mlx_concatenate_axis, VECTOR(piece, F32("[[0, 0, 0, 0]]")), 0);
  EXPECT_F32(OP(mlx_concatenate_axis, VECTOR(inner, F32("[[-1], [-2], [-3], [-4]]")), 1),
             "[[1, 2, 3, 4, -1], [5, 6, 7, 8, -2], [9, 10, 11, 12, -3], [0, 0, 0, 0, -4]]");
}

/* Gather, scatter and the ops made from them. */
#include "support/functions.h"

/* Blocks of a (5, 4, 7) array, placed by two index arrays that broadcast to (6, 3). */
typedef struct {
  Host rows, columns; /* For axes 0 and 2. */
  Shape block, shape;
} Blocks;

static Blocks random_blocks(mlx_dtype index_dtype) {
  Shape block = SHAPE(1, 1 + random_below(4), 1 + random_below(3));
  return (Blocks){host_random(index_dtype, SHAPE(6, 1), -5, 5), host_random(index_dtype, SHAPE(3), 0, 8 - block.dim[2]),
                  block, SHAPE(6, 3, block.dim[0], block.dim[1], block.dim[2])};
}

static Number *in_blocks(Host x, const Blocks *blocks, size_t i) {
  const Shape at = position_of(blocks->shape, i);
  int row = (int)creall(blocks->rows.at[at.dim[0]]), column = (int)creall(blocks->columns.at[at.dim[1]]);
  return &x.at[offset_of(x.shape, SHAPE(row < 0 ? row + 5 : row, at.dim[3], column + at.dim[4]))];
}

static mlx_array in_any_layout(Host x) { return array_in_layout(x, random_below(LAYOUT_COUNT)); }

static mlx_vector_array indices_of(const Blocks *blocks) {
  return VECTOR(in_any_layout(blocks->columns), in_any_layout(blocks->rows));
}

TEST(gather_for_every_dtype_of_data_and_index) {
  FOR_EACH_DTYPE(dtype)
    for (mlx_dtype index_dtype = MLX_UINT8; index_dtype <= MLX_INT64; index_dtype++) {
      describe("%s by %s", dtypes[dtype].name, dtypes[index_dtype].name);
      Blocks blocks = random_blocks(index_dtype);
      Host x = host_random(dtype, SHAPE(5, 4, 7), -99, 99), want = host_zeros(dtype, blocks.shape);
      for (size_t i = 0; i < want.size; i++) want.at[i] = *in_blocks(x, &blocks, i);
      FOR_EACH_ISA
        EXPECT_HOST(OP(mlx_gather, in_any_layout(x), indices_of(&blocks), INTS(2, 0), DIMS(blocks.block)), want, 0);
    }
}

static const struct {
  const char *name;
  __typeof__(mlx_scatter) *op;
  __typeof__(mlx_scatter_single) *single;
  Number (*combine)(Number, Number);
  const char *example; /* 5 and then 3 sent to the middle of [1, 4, 9], and 2 to its end. */
} scatters[] = {
    {"scatter", mlx_scatter, mlx_scatter_single, replace, "[1, 3, 2]"},
    {"scatter_add", mlx_scatter_add, mlx_scatter_add_single, add, "[1, 12, 11]"},
    {"scatter_prod", mlx_scatter_prod, mlx_scatter_prod_single, multiply, "[1, 60, 18]"},
    {"scatter_max", mlx_scatter_max, mlx_scatter_max_single, larger, "[1, 5, 9]"},
    {"scatter_min", mlx_scatter_min, mlx_scatter_min_single, smaller, "[1, 3, 2]"},
};

TEST(every_scatter_and_dtype_with_repeated_indices) {
  FOR_EACH(scatter, scatters)
    FOR_EACH_DTYPE(dtype)
      FOR_EACH_ISA {
        describe("%s of %s", scatter->name, dtypes[dtype].name);
        Blocks blocks = random_blocks(MLX_UINT8 + random_below(8));
        /* Small whole numbers make every order of combining exact. */
        mlx_dtype whole = is_inexact(dtype) ? MLX_INT32 : dtype;
        Host x = host_random(whole, SHAPE(5, 4, 7), -9, 9), updates = host_random(whole, blocks.shape, -2, 3);
        x.dtype = updates.dtype = dtype;
        mlx_array got = OP(scatter->op, in_any_layout(x), indices_of(&blocks), in_any_layout(updates), INTS(2, 0));
        for (size_t i = 0; i < updates.size; i++)
          *in_blocks(x, &blocks, i) = scatter->combine(*in_blocks(x, &blocks, i), updates.at[i]);
        EXPECT_HOST(got, x, 0);
      }
}

TEST(the_single_axis_forms) {
  mlx_array x = I32("[1, 4, 9]");
  FOR_EACH(scatter, scatters)
    EXPECT_I32(OP(scatter->single, x, I32("[1, -1, 1]"), F32("[[5], [2], [3]]"), 0), scatter->example);
  EXPECT_I32(OP(mlx_gather_single, x, I32("[1, 0]"), 0, INTS(2)), "[[4, 9], [1, 4]]");
  EXPECT_I32(x, "[1, 4, 9]");
}

TEST(take_picks_whole_slices_or_flat_elements) {
  mlx_array x = counting(MLX_INT32, SHAPE(2, 3));
  EXPECT_I32(OP(mlx_take, x, I32("[[5, -6], [1, 1]]")), "[[5, 0], [1, 1]]");
  EXPECT_I32(OP(mlx_take_axis, x, I32("[[2, 0]]"), -1), "[[[2, 0]], [[5, 3]]]");
  EXPECT_I32(OP(mlx_take_axis, x, I32("1"), 0), "[3, 4, 5]");
  EXPECT_I32(OP(mlx_take_axis, x, I32("[]"), 1), "[[], []]");
}

TEST(along_axis_ops_broadcast_the_other_axes) {
  mlx_array x = counting(MLX_INT32, SHAPE(2, 3));
  EXPECT_I32(OP(mlx_take_along_axis, x, I32("[[2, 2], [0, -1]]"), 1), "[[2, 2], [3, 5]]");
  EXPECT_I32(OP(mlx_take_along_axis, x, I32("[[1]]"), 0), "[[3, 4, 5]]");
  EXPECT_I32(OP(mlx_take_along_axis, I32("[[7, 8]]"), I32("[[1], [0]]"), -1), "[[8], [7]]");
  EXPECT_I32(OP(mlx_put_along_axis, x, I32("[[2], [0]]"), F32("9"), 1), "[[0, 1, 9], [9, 4, 5]]");
  EXPECT_I32(OP(mlx_scatter_add_axis, x, I32("[[1, 1]]"), I32("[[10, 20], [30, 40]]"), 1), "[[0, 31, 2], [3, 74, 5]]");
}

TEST(an_embedding_lookup_and_its_sum_on_several_threads) {
  enum { WORDS = 50, WIDTH = 67, TOKENS = 3001 };
  OK(braze_set_threads(3));
  Host table = host_random(MLX_INT32, SHAPE(WORDS, WIDTH), -99, 99),
       tokens = host_random(MLX_INT32, SHAPE(TOKENS), 0, WORDS);
  Host rows = host_zeros(MLX_INT32, SHAPE(TOKENS, WIDTH)), totals = host_zeros(MLX_INT32, table.shape);
  for (size_t i = 0; i < rows.size; i++) {
    size_t source = (size_t)creall(tokens.at[i / WIDTH]) * WIDTH + i % WIDTH;
    totals.at[source] += rows.at[i] = table.at[source];
  }
  FOR_EACH_ISA {
    mlx_array taken = OP(mlx_take_axis, array_of(table), array_of(tokens), 0);
    mlx_array updates = OP(mlx_expand_dims, taken, 1), zeros = OP(mlx_zeros, DIMS(table.shape), MLX_INT32);
    EXPECT_HOST(OP(mlx_scatter_add_single, zeros, array_of(tokens), updates, 0), totals, 0);
    EXPECT_HOST(taken, rows, 0);
  }
}

/* ---- Indices out of range ---- */

FORMULA(take_at, OP(mlx_take, x[0], x[1]))
FORMULA(take_and_sum, SUM(OP(mlx_exp, OP(mlx_take, x[0], x[1]))))
FORMULA(take_along, OP(mlx_take_along_axis, x[0], x[1], 0))
FORMULA(scatter_at, OP(mlx_scatter_add_single, x[0], x[1], F32("[[1]]"), 0))
FORMULA(put_along, OP(mlx_put_along_axis, x[0], x[1], F32("1"), 0))
FORMULA(slice_at, OP(mlx_slice_dynamic, x[0], x[1], INTS(0), INTS(1)))
FORMULA(update_at, OP(mlx_slice_update_dynamic, x[0], F32("[1]"), x[1], INTS(0)))

TEST(an_index_out_of_range_is_an_error_at_evaluation) {
  const Formula formulas[] = {take_at, take_and_sum, take_along, scatter_at, put_along, slice_at, update_at};
  static const struct {
    mlx_dtype dtype;
    const char *index, *words;
  } indices[] = {
      {MLX_INT32, "[77]", "77"},
      {MLX_INT8, "[-78]", "-78"},
      {MLX_INT64, "[4294967296]", "4294967296"},
      {MLX_UINT32, "[4294967295]", "4294967295"},
  };
  FOR_EACH(formula, formulas)
    FOR_EACH(c, indices)
      FOR_EACH_ISA {
        describe("formula %d at %s", (int)(formula - formulas), c->index);
        Arrays inputs = ARRAYS(counting(MLX_FLOAT32, SHAPE(77)), ARRAY(c->dtype, c->index));
        mlx_array plain = (*formula)(inputs.at), replayed = first(apply(compiled(closure(*formula)), inputs));
        FAILS(c->words, mlx_array_eval(plain));
        FAILS(c->words, mlx_array_eval(replayed));
      }
}

TEST(the_error_stays_with_the_array_and_its_dependents) {
  mlx_array source = plus(F32("[1, 2]"), 1), bad = OP(mlx_take, source, I32("55"));
  mlx_array dependent = plus(bad, 1), bystander = times(source, 2);
  mlx_string text = mlx_string_new();
  float item = 0;
  FAILS("55", mlx_eval(VECTOR(bystander, dependent)));
  FAILS("55", mlx_array_eval(bad));
  FAILS("55", mlx_array_item_float32(&item, dependent));
  FAILS("55", mlx_array_tostring(&text, times(dependent, 2)));
  FAILS_WITH("55", mlx_array_data_float32(bad) == NULL);
  EXPECT_F32(source, "[2, 3]");
  EXPECT_F32(bystander, "[4, 6]");
}

TEST(one_bad_index_among_many_is_found) {
  OK(braze_set_threads(3));
  mlx_array zeros = OP(mlx_zeros, INTS(300000), MLX_INT32);
  mlx_array indices = OP(mlx_slice_update, zeros, I32("-55"), INTS(212345), INTS(212346), INTS(1));
  FOR_EACH_ISA
    FAILS("-55", mlx_array_eval(OP(mlx_exp, OP(mlx_take, F32("[1, 2]"), indices))));
}

TEST(the_first_failure_is_reported_and_not_what_came_of_it) {
  mlx_array places = OP(mlx_take, I32("[77, 88]"), I32("[55]"));
  FAILS("index 55", mlx_array_eval(OP(mlx_take, F32("[1, 2]"), places)));
}

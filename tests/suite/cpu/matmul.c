/* Matrix products against a triple loop. */
#include "support/functions.h"

static double *parts_of(Host x, long double (*part)(Number)) {
  double *parts = pool_alloc(x.size, sizeof *parts);
  for (size_t i = 0; i < x.size; i++) parts[i] = part(x.at[i]);
  return parts;
}

static Shape batch_of(Shape shape) {
  shape.rank -= 2;
  return shape;
}

/* Adds factor * a * b to the result, for real a and b. */
static void accumulate(Host result, Number factor, const double *a, Shape a_shape, const double *b, Shape b_shape) {
  size_t m = a_shape.dim[a_shape.rank - 2], k = a_shape.dim[a_shape.rank - 1], n = b_shape.dim[b_shape.rank - 1];
  for (size_t i = 0; i < result.size; i++) {
    Shape batch = batch_of(position_of(result.shape, i));
    const double *row = a + (offset_of(batch_of(a_shape), batch) * m + i / n % m) * k;
    const double *column = b + offset_of(batch_of(b_shape), batch) * k * n + i % n;
    long double total = 0;
    for (size_t j = 0; j < k; j++) total += (long double)row[j] * column[j * n];
    result.at[i] += factor * total;
  }
}

static Host product_by_loop(Host a, Host b) {
  Shape shape;
  assert_true(broadcast_shapes(batch_of(a.shape), batch_of(b.shape), &shape));
  shape.dim[shape.rank++] = a.shape.dim[a.shape.rank - 2];
  shape.dim[shape.rank++] = b.shape.dim[b.shape.rank - 1];
  Host result = host_zeros(a.dtype, shape);
  accumulate(result, 1, parts_of(a, creall), a.shape, parts_of(b, creall), b.shape);
  if (a.dtype != MLX_COMPLEX64) return result;
  accumulate(result, -1, parts_of(a, cimagl), a.shape, parts_of(b, cimagl), b.shape);
  accumulate(result, I, parts_of(a, creall), a.shape, parts_of(b, cimagl), b.shape);
  accumulate(result, I, parts_of(a, cimagl), a.shape, parts_of(b, creall), b.shape);
  return result;
}

static void check_product(mlx_dtype dtype, Shape a_shape, Shape b_shape, Layout a_layout, Layout b_layout) {
  size_t mark = pool_mark();
  describe("%s %s in layout %d by %s in layout %d", dtypes[dtype].name, shape_text(a_shape), a_layout,
           shape_text(b_shape), b_layout);
  Host a = host_random(dtype, a_shape, -1, 1), b = host_random(dtype, b_shape, -1, 1), want = product_by_loop(a, b);
  /* Half types accumulate in float32, so only their last rounding shows. */
  double tolerance = epsilon_of(dtype) * (dtypes[dtype].size == 2 ? 1 : 2 + a_shape.dim[a_shape.rank - 1] / 2.0);
  mlx_array x = array_in_layout(a, a_layout), y = array_in_layout(b, b_layout);
  FOR_EACH_ISA
    EXPECT_HOST(OP(mlx_matmul, x, y), want, tolerance);
  pool_release(mark);
}

static const mlx_dtype inexact_dtypes[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_FLOAT16, MLX_BFLOAT16, MLX_COMPLEX64};

TEST(sizes_around_the_edges_of_a_tile) {
  const int rows[] = {1, 2, 3, 4, 5, 6, 7, 13}, depths[] = {1, 7, 33}, columns[] = {1, 2, 7, 8, 15, 16, 17, 32, 33, 41};
  FOR_EACH(m, rows)
    FOR_EACH(k, depths)
      FOR_EACH(n, columns) {
        check_product(MLX_FLOAT32, SHAPE(*m, *k), SHAPE(*k, *n), DENSE, DENSE);
        check_product(MLX_FLOAT32, SHAPE(*m, *k), SHAPE(*k, *n), DENSE, TRANSPOSED);
      }
}

TEST(a_vector_meets_tiny_matrices_on_either_side) {
  for (int k = 2; k <= 8; k++)
    for (int n = 1; n <= 8; n++)
      FOR_EACH_LAYOUT(layout) {
        check_product(MLX_FLOAT32, SHAPE(1, k), SHAPE(k, n), DENSE, layout);
        check_product(MLX_FLOAT64, SHAPE(n, k), SHAPE(k, 1), layout, DENSE);
      }
  EXPECT_SAME(OP(mlx_matmul, F32("[-1, -2]"), F32("[[0, 1], [0, 1]]")), F32("[0, -3]"));
}

TEST(every_dtype_and_pair_of_layouts) {
  FOR_EACH(dtype, inexact_dtypes)
    FOR_EACH_LAYOUT(a)
      FOR_EACH_LAYOUT(b) {
        check_product(*dtype, SHAPE(19, 23), SHAPE(23, 37), a, b);
        check_product(*dtype, SHAPE(2, 45), SHAPE(45, 19), a, b);
      }
}

TEST(bands_and_slabs_do_not_depend_on_the_threads) {
  const int sizes[][3] = {{50, 530, 200}, {130, 70, 1100}, {700, 300, 40}, {61, 1100, 75}};
  FOR_EACH(size, sizes)
    for (int turned = 0; turned < 4; turned++) {
      size_t mark = pool_mark();
      mlx_dtype dtype = turned == 1 ? MLX_FLOAT64 : MLX_FLOAT32;
      Host a = host_random(dtype, SHAPE((*size)[0], (*size)[1]), -1, 1),
           b = host_random(dtype, SHAPE((*size)[1], (*size)[2]), -1, 1);
      mlx_array x = array_in_layout(a, turned & 1 ? TRANSPOSED : DENSE),
                y = array_in_layout(b, turned & 2 ? TRANSPOSED : DENSE);
      OK(braze_set_threads(1));
      mlx_array alone = evaluated(OP(mlx_matmul, x, y));
      if (turned == size - sizes) EXPECT_HOST(alone, product_by_loop(a, b), epsilon_of(dtype) * (*size)[1] / 2);
      for (int threads = 2; threads <= 6; threads += 2) {
        describe("%s by %s, turned %d, on %d threads", shape_text(a.shape), shape_text(b.shape), turned, threads);
        OK(braze_set_threads(threads));
        EXPECT_SAME(OP(mlx_matmul, x, y), alone);
      }
      pool_release(mark);
    }
}

TEST(few_rows_against_large_weights) {
  OK(braze_set_threads(3));
  for (int m = 1; m <= 4; m++) {
    check_product(MLX_FLOAT32, SHAPE(m, 517), SHAPE(517, 301), DENSE, DENSE);
    check_product(real_dtypes[m - 1], SHAPE(m, 517), SHAPE(517, 301), DENSE, TRANSPOSED);
  }
  check_product(MLX_FLOAT32, SHAPE(601, 517), SHAPE(517, 1), DENSE, DENSE);
}

TEST(a_row_meets_matrices_of_every_width_and_of_great_depth) {
  OK(braze_set_threads(3));
  for (int n = 1; n < 160; n++) {
    check_product(n % 3 ? MLX_FLOAT32 : MLX_FLOAT64, SHAPE(1, 21), SHAPE(21, n), DENSE, DENSE);
    check_product(n % 3 ? MLX_FLOAT32 : MLX_FLOAT64, SHAPE(1, n), SHAPE(n, 6), DENSE, TRANSPOSED);
  }
  check_product(MLX_FLOAT64, SHAPE(2, 20001), SHAPE(20001, 3), STRIDED, DENSE);
  check_product(MLX_FLOAT64, SHAPE(1, 4097), SHAPE(4097, 5), DENSE, TRANSPOSED);
}

TEST(thin_products_in_either_direction_do_not_depend_on_the_threads) {
  const int sizes[][3] = {{2, 300, 1031}, {17, 130, 529}, {47, 20, 70}, {31, 2500, 17}, {203, 70, 3}, {203, 300, 10}};
  FOR_EACH(size, sizes)
    for (int turned = 0; turned < 4; turned++) {
      size_t mark = pool_mark();
      mlx_dtype dtype = (*size)[0] % 3 == 2 ? MLX_FLOAT64 : MLX_FLOAT32;
      Shape a = SHAPE((*size)[0], (*size)[1]), b = SHAPE((*size)[1], (*size)[2]);
      mlx_array left = array_in_layout(host_random(dtype, a, -1, 1), turned & 1 ? TRANSPOSED : DENSE);
      mlx_array right = array_in_layout(host_random(dtype, b, -1, 1), turned & 2 ? TRANSPOSED : DENSE);
      OK(braze_set_threads(1));
      mlx_array alone = evaluated(OP(mlx_matmul, left, right));
      OK(braze_set_threads(3));
      EXPECT_SAME(OP(mlx_matmul, left, right), alone);
      EXPECT_CLOSE(alone, OP(mlx_sum_axis, OP(mlx_multiply, OP(mlx_expand_dims, left, 2), right), 1, false), 3e-5);
      pool_release(mark);
    }
}

TEST(sizes_past_the_cache_blocks) {
  OK(braze_set_threads(3));
  check_product(MLX_FLOAT32, SHAPE(301, 531), SHAPE(531, 149), DENSE, DENSE);
  check_product(MLX_FLOAT32, SHAPE(13, 37), SHAPE(37, 4201), DENSE, TRANSPOSED);
  check_product(MLX_FLOAT32, SHAPE(4201, 37), SHAPE(37, 19), TRANSPOSED, DENSE);
  FOR_EACH(dtype, inexact_dtypes) check_product(*dtype, SHAPE(29, 1100), SHAPE(1100, 35), TRANSPOSED, TRANSPOSED);
}

TEST(many_rows_of_bfloat16_meet_a_linear_layers_weights) {
  const int sizes[][3] = {{9, 2, 5}, {33, 46, 50}, {20, 47, 7}, {300, 1300, 13}};
  OK(braze_set_threads(3));
  FOR_EACH(n, sizes) check_product(MLX_BFLOAT16, SHAPE((*n)[0], (*n)[1]), SHAPE((*n)[1], (*n)[2]), DENSE, TRANSPOSED);
  /* Rows that start at odd items, with a NaN just outside each. */
  mlx_array ones = OP(mlx_ones, INTS(12, 40), MLX_BFLOAT16);
  mlx_array padded = evaluated(OP(mlx_pad, ones, INTS(1), INTS(1), INTS(2), scalar(MLX_BFLOAT16, NAN), "constant"));
  mlx_array x = OP(mlx_slice, padded, INTS(0, 1), INTS(12, 41), INTS(1, 1));
  EXPECT_SAME(OP(mlx_matmul, x, OP(mlx_transpose, x)), times(OP(mlx_ones, INTS(12, 12), MLX_BFLOAT16), 40));
}

TEST(batch_axes_broadcast) {
  const Shape pairs[][2] = {
      {SHAPE(3, 5, 7), SHAPE(3, 7, 9)},       {SHAPE(3, 5, 7), SHAPE(7, 9)},
      {SHAPE(5, 7), SHAPE(3, 7, 9)},          {SHAPE(2, 1, 5, 7), SHAPE(3, 7, 9)},
      {SHAPE(2, 3, 1, 7), SHAPE(2, 1, 7, 1)}, {SHAPE(40, 17, 16), SHAPE(40, 16, 17)},
  };
  FOR_EACH(pair, pairs)
    FOR_EACH_LAYOUT(layout) {
      check_product(MLX_FLOAT32, (*pair)[0], (*pair)[1], layout, DENSE);
      check_product(MLX_FLOAT64, (*pair)[0], (*pair)[1], DENSE, layout);
    }
}

TEST(batches_of_small_matrices_have_every_shape_of_tile) {
  const int depths[] = {2, 3, 4, 5, 6, 7, 8, 9, 26}, columns[] = {1, 2, 3, 4, 7, 8, 9, 16, 17, 24, 32, 37, 50};
  int turn = 0;
  for (int m = 1; m <= 9; m++)
    FOR_EACH(k, depths)
      FOR_EACH(n, columns) {
        check_product(turn % 2 ? MLX_FLOAT32 : MLX_FLOAT64, SHAPE(3, m, *k), SHAPE(3, *k, *n),
                      turn % 5 == 1 ? TRANSPOSED : DENSE, turn % 7 < 2 ? TRANSPOSED : DENSE);
        turn++;
      }
}

TEST(small_matrices_have_any_dtype_layout_and_batch) {
  const Shape pairs[][2] = {
      {SHAPE(21, 3, 3), SHAPE(21, 3, 3)},  {SHAPE(2, 9, 8), SHAPE(2, 8, 10)},
      {SHAPE(4, 1, 2, 3), SHAPE(5, 3, 2)}, {SHAPE(2, 3, 4, 2, 3), SHAPE(3, 1, 3, 2)},
      {SHAPE(5, 11), SHAPE(7, 11, 1)},     {SHAPE(6, 2, 20), SHAPE(6, 20, 3)},
      {SHAPE(9, 4, 3), SHAPE(3, 2)},       {SHAPE(53, 3), SHAPE(3, 3)},
      {SHAPE(3, 4), SHAPE(4, 53)},
  };
  FOR_EACH(pair, pairs)
    FOR_EACH(dtype, inexact_dtypes)
      FOR_EACH_LAYOUT(a)
        FOR_EACH_LAYOUT(b) check_product(*dtype, (*pair)[0], (*pair)[1], a, b);
}

/* Each thread stores whole vectors, and none may reach into another's rows. */
TEST(small_products_are_shared_among_threads) {
  const Shape pairs[][2] = {
      {SHAPE(5003, 3, 3), SHAPE(5003, 3, 3)}, {SHAPE(700, 1, 2, 5), SHAPE(700, 7, 5, 1)},
      {SHAPE(20011, 3), SHAPE(3, 3)},         {SHAPE(3, 3), SHAPE(3, 20481)},
      {SHAPE(701, 9, 17), SHAPE(701, 17, 1)}, {SHAPE(97, 30), SHAPE(30, 259)},
  };
  OK(braze_set_threads(3));
  FOR_EACH(pair, pairs)
    for (Layout layout = DENSE; layout <= TRANSPOSED; layout++) {
      check_product(layout == DENSE ? MLX_FLOAT32 : MLX_FLOAT64, (*pair)[0], (*pair)[1], DENSE, layout);
      check_product(MLX_BFLOAT16, (*pair)[0], (*pair)[1], DENSE, layout);
    }
}

TEST(a_small_matrix_is_not_spoilt_by_its_neighbour) {
  mlx_array m = F32("[[[1, 2], [3, 4]], [[nan, inf], [inf, nan]], [[0, 1], [1, 0]]]");
  FOR_EACH_ISA
    EXPECT_F32(OP(mlx_matmul, m, m), "[[[7, 10], [15, 22]], [[nan, nan], [nan, nan]], [[1, 0], [0, 1]]]");
}

TEST(an_outer_product_gives_zero_without_a_sign) {
  FOR_EACH_ISA
    EXPECT_SAME(OP(mlx_matmul, F32("[[-1], [2]]"), F32("[[0, 3]]")), F32("[[0, -3], [0, 6]]"));
}

TEST(any_slice_of_an_outer_product_can_be_read) {
  for (int row = 0; row < 3; row++) {
    mlx_vector_array out = vector_of(NO_ARRAYS);
    size_t mark = pool_mark();
    mlx_array product = OP(mlx_matmul, F32("[[0], [1], [2]]"), F32("[[1, 10]]"));
    OK(mlx_vector_array_append_value(
        out, OP(mlx_negative, OP(mlx_slice, product, INTS(row, 1), INTS(row + 1, 2), INTS(1, 1)))));
    pool_release(mark); /* So that the product is not stored. */
    CHECK_EQUAL(item_of(arrays_in(out).at[0]), -10 * row);
  }
}

TEST(empty_operands) {
  check_product(MLX_FLOAT32, SHAPE(3, 0), SHAPE(0, 4), DENSE, DENSE);
  check_product(MLX_FLOAT32, SHAPE(0, 3), SHAPE(3, 4), DENSE, DENSE);
  check_product(MLX_FLOAT16, SHAPE(0, 2, 3), SHAPE(3, 4), DENSE, DENSE);
}

TEST(vectors_lose_their_added_axis) {
  mlx_array v = F32("[1, 2]"), m = F32("[[1, 2], [3, 4]]");
  EXPECT_F32(OP(mlx_matmul, I32("[1, 2]"), v), "5");
  EXPECT_F32(OP(mlx_matmul, v, m), "[7, 10]");
  EXPECT_F32(OP(mlx_matmul, m, v), "[5, 11]");
  EXPECT_F32(OP(mlx_matmul, v, OP(mlx_broadcast_to, m, INTS(2, 2, 2))), "[[7, 10], [7, 10]]");
}

TEST(an_operand_may_be_a_broadcast_row_or_column) {
  mlx_array rows = OP(mlx_broadcast_to, F32("[1, 2, 3]"), INTS(2, 3));
  mlx_array columns = OP(mlx_broadcast_to, F32("[[1], [1], [2]]"), INTS(3, 2));
  FOR_EACH_ISA
    EXPECT_F32(OP(mlx_matmul, rows, columns), "[[9, 9], [9, 9]]");
}

TEST(zero_times_infinity_is_nan) {
  FOR_EACH_ISA
    EXPECT_F32(OP(mlx_matmul, F32("[[0, 1], [1, 1]]"), F32("[[inf, 1], [1, 1]]")), "[[nan, 1], [inf, 2]]");
}

TEST(addmm_scales_both_terms) {
  mlx_array m = F32("[[1, 2], [3, 4]]");
  EXPECT_F32(OP(mlx_addmm, F32("[10, 20]"), m, m, 2, 0.5), "[[19, 30], [35, 54]]");
}

TEST(the_thread_count_does_not_change_the_bits) {
  const int sizes[][3] = {{1, 2000, 700}, {3, 700, 2000}, {200, 600, 310}, {9, 20000, 9}};
  FOR_EACH(size, sizes)
    FOR_EACH_ISA {
      mlx_array a = random_array(MLX_FLOAT32, SHAPE((*size)[0], (*size)[1]), -1, 1);
      mlx_array b = random_array(MLX_FLOAT32, SHAPE((*size)[1], (*size)[2]), -1, 1);
      OK(braze_set_threads(1));
      mlx_array alone = evaluated(OP(mlx_matmul, a, b));
      for (int threads = 2; threads <= 5; threads += 3) {
        OK(braze_set_threads(threads));
        EXPECT_SAME(OP(mlx_matmul, a, b), alone);
      }
    }
}

/* The two ways differ only in the stride from the column to a next one, which there is not. */
static mlx_array column_of(mlx_array items, int depth, int step, bool from_row) {
  if (!from_row)
    return OP(mlx_slice, OP(mlx_reshape, items, INTS(-1, 1)), INTS(0, 0), INTS(depth * step, 1), INTS(step, 1));
  return OP(mlx_transpose,
            OP(mlx_slice, OP(mlx_reshape, items, INTS(1, -1)), INTS(0, 0), INTS(1, depth * step), INTS(1, step)));
}

TEST(the_stride_along_an_axis_of_one_does_not_change_the_bits) {
  const int depths[] = {5, 40, 200, 300};
  FOR_EACH(depth, depths)
    for (int draw = 0; draw < 16; draw++) {
      mlx_array a = evaluated(random_array(MLX_FLOAT32, SHAPE(2 * *depth), -1, 1));
      mlx_array b = evaluated(random_array(MLX_FLOAT32, SHAPE(2 * *depth), -1, 1)), products[2];
      for (int k = 0; k < 2; k++)
        products[k] = OP(mlx_matmul, OP(mlx_transpose, column_of(a, *depth, 1 + draw % 2, k)),
                         column_of(b, *depth, 1 + draw / 2 % 2, k));
      EXPECT_SAME(products[0], products[1]);
    }
}

TEST(element_ops_after_a_product_give_the_same_bits_fused_or_not) {
  mlx_array a = random_array(MLX_FLOAT32, SHAPE(131, 600), -1, 1), b = random_array(MLX_FLOAT32, SHAPE(600, 77), -1, 1);
  mlx_array bias = random_array(MLX_FLOAT32, SHAPE(77), -1, 1), product = OP(mlx_matmul, a, b);
  mlx_array fused = OP(mlx_tanh, ADD(product, bias));
  DROP(product);
  evaluated(fused);
  EXPECT_SAME(fused, OP(mlx_tanh, ADD(evaluated(OP(mlx_matmul, a, b)), bias)));
}

/* Overlapping windows, and pooling over them, against plain loops. */
#include "support/exported.h"
#include "support/functions.h"

enum { SIDE = 41, WINDOW = 3, STEP = 2, PLACES = (SIDE - WINDOW) / STEP + 1 };

/* From (SIDE, SIDE, channels) to (PLACES, PLACES, WINDOW, WINDOW, channels). */
static mlx_array windows_of(mlx_array x) {
  int64_t channels = mlx_array_dim(x, -1), row = SIDE * channels;
  const int64_t strides[] = {STEP * row, STEP * channels, row, channels, 1};
  return OP(mlx_as_strided, x, INTS(PLACES, PLACES, WINDOW, WINDOW, (int)channels), strides, COUNT(strides), 0);
}

FORMULA(max_pool, OP(mlx_max_axes, windows_of(x[0]), INTS(2, 3), false))
FORMULA(sum_pool, OP(mlx_sum_axes, windows_of(x[0]), INTS(2, 3), false))
FORMULA(square_pool, OP(mlx_sum_axes, OP(mlx_square, windows_of(x[0])), INTS(2, 3), false))

TEST(pooling_and_its_gradient_match_plain_loops) {
  const int widths[] = {1, 3, 21};
  FOR_EACH(channels, widths) {
    describe("%d channels", *channels);
    Host x = host_random(MLX_INT16, SHAPE(SIDE, SIDE, *channels), -99, 99);
    x.dtype = MLX_FLOAT32;
    Shape pooled = SHAPE(PLACES, PLACES, *channels);
    Host peaks = host_zeros(x.dtype, pooled), sums = host_zeros(x.dtype, pooled), squares = host_zeros(x.dtype, pooled);
    Host slopes = host_zeros(x.dtype, x.shape);
    for (size_t i = 0; i < peaks.size; i++)
      for (size_t k = 0, place = i / *channels; k < (size_t)WINDOW * WINDOW; k++) {
        size_t row = place / PLACES * STEP + k / WINDOW, column = place % PLACES * STEP + k % WINDOW;
        size_t at = (row * SIDE + column) * *channels + i % *channels;
        if (k == 0 || creall(x.at[at]) > creall(peaks.at[i])) peaks.at[i] = x.at[at];
        sums.at[i] += x.at[at];
        squares.at[i] += x.at[at] * x.at[at];
        slopes.at[at] += 2 * x.at[at];
      }
    FOR_EACH_LAYOUT(layout) {
      mlx_array image = array_in_layout(x, layout);
      EXPECT_HOST(max_pool(&image), peaks, 0);
      EXPECT_HOST(sum_pool(&image), sums, 0);
      EXPECT_HOST(square_pool(&image), squares, 0);
      EXPECT_HOST(CALL(gradient(closure(square_pool)), image), slopes, 0);
    }
  }
}

FORMULA(biased_pool, plus(max_pool(x), 1))

TEST(pooling_is_one_launch_and_allocates_little_but_its_result) {
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(SIDE, SIDE, 64), -1, 1), pooled = CALL(closure(biased_pool), x);
  OK(braze_set_threads(1)); /* Each thread has a block of memory for the kernel. */
  braze_counters cost = COST(pooled);
  CHECK_EQUAL(cost.launches, 1);
  CHECK_RANGE(cost.bytes_allocated, 0, 1.25 * mlx_array_nbytes(pooled));
}

/* Windows with a step of 1 over a batch of images, as mlx.nn makes them. */
static mlx_array padded_max_pool(const mlx_array *x) {
  int batch = mlx_array_dim(x[0], 0), channels = mlx_array_dim(x[0], 3);
  mlx_array padded = OP(mlx_pad, x[0], INTS(1, 2), INTS(1, 1), INTS(1, 1), F32("-inf"), "constant");
  int64_t row = (int64_t)(SIDE + 2) * channels;
  const int64_t strides[] = {(SIDE + 2) * row, row, channels, row, channels, 1};
  Shape shape = SHAPE(batch, SIDE, SIDE, WINDOW, WINDOW, channels);
  return OP(mlx_max_axes, OP(mlx_as_strided, padded, DIMS(shape), strides, COUNT(strides), 0), INTS(3, 4), false);
}

/* Beside its result, a thread has memory for a few images. The gradient is a view of a padded array. */
CPU_TEST(padded_pooling_and_its_gradient_store_no_windows) {
  mlx_array x = random_array(MLX_FLOAT32, SHAPE(32, SIDE, SIDE, 16), -1, 1);
  const mlx_closure functions[] = {closure(padded_max_pool), gradient(closure(padded_max_pool))};
  FOR_EACH(f, functions) {
    OK(braze_set_threads(1));
    mlx_array alone = CALL(*f, x);
    braze_counters cost = COST(alone);
    CHECK_EQUAL(cost.launches, 1);
    CHECK_RANGE(cost.bytes_allocated, 0, 1.4 * mlx_array_nbytes(x));
    OK(braze_set_threads(3));
    EXPECT_SAME(CALL(*f, x), alone);
  }
}

static mlx_array weighted_windows(const mlx_array *x) {
  Host layout = host_of(x[2]);
  int64_t strides[4];
  for (int axis = 0; axis < 4; axis++) strides[axis] = (int64_t)creall(layout.at[axis]);
  return MUL(OP(mlx_as_strided, x[0], DIMS(shape_of(x[1])), strides, 4, (size_t)creall(layout.at[4])), x[1]);
}

TEST(the_gradient_of_any_windows_adds_each_element_at_its_position) {
  const int extents[] = {1, 2, 3, 9, 20}, steps[] = {1, 1, 1, 2, 3, 7, 300, 0, -1};
  for (int trial = 0; trial < 150; trial++) {
    size_t mark = pool_mark();
    Shape shape = SHAPE(0, 0, 0, 0);
    Host layout = host_zeros(MLX_INT32, SHAPE(5));
    int size = 1;
    for (int axis = 0; axis < 4; axis++) {
      int extent = shape.dim[axis] = extents[random_below(COUNT(extents))], step = steps[random_below(COUNT(steps))];
      layout.at[axis] = step;
      layout.at[4] += step < 0 ? extent - 1 : 0;
      size += abs(step) * (extent - 1);
    }
    if (size < creall(layout.at[0]) * shape.dim[0]) size = (int)creall(layout.at[0]) * shape.dim[0];
    Host weights = host_random(MLX_INT8, shape, -9, 9), slopes = host_zeros(MLX_FLOAT32, SHAPE(size));
    weights.dtype = MLX_FLOAT32;
    for (size_t i = 0; i < weights.size; i++) {
      Number at = layout.at[4];
      for (int axis = 0; axis < 4; axis++) at += layout.at[axis] * position_of(shape, i).dim[axis];
      slopes.at[(size_t)creall(at)] += weights.at[i];
    }
    describe("trial %d, shape %s", trial, shape_text(shape));
    mlx_array x = random_array(MLX_FLOAT32, SHAPE(size), -1, 1);
    FOR_EACH_ISA
      EXPECT_HOST(CALL(gradient(closure(weighted_windows)), x, array_of(weights), array_of(layout)), slopes, 0);
    pool_release(mark);
  }
}

/* Unfused, a reduction is never unrolled. */
TEST(an_unrolled_reduction_has_the_bits_of_the_loop) {
  const Formula formulas[] = {max_pool, sum_pool, square_pool};
  const Number specials[] = {NAN, INFINITY, -INFINITY};
  Host values = host_random(MLX_FLOAT32, SHAPE(SIDE, SIDE, 5), -1, 1);
  for (size_t i = 0; i < values.size; i++)
    if (i % 5 < 2) values.at[i] = i % 5 == 0 || random_below(2) ? -0.0 : 0.0;
  FOR_EACH(special, specials) values.at[random_below((int)values.size)] = *special;
  mlx_array x = array_of(values);
  FOR_EACH(formula, formulas)
    FOR_EACH_ISA
      EXPECT_SAME((*formula)(&x), unfused(*formula, ARRAYS(x)));
}

FORMULA(frames, OP(mlx_as_strided, x[0], INTS(2, 3), (int64_t[]){2, 1}, 2, 1))

CHILD(write_windows) {
  OK(mlx_export_function("windows.mlxfn", closure(frames), VECTOR(F32("[0, 0, 0, 0, 0, 0]")), false));
}

TEST(the_sample_of_windows_still_opens) {
  mlx_closure f = imported(TEST_DATA "windows.mlxfn");
  mlx_array x = F32("[0, 1, 2, 3, 4, 5]");
  EXPECT_F32(CALL(f, x), "[[1, 2, 3], [3, 4, 5]]");
  EXPECT_F32(CALL(gradient(f), x), "[0, 1, 1, 2, 1, 1]");
}

FORMULA(squared_frames, OP(mlx_square, frames(x)))

CHILD(write_overlap_add) {
  OK(mlx_export_function("overlap_add.mlxfn", gradient(closure(squared_frames)), VECTOR(F32("[0, 0, 0, 0, 0, 0]")),
                         false));
}

TEST(the_sample_of_overlap_add_still_opens) {
  mlx_closure f = imported(TEST_DATA "overlap_add.mlxfn");
  mlx_array x = F32("[0, 1, 2, 3, 4, 5]");
  EXPECT_F32(CALL(f, x), "[0, 2, 4, 12, 8, 10]");
  EXPECT_F32(CALL(gradient(f), x), "[0, 2, 2, 4, 2, 2]");
  EXPECT_F32(CALL(batched(f), F32("[[0, 1, 2, 3, 4, 5], [1, 1, 1, 1, 1, 1]]")),
             "[[0, 2, 4, 12, 8, 10], [0, 2, 2, 4, 2, 2]]");
}

/* Making, viewing, slicing, padding and joining arrays. */
#include "support/functions.h"

static mlx_array range(Shape shape) { return counting(MLX_INT32, shape); }

/* ---- Making ---- */

TEST(constant_arrays_of_every_dtype) {
  FOR_EACH_DTYPE(dtype) {
    describe("%s", dtypes[dtype].name);
    EXPECT(OP(mlx_zeros, INTS(2, 1), dtype), dtype, "[[0], [0]]");
    EXPECT(OP(mlx_ones, NO_INTS, dtype), dtype, "1");
    EXPECT(OP(mlx_full, INTS(2, 2), I32("[0, 3]"), dtype), dtype, "[[0, 3], [0, 3]]");
    EXPECT(OP(mlx_full_like, F32("[1, 2]"), I32("5"), dtype), dtype, "[5, 5]");
    EXPECT(OP(mlx_identity, 2, dtype), dtype, "[[1, 0], [0, 1]]");
    EXPECT(OP(mlx_eye, 2, 3, 1, dtype), dtype, "[[0, 1, 0], [0, 0, 1]]");
    EXPECT(OP(mlx_tri, 3, 2, -1, dtype), dtype, "[[0, 0], [1, 0], [1, 1]]");
  }
  EXPECT_F32(OP(mlx_eye, 1, 2, 5, MLX_FLOAT32), "[[0, 0]]");
}

TEST(arange_counts_in_either_direction) {
  for (mlx_dtype dtype = MLX_UINT8; dtype <= MLX_BFLOAT16; dtype++)
    EXPECT(OP(mlx_arange, 1, 8, 3, dtype), dtype, "[1, 4, 7]");
  EXPECT_F32(OP(mlx_arange, 1, 0, -0.25, MLX_FLOAT32), "[1, 0.75, 0.5, 0.25]");
  EXPECT_I32(OP(mlx_arange, 5, 0, 1, MLX_INT32), "[]");
  EXPECT(OP(mlx_arange, 0x1p40, 0x1p40 + 2, 1, MLX_INT64), MLX_INT64, "[1099511627776, 1099511627777]");
  FOR_EACH_ISA
    EXPECT_SAME(OP(mlx_arange, 0, 100003, 1, MLX_FLOAT32), counting(MLX_FLOAT32, SHAPE(100003)));
}

TEST(triangles_of_each_matrix) {
  EXPECT_F32(OP(mlx_tril, F32("[[1, nan, inf], [4, 5, 6]]"), 0), "[[1, 0, 0], [4, 5, 0]]");
  EXPECT_I32(OP(mlx_triu, range(SHAPE(2, 2, 2)), 1), "[[[0, 1], [0, 0]], [[0, 5], [0, 0]]]");
}

/* ---- Views ---- */

TEST(reshaping_keeps_the_row_major_order_of_any_layout) {
  const Shape shapes[] = {SHAPE(24), SHAPE(6, 4), SHAPE(2, 12), SHAPE(4, 3, 2), SHAPE(2, 1, 3, 2, 2), SHAPE(3, 8)};
  FOR_EACH_DTYPE(dtype)
    FOR_EACH_LAYOUT(layout)
      FOR_EACH(shape, shapes) {
        Host x = host_random(dtype, SHAPE(2, 3, 4), -99, 99), want = x;
        want.shape = *shape;
        EXPECT_HOST(OP(mlx_reshape, array_in_layout(x, layout), DIMS(*shape)), want, 0);
      }
}

TEST(axes_are_added_removed_merged_and_split) {
  mlx_array x = range(SHAPE(2, 1, 3, 1));
  EXPECT_SHAPE(OP(mlx_reshape, x, INTS(-1, 2)), 3, 2);
  EXPECT_SHAPE(OP(mlx_reshape, I32("[]"), INTS(3, 0)), 3, 0);
  EXPECT_I32(OP(mlx_squeeze, x), "[[0, 1, 2], [3, 4, 5]]");
  EXPECT_SHAPE(OP(mlx_squeeze_axis, x, -1), 2, 1, 3);
  EXPECT_SHAPE(OP(mlx_squeeze_axes, x, INTS(3, 1)), 2, 3);
  EXPECT_SHAPE(OP(mlx_expand_dims, x, -1), 2, 1, 3, 1, 1);
  EXPECT_SHAPE(OP(mlx_expand_dims_axes, I32("[1, 2]"), INTS(-1, 0)), 1, 2, 1);
  EXPECT_SHAPE(OP(mlx_flatten, x, 1, -1), 2, 3);
  EXPECT_SHAPE(OP(mlx_flatten, I32("1"), 0, -1), 1);
  EXPECT_SHAPE(OP(mlx_unflatten, range(SHAPE(2, 6)), -1, INTS(3, -1)), 2, 3, 2);
  EXPECT_SHAPE(OP(mlx_atleast_1d, I32("1")), 1);
  EXPECT_SHAPE(OP(mlx_atleast_2d, I32("[1, 2]")), 1, 2);
  EXPECT_SHAPE(OP(mlx_atleast_3d, I32("[1, 2]")), 1, 2, 1);
  EXPECT_SHAPE(OP(mlx_atleast_3d, range(SHAPE(2, 3))), 2, 3, 1);
}

static Host permuted(Host x, Shape order) {
  Shape shape = order;
  for (int axis = 0; axis < order.rank; axis++) shape.dim[axis] = x.shape.dim[order.dim[axis]];
  Host result = host_zeros(x.dtype, shape);
  for (size_t i = 0; i < result.size; i++) {
    Shape to = position_of(shape, i), from = to;
    for (int axis = 0; axis < order.rank; axis++) from.dim[order.dim[axis]] = to.dim[axis];
    result.at[i] = x.at[offset_of(x.shape, from)];
  }
  return result;
}

TEST(every_transpose_of_three_axes) {
  const Shape orders[] = {SHAPE(0, 1, 2), SHAPE(0, 2, 1), SHAPE(1, 0, 2),
                          SHAPE(1, 2, 0), SHAPE(2, 0, 1), SHAPE(2, 1, 0)};
  FOR_EACH_DTYPE(dtype)
    FOR_EACH(order, orders) {
      Host x = host_random(dtype, SHAPE(3, 11, 18), -99, 99);
      FOR_EACH_ISA
        EXPECT_HOST(OP(mlx_transpose_axes, array_of(x), DIMS(*order)), permuted(x, *order), 0);
    }
  Host x = host_random(MLX_FLOAT32, SHAPE(67, 5, 301), -1, 1);
  EXPECT_HOST(OP(mlx_transpose, array_of(x)), permuted(x, SHAPE(2, 1, 0)), 0);
  EXPECT_HOST(OP(mlx_swapaxes, array_of(x), -1, 1), permuted(x, SHAPE(0, 2, 1)), 0);
  EXPECT_HOST(OP(mlx_moveaxis, array_of(x), 0, -1), permuted(x, SHAPE(1, 2, 0)), 0);
}

TEST(broadcasting_repeating_and_tiling) {
  EXPECT_I32(OP(mlx_broadcast_to, I32("[[1], [2]]"), INTS(1, 2, 3)), "[[[1, 1, 1], [2, 2, 2]]]");
  Arrays both = OPS(mlx_broadcast_arrays, VECTOR(I32("[[1], [2]]"), F32("[3, 4]")));
  EXPECT_I32(both.at[0], "[[1, 1], [2, 2]]");
  EXPECT_F32(both.at[1], "[[3, 4], [3, 4]]");
  EXPECT_I32(OP(mlx_repeat, range(SHAPE(2, 2)), 2), "[0, 0, 1, 1, 2, 2, 3, 3]");
  EXPECT_I32(OP(mlx_repeat_axis, range(SHAPE(2, 2)), 2, 0), "[[0, 1], [0, 1], [2, 3], [2, 3]]");
  EXPECT_I32(OP(mlx_repeat, I32("[1]"), 0), "[]");
  EXPECT_I32(OP(mlx_tile, I32("[1, 2]"), INTS(2, 2)), "[[1, 2, 1, 2], [1, 2, 1, 2]]");
  EXPECT_I32(OP(mlx_tile, I32("[[1], [2]]"), INTS(2)), "[[1, 1], [2, 2]]");
}

TEST(a_view_may_have_more_elements_than_an_int_can_count) {
  mlx_array x = OP(mlx_broadcast_to, range(SHAPE(100000)), INTS(100000, 100000));
  CHECK_EQUAL(mlx_array_size(x), 1e10);
  EXPECT_I32(OP(mlx_slice, x, INTS(-1, -2), INTS(100000, 100000), INTS(1, 1)), "[[99998, 99999]]");
}

TEST(an_array_may_have_many_axes) {
  enum { RANK = 14, SIZE = 1 << RANK };
  int twos[RANK];
  FOR_EACH(length, twos) *length = 2;
  Host want = host_zeros(MLX_INT32, SHAPE(SIZE));
  for (int i = 0; i < SIZE; i++) {
    int reversed = 0;
    for (int bit = 0; bit < RANK; bit++) reversed = reversed << 1 | (i >> bit & 1);
    want.at[i] = i - reversed;
  }
  mlx_array x = OP(mlx_reshape, range(SHAPE(SIZE)), twos, RANK);
  FOR_EACH_ISA
    EXPECT_HOST(OP(mlx_flatten, SUB(x, OP(mlx_transpose, x)), 0, -1), want, 0);
}

TEST(as_strided_counts_in_row_major_order) {
  FOR_EACH_LAYOUT(layout) {
    mlx_array x = array_in_layout(host_of(range(SHAPE(2, 3))), layout);
    EXPECT_I32(OP(mlx_as_strided, x, INTS(3, 2), (int64_t[]){1, 2}, 2, 1), "[[1, 3], [2, 4], [3, 5]]");
    EXPECT_I32(OP(mlx_as_strided, x, INTS(2, 2), (int64_t[]){0, -3}, 2, 5), "[[5, 2], [5, 2]]");
  }
}

TEST(view_reinterprets_the_bytes_of_the_last_axis) {
  EXPECT_I32(OP(mlx_view, F32("3"), MLX_INT32), "1077936128");
  EXPECT_F32(OP(mlx_view, C64("[1-2j]"), MLX_FLOAT32), "[1, -2]");
  EXPECT(OP(mlx_view, I32("[[258], [-1]]"), MLX_UINT8), MLX_UINT8, "[[2, 1, 0, 0], [255, 255, 255, 255]]");
  FOR_EACH_LAYOUT(layout) {
    mlx_array bytes = array_in_layout(host_parse(MLX_UINT8, "[[1, 1], [0, 2]]"), layout);
    EXPECT(OP(mlx_view, bytes, MLX_UINT16), MLX_UINT16, "[[257], [512]]");
  }
  mlx_array misaligned = evaluated(OP(mlx_slice, ARRAY(MLX_UINT8, "[9, 1, 1, 0, 0]"), INTS(1), INTS(5), INTS(1)));
  EXPECT_I32(plus(OP(mlx_view, misaligned, MLX_INT32), 1), "[258]");
}

TEST(contiguous_and_depends_keep_the_values_and_depends_runs_its_dependencies) {
  mlx_array x = OP(mlx_transpose, range(SHAPE(2, 2))), side = OP(mlx_sort, x);
  EXPECT_I32(OP(mlx_contiguous, x, true), "[[0, 2], [1, 3]]");
  EXPECT_I32(OP(mlx_contiguous, x, false), "[[0, 2], [1, 3]]");
  EXPECT_I32(first(arrays_in(GET(mlx_vector_array, mlx_depends, VECTOR(x), VECTOR(side)))), "[[0, 2], [1, 3]]");
  CHECK(is_available(side));
}

/* ---- Slices ---- */

TEST(slice_bounds_wrap_once_and_then_clamp) {
  static const struct {
    int start, stop, step;
    const char *want;
  } cases[] = {
      {1, 4, 1, "[1, 2, 3]"},  {0, 5, 2, "[0, 2, 4]"},   {-2, 99, 1, "[3, 4]"},
      {-99, -3, 1, "[0, 1]"},  {3, 1, 1, "[]"},          {5, 9, 1, "[]"},
      {4, 0, -2, "[4, 2]"},    {1, 3, -1, "[]"},         {-1, -6, -1, "[4, 3, 2, 1, 0]"},
      {99, -99, -3, "[4, 1]"}, {0, 5, INT32_MAX, "[0]"}, {4, INT32_MIN, INT32_MIN, "[4]"},
  };
  FOR_EACH(c, cases) {
    describe("%d:%d:%d", c->start, c->stop, c->step);
    EXPECT_I32(OP(mlx_slice, range(SHAPE(5)), &c->start, 1, &c->stop, 1, &c->step, 1), c->want);
  }
}

typedef struct {
  Shape start, stop, step, shape;
} Slice;

static Slice random_slice(Shape shape) {
  Slice slice = {shape, shape, shape, shape};
  for (int axis = 0; axis < shape.rank; axis++) {
    int n = shape.dim[axis], start = random_below(n), end = random_below(n);
    int step = (1 + random_below(3)) * (end < start ? -1 : 1);
    slice.start.dim[axis] = start;
    slice.stop.dim[axis] = step > 0 ? end + 1 : end - 1 - n;
    slice.step.dim[axis] = step;
    slice.shape.dim[axis] = (end - start) / step + 1;
  }
  return slice;
}

static Number *in_slice(Host x, const Slice *slice, size_t i) {
  Shape position = position_of(slice->shape, i);
  for (int axis = 0; axis < position.rank; axis++)
    position.dim[axis] = slice->start.dim[axis] + position.dim[axis] * slice->step.dim[axis];
  return &x.at[offset_of(x.shape, position)];
}

TEST(random_slices) {
  FOR_EACH_DTYPE(dtype)
    FOR_EACH_LAYOUT(layout)
      FOR_EACH_ISA {
        Host x = host_random(dtype, SHAPE(4, 5, 31), -99, 99);
        Slice slice = random_slice(x.shape);
        Host want = host_zeros(dtype, slice.shape);
        for (size_t i = 0; i < want.size; i++) want.at[i] = *in_slice(x, &slice, i);
        EXPECT_HOST(OP(mlx_slice, array_in_layout(x, layout), DIMS(slice.start), DIMS(slice.stop), DIMS(slice.step)),
                    want, 0);
      }
}

TEST(random_slice_updates) {
  static const struct {
    const char *name;
    __typeof__(mlx_slice_update) *op;
    Number (*combine)(Number, Number);
  } updates[] = {
      {"replace", mlx_slice_update, replace},    {"add", mlx_slice_update_add, add},
      {"prod", mlx_slice_update_prod, multiply}, {"max", mlx_slice_update_max, larger},
      {"min", mlx_slice_update_min, smaller},
  };
  FOR_EACH(u, updates)
    FOR_EACH_DTYPE(dtype)
      FOR_EACH_ISA {
        describe("%s of %s", u->name, dtypes[dtype].name);
        Host x = host_random(dtype, SHAPE(4, 5, 31), -9, 9);
        Slice slice = random_slice(x.shape);
        Host update = host_random(dtype, random_below(2) ? slice.shape : SHAPE(slice.shape.dim[1], 1), -9, 9);
        mlx_array got = OP(u->op, array_in_layout(x, random_below(LAYOUT_COUNT)),
                           array_in_layout(update, random_below(LAYOUT_COUNT)), DIMS(slice.start), DIMS(slice.stop),
                           DIMS(slice.step));
        for (size_t i = 0; i < size_of(slice.shape); i++) {
          Number *element = in_slice(x, &slice, i);
          *element = u->combine(*element, update.at[offset_of(update.shape, position_of(slice.shape, i))]);
        }
        EXPECT_HOST(got, x, dtype == MLX_COMPLEX64 ? 4 * FLT_EPSILON : 0);
      }
}

TEST(a_slice_update_casts_and_leaves_its_source_alone) {
  mlx_array x = range(SHAPE(4));
  EXPECT_I32(OP(mlx_slice_update, x, F32("7.9"), INTS(1), INTS(3), INTS(1)), "[0, 7, 7, 3]");
  EXPECT_I32(OP(mlx_slice_update, x, I32("7"), INTS(2), INTS(2), INTS(1)), "[0, 1, 2, 3]");
  EXPECT_I32(OP(mlx_slice_update, x, x, INTS(-1), INTS(-5), INTS(-1)), "[3, 2, 1, 0]");
  EXPECT_I32(x, "[0, 1, 2, 3]");
}

TEST(dynamic_slices_read_their_start_from_an_array) {
  mlx_array x = range(SHAPE(3, 4));
  EXPECT_I32(OP(mlx_slice_dynamic, x, I32("[2, 1]"), INTS(1, 0), INTS(2, 2)), "[[6, 7], [10, 11]]");
  EXPECT_I32(OP(mlx_slice_dynamic, x, ARRAY(MLX_UINT8, "[1]"), INTS(1), INTS(1, 3)), "[[1, 2, 3]]");
  EXPECT_I32(OP(mlx_slice_update_dynamic, x, I32("[[-1, -2]]"), plus(I32("[1, 0]"), 1), INTS(0, 1)),
             "[[0, 1, 2, 3], [4, 5, 6, 7], [8, -1, -2, 11]]");
}

/* ---- Padding ---- */

/* Where position i, counted from the first real element, reads from. -1 is the fill value. */
static int pad_source(const char *mode, int i, int n) {
  if (strcmp(mode, "constant") == 0) return i < 0 || i >= n ? -1 : i;
  if (strcmp(mode, "edge") == 0 || n == 1) return i < 0 ? 0 : i >= n ? n - 1 : i;
  if (strcmp(mode, "wrap") == 0) return (i % n + n) % n;
  int repeats_edge = strcmp(mode, "symmetric") == 0;
  while (i < 0 || i >= n) i = i < 0 ? -i - repeats_edge : 2 * (n - 1) - i + repeats_edge;
  return i;
}

static Host pad_axis(Host x, const char *mode, int axis, int low, int high, Number fill) {
  Shape shape = x.shape;
  shape.dim[axis] += low + high;
  Host result = host_zeros(x.dtype, shape);
  for (size_t i = 0; i < result.size; i++) {
    Shape position = position_of(shape, i);
    position.dim[axis] = pad_source(mode, position.dim[axis] - low, x.shape.dim[axis]);
    result.at[i] = position.dim[axis] < 0 ? fill : x.at[offset_of(x.shape, position)];
  }
  return result;
}

TEST(every_pad_mode_on_some_axes_and_wider_than_the_array) {
  const char *const modes[] = {"constant", "edge", "reflect", "symmetric", "wrap"};
  FOR_EACH(mode, modes)
    FOR_EACH_DTYPE(dtype)
      FOR_EACH_ISA {
        Host x = host_random(dtype, SHAPE(1 + random_below(3), 2, 1 + random_below(9)), -99, 99);
        int low[] = {random_below(12), random_below(8)}, high[] = {random_below(12), random_below(8)};
        describe("%s of %s %s", *mode, dtypes[dtype].name, shape_text(x.shape));
        Host want = pad_axis(pad_axis(x, *mode, 2, low[0], high[0], 7), *mode, 0, low[1], high[1], 7);
        mlx_array input = array_in_layout(x, random_below(LAYOUT_COUNT));
        EXPECT_HOST(OP(mlx_pad, input, INTS(-1, 0), low, 2, high, 2, I32("7"), *mode), want, 0);
      }
}

TEST(pad_modes_match_numpy) {
  mlx_array x = I32("[4, 5, 9]"), zero = I32("0");
  EXPECT_I32(OP(mlx_pad, x, INTS(0), INTS(5), INTS(2), zero, "reflect"), "[5, 4, 5, 9, 5, 4, 5, 9, 5, 4]");
  EXPECT_I32(OP(mlx_pad, x, INTS(0), INTS(5), INTS(2), zero, "symmetric"), "[5, 9, 9, 5, 4, 4, 5, 9, 9, 5]");
  EXPECT_I32(OP(mlx_pad_symmetric, I32("[[1]]"), 1, I32("8"), "constant"), "[[8, 8, 8], [8, 1, 8], [8, 8, 8]]");
  EXPECT_I32(OP(mlx_pad_symmetric, I32("[]"), 1, zero, "constant"), "[0, 0]");
}

/* ---- Joining and splitting ---- */

TEST(concatenating_pieces_of_any_length_and_layout) {
  FOR_EACH_DTYPE(dtype)
    for (int axis = 0; axis < 3; axis++) {
      Host whole = host_random(dtype, SHAPE(12, 12, 12), -99, 99);
      const int cuts[] = {0, 1, 1, 10, 12};
      Arrays pieces = {.count = COUNT(cuts) - 1};
      for (int k = 0; k < pieces.count; k++) {
        Slice slice = {.start = SHAPE(0, 0, 0), .step = SHAPE(1, 1, 1), .shape = whole.shape};
        slice.start.dim[axis] = cuts[k];
        slice.shape.dim[axis] = cuts[k + 1] - cuts[k];
        Host piece = host_zeros(dtype, slice.shape);
        for (size_t i = 0; i < piece.size; i++) piece.at[i] = *in_slice(whole, &slice, i);
        pieces.at[k] = array_in_layout(piece, random_below(LAYOUT_COUNT));
        EXPECT_HOST(OPS(mlx_split_sections, array_of(whole), cuts + 1, 3, axis).at[k], piece, 0);
      }
      FOR_EACH_ISA
        EXPECT_HOST(OP(mlx_concatenate_axis, vector_of(pieces), axis - 3), whole, 0);
    }
}

TEST(a_thousand_arrays_concatenate) {
  mlx_vector_array pieces = OWN(mlx_vector_array_new());
  for (int i = 0; i < 1000; i++) OK(mlx_vector_array_append_value(pieces, plus(scalar(MLX_INT32, i - 1), 1)));
  EXPECT_SAME(OP(mlx_concatenate, pieces), range(SHAPE(1000)));
}

TEST(stacking_and_splitting_evenly) {
  mlx_vector_array rows = VECTOR(I32("[1, 2]"), I32("[3, 4]"));
  EXPECT_I32(OP(mlx_stack, rows), "[[1, 2], [3, 4]]");
  EXPECT_I32(OP(mlx_stack_axis, rows, -1), "[[1, 3], [2, 4]]");
  Arrays halves = OPS(mlx_split, range(SHAPE(2, 4)), 2, -1);
  CHECK_EQUAL(halves.count, 2);
  EXPECT_I32(halves.at[1], "[[2, 3], [6, 7]]");
  EXPECT_I32(OPS(mlx_split_sections, range(SHAPE(3)), INTS(1, 9), 0).at[2], "[]");
}

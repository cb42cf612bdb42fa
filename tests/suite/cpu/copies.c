/* Copies between layouts, of every item size, against a loop over the elements. */
#include "support/arrays.h"

static const mlx_dtype of_each_size[] = {MLX_UINT8, MLX_INT16, MLX_INT32, MLX_INT64};

/* A slice of `base`, which is then transposed. An axis whose step is 0 is broadcast. */
typedef struct {
  Shape base, start, stop, step, order, shape;
} View;

static int random_extent(void) {
  switch (random_below(8)) {
  case 0: return 1 + random_below(300);
  case 1: return 16 << random_below(3);
  case 2:
  case 3: return 1 + random_below(20);
  default: return 1 + random_below(5);
  }
}

static Shape random_shape(size_t least, size_t most) {
  Shape shape = SCALAR;
  while (size_of(shape) < least || size_of(shape) > most) {
    shape.rank = 1 + random_below(4);
    for (int axis = 0; axis < shape.rank; axis++) shape.dim[axis] = random_extent();
  }
  return shape;
}

static View random_view(Shape shape, bool is_target) {
  View v = {shape, shape, shape, shape, shape, shape};
  for (int axis = 0; axis < shape.rank; axis++) v.order.dim[axis] = axis;
  if (!is_target && random_below(2))
    for (int axis = 1; axis < shape.rank; axis++) {
      int other = random_below(axis + 1);
      v.order.dim[axis] = v.order.dim[other];
      v.order.dim[other] = axis;
    }
  int stepped = random_below(2 * shape.rank);
  for (int k = 0; k < shape.rank; k++) {
    int axis = v.order.dim[k], step = k == stepped ? 2 + random_below(7) : 1;
    if (!is_target && random_below(6) == 0) step = 0;
    int span = (shape.dim[k] - 1) * step + 1, margin = random_below(4) == 0;
    bool reverses = random_below(6) == 0;
    v.base.dim[axis] = span + margin;
    v.step.dim[axis] = reverses ? -step : step;
    v.start.dim[axis] = reverses ? span - 1 : 0;
    v.stop.dim[axis] = reverses ? -span - margin - 1 : span;
  }
  return v;
}

static size_t place_in_base(const View *v, size_t element) {
  Shape position = position_of(v->shape, element), in_base = v->start;
  for (int k = 0; k < position.rank; k++)
    in_base.dim[v->order.dim[k]] += position.dim[k] * v->step.dim[v->order.dim[k]];
  return offset_of(v->base, in_base);
}

static mlx_array array_viewed(View v, Host base) {
  for (int axis = 0; axis < v.step.rank; axis++)
    if (v.step.dim[axis] == 0) v.step.dim[axis] = 1, v.stop.dim[axis] = 1;
  mlx_array slice = OP(mlx_slice, array_of(base), DIMS(v.start), DIMS(v.stop), DIMS(v.step));
  return OP(mlx_broadcast_to, OP(mlx_transpose_axes, slice, DIMS(v.order)), DIMS(v.shape));
}

static void check_copies(mlx_dtype dtype, Shape shape) {
  size_t mark = pool_mark();
  View from = random_view(shape, false), to = random_view(shape, true);
  describe("%s %s, by steps of %s and %s", dtypes[dtype].name, shape_text(shape), shape_text(from.step),
           shape_text(to.step));
  Host source = host_random(dtype, from.base, lowest_of(dtype) / 2, highest_of(dtype) / 2);
  Host dense = host_zeros(dtype, shape), target = host_random(dtype, to.base, 0, 100);
  mlx_array x = array_viewed(from, source), before = array_of(target);
  for (size_t i = 0; i < dense.size; i++)
    target.at[place_in_base(&to, i)] = dense.at[i] = source.at[place_in_base(&from, i)];
  mlx_array want = array_of(dense), updated = array_of(target);
  FOR_EACH_ISA {
    EXPECT_SAME(OP(mlx_contiguous, x, false), want);
    EXPECT_SAME(OP(mlx_maximum, x, want), want); /* A loop copies its operand a range at a time. */
    EXPECT_SAME(OP(mlx_minimum, x, want), want);
    EXPECT_SAME(OP(mlx_slice_update, before, x, DIMS(to.start), DIMS(to.stop), DIMS(to.step)), updated);
  }
  pool_release(mark);
}

TEST(copies_between_random_layouts) {
  for (int round = 0; round < 150; round++)
    FOR_EACH(dtype, of_each_size) check_copies(*dtype, random_shape(100, round % 4 ? 600 : 5000));
}

TEST(copies_in_tiles_on_several_threads) {
  OK(braze_set_threads(3));
  const Shape shapes[] = {SHAPE(392, 401), SHAPE(50001, 3), SHAPE(70, 33, 68)};
  FOR_EACH(dtype, of_each_size)
    FOR_EACH(shape, shapes) check_copies(*dtype, *shape);
}

TEST(transposes_of_whole_and_ragged_squares) {
  FOR_EACH(dtype, of_each_size) {
    Host x = host_random(*dtype, SHAPE(200, 147), 0, 250), want = host_zeros(*dtype, SHAPE(147, 200));
    for (size_t i = 0; i < x.size; i++) want.at[i % 147 * 200 + i / 147] = x.at[i];
    FOR_EACH_ISA
      EXPECT_HOST(OP(mlx_contiguous, OP(mlx_transpose, array_of(x)), false), want, 0);
  }
}

/* Stable sorts of every dtype, against counting what comes before each element. */
#include "support/axes.h"
#include "support/functions.h"

static bool sorts_before(Number a, Number b) { return isnan(creall(b)) ? !isnan(creall(a)) : precedes(a, b); }

/* An element's place is the number of elements that must come before it. */
static void check_sort(Host x, int axis) {
  Host values = host_zeros(x.dtype, x.shape), order = host_zeros(MLX_UINT32, x.shape);
  for (size_t number = 0; number < line_count(x.shape, axis); number++) {
    Line line = line_of(x.shape, axis, number);
    for (int i = 0; i < line.length; i++) {
      Number value = *on_line(x, line, i);
      int place = 0;
      for (int j = 0; j < line.length; j++)
        place += j < i ? !sorts_before(value, *on_line(x, line, j)) : sorts_before(*on_line(x, line, j), value);
      *on_line(values, line, place) = value;
      *on_line(order, line, place) = i;
    }
  }
  describe("%s %s along %d", dtypes[x.dtype].name, shape_text(x.shape), axis);
  mlx_array input = array_in_layout(x, random_below(LAYOUT_COUNT));
  int kth = random_below(x.shape.dim[axis]);
  mlx_array index = OP(mlx_arange, kth, kth + 1, 1, MLX_INT32);
  int length = x.shape.dim[axis], few = length < 17 ? length - 1 : 1 + random_below(16);
  mlx_array top = OP(mlx_take_axis, array_of(values), OP(mlx_arange, length - few, length, 1, MLX_INT32), axis);
  FOR_EACH_ISA {
    EXPECT_SAME(OP(mlx_topk_axis, input, few, axis), top);
    EXPECT_HOST(OP(mlx_sort_axis, input, axis), values, 0);
    EXPECT_HOST(OP(mlx_argsort_axis, input, axis), order, 0);
    EXPECT_SAME(OP(mlx_take_axis, OP(mlx_argpartition_axis, input, kth, axis), index, axis),
                OP(mlx_take_axis, array_of(order), index, axis));
  }
}

TEST(sorting_is_stable_and_puts_nan_last) {
  FOR_EACH_DTYPE(dtype) {
    Host x = host_random(dtype, SHAPE(3, 4, 67), -20, 20);
    const Number specials[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0};
    for (size_t i = 0; dtypes[dtype].kind == REAL && i < x.size; i += 5)
      x.at[i] = specials[random_below(COUNT(specials))];
    for (int axis = 0; axis < 3; axis++) check_sort(x, axis);
  }
  check_sort(host_random(MLX_INT32, SHAPE(2001), -300, 300), 0);
}

TEST(lines_are_sorted_along_any_axis_of_any_shape) {
  const Shape shapes[] = {SHAPE(70, 19), SHAPE(37, 35), SHAPE(2, 33, 1, 3), SHAPE(5, 1, 2, 9)};
  FOR_EACH(shape, shapes)
    for (int axis = 0; axis < shape->rank; axis++) {
      check_sort(host_random(MLX_FLOAT32, *shape, -20, 20), axis);
      check_sort(host_random(MLX_INT64, *shape, -20, 20), axis);
    }
}

TEST(sorting_without_an_axis_flattens) {
  EXPECT_I32(OP(mlx_sort, I32("[[3, 1], [2, 0]]")), "[0, 1, 2, 3]");
  EXPECT(OP(mlx_argsort, I32("[[3, 1], [2, 0]]")), MLX_UINT32, "[3, 1, 2, 0]");
  EXPECT_I32(OP(mlx_sort, I32("[]")), "[]");
}

/* A random graph's steps that index. Each applies to an array with elements and axes, and keeps near the graph's
 * size. */
#include "random_steps.h"

static bool fits(const Graph *graph, size_t size) { return size <= 2 * size_of(graph->shape) + 16; }

static bool can_index(const Graph *graph, mlx_array x) {
  return mlx_array_ndim(x) > 0 && mlx_array_ndim(x) <= 4 && mlx_array_size(x) > 0 && fits(graph, mlx_array_size(x));
}

static mlx_array reshaped(mlx_array x, Shape shape) { return OP(mlx_reshape, x, DIMS(shape)); }

/* x or a value of the same shape, which is often still to be computed. */
static mlx_array sibling_of(const Graph *graph, mlx_array x) {
  mlx_array y = partner_of(graph, x);
  Shape both;
  broadcast_shapes(shape_of(x), shape_of(y), &both);
  if (one_in(3) || both.rank != (int)mlx_array_ndim(x) || size_of(both) != mlx_array_size(x)) return x;
  return one_in(2) ? finish(graph, ADD(x, y)) : finish(graph, OP(mlx_broadcast_to, y, DIMS(both)));
}

/* From `low` up to `high`: stored, computed, or linear, which the planner turns into strides. */
static mlx_array random_indices(const Graph *graph, Shape shape, int low, int high) {
  static const mlx_dtype narrow[] = {MLX_INT8, MLX_UINT8, MLX_INT16, MLX_UINT16},
                         wide[] = {MLX_INT32, MLX_INT32, MLX_UINT32, MLX_INT64, MLX_UINT64};
  mlx_dtype dtype = high < 100 && one_in(3) ? ONE_OF(narrow) : ONE_OF(wide);
  int count = (int)size_of(shape), form = random_below(6);
  if (form < 2 && count <= high) {
    int start = random_below(2) * random_below(high - count + 1);
    return finish(graph, reshaped(form ? OP(mlx_arange, start, start + count, 1, dtype)
                                       : OP(mlx_arange, start + count - 1, start - 1, -1, MLX_INT32),
                                  shape));
  }
  if (form == 2) {
    mlx_array multiples = finish(graph, times(reshaped(OP(mlx_arange, 0, count, 1, MLX_INT32), shape), 7));
    return finish(graph, OP(mlx_remainder, multiples, scalar(MLX_INT32, high)));
  }
  Host values = host_random(dtype, shape, low, high);
  mlx_array stored = array_in_layout(values, one_in(2) ? DENSE : random_below(LAYOUT_COUNT));
  pool_drop(values.at);
  return form == 3 ? finish(graph, OP(mlx_minimum, stored, scalar(dtype, high / 2))) : stored;
}

/* How many indices to draw, if each selects `block` elements: one, a few, or enough to fill the graph's size. */
static int random_count(const Graph *graph, size_t block) {
  int most = (int)(size_of(graph->shape) / block);
  return one_in(6) || most < 2 ? 1 : one_in(2) ? most : 1 + random_below(most);
}

static mlx_array indices_along(const Graph *graph, mlx_array x, int axis) {
  Shape shape = shape_of(x);
  int n = shape.dim[axis];
  for (int other = 0; other < shape.rank; other++)
    if (one_in(6)) shape.dim[other] = 1;
  shape.dim[axis] = one_in(3) ? 1 : one_in(2) ? n : random_count(graph, mlx_array_size(x) / n);
  return random_indices(graph, shape, -n, n);
}

/* Blocks of an array, placed by one index array or by two. */
typedef struct {
  Arrays indices;
  int axes[2];
  Shape block;
} Blocks;

static Blocks random_blocks(const Graph *graph, mlx_array x) {
  Shape shape = shape_of(x);
  Blocks b = {{.count = shape.rank > 1 && one_in(2) ? 2 : 1}, {random_below(shape.rank)}, shape};
  if (b.indices.count == 2) b.axes[1] = (b.axes[0] + 1 + random_below(shape.rank - 1)) % shape.rank;
  for (int axis = 0; axis < shape.rank; axis++) {
    int n = shape.dim[axis];
    if (axis == b.axes[0] || axis == b.axes[b.indices.count - 1])
      b.block.dim[axis] = one_in(5) ? 1 + random_below(n < 4 ? n : 4) : 1;
    else if (one_in(4))
      b.block.dim[axis] = 1 + random_below(n);
  }
  int count = random_count(graph, size_of(b.block)), columns = count > 3 && one_in(3) ? 3 : 1;
  for (int k = 0; k < b.indices.count; k++) {
    int n = shape.dim[b.axes[k]], last = n - b.block.dim[b.axes[k]];
    Shape leading = columns == 1 ? SHAPE(count) : k ? SHAPE(columns) : SHAPE(count / columns, one_in(2) ? columns : 1);
    b.indices.at[k] = random_indices(graph, leading, last == n - 1 ? -n : 0, last + 1);
  }
  return b;
}

static mlx_array gather_blocks(mlx_array x, const Blocks *b) {
  return OP(mlx_gather, x, vector_of(b->indices), b->axes, b->indices.count, DIMS(b->block));
}

mlx_array gather_step(const Graph *graph, mlx_array x) {
  if (!can_index(graph, x)) return x;
  int axis = random_axis(x), n = mlx_array_dim(x, axis), size = (int)mlx_array_size(x);
  switch (random_below(6)) {
  case 0: return OP(mlx_take, x, random_indices(graph, size_of(graph->shape) ? graph->shape : SCALAR, -size, size));
  case 1: return OP(mlx_take_axis, x, random_indices(graph, SHAPE(n), -n, n), axis);
  case 2:
    return OP(mlx_take_axis, x, random_indices(graph, one_in(4) ? SCALAR : SHAPE(random_count(graph, size / n)), -n, n),
              axis);
  case 3: return OP(mlx_take_along_axis, x, indices_along(graph, x, axis), axis);
  case 4: return OP(mlx_take_along_axis, x, finish(graph, OP(mlx_argsort_axis, x, axis)), axis);
  default: {
    Blocks blocks = random_blocks(graph, x);
    return OP(mlx_squeeze, gather_blocks(x, &blocks));
  }
  }
}

/* A GPU adds updates in no fixed order, so there they are small whole numbers, whose sums are exact. */
static mlx_array addend(const Graph *graph, mlx_array x) {
  if (!testing_gpu) return x;
  return finish(graph, OP(mlx_astype, finish(graph, OP(mlx_greater, x, scalar_like(x, 1))), mlx_array_dtype(x)));
}

mlx_array scatter_along_step(const Graph *graph, mlx_array x) {
  if (!can_index(graph, x)) return x;
  int axis = random_axis(x);
  mlx_array indices = indices_along(graph, x, axis);
  mlx_array taken = finish(graph, OP(mlx_take_along_axis, sibling_of(graph, x), indices, axis));
  mlx_array updates = one_in(5) ? scalar_like(x, 2) : finish(graph, plus(taken, 1));
  if (one_in(4)) x = OP(mlx_zeros_like, x);
  return one_in(2) ? OP(mlx_put_along_axis, x, indices, updates, axis)
                   : OP(mlx_scatter_add_axis, addend(graph, x), indices, addend(graph, updates), axis);
}

mlx_array scatter_step(const Graph *graph, mlx_array x) {
  if (!can_index(graph, x)) return x;
  /* Many updates to a small array go through private tables. */
  Shape shape = shape_of(x), start = {.rank = shape.rank}, ones = shape;
  for (int axis = 0; axis < shape.rank; axis++) {
    ones.dim[axis] = 1;
    if (one_in(2)) shape.dim[axis] = 1 + random_below(shape.dim[axis] < 20 ? shape.dim[axis] : 20);
  }
  mlx_array target = one_in(2) ? x : OP(mlx_slice, x, DIMS(start), DIMS(shape), DIMS(ones));
  Blocks b = random_blocks(graph, target);
  mlx_array taken = finish(graph, gather_blocks(x, &b));
  mlx_array updates = finish(graph, MUL(taken, random_array(mlx_array_dtype(x), shape_of(taken), -2, 2)));
  mlx_vector_array indices = vector_of(b.indices);
  int choice = random_below(kind_of(x) == COMPLEX ? 3 : 5);
  if (choice == 0) return OP(mlx_scatter, target, indices, updates, b.axes, b.indices.count);
  if (choice < 3)
    return OP(mlx_scatter_add, addend(graph, target), indices, addend(graph, updates), b.axes, b.indices.count);
  __typeof__(mlx_scatter) *extreme = choice == 3 ? mlx_scatter_max : mlx_scatter_min;
  return with_plain_zeros(graph, OP(extreme, target, indices, updates, b.axes, b.indices.count));
}

mlx_array pad_step(const Graph *graph, mlx_array x) {
  if (!can_index(graph, x)) return x;
  int axes[] = {random_axis(x), 0}, low[] = {random_below(3), random_below(2)}, high[] = {random_below(3), 1};
  size_t count = axes[0] != 0 && one_in(2) ? 2 : 1;
  return OP(mlx_pad, x, axes, count, low, count, high, count, I32("1"), one_in(3) ? "edge" : "constant");
}

mlx_array join_step(const Graph *graph, mlx_array x) {
  if (!can_index(graph, x)) return x;
  int axis = random_axis(x), n = mlx_array_dim(x, axis);
  mlx_array y = sibling_of(graph, x);
  switch (random_below(8)) {
  case 0: return OP(mlx_concatenate_axis, VECTOR(x, y), axis);
  case 1: {
    Arrays parts = OPS(mlx_split_sections, x, INTS(random_below(n + 1)), axis);
    return OP(mlx_concatenate_axis, VECTOR(finish(graph, times(parts.at[1], 2)), parts.at[0]), axis);
  }
  case 2: return OP(mlx_concatenate_axis, VECTOR(x, OP(mlx_take_axis, y, I32("[0]"), axis), x), axis);
  case 3: return OP(mlx_stack_axis, VECTOR(y, x), axis + random_below(2));
  case 4: return OP(mlx_roll_axis, x, INTS(random_below(2 * n) - n), axis);
  case 5: return OP(mlx_repeat_axis, x, 2 + random_below(2), axis);
  case 6: return OP(mlx_tile, x, INTS(1 + random_below(2), 1 + random_below(2)));
  default: return mlx_array_ndim(x) < 2 ? x : OP(axis ? mlx_tril : mlx_triu, x, random_below(5) - 2);
  }
}

/* An array that is computed from positions alone. It broadcasts to `shape`. */
static mlx_array generated(Shape shape) {
  static const mlx_dtype counts[] = {MLX_INT32, MLX_FLOAT32, MLX_INT64, MLX_UINT8, MLX_FLOAT64, MLX_BFLOAT16};
  int n = shape.dim[shape.rank - 1], size = (int)size_of(shape);
  mlx_dtype dtype = ONE_OF(counts);
  mlx_array key = GET(mlx_array, mlx_random_key, random_word());
  switch (random_below(7)) {
  case 0: return OP(mlx_arange, 0, n, 1, dtype);
  case 1: return reshaped(OP(mlx_arange, 5, 5 + 3 * size, 3, dtype), shape);
  case 2:
    return OP(mlx_transpose, reshaped(OP(mlx_arange, 0.25, 0.25 - size / 2.0, -0.5, MLX_FLOAT32),
                                      shape_of(OP(mlx_transpose, OP(mlx_zeros, DIMS(shape), dtype)))));
  case 3:
    return shape.rank < 2 ? OP(mlx_linspace, -1, 1, n, MLX_FLOAT32)
                          : OP(mlx_eye, shape.dim[shape.rank - 2], n, random_below(3) - 1, dtype);
  case 4: return OP(mlx_random_bits, DIMS(shape), 1 << random_below(3), key);
  case 5: return OP(mlx_random_bernoulli, F32("0.5"), DIMS(shape), key);
  default: return OP(mlx_random_normal, &n, 1, MLX_FLOAT32, 0, 1, key);
  }
}

mlx_array generate_step(const Graph *graph, mlx_array x) {
  if (!can_index(graph, x)) return x;
  mlx_array made = finish(graph, generated(shape_of(x)));
  return one_in(3) ? made : one_in(2) ? ADD(x, made) : MUL(made, x);
}

mlx_array cumulative_step(const Graph *graph, mlx_array x) {
  if (!can_index(graph, x)) return x;
  int axis = random_axis(x);
  bool reverse = one_in(3), inclusive = !one_in(3);
  switch (random_below(kind_of(x) == COMPLEX ? 3 : 8)) {
  case 0:
  case 1: return OP(mlx_cumsum_axis, x, axis, reverse, inclusive, NO_DTYPE);
  case 2: return OP(mlx_cumprod_axis, x, axis, reverse, inclusive, NO_DTYPE);
  case 3: return with_plain_zeros(graph, OP(mlx_cummax_axis, x, axis, reverse, inclusive));
  case 4: return with_plain_zeros(graph, OP(mlx_cummin_axis, x, axis, reverse, inclusive));
  case 5: return OP(mlx_logcumsumexp_axis, x, axis, reverse, inclusive);
  case 6: return OP(mlx_argmax_axis, x, axis, inclusive);
  default: return OP(mlx_take_along_axis, x, finish(graph, OP(mlx_argmin_axis, x, axis, true)), axis);
  }
}

/* Windows along an axis, which may overlap, and often a reduction over each, as in pooling. */
mlx_array window_step(const Graph *graph, mlx_array x) {
  if (!can_index(graph, x)) return x;
  Shape from = shape_of(x), shape = {.rank = from.rank + 1};
  int axis = random_axis(x), n = from.dim[axis], width = 1 + random_below(n < 18 ? n : 18),
      step = 1 + random_below(width + 1);
  if (!fits(graph, mlx_array_size(x) / 2 * width / step)) step = width;
  int64_t strides[MAX_RANK], stride = 1;
  for (int i = from.rank - 1; i >= 0; stride *= from.dim[i--]) {
    shape.dim[i + (i >= axis)] = i == axis ? width : from.dim[i];
    strides[i + (i >= axis)] = stride;
  }
  shape.dim[axis] = (n - width) / step + 1;
  strides[axis] = step * strides[axis + 1];
  mlx_array windows = finish(graph, OP(mlx_as_strided, x, DIMS(shape), strides, shape.rank, 0));
  if (one_in(4)) return windows;
  if (one_in(3)) windows = finish(graph, MUL(windows, sibling_of(graph, windows)));
  if (kind_of(x) == COMPLEX || one_in(2)) return OP(mlx_sum_axis, windows, axis + 1, false);
  return with_plain_zeros(graph, OP(mlx_max_axis, windows, axis + 1, false));
}

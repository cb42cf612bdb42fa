#include "random_graph.h"

#include "control.h"
#include "random_steps.h"

static mlx_dtype random_dtype(void) { return one_in(2) ? MLX_FLOAT32 : (mlx_dtype)random_below(DTYPE_COUNT); }

/* ---- Inputs ---- */

static mlx_array random_input(Shape shape, bool may_broadcast) {
  for (int axis = 0; may_broadcast && axis < shape.rank; axis++)
    if (one_in(3)) shape.dim[axis] = 1;
  Host x = host_random(random_dtype(), shape, -4, 4);
  const Number specials[] = {NAN, INFINITY, -INFINITY, 0.0, -0.0, 1e-40};
  for (int i = one_in(2) ? 3 : 0; i > 0 && x.size > 0 && is_inexact(x.dtype); i--) {
    int position = random_below((int)x.size);
    x.at[position] = ONE_OF(specials);
  }
  mlx_array input = array_in_layout(x, one_in(2) ? DENSE : random_below(LAYOUT_COUNT));
  pool_drop(x.at);
  return one_in(2) ? evaluated(input) : input;
}

Arrays inputs_of(const Graph *graph) {
  seed_samples(~graph->seed);
  Arrays inputs = {.count = INPUT_COUNT};
  for (int i = 0; i < INPUT_COUNT; i++) inputs.at[i] = random_input(graph->shape, i > 0);
  return inputs;
}

/* ---- Steps ---- */

static mlx_array unary_step(const Graph *graph, mlx_array x) {
  static const UnaryOp general[] = {mlx_abs, mlx_square, mlx_conjugate, mlx_logical_not, mlx_copy, mlx_real};
  static const UnaryOp real[] = {mlx_exp,   mlx_log,  mlx_tanh, mlx_erf,   mlx_sigmoid, mlx_sqrt, mlx_rsqrt,
                                 mlx_floor, mlx_sign, mlx_sin,  mlx_log1p, mlx_isnan,   mlx_ceil, mlx_reciprocal};
  UnaryOp op = kind_of(x) == COMPLEX || one_in(4) ? ONE_OF(general) : ONE_OF(real);
  return OP(op, x);
}

static mlx_array binary_step(const Graph *graph, mlx_array x) {
  static const BinaryOp general[] = {mlx_add, mlx_subtract, mlx_multiply, mlx_add, mlx_divide, mlx_not_equal};
  static const BinaryOp real[] = {mlx_maximum, mlx_minimum, mlx_less, mlx_remainder, mlx_floor_divide, mlx_logaddexp};
  mlx_array y = one_in(5) ? scalar_like(x, random_between(0, 3)) : partner_of(graph, x);
  BinaryOp op = kind_of(x) != COMPLEX && kind_of(y) != COMPLEX && one_in(3) ? ONE_OF(real) : ONE_OF(general);
  mlx_array result = one_in(2) ? OP(op, x, y) : OP(op, y, x);
  return op == mlx_maximum || op == mlx_minimum ? with_plain_zeros(graph, result) : result;
}

static mlx_array select_step(const Graph *graph, mlx_array x) {
  mlx_array y = partner_of(graph, x);
  return OP(mlx_where, finish(graph, OP(mlx_greater, x, y)), y, finish(graph, times(x, 3)));
}

static mlx_array cast_step(const Graph *graph, mlx_array x) { return OP(mlx_astype, x, random_dtype()); }

static mlx_array reduce_step(const Graph *graph, mlx_array x) {
  static __typeof__(mlx_sum_axes) *const ops[] = {mlx_sum_axes, mlx_sum_axes, mlx_mean_axes, mlx_prod_axes,
                                                  mlx_any_axes, mlx_max_axes, mlx_min_axes};
  if (mlx_array_ndim(x) == 0) return x;
  int axes[] = {random_axis(x), 0};
  size_t count = axes[0] != 0 && one_in(4) ? 2 : 1;
  bool keepdims = !one_in(4), has_extremes = mlx_array_size(x) > 0 && kind_of(x) != COMPLEX;
  int choice = random_below(has_extremes ? 7 : 5);
  mlx_array result = OP(ops[choice], x, axes, count, keepdims);
  if (choice >= 5) result = with_plain_zeros(graph, result);
  return keepdims && one_in(2) ? SUB(x, finish(graph, result)) : result;
}

static mlx_array slice_step(const Graph *graph, mlx_array x) {
  Shape stop = shape_of(x), start = {.rank = stop.rank}, step = stop;
  for (int axis = 0; axis < stop.rank; axis++) step.dim[axis] = 1;
  if (stop.rank == 0) return x;
  int axis = random_axis(x);
  if (one_in(3)) {
    start.dim[axis] = random_below(2);
    step.dim[axis] = 1 + random_below(3);
  } else {
    start.dim[axis] = -1;
    step.dim[axis] = one_in(4) ? -2 : -1;
    stop.dim[axis] = -stop.dim[axis] - 1;
  }
  mlx_array part = OP(mlx_slice, x, DIMS(start), DIMS(stop), DIMS(step));
  if (!one_in(3)) return part;
  return OP(mlx_slice_update, x, finish(graph, plus(part, 1)), DIMS(start), DIMS(stop), DIMS(step));
}

static mlx_array view_step(const Graph *graph, mlx_array x) {
  Shape shape = shape_of(x), both;
  switch (random_below(4)) {
  case 0: return OP(mlx_transpose, x);
  case 1: return OP(mlx_reshape, OP(mlx_transpose, x), DIMS(shape));
  case 2: return shape.rank < 2 ? x : OP(mlx_flatten, x, 0, 1);
  default:
    if (!broadcast_shapes(shape, graph->shape, &both) || size_of(both) > size_of(graph->shape)) return x;
    return OP(mlx_broadcast_to, x, DIMS(both));
  }
}

static mlx_array matmul_step(const Graph *graph, mlx_array x) {
  if (!graph->has_matmul || mlx_array_ndim(x) == 0 || mlx_array_dim(x, -1) > 400) return x;
  int n = mlx_array_dim(x, -1);
  return OP(mlx_matmul, x, random_array(MLX_FLOAT32, SHAPE(n, n), -0.5, 0.5));
}

static mlx_array product_step(const Graph *graph, mlx_array x) {
  mlx_array y = partner_of(graph, x);
  if (!graph->has_matmul || mlx_array_ndim(x) < 2 || mlx_array_ndim(y) < 2) return x;
  if (mlx_array_dim(x, -1) != mlx_array_dim(y, -1) || mlx_array_dim(y, -2) > mlx_array_dim(x, -1)) return x;
  /* The order of a product's sums depends on its factors' strides, so both are made dense. */
  mlx_array left = finish(graph, OP(mlx_astype, x, MLX_FLOAT32)), right = OP(mlx_swapaxes, y, -1, -2);
  return OP(mlx_matmul, OP(mlx_contiguous, left, false), OP(mlx_contiguous, right, false));
}

/* Products of one array, which may share a step with each other and with the loops around them. */
static mlx_array layer_step(const Graph *graph, mlx_array x) {
  static const mlx_dtype floats[] = {MLX_FLOAT32, MLX_FLOAT64, MLX_FLOAT16, MLX_BFLOAT16};
  if (!graph->has_matmul || mlx_array_ndim(x) == 0 || mlx_array_dim(x, -1) > 400) return x;
  int n = mlx_array_dim(x, -1);
  mlx_dtype dtype = ONE_OF(floats);
  mlx_array input = finish(graph, OP(mlx_astype, OP(mlx_contiguous, x, false), dtype));
  mlx_array result = one_in(2) ? x : partner_of(graph, x);
  for (int count = 1 + random_below(5); count > 0; count--) {
    mlx_array w = random_array(dtype, SHAPE(n, n), -0.5, 0.5);
    mlx_array product = finish(graph, OP(mlx_matmul, input, one_in(2) ? w : OP(mlx_transpose, w)));
    result = finish(graph, one_in(2) ? ADD(result, product) : OP(mlx_maximum, product, result));
  }
  return result;
}

/* ---- Steps with bodies, which the reference calls directly. Like a branch or a loop, it gives dense results, since
 * the order of a later sum depends on strides. ---- */

FORMULA(damped, OP(mlx_astype, ADD(times(x[0], 0.5), x[1]), mlx_array_dtype(x[0])))
FORMULA(kept, x[0])

static mlx_array compiled_step(const Graph *graph, mlx_array x) {
  Arrays in = ARRAYS(x, partner_of(graph, x));
  mlx_closure (*wrap)(mlx_closure) = one_in(3) ? checkpointed : one_in(2) ? shapeless : compiled;
  return graph->op_by_op ? damped(in.at) : first(apply(wrap(closure(damped)), in));
}

static mlx_array branch_step(const Graph *graph, mlx_array x) {
  mlx_array predicate = OP(mlx_all, partner_of(graph, x), false);
  if (graph->op_by_op) return item_of(predicate) != 0 ? damped(ARRAYS(x, x).at) : OP(mlx_contiguous, x, false);
  return first(cond(predicate, closure(damped), closure(kept), ARRAYS(x, x)));
}

static mlx_array row_of(mlx_array x, int row) { return OP(mlx_take_axis, x, scalar(MLX_INT32, row), 0); }

enum { SCAN_KINDS = 6, MOST_ROWS = 40 };

/* From two states and a row, to the next states and a row to stack. */
static Arrays scan_body(Arrays x, void *kind) {
  mlx_array a = x.at[0], b = x.at[1], row = x.at[2], next = damped(ARRAYS(a, row).at);
  switch (*(int *)kind) {
  case 0: return ARRAYS(next, b, a);
  case 1: return ARRAYS(b, next, next);
  case 2: return ARRAYS(b, a, row);
  case 3: return ARRAYS(next, damped(ARRAYS(b, next).at), OP(mlx_abs, b));
  case 4: return ARRAYS(damped(ARRAYS(next, OP(mlx_any, b, false)).at), row, OP(mlx_all, next, false));
  default: return ARRAYS(OP(mlx_reshape, OP(mlx_transpose, next), DIMS(shape_of(a))), a, OP(mlx_transpose, b));
  }
}

static Arrays unrolled_scan(int kind, Arrays state, mlx_array x, bool reverse) {
  mlx_array rows[MOST_ROWS];
  int n = mlx_array_dim(x, 0);
  for (int i = 0; i < n; i++) {
    int row = reverse ? n - 1 - i : i;
    state = scan_body(ARRAYS(state.at[0], state.at[1], row_of(x, row)), &kind);
    OK(mlx_eval(vector_of(state)));
    rows[row] = state.at[2];
  }
  return ARRAYS(state.at[0], state.at[1], OP(mlx_stack, OWN(mlx_vector_array_new_data(rows, (size_t)n))));
}

static mlx_array scan_step(const Graph *graph, mlx_array x) {
  if (mlx_array_ndim(x) == 0 || mlx_array_size(x) == 0 || mlx_array_dim(x, 0) > MOST_ROWS) return x;
  int kind = random_below(SCAN_KINDS), result = random_below(3);
  bool reverse = one_in(2);
  Arrays state = ARRAYS(row_of(x, 0), row_of(x, -1));
  if (graph->op_by_op) return OP(mlx_contiguous, unrolled_scan(kind, state, x, reverse).at[result], false);
  return scan(closure_with(scan_body, &kind), state, ARRAYS(x), NO_LENGTH, reverse).at[result];
}

/* ---- Graphs ---- */

Arrays build_graph(Arrays inputs, void *context) {
  static GraphStep *const steps[] = {
      unary_step,   unary_step,         unary_step,  binary_step,   binary_step, binary_step,   binary_step,
      select_step,  cast_step,          reduce_step, reduce_step,   slice_step,  view_step,     gather_step,
      matmul_step,  product_step,       gather_step, compiled_step, branch_step, scan_step,     layer_step,
      scatter_step, scatter_along_step, pad_step,    join_step,     join_step,   generate_step, cumulative_step,
      window_step,  slice_step,         view_step,
  };
  Graph *graph = context;
  seed_samples(graph->seed);
  for (graph->count = 0; graph->count < INPUT_COUNT; graph->count++)
    graph->values[graph->count] = inputs.at[graph->count];
  while (graph->count < INPUT_COUNT + graph->steps) {
    mlx_array x = graph->values[one_in(3) ? random_below(graph->count) : graph->count - 1];
    mlx_array made = finish(graph, ONE_OF(steps)(graph, x));
    graph->values[graph->count++] = made;
  }
  Arrays outputs = {.count = 1 + random_below(OUTPUT_COUNT)};
  for (int i = 0; i < outputs.count; i++)
    outputs.at[i] = graph->values[i ? random_below(graph->count) : graph->count - 1];
  return outputs;
}

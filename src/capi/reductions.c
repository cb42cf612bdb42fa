/* Ops that work along axes: reductions, softmax, scans and sorting. */
#include "capi/call.h"
#include "ops/ops.h"

/* ---- Reductions, each over all axes, one axis, or a list of them ---- */

/* `formula` reads `x`, `over` and the function's own parameters, which are the remaining arguments. */
#define OVER_AXES(all, one, listed, formula, ...)                                              \
  int listed(mlx_array *res, const mlx_array a, const int *axes, size_t axes_num, __VA_ARGS__, \
             const mlx_stream stream) {                                                        \
    Scope s = bz_enter(OP_NAME(all), stream);                                                  \
    Node *x = bz_arg(&s, a);                                                                   \
    Ints over = bz_arg_ints(&s, axes, axes_num);                                               \
    return bz_leave(&s, res, formula);                                                         \
  }                                                                                            \
  int one(mlx_array *res, const mlx_array a, int axis, __VA_ARGS__, const mlx_stream stream) { \
    Scope s = bz_enter(OP_NAME(all), stream);                                                  \
    Node *x = bz_arg(&s, a);                                                                   \
    Ints over = {&axis, 1};                                                                    \
    return bz_leave(&s, res, formula);                                                         \
  }                                                                                            \
  int all(mlx_array *res, const mlx_array a, __VA_ARGS__, const mlx_stream stream) {           \
    Scope s = bz_enter(OP_NAME(all), stream);                                                  \
    Node *x = bz_arg(&s, a);                                                                   \
    Shape axes = bz_all_axes(x->rank);                                                         \
    Ints over = bz_ints(&axes);                                                                \
    return bz_leave(&s, res, formula);                                                         \
  }

OVER_AXES(mlx_sum, mlx_sum_axis, mlx_sum_axes, bz_sum(&s, x, over, keepdims), bool keepdims)
OVER_AXES(mlx_prod, mlx_prod_axis, mlx_prod_axes, bz_prod(&s, x, over, keepdims), bool keepdims)
OVER_AXES(mlx_max, mlx_max_axis, mlx_max_axes, bz_max(&s, x, over, keepdims), bool keepdims)
OVER_AXES(mlx_min, mlx_min_axis, mlx_min_axes, bz_min(&s, x, over, keepdims), bool keepdims)
OVER_AXES(mlx_all, mlx_all_axis, mlx_all_axes, bz_all(&s, x, over, keepdims), bool keepdims)
OVER_AXES(mlx_any, mlx_any_axis, mlx_any_axes, bz_any(&s, x, over, keepdims), bool keepdims)
OVER_AXES(mlx_mean, mlx_mean_axis, mlx_mean_axes, bz_mean(&s, x, over, keepdims), bool keepdims)
OVER_AXES(mlx_logsumexp, mlx_logsumexp_axis, mlx_logsumexp_axes, bz_logsumexp(&s, x, over, keepdims), bool keepdims)
OVER_AXES(mlx_var, mlx_var_axis, mlx_var_axes, bz_var(&s, x, over, keepdims, ddof), bool keepdims, int ddof)
OVER_AXES(mlx_std, mlx_std_axis, mlx_std_axes, bz_std(&s, x, over, keepdims, ddof), bool keepdims, int ddof)
/* Softmax is always precise. */
OVER_AXES(mlx_softmax, mlx_softmax_axis, mlx_softmax_axes, bz_softmax(&s, x, over), bool precise)

/* ---- Scans ---- */

#define SCAN(name, combine)                                                                                      \
  int name(mlx_array *res, const mlx_array a, int axis, bool reverse, bool inclusive, const mlx_stream stream) { \
    Scope s = bz_enter(OP_NAME(name), stream);                                                                   \
    return bz_leave(&s, res, bz_accumulate(&s, combine, bz_arg(&s, a), axis, reverse, inclusive));               \
  }

SCAN(mlx_cumsum, COMBINE_SUM)
SCAN(mlx_cumprod, COMBINE_PROD)
SCAN(mlx_cummax, COMBINE_MAX)
SCAN(mlx_cummin, COMBINE_MIN)
SCAN(mlx_logcumsumexp, COMBINE_LOGADDEXP)

/* ---- Order ---- */

int mlx_argmax(mlx_array *res, const mlx_array a, bool keepdims, const mlx_stream stream) {
  Scope s = bz_enter("argmax", stream);
  return bz_leave(&s, res, bz_arg_reduce_all(&s, COMBINE_MAX, bz_arg(&s, a), keepdims));
}

int mlx_argmax_axis(mlx_array *res, const mlx_array a, int axis, bool keepdims, const mlx_stream stream) {
  Scope s = bz_enter("argmax", stream);
  return bz_leave(&s, res, bz_arg_reduce(&s, COMBINE_MAX, bz_arg(&s, a), axis, keepdims));
}

int braze_argmax_axis(mlx_array *res, const mlx_array a, int axis, bool keepdims, const mlx_stream stream) {
  Scope s = bz_enter("argmax", stream);
  return bz_leave(&s, res, bz_arg_reduce_or_nan(&s, COMBINE_MAX, bz_arg(&s, a), axis, keepdims));
}

int braze_argmin_axis(mlx_array *res, const mlx_array a, int axis, bool keepdims, const mlx_stream stream) {
  Scope s = bz_enter("argmin", stream);
  return bz_leave(&s, res, bz_arg_reduce_or_nan(&s, COMBINE_MIN, bz_arg(&s, a), axis, keepdims));
}

int mlx_argmin(mlx_array *res, const mlx_array a, bool keepdims, const mlx_stream stream) {
  Scope s = bz_enter("argmin", stream);
  return bz_leave(&s, res, bz_arg_reduce_all(&s, COMBINE_MIN, bz_arg(&s, a), keepdims));
}

int mlx_argmin_axis(mlx_array *res, const mlx_array a, int axis, bool keepdims, const mlx_stream stream) {
  Scope s = bz_enter("argmin", stream);
  return bz_leave(&s, res, bz_arg_reduce(&s, COMBINE_MIN, bz_arg(&s, a), axis, keepdims));
}

int mlx_sort(mlx_array *res, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("sort", stream);
  return bz_leave(&s, res, bz_sort(&s, bz_ravel(&s, bz_arg(&s, a)), 0));
}

int mlx_sort_axis(mlx_array *res, const mlx_array a, int axis, const mlx_stream stream) {
  Scope s = bz_enter("sort", stream);
  return bz_leave(&s, res, bz_sort(&s, bz_arg(&s, a), axis));
}

int mlx_argsort(mlx_array *res, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("argsort", stream);
  return bz_leave(&s, res, bz_argsort(&s, bz_ravel(&s, bz_arg(&s, a)), 0));
}

int mlx_argsort_axis(mlx_array *res, const mlx_array a, int axis, const mlx_stream stream) {
  Scope s = bz_enter("argsort", stream);
  return bz_leave(&s, res, bz_argsort(&s, bz_arg(&s, a), axis));
}

#define SELECTION(flat, along, op)                                                         \
  int flat(mlx_array *res, const mlx_array a, int k, const mlx_stream stream) {            \
    Scope s = bz_enter(OP_NAME(flat), stream);                                             \
    return bz_leave(&s, res, op(&s, bz_ravel(&s, bz_arg(&s, a)), k, 0));                   \
  }                                                                                        \
  int along(mlx_array *res, const mlx_array a, int k, int axis, const mlx_stream stream) { \
    Scope s = bz_enter(OP_NAME(flat), stream);                                             \
    return bz_leave(&s, res, op(&s, bz_arg(&s, a), k, axis));                              \
  }

SELECTION(mlx_partition, mlx_partition_axis, bz_partition)
SELECTION(mlx_argpartition, mlx_argpartition_axis, bz_argpartition)
SELECTION(mlx_topk, mlx_topk_axis, bz_topk)

int mlx_median(mlx_array *res, const mlx_array a, const int *axes, size_t axes_num, bool keepdims,
               const mlx_stream stream) {
  Scope s = bz_enter("median", stream);
  return bz_leave(&s, res, bz_median(&s, bz_arg(&s, a), bz_arg_ints(&s, axes, axes_num), keepdims));
}

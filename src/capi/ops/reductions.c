/* Ops that work along axes: reductions, softmax, scans and sorting. */
#include "capi/call.h"
#include "ops/ops.h"
#include "transforms/compile/bundle.h"

/* ---- Means and variances, whose guards against overflow take longer to build than to run on small arrays ---- */

typedef struct {
  uint32_t axes;
  int keepdims, ddof;
} Moment;

static Node *mean(Scope *s, Node *const *in, const void *settings) {
  const Moment *how = settings;
  Shape axes = bz_axis_list(how->axes);
  return bz_mean(s, in[0], bz_ints(&axes), how->keepdims);
}

static Node *variance(Scope *s, Node *const *in, const void *settings) {
  const Moment *how = settings;
  Shape axes = bz_axis_list(how->axes);
  return bz_var(s, in[0], bz_ints(&axes), how->keepdims, how->ddof);
}

static Node *moment(Scope *s, Formula *formula, Node *x, Ints axes, bool keepdims, int ddof) {
  Moment how = {bz_axes(s, axes, x->rank), keepdims, ddof};
  return bz_bundled(s, formula, NODES(x), BYTES_OF(how));
}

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
OVER_AXES(mlx_count_nonzero, mlx_count_nonzero_axis, mlx_count_nonzero_axes, bz_count_nonzero(&s, x, over, keepdims),
          bool keepdims)
OVER_AXES(mlx_median, mlx_median_axis, mlx_median_axes, bz_median(&s, x, over, keepdims), bool keepdims)
OVER_AXES(mlx_mean, mlx_mean_axis, mlx_mean_axes, moment(&s, mean, x, over, keepdims, 0), bool keepdims)
OVER_AXES(mlx_logsumexp, mlx_logsumexp_axis, mlx_logsumexp_axes, bz_logsumexp(&s, x, over, keepdims), bool keepdims)
OVER_AXES(mlx_var, mlx_var_axis, mlx_var_axes, moment(&s, variance, x, over, keepdims, ddof), bool keepdims, int ddof)
OVER_AXES(mlx_std, mlx_std_axis, mlx_std_axes, bz_std(&s, x, over, keepdims, ddof), bool keepdims, int ddof)
/* Softmax is always precise. */
OVER_AXES(mlx_softmax, mlx_softmax_axis, mlx_softmax_axes, bz_softmax(&s, x, over), bool precise)

/* ---- Scans ---- */

static Node *cast_if_given(Scope *s, Node *x, mlx_optional_dtype dtype) {
  return dtype.has_value ? bz_astype(s, x, bz_arg_dtype(s, dtype.value)) : x;
}

/* `input` reads `x`, and the function's further parameters, which are the remaining arguments. */
#define SCAN(flat, along, combine, input, ...)                                                                 \
  int along(mlx_array *res, const mlx_array a, int axis, bool reverse, __VA_ARGS__, const mlx_stream stream) { \
    Scope s = bz_enter(OP_NAME(flat), stream);                                                                 \
    Node *x = bz_arg(&s, a);                                                                                   \
    return bz_leave(&s, res, bz_accumulate(&s, combine, input, axis, reverse, inclusive));                     \
  }                                                                                                            \
  int flat(mlx_array *res, const mlx_array a, bool reverse, __VA_ARGS__, const mlx_stream stream) {            \
    Scope s = bz_enter(OP_NAME(flat), stream);                                                                 \
    Node *x = bz_ravel(&s, bz_arg(&s, a));                                                                     \
    return bz_leave(&s, res, bz_accumulate(&s, combine, input, 0, reverse, inclusive));                        \
  }

SCAN(mlx_cumsum, mlx_cumsum_axis, COMBINE_SUM, cast_if_given(&s, x, dtype), bool inclusive, mlx_optional_dtype dtype)
SCAN(mlx_cumprod, mlx_cumprod_axis, COMBINE_PROD, cast_if_given(&s, x, dtype), bool inclusive, mlx_optional_dtype dtype)
SCAN(mlx_cummax, mlx_cummax_axis, COMBINE_MAX, x, bool inclusive)
SCAN(mlx_cummin, mlx_cummin_axis, COMBINE_MIN, x, bool inclusive)
SCAN(mlx_logcumsumexp, mlx_logcumsumexp_axis, COMBINE_LOGADDEXP, x, bool inclusive)

int mlx_diff(mlx_array *res, const mlx_array a, int n, int axis, const mlx_stream stream) {
  Scope s = bz_enter("diff", stream);
  return bz_leave(&s, res, bz_diff(&s, bz_arg(&s, a), n, axis));
}

/* ---- Order ---- */

int mlx_argmax(mlx_array *res, const mlx_array a, bool keepdims, const mlx_stream stream) {
  Scope s = bz_enter("argmax", stream);
  return bz_leave(&s, res, bz_arg_reduce_all(&s, COMBINE_MAX, bz_arg(&s, a), keepdims));
}

int mlx_argmax_axis(mlx_array *res, const mlx_array a, int axis, bool keepdims, const mlx_stream stream) {
  Scope s = bz_enter("argmax", stream);
  return bz_leave(&s, res, bz_arg_reduce(&s, COMBINE_MAX, bz_arg(&s, a), axis, keepdims));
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

static bool is_right(Scope *s, const char *side) {
  if (!bz_require(s, side, "side")) return false;
  if (strcmp(side, "right") == 0) return true;
  if (strcmp(side, "left") != 0) bz_fail(s, "the side must be \"left\" or \"right\", got \"%s\"", side);
  return false;
}

int mlx_searchsorted(mlx_array *res, const mlx_array sorted_sequence, const mlx_array values, const char *side,
                     const mlx_stream stream) {
  Scope s = bz_enter("searchsorted", stream);
  return bz_leave(&s, res, bz_searchsorted(&s, bz_arg(&s, sorted_sequence), bz_arg(&s, values), is_right(&s, side)));
}

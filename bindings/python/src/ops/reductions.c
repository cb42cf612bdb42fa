/* Ops that combine elements along axes. */
#include "ops.h"

#define OVER_AXES "(a: array, /, axis: Ints | None = None, keepdims: bool = False, "

#define REDUCE(name)                                                               \
  (a[1].object ? CALL(mlx_##name##_axes, a[0].array, SPREAD(a[1].ints), a[2].flag) \
               : CALL(mlx_##name, a[0].array, a[2].flag))
#define REDUCTION(name, doc) \
  OP(#name OVER_AXES TO_ARRAY, doc) { return give(c, REDUCE(name)); }

/* With no axis to reduce, these two leave even the dtype alone. */
#define WIDENING(name, doc)                                                  \
  OP(#name OVER_AXES TO_ARRAY, doc) {                                        \
    bool has_axes = a[1].object ? a[1].ints.n > 0 : rank_of(a[0].array) > 0; \
    return give(c, has_axes ? REDUCE(name) : a[0].array);                    \
  }

WIDENING(sum, "The sum over the given axes, or over all.")
WIDENING(prod, "The product over the given axes, or over all.")
REDUCTION(mean, "The mean over the given axes, or over all.")
REDUCTION(max, "The largest element over the given axes, or over all.")
REDUCTION(min, "The smallest element over the given axes, or over all.")
REDUCTION(all, "Whether no element is zero, over the given axes or over all.")
REDUCTION(any, "Whether some element is not zero, over the given axes or over all.")
REDUCTION(logsumexp, "log(sum(exp(a))) over the given axes, or over all, without overflow.")

OP("minmax" OVER_AXES TO_PAIR, "The results of min and of max.") {
  mlx_array lowest = REDUCE(min);
  return give_pair(c, lowest, REDUCE(max));
}

OP("median" OVER_AXES TO_ARRAY, "The median over the given axes, or over all.") {
  Ints axes = axes_or_all(c, a[1], a[0].array);
  return give(c, CALL(mlx_median, a[0].array, SPREAD(axes), a[2].flag));
}

OP("count_nonzero(a: array, /, axis: Ints | None = None, *, keepdims: bool = False, " STREAM ") -> array",
   "How many elements are not zero, over the given axes or over all.") {
  Ints axes = axes_or_all(c, a[1], a[0].array);
  return give(c, CALL(mlx_sum_axes, CALL(mlx_not_equal, a[0].array, own_array(c, mlx_array_new_bool(false))),
                      SPREAD(axes), a[2].flag));
}

#define DISPERSION(name, doc)                                                                                     \
  OP(#name OVER_AXES "ddof: int = 0, *, correction: int | None = None, " STREAM ") -> array",                     \
     doc " The divisor is the count less `ddof`, or less `correction` if that is given.") {                       \
    Ints axes = axes_or_all(c, a[1], a[0].array);                                                                 \
    return give(c, CALL(mlx_##name##_axes, a[0].array, SPREAD(axes), a[2].flag, a[a[4].object ? 4 : 3].integer)); \
  }

DISPERSION(var, "The variance over the given axes, or over all.")
DISPERSION(std, "The standard deviation over the given axes, or over all.")

OP("softmax(a: array, /, axis: Ints | None = None, *, precise: bool = False, " STREAM ") -> array",
   "exp(a), scaled to sum to 1 over the given axes or over all. `precise` computes half types in float32.") {
  if (!a[1].object) return give(c, CALL(mlx_softmax, a[0].array, a[2].flag));
  return give(c, CALL(mlx_softmax_axes, a[0].array, SPREAD(a[1].ints), a[2].flag));
}

typedef int Finder(mlx_array *res, mlx_array x, int axis, bool keepdims, mlx_stream stream);

static PyObject *give_position(Call *c, Finder *find, const Arg *a) {
  if (a[1].object) return give(c, CALL(find, a[0].array, a[1].integer, a[2].flag));
  mlx_array position = CALL(find, CALL(mlx_flatten, a[0].array, 0, -1), 0, false);
  if (!a[2].flag) return give(c, position);
  Ints ones = one_for_each(c, INTS(1), (size_t)rank_of(a[0].array), "the shape");
  return give(c, CALL(mlx_reshape, position, SPREAD(ones)));
}

#define POSITION(name, doc)                                                                                \
  OP(#name "(a: array, /, axis: int | None = None, keepdims: bool = False, " TO_ARRAY, doc " NaN wins.") { \
    return give_position(c, braze_##name##_axis, a);                                                       \
  }

POSITION(argmax, "The position of the first largest element along an axis, or in the flattened array.")
POSITION(argmin, "The position of the first smallest element along an axis, or in the flattened array.")

/* ---- Scans ---- */

typedef int Scan(mlx_array *res, mlx_array x, int axis, bool reverse, bool inclusive, mlx_stream stream);

static PyObject *scan(Call *c, const Arg *a, Scan *function, mlx_array x) {
  if (!a[1].object) x = CALL(mlx_flatten, x, 0, -1);
  return give(c, CALL(function, x, a[1].integer, a[2].flag, a[3].flag));
}

#define ALONG_AXIS "(a: array, /, axis: int | None = None, *, reverse: bool = False, inclusive: bool = True, "
#define SCAN_DOC(what) "The running " what " along an axis, or over the flattened array."

#define SCAN(name, what) \
  OP(#name ALONG_AXIS STREAM ") -> array", SCAN_DOC(what)) { return scan(c, a, mlx_##name, a[0].array); }
#define TYPED_SCAN(name, what)                                                                          \
  OP(#name ALONG_AXIS "dtype: Dtype | None = None, " STREAM ") -> array",                               \
     SCAN_DOC(what) " The input is first converted to `dtype`.") {                                      \
    return scan(c, a, mlx_##name, a[4].object ? CALL(mlx_astype, a[0].array, a[4].dtype) : a[0].array); \
  }

TYPED_SCAN(cumsum, "sum")
TYPED_SCAN(cumprod, "product")
SCAN(cummax, "maximum")
SCAN(cummin, "minimum")
SCAN(logcumsumexp, "logsumexp")

/* Ops that combine elements along axes. */
#include "ops.h"

#define OVER_AXES "(a: array, /, axis: Ints | None = None, keepdims: bool = False, "

#define REDUCE(name)                                                               \
  (a[1].object ? CALL(mlx_##name##_axes, a[0].array, SPREAD(a[1].ints), a[2].flag) \
               : CALL(mlx_##name, a[0].array, a[2].flag))
#define REDUCTION(name, doc) \
  OP(#name OVER_AXES TO_ARRAY, doc) { return give(c, REDUCE(name)); }

REDUCTION(sum, "The sum over the given axes, or over all.")
REDUCTION(prod, "The product over the given axes, or over all.")
REDUCTION(mean, "The mean over the given axes, or over all.")
REDUCTION(median, "The median over the given axes, or over all.")
REDUCTION(max, "The largest element over the given axes, or over all.")
REDUCTION(min, "The smallest element over the given axes, or over all.")
REDUCTION(all, "Whether every element is nonzero, over the given axes or over all.")
REDUCTION(any, "Whether any element is nonzero, over the given axes or over all.")
REDUCTION(logsumexp, "log(sum(exp(a))) over the given axes, or over all, without overflow.")

OP("minmax" OVER_AXES TO_PAIR, "The smallest and the largest element over the given axes, or over all.") {
  mlx_array lowest = REDUCE(min);
  return give_pair(c, lowest, REDUCE(max));
}

OP("count_nonzero(a: array, /, axis: Ints | None = None, *, keepdims: bool = False, " STREAM ") -> array",
   "How many elements are not zero, over the given axes or over all.") {
  return give(c, REDUCE(count_nonzero));
}

#define DISPERSION(name, doc)                                                                                     \
  OP(#name OVER_AXES "ddof: int = 0, *, correction: int | None = None, " STREAM ") -> array",                     \
     doc " The divisor is the number of elements minus `ddof`, or minus `correction` if that is given.") {        \
    Ints axes = axes_or_all(c, a[1], a[0].array);                                                                 \
    return give(c, CALL(mlx_##name##_axes, a[0].array, SPREAD(axes), a[2].flag, a[a[4].object ? 4 : 3].integer)); \
  }

DISPERSION(var, "The variance over the given axes, or over all.")
DISPERSION(std, "The standard deviation over the given axes, or over all.")

OP("softmax(a: array, /, axis: Ints | None = None, *, precise: bool = False, " STREAM ") -> array",
   "exp(a), scaled to sum to 1 over the given axes or over all. float16 and bfloat16 are always computed in "
   "float32, so `precise` has no effect.") {
  if (!a[1].object) return give(c, CALL(mlx_softmax, a[0].array, a[2].flag));
  return give(c, CALL(mlx_softmax_axes, a[0].array, SPREAD(a[1].ints), a[2].flag));
}

#define ALONG_OR_FLAT(name, ...)                                                \
  (a[1].object ? CALL(mlx_##name##_axis, a[0].array, a[1].integer, __VA_ARGS__) \
               : CALL(mlx_##name, a[0].array, __VA_ARGS__))

#define POSITION(name, doc)                                                            \
  OP(#name "(a: array, /, axis: int | None = None, keepdims: bool = False, " TO_ARRAY, \
     doc " If there is a NaN, the index of the first NaN.") {                          \
    return give(c, ALONG_OR_FLAT(name, a[2].flag));                                    \
  }

POSITION(argmax, "The index of the first largest element along an axis, or in the flattened array.")
POSITION(argmin, "The index of the first smallest element along an axis, or in the flattened array.")

/* ---- Scans ---- */

#define ALONG_AXIS "(a: array, /, axis: int | None = None, *, reverse: bool = False, inclusive: bool = True, "
#define SCAN_DOC(what) "The running " what " along an axis, or over the flattened array."

#define SCAN(name, what)                                       \
  OP(#name ALONG_AXIS STREAM ") -> array", SCAN_DOC(what)) {   \
    return give(c, ALONG_OR_FLAT(name, a[2].flag, a[3].flag)); \
  }
#define TYPED_SCAN(name, what)                                                       \
  OP(#name ALONG_AXIS "dtype: Dtype | None = None, " STREAM ") -> array",            \
     SCAN_DOC(what) " The input is first converted to `dtype`.") {                   \
    return give(c, ALONG_OR_FLAT(name, a[2].flag, a[3].flag, optional_dtype(a[4]))); \
  }

TYPED_SCAN(cumsum, "sum")
TYPED_SCAN(cumprod, "product")
SCAN(cummax, "maximum")
SCAN(cummin, "minimum")
SCAN(logcumsumexp, "logsumexp")

ROW("diff(a: array, /, n: int = 1, axis: int = -1, " TO_ARRAY,
    "The differences between adjacent elements along an axis, applied `n` times.", mlx_diff, a[0].array, a[1].integer,
    a[2].integer)

/* Ops that combine elements along axes. */
#include "op.h"

#define REDUCTION(name, doc)                                                                   \
  OP(#name "(a: array, /, axis: Ints | None = None, keepdims: bool = False, " TO_ARRAY, doc) { \
    if (!a[1].object) return give(c, CALL(mlx_##name, a[0].array, a[2].flag));                 \
    return give(c, CALL(mlx_##name##_axes, a[0].array, SPREAD(a[1].ints), a[2].flag));         \
  }

REDUCTION(sum, "The sum over the given axes, or over all.")
REDUCTION(mean, "The mean over the given axes, or over all.")

/* Operations that MLX's C API lacks. They follow the conventions of mlx/c/ops.h. */
#ifndef BRAZE_OPS_H
#define BRAZE_OPS_H

#include <stdbool.h>

#include "mlx/c/array.h"
#include "mlx/c/stream.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Special functions of real numbers. Integers give float32. ---- */

/* log |gamma(a)|, and its derivative. Near their zeros on the negative axis, only the absolute error is small. */
int braze_lgamma(mlx_array *res, const mlx_array a, const mlx_stream s);
int braze_digamma(mlx_array *res, const mlx_array a, const mlx_stream s);

/* 1 - erf(a), which stays accurate where that is tiny. */
int braze_erfc(mlx_array *res, const mlx_array a, const mlx_stream s);

/* ---- Searching ---- */

/* For each of `values`, the uint32 position at which it would go into `sorted`, a vector in mlx_sort's order: before
 * the elements that equal it or, with `right`, after them. */
int braze_searchsorted(mlx_array *res, const mlx_array sorted, const mlx_array values, bool right, const mlx_stream s);

/* ---- Results whose shape depends on values ----
 * These evaluate the array that decides the shape. It is an error if that depends on an input of a function that is
 * being compiled, exported or mapped. Positions and counts are uint32. */

/* An array for each axis of `a`: the positions of the elements that are not zero, in row-major order. */
int braze_nonzero(mlx_vector_array *res, const mlx_array a, const mlx_stream s);

/* NumPy's a[mask]. `mask` is bool, and has the shape of the leading axes of `a`, which become one axis. Only the mask
 * is evaluated, and the result is differentiable in `a`. */
int braze_masked_select(mlx_array *res, const mlx_array a, const mlx_array mask, const mlx_stream s);

/* Four arrays: the distinct values of `a` in ascending order, the first position of each in the flattened array, each
 * element's place among them (in the shape of `a`), and how often each occurs. All NaNs count as one value. */
int braze_unique(mlx_vector_array *res, const mlx_array a, const mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif

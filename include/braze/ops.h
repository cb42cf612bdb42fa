/* Operations that MLX's C API lacks. They follow the conventions of mlx/c/ops.h. */
#ifndef BRAZE_OPS_H
#define BRAZE_OPS_H

#include <stdbool.h>

#include "mlx/c/array.h"
#include "mlx/c/stream.h"
#include "mlx/c/string.h"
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

/* ---- Arithmetic and products ---- */

/* a / b rounded toward zero, as C divides integers, in the operands' common dtype. An integer divided by 0 gives 0. */
int braze_trunc_divide(mlx_array *res, const mlx_array a, const mlx_array b, const mlx_stream s);

/* The convolution of two vectors of floats. `mode` is "full", which keeps every overlap, "valid", which keeps only the
 * complete ones, or "same", which keeps as many as the longer vector has elements. */
int braze_convolve(mlx_array *res, const mlx_array a, const mlx_array v, const char *mode, const mlx_stream s);

/* The order in which mlx_einsum multiplies its operands. There are two positions for each step, in a list that starts
 * as the operands: those two leave the list, and their product joins its end. A single operand needs no step. */
int braze_einsum_path(mlx_vector_int *res, const char *subscripts, const mlx_vector_array operands);

/* A few lines for people to read, on what that order saves. */
int braze_einsum_report(mlx_string *res, const char *subscripts, const mlx_vector_array operands);

/* ---- Results whose shape depends on values ----
 * These evaluate the array that decides the shape. It is an error if that depends on an input of a function that is
 * being compiled, exported or mapped. Positions are uint32. */

/* An array for each axis of `a`: the positions of the elements that are not zero, in row-major order. */
int braze_nonzero(mlx_vector_array *res, const mlx_array a, const mlx_stream s);

/* NumPy's a[mask]. `mask` is bool, and has the shape of the leading axes of `a`, which become one axis. Only the mask
 * is evaluated, and the result is differentiable in `a`. */
int braze_masked_select(mlx_array *res, const mlx_array a, const mlx_array mask, const mlx_stream s);

/* Four arrays: the distinct values of `a` in ascending order, the first position of each in the flattened array, each
 * element's place among them (in the shape of `a`), and how often each occurs, as int32. All NaNs count as one value.
 */
int braze_unique(mlx_vector_array *res, const mlx_array a, const mlx_stream s);

/* ---- Results of a given shape, which evaluate nothing ---- */

/* The four arrays of braze_unique, for exactly `size` values. The largest are dropped, and their elements get the last
 * place. Or entries with the count 0 are added, which hold `fill_value`, or the smallest value if that is empty. Every
 * NaN is a value of its own, as in MLX. */
int braze_unique_sized(mlx_vector_array *res, const mlx_array a, int size, const mlx_array fill_value,
                       const mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif

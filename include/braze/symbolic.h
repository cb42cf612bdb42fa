/* Functions without callbacks, for hosts that have a graph but cannot be called back: see docs/hosts.md.
 *
 * Make placeholders, apply ordinary mlx_* ops to them on any threads, and turn the result into a closure. */
#ifndef BRAZE_SYMBOLIC_H
#define BRAZE_SYMBOLIC_H

#include <stddef.h>

#include "mlx/c/array.h"
#include "mlx/c/closure.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* An extent that each call may choose. An op that needs its value fails, and so do mlx_array_shape and its kin. */
enum { BRAZE_OPEN = -1 };

/* An array that has a shape and a dtype, but no value. */
int braze_placeholder(mlx_array *res, const int *shape, size_t shape_num, mlx_dtype dtype);

/* The shape of any array, with BRAZE_OPEN for what depends on an open extent. `shape` needs an entry per axis. */
int braze_array_extents(int *shape, const mlx_array arr);

/* The gradient of `outputs` with respect to each of the `placeholders`, as more graph. `cotangents` weighs the outputs,
 * as in mlx_vjp. If it is a null handle, each output must be a scalar, and has a weight of 1. */
int braze_gradients(mlx_vector_array *res, const mlx_vector_array outputs, const mlx_vector_array placeholders,
                    const mlx_vector_array cotangents);

/* The function from `placeholders` to `outputs`. It holds whatever else they depend on, so the handles may be freed.
 * Any thread may apply it, to arrays of the placeholders' dtypes and shapes. Give it to mlx_compile to reuse plans. */
int braze_closure_new_graph(mlx_closure *res, const mlx_vector_array placeholders, const mlx_vector_array outputs);

#ifdef __cplusplus
}
#endif

#endif

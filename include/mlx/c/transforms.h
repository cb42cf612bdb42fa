/* Evaluation, derivatives and custom rules. Transforms nest with each other, and with compile and vmap, in any
 * order. */
#ifndef MLX_TRANSFORMS_H
#define MLX_TRANSFORMS_H

#include <stdio.h>

#include "mlx/c/array.h"
#include "mlx/c/closure.h"
#include "mlx/c/distributed_group.h"
#include "mlx/c/io_types.h"
#include "mlx/c/map.h"
#include "mlx/c/stream.h"
#include "mlx/c/string.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Evaluation ---- */

/* Computes the arrays together, fusing what it can. An array whose computation fails, on an index out of range for
 * example, keeps the error: each later evaluation or read of it, or of what depends on it, reports it. */
int mlx_eval(const mlx_vector_array outputs);

/* Starts the work and returns. A later evaluation or read waits for it. */
int mlx_async_eval(const mlx_vector_array outputs);

/* ---- Derivatives ---- */

/* Forward mode: from a tangent for each primal, one for each output. */
int mlx_jvp(mlx_vector_array *values, mlx_vector_array *derivatives, const mlx_closure fun,
            const mlx_vector_array primals, const mlx_vector_array tangents);

/* Reverse mode: from a cotangent for each output, one for each primal. */
int mlx_vjp(mlx_vector_array *values, mlx_vector_array *derivatives, const mlx_closure fun,
            const mlx_vector_array primals, const mlx_vector_array cotangents);

/* Differentiates the first output, which must have no axes; any others are only passed on. Negative `argnums` count
 * from the end. The gradients come in ascending order of argument. */
int mlx_value_and_grad(mlx_closure_value_and_grad *res, const mlx_closure fun, const int *argnums, size_t argnums_num);

/* The same function, but the backward pass does its ops again instead of keeping their results. It replays them, and
 * does not call `fun` a second time. */
int mlx_checkpoint(mlx_closure *res, const mlx_closure fun);

/* ---- Custom rules ---- */

/* Each rule is optional. Where one is empty, the ops of `fun` are transformed. They also give the derivatives for any
 * arrays that `fun` captures. */
int mlx_custom_function(mlx_closure *res, const mlx_closure fun, const mlx_closure_custom fun_vjp,
                        const mlx_closure_custom_jvp fun_jvp, const mlx_closure_custom_vmap fun_vmap);

int mlx_custom_vjp(mlx_closure *res, const mlx_closure fun, const mlx_closure_custom fun_vjp);

#ifdef __cplusplus
}
#endif

#endif

/* Branches and loops that are part of the graph: see docs/control-flow.md.
 *
 * Closures are called at once, to trace them, and cannot read their arguments. They may use other arrays too. */
#ifndef BRAZE_CONTROL_H
#define BRAZE_CONTROL_H

#include <stdbool.h>

#include "mlx/c/array.h"
#include "mlx/c/closure.h"
#include "mlx/c/optional.h"
#include "mlx/c/stream.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* on_true(operands) if the scalar `predicate` is not zero, and otherwise on_false(operands). The two must give the
 * same dtypes and shapes. */
int braze_cond(mlx_vector_array *res, const mlx_array predicate, const mlx_closure on_true, const mlx_closure on_false,
               const mlx_vector_array operands, const mlx_stream s);

/* Replaces `state` with body(state) for as long as test(state) gives a scalar that is not zero. The state keeps its
 * dtypes and shapes. There is no reverse derivative. */
int braze_while_loop(mlx_vector_array *res, const mlx_closure test, const mlx_closure body,
                     const mlx_vector_array state, const mlx_stream s);

/* A step for each index of the first axis of `xs`, from the last if `reverse`. The body is given the state and then a
 * slice of each of `xs`. It gives the next state and then any other arrays, which `ys` receives stacked in the order of
 * `xs`. `length` is needed only if `xs` is empty. */
int braze_scan(mlx_vector_array *final_state, mlx_vector_array *ys, const mlx_closure body,
               const mlx_vector_array state, const mlx_vector_array xs, mlx_optional_int length, bool reverse,
               const mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif

/* What Go cannot do itself: call a function pointer, and keep a value for each thread. */
#pragma once

#include <mlx/c/mlx.h>

/* Installs the error handler. It keeps the message of this thread's latest failure. */
void bridge_catch_errors(void);
const char *bridge_last_error(void);

typedef int (*bridge_unary_op)(mlx_array *, mlx_array, mlx_stream);
typedef int (*bridge_binary_op)(mlx_array *, mlx_array, mlx_array, mlx_stream);
typedef int (*bridge_reduce_op)(mlx_array *, mlx_array, const int *, size_t, bool, mlx_stream);

int bridge_unary(bridge_unary_op op, mlx_array *res, mlx_array a, mlx_stream s);
int bridge_binary(bridge_binary_op op, mlx_array *res, mlx_array a, mlx_array b, mlx_stream s);
int bridge_reduce(bridge_reduce_op op, mlx_array *res, mlx_array a, const int *axes, size_t count, mlx_stream s);

/* A closure that runs the Go function of whichever call is applying it. It holds nothing of Go's, so a function that
 * refers to its own compiled form can still be collected. */
mlx_closure bridge_new_closure(void);

/* `f` is such a closure, or is compiled from one. `body` is a cgo.Handle. */
int bridge_apply(mlx_vector_array *res, mlx_closure f, uintptr_t body, mlx_vector_array args);
int bridge_value_and_grad(mlx_vector_array *values, mlx_vector_array *gradients, mlx_closure f, uintptr_t body,
                          mlx_vector_array args, const int *argnums, size_t count);

/* Whether this thread is running a Go function for a transform. */
bool bridge_in_body(void);
void bridge_set_in_body(bool inside);

/* The bytes that live arrays hold. */
size_t bridge_active_memory(void);

#include "bridge.h"

#include "_cgo_export.h"

static _Thread_local char last_error[1024];
static _Thread_local uintptr_t current_body; /* Bodies run on other threads, so calls never nest on this one. */
static _Thread_local bool in_body;

static void keep_error(const char *message, void *data) { snprintf(last_error, sizeof last_error, "%s", message); }

void bridge_catch_errors(void) { mlx_set_error_handler(keep_error, NULL, NULL); }
const char *bridge_last_error(void) { return last_error; }

int bridge_unary(bridge_unary_op op, mlx_array *res, mlx_array a, mlx_stream s) { return op(res, a, s); }

int bridge_binary(bridge_binary_op op, mlx_array *res, mlx_array a, mlx_array b, mlx_stream s) {
  return op(res, a, b, s);
}

int bridge_reduce(bridge_reduce_op op, mlx_array *res, mlx_array a, const int *axes, size_t count, mlx_stream s) {
  return op(res, a, axes, count, false, s);
}

static int run_body(mlx_vector_array *res, mlx_vector_array args) { return brazeRunBody(current_body, res, args); }

mlx_closure bridge_new_closure(void) { return mlx_closure_new_func(run_body); }

int bridge_apply(mlx_vector_array *res, mlx_closure f, uintptr_t body, mlx_vector_array args) {
  current_body = body;
  return mlx_closure_apply(res, f, args);
}

int bridge_value_and_grad(mlx_vector_array *values, mlx_vector_array *gradients, mlx_closure f, uintptr_t body,
                          mlx_vector_array args, const int *argnums, size_t count) {
  current_body = body;
  mlx_closure_value_and_grad derived = mlx_closure_value_and_grad_new();
  int status = mlx_value_and_grad(&derived, f, argnums, count) ||
               mlx_closure_value_and_grad_apply(values, gradients, derived, args);
  mlx_closure_value_and_grad_free(derived);
  return status;
}

bool bridge_in_body(void) { return in_body; }
void bridge_set_in_body(bool inside) { in_body = inside; }

size_t bridge_active_memory(void) {
  size_t bytes = 0;
  mlx_get_active_memory(&bytes);
  return bytes;
}

/* Branches and loops. */
#include "braze/control.h"

#include "capi/handles/closure.h"
#include "transforms/control/flow.h"

/* Each closure is held through the call, since a callback may free it. */
static Function *hold(Scope *s, mlx_closure closure) { return bz_ref(bz_arg_function(s, closure)); }

int braze_cond(mlx_vector_array *res, const mlx_array predicate, const mlx_closure on_true, const mlx_closure on_false,
               const mlx_vector_array operands, const mlx_stream stream) {
  Scope s = bz_enter("cond", stream);
  Function *first = hold(&s, on_true), *second = hold(&s, on_false);
  Nodes results = bz_cond(&s, bz_keep(&s, bz_arg(&s, predicate)), first, second, bz_copy_list(&s, operands));
  bz_unref(first);
  bz_unref(second);
  return bz_leave_list(&s, res, results);
}

int braze_while_loop(mlx_vector_array *res, const mlx_closure test, const mlx_closure body,
                     const mlx_vector_array state, const mlx_stream stream) {
  Scope s = bz_enter("while_loop", stream);
  Function *first = hold(&s, test), *second = hold(&s, body);
  Nodes results = bz_while_loop(&s, first, second, bz_copy_list(&s, state));
  bz_unref(first);
  bz_unref(second);
  return bz_leave_list(&s, res, results);
}

int braze_scan(mlx_vector_array *final_state, mlx_vector_array *ys, const mlx_closure body,
               const mlx_vector_array state, const mlx_vector_array xs, mlx_optional_int length, bool reverse,
               const mlx_stream stream) {
  Scope s = bz_enter("scan", stream);
  if (length.has_value && length.value < 0) bz_fail(&s, "the length must not be negative, got %d", length.value);
  Function *step = hold(&s, body);
  Nodes first = bz_copy_list(&s, state);
  Nodes results = bz_scan_loop(&s, step, first, bz_copy_list(&s, xs), length.has_value ? length.value : -1, reverse);
  bz_unref(step);
  return bz_leave_lists(&s, final_state, bz_first_nodes(results, first.n), ys, bz_nodes_after(results, first.n));
}

/* The ops that MLX's C API lacks. */
#include "braze/ops.h"
#include "capi/handles/vector.h"
#include "capi/ops/wrappers.h"
#include "derived/data_dependent.h"
#include "ops/ops.h"

UNARY_AS(braze_lgamma, "lgamma", bz_lgamma)
UNARY_AS(braze_digamma, "digamma", bz_digamma)
UNARY_AS(braze_erfc, "erfc", bz_erfc)
BINARY_AS(braze_trunc_divide, "trunc_divide", bz_quotient)

int braze_convolve(mlx_array *res, const mlx_array a, const mlx_array v, const char *mode, const mlx_stream stream) {
  Scope s = bz_enter("convolve", stream);
  const char *text = bz_require(&s, mode, "mode");
  return bz_leave(&s, res, bz_convolve_vectors(&s, bz_arg(&s, a), bz_arg(&s, v), text ? text : ""));
}

static EinsumPath path_of(Scope *s, const char *subscripts, mlx_vector_array operands) {
  return bz_einsum_path(s, bz_require(s, subscripts, "subscripts") ? subscripts : "", bz_arg_list(s, operands));
}

int braze_einsum_path(mlx_vector_int *res, const char *subscripts, const mlx_vector_array operands) {
  Scope s = bz_scope("einsum_path");
  Ints steps = path_of(&s, subscripts, operands).steps;
  bz_vector_store(&s, &bz_int_items, res, steps.v, steps.n);
  return bz_finish(&s);
}

int braze_einsum_report(mlx_string *res, const char *subscripts, const mlx_vector_array operands) {
  Scope s = bz_scope("einsum_report");
  EinsumPath path = path_of(&s, subscripts, operands);
  if (bz_failed(&s)) return bz_finish(&s);
  return bz_leave_text(&s, res, "%s\nAll at once: %d loops, %.0f terms\nIn this order: at most %d loops, %.0f terms\n",
                       subscripts, path.loops, path.terms, path.ordered_loops, path.ordered_terms);
}

int braze_nonzero(mlx_vector_array *res, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("nonzero", stream);
  return bz_leave_list(&s, res, bz_nonzero(&s, bz_arg(&s, a)));
}

int braze_masked_select(mlx_array *res, const mlx_array a, const mlx_array mask, const mlx_stream stream) {
  Scope s = bz_enter("masked_select", stream);
  return bz_leave(&s, res, bz_masked_select(&s, bz_arg(&s, a), bz_arg(&s, mask)));
}

int braze_unique(mlx_vector_array *res, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("unique", stream);
  return bz_leave_list(&s, res, bz_unique(&s, bz_arg(&s, a)));
}

int braze_unique_sized(mlx_vector_array *res, const mlx_array a, int size, const mlx_array fill_value,
                       const mlx_stream stream) {
  Scope s = bz_enter("unique", stream);
  return bz_leave_list(&s, res, bz_unique_sized(&s, bz_arg(&s, a), size, bz_optional_arg(fill_value)));
}

/* The ops that MLX's C API lacks. */
#include "braze/ops.h"
#include "capi/vector.h"
#include "eval/selection.h"
#include "ops/ops.h"

int braze_lgamma(mlx_array *res, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("lgamma", stream);
  return bz_leave(&s, res, bz_lgamma(&s, bz_arg(&s, a)));
}

int braze_digamma(mlx_array *res, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("digamma", stream);
  return bz_leave(&s, res, bz_digamma(&s, bz_arg(&s, a)));
}

int braze_erfc(mlx_array *res, const mlx_array a, const mlx_stream stream) {
  Scope s = bz_enter("erfc", stream);
  return bz_leave(&s, res, bz_erfc(&s, bz_arg(&s, a)));
}

int braze_searchsorted(mlx_array *res, const mlx_array sorted, const mlx_array values, bool right,
                       const mlx_stream stream) {
  Scope s = bz_enter("searchsorted", stream);
  return bz_leave(&s, res, bz_searchsorted(&s, bz_arg(&s, sorted), bz_arg(&s, values), right));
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

/* Where ollama's copy of mlx-c differs from mlx-c itself. */
#include "braze/layers.h"

/* It has one more argument, `global_scale`, so this file cannot include mlx/c/ops.h. */
int mlx_gather_qmm(mlx_array *res, const mlx_array x, const mlx_array w, const mlx_array scales, const mlx_array biases,
                   const mlx_array lhs_indices, const mlx_array rhs_indices, bool transpose,
                   mlx_optional_int group_size, mlx_optional_int bits, const char *mode, const mlx_array global_scale,
                   bool sorted_indices, const mlx_stream s) {
  return braze_gather_qmm(res, x, w, scales, biases, lhs_indices, rhs_indices, transpose, group_size, bits, mode,
                          global_scale, sorted_indices, s);
}

int mlx_fast_gated_delta_update(mlx_vector_array *res, const mlx_array queries, const mlx_array keys,
                                const mlx_array values, const mlx_array gates, const mlx_array beta,
                                const mlx_array initial_state, const mlx_array mask, const mlx_stream s) {
  return braze_gated_delta_update(res, queries, keys, values, gates, beta, initial_state, mask, s);
}

/* Fused layers. Each can be batched and differentiated. */
#ifndef MLX_FAST_H
#define MLX_FAST_H

#include <stdio.h>

#include "mlx/c/array.h"
#include "mlx/c/closure.h"
#include "mlx/c/distributed_group.h"
#include "mlx/c/fast_kernels.h"
#include "mlx/c/io_types.h"
#include "mlx/c/map.h"
#include "mlx/c/optional.h"
#include "mlx/c/stream.h"
#include "mlx/c/string.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Normalise the last axis, in float32 at least, with `eps` inside the root. The weight and the bias are optional. */
int mlx_fast_rms_norm(mlx_array *res, const mlx_array x, const mlx_array weight, float eps, const mlx_stream s);
int mlx_fast_layer_norm(mlx_array *res, const mlx_array x, const mlx_array weight, const mlx_array bias, float eps,
                        const mlx_stream s);

/* Rotates the first `dims` features in pairs: neighbours if `traditional`, and otherwise j and j + dims / 2. At
 * position p of the last axis but one, pair j turns by (p + offset) scale / f, where f is freqs[j] or base^(2j / dims).
 * Give exactly one of those. A dynamic offset is one integer, or one for each index of axis 0. */
int mlx_fast_rope(mlx_array *res, const mlx_array x, int dims, bool traditional, mlx_optional_float base, float scale,
                  int offset, const mlx_array freqs, const mlx_stream s);
int mlx_fast_rope_dynamic(mlx_array *res, const mlx_array x, int dims, bool traditional, mlx_optional_float base,
                          float scale, const mlx_array offset, const mlx_array freqs, const mlx_stream s);

/* Each input is (batch, heads, length, features), and consecutive query heads may share a head of keys and values.
 * `mask_mode` is "causal", in which the last query sees every key, or else "array" or "". The optional `mask_arr`
 * keeps the scores where it is true, or is added to them. The optional `sinks` add a score to each head's softmax that
 * has no value. `force_fused` changes nothing. */
int mlx_fast_scaled_dot_product_attention(mlx_array *res, const mlx_array queries, const mlx_array keys,
                                          const mlx_array values, float scale, const char *mask_mode,
                                          const mlx_array mask_arr, const mlx_array sinks, bool force_fused,
                                          const mlx_stream s);

/* For each row along the last axis of `logits`, minus the log-probability of the class that `targets` names, in
 * float32. A negative target counts from the end, and one out of range is an error at evaluation. */
int mlx_fast_cross_entropy(mlx_array *res, const mlx_array logits, const mlx_array targets, const mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif

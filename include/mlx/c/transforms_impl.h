/* vmap, in two steps for a host to put together. An entry of -1 in `in_axes` marks an input that is not mapped. */
#ifndef MLX_TRANSFORMS_IMPL_H
#define MLX_TRANSFORMS_IMPL_H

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

/* Runs `fun` once, on placeholders that lack the mapped axis, and gives them and its outputs. */
int mlx_detail_vmap_trace(mlx_vector_array *s_inputs, mlx_vector_array *s_outputs, const mlx_closure fun,
                          const mlx_vector_array inputs, const int *in_axes, size_t in_axes_num);

/* Replays that trace on the real inputs, and puts each result's batch on its entry of `out_axes`. */
int mlx_detail_vmap_replace(mlx_vector_array *res, const mlx_vector_array inputs, const mlx_vector_array s_inputs,
                            const mlx_vector_array s_outputs, const int *in_axes, size_t in_axes_num,
                            const int *out_axes, size_t out_axes_num);

#ifdef __cplusplus
}
#endif

#endif

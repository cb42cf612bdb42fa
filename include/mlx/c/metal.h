/* Whether there is a Metal back end. */
#ifndef MLX_METAL_H
#define MLX_METAL_H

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

/* Always false. */
int mlx_metal_is_available(bool *res);

/* With no Metal work to record, these succeed and write nothing. */
int mlx_metal_start_capture(const char *path);
int mlx_metal_stop_capture(void);

/* Where Metal's library of kernels would be found. It starts empty, and braze only keeps it. */
int mlx_metal_get_metallib_path(mlx_string *res);
int mlx_metal_set_metallib_path(const char *path);

#ifdef __cplusplus
}
#endif

#endif

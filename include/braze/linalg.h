/* Linear algebra beyond MLX's C API. What mlx/c/linalg.h says of batches, dtypes and LAPACK holds here too. */
#ifndef BRAZE_LINALG_H
#define BRAZE_LINALG_H

#include "mlx/c/array.h"
#include "mlx/c/stream.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The same as mlx_linalg_slogdet. */
int braze_slogdet(mlx_array *sign, mlx_array *log_magnitude, const mlx_array a, const mlx_stream s);

#ifdef __cplusplus
}
#endif

#endif

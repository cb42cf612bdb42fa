/* The memory behind arrays, in bytes, across the whole process. */
#ifndef MLX_MEMORY_H
#define MLX_MEMORY_H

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

/* What live arrays hold now, and the most that they have held. A reset puts the peak at 0. */
int mlx_get_active_memory(size_t *res);
int mlx_get_peak_memory(size_t *res);
int mlx_reset_peak_memory(void);

/* Freed buffers that are kept for reuse. Unlike MLX on a CPU, braze keeps some: fresh pages cost more than a kernel. */
int mlx_get_cache_memory(size_t *res);
int mlx_clear_cache(void);

/* Each setter gives the old limit in `res`. Passing the memory limit is no error, but nothing is cached beyond it. */
int mlx_get_memory_limit(size_t *res);
int mlx_set_memory_limit(size_t *res, size_t limit);
int mlx_set_cache_limit(size_t *res, size_t limit);

/* Has no effect, and gives 0. */
int mlx_set_wired_limit(size_t *res, size_t limit);

#ifdef __cplusplus
}
#endif

#endif

/* Compile: trace a function once, then replay it as a few fused kernels. The cache is shared by all threads. */
#ifndef MLX_COMPILE_H
#define MLX_COMPILE_H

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

/* ---- Compiling ---- */

/* The first call with each set of shapes and dtypes runs `fun` on placeholders; later ones skip it. Arrays that
 * `fun` captures are frozen, but draws from the global random key are not. A failed trace is not kept.
 *
 * With `shapeless`, one trace serves all shapes of the same ranks. Unlike in MLX, that is never silently wrong: an
 * extent that `fun` reads, or that an op cannot adapt to, is pinned, and a call that differs there is traced again. */
int mlx_compile(mlx_closure *res, const mlx_closure fun, bool shapeless);

/* The same, but the traces outlive the closure, and serve every closure with the same `fun_id` and `constants`. */
int mlx_detail_compile(mlx_closure *res, const mlx_closure fun, uintptr_t fun_id, bool shapeless,
                       const uint64_t *constants, size_t constants_num);

/* ---- The cache ---- */

typedef struct mlx_compile_cache_ {
  void *ctx;
} mlx_compile_cache;

/* Empty, to receive a result. */
mlx_compile_cache mlx_compile_cache_new(void);
int mlx_compile_cache_free(mlx_compile_cache cache);

/* The cache that this thread uses, which is that of every thread. */
int mlx_detail_compile_cache(mlx_compile_cache *res);

/* An unknown id is no error. Live closures trace again. */
int mlx_detail_compile_erase(const mlx_compile_cache cache, uintptr_t fun_id);
int mlx_detail_compile_clear_cache(const mlx_compile_cache cache);

/* ---- The mode, which is process-wide ---- */

/* Setting MLX_DISABLE_COMPILE in the environment makes the first mode disabled. A closure made while compile is
 * disabled never caches. */
typedef enum mlx_compile_mode_ {
  MLX_COMPILE_MODE_DISABLED = 0,
  MLX_COMPILE_MODE_NO_SIMPLIFY = 1,
  MLX_COMPILE_MODE_NO_FUSE = 2,
  MLX_COMPILE_MODE_ENABLED = 3,
} mlx_compile_mode;

int mlx_set_compile_mode(mlx_compile_mode mode);
int mlx_enable_compile(void);
int mlx_disable_compile(void);

#ifdef __cplusplus
}
#endif

#endif

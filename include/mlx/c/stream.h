/* Streams. Every op needs a non-empty one, but in braze a stream is only a numbered label: all compute on the CPU,
 * and work is ordered by what depends on what. */
#ifndef MLX_STREAM_H
#define MLX_STREAM_H

#include "mlx/c/device.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct mlx_stream_ {
  void *ctx;
} mlx_stream;

/* ---- Handles ---- */

/* Empty, to receive a result. It does not stand for the default. */
mlx_stream mlx_stream_new(void);

/* A new stream, with the next number. */
mlx_stream mlx_stream_new_device(mlx_device dev);
int mlx_stream_set(mlx_stream *stream, const mlx_stream src);
int mlx_stream_free(mlx_stream stream);

int mlx_stream_get_device(mlx_device *dev, mlx_stream stream);
int mlx_stream_get_index(int *index, mlx_stream stream);
bool mlx_stream_equal(mlx_stream lhs, mlx_stream rhs);

/* Text such as "Stream(Device(cpu, 0), 0)". */
int mlx_stream_tostring(mlx_string *str, mlx_stream stream);

/* Waits for all that mlx_async_eval has started, on any stream. */
int mlx_synchronize(mlx_stream stream);

/* ---- Defaults. Each thread has its own for each type of device. ---- */

/* New handles, which the caller frees. Unlike in MLX, the GPU's works with no GPU. */
mlx_stream mlx_default_cpu_stream_new(void);
mlx_stream mlx_default_gpu_stream_new(void);

int mlx_get_default_stream(mlx_stream *stream, mlx_device dev);
int mlx_set_default_stream(mlx_stream stream);

#ifdef __cplusplus
}
#endif

#endif

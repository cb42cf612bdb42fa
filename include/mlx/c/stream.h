/* Streams. Every op needs a non-empty one, but in braze a stream is only a numbered label on a device. Work is
 * ordered by what depends on what, and any thread may use any stream. */
#ifndef MLX_STREAM_H
#define MLX_STREAM_H

#include "mlx/c/device.h"
#include "mlx/c/vector.h" /* Which has the type mlx_stream, since devices need vectors, and vectors need streams. */

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Handles ---- */

/* Empty, to receive a result. It does not stand for the default. */
mlx_stream mlx_stream_new(void);

/* Each gives a new stream, with the next number. */
mlx_stream mlx_stream_new_device(mlx_device dev);
mlx_stream mlx_stream_new_thread_unsafe(mlx_device dev);
int mlx_stream_set(mlx_stream *stream, const mlx_stream src);
int mlx_stream_free(mlx_stream stream);

int mlx_stream_get_device(mlx_device *dev, mlx_stream stream);
int mlx_stream_get_index(int *index, mlx_stream stream);
bool mlx_stream_equal(mlx_stream lhs, mlx_stream rhs);

/* Text such as "Stream(Device(cpu, 0), 0)". */
int mlx_stream_tostring(mlx_string *str, mlx_stream stream);

/* Every stream that any thread has made, in the order of their numbers. */
int mlx_get_streams(mlx_vector_stream *res);

/* Each waits for all that mlx_async_eval has started, on any stream. */
int mlx_synchronize(mlx_stream stream);
int mlx_synchronize_default(void);

/* ---- Defaults. Each thread has its own for each type of device. ---- */

/* New handles, which the caller frees. Unlike in MLX, the GPU's works with no GPU. */
mlx_stream mlx_default_cpu_stream_new(void);
mlx_stream mlx_default_gpu_stream_new(void);

int mlx_get_default_stream(mlx_stream *stream, mlx_device dev);
int mlx_set_default_stream(mlx_stream stream);

/* Forgets this thread's default and thread-local streams, so that it gets new ones. Handles stay valid. */
int mlx_clear_streams(void);

/* ---- Thread-local streams. One stands for a different stream on each thread, made on first use. ---- */

typedef struct mlx_stream_thread_local_ {
  void *ctx;
} mlx_stream_thread_local;

mlx_stream_thread_local mlx_stream_thread_local_new(mlx_device dev);
int mlx_stream_thread_local_set(mlx_stream_thread_local *tls, const mlx_stream_thread_local src);
int mlx_stream_thread_local_free(mlx_stream_thread_local tls);
int mlx_stream_from_thread_local(mlx_stream *res, const mlx_stream_thread_local tls);
int mlx_synchronize_thread_local(mlx_stream_thread_local tls);

#ifdef __cplusplus
}
#endif

#endif

#ifndef MLX_ERROR_H
#define MLX_ERROR_H

#ifdef __cplusplus
extern "C" {
#endif

typedef void (*mlx_error_handler_func)(const char *msg, void *data);
#define mlx_error(...) _mlx_error(__FILE__, __LINE__, __VA_ARGS__)
void mlx_set_error_handler(mlx_error_handler_func handler /* optional */, void *data /* optional */,
                           void (*dtor)(void *) /* optional */);
void _mlx_error(const char *file, const int line, const char *fmt, ...);

#ifdef __cplusplus
}
#endif

#endif

/* The error handler, which a failing call runs on its own thread just before it returns. */
#ifndef MLX_ERROR_H
#define MLX_ERROR_H

#ifdef __cplusplus
extern "C" {
#endif

/* `msg` reads "[op] what went wrong at file:line", and lasts until the handler returns. The library holds no lock
 * and nothing to release by then, so a handler may call it again, or never return. */
typedef void (*mlx_error_handler_func)(const char *msg, void *data);

/* There is one handler for the whole process. A null one restores the default, which prints the message on stdout
 * and exits with status 255. `dtor`, which may be null, receives `data` once the handler has been replaced. */
void mlx_set_error_handler(mlx_error_handler_func handler, void *data, void (*dtor)(void *data));

/* Sends a printf-style message, with the caller's file and line, to the handler. */
#define mlx_error(...) _mlx_error(__FILE__, __LINE__, __VA_ARGS__)
void _mlx_error(const char *file, const int line, const char *fmt, ...);

#ifdef __cplusplus
}
#endif

#endif

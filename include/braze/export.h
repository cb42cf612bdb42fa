/* What mlx/c/export.h lacks. */
#ifndef BRAZE_EXPORT_H
#define BRAZE_EXPORT_H

#include "mlx/c/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/* As mlx_function_exporter_new, for a function that takes keyword arguments. */
mlx_function_exporter braze_function_exporter_new_kwargs(const char *file, const mlx_closure_kwargs fun,
                                                         bool shapeless);

#ifdef __cplusplus
}
#endif

#endif

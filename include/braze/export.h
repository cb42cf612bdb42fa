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

/* Text for the file, which is written with the next signature. A file without any gives an empty string. */
int braze_function_exporter_set_metadata(mlx_function_exporter xfunc, const char *text);
int braze_imported_function_metadata(mlx_string *res, const mlx_imported_function xfunc);

#ifdef __cplusplus
}
#endif

#endif

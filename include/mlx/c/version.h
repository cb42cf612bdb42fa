/* The version of the interface. */
#ifndef MLX_VERSION_H
#define MLX_VERSION_H

#include "mlx/c/string.h"

#ifdef __cplusplus
extern "C" {
#endif

/* The version of MLX whose behaviour braze follows: "0.32.5". */
int mlx_version(mlx_string *str);

#ifdef __cplusplus
}
#endif

#endif

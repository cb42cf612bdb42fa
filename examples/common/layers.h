/* Layers written out of elementary ops. braze fuses each into one kernel, compiled or not. */
#ifndef EXAMPLES_LAYERS_H
#define EXAMPLES_LAYERS_H

#include "scope.h"

mlx_array gelu(Scope *s, mlx_array x);

/* These two work along the last axis. */
mlx_array softmax(Scope *s, mlx_array x);
mlx_array layer_norm(Scope *s, mlx_array x, mlx_array gain, mlx_array bias);

#endif

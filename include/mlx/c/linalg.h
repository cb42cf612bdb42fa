#ifndef MLX_LINALG_H
#define MLX_LINALG_H
#endif

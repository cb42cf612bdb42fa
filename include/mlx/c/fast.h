#ifndef MLX_FAST_H
#define MLX_FAST_H
#endif

#ifndef MLX_IO_TYPES_H
#define MLX_IO_TYPES_H
#endif

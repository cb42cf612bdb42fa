#ifndef MLX_IO_H
#define MLX_IO_H
#endif

#ifndef MLX_EXPORT_H
#define MLX_EXPORT_H
#endif

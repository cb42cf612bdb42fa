#ifndef MLX_GRAPH_UTILS_H
#define MLX_GRAPH_UTILS_H
#endif

/* Printing the unevaluated graph behind arrays. Neither form evaluates anything. */
#ifndef MLX_GRAPH_UTILS_H
#define MLX_GRAPH_UTILS_H

#include <stdio.h>

#include "mlx/c/array.h"
#include "mlx/c/closure.h"
#include "mlx/c/distributed_group.h"
#include "mlx/c/io_types.h"
#include "mlx/c/map.h"
#include "mlx/c/stream.h"
#include "mlx/c/string.h"
#include "mlx/c/vector.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Names for arrays, each of which it keeps alive. `_new` gives a live namer with no names. */
typedef struct mlx_node_namer_ {
  void *ctx;
} mlx_node_namer;

mlx_node_namer mlx_node_namer_new(void);
int mlx_node_namer_free(mlx_node_namer namer);
int mlx_node_namer_set_name(mlx_node_namer namer, const mlx_array arr, const char *name);
/* An array without a name gets the next of A, B, ..., Z, AA, ... The name is lent until it is set again. */
int mlx_node_namer_get_name(const char **name, mlx_node_namer namer, const mlx_array arr);

/* Both make up names for the arrays that the namer lacks, and leave it unchanged. */
int mlx_export_to_dot(FILE *os, const mlx_node_namer namer, const mlx_vector_array outputs); /* A Graphviz digraph. */
int mlx_print_graph(FILE *os, const mlx_node_namer namer, const mlx_vector_array outputs);   /* A line for each op. */

#ifdef __cplusplus
}
#endif

#endif

/* What the steps of a random graph share. */
#pragma once

#include "random_graph.h"

/* Makes a new value from x, or returns x if it does not apply. */
typedef mlx_array GraphStep(const Graph *graph, mlx_array x);

GraphStep gather_step, scatter_along_step, scatter_step, pad_step, join_step, generate_step, cumulative_step,
    window_step;

static inline Kind kind_of(mlx_array x) { return dtypes[mlx_array_dtype(x)].kind; }

static inline mlx_array finish(const Graph *graph, mlx_array x) { return graph->op_by_op ? evaluated(x) : x; }

static inline mlx_array partner_of(const Graph *graph, mlx_array x) {
  for (int tries = 0; tries < 8; tries++) {
    mlx_array other = graph->values[random_below(graph->count)];
    Shape both;
    if (broadcast_shapes(shape_of(x), shape_of(other), &both) && size_of(both) <= 2 * size_of(graph->shape))
      return other;
  }
  return x;
}

static inline int random_axis(mlx_array x) {
  return one_in(2) ? (int)mlx_array_ndim(x) - 1 : random_below((int)mlx_array_ndim(x));
}

/* A max or min of 0 and -0 may be either. Adding 0 makes it 0. */
static inline mlx_array with_plain_zeros(const Graph *graph, mlx_array x) { return plus(finish(graph, x), 0); }

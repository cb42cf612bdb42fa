/* Branches, loops and placeholders, for tests. Everything returned belongs to the pool. */
#pragma once

#include "functions.h"

#define NO_LENGTH ((mlx_optional_int){0})
#define LENGTH(count) ((mlx_optional_int){count, true})

static inline Arrays cond(mlx_array predicate, mlx_closure on_true, mlx_closure on_false, Arrays operands) {
  return OPS(braze_cond, predicate, on_true, on_false, vector_of(operands));
}

static inline Arrays while_loop(mlx_closure test, mlx_closure body, Arrays state) {
  return OPS(braze_while_loop, test, body, vector_of(state));
}

static inline Arrays joined(Arrays a, Arrays b) {
  for (int i = 0; i < b.count; i++) a.at[a.count++] = b.at[i];
  return a;
}

/* The last state, and then the stacked outputs. */
static inline Arrays scan(mlx_closure body, Arrays state, Arrays xs, mlx_optional_int length, bool reverse) {
  mlx_vector_array last = {0}, ys = {0};
  OK(braze_scan(&last, &ys, body, vector_of(state), vector_of(xs), length, reverse, test_stream));
  return joined(arrays_in(OWN(last)), arrays_in(OWN(ys)));
}

#define PLACEHOLDER(dtype, ...) GET(mlx_array, braze_placeholder, INTS(__VA_ARGS__), dtype)
#define SCALAR_PLACEHOLDER(dtype) GET(mlx_array, braze_placeholder, NO_INTS, dtype)

static inline mlx_closure graph(Arrays placeholders, Arrays outputs) {
  return GET(mlx_closure, braze_closure_new_graph, vector_of(placeholders), vector_of(outputs));
}

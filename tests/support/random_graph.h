/* Seeded random graphs. A seed gives the same ops, however they are run. */
#pragma once

#include "functions.h"

enum { INPUT_COUNT = 3, MAX_VALUES = 48, OUTPUT_COUNT = 4 };

typedef struct {
  uint64_t seed;
  Shape shape; /* Of the largest input. */
  int steps;
  bool has_matmul; /* Its bits depend on the instruction set. */
  bool op_by_op;
  int count;
  mlx_array values[MAX_VALUES];
} Graph;

#define ONE_OF(table) (table)[random_below(COUNT(table))]

static inline bool one_in(int n) { return random_below(n) == 0; }

Arrays inputs_of(const Graph *graph);
/* A Body, whose context is a Graph. That keeps every value. */
Arrays build_graph(Arrays inputs, void *context);

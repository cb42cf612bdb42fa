/* What the primitives that rank elements pass to their routines. */
#pragma once

#include "graph/routine.h"

/* For ROUTINE_PARTITION. */
typedef struct {
  Along along;
  int kth;       /* May count from the end. */
  int positions; /* The result says where each element came from, in place of its value. */
} Partition;

/* For ROUTINE_SEARCH. The inputs are sorted lines (..., n), and the values (..., m) to place in each. */
typedef struct {
  int after_equals;
} Search;

/* What the primitives that rank elements pass to their routines. */
#pragma once

#include "graph/routine.h"
#include "graph/scope.h"

/* For ROUTINE_PARTITION. */
typedef struct {
  Along along;
  int kth;       /* May count from the end. */
  int positions; /* The result says where each element came from, in place of its value. */
} Partition;

/* For ROUTINE_TOP, which gives the last `count` elements of each sorted line. */
typedef struct {
  Along along;
  int count;
} Top;

/* Up to this many, keeping the greatest elements in order is quicker than a partition. */
enum { MOST_TOP = 16 };

Node *bz_sorted_top(Scope *s, Node *x, int count, int axis);

/* For ROUTINE_SEARCH. The inputs are sorted lines (..., n), and the values (..., m) to place in each. */
typedef struct {
  int after_equals;
} Search;

/* The part of a graph that lies between some placeholders and some outputs, cut out as a program. */
#pragma once

#include "graph/program.h"
#include "transforms/transforms.h"

typedef struct {
  Nodes placeholders;
  uint64_t trace; /* The id of the earliest that reaches one. */
  /* Takes in all that the trace reaches. Otherwise it takes only what depends on a placeholder. */
  bool whole;
  const Node *key; /* Optional. A placeholder that is captured, but whose readers cannot be moved outside. */
  Nodes outside;   /* Distinct nodes that are never taken in, whatever they depend on. */
} Region;

/* What else the region reads, or gives as an output: its captures. */
Nodes bz_captures(Scope *s, Region region, Nodes outputs);
/* `inputs` includes the captures. Gives a reference, or null with the scope failed. See Recording for `verbatim`. */
Program *bz_cut_out(Scope *s, Region region, Nodes inputs, Nodes outputs, bool verbatim);

/* The largest element-wise functions of one of `operands` and of scalars from outside, if they are costly to compute.
 */
Nodes bz_costly_functions_of(Scope *s, Region region, Nodes operands, Nodes outputs);

/* The outputs again, with `values` in place of the placeholders. It does not look behind the nodes of `outside`. */
Nodes bz_substitute(Scope *s, Nodes outputs, Nodes placeholders, Nodes values, Nodes outside);

/* A program as a function of its first inputs, with the rest given. It borrows both. */
typedef struct {
  Function function;
  const Program *program;
  Nodes rest;
} Partial;

Partial bz_partial(const Program *program, Nodes rest);

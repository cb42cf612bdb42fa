/* The part of a graph that lies between some placeholders and some outputs, cut out as a program. */
#pragma once

#include "graph/program.h"
#include "transforms/transforms.h"

typedef struct {
  Nodes placeholders;
  uint64_t trace; /* The id of the earliest trace that reaches a placeholder. */
  /* Include every op that the trace reaches, and not only those that depend on a placeholder. */
  bool whole;
  const Node *key; /* Optional: the random key. It is a capture, but the ops that read it are included. */
  Nodes outside;   /* Distinct nodes that are never included, whatever they depend on. */
} Subgraph;

/* The subgraph's captures: the nodes outside it that it reads, or gives as outputs. */
Nodes bz_captures(Scope *s, Subgraph subgraph, Nodes outputs);
/* The subgraph as a program, whose `inputs` must include the captures. Gives a reference, or null with the scope
 * failed. See Recording for `verbatim`. */
Program *bz_cut_out(Scope *s, Subgraph subgraph, Nodes inputs, Nodes outputs, bool verbatim);

/* The costly nodes that are element-wise functions of one of `operands` and of captured scalars. Of a chain of such
 * nodes, only the last is given. */
Nodes bz_costly_functions_of(Scope *s, Subgraph subgraph, Nodes operands, Nodes outputs);

/* Builds the outputs again with `values` in place of `placeholders`. The nodes of `outside` are kept as they are. */
Nodes bz_substitute(Scope *s, Nodes outputs, Nodes placeholders, Nodes values, Nodes outside);

/* A program as a function of its first inputs, with the rest given. It borrows `program` and `rest`. */
typedef struct {
  Function function;
  const Program *program;
  Nodes rest;
} Partial;

Partial bz_partial(const Program *program, Nodes rest);

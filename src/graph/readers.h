/* Reverse edges, from an array to the lazy nodes that read it, for finding what a write to its memory would affect.
 *
 * Keeping them for every node would slow the building of every graph, so a node is listed as a reader only on request.
 * An evaluated array's edges are kept by its buffer, together with those of the buffer's other views. An edge holds no
 * reference: a node is unlisted when it is evaluated or freed. Every function here needs LOCK_GRAPH. */
#pragma once

#include "graph/node.h"

struct Edge {
  Node *reader;
  Edge *next, **link; /* `link` points at this edge. */
};

static inline Node **bz_input_at(const Edge *edge) { return &edge->reader->inputs.v[edge - edge->reader->edges]; }

/* Does nothing if the node is listed already. False when memory runs out. */
bool bz_list_reader(Node *x);
void bz_unlist_reader(Node *x);
/* Moves the edges of a node that has just been evaluated to its buffer. */
void bz_pass_readers_to_buffer(Node *x);
/* Drops the edges of a buffer that nothing can write to again, and that may be freed before its readers are. */
void bz_forget_readers(Buffer *buffer);
/* Makes the reader read `input` instead. The old input's reference must not be its last. */
void bz_redirect(Edge *edge, Node *input);

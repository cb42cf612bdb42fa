/* Shape inference for open extents, the symbolic extents that a host's placeholder may have.
 *
 * Shape rules need numbers, so each rule runs twice, with two different sample values for every open extent. A node's
 * own extents come from the first run, and its `second_shape` from the second. An axis is open where the two differ,
 * and nothing may then assume its extent. */
#pragma once

#include "graph/scope.h"

enum { OPEN_EXTENT = -1 };

static inline Ints bz_second_extents(const Node *x) { return bz_extents(x->second_shape ? x->second_shape : x); }
static inline bool bz_is_open(const Node *x, int axis) {
  return x->second_shape && x->second_shape->extents[axis] != x->extents[axis];
}
/* The node's extents, with OPEN_EXTENT for each that is open. */
Shape bz_known_extents(const Node *x);

/* Replaces each OPEN_EXTENT in `shape` with the first sample value, or the second. */
Shape bz_sample_shape(Ints shape, bool second);

/* These two set the second shape of a node that no other thread has seen yet, and return the node. */
Node *bz_with_second_shape(Scope *s, Node *fresh, Ints extents);
Node *bz_infer_second_shape(Scope *s, Node *fresh);

/* Call when a shape rule has just failed the scope: replaces an error message that mentions a sample value. Returns the
 * poison node. */
Node *bz_hide_sample_extents(Scope *s, const Prim *prim, Nodes inputs, Bytes attr);

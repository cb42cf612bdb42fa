/* The extents that a host's placeholders leave open.
 *
 * Shape rules need numbers, so an open extent is given a stand-in. Each rule is run again with another stand-in, and
 * the second shape is kept as the node's twin. Where the two differ the extent is open, and nothing may assume it. */
#pragma once

#include "graph/scope.h"

enum { OPEN_EXTENT = -1 };

static inline Ints bz_twin_extents(const Node *x) { return bz_extents(x->twin ? x->twin : x); }
static inline bool bz_is_open(const Node *x, int axis) { return x->twin && x->twin->extents[axis] != x->extents[axis]; }
/* With OPEN_EXTENT for each that is open. */
Shape bz_known_extents(const Node *x);

/* A shape that may hold OPEN_EXTENT, with the first stand-in or the second. */
Shape bz_stand_in(Ints shape, bool second);

/* These are for a node that nobody else has seen yet, and give it back. */
Node *bz_with_twin(Scope *s, Node *fresh, Ints extents);
Node *bz_infer_twin(Scope *s, Node *fresh);

/* For a scope that the shape rule has just failed: replaces a message that depends on the stand-ins. Gives poison. */
Node *bz_hide_stand_ins(Scope *s, const Prim *prim, Nodes inputs, Bytes attr);

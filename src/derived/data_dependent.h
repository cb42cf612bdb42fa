/* Ops whose result's shape depends on the values of an input. Each evaluates that input at once, and so fails on a
 * placeholder. */
#pragma once

#include "graph/scope.h"

/* For each axis, the uint32 positions of the elements that are not zero, in row-major order. */
Nodes bz_nonzero(Scope *s, Node *x);
/* The items of `x` at which a mask of its leading axes is set. Only the mask is evaluated. */
Node *bz_masked_select(Scope *s, Node *x, Node *mask);
/* The distinct values in order, the first position of each, each element's place among them, and their counts. */
Nodes bz_unique(Scope *s, Node *x);

/* Traced integers that an op needs as numbers, and the inputs whose values a trace thereby assumes. */
#pragma once

#include "graph/scope.h"

/* `x`, or if it is traced, its value for the inputs of the call being compiled. Marks those that it read. */
Node *bz_pinned_value(Scope *s, Node *x);
/* For a cache key: the place, shape and elements of each marked input, in the scope's memory. */
Bytes bz_pinned_bytes(Scope *s, Nodes inputs, const bool *marked);

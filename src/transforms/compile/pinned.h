/* Traced integers that an op needs as numbers, and the inputs whose values a trace thereby assumes. */
#pragma once

#include "graph/scope.h"

/* `x`, or if it is traced, its value for the inputs of the call being compiled. Marks those that it read. */
Node *bz_pinned_value(Scope *s, Node *x);
/* Copies of the values that the arrays have for those inputs, of any dtype and size. It marks none. */
Nodes bz_traced_values(Scope *s, Nodes arrays);
/* For a cache key: the place, shape and elements of each marked input, in the scope's memory. */
Bytes bz_pinned_bytes(Scope *s, Nodes inputs, const bool *marked);

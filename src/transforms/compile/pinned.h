/* Reading the value of a traced integer under compile, as when it is used for a shape. That pins the values of the
 * inputs that it depends on, so a call with other values traces again. */
#pragma once

#include "graph/scope.h"

/* `x`, or if `x` is traced, its value for the inputs of the call being compiled. Pins the inputs that it depends on. */
Node *bz_pinned_value(Scope *s, Node *x);
/* The values that traced arrays of any dtype and size have in the call being compiled, as copies. Pins nothing. */
Nodes bz_traced_values(Scope *s, Nodes arrays);
/* For a cache key: the place, shape and elements of each marked input, in the scope's memory. */
Bytes bz_pinned_bytes(Scope *s, Nodes inputs, const bool *marked);

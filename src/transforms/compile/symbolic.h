/* Functions that a host builds from placeholders of its own, with no callback. Failure is as in transforms.h. */
#pragma once

#include "transforms/transforms.h"

/* `shape` may hold OPEN_EXTENT. */
Node *bz_symbol(Scope *s, Dtype dtype, Ints shape);
/* Null cotangents stand for a 1 for each output. */
Nodes bz_symbolic_gradients(Scope *s, Nodes outputs, Nodes symbols, const Nodes *cotangents);
Function *bz_symbolic_function(Scope *s, Nodes symbols, Nodes outputs);

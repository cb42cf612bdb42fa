#pragma once

#include "graph/prim.h"

/* Attention from other ops. The inputs are those of ROUTINE_ATTENTION. */
Node *bz_attention_parts(Scope *s, const Op *op, Nodes in);

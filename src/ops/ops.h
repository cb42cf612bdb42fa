/* Everything that is a composition of primitives. */
#pragma once

#include "prims/prims.h"

/* ---- Reductions and scans, for every dtype, with MLX's result types ---- */

Node *bz_sum(Scope *s, Node *x, Ints axes, bool keepdims);

/* ---- Indexing ---- */

Node *bz_take(Scope *s, Node *x, Node *indices, int axis);
Node *bz_take_along_axis(Scope *s, Node *x, Node *indices, int axis);
Node *bz_scatter_along_axis(Scope *s, Combine combine, Node *x, Node *indices, Node *values, int axis);

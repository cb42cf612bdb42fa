/* Bundles: compositions that a model applies hundreds of times for each token, such as RoPE and the norms. Each is
 * compiled once for each shape, and is then a single node. */
#pragma once

#include "graph/scope.h"

/* A composition that depends on nothing but its arguments. Inputs may be null. */
typedef Node *Formula(Scope *s, Node *const *in, const void *settings);

enum { MOST_BUNDLE_INPUTS = 3, LARGEST_SETTINGS = 16 };

/* The formula's result. `settings` is compared bytewise. */
Node *bz_bundled(Scope *s, Formula *formula, Nodes in, Bytes settings);

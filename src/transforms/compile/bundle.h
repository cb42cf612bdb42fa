/* A composition that a model applies hundreds of times for each token, recorded once and then built as a single node.
 */
#pragma once

#include "graph/scope.h"

/* It must depend on nothing but its arguments. Inputs may be null. */
typedef Node *Formula(Scope *s, Node *const *in, const void *settings);

enum { MOST_BUNDLE_INPUTS = 3, LARGEST_SETTINGS = 16 };

/* The formula's result. `settings` is compared bytewise. */
Node *bz_bundled(Scope *s, Formula *formula, Nodes in, Bytes settings);

/* The factors of a scattered product that are exactly 0. Such a factor cannot be divided out, and has no angle. So they
 * are tallied apart from the others, in a form that keeps their derivatives. */
#pragma once

#include "graph/scope.h"

typedef struct {
  Node *count;
  Node *sum, *squares; /* Of the factors that are 0. Only their derivatives differ from 0. */
} Zeros;

/* The tally of each factor by itself. */
Zeros bz_zeros_among(Scope *s, Node *factors);
/* The totals at each place of an array with the shape of `like`. */
Zeros bz_scatter_zeros(Scope *s, Zeros zeros, Node *like, Nodes indices, Ints axes);
/* `x` times the tallied factors. Where there are three or more, derivatives beyond the second are NaN. */
Node *bz_times_zeros(Scope *s, Node *x, Zeros zeros);

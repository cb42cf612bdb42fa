/* Loans: the host may borrow an array's memory and write to it. A write is to show in that array and in its views, and
 * in nothing that was computed from them. */
#pragma once

#include "graph/scope.h"

/* Evaluates `x`, to which the caller has that many references. Gives `x`, or a copy if anything else shares it. */
Node *bz_unshared(Scope *s, Node *x, int handles);
/* Between these the host may write to the array's memory. The first evaluates it, and may wait for other evals. */
void bz_lend(Scope *s, Node *x);
void bz_take_back(Scope *s, Node *x);
bool bz_is_on_loan(const Node *x);
bool bz_any_loans(void);

/* A copy of `x` that no later write to `x` can reach. It is made at once, unless that would compute something else. */
Node *bz_independent_copy(Scope *s, Node *x);
/* The same for an evaluated array. The copy has the same strides, unless they leave gaps. */
Node *bz_snapshot(Scope *s, Node *x);

/* Loans: the host may borrow an array's memory and write to it, as NumPy does. A write must show in that array and in
 * its views, and in nothing that was computed from them earlier, even lazily. */
#pragma once

#include "graph/scope.h"

/* Evaluates `x`, to which the caller holds `handles` references. Returns `x`, or a copy if anything else shares it. */
Node *bz_unshared(Scope *s, Node *x, int handles);
/* Between these two calls the host may write to the array's memory. bz_lend evaluates the array, and may wait for other
 * evals. */
void bz_lend(Scope *s, Node *x);
void bz_take_back(Scope *s, Node *x);
bool bz_is_on_loan(const Node *x);
bool bz_any_loans(void);

/* A copy of `x` that no later write to `x` can affect. The copy is made at once, unless that would mean computing other
 * ops first. */
Node *bz_independent_copy(Scope *s, Node *x);
/* Evaluates `x`, and copies it at once. The copy has the same strides, unless those leave gaps. */
Node *bz_snapshot(Scope *s, Node *x);

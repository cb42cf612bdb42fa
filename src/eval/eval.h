/* Evaluation: from lazy nodes to data. */
#pragma once

#include "base/stop.h"
#include "graph/scope.h"

/* Computes the nodes on the calling thread, or waits for whoever is computing them. Fails the scope with the error
 * of the first that has one. If it is asked to stop, the scope fails and the nodes stay lazy. */
void bz_eval_until(Scope *s, Nodes outputs, Stop stop);
/* The same, for a caller that goes on to read their data: it fetches what lies on a GPU. */
void bz_eval(Scope *s, Nodes outputs);
/* Fails the scope if a node depends on a placeholder. */
bool bz_check_concrete(Scope *s, Nodes outputs);
/* Evaluates `x` and gives its elements in row-major order, valid while `x` lives. Null on failure. */
const void *bz_dense_data(Scope *s, Node *x);

/* Queues the evaluation on a background thread. A failure stays with its array until that is read. */
void bz_async_eval(Scope *s, Nodes outputs);
/* Waits for everything queued so far. */
void bz_synchronize(void);

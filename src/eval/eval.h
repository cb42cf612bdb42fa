/* Evaluation: from lazy nodes to data. */
#pragma once

#include "base/stop.h"
#include "graph/scope.h"

/* Computes the nodes on the calling thread, or waits for whichever thread is computing them. Fails the scope with the
 * error of the first failed node. If `stop` interrupts it, the scope fails and the nodes stay lazy. */
void bz_eval_until(Scope *s, Nodes outputs, Stop stop);
/* As bz_eval_until, without interruption, for a caller that will read the data: also downloads results from the GPU. */
void bz_eval(Scope *s, Nodes outputs);
/* Fails the scope if a node depends on a placeholder. */
bool bz_check_concrete(Scope *s, Nodes outputs);
/* Evaluates `x` and gives its elements in row-major order, valid while `x` lives. Null on failure. */
const void *bz_dense_data(Scope *s, Node *x);

/* Queues the evaluation on a background thread. A failure stays with its array until that is read. */
void bz_async_eval(Scope *s, Nodes outputs);
/* Waits for everything queued so far. */
void bz_synchronize(void);

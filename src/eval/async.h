/* Between eval and its queue. */
#pragma once

#include "graph/scope.h"

/* Fails the scope if a node depends on a placeholder. */
bool bz_check_concrete(Scope *s, Nodes outputs);
bool bz_all_finished(Nodes nodes);
/* Leaves each node ready or failed, unless it returns an error. */
Error *bz_eval_now(Nodes outputs);
/* Waits until the nodes are finished or the queue is empty. Evals thus take effect in the order they were asked for,
 * and one that is still running cannot make the next copy a buffer that it is about to give up. */
void bz_await_queue(Nodes outputs);

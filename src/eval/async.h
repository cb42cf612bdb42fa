/* What eval.c and the asynchronous queue, async.c, need of each other. */
#pragma once

#include "eval/eval.h"

bool bz_all_finished(Nodes nodes);
/* Evaluates on this thread, and leaves each output ready or failed, unless it returns an error. Only the queue passes
 * `published`, which runs before anything is released, and so before any of the host's destructors. */
Error *bz_eval_now(Nodes outputs, Stop stop, void (*published)(void));
/* Waits until the nodes are finished, or the queued evals that they depend on are over. A queued eval that still held
 * its inputs would force the next eval to copy a buffer that it could have updated in place. */
void bz_await_queue(Nodes outputs);
/* The outputs of the queued evals that have not ended. */
Nodes bz_queued_outputs(Scope *s);

/* Between eval and its queue. */
#pragma once

#include "eval/eval.h"

bool bz_all_finished(Nodes nodes);
/* Leaves each node ready or failed, unless it returns an error. Only the queue gives `published`, which runs before
 * anything is released, and so before any of the host's destructors. */
Error *bz_eval_now(Nodes outputs, Stop stop, void (*published)(void));
/* Waits until the nodes are finished, or the queued evals that they depend on are over. One that still held its inputs
 * would make the next copy a buffer that it could have updated in place. */
void bz_await_queue(Nodes outputs);
/* Those of the jobs that have not ended. */
Nodes bz_queued_outputs(Scope *s);

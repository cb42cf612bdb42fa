/* The thread pool. It starts on first need, and again in the child of a fork. */
#pragma once

#include "base/common.h"

/* `worker` is below the thread count given, and no two tasks that run at once share one. */
typedef void TaskFn(void *context, int64_t task, int worker);

/* Runs tasks 0 to count - 1 in any order, on the caller and on up to threads - 1 others. */
void bz_parallel_for(int threads, int64_t count, TaskFn *run, void *context);

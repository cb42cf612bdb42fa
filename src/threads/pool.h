/* The thread pool. It starts on first need, and again in the child of a fork.
 *
 * A parallel job is a number of tasks. Each thread starts on its own range of consecutive tasks, and then steals from
 * the ends of the other ranges. So tasks can be short, memory is read in long runs, and a thread tends to get the same
 * part of an array as in the last job. */
#pragma once

#include "base/common.h"

/* Work is counted in operations on one element, of which a core does about 40 in a nanosecond with vectors. Each
 * thread needs about 5 microseconds of work to repay its joining a job. */
enum { THREAD_WORK = 200000 };

/* How many threads so much work repays: from 1 up to the number that the settings allow. */
int bz_threads_for(double work);

/* `worker` is below the job's thread count, and no two tasks that run at once have the same. */
typedef void TaskFn(void *context, int64_t task, int worker);

/* Runs tasks 0 to count - 1 in any order, on the caller and on up to threads - 1 others. */
void bz_parallel_for(int threads, int64_t count, TaskFn *run, void *context);

/* ---- For tasks that need some set-up on each thread ---- */

/* The tasks that one thread has claimed, and where it will look for more. */
typedef struct Claims Claims;
/* Called once on each thread that joins the job. It must run tasks until it can claim no more. */
typedef void ShareFn(void *context, Claims *claims, int worker);
void bz_parallel_shares(int threads, int64_t count, ShareFn *run, void *context);

/* The thread's next task, or -1 if none is left. */
int64_t bz_claim(Claims *claims);
/* Also takes up to `most` of the tasks straight after the last, if the thread has claimed them already. Gives their
 * number. */
int64_t bz_claim_following(Claims *claims, int64_t most);
/* For equal tasks that stream through memory, where each jump between tasks loses the prefetched data. The thread then
 * claims up to `extra` more tasks with each one of its own, steals several at a time, and never steals the last
 * `spared` tasks of a range. */
void bz_claim_in_batches(Claims *claims, int64_t extra, int64_t spared);

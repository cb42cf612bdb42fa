/* The thread pool. It starts on first need, and again in the child of a fork.
 *
 * Each thread starts with a stretch of consecutive tasks, and then helps with the others'. So tasks can be short,
 * memory is read in long runs, and a thread meets again what it met in the last job. */
#pragma once

#include "base/common.h"

/* Work is counted in operations on one element, of which a core does about 40 in a nanosecond with vectors. Each
 * thread needs about 5 microseconds of work to repay its joining a job. */
enum { THREAD_WORK = 200000 };

/* How many threads so much work repays: from 1 up to the number that the settings allow. */
int bz_threads_for(double work);

/* `worker` is below the thread count given, and no two tasks that run at once share one. */
typedef void TaskFn(void *context, int64_t task, int worker);

/* Runs tasks 0 to count - 1 in any order, on the caller and on up to threads - 1 others. */
void bz_parallel_for(int threads, int64_t count, TaskFn *run, void *context);

/* One thread's place among the tasks. */
typedef struct Claims Claims;
/* The next task, or -1 if none is left. */
int64_t bz_claim(Claims *claims);
/* Takes up to `most` of the tasks after that one, if they are in this thread's hands already. Gives their number. */
int64_t bz_claim_following(Claims *claims, int64_t most);
/* For even tasks that stream through memory, so that each jump among them starts cold. A thread then claims several at
 * a time, and leaves the last `spared` of a stretch to the one that is at work there. */
void bz_claim_in_batches(Claims *claims, int64_t spared);
/* Called on each thread that joins in, to run tasks. It must go on until it can claim no more. */
typedef void ShareFn(void *context, Claims *claims, int worker);

/* The same, for tasks that have something in common that each thread prepares. */
void bz_parallel_shares(int threads, int64_t count, ShareFn *run, void *context);

/* Once it holds it goes on holding. */
typedef bool Condition(const void *argument);

/* Lets guests help with this thread's jobs from now on. */
void bz_take_guests(void);
/* For one that waits on such a thread: it helps as a guest (see threads/seat.h). It returns early if it cannot be of
 * use, and the caller should then sleep. */
void bz_help_until(Condition *done, const void *argument);

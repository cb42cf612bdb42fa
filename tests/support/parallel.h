/* Running a test's work on several threads, or in the child of a fork. */
#pragma once

#include "functions.h"

enum { CALLERS = 4, LARGE = 300000 };

/* Starts CALLERS threads together, numbered from 0, and waits for them. Each has its own pool. */
void in_parallel(void (*work)(int number, void *shared), void *shared);

/* Gives the child's status, as waitpid does: 0 if no check failed there. A deadlock ends in SIGALRM. */
int in_fork(void (*work)(void *shared), void *shared);

/* Returns once some thread has launched a kernel or a routine since start_counting. */
void wait_for_a_launch(void);

/* LARGE elements, each equal to `value`, that take real work to compute. */
static inline mlx_array large(int value) { return plus(times(OP(mlx_arange, 0, LARGE, 1, MLX_INT32), 0), value); }

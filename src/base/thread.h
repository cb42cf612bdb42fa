/* Starts the library's own threads, with signals blocked so that the host's threads receive them all. */
#pragma once

#include <signal.h>

/* Blocks every signal on the calling thread, and returns the mask to restore. */
sigset_t bz_block_signals(void);
void bz_restore_signals(const sigset_t *mask);

/* Starts a detached thread that takes no signals. Returns 0 on success. */
int bz_start_thread(void *(*run)(void *), void *argument);

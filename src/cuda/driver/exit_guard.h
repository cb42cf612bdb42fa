/* Keeps exit() from tearing NVIDIA's libraries down under a thread that is inside them. Every call into them is made
 * inside this guard. Exit waits for the threads that are inside, and keeps others from entering. */
#pragma once

#include <stdbool.h>

/* False, without entering, if another thread is exiting the process. */
bool bz_enter_exit_guard(void);
void bz_leave_exit_guard(void);

bool bz_exit_has_begun(void);
/* Call after starting each library that has exit handlers of its own, since the handler registered last runs first. */
void bz_install_exit_guard(void);

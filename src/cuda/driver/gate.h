/* NVIDIA's libraries must not be taken down under a thread that is inside them. So every thread goes in through this
 * gate. Exit waits for those inside, and holds the others back. */
#pragma once

#include <stdbool.h>

/* False if the thread is held back. */
bool bz_pass_gate(void);
void bz_leave_gate(void);

bool bz_exit_has_begun(void);
/* Exit handlers run last first, so this is called after starting each library that has its own. */
void bz_shut_gate_at_exit(void);

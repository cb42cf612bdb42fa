/* Runs a kernel that the driver has not compiled yet: see cuda/interpreter/bytecode.h. */
#pragma once

#include "cuda/offload.h"

/* Whether the command can be interpreted, and sooner than it could be compiled. */
bool bz_can_interpret(const Command *command);
/* Launches a command that bz_can_interpret. `words` has the values of its arguments. The caller holds LOCK_GPU. */
Error *bz_interpret_command(const Command *command, const uint64_t *words);

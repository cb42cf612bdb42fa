/* Decides which nodes an eval stores, and which buffers it may overwrite. */
#pragma once

#include "plan/plan.h"

/* The caller holds LOCK_GRAPH. Gives a role for each entry, or null when memory runs out. An entry with an error is
 * not computed. */
Role *bz_assign_roles(const Tape *tape, Error *const *errors, bool donates, Arena *arena);

/* Decides which nodes an eval stores, and which buffers it may overwrite. */
#pragma once

#include "plan/plan.h"

/* For each entry of a tape. */
typedef struct {
  Role *roles;
  bool *survives; /* Something will still refer to its node after the eval. */
} Assignment;

/* The caller holds LOCK_GRAPH. Gives null lists when memory runs out. An entry with an error is not computed. */
Assignment bz_assign_roles(const Tape *tape, Error *const *errors, bool donates, Arena *arena);

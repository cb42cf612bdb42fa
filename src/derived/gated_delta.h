/* The recurrence of a gated delta network. It is a composition, but one that needs a scan. */
#pragma once

#include "graph/scope.h"

/* The shapes are those of braze_gated_delta_update. The state and the mask may be null. */
typedef struct {
  Node *queries, *keys, *values, *gates, *beta, *state, *mask;
} GatedDelta;

/* Gives the outputs and the last state. Pins. */
Nodes bz_gated_delta_update(Scope *s, GatedDelta in);

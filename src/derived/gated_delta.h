/* The recurrence of a gated delta network: a composition of ops around a scan. */
#pragma once

#include "graph/scope.h"

/* The shapes are those of braze_gated_delta_update. The state and the mask may be null. */
typedef struct {
  Node *queries, *keys, *values, *gates, *beta, *state, *mask;
} GatedDelta;

/* Gives the outputs and the last state. Pins the extents of its inputs. */
Nodes bz_gated_delta_update(Scope *s, GatedDelta in);

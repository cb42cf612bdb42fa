/* The order in which a program computes its outputs. */
#pragma once

#include "graph/tape.h"

/* As bz_tape, but the largest outputs are computed last, so that their temporaries, such as a layer's gradient, meet
 * the fewest others. The tape's list of outputs keeps the order given. */
Tape bz_tape_largest_last(Scope *s, Nodes outputs, Walk walk);

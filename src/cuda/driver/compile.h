/* Decides when the driver compiles a plan's kernels: at once if they cannot be interpreted, and otherwise in the
 * background, when they are used a second time. */
#pragma once

#include "cuda/offload.h"

/* On success, each of the plan's commands is compiled or can be interpreted. */
Error *bz_load_offloads(const Plan *plan);
/* Call after a run that interpreted some kernels, to count their uses. The caller holds LOCK_GPU. */
void bz_note_interpreted(const Dispatch *dispatch);

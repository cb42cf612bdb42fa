/* Getting a plan's kernels ready to run. */
#pragma once

#include "cuda/offload.h"

/* Afterwards each of the plan's commands is compiled, or can be interpreted. */
Error *bz_load_offloads(const Plan *plan);
/* For after a run that interpreted some. The caller holds LOCK_GPU. */
void bz_note_interpreted(const Dispatch *dispatch);

/* Running steps: what run.c, which runs a graph's plan, shares with run_flow.c, which runs those of bodies. */
#pragma once

#include "plan/accelerator.h"
#include "plan/backend.h"

/* Watches for a host's request to stop. */
typedef struct {
  Stop stop;
  int64_t tick;
  bool stopped;
} Watch;

/* Null, or the error that says so. */
Error *bz_interruption(Watch *watch);

/* `entry` is the op that the step was planned from, if the step takes anything from it. */
Error *bz_run_step(const Backend *backend, const Step *step, char *const *slots, const Op *entry, Watch *watch);
/* The same, as an event of the profiler's. */
__attribute__((cold)) Error *bz_profile_step(const Backend *backend, const Step *step, char *const *slots,
                                             const Op *entry, Watch *watch);
/* Records a step that began at `start`, and has just ended. */
__attribute__((cold)) void bz_record_step(const Step *step, int64_t start, bool failed);
Error *bz_run_flow(const Backend *backend, const FlowCall *call, char *const *slots, Watch *watch);

/* ---- With an accelerator: see offload.c. Each gives null, or an error. ---- */

/* Takes the accelerator's memory and loads its code, once the slots are bound. */
Error *bz_begin_offloads(Run *run, const Plan *plan, Arena *scratch);
/* Makes the copies that a step needs before it runs, on whichever side that is. */
Error *bz_bring_slots(const Run *run, const Plan *plan, const Step *step);
/* Runs the accelerator's steps from `first` on, and says how many there were. */
Error *bz_run_stretch(Run *run, const Plan *plan, const Tape *tape, int first, int *count);

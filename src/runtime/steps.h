/* What the files of the runtime share. Each function that gives an Error gives null on success. */
#pragma once

#include "runtime/run.h"

/* Watches for a host's request to stop. */
typedef struct {
  Stop stop;
  int64_t tick;
  bool stopped;
} Watch;

/* Gives an error if the host has asked to stop. */
Error *bz_interruption(Watch *watch);

Error *bz_run_flow(const Device *cpu, const FlowCall *call, char *const *slots, Watch *watch);

static inline Error *bz_dispatch(const Dispatch *d, Watch *watch) {
  const Step *step = d->steps;
  return step->flow ? bz_run_flow(step->device, step->flow, d->slots, watch) : step->device->run(step->device, d);
}

/* ---- The CPU's records of bad indices ---- */

void bz_clear_faults(const Plan *plan, char *const *slots);
/* Gives each bad index that the step found to its entry of the tape. */
void bz_note_faults(Run *run, const Plan *plan, const Step *step);
/* For a body, which fails as a whole: the error of the first that failed among `count` checks. */
Error *bz_first_fault(const Plan *plan, char *const *slots, int first, int count);

/* ---- With a GPU ---- */

/* Takes the GPU's memory and loads its code, once the slots are bound. */
Error *bz_begin_on_gpu(Run *run, const Plan *plan, Arena *scratch);
/* Copies the slots that a step reads to the device that runs it, and notes that only that device has those it
 * writes. */
Error *bz_bring_slots(const Run *run, const Plan *plan, const Step *step);

/* Running a plan: binding its slots to memory, and giving its steps to their devices. */
#pragma once

#include "base/stop.h"
#include "plan/device.h"

/* The memory of one run, with an item for each slot. */
typedef struct {
  char **data;
  Buffer **buffers;
  Buffer *temporaries, *slab;
  GpuAddress *addresses; /* With a GPU: of the slots that the GPU uses, */
  uint8_t *sides;        /* and whether the host, the GPU or both have each slot's contents. */
  Error **errors;        /* See bz_run_steps. */
  bool any_failed;
  bool stopped; /* The run ended early, on request, with its inputs untouched. */
} Run;

/* Binds every slot that is not late to memory. On an error, no memory is held. */
Error *bz_run_begin(Run *run, const Plan *plan, const Tape *tape, Arena *scratch);
/* A bad index, or the error of a step that `fails_alone`, goes in `errors`, which has an item for each entry of the
 * tape, and the run goes on. Any other error ends the run and is returned. */
Error *bz_run_steps(Run *run, const Plan *plan, const Tape *tape, Error **errors, Stop stop);
void bz_run_end(Run *run, const Plan *plan);

/* ---- What a device is given ---- */

enum { LONGEST_DISPATCH = 8192, MOST_CHECKS = 8192 /* In one dispatch to a GPU. */ };

/* Consecutive steps for one device. The CPU is given one step at a time, and a GPU as many as possible. So a GPU
 * reports a bad index with bz_note_failure, and any error that it returns ends the run. */
struct Dispatch {
  const Step *steps;
  int count;
  char *const *slots; /* The host's address of each slot. */
  /* These are null in the body of a branch or a loop. */
  const Tape *tape;
  Run *run;
  const Plan *plan;
};

/* Iterations of a scan's body. After each, slot i moves on by `advances[i]` bytes. */
struct Repetition {
  int64_t count;
  char **slots;
  const int64_t *advances;
  int slot_count;
};

typedef struct {
  Core core;
  Place inputs[MOST_DYNAMIC_INPUTS];
} CoreCopy;

/* The step's core with this run's dynamic offsets, dynamic extents and payload. It may lie in `copy`. */
const Core *bz_core_on_tape(const Step *step, const Tape *tape, CoreCopy *copy);

/* Records the error of one entry of the tape. Takes over the reference. */
static inline void bz_note_failure(Run *run, int entry, Error *error) {
  run->any_failed = true;
  if (run->errors[entry])
    bz_unref(error);
  else
    run->errors[entry] = error;
}

/* `index` is the check's record. */
Error *bz_index_error(const IndexCheck *check, uint64_t index);

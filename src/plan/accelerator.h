/* What a plan needs of a processor with memory of its own. The CPU runs whichever steps it cannot, and
 * runtime/offload.c makes the copies between the two. */
#pragma once

#include "plan/plan.h"

enum {
  SLOT_ALIGNMENT = 16,
  LONGEST_STRETCH = 8192,
  MOST_UNSHARED_BYTES = 16 << 20, /* What a plan may spend on keeping independent steps out of each other's memory. */
};

/* Consecutive steps of one run, whose slots are all in the accelerator's memory. */
typedef struct {
  Run *run;
  const Plan *plan;
  const Tape *tape;
  const Step *steps;
  int count;
} Stretch;

/* A step of a plan that is being made, so inside bz_arena_try. */
typedef struct {
  Plan *plan;
  Arena *scratch;
  const Step *step;
  int spare_slot; /* Memory for use within a step. The accelerator raises its size to what it needs. */
} Offer;

struct Accelerator {
  /* How many elements of a kernel's largest loop make a block. */
  int64_t (*block_elements)(int64_t largest);
  int64_t most_block_bytes;
  /* Gives an object that the plan holds, or null and the reason why it cannot run the step. */
  Object *(*prepare)(const Offer *offer, const char **refusal);
  /* These give null, or an error. Loading readies the plan's code, and comes before each run. */
  Error *(*load)(const Plan *plan);
  /* Returns when the steps have finished. */
  Error *(*run)(const Stretch *stretch);
};

/* The call, with the attribute and the extents that are arguments of the plan. It may lie in `room`. */
typedef struct {
  Core core;
  Place inputs[MOST_DYNAMIC_INPUTS];
} CoreRoom;

const Core *bz_core_on_tape(const Step *step, const Tape *tape, CoreRoom *room);

/* Records a routine's failure, which does not end the run. Takes over the reference. */
static inline void bz_note_failure(Run *run, const Step *step, Error *error) {
  run->any_failed = true;
  if (run->errors[step->entry])
    bz_unref(error);
  else
    run->errors[step->entry] = error;
}

/* Whether an evaluated array starts at a multiple of SLOT_ALIGNMENT in its mirror. */
static inline bool bz_is_aligned(const Node *x) {
  return !x->buffer || (x->data - x->buffer->data) % SLOT_ALIGNMENT == 0;
}

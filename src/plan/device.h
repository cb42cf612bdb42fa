/* What the planner and the runtime need of a processor. The CPU and the GPU each give one of these. */
#pragma once

#include "plan/plan.h"

enum { SLOT_ALIGNMENT = 16 };

/* A step that the planner offers to a device. The device is called inside bz_arena_try, so need not check
 * allocations. */
typedef struct {
  Plan *plan;
  Arena *scratch;
  Step *step;
  int scratch_slot; /* On a GPU: the slot of each step's workspace. The device raises its size as needed. */
} Offer;

/* See runtime/run.h. */
typedef struct Dispatch Dispatch;
typedef struct Repetition Repetition;

struct Device {
  /* ---- How the device wants work divided ---- */

  /* How many elements of a kernel's largest loop make a block. `loop_count` leaves out loops that are far smaller. */
  int64_t (*block_elements)(int64_t largest, int loop_count);
  int64_t most_block_bytes; /* For the values that pass between the loops of a kernel. */
  /* How much memory a plan may spend on giving temporaries separate addresses, so that their steps can overlap. */
  int64_t unshared_bytes;
  int threads_per_block; /* The most threads that share a block. */
  bool fuses_cores;      /* Its matmuls and convolutions take a prologue, epilogues and several products. */
  bool wants_prefetches; /* See plan/prefetch.c. */

  /* ---- Steps ---- */

  /* Makes the step's code. Gives null, or the reason why the device cannot run the step. The CPU can run any. */
  const char *(*prepare)(const Device *self, const Offer *offer);
  /* These give null, or an error. `load` is optional, and readies a plan's code before each run. */
  Error *(*load)(const Plan *plan);
  Error *(*run)(const Device *self, const Dispatch *dispatch); /* Returns when the steps have finished. */
  /* The CPU's alone: runs a scan's body many times. A recurrence (see Term) is run in no other way. */
  Error *(*repeat)(const Device *self, const Plan *body, const Repetition *iterations);
};

/* Whether an evaluated array starts at a multiple of SLOT_ALIGNMENT in its copy on the GPU. */
static inline bool bz_is_aligned(const Node *x) {
  return !x->buffer || (x->data - x->buffer->data) % SLOT_ALIGNMENT == 0;
}

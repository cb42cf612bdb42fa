/* What the GPU makes of one step: a few commands, each a launch or a product, that lack only their addresses. */
#pragma once

#include "cuda/driver/module.h"

/* Slots beyond the plan's own, for what else is known only when a step runs. */
enum {
  FIRST_VARYING = NO_SLOT - 1, /* See Offload. */
  SECOND_VARYING = NO_SLOT - 2,
  FAULT_SLOT = NO_SLOT - 3, /* The step's Fault, */
  ALARM_SLOT = NO_SLOT - 4, /* and a word of the host's to set when that is written. */
};

/* The least failure that any thread met. Both words hold its number in their upper half, so the least of each belong
 * together, and half of a value in their lower. They start as all ones. */
typedef struct {
  uint64_t low, high;
} Fault;

/* A constant, plus the address of a slot unless that is NO_SLOT. */
typedef struct {
  int64_t value;
  int slot;
} Argument;

enum { MOST_ARGUMENTS = 4000 };

typedef struct Product Product;

typedef struct {
  Module *module; /* One of these two. */
  Product *product;
  const Argument *arguments;
  int argument_count;
  unsigned blocks, threads, shared_bytes;
  int64_t rounds; /* About how many times a thread goes through the kernel's text, or 0 if that is unknown. */
} Command;

static inline bool bz_is_compiled(const Command *command) { return !command->module || command->module->function; }

static inline Error *bz_launch_function(Handle function, const Command *c, void *arguments, Handle stream) {
  Status status =
      bz_driver.launch(function, c->blocks, 1, 1, c->threads, 1, 1, c->shared_bytes, stream, &arguments, NULL);
  return bz_gpu_error(status, "launch a kernel");
}

typedef struct {
  Object object; /* It lies in the plan's arena. */
  LIST(Command) commands;
  /* Optional. Gives the varying slots their values, from the call as it is on the tape. */
  void (*vary)(const Core *core, const GpuAddress *slots, uint64_t values[2]);
  /* For a step that can fail. */
  Error *(*explain)(const Core *core, uint32_t failure, uint64_t value);
  int64_t spare_start, spare_end; /* Its part of the plan's spare slot. */
  /* Of the dispatch that begins with it. Guarded by LOCK_GPU. */
  struct Replays *replays;
  bool defies_capture;
} Offload;

static inline Offload *bz_offload_of(const Step *step) { return (Offload *)step->prepared; }

/* The making of one, inside bz_arena_try. */
typedef struct {
  const Offer *offer;
  Offload *offload;
  const char *refusal; /* Once this is set, whatever else is done is thrown away. */
} Job;

static inline void bz_refuse(Job *job, const char *reason) {
  if (!job->refusal) job->refusal = reason;
}

/* Dense memory for the length of the step. */
Place bz_take_spare(Job *job, Dtype dtype, Ints shape);
/* Whether the slot starts at a multiple of SLOT_ALIGNMENT in every run. */
bool bz_is_aligned_slot(const Job *job, int slot);
/* Where to put a reference that the plan is to hold. It comes first, so that the reference cannot be lost. */
static inline Object **bz_hold(const Job *job) {
  Object **place = PUSH(&job->offer->plan->arena, job->offer->plan->held);
  *place = NULL;
  return place;
}

/* ---- Each adds the commands of a step ---- */

void bz_add_kernel(Job *job, const Kernel *kernel);
/* `to` gives the shape, and `from` strides along it. */
void bz_add_copy(Job *job, const Place *to, const Place *from);
/* For a routine that `updates`: brings its first input to the output, unless it is there already. */
void bz_add_start_from_input(Job *job, const Core *core);

typedef void RoutineAdder(Job *job, const Core *core);
RoutineAdder bz_add_dense_copy, bz_add_concatenate, bz_add_slice_update, bz_add_sequence, bz_add_threefry,
    bz_add_gather, bz_add_scatter, bz_add_arg_reduce, bz_add_matmul, bz_add_general_matmul, bz_add_attention;

/* ---- Running ---- */

Error *bz_run_offloads(const Device *self, const Dispatch *dispatch);

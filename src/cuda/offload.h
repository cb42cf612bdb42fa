/* An Offload is a step as the GPU runs it: a few commands, each a kernel launch or a cuBLASLt matmul, that lack only
 * their addresses. */
#pragma once

#include "cuda/driver/module.h"

/* Pseudo-slots, for the other values that are known only when a step runs. */
enum {
  FIRST_DYNAMIC_SLOT = NO_SLOT - 1, /* See Offload.dynamic_values. */
  SECOND_DYNAMIC_SLOT = NO_SLOT - 2,
  /* The record of the step's first check, which the others follow. The GPU's records are the complements of what
   * IndexCheck describes. */
  FAULT_SLOT = NO_SLOT - 3,
  FAULT_FLAG_SLOT = NO_SLOT - 4, /* A word of host memory, set when any record is written. */
};

/* A kernel's argument: `value`, plus the address of `slot` unless that is NO_SLOT. */
typedef struct {
  int64_t value;
  int slot;
} Argument;

enum { MOST_ARGUMENTS = 4000 };

typedef struct Product Product;

typedef struct {
  Module *module; /* Either this or `product` is set. */
  Product *product;
  const Argument *arguments;
  int argument_count;
  unsigned blocks, threads, shared_bytes;
  int64_t rounds; /* About how many times a thread runs the kernel's body, or 0 if that is unknown. */
} Command;

static inline bool bz_is_compiled(const Command *command) { return !command->module || command->module->function; }

static inline Error *bz_launch_function(Handle function, const Command *c, void *arguments, Handle stream) {
  Status status =
      bz_driver.launch(function, c->blocks, 1, 1, c->threads, 1, 1, c->shared_bytes, stream, &arguments, NULL);
  return bz_gpu_error(status, "launch a kernel");
}

typedef struct {
  Object object; /* The Offload's memory belongs to the plan's arena. */
  LIST(Command) commands;
  /* Optional. Computes the two dynamic slots, such as an offset or an extent, from the core as it is in this run. */
  void (*dynamic_values)(const Core *core, const GpuAddress *slots, uint64_t values[2]);
  int64_t scratch_start, scratch_end; /* The step's range of the plan's scratch slot. */
  /* These two are for the dispatch that begins with this step. Guarded by LOCK_GPU. */
  struct GraphCache *graphs;
  bool capture_failed;
} Offload;

static inline Offload *bz_offload_of(const Step *step) { return (Offload *)step->prepared; }

/* Builds an Offload, inside bz_arena_try. */
typedef struct {
  const Offer *offer;
  Offload *offload;
  const char *unsupported; /* Why the GPU cannot run the step. If set, the commands are discarded. */
} OffloadBuilder;

static inline void bz_unsupported(OffloadBuilder *builder, const char *reason) {
  if (!builder->unsupported) builder->unsupported = reason;
}

/* A dense array in scratch memory, which lasts for the step. */
Place bz_take_scratch(OffloadBuilder *builder, Dtype dtype, Ints shape);
/* Whether the slot starts at a multiple of SLOT_ALIGNMENT in every run. */
bool bz_is_aligned_slot(const OffloadBuilder *builder, int slot);
/* Reserves a place for a reference that the plan will hold. Call before taking the reference, so that a failed
 * allocation cannot leak it. */
static inline Object **bz_hold(const OffloadBuilder *builder) {
  Object **place = PUSH(&builder->offer->plan->arena, builder->offer->plan->held);
  *place = NULL;
  return place;
}

/* ---- Each adds the commands of a step ---- */

void bz_add_kernel(OffloadBuilder *builder, const Kernel *kernel);
/* `to` gives the shape. `from` has strides for that same shape. */
void bz_add_copy(OffloadBuilder *builder, const Place *to, const Place *from);
/* For a core that `updates`: copies its first input to the output, unless the update is in place. */
void bz_add_start_from_input(OffloadBuilder *builder, const Core *core);

typedef void CoreAdder(OffloadBuilder *builder, const Core *core);
CoreAdder bz_add_dense_copy, bz_add_slice_update, bz_add_scatter, bz_add_arg_reduce, bz_add_matmul,
    bz_add_general_matmul, bz_add_attention;

/* ---- Running ---- */

Error *bz_run_offloads(const Device *self, const Dispatch *dispatch);

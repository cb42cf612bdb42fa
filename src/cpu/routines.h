/* The CPU's hand-written routines. */
#pragma once

#include "base/settings.h"
#include "plan/plan.h"

/* One run of a core. Not all its outputs are empty. */
typedef struct {
  const Core *core;
  char *const *slots;
  Isa isa;
  const Step *step;           /* For its prologue and epilogues: see cpu/loops/fused.h. */
  atomic_bool *out_of_memory; /* Those loops set this if they could not be run. */
} Invocation;

static inline Tensor bz_argument(const Invocation *run, int k) { return bz_tensor(run->slots, &run->core->inputs[k]); }
static inline Tensor bz_output(const Invocation *run) { return bz_tensor(run->slots, run->core->outputs); }

/* Gives null, or an error. Later steps still run, on whatever the output then holds. */
typedef Error *RoutineFn(const Invocation *run);

RoutineFn bz_run_copy, bz_run_slice_update, bz_run_scatter, bz_run_scan, bz_run_recurrence, bz_run_arg_reduce,
    bz_run_argsort, bz_run_matmul, bz_run_codes, bz_run_attention, bz_run_sort, bz_run_partition, bz_run_top,
    bz_run_search, bz_run_convolve, bz_run_fft, bz_run_hadamard;

/* For a routine that `updates`: brings its first input to the output, unless it is there already. */
void bz_start_from_input(const Invocation *run);

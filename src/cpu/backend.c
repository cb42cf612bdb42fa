#include "cpu/cpu.h"
#include "cpu/jit/code.h"
#include "cpu/routines.h"

static const Backend backends[ISA_COUNT];

Isa bz_isa_of(const Backend *backend) { return (Isa)(backend - backends); }

static Object *compile(const Backend *self, Terms body) { return (Object *)bz_code_for(bz_isa_of(self), body); }

static Error *run_core(const Backend *self, const Core *what, char *const *slots) {
  static RoutineFn *const routines[ROUTINE_COUNT] = {
      [ROUTINE_COPY] = bz_run_copy,
      [ROUTINE_SEQUENCE] = bz_run_sequence,
      [ROUTINE_THREEFRY] = bz_run_threefry,
      [ROUTINE_CONCATENATE] = bz_run_concatenate,
      [ROUTINE_SLICE_UPDATE] = bz_run_slice_update,
      [ROUTINE_GATHER] = bz_run_gather,
      [ROUTINE_SCATTER] = bz_run_scatter,
      [ROUTINE_SCAN] = bz_run_scan,
      [ROUTINE_RECURRENCE] = bz_run_recurrence,
      [ROUTINE_ARG_REDUCE] = bz_run_arg_reduce,
      [ROUTINE_ARGSORT] = bz_run_argsort,
      [ROUTINE_MATMUL] = bz_run_matmul,
      [ROUTINE_CODES] = bz_run_codes,
      [ROUTINE_GENERAL_MATMUL] = bz_run_general_matmul,
      [ROUTINE_ATTENTION] = bz_run_attention,
      [ROUTINE_SORT] = bz_run_sort,
      [ROUTINE_PARTITION] = bz_run_partition,
      [ROUTINE_SEARCH] = bz_run_search,
      [ROUTINE_CONVOLVE] = bz_run_convolve,
      [ROUTINE_FFT] = bz_run_fft,
      [ROUTINE_HADAMARD] = bz_run_hadamard,
      [ROUTINE_SEGMENTED_MATMUL] = bz_run_segmented_matmul,
  };
  return routines[what->routine](&(Invocation){what, slots, bz_isa_of(self)});
}

static const Backend backends[ISA_COUNT] = {
    [ISA_PORTABLE] = {compile, bz_launch, run_core, bz_repeat_body},
    [ISA_AVX2] = {compile, bz_launch, run_core, bz_repeat_body},
    [ISA_AVX512] = {compile, bz_launch, run_core, bz_repeat_body},
    [ISA_NEON] = {compile, bz_launch, run_core, bz_repeat_body},
};

const Backend *bz_cpu_backend(void) { return &backends[bz_isa()]; }

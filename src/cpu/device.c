/* The CPU as the planner and the runtime see it, with a Device for each instruction set. */
#include "cpu/cpu.h"
#include "cpu/loops/loops.h"
#include "cpu/routines.h"

enum {
  BLOCK_ELEMENTS = 4096,
  LONE_BLOCK_ELEMENTS = 16384, /* With one loop, nothing has to stay cached. */
};

static const Device devices[ISA_COUNT];

Isa bz_isa_of(const Device *cpu) { return (Isa)(cpu - devices); }

static int64_t block_elements(int64_t largest, int loop_count) {
  return loop_count > 1 ? BLOCK_ELEMENTS : LONE_BLOCK_ELEMENTS;
}

static const char *prepare(const Device *self, const Offer *offer) {
  const Step *step = offer->step;
  if (step->kernel) bz_prepare_kernel(step->kernel, bz_isa_of(self), offer);
  for (const Epilogue *e = step->epilogues; e < step->epilogues + step->epilogue_count; e++) {
    Ints shape = step->core->outputs[e->first].shape;
    if (e->loop) bz_prepare_epilogue(e->loop, shape.v[shape.n - 1], bz_isa_of(self), offer);
  }
  return NULL;
}

static Error *call_host(const Invocation *run) {
  const Core *core = run->core;
  HostCall call = {core->attr, .payload = core->payload};
  for (int k = 0; k < core->input_count; k++) call.in[k] = bz_argument(run, k);
  for (int k = 0; k < core->output_count; k++) call.out[k] = bz_tensor(run->slots, &core->outputs[k]);
  return core->prim->call_host(&call);
}

static RoutineFn *const routines[ROUTINE_COUNT] = {
    [ROUTINE_COPY] = bz_run_copy,
    [ROUTINE_SLICE_UPDATE] = bz_run_slice_update,
    [ROUTINE_SCATTER] = bz_run_scatter,
    [ROUTINE_SCAN] = bz_run_scan,
    [ROUTINE_RECURRENCE] = bz_run_recurrence,
    [ROUTINE_ARG_REDUCE] = bz_run_arg_reduce,
    [ROUTINE_ARGSORT] = bz_run_argsort,
    [ROUTINE_MATMUL] = bz_run_matmul,
    [ROUTINE_CODES] = bz_run_codes,
    [ROUTINE_GENERAL_MATMUL] = bz_run_matmul,
    [ROUTINE_ATTENTION] = bz_run_attention,
    [ROUTINE_SORT] = bz_run_sort,
    [ROUTINE_PARTITION] = bz_run_partition,
    [ROUTINE_TOP] = bz_run_top,
    [ROUTINE_SEARCH] = bz_run_search,
    [ROUTINE_CONVOLVE] = bz_run_convolve,
    [ROUTINE_FFT] = bz_run_fft,
    [ROUTINE_HADAMARD] = bz_run_hadamard,
    [ROUTINE_SEGMENTED_MATMUL] = bz_run_matmul,
    [ROUTINE_ON_HOST] = call_host,
};

static Error *run_step(const Device *self, const Dispatch *dispatch) {
  const Step *step = dispatch->steps;
  if (!step->core) return bz_launch(step->kernel, dispatch->slots);
  CoreCopy copy;
  atomic_bool out_of_memory = false;
  Invocation run = {bz_core_on_tape(step, dispatch->tape, &copy), dispatch->slots, bz_isa_of(self), step,
                    &out_of_memory};
  Error *error = routines[step->core->routine](&run);
  return error || !out_of_memory ? error : bz_no_memory("eval");
}

#define CPU_DEVICE                                                                                                \
  {                                                                                                               \
    .block_elements = block_elements, .most_block_bytes = INT64_MAX, .threads_per_block = 1, .fuses_cores = true, \
    .wants_prefetches = true, .prepare = prepare, .run = run_step, .repeat = bz_repeat_body                       \
  }

static const Device devices[ISA_COUNT] = {
    [ISA_PORTABLE] = CPU_DEVICE, [ISA_AVX2] = CPU_DEVICE, [ISA_AVX512] = CPU_DEVICE, [ISA_NEON] = CPU_DEVICE};

const Device *bz_cpu(void) { return &devices[bz_isa()]; }

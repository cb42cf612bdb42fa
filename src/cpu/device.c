/* The CPU as the planner and the runtime see it, with a Device for each instruction set. */
#include "cpu/cpu.h"
#include "cpu/loops/fused.h"
#include "cpu/loops/loops.h"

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
    [ROUTINE_ON_HOST] = call_host,
};

/* Until the cores run their own loops: runs the prologue, each product and each epilogue over whole arrays. */
static Error *run_whole(const Invocation *run) {
  const Core *core = run->core;
  int count = core->output_count, each = (core->input_count - 1) / count;
  Buffer *held[1 + MOST_PRODUCTS] = {0};
  char *data[1 + MOST_PRODUCTS];
  Error *error = NULL;
  for (int k = 0; k <= count && !error; k++) {
    Tensor t = bz_tensor(run->slots, k ? &core->outputs[k - 1] : core->inputs);
    if (!t.data && !(held[k] = bz_scratch_new((size_t)(bz_product(t.shape) * bz_itemsize(t.dtype)))))
      error = bz_no_memory("matmul");
    data[k] = held[k] ? held[k]->data : t.data;
  }
  if (!error && bz_has_prologue(run))
    bz_run_prologue(run, 0, bz_product(bz_sublist(core->inputs->shape, 0, core->inputs->shape.n - 1)), data[0]);
  for (int k = 0; k < count && !error; k++) {
    Place places[8];
    char *slots[8];
    for (int i = 0; i <= each + 1; i++) {
      places[i] = i == 0 ? core->inputs[0] : i <= each ? core->inputs[k * each + i] : core->outputs[k];
      slots[i] = i == 0 ? data[0] : i <= each ? bz_tensor(run->slots, &places[i]).data : data[k + 1];
      places[i].slot = i;
      places[i].offset = 0;
    }
    Core one = {core->routine, core->attr, places, places + each + 1, each + 1, 1, .prim = core->prim};
    error = routines[core->routine](&(Invocation){&one, slots, .isa = run->isa});
  }
  for (const Epilogue *e = run->step->epilogues; !error && e < run->step->epilogues + run->step->epilogue_count; e++) {
    const Place *out = &core->outputs[e->first];
    int64_t columns = out->shape.v[out->shape.n - 1];
    Cursor sums[MOST_PRODUCTS];
    for (int i = 0; i < e->count; i++) sums[i] = (Cursor){data[1 + e->first + i], columns * bz_itemsize(out->dtype)};
    if (e->loop) bz_run_epilogue(run, e, (Tile){0, bz_product(out->shape) / columns, 0, columns}, sums);
  }
  for (int k = 0; k <= count; k++) bz_unref(held[k]);
  return error;
}

static Error *run_step(const Device *self, const Dispatch *dispatch) {
  const Step *step = dispatch->steps;
  if (!step->core) return bz_launch(step->kernel, dispatch->slots);
  CoreCopy copy;
  atomic_bool out_of_memory = false;
  Invocation run = {bz_core_on_tape(step, dispatch->tape, &copy), dispatch->slots, bz_isa_of(self), step,
                    &out_of_memory};
  Error *error = step->epilogues && !step->fails_alone ? run_whole(&run) : routines[step->core->routine](&run);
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

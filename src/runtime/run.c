/* Binds a plan's slots to memory, and runs its steps. */
#include "base/clock.h"
#include "base/profile.h"
#include "base/settings.h"
#include "plan/describe.h"
#include "runtime/steps.h"

enum { SMALLEST_SLAB = 16 << 20, MOST_PREFETCHED = 3072 };

/* ---- Memory ---- */

static Node *input_of(const Slot *slot, const Tape *tape) {
  const TapeEntry *entry = &tape->v[slot->entry];
  return slot->constant < 0 ? entry->node : ((const Program *)entry->op.payload)->constants[slot->constant];
}

static int64_t start_of(const Slot *slice, const Tape *tape) {
  const Op *op = &tape->v[slice->entry].op;
  const Span *spans = op->attr.data;
  int64_t offset = 0;
  for (int axis = 0; axis < op->shape.n; axis++) offset += spans[axis].start * slice->strides[axis];
  return offset;
}

static Error *no_memory(int64_t bytes) {
  return bz_error_of(ERROR_MEMORY, "eval", "out of memory: cannot allocate %lld bytes", (long long)bytes);
}

static Error *bind_slot(Run *run, const Slot *slot, int i, const Tape *tape) {
  static max_align_t nothing; /* The address of temporaries when all are empty. */
  if (slot->kind == SLOT_INPUT) {
    run->buffers[i] = input_of(slot, tape)->buffer;
    run->data[i] = input_of(slot, tape)->data;
  } else if (slot->kind == SLOT_SLICE) {
    run->buffers[i] = run->buffers[slot->parent];
    run->data[i] = run->data[slot->parent] + start_of(slot, tape);
  } else if (slot->kind == SLOT_TEMPORARY) {
    run->data[i] = run->temporaries ? run->temporaries->data + slot->offset : (char *)&nothing;
  } else if (slot->kind == SLOT_RESULT) {
    size_t bytes = (size_t)slot->bytes;
    run->buffers[i] = slot->in_slab && run->slab ? bz_slab_part(run->slab, bytes)
                      : slot->late               ? bz_buffer_in_exchange(bytes)
                                                 : bz_buffer_new(bytes);
    if (!run->buffers[i]) return no_memory(slot->bytes);
    run->data[i] = run->buffers[i]->data;
  }
  return NULL;
}

/* For a run on the CPU alone: downloads the inputs that a GPU made earlier. */
static Error *fetch_inputs(const Run *run, const Plan *plan) {
  for (int i = 0; i < plan->slots.n; i++) {
    Buffer *buffer = run->buffers[i];
    if (plan->slots.v[i].kind != SLOT_INPUT || !buffer || !buffer->mirror) continue;
    Error *error = bz_download(buffer);
    if (error) return error;
    if (plan->slots.v[i].donated) bz_drop_mirror(buffer);
  }
  return NULL;
}

Error *bz_run_begin(Run *run, const Plan *plan, const Tape *tape, Arena *scratch) {
  *run =
      (Run){ARENA_NEW(scratch, char *, plan->slots.n), ARENA_NEW(scratch, Buffer *, plan->slots.n), .stopped = false};
  if (!run->data || !run->buffers) return bz_no_memory("eval");
  if (plan->temporary_bytes && !(run->temporaries = bz_buffer_new((size_t)plan->temporary_bytes)))
    return no_memory(plan->temporary_bytes);
  if (plan->slab_bytes >= SMALLEST_SLAB) run->slab = bz_slab_new(plan->slab_bytes); /* Null will do. */
  Error *error = NULL;
  for (int i = 0; i < plan->slots.n && !error; i++)
    if (!plan->slots.v[i].late) error = bind_slot(run, &plan->slots.v[i], i, tape);
  if (!error && bz_gpu_memory && plan->steps.n) /* Views leave their buffers where they are. */
    error = plan->gpu ? bz_begin_on_gpu(run, plan, scratch) : fetch_inputs(run, plan);
  if (error)
    bz_run_end(run, plan);
  else
    bz_clear_faults(plan, run->data);
  return error;
}

/* A donated leaf is this eval's alone, so nothing else can notice that its buffer has gone. */
static Error *apply_event(Run *run, const Plan *plan, int i, const Tape *tape) {
  const Slot *slot = &plan->slots.v[i];
  if (slot->late) return bind_slot(run, slot, i, tape);
  bz_unref(run->buffers[i]);
  input_of(slot, tape)->buffer = NULL;
  return NULL;
}

void bz_run_end(Run *run, const Plan *plan) {
  for (int i = 0; i < plan->slots.n; i++)
    if (plan->slots.v[i].kind == SLOT_RESULT) bz_unref(run->buffers[i]);
  bz_unref(run->temporaries);
  bz_unref(run->slab);
}

/* ---- Steps ---- */

/* Asking the host may be slow, so it is asked at most once in each tick of 20 ms, and never in the first. */
Error *bz_interruption(Watch *watch) {
  if (!watch->stop.asks) return NULL;
  int64_t before = watch->tick;
  watch->tick = bz_read_clock(CLOCK_MONOTONIC_COARSE) / 20000000;
  watch->stopped = before && before != watch->tick && watch->stop.asks(watch->stop.payload);
  return watch->stopped ? bz_error("eval", "interrupted") : NULL;
}

const Core *bz_core_on_tape(const Step *step, const Tape *tape, CoreCopy *copy) {
  if (!step->reads_tape) return step->core;
  const Op *op = &tape->v[step->entry].op;
  Core *core = memcpy(&copy->core, step->core, sizeof *core);
  core->payload = op->payload;
  if (step->dynamic_offset) core->attr = op->attr;
  if (!op->prim->dynamic_extents) return core;
  core->inputs = memcpy(copy->inputs, core->inputs, (size_t)core->input_count * sizeof(Place));
  for (int k = 0; k < core->input_count; k++) core->inputs[k].shape = tape->v[op->inputs.v[k]].op.shape;
  return core;
}

static uintptr_t start_of_step(const Step *step) {
  return step->kernel ? (uintptr_t)step->kernel : (uintptr_t)step->core;
}

/* A model's weights push its plan out of the cache. A step's kernel or core starts its data in the plan's arena, which
 * mostly runs up to the next step's. */
static void prefetch_step(const Step *step, const Tape *tape) {
  uintptr_t bytes = start_of_step(step + 1) - start_of_step(step);
  bz_prefetch_bytes(step->kernel ? (const void *)step->kernel : step->core, (int64_t)MIN(bytes, MOST_PREFETCHED));
  __builtin_prefetch(&tape->v[step->entry]);
}

__attribute__((cold)) static Error *dispatch_and_record(const Dispatch *d, Watch *watch) {
  int64_t start = bz_profile_clock();
  Error *error = bz_dispatch(d, watch);
  CoreCopy copy;
  bz_record_step(d->steps, bz_core_on_tape(d->steps, d->tape, &copy), start, error != NULL);
  return error;
}

/* Extends the dispatch over the GPU's next steps, and makes all their copies first. A temporary that is sent has been
 * alive since before the dispatch, so no step that runs before its reader shares its place in the arena. */
static Error *gather_steps(Dispatch *d) {
  const Plan *plan = d->plan;
  int64_t left = plan->steps.v + plan->steps.n - d->steps;
  bool is_timed = bz_profiling(); /* The profiler times each step. */
  int64_t most = d->steps->device == plan->gpu && !is_timed ? MIN(left, LONGEST_DISPATCH) : 1;
  Error *error = bz_bring_slots(d->run, plan, d->steps);
  for (const Step *next = d->steps + 1; !error && d->count < most && next->device == plan->gpu; next++, d->count++) {
    if (next->first_check + next->check_count - d->steps->first_check > MOST_CHECKS) break;
    error = bz_bring_slots(d->run, plan, next);
  }
  return error;
}

/* Gives only an error that ends the run. */
static Error *run_dispatch(Dispatch *d, Watch *watch) {
  const Step *step = d->steps;
  /* A loop might never end on what a failed step left behind. */
  if (step->flow && d->run->any_failed) bz_spread_errors(d->tape, d->run->errors);
  if (step->flow && d->run->errors[step->entry]) return NULL;
  Error *error = d->plan->gpu ? gather_steps(d) : NULL;
  if (error) return error;
  error = bz_profiling() ? dispatch_and_record(d, watch) : bz_dispatch(d, watch);
  if (step->check_count && step->device != d->plan->gpu) bz_note_faults(d->run, d->plan, step);
  if (!error || !step->fails_alone || watch->stopped || step->device == d->plan->gpu) return error;
  bz_note_failure(d->run, step->entry, error);
  return NULL;
}

Error *bz_run_steps(Run *run, const Plan *plan, const Tape *tape, Error **errors, Stop stop) {
  bz_count(STAT_LAUNCHES, (uint64_t)plan->steps.n);
  Watch watch = {.stop = stop};
  run->errors = errors;
  Error *error = NULL;
  Dispatch d = {.slots = run->data, tape, run, plan};
  for (int i = 0, e = 0; i < plan->steps.n && !error; i += d.count) {
    d.steps = &plan->steps.v[i];
    d.count = 1;
    if (i + 2 < plan->steps.n) prefetch_step(d.steps + 1, tape);
    if (i > plan->harmless_steps) watch.stop = NEVER_STOP;
    error = plan->steps.n > 1 ? bz_interruption(&watch) : NULL;
    if (i == plan->harmless_steps) watch.stop = NEVER_STOP;
    for (; !error && e < plan->memory_events.n && plan->memory_events.v[e].step == i; e++)
      error = apply_event(run, plan, plan->memory_events.v[e].slot, tape);
    if (!error) error = run_dispatch(&d, &watch);
  }
  run->stopped = error && watch.stopped;
  return error;
}

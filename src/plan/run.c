/* Binds a plan's slots to memory, and runs its steps. */
#include "base/settings.h"
#include "graph/program.h"
#include "plan/backend.h"

#include <time.h>

static const Node *input_of(const Slot *slot, const Tape *tape) {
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

static Error *give_up(Run *run, const Plan *plan, int64_t bytes) {
  bz_run_end(run, plan);
  return bz_error("eval", "out of memory: cannot allocate %lld bytes", (long long)bytes);
}

Error *bz_run_begin(Run *run, const Plan *plan, const Tape *tape, Arena *scratch) {
  static max_align_t nothing; /* The address of temporaries when all are empty. */
  *run = (Run){ARENA_NEW(scratch, char *, plan->slots.n), ARENA_NEW(scratch, Buffer *, plan->slots.n), NULL, false};
  if (!run->data || !run->buffers) return bz_error("eval", "out of memory");
  if (plan->temporary_bytes && !(run->temporaries = bz_buffer_new((size_t)plan->temporary_bytes)))
    return give_up(run, plan, plan->temporary_bytes);
  for (int i = 0; i < plan->slots.n; i++) {
    const Slot *slot = &plan->slots.v[i];
    if (slot->kind == SLOT_INPUT) {
      run->buffers[i] = input_of(slot, tape)->buffer;
      run->data[i] = input_of(slot, tape)->data;
    } else if (slot->kind == SLOT_SLICE) {
      run->buffers[i] = run->buffers[slot->parent];
      run->data[i] = run->data[slot->parent] + start_of(slot, tape);
    } else if (slot->kind == SLOT_TEMPORARY) {
      run->data[i] = run->temporaries ? run->temporaries->data + slot->bytes : (char *)&nothing;
    } else {
      if (!(run->buffers[i] = bz_buffer_new((size_t)slot->bytes))) return give_up(run, plan, slot->bytes);
      run->data[i] = run->buffers[i]->data;
    }
  }
  return NULL;
}

static Error *perform(const Run *run, const Call *call, const Op *entry) {
  Performance work = {call->attr, entry->prim == call->prim ? entry->payload : NULL,
                      .out = bz_tensor(run->data, &call->output)};
  for (int k = 0; k < call->input_count; k++) work.in[k] = bz_tensor(run->data, &call->inputs[k]);
  return call->prim->perform(&work);
}

static Error *run_step(const Run *run, const Backend *backend, const Step *step, const Tape *tape) {
  if (step->kernel) return backend->launch(backend, step->kernel, run->data);
  if (step->call->routine == ROUTINE_ON_HOST) return perform(run, step->call, &tape->v[step->entry].op);
  Call call = *step->call;
  const Op *op = &tape->v[step->entry].op;
  if (step->movable) call.attr = op->attr;
  Place inputs[MOST_ELASTIC_INPUTS];
  if (op->prim->elastic && op->prim == call.prim) {
    call.inputs = memcpy(inputs, call.inputs, (size_t)call.input_count * sizeof(Place));
    for (int k = 0; k < call.input_count; k++) inputs[k].shape = tape->v[op->inputs.v[k]].op.shape;
  }
  return backend->call(backend, &call, run->data);
}

/* Asking may be slow, so it is done at most once in each tick of 20 ms after the first. */
static bool should_stop(Stop stop, int64_t *last_tick) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  int64_t before = *last_tick;
  *last_tick = now.tv_sec * 50 + now.tv_nsec / 20000000;
  return before && before != *last_tick && stop.asks(stop.payload);
}

Error *bz_run_steps(Run *run, const Plan *plan, const Tape *tape, Error **errors, Stop stop) {
  bz_count(STAT_LAUNCHES, (uint64_t)plan->steps.n);
  int64_t tick = 0;
  for (int i = 0; i < plan->steps.n; i++) {
    run->stopped = stop.asks && plan->steps.n > 1 && i <= plan->harmless_steps && should_stop(stop, &tick);
    if (run->stopped) return bz_error("eval", "interrupted");
    const Step *step = &plan->steps.v[i];
    Error *error = run_step(run, plan->backend, step, tape);
    if (error && step->kernel) return error;
    if (error && !errors[step->entry])
      errors[step->entry] = error;
    else
      bz_unref(error);
  }
  return NULL;
}

void bz_run_end(Run *run, const Plan *plan) {
  for (int i = 0; i < plan->slots.n; i++)
    if (plan->slots.v[i].kind == SLOT_RESULT) bz_unref(run->buffers[i]);
  bz_unref(run->temporaries);
}

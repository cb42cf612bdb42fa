/* Copies between the host and a GPU. A slot is copied only when a step needs it on a side that lacks it, so weights
 * that only one side reads never cross. */
#include "runtime/steps.h"

enum { HOST_SIDE = 1, GPU_SIDE = 2 };

static Error *find_address(const Run *run, const Plan *plan, int i) {
  const Slot *slot = &plan->slots.v[i];
  if (slot->kind == SLOT_SLICE) {
    GpuAddress whole = run->addresses[slot->parent];
    run->addresses[i] = whole ? whole + (GpuAddress)(run->data[i] - run->data[slot->parent]) : 0;
    return NULL;
  }
  Buffer *buffer = slot->kind == SLOT_TEMPORARY ? run->temporaries : run->addresses[i] ? run->buffers[i] : NULL;
  Error *error = buffer ? bz_add_mirror(buffer) : NULL;
  if (buffer && !error) run->addresses[i] = buffer->mirror + (GpuAddress)(run->data[i] - buffer->data);
  return error;
}

static uint8_t sides_of(const Buffer *buffer) {
  static const uint8_t sides[] = {[ON_HOST] = HOST_SIDE, [ON_BOTH] = HOST_SIDE | GPU_SIDE, [ON_GPU] = GPU_SIDE};
  return sides[buffer->residence];
}

/* Marks with a 1 the slots that the GPU uses. */
static void mark_slots(const Run *run, const Plan *plan) {
  for (const Step *step = plan->steps.v; step < plan->steps.v + plan->steps.n; step++) {
    for (int k = 0; step->device == plan->gpu && k < step->reads.n; k++) run->addresses[step->reads.v[k]] = 1;
    for (int k = 0; step->device == plan->gpu && k < step->writes.n; k++) run->addresses[step->writes.v[k]] = 1;
  }
}

Error *bz_begin_on_gpu(Run *run, const Plan *plan, Arena *scratch) {
  run->addresses = ARENA_NEW(scratch, GpuAddress, plan->slots.n);
  run->sides = ARENA_NEW(scratch, uint8_t, plan->slots.n);
  if (!run->addresses || !run->sides) return bz_no_memory("eval");
  mark_slots(run, plan);
  Error *error = plan->gpu->load(plan);
  for (int i = 0; i < plan->slots.n && !error; i++) {
    if (plan->slots.v[i].kind == SLOT_INPUT && run->buffers[i]) run->sides[i] = sides_of(run->buffers[i]);
    error = find_address(run, plan, i);
  }
  return error;
}

static Error *copy_to(const Run *run, const Plan *plan, int i, int side) {
  const Slot *slot = &plan->slots.v[i];
  if (slot->kind != SLOT_TEMPORARY) return (side == GPU_SIDE ? bz_upload : bz_download)(run->buffers[i]);
  return side == GPU_SIDE ? bz_gpu_memory->upload(run->addresses[i], (Bytes){run->data[i], (size_t)slot->bytes})
                          : bz_gpu_memory->download(run->data[i], run->addresses[i], (size_t)slot->bytes);
}

/* A slot that a step only writes needs no copy, since the step fills it. */
Error *bz_bring_slots(const Run *run, const Plan *plan, const Step *step) {
  int side = step->device == plan->gpu ? GPU_SIDE : HOST_SIDE;
  for (const int *slot = step->reads.v; slot < step->reads.v + step->reads.n; slot++) {
    if (!run->sides[*slot] || run->sides[*slot] & side) continue;
    Error *error = copy_to(run, plan, *slot, side);
    if (error) return error;
    run->sides[*slot] |= side;
  }
  for (const int *slot = step->writes.v; slot < step->writes.v + step->writes.n; slot++) {
    run->sides[*slot] = (uint8_t)side;
    if (run->buffers[*slot]) run->buffers[*slot]->residence = step->device == plan->gpu ? ON_GPU : ON_HOST;
  }
  return NULL;
}

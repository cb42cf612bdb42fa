/* Runs the planner's passes. */
#include "base/profile.h"
#include "plan/planner.h"

#include <stdlib.h>

Tensor bz_tensor(char *const *slots, const Place *place) {
  char *data = place->slot == CORE_SLOT ? NULL : slots[place->slot] + place->offset;
  return (Tensor){data, place->dtype, place->shape, place->strides};
}

static void destroy(Object *object) {
  Plan *plan = (Plan *)object;
  for (int i = 0; i < plan->held.n; i++) bz_unref(plan->held.v[i]);
  bz_arena_free(&plan->arena);
  free(plan);
}

static void write_results(Planner *p) {
  Plan *plan = p->plan;
  RESERVE(&plan->arena, plan->results, p->wanted.n);
  for (int i = 0; i < p->wanted.n; i++) {
    Wanted wanted = p->wanted.v[i];
    *PUSH(&plan->arena, plan->results) =
        (Result){wanted.entry, wanted.index, bz_place_of(p, wanted.value), wanted.copied_from};
  }
}

/* A body's inputs are its first values. */
static void list_input_slots(Planner *p) {
  int count = p->request->body->program->input_count, *slots = ARENA_NEW(&p->plan->arena, int, count);
  for (int k = 0; k < count; k++) slots[k] = bz_value(p, k)->storage < 0 ? NO_SLOT : bz_value(p, k)->slot;
  p->plan->input_slots = slots;
}

static void run_passes(void *planner) {
  Planner *p = planner;
  int64_t start = bz_profile_start();
  bz_list_values(p);
  bz_fuse(p);
  for (int i = 0; i < p->stages.n; i++)
    if (bz_is_loop(p, &p->stages.v[i])) bz_write_terms(p, i);
  if (p->device->fuses_cores) bz_fuse_cores(p);
  bz_schedule(p);
  if (p->request->body) bz_mark_recurrence(p);
  bz_group(p);
  bz_place(p);
  if (p->request->body)
    list_input_slots(p);
  else if (!p->request->gpu) /* A GPU is given all its addresses before the first launch. */
    bz_shorten_lifetimes(p);
  bz_write_steps(p);
  write_results(p);
  if (start) bz_profile_plan(p, start);
}

static bool fill_in(Plan *plan, const Request *request, Arena arena) {
  Planner p = {request, request->gpu ? request->gpu : request->cpu, .arena = &arena, .plan = plan,
               .position_slot = NO_SLOT};
  bool complete = bz_arena_try(&arena, &plan->arena, run_passes, &p);
  bz_arena_free(&arena);
  return complete;
}

/* Not inlined, so that bodies, which nest, do not each take this much stack. */
__attribute__((noinline)) static bool fill_in_on_stack(Plan *plan, const Request *request) {
  _Alignas(16) char memory[32768];
  return fill_in(plan, request, bz_arena_in(memory, sizeof memory));
}

Plan *bz_plan_new(const Request *request) {
  Plan *plan = malloc(sizeof *plan);
  if (!plan) return NULL;
  *plan = (Plan){.cpu = request->cpu, .fault_slot = NO_SLOT};
  bz_object_init(&plan->object, destroy);
  if (request->body ? fill_in(plan, request, (Arena){0}) : fill_in_on_stack(plan, request)) return plan;
  bz_unref(plan);
  return NULL;
}

/* Runs the planner's passes, and copies what they decided into a plan. */
#include "base/profile.h"
#include "plan/planner.h"

#include <stdlib.h>

static void destroy(Object *object) {
  Plan *plan = (Plan *)object;
  for (int i = 0; i < plan->held.n; i++) bz_unref(plan->held.v[i]);
  bz_arena_free(&plan->arena);
  free(plan);
}

static const Storage *storage_of(const Planner *p, const Value *v) {
  return &p->storages.v[bz_value(p, v->base)->storage];
}

Place bz_place_of(const Planner *p, int id) {
  const Value *v = bz_value(p, id);
  Arena *arena = &p->plan->arena;
  size_t rank = (size_t)v->op.shape.n;
  return (Place){bz_value(p, v->origin)->slot,
                 v->op.dtype,
                 v->layout.offset * bz_itemsize(v->op.dtype),
                 {bz_arena_copy(arena, v->op.shape.v, rank * sizeof(int)), v->op.shape.n},
                 bz_arena_copy(arena, v->layout.strides, rank * sizeof(int64_t))};
}

static const Core *write_calls(const Planner *p, const Task *t, int count) {
  int id = t->position;
  const Value *v = bz_value(p, id);
  Arena *arena = &p->plan->arena;
  Core *core = ARENA_NEW(arena, Core, 1);
  *core = (Core){v->routine,
                 {bz_arena_copy(arena, v->op.attr.data, v->op.attr.size), v->op.attr.size},
                 ARENA_NEW(arena, Place, v->op.inputs.n),
                 ARENA_NEW(arena, Place, 1),
                 v->op.inputs.n,
                 1,
                 v->op.prim,
                 NULL};
  for (int k = 0; k < core->input_count; k++) core->inputs[k] = bz_place_of(p, v->op.inputs.v[k]);
  core->outputs[0] = bz_place_of(p, id);
  if (count > 1) core->sibling = write_calls(p, t + 1, count - 1);
  return core;
}

static void locate(const Planner *p, const Group *g, const Use *use, Operand *operand) {
  const Value *v = bz_value(p, use->value);
  const Storage *storage = storage_of(p, v);
  int64_t ahead = use->kind == TERM_PREFETCH ? g->largest / g->units * g->block_units : 0;
  operand->slot = bz_value(p, v->origin)->slot;
  operand->offset = (v->layout.offset + ahead) * operand->itemsize + storage->block_offset;
  if (storage->slot == BLOCK_SLOT) operand->unit_bytes = bz_value_bytes(bz_value(p, v->base)) / g->units;
}

void bz_locate_operands(const Planner *p, const Group *group, const Task *task, Operand *operands) {
  for (int k = 0; k < task->uses.n; k++) locate(p, group, &task->uses.v[k], &operands[k]);
}

static const Kernel *write_kernel(Planner *p, const Group *g) {
  bz_add_prefetches(p, g);
  Kernel *kernel = ARENA_NEW(&p->plan->arena, Kernel, 1);
  *kernel = (Kernel){ARENA_NEW(&p->plan->arena, Loop, g->task_count),
                     g->task_count,
                     g->units,
                     g->block_units,
                     g->block_bytes,
                     g->segment,
                     .in_one_go = true};
  for (int i = 0; i < g->task_count; i++) {
    Task *t = &p->tasks.v[g->first_task + i];
    bz_finish_loop(p, g, t);
    kernel->loops[i] = t->loop;
    kernel->in_one_go &= bz_runs_in_one_go(g, &t->loop);
    kernel->work += MIN(t->loop.size, INT32_MAX) * t->cost;
    bz_locate_operands(p, g, t, t->loop.operands);
  }
  return kernel;
}

static void write_step(Planner *p, const Group *g, Step *step) {
  const Task *t = &p->tasks.v[g->first_task];
  bool offers = p->request->accelerator != NULL;
  *step = (Step){.entry = bz_value(p, t->position)->entry};
  step->dynamic_offset = p->request->dynamic_offset[step->entry];
  if (bz_is_loop(p, t)) {
    if (!offers || !bz_offer_kernel(p, g, step)) step->kernel = write_kernel(p, g);
    return;
  }
  if (bz_value(p, t->position)->flow)
    step->flow = bz_write_flow(p, t->position);
  else
    step->core = write_calls(p, t, g->task_count);
  if (offers) bz_offer(p, step);
}

static void write_plan(Planner *p) {
  Plan *plan = p->plan;
  if (p->request->accelerator) bz_add_spare_slot(p);
  RESERVE(&plan->arena, plan->steps, p->groups.n);
  RESERVE(&plan->arena, plan->results, p->wanted.n);
  for (int i = 0; i < p->groups.n; i++) write_step(p, &p->groups.v[i], PUSH(&plan->arena, plan->steps));
  if (p->request->accelerator) bz_finish_offers(p);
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
  if (!p->request->accelerator) bz_gather_siblings(p);
  for (int i = 0; i < p->tasks.n; i++)
    if (bz_is_loop(p, &p->tasks.v[i])) bz_write_terms(p, i);
  if (p->request->body) bz_mark_recurrence(p);
  bz_group(p);
  bz_place(p);
  if (p->request->body)
    list_input_slots(p);
  else if (!p->request->accelerator) /* Which is given all its addresses before the first launch. */
    bz_choose_handovers(p);
  write_plan(p);
  if (start) bz_profile_plan(p, start);
}

static bool fill_in(Plan *plan, const Request *request, Arena arena) {
  bool complete =
      bz_arena_try(&arena, &plan->arena, run_passes, &(Planner){.request = request, .arena = &arena, .plan = plan});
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
  *plan = (Plan){.backend = request->backend};
  bz_object_init(&plan->object, destroy);
  if (request->body ? fill_in(plan, request, (Arena){0}) : fill_in_on_stack(plan, request)) return plan;
  bz_unref(plan);
  return NULL;
}

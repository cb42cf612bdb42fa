/* Offers each step to the request's accelerator, and lists the slots that have to be on its side when it runs. */
#include "base/settings.h"
#include "plan/describe.h"
#include "plan/planner.h"

enum { SPARE_ALIGNMENT = 256 };

void bz_add_spare_slot(Planner *p) {
  Plan *plan = p->plan;
  p->spare_slot = plan->slots.n;
  *PUSH(&plan->arena, plan->slots) =
      (Slot){SLOT_TEMPORARY, .offset = bz_round_up(plan->temporary_bytes, SPARE_ALIGNMENT), .aligned = true};
}

static void log_refusal(const Step *step, const char *refusal) {
  Description d = {0};
  if (step->core) bz_describe_core(&d, step->core);
  for (int i = 0; step->kernel && i < step->kernel->loop_count; i++) bz_add_ops(&d.ops, step->kernel->loops[i].terms);
  fprintf(stderr, "braze: %s runs on the CPU: %s\n", step->flow ? "a branch or a loop" : d.ops.v, refusal);
}

bool bz_offer(Planner *p, Step *step) {
  const Accelerator *accelerator = p->request->accelerator;
  const char *refusal = NULL;
  step->offload = accelerator->prepare(&(Offer){p->plan, p->arena, step, p->spare_slot}, &refusal);
  if (step->offload)
    p->plan->accelerator = accelerator;
  else if (bz_logs(LOG_DEVICE))
    log_refusal(step, refusal);
  return step->offload != NULL;
}

static Loop loop_as_it_is(Planner *p, const Group *g, const Task *t) {
  Arena *arena = &p->plan->arena;
  Loop loop = t->loop;
  loop.terms = (Terms){t->terms.v, t->terms.n};
  loop.shape = t->shape;
  loop.operands = ARENA_NEW(arena, Operand, loop.operand_count = t->uses.n);
  for (int k = 0; k < t->uses.n; k++) {
    const Use *use = &t->uses.v[k];
    int itemsize = bz_itemsize(bz_value(p, use->value)->op.dtype);
    int64_t *strides = ARENA_NEW(p->arena, int64_t, t->shape.n);
    for (int axis = 0; axis < t->shape.n; axis++) strides[axis] = use->strides[axis] * itemsize;
    loop.operands[k] = (Operand){.itemsize = itemsize,
                                 .strides = strides,
                                 .written = use->kind >= TERM_STORE,
                                 .reduced = use->kind >= TERM_REDUCE};
  }
  bz_locate_operands(p, g, t, loop.operands);
  return loop;
}

/* The terms, shapes and strides of such a kernel do not outlive planning. */
bool bz_offer_kernel(Planner *p, const Group *g, Step *step) {
  Kernel *kernel = ARENA_NEW(&p->plan->arena, Kernel, 1);
  *kernel = (Kernel){ARENA_NEW(&p->plan->arena, Loop, g->task_count), g->task_count, g->units, g->block_units,
                     .block_bytes = g->block_bytes};
  for (int i = 0; i < g->task_count; i++) kernel->loops[i] = loop_as_it_is(p, g, &p->tasks.v[g->first_task + i]);
  step->kernel = kernel;
  return bz_offer(p, step);
}

/* ---- The slots of a step ---- */

typedef struct {
  Planner *p;
  LIST(int) lists[2]; /* Read, and written. */
} Uses;

static void add_slot(Uses *u, int slot, bool written) {
  if (slot == BLOCK_SLOT) return;
  while (u->p->plan->slots.v[slot].kind == SLOT_SLICE) slot = u->p->plan->slots.v[slot].parent;
  *PUSH(&u->p->plan->arena, u->lists[written]) = slot;
}

/* Those that are not filled in have no strides. */
static void add_places(Uses *u, const Place *places, int count, bool written) {
  for (int k = 0; k < count; k++)
    if (places[k].strides) add_slot(u, places[k].slot, written);
}

static void list_slots(Planner *p, const Group *g, Step *step) {
  Uses u = {.p = p};
  for (int i = 0; step->kernel && i < step->kernel->loop_count; i++) {
    const Loop *loop = &step->kernel->loops[i];
    for (int k = 0; k < loop->operand_count; k++) add_slot(&u, loop->operands[k].slot, loop->operands[k].written);
  }
  if (step->core) {
    add_places(&u, step->core->inputs, step->core->input_count, false);
    add_places(&u, step->core->outputs, 1, true);
  }
  if (step->flow) {
    add_places(&u, step->flow->inputs, bz_value(p, p->tasks.v[g->first_task].position)->flow->inputs.n, false);
    add_places(&u, step->flow->outputs, step->flow->flow.result_count, true);
  }
  step->reads = (Ints){u.lists[0].v, u.lists[0].n};
  step->writes = (Ints){u.lists[1].v, u.lists[1].n};
}

void bz_finish_offers(Planner *p) {
  Plan *plan = p->plan;
  const Slot *spare = &plan->slots.v[p->spare_slot];
  if (spare->bytes) plan->temporary_bytes = spare->offset + spare->bytes;
  for (int i = 0; plan->accelerator && i < plan->steps.n; i++) list_slots(p, &p->groups.v[i], &plan->steps.v[i]);
}

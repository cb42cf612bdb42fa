/* The last pass: writes a step for each group, and offers it to the GPU, if there is one, and then to the CPU. */
#include "base/settings.h"
#include "plan/describe.h"
#include "plan/planner.h"

enum { SCRATCH_ALIGNMENT = 256 };

Place bz_place_of(const Planner *p, int id) {
  const Value *v = bz_value(p, id);
  Arena *arena = &p->plan->arena;
  size_t rank = (size_t)v->op.shape.n;
  return (Place){bz_value(p, v->origin)->slot, v->op.dtype, v->layout.offset * bz_itemsize(v->op.dtype),
                 bz_copy_of_list(arena, v->op.shape), bz_arena_copy(arena, v->layout.strides, rank * sizeof(int64_t))};
}

/* ---- Loops ---- */

/* Which of the step's outputs a core of the group gives. */
static int output_number(const Planner *p, const Group *g, const Value *core) {
  int number = 0;
  for (const Stage *t = bz_first_stage(p, g); t < &p->stages.v[core->stage]; t++) number += !bz_is_loop(p, t);
  return number;
}

static int slot_of_kind(Planner *p, int *slot, SlotKind kind) {
  if (*slot != NO_SLOT) return *slot;
  *PUSH(&p->plan->arena, p->plan->slots) = (Slot){.kind = kind};
  return *slot = p->plan->slots.n - 1;
}

/* A position, or the record of a check. */
static void locate_outside_arrays(Planner *p, const Value *v, Operand *operand) {
  Plan *plan = p->plan;
  if (operand->kind == TERM_POSITION) {
    operand->slot = slot_of_kind(p, &p->position_slot, SLOT_POSITIONS);
    operand->offset = v->layout.offset;
    return;
  }
  operand->slot = slot_of_kind(p, &plan->fault_slot, SLOT_TEMPORARY);
  operand->offset = plan->checks.n * (int64_t)sizeof(uint64_t);
  *PUSH(&plan->arena, plan->checks) = ATTR(IndexCheck, &v->op);
}

static Operand write_operand(Planner *p, const Group *g, const Stage *t, const Use *use) {
  const Value *v = bz_value(p, use->value), *base = bz_value(p, v->base);
  bool is_array = use->kind != TERM_POSITION && use->kind != TERM_INDEX;
  Operand operand = {.slot = bz_value(p, v->origin)->slot,
                     .itemsize = is_array ? bz_itemsize(v->op.dtype) : 1,
                     .dtype = v->op.dtype,
                     .strides = ARENA_NEW(&p->plan->arena, int64_t, MAX(t->shape.n, 1)),
                     .kind = use->kind,
                     .written = bz_term_writes(use->kind),
                     .reduced = bz_term_reduces(use->kind)};
  for (int axis = 0; axis < t->shape.n; axis++) operand.strides[axis] = use->strides[axis] * operand.itemsize;
  if (!is_array) {
    locate_outside_arrays(p, v, &operand);
    return operand;
  }
  int64_t ahead = use->kind == TERM_PREFETCH ? g->largest / g->units * g->block_units : 0;
  operand.offset = (v->layout.offset + ahead) * operand.itemsize + p->storages.v[base->storage].block_offset;
  if (t->follows && base->kind == VALUE_CORE && p->stages.v[base->stage].step == t->step) {
    operand.slot = CORE_SLOT;
    operand.core_output = output_number(p, g, base);
  } else if (operand.slot < 0) {
    operand.unit_bytes = bz_value_bytes(base) / g->units;
  }
  return operand;
}

static void write_loop(Planner *p, const Group *g, const Stage *t, Loop *loop) {
  Arena *arena = &p->plan->arena;
  *loop = t->loop;
  loop->terms = (Terms){t->terms.v, t->terms.n};
  loop->shape = bz_copy_of_list(arena, t->shape);
  loop->recurs = p->plan->recurs;
  loop->may_be_narrow = p->request->body && !bz_has_core(g);
  loop->operands = ARENA_NEW(arena, Operand, loop->operand_count = t->uses.n);
  for (int k = 0; k < t->uses.n; k++) loop->operands[k] = write_operand(p, g, t, &t->uses.v[k]);
}

static int64_t work_of(const Stage *t) { return MIN(t->loop.size, INT32_MAX) * t->cost; }

static Kernel *write_kernel(Planner *p, const Group *g) {
  Kernel *kernel = ARENA_NEW(&p->plan->arena, Kernel, 1);
  *kernel = (Kernel){ARENA_NEW(&p->plan->arena, Loop, g->loop_count),
                     g->loop_count,
                     g->units,
                     g->block_units,
                     g->block_bytes,
                     .segment = g->segment};
  for (int i = 0; i < g->loop_count; i++) {
    write_loop(p, g, bz_first_stage(p, g) + i, &kernel->loops[i]);
    kernel->work += work_of(bz_first_stage(p, g) + i);
  }
  return kernel;
}

/* ---- Cores ---- */

static void add_to_core(const Planner *p, Core *core, int id) {
  const Value *v = bz_value(p, id);
  for (int k = core->input_count > 0; k < v->op.inputs.n; k++) /* Products share their first input. */
    core->inputs[core->input_count++] = bz_place_of(p, v->op.inputs.v[k]);
  core->unsaved |= (unsigned)v->internal << core->output_count;
  if (!v->part_count) core->outputs[core->output_count++] = bz_place_of(p, id);
  for (int k = 1; k <= v->part_count; k++) core->outputs[core->output_count++] = bz_place_of(p, id + k);
}

static const Core *write_core(Planner *p, const Stage *first, const Stage *end) {
  Arena *arena = &p->plan->arena;
  const Value *v = bz_value(p, first->position);
  int count = 0;
  for (const Stage *t = first; t < end; t++) count += !bz_is_loop(p, t);
  Core *core = ARENA_NEW(arena, Core, 1);
  *core =
      (Core){v->routine, bz_copy_of_bytes(arena, v->op.attr), ARENA_NEW(arena, Place, 1 + count * (v->op.inputs.n - 1)),
             ARENA_NEW(arena, Place, MAX(count, v->part_count)), .prim = v->op.prim};
  for (const Stage *t = first; t < end; t++)
    if (!bz_is_loop(p, t)) add_to_core(p, core, t->position);
  return core;
}

/* The first of the core's outputs that an epilogue reads. It also reads all the later ones that precede its stage. */
static int first_output_read(const Loop *loop) {
  int first = INT_MAX;
  for (int k = 0; k < loop->operand_count; k++)
    if (loop->operands[k].slot == CORE_SLOT) first = MIN(first, loop->operands[k].core_output);
  return first;
}

static void write_epilogues(Planner *p, const Group *g, Step *step) {
  Epilogue *list = ARENA_NEW(&p->plan->arena, Epilogue, step->core->output_count);
  int count = 0, outputs = 0;
  for (const Stage *t = bz_first_stage(p, g) + g->loop_count; t < bz_stages_end(p, g); t++) {
    if (!bz_is_loop(p, t)) {
      list[count++] = (Epilogue){outputs++, .count = 1};
      continue;
    }
    Loop *loop = ARENA_NEW(&p->plan->arena, Loop, 1);
    write_loop(p, g, t, loop);
    int first = first_output_read(loop);
    count -= outputs - first;
    list[count++] = (Epilogue){first, outputs - first, loop, work_of(t)};
  }
  step->epilogues = list;
  step->epilogue_count = count;
}

/* ---- Steps ---- */

static void write_step(Planner *p, const Group *g, const Device *device, Step *step) {
  const Stage *t = bz_first_stage(p, g) + (bz_has_core(g) ? g->loop_count : 0);
  const Value *v = bz_value(p, t->position);
  *step = (Step){.device = device,
                 .entry = v->entry,
                 .first_check = p->plan->checks.n,
                 .fails_alone = bz_has_core(g) && g->stage_count == 1};
  if (!bz_has_core(g) && device->wants_prefetches) bz_add_prefetches(p, g);
  if (g->loop_count) step->kernel = write_kernel(p, g);
  if (v->flow) step->flow = bz_write_flow(p, t->position);
  if (v->flow || !bz_has_core(g)) return;
  step->core = write_core(p, t, bz_stages_end(p, g));
  if (bz_finishes_tiles(v)) write_epilogues(p, g, step);
  step->dynamic_offset = p->request->dynamic_offset[v->entry];
  bool is_on_tape = p->request->tape && p->request->tape->v[v->entry].op.prim == v->op.prim; /* Not in a program. */
  step->reads_tape = is_on_tape && (step->dynamic_offset || v->op.prim->dynamic_extents || v->op.payload);
}

static void log_refusal(const Step *step, const char *refusal) {
  Description d = {0};
  if (step->core) bz_describe_core(&d, step->core);
  for (int i = 0; step->kernel && i < step->kernel->loop_count; i++) bz_add_ops(&d.ops, step->kernel->loops[i].terms);
  fprintf(stderr, "braze: %s runs on the CPU: %s\n", step->flow ? "a branch or a loop" : d.ops.v, refusal);
}

static void write_and_prepare(Planner *p, const Group *g, const Offer *offer) {
  write_step(p, g, p->device, offer->step);
  const char *refusal = p->device->prepare(p->device, offer);
  if (!refusal) {
    p->plan->gpu = p->request->gpu;
    return;
  }
  if (bz_logs(LOG_DEVICE)) log_refusal(offer->step, refusal);
  const Device *cpu = offer->step->device = p->request->cpu;
  p->plan->checks.n = offer->step->first_check;
  if (offer->step->kernel) write_step(p, g, cpu, offer->step);
  cpu->prepare(cpu, offer);
}

/* ---- With a GPU: the slots that must be in a device's memory when it runs a step ---- */

typedef struct {
  Plan *plan;
  LIST(int) lists[2]; /* Read, and written. */
} SlotUses;

static void add_slot(SlotUses *u, int slot, bool written) {
  if (slot == BLOCK_SLOT) return;
  while (u->plan->slots.v[slot].kind == SLOT_SLICE) slot = u->plan->slots.v[slot].parent;
  *PUSH(&u->plan->arena, u->lists[written]) = slot;
}

/* Skips a flow's dead inputs and outputs, which have no strides. */
static void add_places(SlotUses *u, const Place *places, int count, bool written) {
  for (int k = 0; k < count; k++)
    if (places[k].strides) add_slot(u, places[k].slot, written);
}

static void list_slots(Planner *p, const Group *g, Step *step) {
  SlotUses u = {.plan = p->plan};
  for (int i = 0; step->kernel && i < step->kernel->loop_count; i++) {
    const Loop *loop = &step->kernel->loops[i];
    const Use *uses = bz_first_stage(p, g)[i].uses.v;
    for (int k = 0; k < loop->operand_count; k++) {
      if (bz_touches_memory(&uses[k])) add_slot(&u, loop->operands[k].slot, loop->operands[k].written);
      /* The other pieces may have been stored by the other device. */
      if (bz_is_piece(p, bz_value(p, uses[k].value))) add_slot(&u, loop->operands[k].slot, false);
    }
  }
  if (step->core) {
    add_places(&u, step->core->inputs, step->core->input_count, false);
    add_places(&u, step->core->outputs, step->core->output_count, true);
  }
  if (step->flow) {
    add_places(&u, step->flow->inputs, bz_value(p, bz_first_stage(p, g)->position)->flow->inputs.n, false);
    add_places(&u, step->flow->outputs, step->flow->flow.result_count, true);
  }
  step->reads = (Ints){u.lists[0].v, u.lists[0].n};
  step->writes = (Ints){u.lists[1].v, u.lists[1].n};
}

/* Puts a temporary whose size is known only now at the end of the run's arena. */
static void append_to_arena(Plan *plan, Slot *slot) {
  if (!slot->bytes) return;
  slot->offset = bz_round_up(plan->temporary_bytes, SCRATCH_ALIGNMENT);
  plan->temporary_bytes = slot->offset + slot->bytes;
}

void bz_write_steps(Planner *p) {
  Plan *plan = p->plan;
  int scratch = plan->slots.n;
  if (p->request->gpu) *PUSH(&plan->arena, plan->slots) = (Slot){SLOT_TEMPORARY, .aligned = true};
  RESERVE(&plan->arena, plan->steps, p->groups.n);
  for (int i = 0; i < p->groups.n; i++) {
    Step *step = PUSH(&plan->arena, plan->steps);
    write_and_prepare(p, &p->groups.v[i], &(Offer){plan, p->arena, step, scratch});
    step->check_count = plan->checks.n - step->first_check;
  }
  if (plan->fault_slot != NO_SLOT) {
    plan->slots.v[plan->fault_slot].bytes = plan->checks.n * (int64_t)sizeof(uint64_t);
    append_to_arena(plan, &plan->slots.v[plan->fault_slot]);
  }
  if (!plan->gpu) return;
  append_to_arena(plan, &plan->slots.v[scratch]);
  for (int i = 0; i < plan->steps.n; i++) list_slots(p, &p->groups.v[i], &plan->steps.v[i]);
}

/* Gives values their memory: decides which share storage, and where in the run's arena each temporary lies. */
#include "memory/pages.h"
#include "plan/planner.h"

enum { ALIGNMENT = 64, WORTH_TWO_TRIES = 1 << 20, SMALLEST_IN_SLAB = 8 << 10 };
/* A step with a larger result keeps a GPU busy by itself, so need not overlap with others. */
enum { LARGEST_UNSHARED = 256 << 10 };

static int first_step_of(const Planner *p, const Value *v) {
  int stage = v->stage;
  for (int k = 0; v->kind == VALUE_JOINED && k < v->op.inputs.n; k++) stage = MIN(stage, bz_input(p, v, k)->stage);
  return stage == NOWHERE ? 0 : p->stages.v[stage].step;
}

static void assign_storage(Planner *p, int id) {
  Value *v = bz_value(p, id);
  int step = first_step_of(p, v);
  Value *old = bz_overwritten_by(p, id);
  if (old) old->overwritten = true;
  if (old ? old->kind == VALUE_LEAF
          : v->stage != NOWHERE && bz_op_has_effect(&bz_value(p, p->stages.v[v->stage].position)->op))
    p->plan->harmless_steps = MIN(p->plan->harmless_steps, step);
  if (!old) *PUSH(p->arena, p->storages) = (Storage){.value = id, .first_step = step};
  v->storage = old ? old->storage : p->storages.n - 1;
  p->storages.v[v->storage].kept = v->kept;
  p->storages.v[v->storage].last_step = MAX(bz_last_step(p, v), step);
}

static int add_slot(Planner *p, Slot slot) {
  *PUSH(&p->plan->arena, p->plan->slots) = slot;
  return p->plan->slots.n - 1;
}

/* Arrays that are loaded from files share a slab, since a small model's weights are read a fifth faster from huge
 * pages. */
static int add_result_slot(Planner *p, const Value *v) {
  int64_t bytes = bz_value_bytes(v);
  bool in_slab = v->op.prim->loads && bytes >= SMALLEST_IN_SLAB && bytes < HUGE_PAGE;
  if (in_slab) p->plan->slab_bytes += bz_slab_part_size((size_t)bytes);
  return add_slot(p, (Slot){.kind = SLOT_RESULT, .bytes = bytes, .in_slab = in_slab, .aligned = true});
}

static int slot_for(Planner *p, Storage *storage) {
  const Value *v = bz_value(p, storage->value);
  if (v->kind == VALUE_LEAF)
    return add_slot(p, (Slot){SLOT_INPUT, v->entry, v->constant, .donated = v->donated, .aligned = v->aligned});
  if (storage->kept) return add_result_slot(p, v);
  if (v->internal && !v->overwritten) return CORE_SLOT;
  bool is_local = v->size > 0 && storage->first_step == storage->last_step;
  Group *g = is_local ? &p->groups.v[storage->first_step] : NULL;
  int64_t bytes = g && g->units ? bz_round_up(bz_value_bytes(v) / g->units * g->block_units, ALIGNMENT) : 0;
  /* Several threads may run a prologue on the same rows, so its values are always in their own block memory. */
  if (!bytes || (g->block_bytes + bytes > p->device->most_block_bytes && !bz_has_core(g)))
    return add_slot(p, (Slot){.kind = SLOT_TEMPORARY, .bytes = bz_value_bytes(v), .aligned = true});
  storage->block_offset = g->block_bytes;
  g->block_bytes += bytes;
  return BLOCK_SLOT;
}

/* A slice with a dynamic offset gets a slot of its own, if its base has one. */
static int slot_of_origin(Planner *p, const Value *v) {
  if (v->kind != VALUE_VIEW) return p->storages.v[v->storage].slot;
  const Value *in = bz_input(p, v, 0);
  int64_t *strides = ARENA_NEW(&p->plan->arena, int64_t, in->op.shape.n);
  for (int axis = 0; axis < in->op.shape.n; axis++)
    strides[axis] = in->layout.strides[axis] * bz_itemsize(in->op.dtype);
  return add_slot(
      p, (Slot){.kind = SLOT_SLICE, .entry = v->entry, .parent = bz_value(p, in->origin)->slot, .strides = strides});
}

/* ---- The arena: first fit, over a list of gaps in order of address. The last gap is endless. ---- */

typedef struct {
  int64_t start, end;
} Gap;

typedef LIST(Gap) Gaps;

static void remove_gap(Gaps *gaps, int i) {
  memmove(&gaps->v[i], &gaps->v[i + 1], (size_t)(--gaps->n - i) * sizeof(Gap));
}

static int64_t take(Gaps *gaps, int64_t bytes) {
  int i = 0;
  while (i < gaps->n - 1 && gaps->v[i].end - gaps->v[i].start < bytes) i++;
  int64_t start = gaps->v[i].start;
  gaps->v[i].start += bytes;
  if (gaps->v[i].start == gaps->v[i].end) remove_gap(gaps, i);
  return start;
}

static void give_back(Arena *arena, Gaps *gaps, Gap gap) {
  int i = 0;
  while (gaps->v[i].start < gap.end) i++;
  if (i > 0 && gaps->v[i - 1].end == gap.start) {
    gap.start = gaps->v[--i].start;
    remove_gap(gaps, i);
  }
  if (gaps->v[i].start == gap.end) {
    gaps->v[i].start = gap.start;
    return;
  }
  (void)PUSH(arena, *gaps);
  memmove(&gaps->v[i + 1], &gaps->v[i], (size_t)(gaps->n - 1 - i) * sizeof(Gap));
  gaps->v[i] = gap;
}

/* The temporaries that each step is the first or the last to touch, as linked lists of storages. */
typedef struct {
  int *head, *next; /* One more than a storage's number, so that 0 ends a list. */
} ByStep;

static int64_t temporary_bytes(const Planner *p, const Storage *storage) {
  if (storage->slot < 0 || p->plan->slots.v[storage->slot].kind != SLOT_TEMPORARY) return 0;
  return bz_round_up(bz_value_bytes(bz_value(p, storage->value)), ALIGNMENT);
}

static ByStep list_by_step(const Planner *p, bool last) {
  ByStep lists = {ARENA_NEW(p->arena, int, p->groups.n), ARENA_NEW(p->arena, int, p->storages.n)};
  for (int i = 0; i < p->storages.n; i++) {
    const Storage *storage = &p->storages.v[i];
    if (!temporary_bytes(p, storage)) continue;
    int *head = &lists.head[last ? storage->last_step : storage->first_step];
    lists.next[i] = *head;
    *head = i + 1;
  }
  return lists;
}

/* Gives each temporary an offset, going through the steps in one direction. Returns the arena's size. */
static int64_t fit(Planner *p, ByStep starting, ByStep ending, bool backwards) {
  const int64_t hopeless = (int64_t)1 << 61; /* No allocation this large succeeds, and nothing below it overflows. */
  Gaps gaps = {0};
  *PUSH(p->arena, gaps) = (Gap){0, INT64_MAX};
  int64_t size = 0, unshared = p->device->unshared_bytes;
  for (int n = 0; n < p->groups.n; n++) {
    int step = backwards ? p->groups.n - 1 - n : n;
    for (int i = starting.head[step]; i; i = starting.next[i - 1]) {
      const Storage *storage = &p->storages.v[i - 1];
      int64_t bytes = temporary_bytes(p, storage), start = p->plan->slots.v[storage->slot].offset = take(&gaps, bytes);
      size = MAX(size, start + bytes);
      if (size > hopeless) return size;
    }
    for (int i = ending.head[step]; i; i = ending.next[i - 1]) {
      const Storage *storage = &p->storages.v[i - 1];
      int64_t start = p->plan->slots.v[storage->slot].offset, bytes = temporary_bytes(p, storage);
      if (bytes <= MIN(unshared, LARGEST_UNSHARED))
        unshared -= bytes;
      else
        give_back(p->arena, &gaps, (Gap){start, start + bytes});
    }
  }
  return size;
}

/* First fit does best when the largest temporaries come first. In a training step they come last, so both directions
 * are tried. */
static int64_t lay_out_arena(Planner *p) {
  ByStep born = list_by_step(p, false), dying = list_by_step(p, true);
  int64_t forwards = fit(p, born, dying, false);
  if (forwards < WORTH_TWO_TRIES) return forwards;
  int64_t backwards = fit(p, dying, born, true);
  return backwards < forwards ? backwards : fit(p, born, dying, false);
}

void bz_place(Planner *p) {
  p->plan->harmless_steps = p->groups.n;
  for (int id = 0; id < p->values.n; id++) {
    const Value *v = bz_value(p, id);
    if (v->base == id && (v->kept || v->last_stage >= 0 || v->stored)) assign_storage(p, id);
  }
  for (int i = 0; i < p->storages.n; i++) p->storages.v[i].slot = slot_for(p, &p->storages.v[i]);
  for (int id = 0; id < p->values.n; id++) {
    Value *v = bz_value(p, id);
    if (v->origin == id && bz_value(p, v->base)->storage >= 0) v->slot = slot_of_origin(p, v);
  }
  p->plan->temporary_bytes = lay_out_arena(p);
}

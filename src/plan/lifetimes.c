/* Lowers peak memory by allocating results late and freeing inputs early.
 *
 * An eval that replaces many arrays, such as a training step, need not hold all the old and all the new at once. So a
 * large result is allocated only at its first step, if donated inputs that are dead by then can be freed to pay for it.
 * The memory in use then never exceeds what it was when the run began. */
#include "plan/planner.h"

#include <stdlib.h>

/* A run that has freed an input cannot be interrupted, so a small saving is not worth it. */
enum { SMALLEST = 32 << 10, SMALLEST_SAVING = 4 << 20 };

typedef struct {
  int step; /* The first step at which an input is dead, or a result is needed. */
  int slot;
  int64_t bytes;
} Item;

typedef LIST(Item) Items;

static int compare_items(const void *a, const void *b) {
  const Item *x = a, *y = b;
  return x->step != y->step ? x->step - y->step : x->slot - y->slot;
}

/* Within a step, inputs (whose `bytes` are -1) are freed before results are bound. A slice follows its parent. */
static int compare_events(const void *a, const void *b) {
  const Item *x = a, *y = b;
  return x->step == y->step && (x->bytes < 0) != (y->bytes < 0) ? (x->bytes < 0 ? -1 : 1) : compare_items(a, b);
}

static Items list_large(const Planner *p, bool inputs) {
  Items items = {0};
  for (const Storage *storage = p->storages.v; storage && storage < p->storages.v + p->storages.n; storage++) {
    const Value *v = bz_value(p, storage->value);
    bool suits = inputs ? v->donated && !storage->kept && bz_is_dense(v->op.shape, v->layout.strides)
                        : v->kind != VALUE_LEAF && storage->kept;
    if (suits && bz_value_bytes(v) >= SMALLEST)
      *PUSH(p->arena, items) =
          (Item){inputs ? storage->last_step + 1 : storage->first_step, storage->slot, bz_value_bytes(v)};
  }
  if (items.n) qsort(items.v, (size_t)items.n, sizeof *items.v, compare_items);
  return items;
}

/* Lists the results that can wait, each after the inputs that are freed for it. Gives their bytes. */
static int64_t pair_up(const Planner *p, Items *chosen) {
  Items inputs = list_large(p, true), results = inputs.n ? list_large(p, false) : inputs;
  int64_t saved = 0, dead = 0, freed = 0;
  for (int r = 0, died = 0, gone = 0; r < results.n; r++) {
    Item result = results.v[r];
    for (; died < inputs.n && inputs.v[died].step <= result.step; died++) dead += inputs.v[died].bytes;
    if (saved + result.bytes > dead) continue;
    for (saved += result.bytes; freed < saved; freed += inputs.v[gone++].bytes)
      *PUSH(p->arena, *chosen) = (Item){result.step, inputs.v[gone].slot, -1};
    *PUSH(p->arena, *chosen) = result;
  }
  return saved;
}

void bz_shorten_lifetimes(Planner *p) {
  Plan *plan = p->plan;
  Items chosen = {0};
  if (pair_up(p, &chosen) < SMALLEST_SAVING) return;
  int *step_of = ARENA_NEW(p->arena, int, plan->slots.n);
  for (int i = 0; i < chosen.n; i++) {
    plan->slots.v[chosen.v[i].slot].late = chosen.v[i].bytes >= 0;
    step_of[chosen.v[i].slot] = chosen.v[i].step;
  }
  for (int i = 0; i < plan->slots.n; i++) {
    Slot *slice = &plan->slots.v[i];
    if (slice->kind != SLOT_SLICE || !plan->slots.v[slice->parent].late) continue;
    slice->late = true;
    *PUSH(p->arena, chosen) = (Item){step_of[i] = step_of[slice->parent], i, 0};
  }
  qsort(chosen.v, (size_t)chosen.n, sizeof *chosen.v, compare_events);
  for (int i = 0; i < chosen.n; i++)
    *PUSH(&plan->arena, plan->memory_events) = (MemoryEvent){chosen.v[i].step, chosen.v[i].slot};
  plan->harmless_steps = MIN(plan->harmless_steps, chosen.v->step);
}

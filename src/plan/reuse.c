/* Which values may be written over another's memory, because nothing else will read that. */
#include "plan/planner.h"

enum { SMALLEST_FOR_A_LOOP = 32 << 10 };

/* Whether `in` is all of its base, in order, and the base dies at this step. */
static bool is_spent(const Planner *p, const Value *in, int step) {
  const Value *base = bz_value(p, in->base);
  if (base->kept || base->overwritten || base->last_step != step || (base->kind == VALUE_LEAF && !base->donated))
    return false;
  return in->size == base->size && in->origin == in->base && in->layout.offset == 0 &&
         bz_is_dense(in->op.shape, in->layout.strides) && bz_is_dense(base->op.shape, base->layout.strides);
}

static Value *spent_by_routine(const Planner *p, const Value *v, int step) {
  const Value *in = bz_input(p, v, 0);
  for (int k = 1; k < v->op.inputs.n; k++)
    if (bz_input(p, v, k)->base == in->base) return NULL;
  return is_spent(p, in, step) ? bz_value(p, in->base) : NULL;
}

/* Whether the kernel reads `base` only before `store`, and each element of it only where it stores that element. Uses
 * are in the order of the terms. */
static bool is_read_only_before(const Planner *p, int base, const Task *last, const Use *store) {
  const Group *g = &p->groups.v[last->step];
  for (const Task *t = &p->tasks.v[g->first_task]; t < &p->tasks.v[g->first_task + g->task_count]; t++)
    for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
      const Value *in = bz_value(p, use->value);
      if (in->base != base) continue;
      bool before = t < last || (t == last && use < store);
      if (!before || use->kind != TERM_LOAD || in->size != t->loop.size || !is_spent(p, in, last->step)) return false;
    }
  return true;
}

/* Overwriting an input ends the chance to interrupt the run, so only results do, which tend to come last. */
static Value *spent_by_loop(const Planner *p, int id, const Task *t) {
  const Value *v = bz_value(p, id);
  if (bz_value_bytes(v) < SMALLEST_FOR_A_LOOP || !(v->kept || v->last_step > t->step) || p->request->body) return NULL;
  const Use *store = t->uses.v;
  while (store->value != id) store++;
  for (const Use *use = t->uses.v; use < store; use++) {
    int base = bz_value(p, use->value)->base;
    Value *old = bz_value(p, base);
    bool suits = bz_itemsize(old->op.dtype) == bz_itemsize(v->op.dtype) && old->size == v->size &&
                 (old->kind == VALUE_LEAF) == v->kept;
    if (suits && old->storage >= 0 && is_read_only_before(p, base, t, store)) return old;
  }
  return NULL;
}

Value *bz_overwritten_by(const Planner *p, int id) {
  const Value *v = bz_value(p, id);
  if (v->task == NOWHERE) return NULL;
  const Task *t = &p->tasks.v[v->task];
  if (v->kind == VALUE_ELEMENT) return spent_by_loop(p, id, t);
  return v->kind == VALUE_ROUTINE && v->op.prim->updates ? spent_by_routine(p, v, t->step) : NULL;
}

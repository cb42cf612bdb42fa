/* In-place updates: finds the values that may be written over memory which nothing will read again. */
#include "plan/planner.h"

enum { SMALLEST_FOR_A_LOOP = 32 << 10, LONG_ROW = 512 };

/* Whether `in` is all of its base, in order, and the base dies at this step. */
static bool is_spent(const Planner *p, const Value *in, int step) {
  const Value *base = bz_value(p, in->base);
  return !base->kept && !base->overwritten && bz_last_step(p, base) == step &&
         (base->kind != VALUE_LEAF || base->donated) && bz_fills_base(p, in);
}

static Value *spent_by_core(const Planner *p, const Value *v, int step) {
  const Value *in = bz_input(p, v, 0);
  for (int k = 1; k < v->op.inputs.n; k++)
    if (bz_input(p, v, k)->base == in->base) return NULL;
  return is_spent(p, in, step) ? bz_value(p, in->base) : NULL;
}

/* Whether the step reads `base` only before `store`, and reads each element only at the index where it stores that
 * element. Uses are in the order of the terms. A core and its prologue may still be reading when an epilogue stores its
 * first tile. */
static bool is_read_only_before(const Planner *p, int base, const Stage *last, const Use *store) {
  const Group *g = &p->groups.v[last->step];
  for (const Stage *t = bz_first_stage(p, g); t < bz_stages_end(p, g); t++) {
    Ints inputs = bz_core_inputs(p, t);
    for (int k = 0; k < inputs.n; k++)
      if (bz_value(p, inputs.v[k])->base == base) return false;
    for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
      const Value *in = bz_value(p, use->value);
      if (in->base != base) continue;
      bool before = t == last ? use < store : t < last && !bz_has_core(g);
      if (!before || use->kind != TERM_LOAD || in->size != t->loop.size || !is_spent(p, in, last->step)) return false;
    }
  }
  return true;
}

/* A row that ends inside a vector is stored under a mask, and a load from the next row waits for that store. So a
 * core's short rows are overwritten only if they are whole vectors. */
static bool has_separate_rows(const Value *v) {
  int columns = v->op.shape.v[v->op.shape.n - 1];
  return columns % SHORT_ROW == 0 || columns >= LONG_ROW;
}

/* The value that an element op can overwrite, or null. A run that has overwritten an input cannot be interrupted, so
 * only the plan's results, which tend to come last, overwrite inputs. Failing that, an epilogue overwrites an output of
 * its core, which gives the core memory to accumulate in. */
static Value *spent_by_loop(const Planner *p, int id, const Stage *t) {
  const Value *v = bz_value(p, id);
  if (v->internal || !(v->kept || bz_last_step(p, v) > t->step)) return NULL;
  bool pays = bz_value_bytes(v) >= SMALLEST_FOR_A_LOOP && !p->request->body;
  if (!pays && !t->follows) return NULL;
  const Use *store = t->uses.v;
  while (store->value != id || !bz_term_writes(store->kind)) store++;
  Value *of_core = NULL;
  for (const Use *use = t->uses.v; use < store; use++) {
    int base = bz_value(p, use->value)->base;
    Value *old = bz_value(p, base);
    bool suits = bz_itemsize(old->op.dtype) == bz_itemsize(v->op.dtype) && old->size == v->size &&
                 (old->internal || (pays && (old->kind == VALUE_LEAF) == v->kept));
    if (!suits || old->storage < 0 || !is_read_only_before(p, base, t, store)) continue;
    if (!old->internal) return old;
    if (has_separate_rows(old)) of_core = old;
  }
  return of_core;
}

Value *bz_overwritten_by(const Planner *p, int id) {
  const Value *v = bz_value(p, id);
  if (v->stage == NOWHERE) return NULL;
  const Stage *t = &p->stages.v[v->stage];
  if (v->kind == VALUE_ELEMENT) return spent_by_loop(p, id, t);
  return v->kind == VALUE_CORE && v->op.prim->updates ? spent_by_core(p, v, t->step) : NULL;
}

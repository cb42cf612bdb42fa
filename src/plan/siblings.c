/* A model multiplies one vector by several matrices, such as those for queries, keys and values. Each product is so
 * short that starting it and waiting for its threads matter, so later ones move up to the first and share its step. */
#include "plan/planner.h"

#include "base/key.h"

/* It needs nothing of the run but its first input, and can fail only for want of memory. */
static bool may_move(const Planner *p, const Value *v) {
  if (v->kind != VALUE_ROUTINE || v->flow || v->alone) return false;
  bool projects = v->routine == ROUTINE_GENERAL_MATMUL
                      ? !ATTR(GeneralMatmul, &v->op).gathered
                      : v->routine == ROUTINE_MATMUL && bz_itemsize(bz_input(p, v, 0)->op.dtype) == 2;
  if (!projects || v->size > (int64_t)MOST_SIBLING_ROWS * v->op.shape.v[v->op.shape.n - 1]) return false;
  for (int k = 1; k < v->op.inputs.n; k++)
    if (bz_value(p, bz_input(p, v, k)->base)->kind != VALUE_LEAF) return false;
  return true;
}

/* Whether the task joined the set that ends with `last`. */
static bool try_to_follow(const Planner *p, Task *t, Task *last) {
  const Op *own = &bz_value(p, t->position)->op, *other = &bz_value(p, last->position)->op;
  if (last->elder_count + 1 == MOST_SIBLINGS || own->prim != other->prim || !bz_bytes_equal(own->attr, other->attr))
    return false;
  t->elder_count = last->elder_count + 1;
  last->sibling = (int)(t - p->tasks.v);
  return true;
}

static void move_up(Planner *p) {
  const Task *old = bz_arena_copy(p->arena, p->tasks.v, (size_t)p->tasks.n * sizeof(Task));
  for (int i = 0, n = 0; i < p->tasks.n; i++)
    for (const Task *t = old[i].elder_count ? NULL : &old[i]; t; t = t->sibling ? &old[t->sibling] : NULL)
      p->tasks.v[n++] = *t;
  bz_number_tasks(p);
}

void bz_gather_siblings(Planner *p) {
  bool any = false;
  for (int i = 0; i < p->tasks.n; i++) {
    const Value *v = bz_value(p, p->tasks.v[i].position);
    if (!may_move(p, v)) continue;
    Value *x = bz_input(p, v, 0);
    any |= x->last_product != NOWHERE && try_to_follow(p, &p->tasks.v[i], &p->tasks.v[x->last_product]);
    x->last_product = i;
  }
  if (any) move_up(p);
}

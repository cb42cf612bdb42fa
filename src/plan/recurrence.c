/* Finds the body of a scan that is one narrow loop, and marks its states to stay in registers from step to step. */
#include "plan/planner.h"

/* The state that a load reads or a store writes, or -1. Every leaf of a body is an input. */
static int state_in(const Planner *p, int value, TermKind kind) {
  const Value *base = bz_value(p, bz_value(p, value)->base);
  int state = kind == TERM_LOAD && base->kind == VALUE_LEAF ? base->entry : -1;
  for (int i = 0; kind == TERM_STORE && i < p->wanted.n; i++)
    if (bz_value(p, p->wanted.v[i].value)->base == value) state = p->wanted.v[i].index;
  return state < p->request->body->flow.states ? state : -1;
}

/* Whether each column of the new state depends only on the same column of the old, and the loop stores every state. */
static bool is_recurrence(const Planner *p, const Stage *t) {
  int stored = 0;
  for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
    int state = state_in(p, use->value, use->kind);
    const Value *v = bz_value(p, use->value);
    if (use->kind != TERM_LOAD && use->kind != TERM_STORE) return false;
    if (bz_is_piece(p, v) || !bz_is_one_row(t->shape, use->strides, 1, t->loop.size)) return false;
    if (state >= 0 &&
        (v->layout.offset || bz_value(p, v->base)->size != t->loop.size || !bz_is_dense(t->shape, use->strides)))
      return false;
    stored += state >= 0 && use->kind == TERM_STORE;
  }
  for (int i = 0; i < p->wanted.n; i++) stored -= p->wanted.v[i].index < p->request->body->flow.states;
  return stored == 0;
}

void bz_mark_recurrence(Planner *p) {
  const Flow *flow = &p->request->body->flow;
  Stage *t = p->stages.v;
  if (flow->kind != FLOW_SCAN || p->stages.n != 1 || !bz_is_loop(p, t) || t->reduction_count ||
      t->loop.size > NARROW_COLUMNS || !is_recurrence(p, t))
    return;
  int *carry = ARENA_NEW(p->arena, int, flow->states), count = 0;
  for (int i = 0; i < p->wanted.n; i++)
    if (p->wanted.v[i].index < flow->states) carry[p->wanted.v[i].index] = ++count;
  if (count == 0 || count > MOST_CARRIES) return;
  bool steady = true;
  for (Term *term = t->terms.v; term < t->terms.v + t->terms.n; term++) {
    if (term->kind == TERM_APPLY) continue;
    const Use *use = &t->uses.v[term->operand];
    int state = state_in(p, use->value, term->kind);
    if (state >= 0) term->carry = (uintptr_t)carry[state];
    if (state >= 0 || term->kind != TERM_LOAD) continue;
    bool moves = bz_is_sliced(*flow, bz_value(p, bz_value(p, use->value)->base)->entry);
    if (t->loop.size == 1 ? moves : bz_is_dense(t->shape, use->strides)) continue;
    term->kind = TERM_BROADCAST;
    steady &= !moves;
  }
  *PUSH(p->arena, t->terms) = (Term){.kind = TERM_NARROW, .operand = (int)t->loop.size, .steady = steady};
  p->plan->recurs = true;
}

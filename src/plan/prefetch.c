/* Adds prefetches and non-temporal stores for the large arrays that a kernel passes through once.
 *
 * A kernel of several loops would wait for memory in its first and last loops, and leave memory idle in between. So
 * each large array is fetched a block ahead, by the loop that has the most arithmetic to hide the wait behind. A result
 * too large for any cache gets non-temporal stores, which saves reading the lines that it replaces. */
#include "plan/planner.h"

enum { MOST_STREAMS = 6, NONTEMPORAL_BYTES = 32 << 20 };
enum { FITS_IN_CACHE = 1 << 20, BEYOND_ANY_CACHE = 8 << 20 }; /* Elements. */

static bool is_read_within(const Planner *p, const Group *g, int value) {
  for (const Stage *t = bz_first_stage(p, g); t < bz_stages_end(p, g); t++)
    for (int k = 0; k < t->uses.n; k++)
      if (bz_term_reads(t->uses.v[k].kind) && bz_value(p, t->uses.v[k].value)->base == value) return true;
  return false;
}

/* Non-temporal stores must be aligned, so each of the loop's rows, segments and blocks must start at an aligned
 * element. */
static bool suits_nontemporal_store(const Planner *p, const Group *g, const Stage *t, const Use *use) {
  const Value *v = bz_value(p, use->value);
  if (bz_value_bytes(v) < NONTEMPORAL_BYTES || !g->units || bz_is_piece(p, v) || t->loop.scan || v->slot == BLOCK_SLOT)
    return false;
  if (p->storages.v[v->storage].value != use->value) return false; /* In place: the lines may be cached. */
  return t->shape.v[t->shape.n - 1] % NONTEMPORAL_ALIGNMENT == 0 &&
         t->loop.size / g->units * g->segment % NONTEMPORAL_ALIGNMENT == 0 &&
         t->loop.size / g->units * g->block_units % NONTEMPORAL_ALIGNMENT == 0 && !is_read_within(p, g, use->value);
}

static void choose_nontemporal_stores(const Planner *p, const Group *g) {
  for (const Stage *t = bz_first_stage(p, g); t < bz_stages_end(p, g); t++)
    for (Term *term = t->terms.v; term < t->terms.v + t->terms.n; term++)
      if (term->kind == TERM_STORE && suits_nontemporal_store(p, g, t, &t->uses.v[term->operand]))
        term->kind = t->uses.v[term->operand].kind = TERM_STORE_NONTEMPORAL;
}

static bool is_stream(const Planner *p, const Group *g, const Stage *t, const Use *use) {
  const Value *v = bz_value(p, use->value);
  bool made_here = bz_value(p, v->base)->stage != NOWHERE && bz_value(p, v->base)->stage >= g->first_stage;
  return (use->kind == TERM_STORE || (use->kind == TERM_LOAD && !made_here)) && t->loop.size == g->largest &&
         bz_value(p, v->origin)->slot != BLOCK_SLOT && bz_is_dense(t->shape, use->strides);
}

static Stage *least_burdened(const Planner *p, const Group *g) {
  Stage *best = NULL;
  for (Stage *t = bz_first_stage(p, g); t < bz_stages_end(p, g); t++)
    if (t->loop.size == g->largest && !t->loop.scan &&
        (!best || t->cost * (best->prefetch_count + 1) > best->cost * (t->prefetch_count + 1)))
      best = t;
  return best;
}

static void add_prefetch(Planner *p, Stage *t, int value) {
  Use *use = PUSH(p->arena, t->uses);
  *use = (Use){value, TERM_PREFETCH, ARENA_NEW(p->arena, int64_t, t->shape.n), NOWHERE};
  bz_dense_strides(t->shape, use->strides);
  *PUSH(p->arena, t->terms) = (Term){TERM_PREFETCH, bz_value(p, value)->op.dtype, .operand = t->uses.n - 1};
  t->prefetch_count++;
}

static bool contains(const int *list, int count, int value) {
  for (int i = 0; i < count; i++)
    if (list[i] == value) return true;
  return false;
}

void bz_add_prefetches(Planner *p, const Group *g) {
  if (g->largest < FITS_IN_CACHE) return;
  if (!p->request->body) choose_nontemporal_stores(p, g); /* A body's results need not be aligned. */
  /* A small loop interrupts the streams only briefly, which costs little unless they come from main memory. */
  int loops = g->largest < BEYOND_ANY_CACHE ? bz_count_large_loops(p, g) : g->loop_count;
  if (loops < 2 || g->largest / g->units > LARGEST_UNIT) return;
  int streams[MOST_STREAMS], count = 0;
  for (const Stage *t = bz_first_stage(p, g); t < bz_stages_end(p, g); t++)
    for (int k = 0; k < t->uses.n && count < MOST_STREAMS; k++)
      if (is_stream(p, g, t, &t->uses.v[k]) && !contains(streams, count, t->uses.v[k].value))
        streams[count++] = t->uses.v[k].value;
  for (int i = 0; i < count && least_burdened(p, g); i++) add_prefetch(p, least_burdened(p, g), streams[i]);
}

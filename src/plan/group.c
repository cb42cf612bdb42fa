/* Gathers stages into the groups that become steps.
 *
 * Consecutive loops become one kernel when each reads only nearby parts of what the others write. The test is on
 * addresses, so it sees through views: a softmax is one kernel however its sums are reshaped and broadcast. A kernel
 * that does nothing but feed the core after it becomes that core's prologue. */
#include "plan/planner.h"

enum {
  LARGEST_UNIT = 16384, /* Elements. A block has at least one unit, and should stay in the second-level cache. */
  MOST_LOOPS = 32,
  FEWEST_SEGMENTS = 8, /* With fewer, a column reduction would leave threads idle that other loops could use. */
};

static int64_t gcd(int64_t a, int64_t b) {
  while (b) {
    int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

/* If the loop reduces all its rows into one, a segment at a time, gives the rows in a segment, and otherwise 0. Such a
 * reduction can continue from block to block, so the gradients of a layer's gains and of its inputs share a kernel. */
static int64_t rows_per_segment(const Planner *p, const Loop *loop) {
  bool suits = p->device->threads_per_block == 1 && loop->outer == 1 && loop->inner > 1 &&
               loop->inner <= LARGEST_UNIT && loop->fold == 1;
  return suits && loop->length >= FEWEST_SEGMENTS * loop->segment ? loop->segment : 0;
}

/* The most units that a loop can be divided into, or 0 if it must be a kernel of its own. */
static int64_t own_units(const Planner *p, const Stage *t) {
  const Loop *loop = &t->loop;
  if (!loop->segment) return loop->size;
  if (rows_per_segment(p, loop)) return loop->length;
  bool whole = loop->segment == loop->length && loop->fold == 1 && loop->size > 0;
  return whole && (loop->inner == 1 || loop->length * loop->inner <= LARGEST_UNIT) ? loop->outer : 0;
}

/* The most units for which the i-th part of the loop reads only the i-th part of the operand's memory. */
static int64_t local_units(const Planner *p, const Stage *t, const Use *use) {
  const Value *v = bz_value(p, use->value);
  int64_t part = bz_value(p, v->base)->size, units = 1, low = v->layout.offset, high = low;
  int axis = 0;
  for (; axis < t->shape.n; axis++) {
    int extent = t->shape.v[axis];
    if (extent == 1) continue;
    if (use->strides[axis] * extent != part) break;
    units *= extent;
    part /= extent;
  }
  for (; axis < t->shape.n; axis++) {
    int64_t reach = use->strides[axis] * (t->shape.v[axis] - 1);
    *(reach < 0 ? &low : &high) += reach;
  }
  return low >= 0 && high < part ? units : 1;
}

/* The most elements that a unit may have once `t` has joined the group. A GPU runs each unit on one multiprocessor, so
 * there a second launch is faster than larger units. */
static int64_t largest_unit(const Planner *p, const Group *g, const Stage *t) {
  int threads = p->device->threads_per_block;
  if (threads == 1) return LARGEST_UNIT;
  return MIN(MAX(MAX(g->largest / g->units, t->loop.size / own_units(p, t)), threads), LARGEST_UNIT);
}

static bool try_to_join(const Planner *p, Group *g, const Stage *t) {
  int64_t units = own_units(p, t);
  if (!units || !g->units || g->stage_count == MOST_LOOPS) return false;
  if (bz_value(p, t->position)->unfused || bz_value(p, p->stages.v[g->first_stage].position)->unfused) return false;
  units = gcd(units, g->units);
  for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
    const Value *v = bz_value(p, use->value);
    int source = bz_value(p, v->base)->stage;
    if (use->kind != TERM_LOAD || source == NOWHERE || source < g->first_stage) continue;
    if (v->origin != v->base) return false; /* A dynamic offset is not known until the plan runs. */
    units = gcd(units, local_units(p, t, use));
  }
  int64_t largest = MAX(g->largest, t->loop.size);
  int64_t segment = rows_per_segment(p, &t->loop);
  if (largest / units > largest_unit(p, g, t) || (g->segment && units != g->units)) return false;
  if (segment && (units != t->loop.length || (g->segment && segment != g->segment))) return false;
  *g = (Group){
      g->first_stage, g->stage_count + 1, g->loop_count + 1, units, largest, .segment = MAX(segment, g->segment)};
  return true;
}

static void choose_blocks(const Planner *p, Group *g) {
  if (g->segment && g->loop_count == 1) g->units = g->segment = 0; /* A lone reduction can divide its columns too. */
  if (!g->units) return;
  int64_t elements = p->device->block_elements(g->largest, g->loop_count);
  for (int i = 0; p->device->threads_per_block == 1 && i < g->loop_count; i++)
    elements = MAX(elements, bz_first_stage(p, g)[i].loop.transposing_block);
  g->block_units = MIN(MAX(elements / (g->largest / g->units), 1), g->segment ? g->segment : g->units);
}

/* ---- What passes between a core and its loops ---- */

static void find_last_stages(const Planner *p) {
  for (int i = 0; i < p->stages.n; i++) {
    const Stage *t = &p->stages.v[i];
    Ints inputs = bz_core_inputs(p, t);
    for (int k = 0; k < inputs.n; k++) bz_base(p, inputs.v[k])->last_stage = i;
    for (int k = 0; k < t->uses.n; k++) bz_base(p, t->uses.v[k].value)->last_stage = i;
  }
}

/* Whether `base` is used only by the stages from `first` to `end`, and only as the first input of their cores. */
static bool only_cores_read(const Planner *p, int base, int first, int end) {
  for (const Stage *t = &p->stages.v[first]; t < &p->stages.v[end]; t++) {
    Ints inputs = bz_core_inputs(p, t);
    for (int k = 1; k < inputs.n; k++)
      if (bz_value(p, inputs.v[k])->base == base) return false;
    for (int k = 0; k < t->uses.n; k++)
      if (bz_value(p, t->uses.v[k].value)->base == base) return false;
  }
  return bz_value(p, base)->last_stage < end;
}

/* Whether the kernel's only effect is to compute the first input of the core that follows it, row by row. The core may
 * then have any rows computed, on any thread and any number of times. */
static bool is_prologue(const Planner *p, const Group *g, int core_stage, int end) {
  const Value *core = bz_value(p, p->stages.v[core_stage].position);
  if (!g->units || g->segment || !bz_takes_prologue(p, core)) return false;
  const Value *x = bz_input(p, core, 0), *base = bz_value(p, x->base);
  if (base->stage != core_stage - 1 || base->kind != VALUE_ELEMENT || base->unfused || !bz_fills_base(p, x) ||
      g->units % (x->size / x->op.shape.v[x->op.shape.n - 1]))
    return false;
  for (const Stage *t = bz_first_stage(p, g); t < bz_stages_end(p, g); t++)
    for (const Use *use = t->uses.v; use < t->uses.v + t->uses.n; use++) {
      const Value *v = bz_value(p, use->value);
      if (use->kind != TERM_LOAD && (v->kept || (v != base && v->last_stage >= core_stage))) return false;
    }
  return only_cores_read(p, x->base, core_stage, end);
}

/* Adds the step of the core at stage `first`, which takes in the latest group if that is a prologue. */
static void add_core_group(Planner *p, int first) {
  int end = first + 1;
  while (end < p->stages.n && p->stages.v[end].follows) end++;
  Group *g = p->groups.n ? &p->groups.v[p->groups.n - 1] : NULL;
  if (g && !bz_has_core(g) && is_prologue(p, g, first, end))
    bz_base(p, bz_value(p, p->stages.v[first].position)->op.inputs.v[0])->internal = true;
  else
    *(g = PUSH(p->arena, p->groups)) = (Group){.first_stage = first};
  g->stage_count += end - first;
  for (int i = first; i < end; i++) {
    Value *v = bz_value(p, p->stages.v[i].position);
    v->internal = v->kind == VALUE_CORE && !v->kept && v->last_stage > i && v->last_stage < end;
  }
}

static void add_loop(Planner *p, int stage) {
  const Stage *t = &p->stages.v[stage];
  Group *g = p->groups.n ? &p->groups.v[p->groups.n - 1] : NULL;
  if (g && !bz_has_core(g) && try_to_join(p, g, t)) return;
  *PUSH(p->arena, p->groups) =
      (Group){stage, 1, 1, own_units(p, t), t->loop.size, .segment = rows_per_segment(p, &t->loop)};
}

void bz_group(Planner *p) {
  find_last_stages(p);
  for (int i = 0; i < p->stages.n; i++) {
    Stage *t = &p->stages.v[i];
    if (!t->follows) (bz_is_loop(p, t) ? add_loop : add_core_group)(p, i);
    t->step = p->groups.n - 1;
  }
  for (int i = 0; i < p->groups.n; i++) choose_blocks(p, &p->groups.v[i]);
}
